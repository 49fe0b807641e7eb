"""Open a PolSAR product from any one of its files.

Each module here only lists the bands of one kind of product. The `bands` package works out what they hold, and
`Scene` is the one reader behind them all.
"""

from __future__ import annotations

import os
from typing import Any

from ..bands.hints import LAYOUTS, UNITS, Channels, Hints, Nodata, Scale
from ..scene import Scene
from .locate import open_product
from .rasterio_raster import open_rasterio

__all__ = ["LAYOUTS", "UNITS", "open_scene"]


def open_scene(
    source: Any,
    layout: str | None = None,
    channels: Channels = None,
    units: str | None = None,
    prefix: str = "",
    *,
    scale: Scale = None,
    nodata: Nodata = None,
    declared_nodata: bool = True,
) -> Scene:
    """Open a file or folder of a product, the source of a layer, or an open rasterio dataset.

    `layout` (of LAYOUTS), `channels` (such as "VV,VH"), `units` (of UNITS) and `scale` (a factor, or a factor and an
    offset) say what the product itself does not. `prefix`, such as "TARGET_", goes before their names in messages.
    `nodata` are further values or ranges that are no data. Without `declared_nodata`, the file's own value is data.
    """
    hints = Hints.parse(layout, channels, units, prefix, scale, nodata, declared_nodata)
    if isinstance(source, (str, os.PathLike)):
        product = open_product(os.fspath(source))
    elif source.count == 1 and os.path.lexists(source.name):
        product = open_product(source.name)  # the other elements are in other files
    else:
        product = open_rasterio(source)
    return Scene(product, hints)
