"""How accurate the whole map probably is, and how uncertain that figure is."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..learn.students import chance
from .validation import HeldOut

_Z_90 = 1.645
_CONFIDENCE_WORTH = 10
_SPREAD, _SPREAD_OF_FEW = 0.35, 1.0


@dataclass(frozen=True)
class AccuracyEstimate:
    """Of the balanced accuracy of the whole map, with its 90% interval."""

    expected: float
    low: float
    high: float


def estimate_accuracy(chances: np.ndarray, held_out: HeldOut | None, observations: float) -> AccuracyEstimate:
    """`chances` (classes, n) are the model's at random pixels, and `observations` counts the target's labels."""
    winners = chances.argmax(0)
    expected = float(
        np.mean((np.bincount(winners, chances.max(0)) / np.maximum(np.bincount(winners), 1))[np.unique(winners)])
    )
    tested = len(np.unique(held_out.polygons)) if held_out else 0
    if held_out:
        expected += (min(held_out.balanced_accuracy, expected) - expected) * tested / (tested + _CONFIDENCE_WORTH)
    expected = min(max(expected, 0.01), 0.99)
    spread = np.hypot(_SPREAD, _SPREAD_OF_FEW / (1 + observations) ** 0.5)
    low, high = chance(np.log(expected / (1 - expected)) + _Z_90 * spread * np.array([-1, 1])).tolist()
    return AccuracyEstimate(expected, low, high)
