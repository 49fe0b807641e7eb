"""Any raster that GDAL opens."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from pathlib import PurePath
from typing import Any

import numpy as np

from ...errors import InputError
from ..bands.product import CHANNELS_KEY, MASK_NAME, Band, Product
from ..rasters.gdal_access import HDF5_LOCK, file_size, has_thread_options, reading, required
from ..rasters.grid import Grid
from ..rasters.window import Window
from .raw import check_length

_READ_OPTIONS = {
    # Fetch only the wanted part of each row of an uncompressed file, past the block cache.
    "GDAL_ONE_BIG_READ": "YES",
    "GTIFF_DIRECT_IO": "YES",
    "VRT_SHARED_SOURCE": "NO",  # or the handles of different threads would share their sources
}
_DIRECT = ["ENVI", "GTiff"]  # the drivers that heed those options
_CACHE_BYTES = 16 << 20  # what one read may put in GDAL's block cache before it is emptied
_INTERLEAVED_BYTES = 1 << 20  # stays in the processor's cache
_CHANNEL_KEYS = ("POLARIMETRIC_INTERP", "POLARISATION", "POLARIZATION")


class GdalRaster:
    """Lends each reading thread a handle of its own. `block` is the width and height that are decoded together."""

    def __init__(self, source: str, block: tuple[int, int], band_count: int, one_thread: bool) -> None:
        self._source, self._band_count = source, band_count
        self._block = block
        self._lock = HDF5_LOCK if one_thread else nullcontext()
        self._idle: list[Any] = []

    def read(self, numbers: Sequence[int], window: Window, out: np.ndarray) -> None:
        with self._lock, reading(self._source, **_READ_OPTIONS) as gdal:
            for rows in self._row_batches(window):
                self._read_batch(gdal, numbers, rows, out[:, rows.within(window)[0]])

    def close(self) -> None:
        with self._lock:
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
        if len(numbers) > 1 and dataset.GetMetadataItem("INTERLEAVE", "IMAGE_STRUCTURE") == "PIXEL":
            _read_interleaved(dataset, numbers, window, out)
        elif len(numbers) > 1:
            required(dataset.ReadAsArray(*area, buf_obj=out, band_list=list(numbers)))
        else:
            band = dataset.GetRasterBand(numbers[0]) if numbers[0] else dataset.GetRasterBand(1).GetMaskBand()
            required(band.ReadAsArray(*area, buf_obj=out[0]))
            band.FlushCache()
        dataset.FlushCache()
        # Some VRTs free the blocks of their sources only when they are closed.
        if dataset.GetDriver().ShortName != "VRT" or gdal.GetCacheUsed() <= cached:
            self._idle.append(dataset)


def _read_interleaved(dataset: Any, numbers: Sequence[int], window: Window, out: np.ndarray) -> None:
    """GDAL is several times faster with all bands in their own order, and with strips if it may leave them mixed."""
    width, count = window.shape[1], dataset.RasterCount
    leave_mixed = _decoded_block(dataset) == (1, 1)
    step = max(_INTERLEAVED_BYTES // (width * count * out.itemsize), 1) if leave_mixed else window.shape[0]
    for rows in window.tiles(step, width):
        values = np.empty((*rows.shape, count), out.dtype)
        bands = values.transpose(2, 0, 1) if leave_mixed else values.reshape(count, *rows.shape)
        required(dataset.ReadAsArray(rows.left, rows.top, width, rows.shape[0], buf_obj=bands))
        for number, plane in zip(numbers, out):
            plane[rows.within(window)] = bands[number - 1]


def open_raster(source: str, name: str | None = None) -> Product:
    """The bands of one GDAL dataset. It holds no handle until it is read."""
    with reading(source) as gdal:
        dataset = required(gdal.Open(source))
        files = dataset.GetFileList() or []
        blocks = []
        for stored in _stored_datasets(gdal, dataset):
            _check_length(gdal, stored)
            blocks.append(_decoded_block(stored))
        grid = Grid.of_dataset(dataset)
        if not grid.is_georeferenced and dataset.GetMetadata("RPC"):
            raise InputError(f"{source} is georeferenced by RPCs only: warp it to a map grid first.")
        is_hdf5 = any(re.search(r"^HDF5:|\.h5$", file) for file in (source, *files))
        shares_sources = dataset.GetDriver().ShortName == "VRT" and not has_thread_options(gdal)
        raster = GdalRaster(source, max(blocks), dataset.RasterCount, is_hdf5 or shares_sources)
        opened = [dataset.GetRasterBand(number) for number in range(1, dataset.RasterCount + 1)]
        links = [_linked_file(band) for band in opened]
        names = links if len(set(links)) == len(links) else [""] * len(links)
        bands = [_describe(gdal, band, link, raster, source) for band, link in zip(opened, names)]
        if bands and dataset.GetRasterBand(1).GetMaskFlags() == gdal.GMF_PER_DATASET:
            bands.append(Band(MASK_NAME, raster, 0, source=source))
        channels = dataset.GetMetadataItem(CHANNELS_KEY) or ""
    return Product(name or PurePath(source).name, grid, bands, files, channels=channels)


def _describe(gdal: Any, band: Any, link: str, raster: GdalRaster, source: str) -> Band:
    number = band.GetBand()
    names = [band.GetDescription(), *map(band.GetMetadataItem, _CHANNEL_KEYS), link, f"band {number}"]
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
    """The ENVI files and GeoTIFFs behind a VRT, or else the dataset itself."""
    files = (dataset.GetFileList() or ()) if dataset.GetDriver().ShortName == "VRT" else ()
    known = [file for file in files if file_size(file) and gdal.IdentifyDriverEx(file, allowed_drivers=_DIRECT)]
    return (required(gdal.Open(file)) for file in known) if known else iter([dataset])


def _decoded_block(dataset: Any) -> tuple[int, int]:
    """Direct reading fetches any part of an uncompressed strip, but only whole tiles."""
    if not dataset.RasterCount:
        return 1, 1
    width, height = dataset.GetRasterBand(1).GetBlockSize()
    is_plain = dataset.GetDriver().ShortName in _DIRECT and not dataset.GetMetadataItem(
        "COMPRESSION", "IMAGE_STRUCTURE"
    )
    return (1, 1) if is_plain and width == dataset.RasterXSize else (width, height)


def _check_length(gdal: Any, dataset: Any) -> None:
    """GDAL reads the missing end of an ENVI file as zeros."""
    if dataset.GetDriver().ShortName == "ENVI" and dataset.GetMetadataItem("file_compression", "ENVI") != "1":
        pixel_bytes = dataset.RasterCount * gdal.GetDataTypeSize(dataset.GetRasterBand(1).DataType) // 8
        header_bytes = int(dataset.GetMetadataItem("header_offset", "ENVI") or 0)
        check_length(dataset.GetDescription(), dataset.RasterYSize, dataset.RasterXSize, pixel_bytes, header_bytes)
