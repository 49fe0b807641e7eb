"""What one source offers to the target's classes, and how far to trust it."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ...feedback import Feedback
from ..estimator import Samples, Source
from ..students import chance
from .change import SourceClasses, error_directions
from .matching import Matching, match_classes
from .placing import Placement, place_classes
from .space import Space
from .vetting import vet

_SAMPLES, _LEAST_PER_CLASS = 2000, 30
# Prior log odds for a source, before the target's labels are seen.
_PLACEMENT_WEIGHT = 2  # times the log odds of the trust that the unlabelled samples give
_NOISE_WEIGHT = 10  # against it, times its share of wrong labels: what passes the vetting agrees by construction
_GROUND_ODDS = 3  # for labels that were read on the target itself


@dataclass(frozen=True)
class PreparedSource:
    """All that is known of a source before the target's labels are seen."""

    name: str
    classes: SourceClasses
    placement: Placement | None
    same_ground: float | None
    label_noise: float
    doubted: dict[int, int]  # the groups that seem mislabelled, and the class that each looks like


@dataclass(frozen=True)
class Offer:
    prepared: PreparedSource
    trust: float
    labels: np.ndarray  # (source classes, classes of the map): the chance that the one stands for the other
    means: np.ndarray  # (source classes, classes of the map, d): the map class's mean if it does
    calibrated: np.ndarray  # (source classes, d): where each would lie without a target label of its own
    worth: np.ndarray  # (source classes,): in target observations
    aliases: dict[int, int]

    @property
    def source(self) -> SourceClasses:
        return self.prepared.classes

    @property
    def on_same_ground(self) -> bool:
        return self.prepared.same_ground is not None


def prepare_source(
    source: Source, space: Space, unlabelled: np.ndarray, generators: np.ndarray | None, feedback: Feedback
) -> PreparedSource:
    feedback.check()
    given = source.samples.thinned(max(_SAMPLES // len(source.samples.classes), _LEAST_PER_CLASS))
    samples, noise, doubted = space.samples(given), 0.0, dict[int, int]()
    if source.same_ground is None:
        samples, noise, doubted = vetted(samples, space)
    classes = SourceClasses.of(samples, space, error_directions(generators, given.means(), space))
    feedback.check()
    placement = place_classes(classes, unlabelled) if len(unlabelled) and source.same_ground is None else None
    return PreparedSource(source.name, classes, placement, source.same_ground, noise, doubted)


def vetted(samples: Samples, space: Space) -> tuple[Samples, float, dict[int, int]]:
    """The samples with less evidence where their label seems wrong, the share of wrong labels, and those groups."""
    vetting = vet(samples, space.within(samples))
    evidence = samples.evidence * np.maximum(vetting.soundness, 1e-3)
    doubted = np.flatnonzero(np.bincount(samples.groups, evidence - samples.evidence / 2) < 0)
    looks_like = {
        int(group): int(np.bincount(vetting.likeliest[samples.groups == group]).argmax()) for group in doubted
    }
    return replace(samples, evidence=evidence), vetting.noise, looks_like


def make_offer(prepared: PreparedSource, target: Samples, space: Space, count: int) -> Offer:
    source, numbers = prepared.classes, prepared.classes.samples.classes
    matching = match_classes(source, target, space.scene) if len(target) else None
    trust = _trust(prepared, matching)
    calibrated = prepared.placement.means if prepared.placement else matching.calibrated if matching else source.means
    labels, means = np.zeros((len(numbers), count)), np.repeat(calibrated[:, None], count, 1)
    if matching:
        labels[:, target.classes], means[:, target.classes] = matching.labels, matching.means
    is_new = (numbers < count) & ~np.isin(numbers, target.classes)
    is_alias = is_new & (trust * labels.max(1) > 0.5)
    aliases = dict(zip(numbers[is_alias].tolist(), labels[is_alias].argmax(1).tolist()))
    labels[is_new & ~is_alias] = np.eye(count)[numbers[is_new & ~is_alias]]
    worth = matching.worth if matching else source.samples.observations()
    return Offer(prepared, trust, labels, means, calibrated, worth, aliases)


def _trust(prepared: PreparedSource, matching: Matching | None) -> float:
    """The chance that the source says anything of the target, times how much of its classes carries over."""
    if prepared.same_ground is not None:
        return prepared.same_ground * (float(chance(matching.log_odds + _GROUND_ODDS)) if matching else 1)
    placed = prepared.placement.trust if prepared.placement else 0.5
    if matching is None:
        return placed * (1 - prepared.label_noise)
    prior = _PLACEMENT_WEIGHT * np.log(placed / (1 - placed)) - _NOISE_WEIGHT * prepared.label_noise
    return float(chance(matching.log_odds + prior)) * (1 - matching.change)
