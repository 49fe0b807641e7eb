"""Which part of a scene to classify, and how."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..errors import InputError
from ..io.labels.polygons import Polygons, covered_pixels
from ..io.labels.runs import PixelRuns
from ..io.rasters.window import Window
from ..scene.scene import Scene

MAX_SMOOTHING = 255


@dataclass(frozen=True)
class MapOptions:
    """`extent` is (west, south, east, north) in the scene's CRS. `smoothing` is None for the method's own."""

    extent: tuple[float, float, float, float] | None = None
    mask: Polygons | None = None
    smoothing: int | None = None
    min_confidence: float = 0

    def __post_init__(self) -> None:
        if not 0 <= (self.smoothing or 0) <= MAX_SMOOTHING:
            raise InputError(f"SMOOTHING is {self.smoothing}: use a size from 0 to {MAX_SMOOTHING} pixels.")
        if not 0 <= self.min_confidence <= 1:
            raise InputError(f"MIN_CONFIDENCE is {self.min_confidence}: use a probability from 0 to 1.")

    def area(self, scene: Scene) -> Area:
        window = scene.grid.window if self.extent is None else _extent_window(scene, self.extent)
        if window.is_empty:
            raise InputError(f"EXTENT does not cover any pixel of {scene.name}: check it and its CRS.")
        return Area(window, covered_pixels(self.mask, scene.grid, scene.name) if self.mask else None)


@dataclass(frozen=True)
class Area:
    """The part of a scene to work on."""

    window: Window
    mask: PixelRuns | None

    def needed(self, tile: Window) -> tuple[Window, np.ndarray | None]:
        """The part of a tile that holds its unmasked pixels, which may be empty, and those pixels."""
        if self.mask is None:
            return tile, None
        wanted = self.mask.paint(tile) >= 0
        rows, columns = np.flatnonzero(wanted.any(1)) + tile.top, np.flatnonzero(wanted.any(0)) + tile.left
        part = Window(rows[0], columns[0], rows[-1] + 1, columns[-1] + 1) if len(rows) else Window(0, 0, 0, 0)
        return part, wanted


def _extent_window(scene: Scene, extent: tuple[float, float, float, float]) -> Window:
    """The pixels whose centres the extent's box holds, so that extents which touch share none and miss none."""
    west, south, east, north = extent
    east += 360 * (west > east and scene.grid.is_in_degrees)  # a box across 180°
    outline = [(x, y) for x in np.linspace(west, east, 9) for y in np.linspace(south, north, 9)]
    grids = (scene.grid, scene.grid.on_ground) if scene.grid.is_misdrawn else (scene.grid,)  # it may follow either
    pixels = np.vstack([grid.to_pixels(np.array(outline)) for grid in grids])
    if not np.isfinite(pixels).all():
        raise InputError(f"EXTENT cannot be placed on {scene.name}: check it and its CRS.")
    (left, top), (right, bottom) = (np.ceil(edge.round(4) - 0.5).tolist() for edge in (pixels.min(0), pixels.max(0)))
    return Window(int(top), int(left), int(bottom), int(right)).clipped(scene.grid.window)
