"""From the moments of the classes to one score for each, on the scale of a log-likelihood.

A rule is `directions` (d, classes) and `cuts` (classes,): the scores of a sample z are `z @ directions - cuts`.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...feedback import Feedback
from ...scipy_access import scipy_module
from .threshold import optimal_threshold
from .transfer import Moments

_MAX_STEPS = 150  # more change the accuracy by under 0.1 points, even with 100 classes
_MAX_AXES = 24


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

    If its rivals were lumped into one class, a class that lies between them would never win.
    """
    minimize, expit = scipy_module("optimize").minimize, scipy_module("special").expit
    count = len(classes)
    means, covariances = np.array([one.mean for one in classes]), np.array([one.covariance for one in classes])
    centre = np.median(means, axis=0)
    axes = _search_axes(means - centre, covariances)
    means, covariances = (means - centre) @ axes, axes.T @ covariances @ axes
    own, rivals = np.arange(count), 1 - np.eye(count)

    def loss_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
        """Arrays are indexed by (true class, rival), and a lead is the rival's score less the true class's."""
        feedback.check()
        directions, cuts = flat[:-count].reshape(count, -1), flat[-count:]
        scores = means @ directions.T - cuts
        pulled = directions @ covariances
        pulled -= pulled[own, own, None]
        variances = np.einsum("abd,bd->ab", pulled, directions) - np.einsum("abd,ad->ab", pulled, directions)
        # For a Gaussian lead of mean m and variance v, the mean loss is close to s log(1 + exp(m / s)).
        s = np.sqrt(1 + np.pi / 8 * variances)
        lead = (scores - scores[own, own, None]) / s
        loss, by_mean = rivals * np.logaddexp(0, lead), rivals * expit(lead)
        by_spread = np.pi / 8 * (loss - by_mean * lead) / s
        by_score = by_mean - np.diag(by_mean.sum(1))
        by_direction = by_score.T @ means + np.einsum("ab,abd->bd", by_spread, pulled)
        by_direction -= (by_spread[:, None] @ pulled)[:, 0]
        return float(np.sum(s * loss)), np.r_[by_direction.ravel(), -by_score.sum(0)]

    start, options = np.zeros(count * (axes.shape[1] + 1)), {"maxiter": _MAX_STEPS, "ftol": 1e-14, "gtol": 1e-8}
    rule = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options=options).x
    directions = axes @ rule[:-count].reshape(count, -1).T
    return directions, rule[-count:] + centre @ directions


def _search_axes(means: np.ndarray, covariances: np.ndarray) -> np.ndarray:
    """Axes (d, at most `_MAX_AXES`) along which the classes have about unit variance, which speeds up the search.

    If there are too many, those are kept along which the centred `means` differ most. The others are mostly noise.
    """
    axes = np.linalg.cholesky(np.linalg.inv(covariances).mean(0))
    if len(axes) <= _MAX_AXES:
        return axes
    spreads = np.sqrt(np.tensordot(covariances, axes @ axes.T))
    return axes @ np.linalg.svd(means @ axes / spreads[:, None], full_matrices=False)[2][:_MAX_AXES].T
