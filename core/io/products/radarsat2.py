"""RADARSAT-2 products, calibrated by GDAL's driver."""

from __future__ import annotations

from dataclasses import replace
from pathlib import PurePath

from ...errors import InputError
from ..bands.product import Product
from ..rasters.gdal_access import beside, file_size, read_bytes, read_text
from ..xml_tree import parse_xml
from .gdal_raster import open_raster

HEADER = "product.xml"
CALIBRATED = "RADARSAT_2_CALIB:"
_TABLES = {"SIGMA0": "Sigma Nought", "BETA0": "Beta Nought", "GAMMA": "Gamma"}


def is_radarsat2(header: str) -> bool:
    return file_size(header) is not None and b"/rs2" in read_bytes(header, 0, 1024)


def open_radarsat2(path: str, calibration: str = "SIGMA0") -> Product:
    header = parse_xml(read_text(path), path)
    images = [element.text.strip() for element in header.find_all("fullResolutionImageData")]
    tables = {e.attributes.get("incidenceAngleCorrection"): e.text.strip() for e in header.find_all("lookupTable")}
    parts, is_calibrated = [*images, *tables.values()], _TABLES.get(calibration) in tables
    # GDAL would skip a missing channel without a word.
    if missing := [file for file in parts if file_size(beside(path, file)) is None]:
        raise InputError(f"{path} lacks {', '.join(missing)}: unpack the whole product.")
    name = "/".join(PurePath(path).parts[-2:])
    product = open_raster(f"{CALIBRATED}{calibration if is_calibrated else 'UNCALIB'}:{path}", name)
    product.bands = [replace(band, unit="power" if is_calibrated else "amplitude") for band in product.bands]
    product.files += [path, *(beside(path, file) for file in parts)]
    state = f"calibrated to {_TABLES[calibration].lower()}" if is_calibrated else "read without calibration"
    product.notes.append(f"{name} is {state}.")
    return product
