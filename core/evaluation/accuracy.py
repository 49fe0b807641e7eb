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


def estimate_areas(
    confusion: Confusion, units: np.ndarray, mapped_shares: np.ndarray, stratified: bool
) -> AreaEstimate | None:
    """The stratified estimator, with the map's classes as strata. None if some stratum has under two sample units.

    `units` (n, classes) count each unit's pixels in each stratum. A unit is one sample, or less if it is smaller than
    the others. A simple random sample that misses a stratum is still good as a single one.
    """
    counts, present = confusion.counts[:, :-1], mapped_shares > 0
    strata, weights, right = counts[:, present], mapped_shares[present], np.diag(counts)[present]
    units = units[:, present]
    if not stratified and np.count_nonzero(units, axis=0).min() < 2:
        strata, units = strata.sum(1, keepdims=True), units.sum(1, keepdims=True)
        weights, right = np.ones(1), right.sum(keepdims=True)
    if np.count_nonzero(units, axis=0).min() < 2:
        return None
    pixels = strata.sum(0)
    shares, samples = strata / pixels, 1 / np.square(units / pixels).sum(0)
    variances = (shares * (1 - shares) / (samples - 1)) @ weights**2
    return AreaEstimate(shares @ weights, Z_95 * np.sqrt(variances), float(weights @ (right / pixels)))


def _ratio(parts: np.ndarray, wholes: np.ndarray) -> np.ndarray:
    return parts / np.where(wholes > 0, wholes, np.nan)
