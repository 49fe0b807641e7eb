"""A reference, and whether it can measure a map's accuracy."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from ..errors import InputError
from ..io.labels.classes import class_key
from ..io.labels.labelled import LabelLayer, Labels
from ..io.labels.polygons import Polygons
from ..io.labels.renaming import Renaming
from ..io.labels.runs import PixelRuns
from ..io.rasters.class_map import ClassMap
from .estimates import LEAST_PER_STRATUM
from .sample import Design

SAMPLINGS = "purposive", "random", "stratified"

_LEAST_ON_MAP = 0.95  # of the answered points of a sample


@dataclass(frozen=True)
class Reference:
    """`sampling` says how it was chosen, unless its points carry their `design`. `renaming` is CLASS_MAP."""

    layer: LabelLayer
    sampling: str | None = None
    design: Design | None = None
    renaming: Renaming = field(default_factory=Renaming)

    def __post_init__(self) -> None:
        if self.sampling not in (None, *SAMPLINGS):
            raise InputError(f"SAMPLING is '{self.sampling}': use one of {', '.join(SAMPLINGS)}.")

    @property
    def is_sample(self) -> bool:
        return self.design is not None or self.sampling in ("random", "stratified")


def caveat_of(
    class_map: ClassMap, reference: Reference, labels: Labels | None, mapped: Counter, under: np.ndarray
) -> str:
    """Why the reference cannot measure the map's accuracy, if it cannot."""
    if (
        labels
        and class_map.training
        and _overlaps_training(labels, class_map.training, mapped, under, reference.is_sample)
    ):
        return "The reference overlaps the training labels, so this is agreement with them, and flatters the map."
    if labels is None:
        return "This is agreement with another map, which is no sample, so it has no interval."
    if not reference.is_sample:
        return "This is agreement with a reference that is no random sample, so it is not the accuracy of the map."
    if reference.design and isinstance(reference.layer, Polygons):
        answered = sum(class_key(value) is not None for value in reference.layer.values)
        if len(labels.classes) < _LEAST_ON_MAP * answered:
            return "The map covers only a part of the ground that was sampled: draw a sample of this map."
    return ""


def _overlaps_training(
    labels: Labels, training: PixelRuns, mapped: Counter, under: np.ndarray, is_sample: bool
) -> bool:
    """A random sample meets the training labels as often as they cover its classes, which does no harm."""
    runs = labels.runs
    observed = len(np.unique(runs.owners[training.contains((runs.starts + runs.stops - 1) // 2)]))
    covered = {code: training.lengths[training.owners == code].sum() / pixels for code, pixels in mapped.items()}
    expected = sum(covered.get(code, 0) for code in under[1].tolist())
    return observed > (expected + 3 * expected**0.5 + 1 if is_sample else 0)


def strata_of(
    reference: Reference, labels: Labels, units: np.ndarray, columns: np.ndarray, sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray] | None:
    """The stratum of each row of the tally, or -1, and each stratum's share of the area."""
    if reference.design and isinstance(reference.layer, Polygons):
        ids = reference.layer.ids if len(reference.layer.ids) else range(len(reference.layer.values))
        stratum_of = dict(zip(ids, reference.design.strata))
        return np.array([stratum_of[feature] for feature in labels.ids[units].tolist()]), reference.design.shares
    if not sizes.any():
        return None
    strata = np.r_[np.where(sizes > 0, np.cumsum(sizes > 0) - 1, -1), -1][columns]
    answered = np.bincount(strata[strata >= 0], minlength=np.count_nonzero(sizes))
    if reference.sampling == "random" and answered.min() < LEAST_PER_STRATUM:  # it is still good as one stratum
        return np.minimum(strata, 0), np.ones(1)
    return strata, sizes[sizes > 0] / sizes.sum()
