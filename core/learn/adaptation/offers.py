"""What one source offers to the target's classes, and how far to trust it."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ...feedback import Feedback
from ..estimator import Source
from ..samples import Samples
from ..student_t import chance
from .change import SourceClasses, error_directions
from .matching import Matching, match_classes
from .placing import Placement, place_classes
from .space import Space
from .vetting import Vetting, vet

_SAMPLES, _LEAST_PER_CLASS = 2000, 30
_WORTHLESS_NOISE = 0.33  # the share of wrong labels at which too many get past the vetting
_HOPELESS = -5  # log odds of a source below which the target's labels cannot vet it
# Prior log odds for a source, before the target's labels are seen.
_PLACEMENT_WEIGHT = 4  # times the log odds of the trust that the unlabelled samples give
_NOISE_WEIGHT = 30  # against it, times its share of wrong labels: what passes the vetting agrees by construction
_TARGET_ODDS = 3  # for samples of the target itself


@dataclass(frozen=True)
class PreparedSource:
    """All that is known of a source before the target's labels are seen."""

    name: str
    samples: Samples  # with right labels and wrong
    vetting: Vetting
    classes: SourceClasses  # from those that seem right
    placement: Placement | None
    # Set if the samples are the target's own, labelled by their place or by a guess: how far to believe those labels.
    label_trust: float | None
    on_same_ground: bool = False


@dataclass(frozen=True)
class Offer:
    prepared: PreparedSource
    source: SourceClasses  # from the labels that seem right, now that the target's are seen
    doubted: int  # the polygons that do not
    trust: float
    labels: np.ndarray  # (source classes, classes of the map): the chance that the one stands for the other
    means: np.ndarray  # (source classes, classes of the map, d): the map class's mean if it does
    shift: np.ndarray  # (d,): how the calibration moves the classes on average
    worth: np.ndarray  # (source classes,): in target observations
    aliases: dict[int, int]

    @property
    def on_same_ground(self) -> bool:
        return self.prepared.on_same_ground

    @property
    def fits_as_it_is(self) -> bool:
        return self.prepared.placement is not None and not self.prepared.placement.moves.any()


def prepare_source(
    source: Source, space: Space, unlabelled: np.ndarray, generators: np.ndarray | None, feedback: Feedback
) -> PreparedSource:
    feedback.check()
    given = source.samples.thinned(max(_SAMPLES // len(source.samples.classes), _LEAST_PER_CLASS))
    samples, by_signal = space.samples(given), source.same_ground is None
    vetting = vet(samples, space) if by_signal else Vetting(samples)
    classes = SourceClasses.of(vetting.sound, space, error_directions(generators, given.means(), space))
    feedback.check()
    placement = place_classes(classes, unlabelled) if len(unlabelled) and by_signal else None
    return PreparedSource(source.name, samples, vetting, classes, placement, source.same_ground, not by_signal)


def make_offer(prepared: PreparedSource, target: Samples, space: Space, count: int) -> Offer:
    source, vetting, numbers = prepared.classes, prepared.vetting, prepared.samples.classes
    matching = match_classes(source, target, space.scene) if len(target) else None
    if matching and prepared.label_trust is None and matching.log_odds > _HOPELESS:
        vetting = _vetted_by_target(prepared, matching, target, space)
        if not np.array_equal(vetting.sound.weights, source.samples.weights):
            source = SourceClasses.of(vetting.sound, space, source.directions)
            # The odds stay those of the first match, since the second is of labels that were chosen to agree.
            matching = replace(match_classes(source, target, space.scene), log_odds=matching.log_odds)
    trust = _trust(prepared, matching, vetting.noise)
    calibrated = matching.calibrated if matching else source.means
    if prepared.placement:
        calibrated = source.means + prepared.placement.moves
    labels, means = np.zeros((len(numbers), count)), np.repeat(calibrated[:, None], count, 1)
    if matching:
        labels[:, target.classes], means[:, target.classes] = matching.labels, matching.means
    is_new = (numbers < count) & ~np.isin(numbers, target.classes)
    is_alias = is_new & (trust * labels.max(1) > 0.5)
    aliases = dict(zip(numbers[is_alias].tolist(), labels[is_alias].argmax(1).tolist()))
    labels[is_new & ~is_alias] = np.eye(count)[numbers[is_new & ~is_alias]]
    worth = matching.worth if matching else source.samples.effective_sizes()
    shift = (calibrated - source.means).mean(0)
    return Offer(prepared, source, vetting.doubted, trust, labels, means, shift, worth, aliases)


def _vetted_by_target(prepared: PreparedSource, matching: Matching, target: Samples, space: Space) -> Vetting:
    """Vet the source again, with each target class as a witness for the source class that stands for it."""
    samples, columns = prepared.samples, np.searchsorted(target.classes, target.y)
    witnesses = replace(target, y=samples.classes[matching.labels.argmax(0)][columns])
    shifts = (matching.calibrated - prepared.classes.means)[np.searchsorted(samples.classes, samples.y)]
    return vet(samples, space, witnesses[(matching.labels.max(0) > 0.5)[columns]], shifts)


def _trust(prepared: PreparedSource, matching: Matching | None, label_noise: float) -> float:
    """The chance that the source says anything of the target, times how much of its classes carries over."""
    if prepared.label_trust is not None:
        return prepared.label_trust * (float(chance(matching.log_odds + _TARGET_ODDS)) if matching else 1)
    placed = prepared.placement.trust if prepared.placement else 0.5
    if matching is None:
        return placed * (1 - label_noise) ** 2 * (prepared.placement.safety if prepared.placement else 1)
    prior = _PLACEMENT_WEIGHT * np.log(placed / (1 - placed)) - _NOISE_WEIGHT * label_noise
    return (
        float(chance(matching.log_odds + prior))
        * (1 - matching.change)
        * max(1 - (label_noise / _WORTHLESS_NOISE) ** 2, 0)
    )
