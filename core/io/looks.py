"""Average a scene over blocks of pixels."""

from __future__ import annotations

import numpy as np

from .rasters.geotiff import BLOCK
from .rasters.grid import Grid
from .rasters.window import Window
from .scene import Scene

_READ_PIXELS = 1 << 19


def coarse_tiles(grid: Grid, looks: tuple[int, int]) -> list[Window]:
    """Tiles of a coarsened grid, each quick to read, and of whole GeoTIFF blocks unless the looks are very many."""
    pixels = max(_READ_PIXELS // (looks[0] * looks[1]), 1)
    if pixels * 16 < BLOCK**2:
        return grid.window.tiles(max(pixels * 16 // BLOCK, 1), BLOCK)
    return grid.window.tiles(BLOCK, max(pixels // BLOCK**2, 1) * BLOCK)


def read_looks(scene: Scene, tile: Window, looks: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """Like `Scene.read`, for a tile of the grid coarsened by `looks`. Each block is the mean of its valid pixels."""
    if looks == (1, 1):
        return scene.read(tile)
    rows, columns = looks
    sums = np.zeros((scene.mode.planes, *tile.shape), np.float32)
    counts = np.zeros(tile.shape, np.float32)
    for strip in tile.tiles(max(_READ_PIXELS // (rows * columns * tile.shape[1]), 1), tile.shape[1]):
        fine = Window(strip.top * rows, strip.left * columns, strip.bottom * rows, strip.right * columns)
        for total, values in zip((sums, counts), scene.read(fine)):
            by_row = values.reshape(*values.shape[:-2], -1, rows, fine.shape[1]).sum(axis=-2, dtype=np.float32)
            total[..., strip.within(tile)[0], :] = sum(by_row[..., start::columns] for start in range(columns))
    return sums / np.maximum(counts, 1), counts > 0
