"""What the features of every method have in common."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..io.rasters.window import Window
from ..lines.detail import Pixels
from ..polsar.modes import Mode
from ..scene.scene import Scene


class FeatureTile(NamedTuple):
    values: np.ndarray  # (p, rows, columns) of cells
    valid: np.ndarray  # the cells that have a valid pixel
    valid_pixels: np.ndarray

    def trimmed(self, margin: int, cell: int) -> FeatureTile:
        return FeatureTile(*map(without_margin, self, (margin, margin, margin * cell)))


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


def without_margin(plane: np.ndarray, margin: int) -> np.ndarray:
    return plane[..., margin : plane.shape[-2] - margin, margin : plane.shape[-1] - margin]
