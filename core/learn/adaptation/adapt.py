"""Turn the sources, the target's labels and its unlabelled samples into one weighted training set."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...feedback import Feedback
from ..estimator import FitInput, Samples, Source
from ..students import StudentClasses, whitener
from .offers import Offer, make_offer, prepare_source, vetted
from .self_labelling import self_labelled
from .space import Space

_LEAST_LABEL = 0.02
_LEAST_WORTH, _MOST_WORTH = 0.3, 10  # observations that a source class counts for in the shape of its target class
_CARRY = 2
_PLENTY = 20  # observations per class at which the target needs only half the help
_VETTED_FROM = 10  # observations per class; with fewer, a polygon unlike the others is more likely a correction


@dataclass(frozen=True)
class Adaptation:
    """All samples are centred and whitened: a row x becomes `white @ (x - space.centre)`."""

    space: Space
    white: np.ndarray
    kept: np.ndarray  # the classes that stay in the map, which the samples number from 0
    samples: Samples  # their evidence sums to one, and each class has its share of it
    is_source: np.ndarray
    is_guess: np.ndarray  # an unlabelled sample, with the class that it probably has
    clouds: StudentClasses
    unlabelled: np.ndarray
    scarcity: float  # near one while the target has few labels, and near zero once they can speak for themselves
    support: np.ndarray  # the observations behind each class
    offers: Sequence[Offer]
    aliases: dict[int, int]  # each class that left the map, and the target's class that it is another name for

    @property
    def trust(self) -> float:
        return max((offer.trust for offer in self.offers), default=0.0)

    @property
    def has_target_labels(self) -> bool:
        return not (self.is_source | self.is_guess).all()

    def strangeness(self, x: np.ndarray) -> np.ndarray:
        """The squared distance per dimension from each row of features to the nearest class."""
        return self.clouds.distances((x - self.space.centre) @ self.white.T).min(0) / len(self.white)

    def in_feature_space(self) -> Samples:
        """The labelled samples, with the sources' where they are expected in the target."""
        labelled = self.samples[~self.is_guess]
        return replace(labelled, x=labelled.x @ np.linalg.pinv(self.white).T + self.space.centre)


def adapt(data: FitInput, generators: np.ndarray | None, resolution: float | None, feedback: Feedback) -> Adaptation:
    sources = [*([Source("the source", data.source)] if len(data.source) else []), *data.more_sources]
    # Without unlabelled samples the space follows the target's labels, so nothing can be reused.
    memo = data.memo if len(data.unlabelled) and sources else {}
    key = tuple((source.name, source.samples.y.tobytes()) for source in sources)
    if key not in memo:
        labelled = [source.samples for source in sources] or [data.target]
        space = Space.of(_scene_samples(data, sources), labelled, resolution)
        points = space.points(data.unlabelled)
        memo[key] = space, points, [prepare_source(source, space, points, generators, feedback) for source in sources]
    space, unlabelled, prepared = memo[key]

    count, target = data.class_count, space.samples(data.target)
    if len(target) and np.median(target.observations()) >= _VETTED_FROM:
        target = vetted(target, space)[0]
    observations = np.bincount(target.y, target.evidence, count)
    offers = _weighed([make_offer(source, target, space, count) for source in prepared])
    feedback.check()
    if not len(target):
        offers = _by_support(offers)
    lent, aliases = _lent_samples(offers, target, count)
    samples = Samples.joined([target, *lent])
    kept = samples.classes
    samples = replace(samples, y=np.searchsorted(kept, samples.y))

    white = whitener(_within(offers, space.within(target), np.mean(observations[kept] == 0)))
    samples, unlabelled = replace(samples, x=samples.x @ white.T), unlabelled @ white.T
    scarcity = _PLENTY / (_PLENTY + observations[kept].mean())
    credit = np.where(observations > 0, 1, _credit(offers, count) if len(target) else 1)[kept]
    everything, clouds = self_labelled(samples, unlabelled, scarcity, credit)
    rows = np.arange(len(everything))
    shares = (observations[kept] + _PLENTY) / (observations[kept] + _PLENTY).sum()
    return Adaptation(
        space,
        white @ space.axes,
        kept,
        replace(
            everything, evidence=everything.balanced_weights(everything.evidence) * len(kept) * shares[everything.y]
        ),
        (rows >= len(target)) & (rows < len(samples)),
        rows >= len(samples),
        clouds,
        unlabelled,
        scarcity,
        observations[kept] + sum(offer.worth @ offer.labels * offer.weight for offer in offers)[kept]
        if offers
        else observations[kept],
        offers,
        aliases,
    )


