"""Accuracy and area statistics of a confusion matrix."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

Z_95 = 1.96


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
    def _in_reference(self) -> np.ndarray:
        return self.counts.sum(1)

    @property
    def _in_map(self) -> np.ndarray:
        return self.counts.sum(0)[:-1]


@dataclass(frozen=True)
class AreaEstimate:
    """Each class's true share of the classified area, half its 95% interval, and the accuracy over that area."""

    shares: np.ndarray
    margins: np.ndarray
    accuracy: float


def estimate_areas(units: Confusion, mapped_shares: np.ndarray, stratified: bool) -> AreaEstimate | None:
    """The stratified estimator, with the map's classes as strata. None if some stratum has under two sample units.

    A simple random sample that misses a stratum is still good as a single one.
    """
    counts, present = units.counts[:, :-1], mapped_shares > 0
    strata, weights, right = counts[:, present], mapped_shares[present], np.diag(counts)[present]
    if not stratified and strata.sum(0).min(initial=2) < 2:
        strata, weights, right = counts.sum(1, keepdims=True), np.ones(1), np.trace(counts)[None]
    sizes = strata.sum(0)
    if not len(sizes) or sizes.min() < 2:
        return None
    shares = strata / sizes
    variances = (shares * (1 - shares) / (sizes - 1)) @ weights**2
    return AreaEstimate(shares @ weights, Z_95 * np.sqrt(variances), float(weights @ (right / sizes)))


def _ratio(parts: np.ndarray, wholes: np.ndarray) -> np.ndarray:
    return parts / np.where(wholes > 0, wholes, np.nan)
