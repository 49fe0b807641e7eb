"""The source of a QGIS layer, which is a path with perhaps more after it."""

from __future__ import annotations

import re


def split_options(source: str) -> tuple[str, list[str]]:
    """A layer's source without what QGIS appends to it, and the open options among that."""
    path, *settings = re.split(r"\|(?=(?:option|credential):|layername=)", source)
    return path, [setting.removeprefix("option:") for setting in settings if setting.startswith("option:")]
