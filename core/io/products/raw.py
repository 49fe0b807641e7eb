"""Files of bare samples, whose size is recorded elsewhere."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import PurePath

import numpy as np

from ...errors import InputError
from ..bands.product import Band, Product
from ..rasters.gdal_access import file_size
from ..rasters.grid import Grid, check_size
from ..rasters.window import Window

_MAPPED_BYTES = 16 << 20


class RawRaster:
    """One band of float32 or complex64, row by row. It keeps no file open."""

    def __init__(self, path: str, width: int, dtype: str) -> None:
        self.path, self.width, self.dtype = path, width, np.dtype(dtype)

    def read(self, numbers: Sequence[int], window: Window, out: np.ndarray) -> None:
        row_bytes = self.width * self.dtype.itemsize
        for rows in window.tiles(max(_MAPPED_BYTES // row_bytes, 1), self.width):
            try:
                mapped = np.memmap(self.path, self.dtype, "r", rows.top * row_bytes, (rows.shape[0], self.width))
            except (OSError, ValueError) as error:
                raise InputError(f"Cannot read {self.path} ({error}): put the whole file on a disk.") from error
            out[0, rows.within(window)[0]] = mapped[:, window.left : window.right]

    def close(self) -> None:
        """Each read has released its own mapping."""


def open_raw(path: str, name: str, grid: Grid, dtype: str) -> Product:
    raster = RawRaster(path, grid.width, dtype)
    check_length(path, grid.height, grid.width, raster.dtype.itemsize)
    return Product(PurePath(path).name, grid, [Band(name, raster, 1, raster.dtype.kind == "c")], [path])


def check_length(path: str, height: int, width: int, pixel_bytes: int, header_bytes: int = 0) -> None:
    check_size(path, height, width)
    expected, actual = header_bytes + height * width * pixel_bytes, file_size(path) or 0
    if actual != expected:
        cure = "it is truncated, so copy it again, or else correct" if actual < expected else "correct"
        raise InputError(
            f"{path} has {actual} bytes, but the stated size of {width} x {height} pixels takes {expected}: "
            f"{cure} the size in its header."
        )
