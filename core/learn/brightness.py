"""Keep the order of brightness beyond the labels: calm water is darker than rough water, and is still water.

Far from every class a learnt metric cannot be trusted, and near the noise floor the coherences mean nothing.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..polsar.modes import Mode
from .blocks import matmul_blocks
from .estimator import Samples
from .predictor import Predictor

_SCALE = 0.4  # a difference in log power that clearly tells two land covers apart: 1.7 dB
_MARGIN = 0.15  # of log power, beyond the darkest and brightest labelled ground


def brightness_weights(mode: Mode) -> np.ndarray:
    """The row that gives the mean log power of a signature with a texture."""
    is_power = np.arange(mode.planes_per_member + 1) < mode.size
    return np.tile(is_power, mode.members) / (mode.size * mode.members)


@dataclass(frozen=True)
class BrightnessOrder(Predictor):
    """Log odds that are zero within the labelled range of brightness, and beyond it grow as between Gaussians."""

    weights: np.ndarray  # (1, p): they give the brightness of a sample
    limits: np.ndarray  # (2,)
    slopes: np.ndarray  # (classes, 2): below and above the limits

    @classmethod
    def fit(cls, samples: Samples, weights: np.ndarray, unit: float = 1) -> BrightnessOrder:
        """`unit` is the score that stands for log odds of one."""
        brightness, levels = samples.x @ weights, samples.means() @ weights
        ranges = np.array([np.quantile(brightness[samples.y == number], [0.05, 0.95]) for number in samples.classes])
        slopes = np.column_stack([levels - levels.min(), levels - levels.max()]) * (unit / _SCALE**2)
        return cls(weights[None], np.array([ranges.min() - _MARGIN, ranges.max() + _MARGIN]), slopes)

    def score_blocks(self, blocks: np.ndarray) -> np.ndarray:
        beyond = matmul_blocks(self.weights, blocks) - self.limits.astype(np.float32)[:, None]
        np.minimum(beyond[:, 0], 0, out=beyond[:, 0])
        np.maximum(beyond[:, 1], 0, out=beyond[:, 1])
        return matmul_blocks(self.slopes, beyond)


@dataclass(frozen=True)
class KeptInOrder(Predictor):
    inner: Predictor
    order: BrightnessOrder

    def score_blocks(self, blocks: np.ndarray) -> np.ndarray:
        scores = self.inner.score_blocks(blocks)
        scores += self.order.score_blocks(blocks)
        return scores
