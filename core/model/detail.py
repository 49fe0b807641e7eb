"""The settings with which a map gets back the resolution that its features have averaged away."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..io.rasters.window import Window


class Pixels(NamedTuple):
    """A window of a scene at its own resolution."""

    window: Window
    valid: np.ndarray
    planes: np.ndarray  # the scene's planes and then its log spans; or none, if they were not asked for


@dataclass(frozen=True)
class Detail:
    """`docs/maps.md` has the method. The last three fields are measured on the scene."""

    step: int = 2  # cells from one node to the next
    copy_tolerance: float = 0.03  # the mean squared difference, in speckle, up to which a node copies another's scores
    mixture_tolerance: float = 0.5  # a mixed node's squared distance from the mixture, over that from its nearer part
    edge_noise: float = 1  # the relative error of a smoothed pixel's amplitude, in units of the speckle
    line_contrast: float = 0.8  # the least log ratio between the spans of a line and of its sides: 3.5 dB
    line_significance: float = 2.3  # and the least in units of `line_noise`
    line_length: float = 17  # the least, in pixels
    line_width: float = 7  # the most, with any bend
    line_pixels: int = 22  # the fewest on a length of 24
    line_noise: float = 0  # the median contrast of the best line through a pixel, which is that of speckle
    texture: float = 0  # the median of the signatures' textures
    blur: float = 0  # the share of a pixel's power that the sensor gives to each of its four neighbours
