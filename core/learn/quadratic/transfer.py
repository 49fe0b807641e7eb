"""The mean and covariance of each predicted class's scores, from few target samples and many source ones.

A target class is taken to lie near one of the source classes, whatever its name, after a gain that all classes share.
Which class, what gain and how near are all unknown, so every choice is weighed by how well it explains the target.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .held_out import ClassScores

_DECIBELS = np.linspace(-20, 20, 161)
_GAINS = 10 ** (_DECIBELS / 10)
# Even odds that the two scenes are calibrated alike; if not, they differ by some decibels.
_GAIN_PRIOR = np.exp(-np.abs(_DECIBELS) / 3)
_GAIN_PRIOR = _GAIN_PRIOR / _GAIN_PRIOR.sum() + (_DECIBELS == 0)
# The squared distance from a target class to its source class on each axis, in variances of the class.
_DRIFTS = 4.0 ** np.arange(-4, 8)
_POOLED_EVIDENCE_PER_AXIS = 4
_VARIANCE_FLOOR = 1e-10


@dataclass(frozen=True)
class Moments:
    mean: np.ndarray  # (d,)
    covariance: np.ndarray  # (d, d)


def own_moments(classes: Sequence[ClassScores]) -> list[Moments]:
    """Each class from its own scores, with a covariance that leans on the other classes as far as it has to."""
    size = classes[0].scores.shape[1]
    covariances = [np.atleast_2d(np.cov(one.scores.T)) for one in classes]
    # The spread of a quadratic score is proportional to the power of its class.
    shapes = [covariance / (one.power**2 or 1) for covariance, one in zip(covariances, classes)]
    pooled = np.average(shapes, axis=0, weights=[one.evidence for one in classes])
    moments = []
    for covariance, one in zip(covariances, classes):
        share = one.evidence / (one.evidence + _POOLED_EVIDENCE_PER_AXIS * size)
        blend = share * covariance + (1 - share) * one.power**2 * pooled
        blend += _VARIANCE_FLOOR * (1 + np.trace(blend)) * np.eye(size)
        moments.append(Moments(one.scores.mean(0), blend))
    return moments


def transferred_moments(
    targets: Sequence[Moments], evidence: np.ndarray, sources: Sequence[Moments]
) -> tuple[list[Moments], float, float]:
    """What to expect of a new sample of each target class, the gain of the target scene, and the trust in the source.

    The trust is the weight of the source in the target's means.
    """
    if not sources or not targets:
        return [Moments(one.mean, one.covariance * (1 + 1 / n)) for one, n in zip(targets, evidence)], 1.0, 0.0
    anchors = _GAINS[:, None, None] * np.array([one.mean for one in sources])
    size = anchors.shape[-1]
    # Arrays below are indexed by (target class, drift, gain, source class), or by a part of that.
    misses = np.array([one.mean - anchors for one in targets])
    distances = np.array([np.sum(m @ np.linalg.inv(one.covariance) * m, -1) for m, one in zip(misses, targets)])
    variances = _DRIFTS + 1 / evidence[:, None]
    fits = -(distances[:, None] / variances[..., None, None] + size * np.log(variances)[..., None, None]) / 2
    class_fits = np.logaddexp.reduce(fits, axis=-1)
    scene_fits = class_fits.sum(0) + np.log(_GAIN_PRIOR)
    scene_odds = np.exp(scene_fits - np.logaddexp.reduce(scene_fits, axis=None))
    odds = scene_odds[..., None] * np.exp(fits - class_fits[..., None])
    pulls = 1 - _DRIFTS / variances

    moments, trusts = [], []
    for one, n, weights, pull, miss in zip(targets, evidence, odds, pulls, misses):
        trusts.append(pull @ weights.sum((1, 2)))
        miss, weights = miss.reshape(-1, size), weights.reshape(len(pull), -1)
        shift = pull @ weights @ miss
        doubt = (miss.T * (pull**2 @ weights)) @ miss - np.outer(shift, shift)
        moments.append(Moments(one.mean - shift, one.covariance * (1 + (1 - trusts[-1]) / n) + doubt))
    return moments, float(10 ** (scene_odds.sum(0) @ _DECIBELS / 10)), float(np.mean(trusts))