def _scene_samples(data: FitInput, sources: Sequence[Source]) -> np.ndarray:
    """Samples that show how the whole target spreads. A few labelled ones cannot, so a source lends its shape."""
    target = data.target.x
    if len(data.unlabelled):
        return data.unlabelled
    if not sources:
        return target
    source = sources[0].samples.x
    return np.vstack([source - source.mean(0) + target.mean(0), target]) if len(target) else source


def _weighed(offers: list[Offer]) -> list[Offer]:
    """The first source speaks once: through the ground that it covers if that holds, or else through its signal."""
    for offer in offers:
        if offer.on_same_ground:
            return [replace(offers[0], weight=offers[0].weight * (1 - offer.trust)), *offers[1:]]
    return offers


def _by_support(offers: list[Offer]) -> list[Offer]:
    """Unlabelled samples cannot show that a class was learnt from too little ground, so such a source counts less."""
    fewest = np.array([offer.source.samples.observations().min() for offer in offers])
    support = np.where([offer.on_same_ground for offer in offers], np.nan, fewest / (fewest + _CARRY))
    shares = np.nan_to_num(support / np.nanmax(support, initial=0), nan=1)
    return [replace(offer, weight=offer.weight * share) for offer, share in zip(offers, shares)]


def _credit(offers: Sequence[Offer], count: int) -> np.ndarray:
    """For each class, the highest trust in a source that has it."""
    credit = np.zeros(count)
    for offer in offers:
        credit = np.maximum(credit, offer.trust * offer.labels.any(0))
    return credit


def _lent_samples(offers: Sequence[Offer], target: Samples, count: int) -> tuple[list[Samples], dict[int, int]]:
    """Each source class, moved to the mean of each class that it stands for. Also gives the aliases."""
    if not offers:
        return [], {}
    is_labelled = np.isin(np.arange(count), target.y)
    strengths = [offer.labels * offer.weight for offer in offers]
    totals = sum(strength.sum(0) for strength in strengths)
    # A class with no target label has nothing else to rest on, however little its sources are trusted.
    scale = np.where(is_labelled, 1, np.maximum(1 / (totals + 1e-300), 1))
    means = np.zeros((count, offers[0].means.shape[2]))
    if len(target):
        means[target.classes] = target.means() * np.maximum(1 - totals[target.classes], 0)[:, None]
    for offer, strength in zip(offers, strengths):
        means += np.einsum("sc,scd->cd", strength, offer.means) * (scale / np.maximum(totals, 1))[:, None]

    aliases = {own: other for offer in offers for own, other in offer.aliases.items()}
    for offer in offers:  # another source may know it as a class of its own
        aliases = {own: other for own, other in aliases.items() if not offer.labels[:, own].any()}
    lent = []
    for offer, strength in zip(offers, strengths):
        source, worth = offer.source.samples, np.clip(offer.worth, _LEAST_WORTH, _MOST_WORTH)
        for row, number in np.argwhere(strength * scale > _LEAST_LABEL):
            members = source[source.y == source.classes[row]]
            evidence = members.evidence * (strength[row, number] * scale[number] * worth[row] / members.evidence.sum())
            moved = members.x - offer.source.means[row] + means[number]
            lent.append(Samples(moved, np.full(len(members), number), members.groups, evidence))
    return lent, aliases


def _within(offers: Sequence[Offer], of_target: np.ndarray, unlabelled_share: float) -> np.ndarray:
    """The covariance within classes: the sources' as far as they are trusted or needed, and otherwise the target's."""
    if not offers:
        return of_target
    weights = np.array([offer.weight for offer in offers]) + 1e-300
    carried = np.array([np.mean(offer.worth / (offer.worth + _CARRY)) for offer in offers])
    reliance = max(min(weights @ carried, 1), unlabelled_share)
    lent = np.tensordot(weights / weights.sum(), [offer.source.within for offer in offers], 1)
    return reliance * lent + (1 - reliance) * of_target
