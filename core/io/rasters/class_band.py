"""The band of a class raster, in a file or in memory."""

from __future__ import annotations

from typing import Protocol

import numpy as np

from ..backends import backend
from .grid import Grid
from .window import Window


class Band(Protocol):
    def read(self, window: Window) -> tuple[np.ndarray, np.ndarray]:
        """The values, and which of them are valid."""

    def close(self) -> None: ...


class FileBand(Band, Protocol):
    def describe(self) -> tuple[Grid, list[str], str | bytes]:
        """The grid, the files, and all else that GDAL knows of the raster, as the XML of a VRT."""


def open_band(source: str) -> FileBand:
    return backend("class_band").ClassBand(source)


class ArrayBand:
    """Codes in memory, which may be masked."""

    def __init__(self, codes: np.ndarray) -> None:
        self._codes = codes

    def read(self, window: Window) -> tuple[np.ndarray, np.ndarray]:
        codes = self._codes[window.top : window.bottom, window.left : window.right]
        return np.ma.getdata(codes), ~np.ma.getmaskarray(codes)

    def close(self) -> None:
        """The array is the caller's."""
