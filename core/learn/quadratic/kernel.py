"""What the estimator needs of a kernel of degree two, and of the predictor that it gives.

Samples are scaled so that tau = 2, and u(x) = |x|^2 / p - 1. A kernel leaves out the terms that depend on only
one of its two samples. The multipliers (alphas) sum to zero, so those terms would only move the intercept.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from ..predictor import Predictor
from .scaling import Scaling


@dataclass(frozen=True)
class KernelPredictor(Scaling, Predictor):
    """Scores `mixing @ g + offsets`, where g holds kernel sums. k classes need only k - 1 sums."""

    mixing: np.ndarray  # (classes, sums)
    offsets: np.ndarray  # (classes,)

    def score_blocks(self, blocks: np.ndarray) -> np.ndarray:
        mixing, offsets = self.mixing.astype(blocks.dtype), self.offsets.astype(blocks.dtype)
        return mixing @ self.kernel_sums(blocks) + offsets[:, None]

    @abstractmethod
    def kernel_sums(self, blocks: np.ndarray) -> np.ndarray:
        """sum_j alpha_j k(x, x_j), as (b, sums, n) for features (b, p, n) and in their precision."""


class Kernel(ABC):
    """Samples are rows: x is (n, size) and z is (m, size)."""

    compression = 0.0  # for the `Scaling` of its samples

    @abstractmethod
    def dimension(self, size: int) -> int:
        """The paper's p, for samples of this size."""

    @abstractmethod
    def power(self, x: np.ndarray) -> np.ndarray:
        """|x|^2 / p."""

    @abstractmethod
    def tau(self, x: np.ndarray) -> float: ...

    @abstractmethod
    def amplified(self, x: np.ndarray, factor: np.ndarray) -> np.ndarray:
        """The samples with their power multiplied by `factor` (n,)."""

    @abstractmethod
    def second_moments(self, x: np.ndarray) -> tuple[np.ndarray, float]:
        """The sum of x x' as a vector, and the sum of the squared norms of its terms."""

    @abstractmethod
    def matrix(self, x: np.ndarray, z: np.ndarray) -> np.ndarray: ...

    def indefiniteness(self, x: np.ndarray) -> float:
        """A bound on how far the eigenvalues of K / n lie below zero."""
        return 0.0

    @abstractmethod
    def feature_count(self, size: int) -> int: ...

    @abstractmethod
    def features(self, x: np.ndarray) -> np.ndarray:
        """The finite feature map: `matrix(x, z)` is `features(x) @ inverse(penalty) @ features(z).T`."""

    @abstractmethod
    def penalty(self, size: int) -> np.ndarray: ...

    @abstractmethod
    def fold(self, x: np.ndarray, alphas: np.ndarray) -> np.ndarray:
        """The coefficients of sum_j alpha_j k(., x_j) for each column of alphas. They add up over batches."""

    @abstractmethod
    def predictor(
        self, folded: np.ndarray, scaling: Scaling, mixing: np.ndarray, offsets: np.ndarray
    ) -> KernelPredictor: ...
