"""Import scipy only when it is used. That takes 0.15 s, which starting QGIS and `classify` need not spend."""

from __future__ import annotations

from importlib import import_module
from typing import Any

from .errors import InputError


def scipy_module(name: str) -> Any:
    """Such as "ndimage". Linux packages of QGIS do not bring scipy with them."""
    try:
        return import_module(f"scipy.{name}")
    except ImportError as error:
        raise InputError(f"Cannot load scipy ({error}): install python3-scipy, and restart QGIS.") from error
