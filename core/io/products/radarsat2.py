"""RADARSAT-2 products, calibrated by GDAL's driver."""

from __future__ import annotations

from dataclasses import replace
from pathlib import PurePath

from ...errors import InputError
from ..bands import Product
from ..gdal_access import beside, file_size, read_bytes, read_text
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
    tables = [
        element.text.strip()
        for element in header.find_all("lookupTable")
        if element.attributes.get("incidenceAngleCorrection") == _TABLES.get(calibration)
    ]
    # GDAL would skip a missing channel without a word.
    if missing := [file for file in images + tables if file_size(beside(path, file)) is None]:
        raise InputError(f"{path} lacks {', '.join(missing)}: unpack the whole product.")
    name = "/".join(PurePath(path).parts[-2:])
    product = open_raster(f"{CALIBRATED}{calibration if tables else 'UNCALIB'}:{path}", name)
    product.bands = [replace(band, unit="power" if tables else "amplitude") for band in product.bands]
    product.files += [path, *(beside(path, file) for file in images + tables)]
    state = f"calibrated to {_TABLES[calibration].lower()}" if tables else "read without calibration"
    product.notes.append(f"{name} is {state}.")
    return product
