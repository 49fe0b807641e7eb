"""The default method: an LS-SVM on the adapted source and the target, guided by the unlabelled samples."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...feedback import Feedback
from ..adaptation.adapt import Adaptation, adapt
from ..blocks import matmul_blocks
from ..estimator import Estimator, FitInput, Samples
from ..kernels import distance_blocks, evenly_by_weight, k_means, squared_distances
from ..predictor import Predictor, Whitened
from ..solver import solve_primal
from ..students import StudentClasses

_LANDMARKS, _MOST_LANDMARKS = 64, 256
_KERNEL_SCALE = 2  # times the mean squared difference per dimension
_RIDGE = 1e-3
_DENSITY_WEIGHT = 0.05  # of the classes' log densities, beside scores from 0 to 1
_POOLING = 0.15  # how far each class's covariance is drawn to the common one
_ROUNDS = 4
_UNLABELLED_WORTH = 0.45  # beside labels worth one
_PLENTY = 20  # target groups per class at which the ridge and all guidance are halved
_REACH = 3  # the squared distance per dimension at which an unlabelled sample counts a quarter


class TransferLSSVM(Estimator):
    """LS-SVM transfer learning in which the target chooses the labels that the source is trained with.

    `generators` are the distortions expected between the domains (see distortion.py), and `resolution` is the
    least difference in a feature that matters. Without them, both follow from the spread of the data.
    """

    def __init__(self, generators: np.ndarray | None = None, resolution: float | None = None, seed: int = 0) -> None:
        self.generators = generators
        self.resolution = resolution
        self.seed = seed

    def _fit(self, data: FitInput, feedback: Feedback) -> Predictor:
        adapted = adapt(data, self.generators, self.resolution)
        self.trust_, self.diagnostics_, self.samples_ = adapted.trust, adapted.findings, adapted.in_feature_space()
        feedback.advance(0.5)
        return Whitened(adapted.centre, adapted.white, self._fit_adapted(adapted, feedback))

    def _fit_adapted(self, adapted: Adaptation, feedback: Feedback) -> Predictor:
        # With no target label to hold them in place, guessed labels drift.
        rounds = _ROUNDS if len(adapted.unlabelled) and not adapted.is_source.all() else 0
        samples, weights, clouds = _self_labelled(adapted, rounds, feedback)
        rng = np.random.default_rng(self.seed)
        scarcity = _scarcity(adapted)
        count = min(round(_LANDMARKS / scarcity), _MOST_LANDMARKS)
        landmarks, _ = k_means(samples.x[evenly_by_weight(weights, 3000)], count, rng, passes=4)
        scale = _KERNEL_SCALE / samples.x.shape[1]

        def kernel(x: np.ndarray) -> np.ndarray:
            return 1 / np.sqrt(1 + scale * squared_distances(x, landmarks))

        labels = np.eye(len(clouds.means))[samples.y]
        penalty = _RIDGE * scarcity * (kernel(landmarks) + 1e-6 * np.eye(len(landmarks)))
        coefficients, intercepts = solve_primal([(kernel(samples.x), labels, weights)], penalty)
        return LandmarkScores(landmarks, scale, coefficients.T, intercepts, clouds, _DENSITY_WEIGHT * scarcity)


@dataclass(frozen=True)
class LandmarkScores(Predictor):
    """An expansion in the kernel 1 / sqrt(1 + scale |x - z|^2), plus a little of each class's log density."""

    landmarks: np.ndarray  # (m, p)
    scale: float
    coefficients: np.ndarray  # (classes, m)
    intercepts: np.ndarray
    clouds: StudentClasses
    density_weight: float

    def score_blocks(self, blocks: np.ndarray) -> np.ndarray:
        kernel = distance_blocks(blocks, self.landmarks, self.scale, 1)
        np.divide(1, np.sqrt(kernel, out=kernel), out=kernel)
        scores = matmul_blocks(self.coefficients, kernel)
        scores += self.intercepts.astype(np.float32)[:, None]
        scores += self.density_weight * self.clouds.score_blocks(blocks)
        return scores


def _scarcity(adapted: Adaptation) -> float:
    """Near one while the target has few labelled groups, and near zero once they can speak for themselves."""
    groups = len(np.unique(adapted.samples.groups[~adapted.is_source]))
    return _PLENTY / (_PLENTY + groups / len(adapted.samples.classes))


def _self_labelled(adapted: Adaptation, rounds: int, feedback: Feedback) -> tuple[Samples, np.ndarray, StudentClasses]:
    """Let each class take in the unlabelled samples near it, so that it learns its true shape in the target."""
    x = adapted.unlabelled
    size, count = x.shape[1], len(adapted.samples.classes)
    samples, weights = adapted.samples, adapted.weights
    shares, worth = np.bincount(samples.y, weights), _UNLABELLED_WORTH * _scarcity(adapted)
    # A class that rests on a distrusted source keeps only the ground that it fits as it is.
    credit = np.where(np.bincount(samples.y, ~adapted.is_source) > 0, 1, adapted.trust)
    clouds = StudentClasses.fit(samples, weights, _POOLING * np.eye(size), 1 - _POOLING)
    for _ in range(rounds):
        feedback.check()
        distances = clouds.distances(x)
        guesses = clouds.log_densities(distances).argmax(0)
        nearness = (1 + distances[guesses, np.arange(len(x))] / (size * _REACH)) ** -2
        # The 10 keeps a class that found only a few samples from resting on them.
        guessed = (credit * shares)[guesses] * nearness / (np.bincount(guesses, nearness) + 10)[guesses]
        samples = Samples.joined([adapted.samples, Samples(x, guesses, np.zeros_like(guesses))])
        mixed = samples.balanced_weights(np.r_[adapted.weights, worth * guessed])
        weights = mixed * count * shares[samples.y]
        clouds = StudentClasses.fit(samples, weights, _POOLING * np.eye(size), 1 - _POOLING)
    return samples, weights, clouds
