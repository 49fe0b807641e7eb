"""The one place that chooses between GDAL's Python bindings, which QGIS has, and rasterio.

`with_gdal` and `with_rasterio` each have a module for every job in `JOBS`, with the same names and arguments.
"""

from __future__ import annotations

from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

JOBS = {
    "class_band": ("ClassBand",),
    "coordinates": ("epsg_wkt", "transform_points", "metres_per_unit", "through_gcps"),
    "files": ("VIRTUAL_PREFIXES", "listed_files"),
    "geotiff": ("GeoTiffWriter",),
    "picture": ("png",),
    "product": ("open_product",),
    "vector": ("layer_names", "read_features"),
}


@cache
def backend(job: str) -> Any:
    """The module that does one of the `JOBS` here."""
    return import_module(f".with_{'gdal' if find_spec('osgeo') else 'rasterio'}.{job}", __name__)
