"""Where a raster's pixels lie on the map."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...errors import InputError
from .gdal_access import gdal_calls, has_osgeo, required
from .window import Window

UNREFERENCED = (0.0, 1.0, 0.0, 0.0, 0.0, -1.0)  # where QGIS draws a raster that has no georeferencing
_MAX_SIDE = 1_000_000
_MAX_PIXELS = 50_000_000_000


def check_size(name: str, height: int, width: int) -> None:
    if not (0 < height <= _MAX_SIDE and 0 < width <= _MAX_SIDE and height * width <= _MAX_PIXELS):
        raise InputError(f"{name} claims an absurd size of {width} x {height} pixels: correct its header.")


def epsg_wkt(code: int) -> str:
    with gdal_calls(f"EPSG:{code} is not a known CRS", "check the product") as gdal:
        dataset = gdal.GetDriverByName("VRT").Create("", 1, 1, 0)
        dataset.SetProjection(f"EPSG:{code}")
        return required(dataset.GetProjection() or None)


@dataclass(frozen=True)
class Grid:
    height: int
    width: int
    transform: tuple[float, ...] | None = None  # GDAL's six numbers
    crs: str = ""  # WKT, of the transform or else of the GCPs
    gcps: tuple[tuple[float, float, float, float, float], ...] = ()  # column, row, x, y, z

    @classmethod
    def of_dataset(cls, dataset: Any) -> Grid:
        """The grid of an open GDAL dataset."""
        size = dataset.RasterYSize, dataset.RasterXSize
        transform = dataset.GetGeoTransform(can_return_null=True)
        if transform in (None, (0, 1, 0, 0, 0, 1)) and dataset.GetGCPCount():
            gcps = tuple((p.GCPPixel, p.GCPLine, p.GCPX, p.GCPY, p.GCPZ) for p in dataset.GetGCPs())
            return cls(*size, None, dataset.GetGCPProjection() or "", gcps)
        return cls(*size, transform and tuple(transform), dataset.GetProjection() or dataset.GetGCPProjection() or "")

    @classmethod
    def of_rasterio(cls, dataset: Any) -> Grid:
        """The grid of an open rasterio dataset."""
        points, crs = dataset.gcps
        if dataset.transform.is_identity and points:
            gcps = tuple((p.col, p.row, p.x, p.y, p.z or 0.0) for p in points)
            return cls(dataset.height, dataset.width, None, crs.to_wkt() if crs else "", gcps)
        transform = None if dataset.transform.is_identity else tuple(dataset.transform.to_gdal())
        return cls(dataset.height, dataset.width, transform, dataset.crs.to_wkt() if dataset.crs else "")

    def rasterio_profile(self) -> dict[str, Any]:
        """The keywords with which rasterio creates a dataset on this grid."""
        from rasterio.control import GroundControlPoint
        from rasterio.crs import CRS
        from rasterio.transform import Affine

        profile = {
            "height": self.height,
            "width": self.width,
            "crs": CRS.from_user_input(self.crs) if self.crs else CRS(),
        }
        if self.uses_gcps:
            return profile | {"gcps": [GroundControlPoint(row, column, *xyz) for column, row, *xyz in self.gcps]}
        return profile | {"transform": self.transform and Affine.from_gdal(*self.transform)}

    def apply_to(self, dataset: Any) -> None:
        """Georeference a GDAL dataset of this size."""
        from osgeo import gdal

        if self.uses_gcps:
            dataset.SetGCPs([gdal.GCP(x, y, z, column, row) for column, row, x, y, z in self.gcps], self.crs)
            return
        if self.transform:
            dataset.SetGeoTransform(self.transform)
        if self.crs:
            dataset.SetProjection(self.crs)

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
        if not len(points):
            return points
        if not has_osgeo():
            return self._through_gcps_with_rasterio(points, to_pixels)
        with gdal_calls("The raster's control points do not define a grid", "georeference it again") as gdal:
            dataset = gdal.GetDriverByName("VRT").Create("", self.width, self.height, 0)
            self.apply_to(dataset)
            # With no options this is the polynomial of the warped VRT through which QGIS draws the layer.
            transformer = required(gdal.Transformer(dataset, None, []))
            moved, _ = transformer.TransformPoints(int(to_pixels), points.tolist())
        return np.array(moved)[:, :2]

    def _through_gcps_with_rasterio(self, points: np.ndarray, to_pixels: bool) -> np.ndarray:
        from rasterio.transform import GCPTransformer

        with GCPTransformer(self.rasterio_profile()["gcps"]) as transformer:
            if to_pixels:
                return np.transpose(transformer.rowcol(*points.T, op=float))[:, ::-1]
            return np.transpose(transformer.xy(*points.T[::-1], offset="ul"))
