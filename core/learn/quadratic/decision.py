"""From the moments of the classes to one score for each, on the scale of a log-likelihood.

A rule is `directions` (d, classes) and `cuts` (classes,): the scores of a sample z are `z @ directions - cuts`.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...feedback import Feedback
from .threshold import optimal_threshold
from .transfer import Moments

_MAX_STEPS = 2000


def optimised_rule(classes: Sequence[Moments], feedback: Feedback) -> tuple[np.ndarray, np.ndarray]:
    """For two classes, the direction that maximises the quotient of (15), cut at s_opt."""
    if len(classes) > 2:
        return _one_versus_each(classes, feedback)
    first, second = classes
    direction = np.linalg.solve(first.covariance + second.covariance, second.mean - first.mean)
    slope, threshold = _log_odds(direction, first, second)
    halves = np.array([-slope, slope]) / 2
    return np.outer(direction, halves), threshold * halves


def one_versus_all(classes: Sequence[Moments], directions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The positive slope and the threshold that turn each given direction into the log-odds of its class."""
    found = []
    for number, direction in enumerate(directions.T):
        others = [one for index, one in enumerate(classes) if index != number]
        means = np.array([one.mean for one in others])
        covariance = np.mean([one.covariance for one in others], axis=0) + np.cov(means.T, ddof=0)
        found.append(_log_odds(direction, Moments(means.mean(0), covariance), classes[number]))
    slopes, thresholds = np.transpose(found)
    # With two classes each score is the whole log-odds, which their difference should be.
    return slopes * (1 - 1 / len(classes)), thresholds


def _log_odds(direction: np.ndarray, first: Moments, second: Moments) -> tuple[float, float]:
    """The slope of the log-odds along a direction, and the threshold at which they are even."""
    means = np.array([first.mean, second.mean]) @ direction
    variances = np.array([first.covariance, second.covariance]) @ direction @ direction
    # Between the means, so that classes which barely differ do not send the threshold far out.
    threshold = float(np.clip(optimal_threshold(means, variances), means.min(), means.max()))
    slope = np.sum(np.abs(threshold - means) / variances) if variances.min() > 0 else 0.0
    return float(slope), threshold


def _one_versus_each(classes: Sequence[Moments], feedback: Feedback) -> tuple[np.ndarray, np.ndarray]:
    """The scores with the least expected logistic loss of every class against each of its rivals.

    Against the lumped rest, a class that lies between others would never win.
    """
    from scipy.optimize import minimize
    from scipy.special import expit

    count = len(classes)
    means, covariances = np.array([one.mean for one in classes]), np.array([one.covariance for one in classes])
    # The search is quickest on axes along which the classes have about unit variance.
    centre, axes = np.median(means, axis=0), np.linalg.cholesky(np.linalg.inv(covariances).mean(0))
    means, covariances = (means - centre) @ axes, axes.T @ covariances @ axes
    rivals = 1 - np.eye(count)

    def loss_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
        feedback.check()
        rule = flat.reshape(count, -1)
        gaps = rule[None] - rule[:, None]  # (true class, rival, d + 1)
        pulled = gaps[..., :-1] @ covariances
        # For a Gaussian lead of mean m and variance v, the mean loss is close to s log(1 + exp(m / s)).
        s = np.sqrt(1 + np.pi / 8 * np.sum(pulled * gaps[..., :-1], axis=-1))
        lead = (np.sum(gaps[..., :-1] * means[:, None], axis=-1) - gaps[..., -1]) / s
        loss, by_mean = rivals * np.logaddexp(0, lead), rivals * expit(lead)
        by_spread = np.pi / 8 * (loss - by_mean * lead) / s
        by_gap = np.dstack([by_mean[..., None] * means[:, None] + by_spread[..., None] * pulled, -by_mean])
        return float(np.sum(s * loss)), (by_gap.sum(0) - by_gap.sum(1)).ravel()

    start, options = np.zeros(count * (len(centre) + 1)), {"maxiter": _MAX_STEPS, "ftol": 1e-14, "gtol": 1e-8}
    rule = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options=options).x.reshape(count, -1)
    directions = axes @ rule[:, :-1].T
    return directions, rule[:, -1] + centre @ directions
