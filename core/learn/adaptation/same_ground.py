"""Where two scenes cover the same ground, the source labels the target's own pixels, unless the ground has changed."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..samples import Samples
from ..student_t import whitener
from . import priors
from .self_training import Average, Fit


def without_changes(carried: Samples, by_signal: Average) -> Samples:
    """Drop the samples that are now plainly of another class. Otherwise a flood would teach that crops look like water.

    `by_signal` is the source's account without the ground. The samples of one class that it maps as another have
    changed if their mean is far nearer to that class than to their own, and if the rest of the ground is as near to
    the source's classes. A season moves classes less neatly.
    """
    count, now = len(by_signal.odds), by_signal.probabilities(carried.x).argmax(0)
    _, transitions = np.unique(carried.y * count + now, return_inverse=True)
    centres, white = replace(carried, y=transitions).means()[transitions], whitener(by_signal.within)
    expected = by_signal.calibrated_means
    expected = expected + np.average(centres - expected[now], 0, carried.weights)  # what is left of the calibration
    to_new, to_old = (np.square((centres - expected[y]) @ white.T).mean(1) for y in (now, carried.y))
    misfit = np.maximum(to_new, np.average(to_new, 0, carried.weights))
    has_changed = to_old > np.maximum(priors.CHANGE_RATIO * misfit, priors.ALIKE)
    # What is left of a class that has mostly changed is the rim of the change, and no sample of the class.
    is_gone = np.bincount(carried.y, carried.weights * (has_changed - 0.5), count) > 0
    return carried[~has_changed & ~(is_gone[carried.y] & (now != carried.y))]


def weighed_by_ground(fit: Fit, places: Samples) -> Fit:
    """Add the evidence that the source's map predicts the fit's classes at random places.

    A replanted or misplaced scene gives evidence against it.
    """
    count, kept = len(fit.classes.means), priors.UNCHANGED_GROUND
    agreement = fit.classes.probabilities(places.x)[places.y, np.arange(len(places))]
    information = np.log(kept * count * agreement + 1 - kept).sum() / max(len(places), 1)
    return replace(fit, log_weight=fit.log_weight + priors.GROUND_EVIDENCE * information, on_same_ground=True)
