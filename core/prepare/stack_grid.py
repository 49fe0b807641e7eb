"""The grid of a stack: that of its first date, over the ground that every date covers."""

from __future__ import annotations

from functools import reduce
from math import prod
from typing import NamedTuple

import numpy as np

from ..errors import InputError
from ..feedback import Feedback
from ..io.backends.with_gdal.calls import gdal_calls, required
from ..io.backends.with_gdal.coordinates import epsg_wkt
from ..io.backends.with_gdal.grids import georeference
from ..io.rasters.grid import Grid, check_size
from ..io.rasters.reprojection import carry_points
from ..io.rasters.resample import footprint
from ..io.rasters.window import Window
from ..scene.scene import Scene

_SAME_GROUND = 0.6  # of the smaller footprint; neighbouring frames and bursts overlap less


class Extent(NamedTuple):
    west: float
    south: float
    east: float
    north: float
    crs: str = ""  # WKT; without one, that of the stack


class _SplineGrid(Grid):
    """Passes through every control point. The polynomial that QGIS draws with misses some by many pixels."""

    def to_pixels(self, xy: np.ndarray) -> np.ndarray:
        xy = np.asarray(xy, float).reshape(-1, 2)
        if not len(xy):
            return xy
        with gdal_calls("The raster's control points do not define a grid", "georeference it again") as gdal:
            dataset = gdal.GetDriverByName("VRT").Create("", self.width, self.height, 0)
            georeference(dataset, self)
            moved, _ = required(gdal.Transformer(dataset, None, ["METHOD=GCP_TPS"])).TransformPoints(1, xy.tolist())
        return np.array(moved)[:, :2]


def true_grid(scene: Scene) -> Grid:
    grid = scene.map_grid
    return _SplineGrid(grid.height, grid.width, None, grid.crs, grid.gcps) if _has_points_only(grid) else grid


def common_grid(members: list[list[Scene]], extent: Extent | None, feedback: Feedback) -> Grid:
    scenes = [piece for pieces in members for piece in pieces]
    first, grid = scenes[0], true_grid(scenes[0])
    for scene in scenes:
        own = true_grid(scene)
        if not (own.is_georeferenced and grid.is_georeferenced) and not own.matches(grid):
            raise InputError(
                f"{(first if own.is_georeferenced else scene).name} has no map grid, so {scene.name} and {first.name} "
                "cannot be laid over each other: geocode them, or co-register them to one size."
            )
    if not grid.is_georeferenced and len(members) > 1:
        feedback.info("The products have no map grid, so they are taken to be co-registered already.")
    if _has_points_only(grid):
        grid = _north_up(grid)
        feedback.info(f"{first.name} is placed by control points, so the stack is resampled to UTM, north up.")
    window = _covered(members[0], grid)
    for pieces in members[1:]:
        window = window.clipped(_covered(pieces, grid))
        if window.is_empty:
            raise InputError(f"{pieces[0].name} does not overlap the dates before it: leave it out, or check its CRS.")
    if extent:
        west, south, east, north, crs = extent
        box = Grid(1, 1, (west, east - west, 0.0, north, 0.0, south - north), crs or grid.crs)
        window = window.clipped(footprint(box, grid))
        if window.is_empty:
            raise InputError("EXTENT does not cover any ground that all the dates share: check it and its CRS.")
    check_size("The stack", *window.shape)
    return grid.cropped(window)


def lie_side_by_side(first: Scene, second: Scene) -> bool:
    """As frames or bursts of one pass do. Two frequencies of one day lie over each other."""
    own, other = true_grid(first), true_grid(second)
    if not (own.is_georeferenced and other.is_georeferenced):
        return False
    box = footprint(other, own)
    shared = box.clipped(own.window)
    is_burst = all("OPERA_L2_RTC" in scene.name for scene in (first, second))  # their boxes overlap, their data less
    return (
        is_burst or shared.is_empty or prod(shared.shape) < _SAME_GROUND * min(prod(box.shape), prod(own.window.shape))
    )


def _has_points_only(grid: Grid) -> bool:
    return grid.transform is None and bool(grid.gcps)


def _covered(pieces: list[Scene], grid: Grid) -> Window:
    """The box around all the pieces of one member."""
    boxes = (footprint(true_grid(piece), grid) for piece in pieces)
    return reduce(lambda a, b: Window(*map(min, a[:2], b[:2]), *map(max, a[2:], b[2:])), boxes)


def _north_up(grid: Grid) -> Grid:
    """A grid in the UTM zone of the middle of `grid`, whose pixels have about the same area. It has no size yet."""
    middle = grid.to_map(np.array([grid.width, grid.height]) / 2 + [(0, 0), (1, 0), (0, 1)])
    longitude, latitude = carry_points(middle[:1], grid.crs, epsg_wkt(4326))[0]
    crs = epsg_wkt((32601 if latitude >= 0 else 32701) + int((longitude + 180) % 360 // 6)) if grid.crs else ""
    origin, *beside = carry_points(middle, grid.crs, crs)
    size = float(f"{abs(np.linalg.det(beside - origin)) ** 0.5:.2g}")
    x, y = (origin // size * size).tolist()
    return Grid(1, 1, (x, size, 0.0, y, 0.0, -size), crs)
