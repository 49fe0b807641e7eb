"""Accuracy statistics of a confusion matrix."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Confusion:
    """Rows are the reference's classes and columns the map's, with one more for the unclassified, which are errors.

    A figure is NaN where it has nothing to count.
    """

    counts: np.ndarray

    @classmethod
    def of(cls, truth: np.ndarray, predicted: np.ndarray, classes: int, weights: np.ndarray | None = None) -> Confusion:
        return cls(
            np.bincount(truth * (classes + 1) + predicted, weights, classes * (classes + 1)).reshape(classes, -1)
        )

    @property
    def overall(self) -> float:
        return float(np.trace(self.counts) / self.counts.sum())

    @property
    def balanced(self) -> float:
        return float(np.nanmean(self.producers))

    @property
    def kappa(self) -> float:
        chance = (self._in_reference / self.counts.sum()) @ (self._in_map / self.counts.sum())
        return float((self.overall - chance) / (1 - chance)) if chance < 1 else float("nan")

    @property
    def summary(self) -> str:
        """Kappa is left out where it is undefined, which is when map and reference are all of one class."""
        kappa = "" if np.isnan(self.kappa) else f", kappa {self.kappa:.3f}"
        return f"Overall accuracy {self.overall:.1%}, balanced accuracy {self.balanced:.1%}{kappa}"

    @property
    def coverage(self) -> float:
        return float(self._in_map.sum() / self.counts.sum())

    @property
    def producers(self) -> np.ndarray:
        return _ratio(np.diag(self.counts), self._in_reference)

    @property
    def users(self) -> np.ndarray:
        return _ratio(np.diag(self.counts), self._in_map)

    @property
    def f1(self) -> np.ndarray:
        return _ratio(2 * np.diag(self.counts), self._in_reference + self._in_map)

    @property
    def mean_f1(self) -> float:
        """Over the classes of the reference."""
        return float(self.f1[self._in_reference > 0].mean())

    @property
    def _in_reference(self) -> np.ndarray:
        return self.counts.sum(1)

    @property
    def _in_map(self) -> np.ndarray:
        return self.counts.sum(0)[:-1]


def _ratio(parts: np.ndarray, wholes: np.ndarray) -> np.ndarray:
    return parts / np.where(wholes > 0, wholes, np.nan)
