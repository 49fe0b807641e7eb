"""Classes as Student-t clouds: Gaussian at the centre, with tails that forgive a stray polygon."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .estimator import Domain
from .kernels import with_ones
from .predictor import Predictor

TAIL = 5  # degrees of freedom


def log_tail(distances: np.ndarray, size: int) -> np.ndarray:
    """The log density at squared Mahalanobis distances in `size` dimensions, up to its normalisation."""
    return np.log(distances + TAIL) * (-(TAIL + size) / 2)


def robust_weights(distances: np.ndarray, size: int) -> np.ndarray:
    """How much a sample at this distance counts when a centre is estimated."""
    return (TAIL + size) / (TAIL + distances)


def shrunk(covariance: np.ndarray, amount: float) -> np.ndarray:
    """The covariance moved toward a sphere of its own size. It is invertible even for constant data."""
    size = len(covariance)
    return (1 - amount) * covariance + (amount * np.trace(covariance) / size + 1e-12) * np.eye(size)


def whitener(covariance: np.ndarray) -> np.ndarray:
    """A matrix A with A C A' = I. Works on stacks."""
    return np.linalg.inv(np.linalg.cholesky(covariance))


def scatter(x: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    return np.atleast_2d(np.cov(x.T, aweights=weights, bias=True))


def class_scatters(samples: Domain) -> np.ndarray:
    return np.array([scatter(samples.x[samples.y == number]) for number in samples.classes])


@dataclass(frozen=True)
class StudentClasses(Predictor):
    """Its scores are log densities."""

    means: np.ndarray  # (classes, p)
    whiteners: np.ndarray  # (classes, p, p)

    @classmethod
    def fit(cls, samples: Domain, weights: np.ndarray, floor: np.ndarray, kept: float = 1) -> StudentClasses:
        """Each covariance is `kept` times the class's own, plus `floor`."""
        members = [samples.y == number for number in samples.classes]
        means = np.array([np.average(samples.x[rows], 0, weights[rows]) for rows in members])
        scatters = np.array([scatter(samples.x[rows], weights[rows]) for rows in members])
        return cls(means, whitener(kept * scatters + floor))

    @cached_property
    def _affine(self) -> np.ndarray:
        """All classes' whitening of [x, 1], as one matrix."""
        return np.vstack(np.concatenate([self.whiteners, -self.whiteners @ self.means[..., None]], axis=2))

    def distance_blocks(self, blocks: np.ndarray) -> np.ndarray:
        """Squared Mahalanobis distances (b, classes, n) of features (b, p, n)."""
        count, size = self.means.shape
        whitened = self._affine.astype(blocks.dtype) @ with_ones(blocks, 1)
        whitened = whitened.reshape(len(blocks), count, size, -1)
        return np.einsum("bcpn,bcpn->bcn", whitened, whitened)

    def distances(self, x: np.ndarray) -> np.ndarray:
        """The same, as (classes, n) for rows x (n, p)."""
        return self.distance_blocks(x.T[None])[0]

    def log_densities(self, distances: np.ndarray) -> np.ndarray:
        norms = np.log(np.einsum("cii->ci", self.whiteners)).sum(1, keepdims=True)  # they are triangular
        return log_tail(distances, self.means.shape[1]) + norms.astype(distances.dtype)

    def score_blocks(self, blocks: np.ndarray) -> np.ndarray:
        return self.log_densities(self.distance_blocks(blocks))
