"""Where to cut between two Gaussian scores, and the error that results."""

from __future__ import annotations

import math

import numpy as np

_DRAWS, _MOST_DRAWS = 4000, 60_000  # for each class, and for all classes together


def optimal_threshold(means: np.ndarray, variances: np.ndarray, first_prior: float = 0.5) -> float:
    """s_opt, where the second of two classes becomes the likelier as the score moves toward its mean.

    The printed form divides by V_1 - V_2. This one is the same root, and tends to the midpoint instead.
    """
    gap, (first, second) = means[1] - means[0], variances
    if gap == 0 or min(first, second) <= 0:
        return float(means[0] + gap / 2)
    tilt = math.log(second / first) + 2 * math.log(first_prior / (1 - first_prior))
    # A negative discriminant means that one class is the likelier everywhere.
    root = math.sqrt(first * second * max(gap**2 + (second - first) * tilt, 0))
    return float(means[0] + first * (gap**2 + second * tilt) / (first * gap + math.copysign(root, gap)))


def limiting_error(means: np.ndarray, variances: np.ndarray, threshold: float) -> float:
    """(14): the balanced error when scores above the threshold go to the second class."""
    margins = threshold - means[0], means[1] - threshold
    return sum(_tail(margin, variance) for margin, variance in zip(margins, variances)) / 2


def balanced_error(means: np.ndarray, covariances: np.ndarray) -> float:
    """The error of taking the highest of k Gaussian scores, with means (k, k) and covariances (k, k, k) by true class.

    It is (14) for two classes. More have no closed form, so a fixed set of draws stands in.
    """
    if len(means) == 2:
        contrast = np.array([-1, 1])
        return limiting_error(means @ contrast, covariances @ contrast @ contrast, 0.0)
    noise = np.random.default_rng(0).standard_normal((min(_DRAWS, _MOST_DRAWS // len(means)), len(means)))
    errors = []
    for number, (mean, covariance) in enumerate(zip(means, covariances)):
        values, vectors = np.linalg.eigh(covariance)
        root = (vectors * np.sqrt(np.maximum(values, 0))) @ vectors.T
        errors.append(np.mean((mean + noise @ root).argmax(1) != number))
    return float(np.mean(errors))


def _tail(margin: float, variance: float) -> float:
    """The paper's Q(margin / sqrt(variance))."""
    return math.erfc(margin / math.sqrt(2 * variance)) / 2 if variance > 0 else (1 - float(np.sign(margin))) / 2
