"""The settings with which a map gets back the resolution that its features have averaged away."""

from __future__ import annotations

import sys
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..io.rasters.window import Window


class Pixels(NamedTuple):
    """A window of a scene at its own resolution. Features that have no `Detail` give only which pixels are valid."""

    window: Window
    valid: np.ndarray
    brightness: np.ndarray = np.zeros((0, 0), np.float32)  # the log span, averaged over a stack
    halves: np.ndarray = np.zeros((0, 0, 0), np.uint16)  # the `upper_halves` of the scene's planes

    def planes_at(self, places: np.ndarray, numbers: slice = slice(None)) -> np.ndarray:
        """Some of the planes at flat indices, to within 1%."""
        found = self.halves.reshape(len(self.halves), -1)[numbers].take(places, axis=1).astype(np.uint32)
        return np.left_shift(found, 16, out=found).view(np.float32)


def upper_halves(planes: np.ndarray) -> np.ndarray:
    """A view of the upper 16 bits of float32 values: all of their range, and enough precision for one pixel."""
    return planes.view(np.uint16)[..., int(sys.byteorder == "little") :: 2]


@dataclass(frozen=True)
class Detail:
    """`docs/maps.md` has the method. The last three fields are measured on the scene."""

    step: int = 2  # cells from one node to the next
    copy_tolerance: float = 0.03  # the mean squared difference, in speckle, up to which a node copies another's scores
    mixture_tolerance: float = 0.5  # a mixed node's squared distance from the mixture, over that from its nearer part
    edge_noise: float = 0.6  # the relative error of a smoothed pixel's amplitude, in units of the speckle
    line_contrast: float = 0.8  # the least log ratio between the spans of a line and of its sides: 3.5 dB
    line_significance: float = 2.3  # and the least in units of `line_noise`
    line_length: float = 17  # the least, in pixels
    line_width: float = 7  # the most, with any bend
    line_pixels: int = 22  # the fewest on a length of 24
    terrace_step: float = 2.1  # the least log ratio between the sides of a line that is midway between them: 9 dB
    terrace_pixels: int = 36  # the fewest of such a line, which must be more than a blurred edge has
    line_confidence: float = 0.55  # the least probability of a line's class; a streak of speckle is plainly of none
    node_contrast: float = 0.7  # the least log ratio by which a dark line is darker than the node that it crosses
    line_noise: float = 0  # the median contrast of the best line through a pixel, which is that of speckle
    texture: float = 0  # the median of the signatures' textures
    blur: float = 0  # the share of a pixel's power that the sensor gives to each of its four neighbours
