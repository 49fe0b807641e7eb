"""Turn any method's scores into probabilities."""

from __future__ import annotations

import numpy as np

_PRIOR_GROUPS = 20  # held-out groups


def probabilities(scores: np.ndarray, inverse_temperature: float) -> np.ndarray:
    """The softmax over the first axis, in place. With scipy's, its import would add a tenth to a `classify` run."""
    scores -= scores.max(0)
    scores *= inverse_temperature
    np.exp(np.maximum(scores, -20, out=scores), out=scores)
    scores *= 1 / scores.sum(0)
    return scores


def initial_inverse_temperature(scores: np.ndarray, log_odds: float) -> float:
    """What gives the median training sample, of scores (n, classes), these odds against its second class."""
    second, best = np.sort(scores, axis=1)[:, -2:].T
    margin = float(np.median(best - second))
    return log_odds / margin if margin > 1e-6 * np.median(np.abs(best)) else 0.0


def best_inverse_temperature(initial: float, scores: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> float:
    """That with the best Brier score, between a thirty-second of `initial` and four times it."""
    options, wanted = initial * 2 ** np.linspace(-5, 2, 29), np.eye(scores.shape[1], dtype=np.float32)[:, truth]
    losses = [
        np.square(probabilities(scores.T.copy(), option) - wanted).sum(0) @ weights for option in options.tolist()
    ]
    return float(options[np.argmin(losses)])


def fitted_inverse_temperature(
    initial: float, scores: np.ndarray, truth: np.ndarray, weights: np.ndarray, groups: int
) -> float:
    """Move `initial` toward the best value for held-out samples, the more so for many groups."""
    share = groups / (groups + _PRIOR_GROUPS)
    return initial ** (1 - share) * best_inverse_temperature(initial, scores, truth, weights) ** share
