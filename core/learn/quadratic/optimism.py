"""The scores to expect of new samples, without the advantage that training samples have.

A rule that is fitted to a few samples separates them even if their classes are identical, because it follows their
noise. Here the separation of each pair of classes is reduced by as much as noise explains.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .transfer import Moments

# A factor of 2 would be unbiased for large separations. Small ones need more, since they cannot go below zero.
_NOISE_FACTOR = 3


@dataclass(frozen=True)
class PredictedClass:
    """A class of the map, on the axes of the held-out scores."""

    expected: Moments  # of a new sample, as the rule was fitted to them
    observed_mean: np.ndarray  # of its own samples, with nothing from other classes
    doubt: float  # the variance of the expected mean, in variances of the class and summed over the axes


def expected_scores(
    classes: Sequence[PredictedClass], directions: np.ndarray, offsets: np.ndarray, fitted: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The means (k, k) and covariances (k, k, k) of the scores `z @ directions + offsets`, by true class.

    `fitted` says whether the directions were fitted to the expected means.
    """
    means = np.array([one.expected.mean for one in classes]) @ directions + offsets
    covariances = directions.T @ np.array([one.expected.covariance for one in classes]) @ directions
    claimed = _separations(means)
    separations = np.maximum(_separations(np.array([one.observed_mean for one in classes]) @ directions), 0)
    if fitted:
        # By Stein's lemma, fitting adds about (noise[a, b] + noise[b, a]) / s to the separation s of classes a and b.
        noise = _lead_variances(covariances) * np.array([one.doubt for one in classes])[:, None]
        separations = np.sqrt(np.maximum(separations**2 - _NOISE_FACTOR * (noise + noise.T), 0))
    # Each class of a pair gives up half of the excess to its rival.
    return means + np.maximum(claimed - separations, 0) / 2, covariances


def _separations(means: np.ndarray) -> np.ndarray:
    """For each pair of classes, how much the difference of their two scores changes from one class to the other."""
    leads = np.diag(means)[:, None] - means
    return leads + leads.T


def _lead_variances(covariances: np.ndarray) -> np.ndarray:
    """For each (true class, rival), the variance of the difference of their two scores."""
    own = np.einsum("aab->ab", covariances)
    return np.diag(own)[:, None] + np.einsum("abb->ab", covariances) - 2 * own
