"""How much ground a pixel covers."""

from __future__ import annotations

import numpy as np

from ...errors import InputError
from .grid import Grid
from .reprojection import carry_points, metres_per_unit
from .window import Window

_TOLERATED_DISTORTION = 0.01


class PixelAreas:
    """Areas on the map where the projection keeps them to a percent, as UTM does, and else on the ellipsoid."""

    def __init__(self, grid: Grid) -> None:
        self._grid, self._equal_area, self._unit = grid, "", np.nan
        if not (grid.is_georeferenced and grid.crs):
            return
        self._unit = metres_per_unit(grid.crs)
        try:
            ((longitude, latitude),) = carry_points(
                grid.to_map(np.array([grid.width, grid.height]) / 2), grid.crs, "EPSG:4326"
            )
        except InputError:  # a local CRS, which has units but no place on the Earth
            return
        if np.isnan(longitude):
            return
        probes = np.array([(0, 0), (grid.width - 1, 0), (0, grid.height - 1), (grid.width - 1, grid.height - 1)])
        on_map = self._hectares(probes)
        self._equal_area = f"+proj=laea +lat_0={latitude} +lon_0={longitude} +datum=WGS84"
        if np.abs(on_map / self._hectares(probes) - 1).max() < _TOLERATED_DISTORTION:
            self._equal_area = ""

    def by_row(self, window: Window) -> np.ndarray:
        """Hectares of a pixel in each row, taken midway across the window. NaN if the raster has no scale."""
        rows = np.arange(window.top, window.bottom)
        known = np.unique(np.r_[rows[::16], rows[-1]])
        return np.interp(
            rows, known, self._hectares(np.c_[np.full(len(known), (window.left + window.right) // 2), known])
        )

    def _hectares(self, pixels: np.ndarray) -> np.ndarray:
        points = self._grid.to_map(pixels[:, None] + [(0, 0.5), (1, 0.5), (0.5, 0), (0.5, 1)])
        points = carry_points(points, self._grid.crs, self._equal_area) if self._equal_area else points * self._unit
        west, east, north, south = points.reshape(-1, 4, 2).transpose(1, 2, 0)
        (a, b), (c, d) = east - west, south - north
        return np.abs(a * d - b * c) / 10_000
