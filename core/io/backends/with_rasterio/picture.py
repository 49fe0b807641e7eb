"""Encode a picture with rasterio."""

from __future__ import annotations

import warnings

import numpy as np


def png(picture: np.ndarray) -> bytes:
    """Encode RGBA bytes (4, rows, columns)."""
    from rasterio.errors import NotGeoreferencedWarning
    from rasterio.io import MemoryFile

    bands, height, width = picture.shape
    with warnings.catch_warnings(), MemoryFile() as file:
        warnings.simplefilter("ignore", NotGeoreferencedWarning)
        with file.open(driver="PNG", width=width, height=height, count=bands, dtype="uint8", zlevel=2) as raster:
            raster.write(picture)
        return file.read()
