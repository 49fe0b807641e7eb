"""Average a raster over blocks of pixels."""

from __future__ import annotations

from typing import Callable

import numpy as np

from .geotiff import BLOCK
from .grid import Grid
from .window import Window

Reader = Callable[[Window], tuple[np.ndarray, np.ndarray]]  # like `Scene.read`: invalid pixels are 0

_READ_PIXELS = 1 << 19


def coarse_tiles(grid: Grid, looks: tuple[int, int]) -> list[Window]:
    """Tiles of a coarsened grid, each quick to read, and of whole GeoTIFF blocks unless the looks are very many."""
    pixels = max(_READ_PIXELS // (looks[0] * looks[1]), 1)
    if pixels * 16 < BLOCK**2:
        return grid.window.tiles(max(pixels * 16 // BLOCK, 1), BLOCK)
    return grid.window.tiles(BLOCK, max(pixels // BLOCK**2, 1) * BLOCK)


def read_looks(read: Reader, tile: Window, looks: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """`read` for a tile of the grid coarsened by `looks`. Each block is the mean of its valid pixels."""
    if looks == (1, 1):
        return read(tile)
    rows, columns = looks
    pixels = max(_READ_PIXELS // (rows * columns), 1)
    totals: list[np.ndarray] = []
    for part in tile.tiles(max(pixels // tile.shape[1], 1), pixels):
        fine = read(Window(part.top * rows, part.left * columns, part.bottom * rows, part.right * columns))
        totals = totals or [np.zeros((*values.shape[:-2], *tile.shape), np.float32) for values in fine]
        for total, values in zip(totals, fine):
            by_row = values.reshape(*values.shape[:-2], -1, rows, values.shape[-1]).sum(axis=-2, dtype=np.float32)
            total[(..., *part.within(tile))] = sum(by_row[..., start::columns] for start in range(columns))
    sums, counts = totals
    return sums / np.maximum(counts, 1), counts > 0
