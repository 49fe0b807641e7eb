"""The classes as the paper trains on them: "forest" in the source and "forest" in the target are two classes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ...errors import InputError
from ..estimator import FitInput


@dataclass(frozen=True)
class TrainingClasses:
    """Each training class is a row of the labels: the source's first and then the target's, both in order."""

    x: np.ndarray  # (n, size)
    rows: np.ndarray  # (n,)
    groups: np.ndarray  # (n,)
    numbers: np.ndarray  # the class number of each row
    is_source: np.ndarray  # for each row
    class_count: int

    @classmethod
    def of(cls, data: FitInput, whole_source: bool) -> TrainingClasses:
        """Unless `whole_source`, the source gives only the predicted classes that the target lacks."""
        source, target = data.source, data.target
        if not whole_source:
            source = source[(source.y < data.class_count) & ~np.isin(source.y, target.classes)]
        for name, domain in ("source", source), ("target", target):
            if 1 in np.bincount(domain.y):
                raise InputError(
                    f"A class of the {name} has a single sample, which cannot show how it varies: give it at least two."
                )
        source_rows, target_rows = (np.searchsorted(domain.classes, domain.y) for domain in (source, target))
        numbers = np.concatenate([source.classes, target.classes])
        return cls(
            np.concatenate([source.x, target.x]),
            np.concatenate([source_rows, len(source.classes) + target_rows]),
            np.concatenate([source.groups, target.groups]),
            numbers,
            np.arange(len(numbers)) < len(source.classes),
            data.class_count,
        )

    @property
    def shares(self) -> np.ndarray:
        """Each training class's share of the samples, the paper's c."""
        return np.bincount(self.rows) / len(self.rows)

    @property
    def predicted(self) -> np.ndarray:
        """The row that stands for each predicted class: the target's, if there is one."""
        return np.array([np.flatnonzero(self.numbers == number)[-1] for number in range(self.class_count)])

    def thinned(self, most: int) -> TrainingClasses:
        """With at most this many samples of each class, evenly spaced."""
        members = self.split(np.arange(len(self.rows)))
        kept = np.concatenate([one[np.linspace(0, len(one) - 1, min(len(one), most), dtype=int)] for one in members])
        return replace(self, x=self.x[kept], rows=self.rows[kept], groups=self.groups[kept])

    def split(self, values: np.ndarray) -> Iterator[np.ndarray]:
        return (values[self.rows == row] for row in range(len(self.numbers)))

    def plain_labels(self) -> np.ndarray:
        """(rows, predicted classes): 1 for a class of the same name, -1 for the others, 0 if it is not predicted."""
        numbers = self.numbers[:, None]
        return np.where(numbers == np.arange(self.class_count), 1.0, -1.0) * (numbers < self.class_count)

    def names(self) -> list[dict[str, str | int]]:
        return [
            {"domain": "source" if is_source else "target", "class": int(number)}
            for is_source, number in zip(self.is_source, self.numbers)
        ]
