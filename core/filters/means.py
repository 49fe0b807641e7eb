"""Sums over cells and windows, each added up in one order, so that they round alike in every tile."""

from __future__ import annotations

from functools import reduce

import numpy as np


def cell_sums(planes: np.ndarray, cell: int) -> np.ndarray:
    """Sums over blocks of `cell` x `cell` pixels of planes (..., rows, columns)."""
    planes = reduce(np.add, (planes[..., row::cell, :] for row in range(cell)))
    return reduce(np.add, (planes[..., column::cell] for column in range(cell)))


def window_sums(planes: np.ndarray, size: int) -> np.ndarray:
    """Sums over every whole window of odd `size`.

    Running sums would be shorter, but in float32 they lose dark water beside bright buildings.
    """
    for _ in range(2 if size > 1 else 0):
        length = planes.shape[-2] - size + 1
        total = planes[..., :length, :] + planes[..., size - 1 :, :]
        for offset in range(1, size - 1):
            total += planes[..., offset : offset + length, :]
        planes = total.swapaxes(-1, -2)
    return planes


def decimated(planes: np.ndarray, valid: np.ndarray, step: int) -> tuple[np.ndarray, np.ndarray]:
    """From each block of `step` x `step` cells, the first that is valid."""
    values, found = planes[:, ::step, ::step], valid[::step, ::step]
    for row, column in np.ndindex(step, step):
        if (wanted := valid[row::step, column::step] & ~found).any():
            values, found = np.where(wanted, planes[:, row::step, column::step], values), found | wanted
    return values, found
