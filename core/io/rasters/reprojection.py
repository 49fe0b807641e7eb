"""Carry points from one CRS or grid to another."""

from __future__ import annotations

import numpy as np

from ..backends import backend
from .grid import Grid
from .window import Window

_LATTICE = 32  # pixels between the points that are carried exactly; a projection is almost straight over so few
CRS_PROBLEM, CRS_CURE = "Cannot convert between the CRSs of two inputs", "check the CRS of each"


def carry_pixels(pixels: np.ndarray, start: Grid, end: Grid) -> np.ndarray:
    """Where positions (n, 2) on `start` lie on `end`, as column and row. NaN where the CRS of `end` is undefined.

    A pixel's centre is at its number plus a half. A grid without a CRS is taken to be in the CRS of the other.
    """
    xy = carry_points(start.to_map(pixels), start.crs, end.crs)
    known, carried = np.isfinite(xy).all(1), np.full(xy.shape, np.nan)
    carried[known] = end.to_pixels(xy[known])
    return carried


def carry_centres(window: Window, start: Grid, end: Grid) -> np.ndarray:
    """`carry_pixels` for the centre of every pixel of a window, as planes (2, rows, columns) of column and row.

    It interpolates on a lattice that is fixed to `start`, so it is quick and does not depend on the window.
    """
    lattice = window.in_cells(_LATTICE)
    rows, columns = np.mgrid[lattice.top : lattice.bottom + 1, lattice.left : lattice.right + 1] * _LATTICE
    planes = carry_pixels(np.c_[columns.ravel(), rows.ravel()], start, end).T.reshape(2, *rows.shape)
    for axis in (1, 2):  # where a map is cut, as at the 180th meridian, neighbours lie a world apart
        steps = np.nan_to_num(np.hypot(*np.diff(planes, axis=axis)))
        down, over = np.nonzero(steps > 100 * np.median(steps[steps > 0] if steps.any() else 0))
        planes[:, down, over] = np.nan
    shares = (np.arange(_LATTICE) + 0.5) / _LATTICE
    across = (planes[:, :, :-1, None] + np.diff(planes, axis=2)[..., None] * shares).reshape(2, len(rows), 1, -1)
    filled = np.diff(across, axis=1) * shares[:, None]
    filled += across[:, :-1]
    whole = lattice.scaled(_LATTICE)
    return filled.reshape(2, *whole.shape)[(slice(None), *window.within(whole))]


def carry_points(xy: np.ndarray, start_crs: str, end_crs: str) -> np.ndarray:
    """Map coordinates (n, 2), easting or longitude first, in another CRS. NaN where that is undefined."""
    xy = np.asarray(xy, float).reshape(-1, 2)
    if not (start_crs and end_crs and len(xy)) or start_crs == end_crs:
        return xy
    carried = backend("coordinates").transform_points(xy, start_crs, end_crs)
    return np.where(np.isfinite(carried).all(1, keepdims=True), carried, np.nan)


def metres_per_unit(crs: str) -> float:
    """NaN for a CRS in degrees."""
    return backend("coordinates").metres_per_unit(crs)
