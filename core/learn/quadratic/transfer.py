"""The mean and covariance of each target class's scores, from few target samples and many source ones.

The model: a target class lies near one of the source classes, whatever its name, once the source is multiplied by a
gain that all classes share. Which source class, what gain and how near are all unknown, so every choice is weighed by
how well it explains the target's samples.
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
_NEGLIGIBLE_CHANCE = 1e-12
_POOLED_SAMPLES_PER_AXIS = 4
_VARIANCE_FLOOR = 1e-10


@dataclass(frozen=True)
class Moments:
    mean: np.ndarray  # (d,)
    covariance: np.ndarray  # (d, d)


def own_moments(classes: Sequence[ClassScores]) -> list[Moments]:
    """Each class from its own scores. The fewer samples it has, the more its covariance is that of all classes."""
    size = classes[0].scores.shape[1]
    covariances = [np.atleast_2d(np.cov(one.scores.T)) for one in classes]
    # The spread of a quadratic score is proportional to the power of its class.
    shapes = [covariance / (one.power**2 or 1) for covariance, one in zip(covariances, classes)]
    pooled = np.average(shapes, axis=0, weights=[one.effective_size for one in classes])
    moments = []
    for covariance, one in zip(covariances, classes):
        share = one.effective_size / (one.effective_size + _POOLED_SAMPLES_PER_AXIS * size)
        blend = share * covariance + (1 - share) * one.power**2 * pooled
        blend += _VARIANCE_FLOOR * (1 + np.trace(blend)) * np.eye(size)
        moments.append(Moments(one.scores.mean(0), blend))
    return moments


def transferred_moments(
    targets: Sequence[Moments], effective_size: np.ndarray, sources: Sequence[Moments]
) -> tuple[list[Moments], float, float]:
    """What to expect of a new sample of each target class, the gain of the target scene, and the trust in the source.

    `effective_size` is how many independent samples each target class has. A returned covariance includes the doubt
    about the class's mean. The trust is the weight of the source in the target's means.
    """
    if not sources or not targets:
        return [Moments(one.mean, one.covariance * (1 + 1 / n)) for one, n in zip(targets, effective_size)], 1.0, 0.0
    anchors = np.array([one.mean for one in sources])
    classes = [_TargetClass(one, n, anchors) for one, n in zip(targets, effective_size)]
    fits = sum(one.log_likelihoods() for one in classes) + np.log(_GAIN_PRIOR)
    chances = np.exp(fits - np.logaddexp.reduce(fits, axis=None))
    moments, trusts = zip(*(one.posterior(chances) for one in classes))
    return list(moments), float(10 ** (chances.sum(0) @ _DECIBELS / 10)), float(np.mean(trusts))


class _TargetClass:
    """One target class beside the means of the source classes, `anchors` (source classes, d)."""

    def __init__(self, own: Moments, effective_size: float, anchors: np.ndarray) -> None:
        self._own, self._effective_size, self._anchors = own, effective_size, anchors
        self._variances = _DRIFTS + 1 / effective_size
        weighted = np.linalg.solve(own.covariance, np.vstack([own.mean, anchors]).T).T
        gains = _GAINS[:, None]
        # Squared Mahalanobis distances from the class to each anchor at each gain, as (gains, source classes).
        distances = weighted[0] @ own.mean - 2 * gains * (anchors @ weighted[0])
        distances = distances + gains**2 * np.sum(weighted[1:] * anchors, axis=1)
        self._nearest = distances.min(1)
        self._excess = (distances - self._nearest[:, None]).astype(np.float32)

    def log_likelihoods(self) -> np.ndarray:
        """(drifts, gains), whichever source class it lies near."""
        variances = self._variances[:, None]
        of_nearest = -(self._nearest / variances + len(self._own.mean) * np.log(variances)) / 2
        return of_nearest + np.log([_odds(self._excess, variance).sum(1) for variance in variances])

    def posterior(self, chances: np.ndarray) -> tuple[Moments, float]:
        """The moments of a new sample and the weight of the source, given the chances of each (drift, gain)."""
        own, anchors = self._own, self._anchors
        drifts, gains = np.nonzero(chances > _NEGLIGIBLE_CHANCE)
        odds = _odds(self._excess[gains], self._variances[drifts, None]).astype(float)
        weights = chances[drifts, gains, None] * odds / odds.sum(1, keepdims=True)  # (choices, source classes)
        pulls = 1 - (_DRIFTS / self._variances)[drifts]
        # Each choice moves the mean by pull * (gain * anchor - mean), which is a combination of these vectors.
        vectors = np.vstack([-own.mean, anchors])
        on_anchor, totals = pulls * _GAINS[gains], weights.sum(1)
        trust = float(pulls @ totals)
        first = np.r_[trust, on_anchor @ weights]
        second = np.diag(np.r_[pulls**2 @ totals, on_anchor**2 @ weights])
        second[0, 1:] = second[1:, 0] = (pulls * on_anchor) @ weights
        doubt = vectors.T @ (second - np.outer(first, first)) @ vectors
        covariance = own.covariance * (1 + (1 - trust) / self._effective_size) + doubt
        return Moments(own.mean + first @ vectors, covariance), trust


def _odds(excess: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Each source class's likelihood over that of the nearest. The floor avoids subnormal numbers, which are slow."""
    return np.exp(np.maximum(excess * (-0.5 / variances).astype(np.float32), -60))
