"""What one source offers to the target's classes, and how far to trust it."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ...feedback import Feedback
from ..estimator import Samples, Source
from ..students import chance
from .change import CHANGES, SourceClasses, error_directions
from .matching import match_classes
from .placing import Placement, place_classes
from .space import Space
from .vetting import vet

_SAMPLES = 2000
_NOISE_PROOF = 10
_GROUND_ODDS = 3
_PROOF, _PL, _CH = 0, 2, 1
_MIX = 0.5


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
    weight: float  # its trust, less what another offer already says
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
    given = source.samples.thinned(max(_SAMPLES // len(source.samples.classes), 30))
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
    source, placement = prepared.classes, prepared.placement
    numbers = source.samples.classes
    labels, aliases = np.zeros((len(numbers), count)), {}
    if len(target):
        matching = match_classes(source, target, space.scene)
        log_odds = matching.log_odds - _NOISE_PROOF * prepared.label_noise
        if prepared.same_ground is None:
            trust = float(
                chance(log_odds - _PROOF + _PL * (np.log(placement.trust / (1 - placement.trust)) if placement else 0))
            ) * (1 - _CH * matching.change)
        else:
            trust = prepared.same_ground * float(chance(log_odds + _GROUND_ODDS))
        calibrated, worth = matching.calibrated, matching.worth
        if placement:
            calibrated = calibrated + _MIX * (source.off_axes(placement.offsets[:, None])[:, 0] - calibrated)
        labels[:, target.classes] = matching.labels
        aliases = {
            int(own): int(row.argmax())
            for own, row in zip(numbers, labels)
            if own < count and own not in target.classes and trust * row.max() > 0.5
        }
    else:
        offsets = placement.offsets if placement else np.zeros_like(source.means)
        calibrated, worth = source.off_axes(offsets[:, None])[:, 0], source.samples.observations()
        trust = placement.trust if placement else 1 - CHANGES[2]
        trust = trust * (1 - prepared.label_noise) if prepared.same_ground is None else prepared.same_ground
    means = np.repeat(calibrated[:, None], count, 1)
    if len(target):
        means[:, target.classes] = matching.means
    own = (numbers < count) & ~np.isin(numbers, [*target.classes, *aliases])
    labels[own] = np.eye(count)[numbers[own]]
    return Offer(prepared, trust, trust, labels, means, calibrated, worth, aliases)
