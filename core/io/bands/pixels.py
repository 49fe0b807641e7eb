"""Read stored planes as physical values, and tell data from fill."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..rasters.window import Window
from .layouts import Plane
from .product import Band, Raster

LARGEST_POWER = 1e18  # its square still fits float32
SMALLEST_SPAN = 1e-24  # above the 1e-30 with which PolSARpro fills
COMMON_FILL = -9999.0  # often not declared
_LIMITS = {"power": LARGEST_POWER, "amplitude": LARGEST_POWER**0.5, "db": 10 * np.log10(LARGEST_POWER)}
_LOWEST_DB = -500.0


def read_planes(planes: Sequence[Plane], window: Window, stored: np.ndarray) -> None:
    """Fill `stored` as the files have it, with one request to each raster, since its bands may be interleaved."""
    requests: dict[tuple[Raster, bool], list[int]] = {}
    for position, plane in enumerate(planes):
        requests.setdefault((plane.band.raster, plane.band.is_complex), []).append(position)
    for (raster, is_complex), positions in requests.items():
        numbers = list(dict.fromkeys(planes[position].band.number for position in positions))
        if not is_complex and positions[-1] - positions[0] + 1 == len(numbers):
            raster.read(numbers, window, stored[positions[0] : positions[-1] + 1])
            continue
        bands = np.empty((len(numbers), *window.shape), np.complex64 if is_complex else np.float32)
        raster.read(numbers, window, bands)
        for position in positions:
            values = bands[numbers.index(planes[position].band.number)]
            stored[position] = values.imag if planes[position].imaginary else values.real


def calibrate(
    stored: np.ndarray, planes: Sequence[Plane], units: Sequence[str], single_look: bool, valid: np.ndarray
) -> None:
    """Turn one member's `stored` planes into powers or complex parts in place, and clear `valid` at its fill."""
    if single_look and (stored[0] == COMMON_FILL).any():
        valid &= (stored[: len(stored) // 2] != COMMON_FILL).any(axis=0)  # in one channel alone it is a sample
    if units[0] == "db":
        valid &= stored.any(axis=0)
    for values, (band, _, imaginary), unit in zip(stored, planes, units):
        fills = set() if single_look else {COMMON_FILL}
        # A declared 0 is still data in one element: the span decides.
        if band.nodata is not None and not imaginary and (band.nodata != 0 or unit == "db"):
            fills.add(band.nodata)
        low, high = values.min(), values.max()  # NaN if any is; most windows need no closer look
        for fill in np.array(list(fills), np.float32):
            if not (fill < low or fill > high or np.isnan(fill)):
                valid &= values != fill
        if (band.scale, band.offset) != (1, 0):
            values *= np.float32(band.scale)
            values += np.float32(0 if imaginary else band.offset)
            low, high = values.min(), values.max()
        limit = _LIMITS["amplitude" if single_look else unit]
        floor = _LOWEST_DB if unit == "db" else -limit
        if not (floor < low and high < limit):
            valid &= (floor < values) & (values < limit)
        if unit == "amplitude":
            values *= np.abs(values)  # a negative fill stays negative
        elif unit == "db":
            np.exp(values * np.float32(np.log(10) / 10), out=values)


def read_mask(band: Band, window: Window) -> np.ndarray:
    values = np.empty((1, *window.shape), np.float32)
    band.raster.read([band.number], window, values)
    return (values[0] > 0) if band.nodata is None else (values[0] > 0) & (values[0] != band.nodata)
