"""Pictures that live inside the page."""

from __future__ import annotations

import base64
import uuid
from html import escape

import numpy as np

from ..io.backends.with_gdal.calls import gdal_calls
from ..io.files import read_bytes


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


def data_url(picture: np.ndarray) -> str:
    return f"data:image/png;base64,{base64.b64encode(png(picture)).decode()}"


def image(picture: np.ndarray, description: str) -> str:
    return f'<img alt="{escape(description)}" src="{data_url(picture)}">'
