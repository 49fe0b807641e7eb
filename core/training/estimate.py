"""How accurate the whole map probably is, and how uncertain that figure is. `docs/methods.md` has the formulas."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .validation import HeldOut

_Z_90 = 1.645
_NEW_LOOK_ERRORS = 0.2  # how much is mapped wrongly of ground with a look that no label shows
_MISPLACED = 0.45  # how much is mapped wrongly with no target label and no trust in the source
_PRIOR_POLYGONS = 20  # held-out polygons
_MOST_SUPPORT = 3  # observations of a class that count; beyond them, only held-out polygons vouch for a map
# Standard deviations of arcsin(sqrt(accuracy)): with any number of labels, with one, and of an unchecked source.
_LEAST_SPREAD, _SPREAD_OF_ONE, _SPREAD_OF_SOURCE = 0.03, 0.5, 0.33
_UPWARD = 1.2  # how much further the interval reaches up, where that scale is stretched by maps with no error


@dataclass(frozen=True)
class AccuracyEstimate:
    """Of the balanced accuracy of the whole map, with its 90% interval."""

    expected: float
    low: float
    high: float


def estimate_accuracy(
    rehearsed: float, support: np.ndarray, unchecked: float, held_out: HeldOut | None
) -> AccuracyEstimate:
    """`rehearsed` is the accuracy on the estimator's own rehearsal, and `support` the observations behind each class.

    `unchecked` is the distrust of a source that no target label checks, or else 0.
    """
    # The chance that a further polygon would show a new look of its class.
    unseen = float(np.mean(1 / (1 + np.minimum(support, _MOST_SUPPORT))))
    expected = rehearsed * (1 - _NEW_LOOK_ERRORS * unseen) * (1 - _MISPLACED * unchecked**2)
    tested = len(np.unique(held_out.polygons)) if held_out else 0
    if held_out:
        expected += (held_out.balanced_accuracy - expected) * tested / (tested + _PRIOR_POLYGONS)
    observations = len(support) * (1 / unseen - 1) + tested / 2
    spread = np.sqrt(_LEAST_SPREAD**2 + _SPREAD_OF_ONE**2 / observations + _SPREAD_OF_SOURCE**2 * unchecked)
    angles = np.arcsin(np.sqrt(min(expected, 1))) + _Z_90 * spread * np.array([-1, _UPWARD])
    low, high = np.square(np.sin(np.clip(angles, 0, np.pi / 2))).tolist()
    return AccuracyEstimate(expected, low, high)
