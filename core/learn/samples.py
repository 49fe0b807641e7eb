"""Labelled, weighted samples."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from .kernels import evenly_by_weight, group_sums


@dataclass(frozen=True)
class Samples:
    """Labelled samples: features x (n, p), class numbers y (n,), and groups (n,) of dependent samples.

    `weights` (n,) give the part of an independent observation that each sample is. By default a group adds up to one.
    """

    x: np.ndarray
    y: np.ndarray
    groups: np.ndarray
    weights: np.ndarray = field(default_factory=lambda: np.zeros(0))

    def __post_init__(self) -> None:
        if len(self.y) and not len(self.weights):
            pairs = self.groups * (self.y.max() + 1) + self.y
            _, members, sizes = np.unique(pairs, return_inverse=True, return_counts=True)
            object.__setattr__(self, "weights", 1 / sizes[members])

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: np.ndarray | slice) -> Samples:
        return Samples(self.x[rows], self.y[rows], self.groups[rows], self.weights[rows])

    @property
    def classes(self) -> np.ndarray:
        return np.unique(self.y)

    @classmethod
    def joined(cls, parts: Sequence[Samples]) -> Samples:
        return cls(*(np.concatenate(arrays) for arrays in zip(*((p.x, p.y, p.groups, p.weights) for p in parts))))

    def balanced_weights(self, shares: np.ndarray | None = None) -> np.ndarray:
        """Weights that sum to one, with an equal share for each class. Within a class they follow `shares`."""
        shares = np.ones(len(self)) if shares is None else shares
        return shares / (np.bincount(self.y, shares)[self.y] * len(self.classes))

    def effective_sizes(self) -> np.ndarray:
        """The effective sample size of each of `classes`: how many independent observations it has."""
        return np.bincount(self.y, self.weights)[self.classes]

    def means(self) -> np.ndarray:
        """One row for each of `classes`."""
        return group_sums(self.weights[:, None] * self.x, self.y)[self.classes] / self.effective_sizes()[:, None]

    def thinned(self, per_class: int) -> Samples:
        """At most so many samples of each class, taken evenly by their weights. Each class keeps its total weight."""
        weights = self.weights.copy()
        for number in self.classes:
            if len(rows := np.flatnonzero(self.y == number)) > per_class:
                total = weights[rows].sum()
                picks = np.bincount(evenly_by_weight(weights[rows] / total, per_class), minlength=len(rows))
                weights[rows] = picks * total / per_class
        return replace(self, weights=weights)[weights > 0]
