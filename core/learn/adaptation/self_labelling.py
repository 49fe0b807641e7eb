"""Let each class take in the unlabelled samples near it, so that it learns its true shape in the target."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..brightness import BrightnessOrder
from ..samples import Samples
from ..student_t import StudentClasses, softmax

_ROUNDS = 4
_WORTH = 0.7  # of a class's unlabelled samples, beside its labelled ones
_POOLING = 0.15  # how far each class's covariance is drawn to the common one, which is the identity
_REACH = 3  # the squared distance per dimension at which an unlabelled sample counts a quarter
_ABSENT = 0.15  # of an even share of the unlabelled samples; a class with less seems absent
_FEW = 10  # a class that finds only so many samples gives them half their worth


def self_labelled(
    labelled: Samples,
    unlabelled: np.ndarray,
    scarcity: float,
    credit: np.ndarray,
    order: BrightnessOrder,
    warily: bool = False,
) -> tuple[Samples, StudentClasses]:
    """The labelled samples followed by the unlabelled ones with their likeliest classes, and the classes' clouds.

    All are whitened. `credit` is below one for a class that rests on a distrusted source alone. With `warily`, nothing
    is taken in if a class seems absent: with no label to check a guess, it would take its neighbour's ground.
    """
    size, rows = labelled.x.shape[1], np.arange(len(unlabelled))

    def clouds_of(samples: Samples) -> StudentClasses:
        return StudentClasses.fit(samples, samples.weights, _POOLING * np.eye(size), 1 - _POOLING)

    samples = labelled = replace(labelled, weights=labelled.balanced_weights(labelled.weights) * len(credit))
    clouds = clouds_of(samples)
    priors = np.log(credit)[:, None] + order.scores(unlabelled.T)
    for _ in range(_ROUNDS if len(unlabelled) else 0):
        distances = clouds.distances(unlabelled)
        chances = softmax(clouds.log_densities(distances) + priors)
        guesses = chances.argmax(0)
        least_share = np.bincount(guesses, minlength=len(credit)).min() / len(rows)
        if warily and samples is labelled and least_share < _ABSENT / len(credit):
            break
        nearness = chances[guesses, rows] * (1 + distances[guesses, rows] / (size * _REACH)) ** -2
        worth = _WORTH * scarcity * credit / (np.bincount(guesses, nearness, len(credit)) + _FEW)
        samples = Samples.joined([labelled, Samples(unlabelled, guesses, 0 * guesses, worth[guesses] * nearness)])
        clouds = clouds_of(samples)
    return samples, clouds
