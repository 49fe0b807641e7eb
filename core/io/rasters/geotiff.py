"""Write a tiled, compressed GeoTIFF window by window."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ...errors import InputError
from ..atomic import PathLike
from .gdal_access import gdal_calls, required
from .grid import Grid
from .window import Window

BLOCK = 256  # windows that begin and end on multiples of this give the smallest file, soonest


def creation_options(**options: str) -> dict[str, Any]:
    layout = {"TILED": "YES", "BLOCKXSIZE": BLOCK, "BLOCKYSIZE": BLOCK, "INTERLEAVE": "BAND"}
    return layout | {"COMPRESS": "DEFLATE", "ZLEVEL": 1, "BIGTIFF": "IF_SAFER", **options}


class GeoTiffWriter:
    """A context manager, for one thread at a time. `options` are GDAL creation options, such as PHOTOMETRIC="RGB".

    Set palettes and metadata on `dataset` before the first write, and keep no reference to it or to its bands.
    """

    def __init__(
        self,
        path: PathLike,
        grid: Grid,
        band_names: Sequence[str],
        dtype: DTypeLike,
        nodata: float | None = None,
        **options: str,
    ) -> None:
        from osgeo import gdal_array

        self._path = str(path)
        self._dtype = np.dtype(dtype)
        self.dataset: Any = None
        with self._writing() as gdal:
            kind = gdal_array.NumericTypeCodeToGDALTypeCode(self._dtype.type)
            creation = [f"{key}={value}" for key, value in creation_options(**options).items()]
            self.dataset = required(
                gdal.GetDriverByName("GTiff").Create(
                    self._path, grid.width, grid.height, len(band_names), kind, creation
                )
            )
            grid.apply_to(self.dataset)
            for number, name in enumerate(band_names, 1):
                self.dataset.GetRasterBand(number).SetDescription(name)
                if nodata is not None:
                    self.dataset.GetRasterBand(number).SetNoDataValue(float(nodata))

    def write(self, window: Window, values: np.ndarray) -> None:
        """Write (bands, rows, columns), or (rows, columns) if there is one band."""
        bands = np.asarray(values, self._dtype).reshape(self.dataset.RasterCount, *window.shape)
        with self._writing():
            for number, band in enumerate(bands, 1):
                self.dataset.GetRasterBand(number).WriteArray(band, int(window.left), int(window.top))
            for number in range(1, len(bands) + 1):
                self.dataset.GetRasterBand(number).FlushCache()  # or blocks pile up in QGIS's cache

    def close(self) -> None:
        with self._writing() as gdal:
            dataset, self.dataset = self.dataset, None
            if dataset is not None:
                # Before Close came with GDAL 3.8, only an explicit call of the destructor could raise its errors.
                getattr(type(dataset), "Close", dataset.__swig_destroy__)(dataset)
                _check_complete(required(gdal.Open(self._path)), Path(self._path).stat().st_size)

    def __enter__(self) -> GeoTiffWriter:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        with suppress(*([InputError] if kind else [])):  # the first failure is the one to report
            self.close()

    def _writing(self) -> Any:
        return gdal_calls(f"Cannot write {self._path}", "free some disk space or choose another folder")


def _check_complete(dataset: Any, file_size: int) -> None:
    """GDAL 3.12 reports no error if the disk fills up under the last block."""
    columns, rows = (range(-(-side // BLOCK)) for side in (dataset.RasterXSize, dataset.RasterYSize))
    for number, column, row in product(range(1, dataset.RasterCount + 1), columns, rows):
        band = dataset.GetRasterBand(number)
        offset, size = (band.GetMetadataItem(f"BLOCK_{key}_{column}_{row}", "TIFF") for key in ("OFFSET", "SIZE"))
        if not size or int(offset) + int(size) > file_size:
            del band, dataset  # the traceback would keep the file open
            raise RuntimeError("the file was cut short")
