"""Encode a picture with GDAL."""

from __future__ import annotations

import uuid

import numpy as np

from ...files import read_bytes
from .calls import gdal_calls


def png(picture: np.ndarray) -> bytes:
    """Encode RGBA bytes (4, rows, columns)."""
    path, (bands, height, width) = f"/vsimem/{uuid.uuid4().hex}.png", picture.shape
    with gdal_calls("Cannot make a picture", "check that GDAL has its PNG driver") as gdal:
        raster = gdal.GetDriverByName("MEM").Create("", width, height, bands)
        raster.WriteRaster(0, 0, width, height, picture.tobytes())
        gdal.GetDriverByName("PNG").CreateCopy(path, raster, options=["ZLEVEL=2"])
        encoded = read_bytes(path)
        gdal.Unlink(path)
    return encoded
