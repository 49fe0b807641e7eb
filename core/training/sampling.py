"""Draw pixels evenly over classes and polygons, and read their features from just the windows that hold them."""

from __future__ import annotations

from dataclasses import dataclass
from math import prod

import numpy as np

from ..errors import InputError
from ..feedback import Feedback
from ..io.labels.polygons import Labels
from ..io.labels.runs import ranges
from ..io.rasters.window import Window
from ..io.scene import Scene
from ..model.features import Features
from ..parallel import map_in_order

_RETRY_FACTOR = 20
_MOST_VALUES = 4_000_000  # features in one window
_READ_COST = 128**2  # the pixels that could be read in the time that starting a read takes


@dataclass(frozen=True)
class DrawnPixels:
    pixels: np.ndarray  # (n, 2) rows and columns
    polygons: np.ndarray
    x: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> DrawnPixels:
        return DrawnPixels(self.pixels[rows], self.polygons[rows], self.x[rows])


def sample_labels(
    scene: Scene,
    features: Features,
    labels: Labels,
    quota: int,
    spots: np.ndarray,
    seed: int,
    threads: int | None,
    feedback: Feedback,
) -> tuple[DrawnPixels, np.ndarray]:
    """Up to `quota` valid pixels of each class, and the features of the pixels `spots`, read in the same pass."""
    rng, everything = np.random.default_rng(seed), np.arange(len(labels.keys))
    pixels, polygons = draw_pixels(labels, everything, quota, rng)
    x, valid = read_at(scene, features, np.vstack([pixels, spots]), threads, feedback)
    x, at_spots, valid = x[: len(pixels)], x[len(pixels) :], valid[: len(pixels)]
    drawn, kept = (np.bincount(labels.classes[polygons], weights) for weights in (None, valid))
    mostly_fill = np.flatnonzero((drawn == quota) & (kept < quota / 2))
    parts = [DrawnPixels(pixels, polygons, x)[valid & ~np.isin(labels.classes[polygons], mostly_fill)]]
    for number in mostly_fill:
        pixels, polygons = draw_pixels(labels, np.array([number]), quota * _RETRY_FACTOR, rng)
        x, valid = read_at(scene, features, pixels, threads, feedback.part(1, 1))
        parts.append(DrawnPixels(pixels, polygons, x)[rng.permutation(np.flatnonzero(valid))[:quota]])
    samples = DrawnPixels(*(np.concatenate(arrays) for arrays in zip(*((p.pixels, p.polygons, p.x) for p in parts))))
    for number in np.setdiff1d(everything, labels.classes[samples.polygons]):
        raise InputError(
            f"The class '{labels.styles[labels.keys[number]].name}' lies wholly on nodata in {scene.name}: "
            "move its polygons onto valid pixels, or remove them."
        )
    return samples, at_spots


def draw_pixels(
    labels: Labels, classes: np.ndarray, quota: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Rows and columns (n, 2) of up to `quota` pixels of each class, and their polygons."""
    runs = labels.runs[np.argsort(labels.runs.owners, kind="stable")]
    areas = np.bincount(runs.owners, runs.lengths).astype(np.int64)
    shares = np.zeros_like(areas)
    for number in classes:
        shares[labels.classes == number] = _even_shares(areas[labels.classes == number], quota, rng)
    # Each polygon's pixels are cut into as many stretches as it has draws, with one draw in each.
    polygons, turns = ranges(np.zeros_like(shares), shares)
    lows, highs = (areas[polygons] * turn // shares[polygons] for turn in (turns, turns + 1))
    places = (np.cumsum(areas) - areas)[polygons] + rng.integers(lows, highs)
    ends = np.cumsum(runs.lengths)
    drawn_runs = np.searchsorted(ends, places, "right")
    return np.column_stack(np.divmod(runs.stops[drawn_runs] - (ends[drawn_runs] - places), runs.width)), polygons


def _even_shares(areas: np.ndarray, quota: int, rng: np.random.Generator) -> np.ndarray:
    """Equal shares, except that what a small polygon cannot supply goes to the others."""
    shares = np.zeros_like(areas)
    while (left := quota - shares.sum()) and len(unfilled := np.flatnonzero(shares < areas)):
        if left < len(unfilled):
            unfilled = rng.choice(unfilled, left, replace=False)
        shares[unfilled] = np.minimum(shares[unfilled] + left // len(unfilled), areas[unfilled])
    return shares


def read_at(
    scene: Scene, features: Features, pixels: np.ndarray, threads: int | None, feedback: Feedback
) -> tuple[np.ndarray, np.ndarray]:
    """The features (n, p) of pixels (n, 2), and which pixels are valid."""
    cells = pixels // features.cell

    def read(group: tuple[Window, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        window, members = group
        tile = features.read(scene, window)
        rows, columns = (cells[members] - window[:2]).T
        return tile.values[:, rows, columns].T, tile.valid_pixels[
            tuple((pixels[members] - window.scaled(features.cell)[:2]).T)
        ]

    x, valid = np.empty((len(pixels), features.size)), np.empty(len(pixels), bool)
    groups = _cheapest_windows(cells, np.arange(len(cells)), features)[1] if len(cells) else []
    for (_, members), found in zip(groups, map_in_order(read, groups, threads, feedback)):
        x[members], valid[members] = found
    return x, valid


def _cheapest_windows(
    cells: np.ndarray, members: np.ndarray, features: Features
) -> tuple[int, list[tuple[Window, np.ndarray]]]:
    """One window round all the members, or else the best windows for each half, with the pixels that they cost."""
    positions = cells[members]
    low, high = positions.min(0), positions.max(0) + 1
    box = Window(*low.tolist(), *high.tolist())
    area = prod(box.grown(features.halo).shape)
    whole = area * features.cell**2 + _READ_COST, [(box, members)]
    if max(box.shape) <= max(2 * features.halo, 48):
        return whole
    axis = np.argmax(box.shape)
    first = positions[:, axis] < (low[axis] + high[axis]) // 2
    (cost, windows), (more_cost, more) = (_cheapest_windows(cells, members[half], features) for half in (first, ~first))
    return (
        whole
        if whole[0] < cost + more_cost and area * features.size <= _MOST_VALUES
        else (cost + more_cost, windows + more)
    )
