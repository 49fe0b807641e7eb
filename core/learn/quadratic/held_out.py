"""The scores of training samples, as if each were new.

In high dimension a sample's kernel entry with itself swamps its score. Leaving the sample out is no cure, as that
moves the intercept by more than the signal. So the entry is replaced by its mean over the rest of the class, and so
are the entries of the sample's own group.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...errors import InputError
from ...feedback import Feedback
from .kernel import Kernel
from .scaling import Scaling
from .training import Solution

_SAMPLES_PER_CLASS = 1000
_LARGEST_MEMORISED_GROUP = 100
_RANK_TOLERANCE = 1e-6


@dataclass(frozen=True)
class ClassScores:
    scores: np.ndarray  # (m, d), on the axes of `HeldOut`
    evidence: float  # how many independent samples the class is worth
    power: float


@dataclass(frozen=True)
class HeldOut:
    """Kernel sums on the d axes along which they vary. A sample with no power scores zero."""

    classes: list[ClassScores]
    axes: np.ndarray  # (training classes, d): the labels that give each axis
    loadings: np.ndarray  # (d, training classes): labels l give the direction `loadings @ l`


def held_out_scores(
    kernel: Kernel, x: np.ndarray, rows: np.ndarray, groups: np.ndarray, solution: Solution, feedback: Feedback
) -> HeldOut:
    count = len(solution.intercepts)
    as_given = Scaling(1.0, float(kernel.power(x).max()), 0.0)
    predictor = kernel.predictor(solution.folded, as_given, np.eye(count), np.zeros(count))
    seen, unseen, evidence, powers = [], [], [], []
    for row in range(count):
        feedback.advance(row / count)
        members = np.flatnonzero(rows == row)
        _, group, sizes = np.unique(groups[members], return_inverse=True, return_counts=True)
        chosen, units = _units(group, sizes)
        samples, alphas = x[members[chosen]], solution.alphas[members[chosen]]
        gram, together = kernel.matrix(samples, samples), units[:, None] == units
        typical = np.mean(gram, axis=1, where=~together, keepdims=True)
        seen.append(predictor.kernel_sums(samples.T[None])[0].T)
        unseen.append(seen[-1] - ((gram - typical) * together) @ alphas)
        # The pixels of a polygon are worth more than one sample and less than their number.
        evidence.append(float(np.sqrt(sizes).sum()))
        powers.append(float(kernel.power(samples).mean()))
    axes, loadings = _principal_axes(np.vstack(seen), np.vstack(unseen))
    classes = [ClassScores(scores @ axes, *rest) for scores, *rest in zip(unseen, evidence, powers)]
    return HeldOut(classes, axes, loadings)


def _units(group: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which samples of a class to score, and the unit that each is held out with: its group, or itself alone."""
    alone = (sizes[group] > _LARGEST_MEMORISED_GROUP) | (len(sizes) == 1)
    units = np.where(alone, len(sizes) + np.arange(len(group)), group)
    shuffled = np.random.default_rng(0).permutation(len(sizes) + len(group))[units]
    chosen = np.argsort(shuffled, kind="stable")[:_SAMPLES_PER_CLASS]
    return chosen, units[chosen]


def _principal_axes(seen: np.ndarray, unseen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Axes of unit mean square. Labels that change no score, such as a constant, are left out."""
    spread = np.sqrt(np.mean(seen**2 + unseen**2, axis=0))
    spread[spread == 0] = 1
    _, values, vectors = np.linalg.svd(seen / spread / np.sqrt(len(seen)), full_matrices=False)
    kept = values > _RANK_TOLERANCE
    if not kept.any():
        raise InputError("All the classes have the same samples: give each class samples of its own.")
    return (vectors[kept] / values[kept, None] / spread).T, vectors[kept] * values[kept, None] * spread
