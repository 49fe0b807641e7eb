"""Pictures that live inside the page."""

from __future__ import annotations

import base64
import uuid
from collections.abc import Sequence
from html import escape

import numpy as np

from ..io.rasters.gdal_access import gdal_calls, read_bytes

OWN, OTHERS = "#2b6ca3", "#c85a28"
_WIDTH, _HEIGHT, _BINS = 240, 90, 40

Bell = tuple[np.ndarray, np.ndarray]  # the means and variances of an equal mixture of Gaussians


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


def image(picture: np.ndarray, description: str) -> str:
    return f'<img alt="{escape(description)}" src="data:image/png;base64,{base64.b64encode(png(picture)).decode()}">'


def histograms(own: np.ndarray, others: np.ndarray, bells: Sequence[Bell] = ()) -> str:
    """The scores of a class's own pixels and of the others', with the curves that theory expects of each."""
    low, high = np.quantile(np.r_[own, others], [0.002, 0.998])
    edges = np.linspace(low, max(high, low + 1e-6), _BINS + 1)
    middles, step = (edges[1:] + edges[:-1]) / 2, edges[1] - edges[0]
    bars = [np.histogram(scores, edges)[0] / (max(len(scores), 1) * step) for scores in (own, others)]
    curves = [_density(middles, *bell) for bell in bells]
    top = max(bar.max() for bar in bars) * 1.1 or 1

    def points(positions: np.ndarray, heights: np.ndarray) -> str:
        across = (positions - edges[0]) / (edges[-1] - edges[0]) * _WIDTH
        return " ".join(f"{x:.1f},{y:.1f}" for x, y in zip(across, _HEIGHT * (1 - heights / top)))

    shapes = [
        f'<polygon fill="{colour}" opacity=".45" points="{points(edges.repeat(2), np.pad(bar.repeat(2), 1))}"/>'
        for bar, colour in zip(bars, (OWN, OTHERS))
    ] + [
        f'<polyline fill="none" stroke="{colour}" stroke-width="2" points="{points(middles, curve)}"/>'
        for curve, colour in zip(curves, (OWN, OTHERS))
    ]
    axis = (
        f'<path d="M0 {_HEIGHT}H{_WIDTH}" stroke="#888"/><text y="{_HEIGHT + 13}">{edges[0]:.2g}</text>'
        f'<text x="{_WIDTH}" y="{_HEIGHT + 13}" text-anchor="end">{edges[-1]:.2g}</text>'
    )
    return f'<svg width="{_WIDTH}" height="{_HEIGHT + 16}" font-size="11">{"".join(shapes)}{axis}</svg>'


def _density(positions: np.ndarray, means: np.ndarray, variances: np.ndarray) -> np.ndarray:
    variances = np.maximum(variances, 1e-12)
    return np.mean(np.exp(-((positions[:, None] - means) ** 2) / (2 * variances)) / np.sqrt(2 * np.pi * variances), 1)
