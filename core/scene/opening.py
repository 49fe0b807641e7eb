"""Open a scene from any one of its product's files."""

from __future__ import annotations

import os
from typing import Any

from ..io.backends.with_rasterio.product import open_rasterio
from ..io.bands.hints import Channels, Hints, Nodata, Scale
from ..io.products.locate import open_product
from .scene import Scene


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
