"""Place a source's classes in the target from its unlabelled samples alone.

The target is taken as a mixture of the changed classes, with free shares, so that a flood is not mistaken for a
calibration error. Expectation-maximisation fits it under each hypothesis on the two variances, from two starts.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..kernels import squared_distances
from ..student_t import log_tail, robust_weights, scatter, softmax, whitener
from .change import CHANGES, SIZES, SourceClasses

_SAMPLES = 600
_ROUNDS = 6
_WORTH = 3  # observations that the unlabelled samples are worth for each class
_MOST_WORTH = 4  # the limit for any one class, since its samples also hold land covers that nobody labelled
_EVEN_SHARES = 3  # observations behind the prior that all classes are equally common
_TEMPER = 6  # the mixture is only roughly true, so its evidence is divided by this
_FLATTENING = 0.75  # a sample weighs as its crowding to the power of minus this
# The log evidence per observation that a move must gain. Land covers that nobody labelled always offer a little.
_PROOF = 0.8
_FAR = 2  # a common move that halves the trust, in units of how far the classes lie from their centre
_LOOSE = 0.25  # the change from which the classes no longer keep their formation


@dataclass(frozen=True)
class Placement:
    moves: np.ndarray  # (k, d), from the source to the target: zeros if the source fits as it is
    trust: float  # how much of the classes carried over, times how well the plausible fits agree
    safety: float  # a further factor on the trust, if no target label can check the placement


def place_classes(source: SourceClasses, unlabelled: np.ndarray) -> Placement:
    x, (count, size) = unlabelled[:_SAMPLES], source.means.shape
    shares = _variety_weights(x, source.within)
    weights, points = shares * _WORTH * count, source.on_axes(x)
    sizes, changes, aligned = _hypotheses()
    offsets = aligned[:, None, None] * (source.axes @ (shares @ x - source.means.mean(0)))
    doubts, class_shares = source.doubts(changes), np.full((len(sizes), count), 1 / count)
    scaled, norms = points / source.spreads[:, None], np.log(source.spreads).sum(1, keepdims=True) / 2
    lengths = (scaled * points).sum(2)

    def expectation() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        cross = (offsets.swapaxes(0, 1) @ scaled.swapaxes(1, 2)).swapaxes(0, 1)
        distances = np.abs(lengths - 2 * cross + (offsets**2 / source.spreads).sum(2, keepdims=True)).astype(np.float32)
        joint = log_tail(distances, size) + (np.log(class_shares)[..., None] - norms).astype(np.float32)
        memberships = softmax(joint, 1)
        return memberships, distances, joint.max(1) - np.log(memberships.max(1))

    for _ in range(_ROUNDS):
        memberships, distances, _ = expectation()
        class_shares = (memberships @ weights + _EVEN_SHARES) / (weights.sum() + count * _EVEN_SHARES)
        pull = memberships * robust_weights(distances, size) * weights
        found = pull.sum(2, keepdims=True) + 1e-9
        gaps = (pull.swapaxes(0, 1) @ points).swapaxes(0, 1) / found
        noise = source.spreads * (1 / found + 1 / _MOST_WORTH)
        shifts, costs = source.common_shifts(gaps, 1 / (doubts + noise), sizes)
        own = (gaps - shifts) * doubts / (doubts + noise)
        offsets = shifts + own
    memberships, _, likelihoods = expectation()
    costs += (own**2 / doubts + np.log1p(doubts / noise)).sum((1, 2)) / 2
    costs -= _EVEN_SHARES * np.log(class_shares * count).sum(1)
    evidence = likelihoods @ weights - costs
    plausibility = softmax(evidence / _TEMPER)
    consensus = np.tensordot(plausibility, memberships, 1).argmax(0)
    agreement = plausibility @ ((memberships.argmax(1) == consensus) @ shares)
    moves = source.off_axes(np.tensordot(plausibility, offsets, 1)[:, None])[:, 0] - source.means
    moves *= evidence.max() - evidence[0] > _PROOF * weights.sum()
    white = whitener(source.within)
    travel = np.linalg.norm(white @ moves.mean(0)) / (np.trace(scatter(source.means @ white.T)) + 1e-9) ** 0.5
    change = plausibility @ changes
    # The further the classes went, the likelier it is that some rest on another's ground, unless they kept formation.
    risk = min(travel / _FAR, 1.5) * min(change / _LOOSE, 1)
    return Placement(moves, float(agreement * (1 - change)), float(1 / (1 + risk**2)))


def _hypotheses() -> np.ndarray:
    """Three rows: the size of the calibration error, the change, and whether to start with the centres aligned.

    The first hypothesis is that nothing has changed.
    """
    calibrated = [(size, change, start) for size in SIZES[:-1] for change in CHANGES for start in (0, 1)]
    return np.array([(0, 0, 0), *calibrated, *((SIZES[-1], change, 1) for change in CHANGES[:2])]).T


def _variety_weights(x: np.ndarray, within: np.ndarray) -> np.ndarray:
    """Weights that sum to one and favour rare kinds of ground: a wide sea says little more than a small lake."""
    white = x @ whitener(within).T
    crowding = np.exp(-squared_distances(white, white) / x.shape[1]).mean(1)
    weights = (crowding + 0.01) ** -_FLATTENING
    return weights / weights.sum()
