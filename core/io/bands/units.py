"""Decide whether stored powers are linear, amplitudes or decibels, and refuse values that cannot be powers."""

from __future__ import annotations

import numpy as np

from ...errors import InputError
from ..rasters.window import Window
from .layouts import UNITS, Contents, Plane, choice
from .names import QUANTITIES
from .pixels import COMMON_FILL, LARGEST_POWER, read_planes
from .product import Product

_PATCH = 32
_ENOUGH = 2000  # pixels


def find_units(product: Product, contents: Contents, units: str | None, prefix: str) -> list[list[str]]:
    """The unit of each plane of each member."""
    units = choice(units, UNITS, f"{prefix}UNITS")
    if contents.layout != "intensity" and units not in ("", "power"):
        raise InputError(f"{product.name} holds {contents.layout}, not intensities: leave {prefix}UNITS unset.")
    if contents.layout == "S2":
        return [["power"] * len(member) for member in contents.members]
    size = len(contents.channels)
    negative = _negative_shares([plane for member in contents.members for plane in member[:size]], product.grid.window)
    found = []
    for member, shares in zip(contents.members, negative.reshape(-1, size)):
        if contents.layout == "intensity":
            # Noise removal leaves at most about half of a channel's powers negative.
            mostly_negative = shares.min() > 0.5 or shares.max() > 0.9
            found.append([_intensity_unit(product, plane, units, mostly_negative, prefix) for plane in member])
            continue
        if shares.max() > 0.3 and (shares.max() > 0.9 or not _is_named(member[0])):
            raise InputError(
                f"Band {member[shares.argmax()].band.name} of {product.name} is often negative, so it is not "
                f"a power of {contents.layout}: export the matrix in linear units, with its bands named."
            )
        found.append(["power"] * len(member))
    return found


def _is_named(plane: Plane) -> bool:
    return "".join(plane.label.element) in plane.band.name.upper()


def _intensity_unit(product: Product, plane: Plane, given: str, mostly_negative: bool, prefix: str) -> str:
    declared = plane.band.unit.lower()
    if given in ("power", "amplitude") and mostly_negative:
        raise InputError(f"{product.name} is mostly negative, so it cannot be {given}: set {prefix}UNITS to db.")
    if given:
        return given
    if mostly_negative or plane.label.decibels or "db" in declared:
        return "db"
    unit = (
        "power" if plane.label.family == "terms" else QUANTITIES.get(declared) or QUANTITIES.get(plane.label.quantity)
    )
    if not unit:
        raise InputError(
            f"{product.name} does not say what its intensities are: set {prefix}UNITS to power, amplitude or db."
        )
    return unit


def _negative_shares(planes: list[Plane], extent: Window) -> np.ndarray:
    """For each plane, the share of negative values in patches spread over the raster, fill aside."""
    negative, total = np.zeros(len(planes)), 0
    bands = [plane.band for plane in planes]
    scales, offsets = np.array([(band.scale, band.offset) for band in bands]).T[..., None]
    for step in range(64):
        # Steps of irrational length cover the raster evenly, wherever the search stops.
        top, left = (int((0.5 + step * stride) % 1 * side) for stride, side in zip((0.7549, 0.5698), extent.shape))
        window = Window(top, left, top, left).grown(_PATCH // 2).clipped(extent)
        patch = np.empty((len(planes), *window.shape), np.float32)
        read_planes(planes, window, patch)
        values: np.ndarray = patch.reshape(len(planes), -1)
        nodata = np.array([[band.nodata or COMMON_FILL] for band in bands]).astype(np.float32)
        is_data = (np.abs(values) < LARGEST_POWER) & (values != nodata) & (values != COMMON_FILL)
        values = values[:, is_data.all(axis=0) & (values != values[0]).any(axis=0)]  # fill is alike in every band
        negative += (values * scales + offsets < 0).sum(axis=1)
        total += values.shape[1]
        if total >= _ENOUGH and step >= 3:
            break
    return negative / max(total, 1)
