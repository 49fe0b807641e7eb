"""Turn any method's scores into probabilities."""

from __future__ import annotations

import numpy as np

_GUESS_WORTH = 20  # held-out groups
_UNCHECKED = 0.1  # how often a map that no target label has checked is wrong where it is surest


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


def best_sharpness(guess: float, scores: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> float:
    """That with the best Brier score, between a thirty-second of the guess and four times it."""
    options, wanted = guess * 2 ** np.linspace(-5, 2, 29), np.eye(scores.shape[1], dtype=np.float32)[:, truth]
    losses = [
        np.square(probabilities(scores.T.copy(), option) - wanted).sum(0) @ weights for option in options.tolist()
    ]
    return float(options[np.argmin(losses)])


def fitted_sharpness(guess: float, scores: np.ndarray, truth: np.ndarray, weights: np.ndarray, groups: int) -> float:
    """Move the guess toward the best sharpness for held-out samples, the more so for many groups."""
    share = groups / (groups + _GUESS_WORTH)
    return guess ** (1 - share) * best_sharpness(guess, scores, truth, weights) ** share


def confidence_ceiling(observations: float) -> float:
    """The highest confidence of a model with so many target observations for each class."""
    return float(1 - _UNCHECKED / (1 + 3 * observations))
