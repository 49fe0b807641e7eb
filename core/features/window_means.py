"""The features of the Wishart method."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..filters.means import window_sums
from ..io.rasters.window import Window
from ..polsar.signatures import signatures
from ..scene.scene import Scene
from .base import Features, FeatureTile, without_margin


@dataclass(frozen=True)
class WindowMeans(Features):
    """The matrix itself, averaged over a square window."""

    smoothing: tuple[int, ...] = ()

    @property
    def size(self) -> int:
        return self.mode.planes

    def read(self, scene: Scene, cells: Window) -> FeatureTile:
        planes, valid = scene.read(cells.grown(self.halo))
        counts = np.maximum(window_sums(valid.astype(np.float32), self.window), 1)
        valid = without_margin(valid, self.halo)
        return FeatureTile(window_sums(planes, self.window) / counts, valid, valid)

    def signatures(self, values: np.ndarray) -> np.ndarray:
        return signatures(values, self.mode)
