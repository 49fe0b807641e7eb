"""rasterio gives no access to files inside archives."""

from __future__ import annotations

VIRTUAL_PREFIXES = ()


def listed_files(source: str) -> list[str]:
    """A product that rasterio has opened has already listed its own."""
    return []
