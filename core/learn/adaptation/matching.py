"""Check a source's classes against the target's labels: which stands for which, and how far to believe it.

A hypothesis says whether the classes pair by name or in some other way, and gives the two variances of change.py.
Hypotheses are averaged by their evidence, against "the source says nothing about the target".
"""

from __future__ import annotations

from dataclasses import dataclass
from math import lgamma

import numpy as np

from ..samples import Samples
from ..student_t import StudentClasses, log_tail, robust_weights, scatter, shrunk, softmax, whitener
from .change import CHANGES, SIZES, SourceClasses

_STRAY = 0.07  # the prior chance that a polygon is unlike the rest of its class
_CHANGED = 0.1  # the prior chance that a class has changed past recognition while the others have not
_RENAMING_DOUBT = 2  # log odds against names that mislead
_NEIGHBOUR = 9  # two similar classes differ with this many times the variance of one class under two names
_PASSES = 4


@dataclass(frozen=True)
class Matching:
    log_odds: float  # that the source says anything; all the rest is given that it does
    labels: np.ndarray  # (source classes, target classes): the chance that the one stands for the other
    means: np.ndarray  # (source classes, target classes, d): the target class's mean if it does
    calibrated: np.ndarray  # (source classes, d): the mean of a class that no target label shows
    worth: np.ndarray  # (source classes,): in target observations
    change: float


def match_classes(source: SourceClasses, target: Samples, scene: np.ndarray) -> Matching:
    """`scene` is the covariance of the whole target, whose mean is zero."""
    size, centres = len(scene), target.means()
    same_name = (source.samples.classes[:, None] == target.classes).astype(float)
    sizes, changes, by_name = _hypotheses(same_name.any())
    gaps, doubts = source.on_axes(centres), source.doubts(changes)[:, :, None]
    variances = doubts + source.spreads[:, None] / target.effective_sizes()[:, None]
    precisions = 1 / variances
    norms = np.linalg.slogdet(source.axes[0])[1] - np.log(variances).sum(3) / 2 - _unrelated(source, centres, scene)

    fewer, more = sorted(same_name.shape)
    free = by_name == 0
    pairs = np.where(free[:, None, None], 1 / more, same_name)
    weights, stray = pairs, _STRAY ** np.maximum(target.effective_sizes(), 1)
    for _ in range(_PASSES):
        pull = np.einsum("hst,hstd->hsd", weights, precisions) + 1e-300
        mean_gaps = np.einsum("hst,hstd->hsd", weights, precisions * gaps) / pull
        shifts, costs = source.common_shifts(mean_gaps, pull, sizes)
        residuals = gaps - shifts[:, :, None]
        distances = np.einsum("hstd,hstd->hst", residuals, residuals * precisions)
        related = np.log(1 - _CHANGED - stray) + norms + log_tail(distances, size)
        evidence = np.logaddexp(related, np.log(_CHANGED + stray))
        pairs[free] = pairing_chances(evidence[free])
        fitting = np.exp(related - evidence)
        weights = pairs * fitting * robust_weights(distances, size)
    labels = pairs * (fitting + ~free[:, None, None] * stray * np.exp(-evidence))
    pairing_cost = lgamma(more + 1) - lgamma(more - fewer + 1) + _RENAMING_DOUBT * same_name.any()
    totals = (pairs * evidence).sum((1, 2)) - costs - free * (pairing_cost - _entropy(pairs))
    totals -= np.log(np.where(free, free.sum(), (~free).sum()))

    if same_name.any():
        nearby = norms + log_tail(distances / _NEIGHBOUR, size) - size / 2 * np.log(_NEIGHBOUR)
        labels[~free] += _leftover_pairs(related - np.logaddexp(nearby, 0), same_name)[~free]
    plausibility = softmax(totals)
    shares = plausibility[:, None, None] * (labels + 1e-12)
    offsets = np.einsum(
        "hst,hstd->std",
        shares / shares.sum(0),
        shifts[:, :, None]
        + np.where(same_name > 0, fitting / (fitting + stray * np.exp(-evidence)), 1)[..., None]
        * residuals
        * doubts
        * precisions,
    )
    return Matching(
        float(np.logaddexp.reduce(totals)),
        shares.sum(0),
        source.off_axes(offsets),
        source.off_axes(np.tensordot(plausibility, shifts, 1)[:, None])[:, 0],
        1 / (plausibility @ (doubts[:, :, 0] / source.spreads).mean(2)),
        float(plausibility @ changes),
    )


def pairing_chances(evidence: np.ndarray) -> np.ndarray:
    """The chance of each pair over all one-to-one pairings of rows and columns, by Sinkhorn's scaling. Takes stacks."""
    if evidence.shape[-2] > evidence.shape[-1]:
        return pairing_chances(evidence.swapaxes(-1, -2)).swapaxes(-1, -2)
    odds = np.exp(np.maximum(evidence - evidence.max(-1, keepdims=True), -50))
    across, prices = odds.swapaxes(-1, -2), np.ones((*odds.shape[:-2], odds.shape[-1], 1))
    for _ in range(100):  # every row is paired, and no column more than once
        prices = np.minimum(1 / (across @ (1 / (odds @ prices))), 1)
    return odds * prices.swapaxes(-1, -2) / (odds @ prices)


def _hypotheses(names_shared: bool) -> np.ndarray:
    """Three rows: the size of the calibration error, the change, and whether the classes pair by name."""
    rows = [(size, change, 0) for size in (SIZES[1], SIZES[-1]) for change in CHANGES[:2]]
    return np.array(rows + [(size, change, 1) for size in SIZES for change in CHANGES if names_shared], float).T


def _unrelated(source: SourceClasses, centres: np.ndarray, scene: np.ndarray) -> np.ndarray:
    """The log density of the target's class means if the source says nothing: they may lie anywhere in the scene."""
    blend = (scene + scatter(source.means) + source.within) / 2
    spreads = [shrunk(scene, 0.05), blend, blend + source.within]
    anywhere = StudentClasses(np.zeros((len(spreads), len(scene))), whitener(np.array(spreads)))
    logs = anywhere.log_densities(anywhere.distances(centres))
    return logs[logs.sum(1).argmax()]


def _leftover_pairs(log_ratios: np.ndarray, same_name: np.ndarray) -> np.ndarray:
    """The chance that a name which only the source has and one which only the target has are one class."""
    rows, columns = ~same_name.any(1), ~same_name.any(0)
    odds = np.exp(np.minimum(log_ratios, 50)) * np.outer(rows, columns) / max(rows.sum(), columns.sum(), 1)
    return odds / (1 + odds.sum(1, keepdims=True) + odds.sum(2, keepdims=True) - odds)


def _entropy(pairs: np.ndarray) -> np.ndarray:
    """Bethe's estimate of the log of how many pairings are about as good."""
    chances = np.clip(pairs, 1e-12, 1 - 1e-12)
    return ((1 - chances) * np.log(1 - chances) - chances * np.log(chances)).sum((1, 2))
