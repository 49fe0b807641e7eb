"""Open the band of a class raster with osgeo where it is installed, and else with rasterio."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Protocol

import numpy as np

from ...errors import InputError
from .gdal_access import has_osgeo, open_dataset, reading, required
from .grid import Grid
from .window import Window


class Band(Protocol):
    def read(self, window: Window) -> tuple[np.ndarray, np.ndarray]:
        """The values, and which of them are valid."""

    def close(self) -> None: ...


def open_band(source: str) -> GdalBand | RasterioBand:
    return GdalBand(source) if has_osgeo() else RasterioBand(source)


class GdalBand:
    def __init__(self, source: str) -> None:
        self._source = source
        with reading(source) as gdal:
            self._dataset = open_dataset(gdal, source)

    def describe(self) -> tuple[Grid, list[str], str | bytes]:
        """The grid, the files, and all else that GDAL knows of the raster, as the XML of a VRT."""
        with reading(self._source) as gdal:
            copy = required(gdal.GetDriverByName("VRT").CreateCopy("", self._dataset))
            return Grid.of_dataset(self._dataset), self._dataset.GetFileList() or [], copy.GetMetadata("xml:VRT")[0]

    def read(self, window: Window) -> tuple[np.ndarray, np.ndarray]:
        with reading(self._source):
            band, place = self._dataset.GetRasterBand(1), (window.left, window.top, *window.shape[::-1])
            return required(band.ReadAsArray(*place)), required(band.GetMaskBand().ReadAsArray(*place)) > 0

    def close(self) -> None:
        self._dataset = None


class ArrayBand:
    """Codes in memory, which may be masked."""

    def __init__(self, codes: np.ndarray) -> None:
        self._codes = codes

    def read(self, window: Window) -> tuple[np.ndarray, np.ndarray]:
        codes = self._codes[window.top : window.bottom, window.left : window.right]
        return np.ma.getdata(codes), ~np.ma.getmaskarray(codes)

    def close(self) -> None:
        """The array is the caller's."""


class RasterioBand:
    def __init__(self, source: str) -> None:
        import rasterio

        self._source = source
        with self._reading():
            self._dataset = rasterio.open(source)

    def describe(self) -> tuple[Grid, list[str], str | bytes]:
        from rasterio.io import MemoryFile
        from rasterio.shutil import copy

        with self._reading(), MemoryFile(ext="vrt") as file:
            copy(self._dataset, file.name, driver="VRT")
            return Grid.of_rasterio(self._dataset), list(self._dataset.files), file.read()

    def read(self, window: Window) -> tuple[np.ndarray, np.ndarray]:
        area = (window.top, window.bottom), (window.left, window.right)
        with self._reading():
            return self._dataset.read(1, window=area), self._dataset.read_masks(1, window=area) > 0

    def close(self) -> None:
        self._dataset.close()

    @contextmanager
    def _reading(self) -> Iterator[Any]:
        try:
            yield
        except OSError as error:
            raise InputError(f"Cannot read {self._source} ({error}): check that it is a complete raster.") from error
