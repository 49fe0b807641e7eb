"""The exact moments of a trained model's scores for classes N(0, C), and the error that they forecast.

Each kernel sum is the cubic x' W x + |x|^2 a.x + b.x, whose moments follow from Isserlis' theorem. It is not quite
Gaussian, being a product with |x|^2, but it nearly is once |x|^2 is given. The power limit is ignored.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from .polynomial import FoldedPredictor
from .threshold import balanced_error

_NODES = 61


def score_moments(predictor: FoldedPredictor, covariance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean (k,) and covariance (k, k) of the scores."""
    weights, means, spreads = _moments_by_power(predictor, covariance)
    mean = weights @ means
    return mean, np.tensordot(weights, spreads, 1) + ((means - mean).T * weights) @ (means - mean)


def forecast_error(predictor: FoldedPredictor, covariances: Sequence[np.ndarray]) -> float:
    """The balanced error, given one covariance for each predicted class."""
    weights, means, spreads = map(np.array, zip(*(_moments_by_power(predictor, one) for one in covariances)))
    return float(weights[0] @ [balanced_error(means[:, node], spreads[:, node]) for node in range(_NODES)])


def _moments_by_power(predictor: FoldedPredictor, covariance: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Quadrature weights over |x|^2, with the mean and the covariance of the scores at each node."""
    c, p = predictor.scale * covariance, len(covariance)
    forms = np.tensordot(predictor.mixing, predictor.forms, 1)
    wc, a, b = forms[:, :p] @ c, forms[:, p] / p, forms[:, p + 1] - forms[:, p]
    norm_mean, norm_variance = float(np.trace(c)), 2 * float(np.vdot(c, c))
    weights, excess = _norm_quadrature(norm_mean, norm_variance)

    drift = 2 * np.einsum("aij,ji->a", wc, c) / norm_variance  # the regression of x' W x on |x|^2
    means = np.einsum("aii->a", wc) + predictor.offsets + np.outer(excess, drift)
    ac = a @ c
    steady = 2 * np.einsum("aij,bji->ab", wc, wc) - norm_variance * np.outer(drift, drift) + 4 * ac @ c @ ac.T
    slopes = b + 2 * ac + (norm_mean + excess)[:, None, None] * a
    return weights, means, steady + slopes @ c @ slopes.swapaxes(1, 2)


def _norm_quadrature(mean: float, variance: float) -> tuple[np.ndarray, np.ndarray]:
    """Weights, and nodes less the mean, for a gamma law: its cube root is nearly Gaussian (Wilson and Hilferty)."""
    nodes = np.linspace(-4.5, 4.5, _NODES)  # even steps, as the error can jump with the power
    weights = np.exp(-(nodes**2) / 2)
    weights /= weights.sum()
    spread = np.sqrt(variance) / mean / 3
    excess = (1 - spread**2 + spread * nodes) ** 3
    excess -= weights @ excess
    return weights, excess * np.sqrt(variance / (weights @ excess**2))
