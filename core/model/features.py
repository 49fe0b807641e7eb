"""The features of each method, read from a scene. Training and classifying both come through here."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..errors import InputError
from ..filters.diffusion import diffuse
from ..filters.means import cell_sums, decimated, window_sums
from ..io.rasters.geotiff import BLOCK
from ..io.rasters.window import Window
from ..io.scene import Scene
from ..polsar.modes import Mode
from ..polsar.signatures import log_spans, signatures, textures_of
from ..polsar.window_vectors import multilook_vectors, single_look_vectors, spectral_vectors, vector_size
from . import lines
from .detail import Detail, Pixels, upper_halves

NOISE_PATCHES = 24
_READ_VALUES = 4_000_000  # read from the scene at a time
_STRIP_VALUES = 500_000  # turned into signatures at a time, which stay in the processor's cache


class FeatureTile(NamedTuple):
    values: np.ndarray  # (p, rows, columns) of cells
    valid: np.ndarray  # the cells that have a valid pixel
    valid_pixels: np.ndarray

    def trimmed(self, margin: int, cell: int) -> FeatureTile:
        return FeatureTile(*map(_trimmed, self, (margin, margin, margin * cell)))


class NodeTile(NamedTuple):
    values: np.ndarray  # (p, rows, columns) of nodes
    valid: np.ndarray
    pixels: Pixels


@dataclass(frozen=True)
class Features(ABC):
    """Features belong to cells: squares of `cell` pixels a side, counted from the raster's corner.

    Nodes are the cells that a map scores: every `step`-th of every `step`-th row, counted in the same way.
    """

    mode: Mode
    window: int
    if TYPE_CHECKING:  # each subclass declares it, with its own default

        @property
        def smoothing(self) -> tuple[int, ...]:
            """The strides, in cells, over which probabilities are averaged unless the user gives a size."""

    @property
    def cell(self) -> int:
        return 1

    @property
    def step(self) -> int:
        return 1

    @property
    def halo(self) -> int:
        """How many cells away the features look."""
        return self.window // 2

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of features, p."""

    @abstractmethod
    def read(self, scene: Scene, cells: Window) -> FeatureTile:
        """The features of a window of cells, which may overhang the scene."""

    def read_nodes(self, scene: Scene, nodes: Window, pixels: Window) -> NodeTile:
        """The features of a window of nodes, and a window of pixels on them or just round them."""
        values, valid, valid_pixels = self.read(scene, nodes)
        wanted = valid_pixels[pixels.within(nodes.scaled(self.cell))]
        return NodeTile(values, valid, Pixels(pixels, wanted))

    @abstractmethod
    def signatures(self, values: np.ndarray) -> np.ndarray:
        """Features (p, ...) in a form where a pixel unlike any class lies far from all of them."""

    def adjusted(self, scene: Scene, patches: list[Window]) -> Features:
        """The same features, set to the speckle of a scene."""
        return self

    def guide(self, values: np.ndarray) -> np.ndarray | None:
        """Planes whose squared difference is about one across the faintest edge, if the features show edges."""
        return None


