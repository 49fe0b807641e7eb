"""The scores of training samples, as if each were new.

A score is a sum of kernel values with all training samples. For a training sample, its kernel value with itself
swamps that sum. Training again without the sample is no cure, as that moves the intercept by more than the classes
differ. So its kernel values with itself and its own group are replaced by their mean over the rest of its class.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ...errors import InputError
from ...feedback import Feedback
from .kernel import Kernel
from .scaling import Scaling
from .training import Solution
from .training_classes import TrainingClasses

_SAMPLES_PER_CLASS = 1000
_LARGEST_HELD_OUT_GROUP = 100
_RANK_TOLERANCE = 1e-6
_CORRELATION_LENGTH = 0.7  # in window sizes: windows that overlap are about as alike as if they came in such squares


@dataclass(frozen=True)
class ClassScores:
    scores: np.ndarray  # (m, d), on the axes of `HeldOut`
    effective_size: float  # how many independent samples the class has
    power: float
    leak: np.ndarray  # (d,): the part of their mean that comes from having trained on overlapping windows


@dataclass(frozen=True)
class HeldOut:
    """The scores of `Solution`'s machines, less their intercepts, on the d axes along which they vary."""

    classes: list[ClassScores]
    axes: np.ndarray  # (training classes, d): the labels that give each axis
    loadings: np.ndarray  # (d, training classes): labels l give the direction `loadings @ l`


def held_out_scores(
    kernel: Kernel, training: TrainingClasses, solution: Solution, window: int, feedback: Feedback
) -> HeldOut:
    """`training` holds the scaled samples that gave `solution`. Each comes from a window of this size."""
    count = len(solution.intercepts)
    as_given = Scaling(1.0, float(kernel.power(training.x).max()), 0.0)
    predictor = kernel.predictor(solution.folded, as_given, np.eye(count), np.zeros(count))
    classes, products, squares = [], np.zeros((count, count)), np.zeros(count)
    for row, members in enumerate(training.split(np.arange(len(training.x)))):
        feedback.advance(row / count)
        _, group, sizes = np.unique(training.groups[members], return_inverse=True, return_counts=True)
        chosen, units = _units(group, sizes)
        samples, alphas = training.x[members[chosen]], solution.alphas[members[chosen]]
        gram, together = kernel.matrix(samples, samples), units[:, None] == units
        typical = np.mean(gram, axis=1, where=~together, keepdims=True)
        seen = predictor.kernel_sums(samples.T[None])[0].T
        memorised = ((gram - typical) * together) @ alphas
        # A sample that is held out alone leaves its neighbours behind, and they memorise it in part too.
        neighbours = np.where(units >= len(sizes), _like_neighbours(sizes, window)[group[chosen]], 0)
        # The pixels of a polygon count as more than one sample and less than their number.
        effective_size, power = float(np.sqrt(sizes).sum()), float(kernel.power(samples).mean())
        classes.append(ClassScores(seen - memorised, effective_size, power, neighbours @ memorised / len(samples)))
        products += seen.T @ seen
        squares += np.sum(seen**2 + classes[-1].scores ** 2, axis=0)
    total = sum(len(one.scores) for one in classes)
    axes, loadings = _principal_axes(products / total, np.sqrt(squares / total))
    return HeldOut([replace(one, scores=one.scores @ axes, leak=one.leak @ axes) for one in classes], axes, loadings)


def _units(group: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which samples of a class to score, and the unit that each is held out with.

    The unit is the sample's group, unless that is large or the only one. Samples that are held out alone have numbers
    from `len(sizes)` up.
    """
    alone = (sizes[group] > _LARGEST_HELD_OUT_GROUP) | (len(sizes) == 1)
    units = np.where(alone, len(sizes) + np.arange(len(group)), group)
    shuffled = np.random.default_rng(0).permutation(len(sizes) + len(group))[units]
    chosen = np.argsort(shuffled, kind="stable")[:_SAMPLES_PER_CLASS]
    return chosen, units[chosen]


def _like_neighbours(sizes: np.ndarray, window: int) -> np.ndarray:
    """For square polygons of these areas: how many copies of a sample its overlapping neighbours amount to."""
    length = max(_CORRELATION_LENGTH * window, 1)
    independent = ((np.sqrt(sizes) + length - 1) / length) ** 2
    return np.divide(sizes - independent, independent - 1, out=np.zeros(len(sizes)), where=sizes > 1)


def _principal_axes(products: np.ndarray, spread: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Axes of unit mean square, from the mean `products` of the kernel sums and the size of each.

    Labels that change no score, such as a constant, are left out.
    """
    spread = np.where(spread > 0, spread, 1)
    squares, vectors = np.linalg.eigh(products / np.outer(spread, spread))
    kept = squares > _RANK_TOLERANCE**2
    if not kept.any():
        raise InputError("All the classes have the same samples: give each class samples of its own.")
    values, vectors = np.sqrt(squares[kept, None]), vectors[:, kept].T
    return (vectors / values / spread).T, vectors * values * spread
