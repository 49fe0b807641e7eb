"""Read a class raster, whichever program made it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...errors import InputError
from ..labels.classes import Key, MapClass, class_key
from .class_raster import stored_classes
from .gdal_access import reading, required
from .grid import Grid
from .window import Window


@dataclass(frozen=True)
class ClassMap:
    """`names` are those that the file gives to its codes. `stored` are its classes, if this plugin made it."""

    source: str
    grid: Grid
    files: list[str]
    names: dict[int, str]
    stored: list[MapClass]

    @classmethod
    def open(cls, source: str) -> ClassMap:
        with reading(source) as gdal:
            dataset = required(gdal.Open(source))
            if dataset.RasterCount != 1:
                raise InputError(f"{source} has {dataset.RasterCount} bands: choose a class raster, which has one.")
            band = dataset.GetRasterBand(1)
            stored = stored_classes(band)
            names = {entry.code: entry.name for entry in stored} or _category_names(gdal, band)
            return cls(source, Grid.of_dataset(dataset), dataset.GetFileList() or [], names, stored)

    def key(self, code: int, wanted: list[Key]) -> Key:
        """The class of a code, as `wanted` spells it: by value, or else by name."""
        value = next((entry.key for entry in self.stored if entry.code == code), code)
        name = class_key(self.names.get(code))
        return name if value not in wanted and name is not None and name in wanted else value

    def tiles(self, windows: list[Window]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The codes of each window, and which pixels have a class."""
        with reading(self.source) as gdal:
            dataset = required(gdal.Open(self.source))
        band = dataset.GetRasterBand(1)
        for window in windows:
            with reading(self.source):
                place = window.left, window.top, *window.shape[::-1]
                codes, classified = required(band.ReadAsArray(*place)), required(band.GetMaskBand().ReadAsArray(*place))
                band.GetMaskBand().FlushCache()
                band.FlushCache()
            yield codes, (classified > 0) & np.isfinite(codes)


def _category_names(gdal: Any, band: Any) -> dict[int, str]:
    table = band.GetDefaultRAT()
    if table and min(columns := [table.GetColOfUsage(usage) for usage in (gdal.GFU_MinMax, gdal.GFU_Name)]) >= 0:
        rows = range(table.GetRowCount())
        return {table.GetValueAsInt(row, columns[0]): table.GetValueAsString(row, columns[1]) for row in rows}
    return {code: name for code, name in enumerate(band.GetCategoryNames() or ()) if name}
