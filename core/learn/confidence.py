"""Turn any method's scores into probabilities."""

from __future__ import annotations

import numpy as np

_GUESS_WORTH = 20  # held-out groups


def probabilities(scores: np.ndarray, sharpness: float) -> np.ndarray:
    """The softmax over the first axis, in place."""
    scores -= scores.max(0)
    scores *= sharpness
    np.exp(np.maximum(scores, -20, out=scores), out=scores)
    scores *= 1 / scores.sum(0)
    return scores


def guessed_sharpness(scores: np.ndarray, log_odds: float) -> float:
    """What gives the median training sample, of scores (n, classes), these odds against its second class."""
    second, best = np.sort(scores, axis=1)[:, -2:].T
    margin = float(np.median(best - second))
    return log_odds / margin if margin > 1e-6 * np.abs(scores).max() else 0.0


def fitted_sharpness(guess: float, scores: np.ndarray, truth: np.ndarray, weights: np.ndarray, groups: int) -> float:
    """Move the guess toward the sharpness with the best held-out Brier score, the more so for many groups."""
    factors, wanted = 2 ** np.linspace(-5, 2, 29), np.eye(scores.shape[1])[:, truth]
    losses = [np.square(probabilities(scores.T.copy(), guess * factor) - wanted).sum(0) @ weights for factor in factors]
    return guess * float(factors[np.argmin(losses)] ** (groups / (groups + _GUESS_WORTH)))
