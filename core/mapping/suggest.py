"""Where a new polygon would teach the model most: doubtful, typical of much ground, uniform, and unlike the others."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ..errors import InputError
from ..feedback import Feedback
from ..filters.means import window_sums
from ..io.labels.classes import MapClass
from ..io.labels.outlines import square
from ..io.rasters.window import Window
from ..io.scene import Scene
from ..io.survey import first_found, spread_tiles
from ..learn.kernels import evenly_by_weight, k_means, squared_distances
from ..learn.students import scatter, shrunk, whitener
from ..model.model import Model
from .options import Area

MAX_SUGGESTIONS = 1000
_SIDE = 5  # pixels
_STEP = 4  # pixels between candidates
_TILE, _TILES = 256, 24
_UNIFORM_SHARE = 0.6  # of the candidates
_SPACING = 20  # pixels


@dataclass(frozen=True)
class Suggestion:
    geometry: dict[str, Any]
    predicted: MapClass
    confidence: float


def suggest(
    model: Model, scene: Scene, area: Area, count: int, seed: int, threads: int | None, feedback: Feedback
) -> list[Suggestion]:
    """Up to `count` squares, the most useful first."""
    if not 1 <= count <= MAX_SUGGESTIONS:
        raise InputError(f"COUNT is {count}: ask for 1 to {MAX_SUGGESTIONS} polygons.")
    look = partial(_candidates, model, scene, area, feedback)
    found = first_found(look, spread_tiles(area.window, _TILE), _TILES, threads, feedback.part(0, 0.9))
    if not found:
        raise InputError(f"No square of {_SIDE} valid pixels fits in that part of {scene.name}: widen EXTENT or MASK.")
    pixels, x, roughness, classes, confidence = (np.concatenate(parts) for parts in zip(*found))
    uniform = np.flatnonzero(roughness <= np.quantile(roughness, _UNIFORM_SHARE))
    chosen = uniform[_choose(pixels[uniform], x[uniform].astype(float), 1 - confidence[uniform], count, seed, feedback)]
    if len(chosen) < count:
        feedback.warn(f"There is room for only {len(chosen)} well separated polygons.")
    return [
        Suggestion(
            square(Window(*pixel, *(pixel + 1)).grown(_SIDE // 2), scene.grid), model.classes[number], float(sure)
        )
        for pixel, number, sure in zip(pixels[chosen], classes[chosen], confidence[chosen])
    ]


def _candidates(
    model: Model, scene: Scene, area: Area, feedback: Feedback, tile: Window
) -> tuple[np.ndarray, ...] | None:
    """The centres of the squares that fit in a tile, with their signatures, roughness, class and confidence."""
    part, wanted = area.needed(tile)
    if part.is_empty:
        return None
    cell, half = model.features.cell, _SIDE // 2
    margin = -(-_SIDE // cell)
    cells = tile.in_cells(cell).grown(margin)
    chances, features = model.cell_probabilities(scene, cells, None, feedback)
    usable = features.valid_pixels[tile.within(cells.scaled(cell))]
    usable = np.pad(usable if wanted is None else usable & wanted, half).astype(np.uint8)
    pixels = np.argwhere(window_sums(usable, _SIDE)[half::_STEP, half::_STEP] == _SIDE**2) * _STEP + half + tile[:2]
    if not len(pixels):
        return None
    rows, columns = (pixels // cell - cells[:2]).T
    x = model.features.signatures(features.values)
    around = [x[:, rows + down, columns + over] for down in (-margin, 0, margin) for over in (-margin, 0, margin)]
    chances = chances[:, rows, columns]
    confidence = chances.max(0) * model.cell_familiarity(features.values, cells)[rows, columns]
    return pixels, x[:, rows, columns].T, np.var(around, axis=0).sum(0), chances.argmax(0), confidence


def _choose(
    pixels: np.ndarray, x: np.ndarray, doubt: np.ndarray, count: int, seed: int, feedback: Feedback
) -> list[int]:
    """Cluster the candidates, weighted by doubt, and take the most typical of each cluster that is not crowded."""
    x = (x - x.mean(0)) @ whitener(shrunk(scatter(x), 0.1)).T
    weights = np.maximum(doubt, 0) + 0.02
    rng = np.random.default_rng(seed)
    centres, shares = k_means(x[evenly_by_weight(weights / weights.sum(), 5000)], count, rng)
    free, chosen = np.ones(len(x), bool), list[int]()
    for centre in np.resize(centres[np.argsort(-shares)], (count, x.shape[1])):
        feedback.check()
        if free.any():
            chosen.append(int(np.where(free, squared_distances(x, centre[None])[:, 0], np.inf).argmin()))
            free &= np.abs(pixels - pixels[chosen[-1]]).max(1) >= _SPACING
    return chosen
