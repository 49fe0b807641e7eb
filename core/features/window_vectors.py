"""The features of the quadratic method."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..errors import InputError
from ..io.rasters.window import Window
from ..polsar.modes import Mode
from ..polsar.signatures import signatures
from ..polsar.window_vectors import multilook_vectors, single_look_vectors, spectral_vectors, vector_size
from ..scene.scene import Scene
from .base import Features, FeatureTile, without_margin


@dataclass(frozen=True)
class WindowVectors(Features):
    """Every pixel of a window side by side: complex channels if `single_look`, or else matrices."""

    single_look: bool
    smoothing: tuple[int, ...] = (1, 1)

    @property
    def size(self) -> int:
        return vector_size(self.mode, self.window, self.single_look)

    def read(self, scene: Scene, cells: Window) -> FeatureTile:
        if self.single_look:
            channels, valid = _channels(scene, cells.grown(self.halo))
            values = single_look_vectors(channels, valid, self.window)
        else:
            planes, valid = scene.read(cells.grown(self.halo))
            values = multilook_vectors(planes, valid, self.window, self.mode)
        valid = without_margin(valid, self.halo)
        return FeatureTile(values, valid, valid)

    def signatures(self, values: np.ndarray) -> np.ndarray:
        if not self.single_look:
            return _power_signatures(values, self.mode, self.window)
        powers = np.square(values).reshape(2 * self.window**2, -1, *values.shape[1:]).mean(0)
        return signatures(powers, replace(self.mode, coherent=False))


@dataclass(frozen=True)
class WindowSpectra(Features):
    """For single-look data: one matrix for each spatial frequency of a window, side by side."""

    smoothing: tuple[int, ...] = (1, 1)

    @property
    def size(self) -> int:
        return vector_size(self.mode, self.window, single_look=False)

    def read(self, scene: Scene, cells: Window) -> FeatureTile:
        channels, valid = _channels(scene, cells.grown(self.halo))
        inside = without_margin(valid, self.halo)
        return FeatureTile(spectral_vectors(channels, valid, self.window, self.mode), inside, inside)

    def signatures(self, values: np.ndarray) -> np.ndarray:
        return _power_signatures(values, self.mode, self.window)


def _channels(scene: Scene, window: Window) -> tuple[np.ndarray, np.ndarray]:
    if not scene.single_look:
        raise InputError(f"The model is for single-look data, which {scene.name} is not: train on this scene.")
    return scene.read_channels(window)


def _power_signatures(matrices: np.ndarray, mode: Mode, window: int) -> np.ndarray:
    """The signatures of the mean diagonal of a window's matrices, which lie side by side."""
    rest = matrices.shape[1:]
    powers = matrices.reshape(window**2, mode.members, -1, *rest)[:, :, : mode.size].mean(0)
    return signatures(powers.reshape(-1, *rest), replace(mode, coherent=False))
