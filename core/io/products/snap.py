"""SNAP's BEAM-DIMAP products, and the same header as it lies inside SNAP's GeoTIFFs."""

from __future__ import annotations

import struct
from dataclasses import replace
from pathlib import PurePath

from ...errors import InputError
from ..bands.names import parse_name
from ..bands.product import Band, Product
from ..rasters.gdal_access import beside, file_size, read_bytes
from ..xml_tree import Element, parse_xml
from .gdal_raster import open_raster
from .join import join

_DIMAP_TAG = 65000


def open_dimap(path: str, chosen: str = "") -> Product:
    """`chosen` is the name of the .img through which QGIS draws the product, if any."""
    header = _parse_header(read_bytes(path), path)
    stored = {
        entry.value("BAND_INDEX"): link.attributes.get("href", "")
        for entry in header.find_all("Data_File")
        for link in entry.find_all("DATA_FILE_PATH")
    }
    parts, unopened = [], []
    for info in header.find_all("Spectral_Band_Info"):
        name, link = info.value("BAND_NAME"), stored.get(info.value("BAND_INDEX"))
        if not link or not parse_name(name):
            unopened.append(name)
            continue
        # Users rename a .dim with its .data folder, or without.
        folders = PurePath(path).stem + ".data", PurePath(link).parent.name
        images = [beside(path, f"{folder}/{PurePath(link).stem}.img") for folder in folders]
        image = next(filter(file_size, images), images[0])
        if file_size(image) is None:
            raise InputError(f"{path} lacks the file {image}: keep the .dim beside its complete .data folder.")
        part = open_raster(image)
        parts.append(replace(part, bands=[_described(part.bands[0], info, path)]))
    product = replace(join(PurePath(path).name, parts, [path]), unopened=unopened)
    drawn = next((part.grid for part in parts if part.name == chosen), product.grid)
    # SNAP can write the pixel's width for its height in the .hdr, but the .dim is right.
    if product.grid.is_georeferenced and (terms := header.value("IMAGE_TO_MODEL_TRANSFORM").split(",")) != [""]:
        if len(terms) != 6:
            raise InputError(f"{path} has a damaged IMAGE_TO_MODEL_TRANSFORM: save the product again.")
        product.grid = replace(product.grid, transform=tuple(_number(terms[i], path) for i in (4, 0, 2, 5, 1, 3)))
    return product.drawn_on(drawn) if chosen else product


def with_snap_names(product: Product, path: str) -> Product:
    """Name the bands of a GeoTIFF from SNAP's header, which GDAL does not read."""
    embedded = tiff_text(path, _DIMAP_TAG)
    if b"<Dimap_Document" not in embedded:
        return product
    every = list(_parse_header(embedded, path).find_all("Spectral_Band_Info"))
    for infos in (every, [info for info in every if info.value("VIRTUAL_BAND") != "true"]):
        if len(infos) == len(product.bands):
            return replace(product, bands=[_described(band, info, path) for band, info in zip(product.bands, infos)])
    return product


def tiff_text(path: str, tag: int) -> bytes:
    """A long text tag of the first directory of a TIFF or BigTIFF, or nothing."""
    start = read_bytes(path, 0, 16)
    order = {b"II": "<", b"MM": ">"}.get(start[:2])
    if order is None:
        return b""
    is_big = b"+" in start[2:4]
    pointer, counter, entry = (
        struct.Struct(order + code) for code in (("8xQ", "Q", "HHQQ") if is_big else ("4xI", "H", "HHII"))
    )
    try:
        (directory,) = pointer.unpack_from(start)
        (count,) = counter.unpack(read_bytes(path, directory, counter.size))
        entries = entry.iter_unpack(read_bytes(path, directory + counter.size, count * entry.size))
    except struct.error:
        return b""
    return next((read_bytes(path, at, length).rstrip(b"\0") for found, _, length, at in entries if found == tag), b"")


def _parse_header(content: bytes, path: str) -> Element:
    text = content.decode("iso-8859-1")
    # The processing history is megabytes long, and of no use here.
    start, end = text.find("<Dataset_Sources>"), text.rfind("</Dataset_Sources>")
    return parse_xml(text[:start] + "<Dataset_Sources>" + text[end:] if 0 <= start < end else text, path)


def _described(band: Band, info: Element, path: str) -> Band:
    name = info.value("BAND_NAME")
    if info.value("LOG10_SCALED") == "true" and parse_name(name):
        raise InputError(f"Band {name} of {path} is stored as logarithms: convert it to float32 in SNAP.")
    return replace(
        band,
        name=name,
        unit=info.value("PHYSICAL_UNIT"),
        scale=_number(info.value("SCALING_FACTOR") or "1", path),
        offset=_number(info.value("SCALING_OFFSET") or "0", path),
        nodata=_number(info.value("NO_DATA_VALUE"), path)
        if info.value("NO_DATA_VALUE_USED") == "true"
        else band.nodata,
    )


def _number(text: str, path: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(f"{path} has '{text}' where a number belongs: save the product again.") from None
