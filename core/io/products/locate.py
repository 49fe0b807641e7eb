"""Find the whole product from whichever part of it the user chose."""

from __future__ import annotations

import os
import re
from pathlib import Path, PurePath

from ...errors import InputError
from ..bands.layouts import LAYOUTS
from ..bands.names import parse_name
from ..bands.product import MASK_NAME, Product
from ..rasters.gdal_access import beside, file_size, list_folder, reading, required
from ..rasters.grid import Grid
from . import folder, radarsat2, uavsar
from .gdal_raster import open_raster
from .join import join, named
from .nisar import open_nisar
from .snap import open_dimap, with_snap_names

_SUBDATASET = re.compile(r'(HDF5|NETCDF):(?:"(.+)"|((?:[a-z]:)?[^:]+)):(.+)', re.IGNORECASE)
_HDF5 = (".h5", ".hdf5", ".he5")


def open_product(source: str) -> Product:
    if source.startswith(radarsat2.CALIBRATED):
        calibration, _, path = source.removeprefix(radarsat2.CALIBRATED).partition(":")
        return radarsat2.open_radarsat2(_absolute(path), calibration.upper())
    if found := _SUBDATASET.fullmatch(source):
        return _open_subdataset(found[1].upper(), _absolute(found[2] or found[3]), found[4])
    path = _absolute(source)
    if file_size(path) is not None:
        return _open_file(path)
    if list_folder(path):
        return _open_directory(path.rstrip("/") + "/")
    if re.match(r"\w\w+:|<|/vsi", source):  # one of GDAL's other kinds of source
        return open_raster(source)
    raise InputError(f"There is no file or product at '{source}': check the path.")


def _absolute(path: str) -> str:
    """A VRT must find the file from anywhere. Links stay as they are, since the other elements lie beside them."""
    return str(Path(path).absolute()) if path and os.path.lexists(path) else path


def _open_directory(path: str) -> Product:
    listing = list_folder(path)
    if dimap := _dimap_of(path):
        return open_dimap(dimap)
    if radarsat2.is_radarsat2(path + radarsat2.HEADER):
        return radarsat2.open_radarsat2(path + radarsat2.HEADER)
    products = [file for file in listing if file.lower().endswith((".dim", ".ann", *_HDF5)) or file in LAYOUTS]
    if not products or any(folder.element_files(path, extension) for extension in folder.EXTENSIONS):
        return folder.open_folder(path)
    if len(products) > 1:
        raise InputError(f"{path} holds several products ({', '.join(products)}): choose one of them.")
    return open_product(path + products[0])


def _open_file(path: str) -> Product:
    name, directory = PurePath(path), beside(path, "")
    extension = name.suffix.lower()
    if extension == ".hdr":
        return _open_file(_described_by(path))
    if extension == ".dim":
        return open_dimap(path)
    if extension == ".img" and (dimap := _dimap_of(directory)):
        return open_dimap(dimap, name.name)
    if extension == ".ann":
        return uavsar.open_uavsar(path)
    if extension[1:] in uavsar.KINDS and (annotation := uavsar.find_annotation(path)):
        return uavsar.open_uavsar(annotation, path)
    if extension in _HDF5 and (nisar := open_nisar(path)):
        return nisar
    if extension == ".zip" and not path.startswith("/vsi"):
        return _open_archive(f"/vsizip/{path}/")
    if (extension == ".xml" or name.name.startswith("imagery_")) and radarsat2.is_radarsat2(
        directory + radarsat2.HEADER
    ):
        product = radarsat2.open_radarsat2(directory + radarsat2.HEADER)
        return product if extension == ".xml" else product.drawn_on(open_raster(path).grid)
    if name.name.lower() in (folder.CONFIG, "config_mapinfo.txt", "metadata.xml") or name.stem == MASK_NAME:
        return folder.open_folder(directory)
    return _open_raster_file(path)


def _open_raster_file(path: str) -> Product:
    """A raster that holds all the bands, or else one element with the others beside it."""
    name, directory = PurePath(path), beside(path, "")
    is_element = parse_name(name.stem, is_complex=True) is not None
    if is_element and name.suffix.lower() == ".bin" and not _has_header(path):
        return folder.open_folder(directory, name.name)
    if name.suffix.lower()[1:] in uavsar.KINDS and is_element and not _has_header(path):
        raise InputError(f"No .ann beside {path} lists it: download the annotation to the same folder.")
    product = open_raster(path)
    values = [band for band in product.bands if band.name != MASK_NAME]
    if not product.bands:
        return _open_variables(path, "")
    if is_element and len(values) == 1:
        return folder.open_folder(directory, name.name)
    return product if any(parse_name(band.name, True) for band in values) else with_snap_names(product, path)


def _open_subdataset(driver: str, path: str, inside: str) -> Product:
    nisar = open_nisar(path, inside) if "science/" in inside else None
    product = nisar or _open_variables(path, inside)
    try:
        drawn = open_raster(f'{driver}:"{path}":{inside}').grid
    except InputError:  # so it is not a layer
        return product
    if drawn.window != product.grid.window:
        return product
    if nisar and driver == "NETCDF":
        # This driver turns an array upside down unless its y coordinates descend.
        flipped = (0.0, 1.0, 0.0, -float(drawn.height), 0.0, 1.0)
        return product if drawn.is_georeferenced else product.drawn_on(Grid(*drawn.window.shape, flipped))
    return product.drawn_on(drawn)


def _open_variables(path: str, inside: str) -> Product:
    """The variables of a netCDF or HDF5 file, in the same group as the one at `inside`."""
    with reading(path) as gdal:
        sources = [source for source, _ in required(gdal.Open(path)).GetSubDatasets()]
    group = inside.strip("/").rpartition("/")[0]
    parts, unopened = [], []
    for source in sources:
        where, _, name = source.rpartition(":")[2].strip("/").rpartition("/")
        if (where == group or not inside) and parse_name(name, is_complex=True):
            parts.append(named(open_raster(source, name), f"{where}/{name}.img" if where != group else name))
        else:
            unopened.append(name)
    product = join(PurePath(path).name, parts, [path])
    product.unopened = unopened
    return product


def _open_archive(path: str) -> Product:
    listing = list_folder(path)
    return open_product(path + listing[0] if len(listing) == 1 else path)


def _dimap_of(directory: str) -> str | None:
    stem = directory.rstrip("/\\")
    dimap = stem.removesuffix(".data") + ".dim"
    return dimap if stem.endswith(".data") and file_size(dimap) is not None else None


def _has_header(path: str) -> bool:
    return folder.has_header(PurePath(path).name, list_folder(beside(path, "")))


def _described_by(header: str) -> str:
    stem = header[: -len(".hdr")]
    for path in (stem, *(stem + extension for extension in (".bin", ".img", ".dat"))):
        if file_size(path) is not None:
            return path
    raise InputError(f"{header} is a header with no raster beside it: choose the raster itself.")
