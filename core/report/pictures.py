"""Pictures that live inside the page."""

from __future__ import annotations

import base64
from html import escape

import numpy as np

from ..io.backends import backend


def png(picture: np.ndarray) -> bytes:
    """Encode RGBA bytes (4, rows, columns)."""
    return backend("picture").png(picture)


def data_url(picture: np.ndarray) -> str:
    return f"data:image/png;base64,{base64.b64encode(png(picture)).decode()}"


def image(picture: np.ndarray, description: str) -> str:
    return f'<img alt="{escape(description)}" src="{data_url(picture)}">'
