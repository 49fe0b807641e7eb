"""Open a product from any one of its files."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..layouts import LAYOUTS, UNITS
from ..scene import Scene
from .gdal_raster import open_raster

__all__ = ["LAYOUTS", "UNITS", "open_scene"]


def open_scene(
    source: Any,
    layout: str | None = None,
    channels: str | Sequence[str] | None = None,
    units: str | None = None,
    prefix: str = "",
) -> Scene:
    return Scene(open_raster(str(source)), layout, channels, units, prefix)
