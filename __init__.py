"""PolSAR Transfer: classify a polarimetric radar scene with labels from another."""

from __future__ import annotations

from typing import Any


def classFactory(iface: Any) -> Any:
    """The entry point that QGIS calls."""
    from .plugin import PolsarTransferPlugin

    return PolsarTransferPlugin()
