"""A class raster: codes with a palette, names and a style, each in the form that some reader needs."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from ..atomic import PathLike
from ..labels.classes import MapClass
from ..xml_tree import Element
from .gdal_access import gdal_calls
from .geotiff import GeoTiffWriter
from .grid import Grid

CLASSES_KEY = "POLSAR_CLASSES"  # kept inside the GeoTIFF, so the names outlive its sidecar files


def code_table(classes: Sequence[MapClass]) -> np.ndarray:
    """The code of each class and then nodata, in the smallest type that leaves its highest value for that."""
    codes = [entry.code for entry in classes]
    limits = (np.iinfo(kind) for kind in (np.uint8, np.uint16, np.int32))
    fitting = next(limit for limit in limits if limit.min <= min(codes) and max(codes) < limit.max)
    return np.array([*codes, fitting.max], fitting.dtype)


@contextmanager
def class_raster_writer(path: Path, grid: Grid, classes: Sequence[MapClass]) -> Iterator[GeoTiffWriter]:
    table = code_table(classes)
    with GeoTiffWriter(path, grid, ["class"], table.dtype, table[-1]) as writer:
        with gdal_calls(f"Cannot write {path}", "choose another folder") as gdal:
            _describe(gdal, writer.dataset.GetRasterBand(1), classes, paletted=table.dtype.kind == "u")
        yield writer


def write_style(staged: Path, final: PathLike, classes: Sequence[MapClass]) -> None:
    """QGIS names styles by stem alone, so one that is already there may be a vector layer's, and is then kept."""
    existing = Path(final).with_suffix(".qml")
    if not existing.exists() or b"<rasterrenderer" in existing.read_bytes():
        staged.with_suffix(".qml").write_text(str(_style(classes)), encoding="utf-8")


def coloured(codes: np.ndarray, classes: Sequence[MapClass]) -> np.ndarray:
    """RGBA bytes (4, rows, columns), clear where there is no class."""
    picture = np.zeros((4, *codes.shape), np.uint8)
    for entry in classes:
        picture[:, codes == entry.code] = np.frombuffer(bytes.fromhex(f"{entry.colour[1:]}ff"), np.uint8)[:, None]
    return picture


def stored_classes(band: Any) -> list[MapClass]:
    """The classes of a raster that this module wrote, or else none."""
    return [MapClass(**entry) for entry in json.loads(band.GetMetadataItem(CLASSES_KEY) or "[]")]


def _describe(gdal: Any, band: Any, classes: Sequence[MapClass], paletted: bool) -> None:
    band.SetMetadataItem(CLASSES_KEY, json.dumps([asdict(entry) for entry in classes]))
    palette, table = gdal.ColorTable(), gdal.RasterAttributeTable()
    table.CreateColumn("Value", gdal.GFT_Integer, gdal.GFU_MinMax)
    table.CreateColumn("Class", gdal.GFT_String, gdal.GFU_Name)
    for name, usage in (("Red", gdal.GFU_Red), ("Green", gdal.GFU_Green), ("Blue", gdal.GFU_Blue)):
        table.CreateColumn(name, gdal.GFT_Integer, usage)
    for row, entry in enumerate(classes):
        colour = tuple(bytes.fromhex(entry.colour[1:]))
        for column, value in enumerate((entry.code, entry.name, *colour)):
            table.SetValueAsString(row, column, str(value))
        if paletted:
            palette.SetColorEntry(entry.code, (*colour, 255))
    band.SetDefaultRAT(table)
    if paletted:
        names = {entry.code: entry.name for entry in classes}
        band.SetColorTable(palette)
        band.SetCategoryNames([names.get(code, "") for code in range(max(names) + 1)])


def _style(classes: Sequence[MapClass]) -> Element:
    entries = [
        Element("paletteEntry", attributes={"value": str(c.code), "label": c.name, "color": c.colour, "alpha": "255"})
        for c in classes
    ]
    settings = {"type": "paletted", "band": "1", "opacity": "1", "alphaBand": "-1"}
    renderer = Element("rasterrenderer", attributes=settings, children=[Element("colorPalette", children=entries)])
    return Element("qgis", attributes={"version": "3.22.0"}, children=[Element("pipe", children=[renderer])])
