"""Open a PolSAR product from any one of its files.

Each module here only lists the bands of one kind of product. layouts.py works out what they hold, and `Scene` is the
one reader behind them all.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any

from ..bands.layouts import LAYOUTS, UNITS
from ..scene import Scene
from .locate import open_product
from .rasterio_raster import open_rasterio

__all__ = ["LAYOUTS", "UNITS", "open_scene"]


def open_scene(
    source: Any,
    layout: str | None = None,
    channels: str | Sequence[str] | None = None,
    units: str | None = None,
    prefix: str = "",
) -> Scene:
    """Open a file or folder of a product, a GDAL source string, or an open rasterio dataset.

    `layout` (of LAYOUTS), `channels` (such as "VH,VV") and `units` (of UNITS) say what the product itself does not.
    `prefix`, such as "TARGET_", goes before their names in messages.
    """
    if isinstance(source, (str, os.PathLike)):
        product = open_product(os.fspath(source))
    elif source.count == 1 and find_spec("osgeo") and os.path.lexists(source.name):
        product = open_product(source.name)  # the other elements are in other files
    else:
        product = open_rasterio(source)
    return Scene(product, layout, channels, units, prefix)
