"""How unlike one set of samples another is. A change in the shares of known things does not count."""

from __future__ import annotations

from dataclasses import dataclass
from math import ceil

import numpy as np

from .kernels import k_means, squared_distances
from .student_t import scatter, shrunk, whitener

_CENTRES = 96
_COVERED = 0.9


@dataclass(frozen=True)
class Sketch:
    """Balls of one size that cover most of a set of samples."""

    white: np.ndarray
    centres: np.ndarray
    reach: float  # the squared radius

    @classmethod
    def of(cls, x: np.ndarray) -> Sketch:
        centres, _ = k_means(x, min(_CENTRES, len(x) // 20 + 1), np.random.default_rng(0), passes=4)
        white = whitener(shrunk(scatter(x - centres[squared_distances(x, centres).argmin(1)]), 0.05))
        centres = centres @ white.T
        distances = np.sort(squared_distances(x @ white.T, centres).min(1))
        return cls(white, centres, float(distances[ceil(_COVERED * (len(x) - 1))]))

    @property
    def points(self) -> np.ndarray:
        """The centres, in the units of the samples."""
        return self.centres @ np.linalg.pinv(self.white.T)

    def drift(self, x: np.ndarray) -> float:
        """From 0, if as many samples are covered as of the sketched set, to 1, if none is."""
        covered = squared_distances(x @ self.white.T, self.centres).min(1) <= self.reach * (1 + 1e-6) + 1e-6
        return max(1 - float(covered.mean()) / _COVERED, 0.0)
