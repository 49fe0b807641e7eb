"""Polygons as runs of pixels along rows, so that their cost follows their outline and not their area."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...errors import InputError
from ..rasters.grid import Grid
from ..rasters.window import Window


@dataclass(frozen=True)
class PixelRuns:
    """Runs of pixels from `starts` to `stops`, numbered row by row. None crosses the end of a row."""

    width: int
    starts: np.ndarray
    stops: np.ndarray
    owners: np.ndarray  # the polygon of each run

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, runs: np.ndarray | slice) -> PixelRuns:
        return PixelRuns(self.width, self.starts[runs], self.stops[runs], self.owners[runs])

    @property
    def lengths(self) -> np.ndarray:
        return self.stops - self.starts

    def disjoint(self, labels: np.ndarray) -> tuple[PixelRuns, int]:
        """Sorted runs without overlaps, and the number of pixels left out because their owners' `labels` differ."""
        cuts = np.unique(np.r_[self.starts, self.stops])
        runs, pieces = ranges(np.searchsorted(cuts, self.starts), np.searchsorted(cuts, self.stops))
        used, first, inverse = np.unique(pieces, return_index=True, return_inverse=True)
        owners = self.owners[runs]
        disputed = np.bincount(inverse, labels[owners] != labels[owners[first]][inverse], len(used)) > 0
        whole = PixelRuns(self.width, cuts[used], cuts[used + 1], owners[first])
        return whole[~disputed], int(whole.lengths[disputed].sum())

    # The rest needs sorted runs without overlaps.

    def contains(self, pixels: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.starts, pixels, "right") > np.searchsorted(self.stops, pixels, "right")

    def paint(self, window: Window) -> np.ndarray:
        """The owner of each pixel of a window inside the raster, or -1."""
        near = self[slice(*np.searchsorted(self.starts, [window.top * self.width, window.bottom * self.width]))]
        rows, lefts = np.divmod(near.starts, self.width)
        height, width = window.shape
        ends = (
            np.clip(np.c_[lefts, lefts + near.lengths] - window.left, 0, width) + (rows[:, None] - window.top) * width
        )
        values = np.full(2 * len(near) + 1, -1, np.int32)
        values[1::2] = near.owners
        return np.repeat(values, np.diff(np.r_[0, ends.ravel(), height * width])).reshape(height, width)


def ranges(starts: np.ndarray, stops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every integer of many ranges: the index of its range, and its value."""
    counts = np.maximum(stops - starts, 0)
    indices = np.repeat(np.arange(len(counts)), counts)
    return indices, np.arange(len(indices)) + (starts - np.cumsum(counts) + counts)[indices]


def rasterise(geometries: Sequence[Mapping[str, Any] | None], grid: Grid) -> tuple[PixelRuns, np.ndarray]:
    """The pixels whose centres lie in GeoJSON geometries, and the geometry of each owner.

    Each part of a geometry is an owner of its own. A point, or a polygon that holds no centre, gets its own pixel.
    """
    parts = [(index, rings) for index, geometry in enumerate(geometries) for rings in _parts(geometry)]
    rings = [np.array([point[:2] for point in ring], float) for _, part in parts for ring in part]
    sizes = np.array([len(ring) for ring in rings], int)
    owners = np.repeat(np.repeat(np.arange(len(parts)), [len(part) for _, part in parts]), sizes).astype(int)
    # Rounded, so that an edge through pixel centres does not waver with the CRS that it came in.
    points = grid.to_pixels(np.concatenate([np.empty((0, 2)), *rings])).round(4)
    points[np.isin(owners, owners[~np.isfinite(points).all(1)])] = -1  # a failed reprojection is off the raster
    following = np.arange(len(points)) + 1
    following[np.cumsum(sizes) - 1] -= sizes
    rows, lefts, rights, run_owners = _scan(points, points[following], owners, grid)

    missed = np.setdiff1d(np.arange(len(parts)), run_owners)
    middles = _middles(points, owners, missed)
    inside = ((middles >= 0) & (middles < (grid.width, grid.height))).all(1)
    columns, lone_rows = middles[inside].astype(np.int64).T
    offsets = np.r_[rows, lone_rows] * grid.width
    starts, stops = offsets + np.r_[lefts, columns], offsets + np.r_[rights, columns + 1]
    runs = PixelRuns(grid.width, starts, stops, np.r_[run_owners, missed[inside]])
    return runs, np.array([index for index, _ in parts], int)


def _scan(tails: np.ndarray, heads: np.ndarray, owners: np.ndarray, grid: Grid) -> tuple[np.ndarray, ...]:
    """Pair up the edges that cross each row's centre line. This even-odd rule also fills holes and bow ties right."""

    def first_centre(positions: np.ndarray, limit: int) -> np.ndarray:
        return np.ceil(np.clip(positions - 0.5, 0, limit)).astype(np.int64)

    edges, rows = ranges(*first_centre(np.sort([tails[:, 1], heads[:, 1]], axis=0), grid.height))
    (x, y), (run, rise) = tails[edges].T, (heads - tails)[edges].T
    columns = first_centre((x + (rows + 0.5 - y) * run / rise).round(6), grid.width)
    order = np.lexsort((columns, rows, owners[edges]))
    entries, exits = order[::2], order[1::2]
    filled = columns[exits] > columns[entries]
    entries, exits = entries[filled], exits[filled]
    return rows[entries], columns[entries], columns[exits], owners[edges[entries]]


def _middles(points: np.ndarray, owners: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """The centres of the boxes round some owners. A polygon that merely wraps round the raster has none."""
    if not len(wanted):
        return np.empty((0, 2))
    firsts = np.flatnonzero(np.diff(owners, prepend=-1))
    lows, highs = np.minimum.reduceat(points, firsts)[wanted], np.maximum.reduceat(points, firsts)[wanted]
    return np.where((highs - lows).min(1, keepdims=True) < 3, (lows + highs) / 2, -1)


def _parts(geometry: Mapping[str, Any] | None) -> Iterator[list[Any]]:
    """Each polygon as its rings, and each point as a ring of one."""
    if not geometry:
        return
    kind = geometry["type"]
    if kind == "GeometryCollection":
        for member in geometry["geometries"]:
            yield from _parts(member)
    elif kind in ("Polygon", "MultiPolygon", "Point", "MultiPoint"):
        for part in geometry["coordinates"] if kind.startswith("Multi") else [geometry["coordinates"]]:
            if rings := [ring for ring in ([[part]] if kind.endswith("Point") and len(part) else part) if len(ring)]:
                yield rings
    else:
        raise InputError(f"A {kind} covers no pixels: use polygons or points, and buffer lines into polygons.")