@dataclass(frozen=True)
class EdgeAwareSignatures(Features):
    """Signatures of small windows, averaged far and wide but only among neighbours that look alike."""

    noise: np.ndarray  # (p,): how much signatures differ by speckle alone
    contrast: float = 1.3  # the squared log ratio of spans beyond which neighbours hardly mix: 5 dB
    strides: tuple[int, ...] = (2, 2, 4, 8, 16)
    tolerances: tuple[float, ...] = (2, 1, 0.5, 0.25, 0.125)  # in units of the speckle, which each pass reduces
    smoothing: tuple[int, ...] = (6, 2)
    smoothing_tolerance: float = 0.2
    detail: Detail | None = field(default_factory=Detail)

    @property
    def cell(self) -> int:
        return -(-self.window // 3)

    @property
    def step(self) -> int:
        return self.detail.step if self.detail else 1

    @property
    def halo(self) -> int:
        return 1 + sum(self.strides)

    @property
    def size(self) -> int:
        return self.mode.planes + self.mode.members

    def read(self, scene: Scene, cells: Window) -> FeatureTile:
        values, valid, pixels = self._averaged(scene, cells, 1, cells.scaled(self.cell), with_planes=False)
        return FeatureTile(values, valid, pixels.valid)

    def read_nodes(self, scene: Scene, nodes: Window, pixels: Window) -> NodeTile:
        return self._averaged(scene, nodes, self.step, pixels, with_planes=self.detail is not None)

    def signatures(self, values: np.ndarray) -> np.ndarray:
        return values

    def adjusted(self, scene: Scene, patches: list[Window]) -> Features:
        differences, textures, samples = [np.zeros((self.size, 1))], [np.zeros(1)], []
        for patch in patches[:NOISE_PATCHES]:
            values, valid, pixels = self._window_signatures(scene, patch.in_cells(self.cell), 1, patch, True)
            textures.append(textures_of(values, self.mode)[:, valid].ravel())
            samples.append(Pixels(patch, pixels.valid, pixels.brightness))
            # Windows three cells apart share no pixel.
            differences.append((values[:, 3:] - values[:, :-3])[:, valid[3:] & valid[:-3]])
            differences.append((values[..., 3:] - values[..., :-3])[:, valid[:, 3:] & valid[:, :-3]])
        spread = np.median(np.abs(np.hstack(differences)), axis=1) / 0.6745  # edges do not move a median
        texture = float(np.median(np.concatenate(textures)))
        detail = self.detail and lines.measured(replace(self.detail, texture=texture), samples)
        return replace(self, noise=np.maximum(spread, 0.01), detail=detail)

    def guide(self, values: np.ndarray) -> np.ndarray:
        return values / (self.noise * (self.smoothing_tolerance * self.size) ** 0.5).astype(np.float32)[:, None, None]

    def _averaged(self, scene: Scene, nodes: Window, step: int, kept: Window, with_planes: bool) -> NodeTile:
        """The features of every `step`-th cell. All strides are multiples of it, so no other cell affects these."""
        strides, noise = [stride // step for stride in self.strides], self.noise.astype(np.float32)[:, None, None]
        values, valid, pixels = self._window_signatures(scene, nodes.grown(sum(strides)), step, kept, with_planes)
        values /= noise
        values, valid = diffuse(values, valid, strides, [self.size * tolerance for tolerance in self.tolerances])
        return NodeTile(values * noise, valid, pixels)

    def _window_signatures(self, scene: Scene, nodes: Window, step: int, kept: Window, with_planes: bool) -> NodeTile:
        """The signatures of the window round every `step`-th cell, less any much brighter or darker neighbour."""
        count, cells, also = self.mode.planes, nodes.scaled(step), kept.in_cells(self.cell)
        read = Window(*map(min, cells[:2], also[:2]), *map(max, cells[2:], also[2:]))
        means, valid, pixels = self._cell_means(scene, read.grown(1), kept, with_planes)
        brightness = means[count:].mean(0, keepdims=True)
        means, valid = diffuse(means, valid, [1], [self.contrast], brightness, (1 - self.cell / self.window) / 2)
        means, valid = decimated(means[(..., *cells.within(read))], valid[cells.within(read)], step)
        values, height = np.empty(means.shape, np.float32), _STRIP_VALUES // means[:, 0].size + 1
        for top in range(0, nodes.shape[0], height):
            strip = np.ascontiguousarray(means[:, top : top + height])
            values[:, top : top + height] = signatures(strip[:count], self.mode, strip[count:])
        return NodeTile(values, valid, pixels)

    def _cell_means(self, scene: Scene, cells: Window, kept: Window, with_planes: bool) -> NodeTile:
        """Each cell's mean planes and then its mean log spans, and the pixels of `kept`."""
        cell = self.cell
        means, counts = np.zeros((self.size, *cells.shape), np.float32), np.zeros(cells.shape, np.uint8)
        pixels = Pixels(kept, np.zeros(kept.shape, bool))
        if with_planes:
            halves = np.zeros((self.mode.planes, *kept.shape), np.uint16)
            pixels = pixels._replace(brightness=np.zeros(kept.shape, np.float32), halves=halves)
        inside, height = cells.clipped(scene.grid.window.in_cells(cell)), BLOCK
        while height > 32 and height * inside.shape[1] * cell * self.mode.planes > _READ_VALUES:
            height //= 2
        for strip in inside.aligned_tiles(height // cell, 1 << 30):
            planes, valid = scene.read(strip.scaled(cell))
            spans = log_spans(planes, self.mode)
            place, shared = strip.within(cells), strip.scaled(cell).clipped(kept)
            counts[place] = cell_sums(valid.view(np.uint8), cell)
            shares: np.ndarray | np.float32 = np.float32(1 / cell**2)
            if not valid.all():
                spans *= valid
                shares = np.float32(1) / np.maximum(counts[place], 1)
            for plane, out in zip((*planes, *spans), means):
                np.multiply(cell_sums(plane, cell), shares, out=out[place])
            if not shared.is_empty:
                source, target = (..., *shared.within(strip.scaled(cell))), (..., *shared.within(kept))
                pixels.valid[target] = valid[source]
                if with_planes:
                    pixels.brightness[target] = (spans[0] if len(spans) == 1 else spans.mean(0))[source]
                    pixels.halves[target] = upper_halves(planes)[source]
        return NodeTile(means, counts > 0, pixels)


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
        valid = _trimmed(valid, self.halo)
        return FeatureTile(window_sums(planes, self.window) / counts, valid, valid)

    def signatures(self, values: np.ndarray) -> np.ndarray:
        return signatures(values, self.mode)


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
        valid = _trimmed(valid, self.halo)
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
        inside = _trimmed(valid, self.halo)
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


def _trimmed(plane: np.ndarray, margin: int) -> np.ndarray:
    return plane[..., margin : plane.shape[-2] - margin, margin : plane.shape[-1] - margin]
