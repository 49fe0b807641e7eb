"""An open rasterio dataset, used without importing rasterio or GDAL's bindings."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from pathlib import PurePath
from typing import Any

import numpy as np

from ...errors import InputError
from ..bands.product import CHANNELS_KEY, MASK_NAME, Band, Product
from ..rasters.grid import Grid
from ..rasters.window import Window

_LOCK = threading.Lock()  # one for all, since the source and the target may be the same dataset


class RasterioRaster:
    def __init__(self, dataset: Any) -> None:
        self._dataset = dataset

    def read(self, numbers: Sequence[int], window: Window, out: np.ndarray) -> None:
        area = (window.top, window.bottom), (window.left, window.right)
        try:
            with _LOCK:
                if numbers[0] == 0:
                    out[0] = self._dataset.read_masks(1, window=area)
                else:
                    out[...] = self._dataset.read(list(numbers), window=area)
        except OSError as error:
            raise InputError(f"Cannot read {self._dataset.name} ({error}): check that it is open and whole.") from error

    def close(self) -> None:
        """The dataset is the caller's."""


def open_rasterio(dataset: Any) -> Product:
    raster = RasterioRaster(dataset)
    columns = dataset.descriptions, dataset.dtypes, dataset.nodatavals, dataset.scales, dataset.offsets, dataset.units
    bands = [
        Band(name or f"band {number}", raster, number, "complex" in dtype, nodata, scale, offset, unit or "")
        for number, (name, dtype, nodata, scale, offset, unit) in enumerate(zip(*columns), 1)
    ]
    if bands and any(flag.name == "per_dataset" for flag in dataset.mask_flag_enums[0]):
        bands.append(Band(MASK_NAME, raster, 0))
    channels = dataset.tags().get(CHANNELS_KEY, "")
    return Product(PurePath(dataset.name).name, _grid(dataset), bands, list(dataset.files), channels=channels)


def _grid(dataset: Any) -> Grid:
    points, crs = dataset.gcps
    if dataset.transform.is_identity and points:
        gcps = tuple((p.col, p.row, p.x, p.y, p.z or 0.0) for p in points)
        return Grid(dataset.height, dataset.width, None, crs.to_wkt() if crs else "", gcps)
    transform = None if dataset.transform.is_identity else tuple(dataset.transform.to_gdal())
    return Grid(dataset.height, dataset.width, transform, dataset.crs.to_wkt() if dataset.crs else "")
