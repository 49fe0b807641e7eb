"""What every format is boiled down to: bands with names, on a grid."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np

from ..rasters.grid import Grid
from ..rasters.window import Window

MASK_NAME = "mask_valid_pixels"
CHANNELS_KEY = "POLSAR_CHANNELS"  # raster metadata: the channels of C11 and C22


class Raster(Protocol):
    """Pixels that many threads may read at once."""

    def read(self, numbers: Sequence[int], window: Window, out: np.ndarray) -> None:
        """Fill `out` (bands, rows, columns; float32 or complex64) from a window inside the raster."""

    def close(self) -> None: ...


@dataclass(frozen=True, eq=False)
class Band:
    name: str
    raster: Raster
    number: int = 1  # 0 is the raster's own mask
    is_complex: bool = False
    nodata: float | None = None
    scale: float = 1.0
    offset: float = 0.0
    unit: str = ""
    source: str = ""  # what a VRT can link to, if anything
    source_band: int = 1


@dataclass
class Product:
    name: str
    grid: Grid  # where QGIS draws the file that the user chose
    bands: list[Band]
    files: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    channels: str = ""
    unopened: list[str] = field(default_factory=list)  # further bands, of no use here
    map_grid: Grid | None = None  # the product's own georeferencing, if the chosen file lacks it

    def drawn_on(self, grid: Grid) -> Product:
        """The product as seen through a layer on `grid`, which polygons and outputs must follow."""
        own = self.map_grid or self.grid
        differs = own.is_georeferenced and not own.matches(grid)
        return replace(self, grid=grid, map_grid=own if differs else None)


class ArrayRaster:
    def __init__(self, arrays: Sequence[np.ndarray]) -> None:
        self._arrays = arrays

    def read(self, numbers: Sequence[int], window: Window, out: np.ndarray) -> None:
        for number, plane in zip(numbers, out):
            values = self._arrays[number - 1][window.top : window.bottom, window.left : window.right]
            plane[...] = np.ma.getdata(values)
            if np.ma.is_masked(values):
                plane[np.ma.getmaskarray(values)] = np.nan

    def close(self) -> None:
        """The arrays are the caller's."""
