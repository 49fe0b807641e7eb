"""Where a raster's pixels lie on the map."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ...errors import InputError
from ..backends import backend
from .window import Window

UNREFERENCED = (0.0, 1.0, 0.0, 0.0, 0.0, -1.0)  # where QGIS draws a raster that has no georeferencing
_MAX_SIDE = 1_000_000
_MAX_PIXELS = 50_000_000_000


def check_size(name: str, height: int, width: int) -> None:
    if not (0 < height <= _MAX_SIDE and 0 < width <= _MAX_SIDE and height * width <= _MAX_PIXELS):
        raise InputError(f"{name} claims an absurd size of {width} x {height} pixels: correct its header.")


@dataclass(frozen=True)
class Grid:
    height: int
    width: int
    transform: tuple[float, ...] | None = None  # GDAL's six numbers
    crs: str = ""  # WKT, of the transform or else of the GCPs
    gcps: tuple[tuple[float, float, float, float, float], ...] = ()  # column, row, x, y, z

    @property
    def window(self) -> Window:
        return Window(0, 0, self.height, self.width)

    @property
    def is_georeferenced(self) -> bool:
        """False also for PolSARpro's placeholder, which has unit pixels at the origin of a UTM zone."""
        return bool(self.gcps) or self.transform not in (None, UNREFERENCED)

    def matches(self, other: Grid) -> bool:
        """Whether the corners of both grids agree to a tenth of a pixel. The CRS is not compared."""
        if self.window != other.window or self.uses_gcps != other.uses_gcps:
            return False
        corners = np.array([(0, 0), (self.width, 0), (0, self.height), (self.width, self.height)])
        return bool(np.abs(self.to_pixels(other.to_map(corners)) - corners).max() < 0.1)

    def is_parallel_to(self, other: Grid) -> bool:
        """Whether each row and column of this grid runs along a row or column of the other."""
        upright = all(
            not grid.uses_gcps and grid._affine[1][0, 1] == grid._affine[1][1, 0] == 0 for grid in (self, other)
        )
        return upright and (self.crs == other.crs or not (self.crs and other.crs))

    def to_pixels(self, xy: np.ndarray) -> np.ndarray:
        """Map coordinates (n, 2) to column and row (n, 2), with (0, 0) at the outer corner of the first pixel."""
        xy = np.asarray(xy, float).reshape(-1, 2)
        if self.uses_gcps:
            return self._through_gcps(xy, to_pixels=True)
        origin, axes = self._affine
        return np.linalg.solve(axes, (xy - origin).T).T

    def to_map(self, pixels: np.ndarray) -> np.ndarray:
        """Column and row (n, 2) to map coordinates (n, 2)."""
        pixels = np.asarray(pixels, float).reshape(-1, 2)
        if not self.uses_gcps:
            origin, axes = self._affine
            return origin + pixels @ axes.T
        # GDAL fits each direction apart, and QGIS draws with the map-to-pixel fit, so invert that one.
        xy = estimate = self._through_gcps(pixels, to_pixels=False)
        for _ in range(3):
            xy = xy + estimate - self._through_gcps(self.to_pixels(xy), to_pixels=False)
        return xy

    def cropped(self, window: Window) -> Grid:
        return self if window == self.window else self._resampled(window.shape, window.top, window.left, 1, 1)

    def coarsened(self, rows: int, columns: int) -> Grid:
        """The grid whose pixels are blocks of `rows` x `columns`. The last blocks may overhang."""
        shape = -(-self.height // rows), -(-self.width // columns)
        return self if rows == columns == 1 else self._resampled(shape, 0, 0, rows, columns)

    @property
    def uses_gcps(self) -> bool:
        return self.transform is None and bool(self.gcps)

    @property
    def _affine(self) -> tuple[np.ndarray, np.ndarray]:
        terms = np.reshape(self.transform or UNREFERENCED, (2, 3))
        return terms[:, 0], terms[:, 1:]

    def _resampled(self, shape: tuple[int, int], top: int, left: int, rows: int, columns: int) -> Grid:
        resized = replace(self, height=shape[0], width=shape[1])
        if self.uses_gcps:
            gcps = tuple(((column - left) / columns, (row - top) / rows, x, y, z) for column, row, x, y, z in self.gcps)
            return replace(resized, gcps=gcps)
        origin, axes = self._affine
        terms = np.column_stack([origin + axes @ (left, top), axes * (columns, rows)])
        return replace(resized, transform=tuple(terms.ravel().tolist()))

    def _through_gcps(self, points: np.ndarray, to_pixels: bool) -> np.ndarray:
        return backend("coordinates").through_gcps(self, points, to_pixels) if len(points) else points
