"""Any raster that GDAL opens."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import PurePath
from typing import Any

import numpy as np

from ...errors import InputError
from ..bands import CHANNELS_KEY, MASK_NAME, Band, Product
from ..gdal_access import file_size, reading, required
from ..grid import Grid
from ..window import Window
from .raw import check_length

_READ_OPTIONS = {
    # Fetch only the wanted part of each row of an uncompressed file, past the block cache.
    "GDAL_ONE_BIG_READ": "YES",
    "GTIFF_DIRECT_IO": "YES",
    "VRT_SHARED_SOURCE": "NO",  # or the handles of different threads would share their sources
}
_CACHE_BYTES = 16 << 20  # what one read may put in GDAL's block cache before it is emptied
_CHANNEL_KEYS = ("POLARIMETRIC_INTERP", "POLARISATION", "POLARIZATION")


class GdalRaster:
    """Lends each reading thread a handle of its own. `block` is the width and height in which pixels are stored."""

    def __init__(self, source: str, block: Sequence[int], band_count: int) -> None:
        self._source, self._block, self._band_count = source, block, band_count
        self._idle: list[Any] = []

    def read(self, numbers: Sequence[int], window: Window, out: np.ndarray) -> None:
        with reading(self._source, **_READ_OPTIONS) as gdal:
            for rows in self._row_batches(window):
                self._read_batch(gdal, numbers, rows, out[:, rows.within(window)[0]])

    def close(self) -> None:
        self._idle.clear()

    def _row_batches(self, window: Window) -> list[Window]:
        """Cut a window between rows of blocks, since a strip brings the raster's whole width into the cache."""
        width, height = self._block
        row_bytes = max(width, window.shape[1]) * self._band_count * 4
        step = max(_CACHE_BYTES // (row_bytes * height), 1) * height
        aligned = window._replace(top=window.top // height * height)
        return [batch.clipped(window) for batch in aligned.tiles(step, window.shape[1])]

    def _read_batch(self, gdal: Any, numbers: Sequence[int], window: Window, out: np.ndarray) -> None:
        try:
            dataset = self._idle.pop()
        except IndexError:
            dataset = required(gdal.Open(self._source))
        cached = gdal.GetCacheUsed()
        area = window.left, window.top, window.shape[1], window.shape[0]
        if len(numbers) > 1:
            required(dataset.ReadAsArray(*area, buf_obj=out, band_list=list(numbers)))
        else:
            band = dataset.GetRasterBand(numbers[0]) if numbers[0] else dataset.GetRasterBand(1).GetMaskBand()
            required(band.ReadAsArray(*area, buf_obj=out[0]))
            band.FlushCache()
        dataset.FlushCache()
        # Some VRTs free the blocks of their sources only when they are closed.
        if dataset.GetDriver().ShortName != "VRT" or gdal.GetCacheUsed() <= cached:
            self._idle.append(dataset)


def open_raster(source: str, name: str | None = None) -> Product:
    """The bands of one GDAL dataset. It holds no handle until it is read."""
    with reading(source) as gdal:
        dataset = required(gdal.Open(source))
        files = dataset.GetFileList() or []
        blocks = []
        for stored in _stored_datasets(gdal, dataset):
            _check_length(gdal, stored)
            blocks += [tuple(stored.GetRasterBand(1).GetBlockSize())] if stored.RasterCount else []
        grid = Grid.of_dataset(dataset)
        if not grid.is_georeferenced and dataset.GetMetadata("RPC"):
            raise InputError(f"{source} is georeferenced by RPCs only: warp it to a map grid first.")
        raster = GdalRaster(source, max(blocks, default=(1, 1)), dataset.RasterCount)
        bands = [
            _describe(gdal, dataset.GetRasterBand(n), n, raster, source) for n in range(1, dataset.RasterCount + 1)
        ]
        if bands and dataset.GetRasterBand(1).GetMaskFlags() == gdal.GMF_PER_DATASET:
            bands.append(Band(MASK_NAME, raster, 0, source=source))
        channels = dataset.GetMetadataItem(CHANNELS_KEY) or ""
    return Product(name or PurePath(source).name, grid, bands, files, channels=channels)


def _describe(gdal: Any, band: Any, number: int, raster: GdalRaster, source: str) -> Band:
    names = [band.GetDescription(), *map(band.GetMetadataItem, _CHANNEL_KEYS), _linked_file(band), f"band {number}"]
    is_alpha = band.GetColorInterpretation() == gdal.GCI_AlphaBand and not band.GetDescription()
    return Band(
        MASK_NAME if is_alpha else next(filter(None, names)),
        raster,
        number,
        bool(gdal.DataTypeIsComplex(band.DataType)),
        band.GetNoDataValue(),
        band.GetScale() or 1.0,
        band.GetOffset() or 0.0,
        band.GetUnitType() or "",
        source,
        number,
    )


def _linked_file(band: Any) -> str:
    """A VRT that stacks single files, as QGIS builds it, has no band names but those of the files."""
    source = (band.GetMetadata("vrt_sources") or {}).get("source_0", "")
    found = re.search(r">([^<>]*)</SourceFilename>", source)
    return found[1] if found else ""


def _stored_datasets(gdal: Any, dataset: Any) -> Iterator[Any]:
    """The dataset and, behind a VRT, the files whose storage matters here."""
    yield dataset
    if dataset.GetDriver().ShortName == "VRT":
        for file in dataset.GetFileList() or ():
            if file_size(file) and gdal.IdentifyDriverEx(file, allowed_drivers=["ENVI", "GTiff"]):
                yield required(gdal.Open(file))


def _check_length(gdal: Any, dataset: Any) -> None:
    """GDAL reads the missing end of an ENVI file as zeros."""
    if dataset.GetDriver().ShortName == "ENVI" and dataset.GetMetadataItem("file_compression", "ENVI") != "1":
        pixel_bytes = dataset.RasterCount * gdal.GetDataTypeSize(dataset.GetRasterBand(1).DataType) // 8
        header_bytes = int(dataset.GetMetadataItem("header_offset", "ENVI") or 0)
        check_length(dataset.GetDescription(), dataset.RasterYSize, dataset.RasterXSize, pixel_bytes, header_bytes)
