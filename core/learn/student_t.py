"""Class-conditional Student-t distributions: Gaussian at the centre, with tails that forgive a stray polygon."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..scipy_access import scipy_module
from .blocks import matmul_blocks
from .predictor import Predictor
from .samples import Samples

TAIL = 5  # degrees of freedom


def log_tail(distances: np.ndarray, size: int, tail: float = TAIL) -> np.ndarray:
    """The log density at squared Mahalanobis distances in `size` dimensions, up to its normalisation."""
    return np.log(distances + tail) * (-(tail + size) / 2)


def robust_weights(distances: np.ndarray, size: int) -> np.ndarray:
    """How much a sample at this distance counts when a centre is estimated."""
    return (TAIL + size) / (TAIL + distances)


def softmax(logs: np.ndarray, axis: int = 0) -> np.ndarray:
    return scipy_module("special").softmax(logs, axis)


def log_sum_exp(logs: np.ndarray) -> np.ndarray:
    """Over the first axis."""
    return scipy_module("special").logsumexp(logs, 0)


def shrunk(covariance: np.ndarray, amount: float) -> np.ndarray:
    """The covariance moved toward a sphere of its own size. It is invertible even for constant data."""
    size = len(covariance)
    return (1 - amount) * covariance + (amount * np.trace(covariance) / size + 1e-12) * np.eye(size)


def whitener(covariance: np.ndarray) -> np.ndarray:
    """A matrix A with A C A' = I. Works on stacks."""
    return np.linalg.inv(np.linalg.cholesky(covariance))


def scatter(x: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    return np.atleast_2d(np.cov(x.T, aweights=weights, bias=True))


def class_moments(samples: Samples, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The effective size (k,), mean (k, d) and covariance (k, d, d) of each class. They are zero if it is absent."""
    size = samples.x.shape[1]
    means, scatters = np.zeros((count, size)), np.zeros((count, size, size))
    for number in samples.classes:
        own = samples[samples.y == number]
        means[number], scatters[number] = np.average(own.x, 0, own.weights), scatter(own.x, own.weights)
    return np.bincount(samples.y, samples.weights, count), means, scatters


@dataclass(frozen=True)
class StudentClasses(Predictor):
    """Its scores are log densities."""

    means: np.ndarray  # (classes, p)
    whiteners: np.ndarray  # (classes, p, p)
    tail: float = TAIL

    @classmethod
    def fit(cls, samples: Samples, floor: np.ndarray) -> StudentClasses:
        """Each covariance is the class's own plus `floor`."""
        _, means, scatters = class_moments(samples, samples.y.max() + 1)
        return cls(means, whitener(scatters + floor))

    def distances(self, x: np.ndarray) -> np.ndarray:
        """Squared Mahalanobis distances (classes, n) of rows x (n, p)."""
        return np.array([np.square(white @ (x - mean).T).sum(0) for mean, white in zip(self.means, self.whiteners)])

    def probabilities(self, x: np.ndarray, odds: np.ndarray | float = 1) -> np.ndarray:
        """As (classes, n), for rows x (n, p) and the prior odds of the classes."""
        return softmax(self.log_densities(self.distances(x)) + np.log(odds).reshape(-1, 1))

    def distance_blocks(self, blocks: np.ndarray) -> np.ndarray:
        """The same as (b, classes, n) for features (b, p, n), from the products x_i x_j that all classes share."""
        count, size, width = blocks.shape
        x = np.ascontiguousarray(blocks.swapaxes(0, 1))
        products, end = np.empty((self._forms.shape[1], count, width), blocks.dtype), 0
        for i in range(size):
            start, end = end, end + size - i + 1
            np.multiply(x[i:], x[i], out=products[start : end - 1])
            products[end - 1] = x[i]
        products[-1] = 1
        return np.abs(matmul_blocks(self._forms, products.swapaxes(0, 1)))  # rounding can take a zero below itself

    @cached_property
    def _forms(self) -> np.ndarray:
        """Each class's distance as a quadratic form in [x, 1], by the rows of its upper triangle."""
        affine = np.concatenate([self.whiteners, -self.whiteners @ self.means[..., None]], axis=2)
        rows, columns = np.triu_indices(affine.shape[2])
        return (affine.swapaxes(1, 2) @ affine)[:, rows, columns] * np.where(rows == columns, 1, 2)

    def log_densities(self, distances: np.ndarray) -> np.ndarray:
        norms = np.log(np.einsum("cii->ci", self.whiteners)).sum(1, keepdims=True)  # they are triangular
        return log_tail(distances, self.means.shape[1], self.tail) + norms.astype(distances.dtype)

    def score_blocks(self, blocks: np.ndarray) -> np.ndarray:
        return self.log_densities(self.distance_blocks(blocks))
