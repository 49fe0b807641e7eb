"""Which source class stands for which target class, and how far to believe it.

Each hypothesis says: classes pair by name, or one to one in some other way; one distortion of some size moves them all;
each has also changed on its own by some amount. A target group (a polygon) is one observation, however many samples
it has. Hypotheses are averaged by their evidence against "the source says nothing about the target".
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import product
from math import lgamma

import numpy as np

from ..estimator import Samples
from ..students import StudentClasses, class_scatters, log_tail, robust_weights, scatter, shrunk, whitener
from .distortion import directions, likeliest_amounts

_DISTORTION_SIZES = 0, 1, 4, 30  # times the typical one
_CLASS_CHANGES = 0.1, 1.1, 4.1  # variances, in units of the source's within-class covariance
_RELATED = 0.9  # the prior chance that one pair of classes follows the hypothesis
_RENAMING_DOUBT = 2  # log odds against names that mislead
_PROOF = 0.3  # the log evidence per class at which the source is half trusted
_PASSES = 6


@dataclass(frozen=True)
class Matching:
    trust: float
    labels: np.ndarray  # (source classes, target classes): the chance that the one stands for the other
    amounts: np.ndarray  # of the common distortion
    moves: np.ndarray  # (source classes, target classes, p): what each pair needs beyond it


def match_classes(
    source: Samples, target: Samples, everything: np.ndarray, generators: np.ndarray, within: np.ndarray
) -> Matching:
    """`everything` samples the whole target, and `within` is the source's pooled within-class covariance."""
    size, means, centres = len(within), source.means(), target.means()
    unrelated = StudentClasses(everything.mean(0)[None], whitener(shrunk(scatter(everything), 0.05))[None])
    baseline = unrelated.log_densities(unrelated.distances(centres))[0]

    # On each source class's own axes, the covariance of every pair under every hypothesis is diagonal.
    white = whitener(within)
    spreads, axes = np.linalg.eigh(0.8 * white @ class_scatters(source) @ white.T + 0.2 * np.eye(size))
    to_axes = axes.swapaxes(1, 2) @ white
    gaps = (centres - means[:, None]) @ to_axes.swapaxes(1, 2)
    slopes = to_axes @ directions(generators, means)
    sampling = spreads[:, None] / target.group_counts()[:, None]

    same_name = (source.classes[:, None] == target.classes).astype(float)
    fewer, more = sorted(same_name.shape)
    assignment_cost = lgamma(more + 1) - lgamma(more - fewer + 1) + _RENAMING_DOUBT * same_name.any()
    by_name_options = [True, False] if same_name.any() else [False]

    def weigh(by_name: bool, distortion: float, change: float) -> tuple[float, np.ndarray, np.ndarray, np.ndarray]:
        variances = sampling + change
        norms = np.log(np.diag(white)).sum() - np.log(variances).sum(2) / 2 - baseline
        pairs = same_name
        weights = pairs if by_name else np.full(pairs.shape, 1 / more)
        for _ in range(_PASSES):
            pull = weights[..., None] / variances + 1e-300
            mean_gaps = (pull * gaps).sum(1) / pull.sum(1)
            amounts, cost = likeliest_amounts(
                slopes.reshape(-1, len(generators)), mean_gaps.ravel(), pull.sum(1).ravel(), distortion
            )
            residuals = gaps - (slopes @ amounts)[:, None]
            distances = (residuals**2 / variances).sum(2)
            related = np.log(_RELATED) + norms + log_tail(distances, size)
            evidence = np.logaddexp(related, np.log(1 - _RELATED))
            if not by_name:
                pairs = pairing_chances(evidence)
            labels = pairs * np.exp(related - evidence)
            weights = labels * robust_weights(distances, size)
        total = (pairs * evidence).sum() - cost - (0 if by_name else assignment_cost - _entropy(pairs))
        return total, labels, amounts, labels[..., None] * residuals * (change / variances)

    evidence, *findings = map(
        np.array, zip(*(weigh(*h) for h in product(by_name_options, _DISTORTION_SIZES, _CLASS_CHANGES)))
    )
    total = np.logaddexp.reduce(evidence)
    labels, amounts, moves = (np.tensordot(np.exp(evidence - total), found, 1) for found in findings)
    pair_count = same_name.sum() or fewer
    trust = float(np.exp(-np.logaddexp(0, _PROOF * pair_count - total + np.log(len(evidence)))))
    moves = moves / (labels[..., None] + 1e-300) @ np.linalg.inv(to_axes).swapaxes(1, 2)
    return Matching(trust, trust * labels, trust * amounts, moves)


def pairing_chances(evidence: np.ndarray) -> np.ndarray:
    """The chance of each pair over all one-to-one pairings of rows and columns, by Sinkhorn's scaling."""
    if len(evidence) > evidence.shape[1]:
        return pairing_chances(evidence.T).T
    odds = np.exp(np.maximum(evidence - evidence.max(1, keepdims=True), -50))
    prices = np.ones(odds.shape[1])
    for _ in range(100):  # every row is paired, and no column more than once
        prices = np.minimum(1 / (1 / (odds @ prices) @ odds), 1)
    return odds * prices / (odds @ prices)[:, None]


def _entropy(pairs: np.ndarray) -> float:
    """Bethe's estimate of the log of how many pairings are about as good."""
    chances = np.clip(pairs, 1e-12, 1 - 1e-12)
    return float(((1 - chances) * np.log(1 - chances) - chances * np.log(chances)).sum())
