"""Polygons that look like another class, and unlike the other polygons of their own."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..learn.kernels import squared_distances
from ..learn.samples import Samples
from ..learn.student_t import scatter, whitener
from ..polsar.signatures import RESOLUTION
from ..training.train import TrainingResult

_RATIO = 2.5  # how many times farther from its own class than from another a suspect lies
_USUAL = 2.5  # and it must lie within this many usual distances of that other class, or it is merely odd
_NEIGHBOUR_SHARE = 0.2  # of a class, so that a few polygons with the same mistake cannot vouch for each other
_MOST_POLYGONS = 3000


@dataclass(frozen=True)
class Suspect:
    role: str  # "target" or "source"
    feature_id: int
    labelled: str
    looks_like: str
    strength: float  # its distance from its own class, over its distance from the other

    def __str__(self) -> str:
        return f"{self.role.capitalize()} polygon {self.feature_id}: {self.labelled}, but like {self.looks_like}"


def suspects(training: TrainingResult) -> list[Suspect]:
    """The target's come first, and the plainest first. Each polygon is compared with those of its own scene."""
    task, data = training.task, training.data
    found: dict[tuple[str, int], Suspect] = {}  # the parts of one feature are listed once
    for role, labels, samples in (
        ("target", task.target.labels, data.target),
        ("source", task.source.labels, data.source),
    ):
        if labels is None or labels.is_raster:  # the pieces of a label raster have no id to go to
            continue
        polygons = polygon_means(Samples(data.features.signatures(samples.x.T).T, samples.y, samples.groups))
        for row, other, strength in misfits(polygons):
            feature_id, names = int(labels.ids[polygons.groups[row]]), (task.names[polygons.y[row]], task.names[other])
            found.setdefault((role, feature_id), Suspect(role, feature_id, *names, strength))
    return list(found.values())


def polygon_means(samples: Samples) -> Samples:
    groups, first, inverse, sizes = np.unique(samples.groups, True, True, True)
    means = np.column_stack([np.bincount(inverse, column) / sizes for column in samples.x.T])
    return Samples(means, samples.y[first], groups)[np.argsort(-sizes, kind="stable")[:_MOST_POLYGONS]]


def misfits(polygons: Samples) -> list[tuple[int, int, float]]:
    """The row of each suspect, the class that it looks like and its strength, from the strongest down."""
    classes, own = np.unique(polygons.y, return_inverse=True)
    is_testable = np.bincount(own)[own] > 1
    if len(classes) < 2 or not is_testable.any():
        return []
    x = polygons.x @ whitener(_within_classes(polygons)).T
    between = np.sqrt(squared_distances(x, x))
    np.fill_diagonal(between, np.inf)
    members = (np.sort(between[:, own == number], axis=1) for number in range(len(classes)))
    distances = np.column_stack([nearest[:, int(_NEIGHBOUR_SHARE * (nearest.shape[1] - 1))] for nearest in members])
    rows = np.arange(len(x))
    to_own, others = distances[rows, own], distances.argmin(1)
    usual = max(float(np.median(to_own[is_testable])), 1)
    strengths = to_own / np.maximum(distances.min(1), usual / _RATIO)
    odd = rows[is_testable & (others != own) & (strengths >= _RATIO) & (distances.min(1) <= _USUAL * usual)]
    return [(row, classes[others[row]], float(strengths[row])) for row in odd[np.argsort(-strengths[odd])]]


def _within_classes(polygons: Samples) -> np.ndarray:
    """How polygons of one class differ. The farthest are left out, as they may be the mislabelled ones."""
    medians = {number: np.median(polygons.x[polygons.y == number], axis=0) for number in polygons.classes}
    residuals = polygons.x - np.array([medians[number] for number in polygons.y])
    lengths = np.square(residuals).sum(1)
    return scatter(residuals[lengths <= np.quantile(lengths, 0.7)]) + RESOLUTION**2 * np.eye(polygons.x.shape[1])
