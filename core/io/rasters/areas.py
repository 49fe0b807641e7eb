"""How much ground a pixel covers."""

from __future__ import annotations

import numpy as np

from .gdal_access import gdal_calls
from .grid import Grid
from .window import Window

_TOLERATED_DISTORTION = 0.01
_FAILURE = "Cannot measure areas on the class raster", "check its CRS"


class PixelAreas:
    """Areas on the map where the projection keeps them to a percent, as UTM does, and else on the ellipsoid."""

    def __init__(self, grid: Grid) -> None:
        from osgeo import osr

        self._grid, self._projection, self._unit = grid, None, np.nan
        if not (grid.is_georeferenced and grid.crs):
            return
        with gdal_calls(*_FAILURE):
            crs = osr.SpatialReference(grid.crs)
            if not crs.IsGeographic():
                self._unit = crs.GetLinearUnits()
            if not (crs.IsGeographic() or crs.IsProjected()):
                return
            degrees, equal_area = crs.CloneGeogCS(), osr.SpatialReference()
            equal_area.CopyGeogCSFrom(degrees)
            for system in (crs, degrees, equal_area):
                system.SetAxisMappingStrategy(osr.OAMS_TRADITIONAL_GIS_ORDER)
            middle = grid.to_map(np.array([grid.width, grid.height]) / 2)[0]
            longitude, latitude, _ = osr.CoordinateTransformation(crs, degrees).TransformPoint(*middle)
            equal_area.SetLAEA(latitude, longitude, 0, 0)
            projection = osr.CoordinateTransformation(crs, equal_area)
        probes = np.array([(0, 0), (grid.width - 1, 0), (0, grid.height - 1), (grid.width - 1, grid.height - 1)])
        on_map = self._hectares(probes)
        self._projection = projection
        if np.abs(on_map / self._hectares(probes) - 1).max() < _TOLERATED_DISTORTION:
            self._projection = None

    def by_row(self, window: Window) -> np.ndarray:
        """Hectares of a pixel in each row, taken midway across the window. NaN if the raster has no scale."""
        rows = np.arange(window.top, window.bottom)
        known = np.unique(np.r_[rows[::16], rows[-1]])
        return np.interp(
            rows, known, self._hectares(np.c_[np.full(len(known), (window.left + window.right) // 2), known])
        )

    def _hectares(self, pixels: np.ndarray) -> np.ndarray:
        points = self._grid.to_map(pixels[:, None] + [(0, 0.5), (1, 0.5), (0.5, 0), (0.5, 1)])
        if self._projection is None:
            points = points * self._unit
        else:
            with gdal_calls(*_FAILURE):
                points = np.array(self._projection.TransformPoints(points.tolist()))[:, :2]
        west, east, north, south = points.reshape(-1, 4, 2).transpose(1, 2, 0)
        (a, b), (c, d) = east - west, south - north
        return np.abs(a * d - b * c) / 10_000
