"""Turn the sources, the target's labels and its unlabelled samples into one weighted training set."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...feedback import Feedback
from ..brightness import BrightnessOrder
from ..estimator import FitInput, Source
from ..samples import Samples
from ..student_t import StudentClasses, whitener
from .lending import HIGH_TRUST, LOW_TRUST, Loan, lend
from .offers import Offer, PreparedSource, make_offer, prepare_source
from .second_chance import second_chance
from .self_labelling import self_labelled
from .space import Space

_LEAST_CREDIT = 0.1
_PER_DIMENSION = 2  # repeated target observations at which the source's covariance counts half
_PLENTY = 20  # observations per class at which the target needs only half the help


@dataclass(frozen=True)
class Adaptation:
    """All samples are centred and whitened: a row x becomes `white @ (x - space.centre)`."""

    space: Space
    white: np.ndarray
    kept: np.ndarray  # the classes that stay in the map, which the samples number from 0
    samples: Samples  # their evidence sums to one, and each class has its share of it
    is_source: np.ndarray
    is_guess: np.ndarray  # an unlabelled sample, with the class that it probably has
    distributions: StudentClasses
    order: BrightnessOrder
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
        return self.distributions.distances((x - self.space.centre) @ self.white.T).min(0) / len(self.white)

    def in_feature_space(self) -> Samples:
        """The labelled samples, with the sources' where they are expected in the target."""
        labelled = self.samples[~self.is_guess]
        return replace(labelled, x=labelled.x @ np.linalg.pinv(self.white).T + self.space.centre)


def adapt(
    data: FitInput, generators: np.ndarray | None, resolution: float | None, channels: np.ndarray, feedback: Feedback
) -> Adaptation:
    """`channels` are the rows that give a sample's log powers, or a row of zeros."""
    space, unlabelled, sources = _prepared(data, generators, resolution, feedback)
    count, target = data.class_count, space.samples(data.target)
    observations, within = np.bincount(target.y, target.weights, count), space.within(target)
    channels = channels @ np.linalg.pinv(space.axes)
    offers = [make_offer(source, target, space, count) for source in sources]
    if len(target):
        offers = [second_chance(offer, target, space, unlabelled, channels) for offer in offers]
    loan = lend(offers, target, count) if offers else Loan([], within, 0, np.zeros(count), np.zeros(count), {})
    feedback.check()

    labelled = Samples.joined([target, *loan.samples])
    kept = labelled.classes
    observations = observations[kept]
    # The target's own covariance takes over once it has a few repeated observations for each dimension.
    need = 1 / (1 + np.maximum(observations - 1, 0).sum() / (_PER_DIMENSION * len(within)))
    reliance = max(loan.reliance * need, float(np.mean(observations == 0)))
    white = whitener(reliance * loan.within + (1 - reliance) * within)
    labelled, unlabelled = (
        replace(labelled, x=labelled.x @ white.T, y=np.searchsorted(kept, labelled.y)),
        unlabelled @ white.T,
    )
    channels, white = channels @ np.linalg.inv(white), white @ space.axes

    scarcity = float(_PLENTY / (_PLENTY + observations.mean()))
    # Beside a class that the target shows, one that rests on a distrusted source must yield.
    credit = np.where((observations > 0) | (len(target) == 0), 1, np.maximum(loan.credit[kept], _LEAST_CREDIT))
    # Only a well-trusted source may widen the range of brightness of a class that the target shows.
    may_widen = (observations == 0) | (loan.credit[kept] >= HIGH_TRUST)
    is_target = np.arange(len(labelled)) < len(target)
    order = BrightnessOrder.fit(labelled[is_target | may_widen[labelled.y]], channels, yields=credit < LOW_TRUST)
    warily = not len(target) and all(offer.fits_as_it_is for offer in offers)
    samples, clouds = self_labelled(labelled, unlabelled, scarcity, credit, order, warily)
    shares = (observations + _PLENTY) * credit
    weights = samples.balanced_weights(samples.weights) * (shares / shares.mean())[samples.y]
    rows = np.arange(len(samples))
    return Adaptation(
        space=space,
        white=white,
        kept=kept,
        samples=replace(samples, weights=weights),
        is_source=(rows >= len(target)) & (rows < len(labelled)),
        is_guess=rows >= len(labelled),
        distributions=clouds,
        order=order,
        unlabelled=unlabelled,
        scarcity=scarcity,
        support=observations + loan.support[kept],
        offers=offers,
        aliases=loan.aliases,
    )


def _prepared(
    data: FitInput, generators: np.ndarray | None, resolution: float | None, feedback: Feedback
) -> tuple[Space, np.ndarray, list[PreparedSource]]:
    """The space, the unlabelled samples in it, and the sources. Fits that differ only in target labels share these."""
    sources = [*([Source("the source", data.source)] if len(data.source) else []), *data.more_sources]
    cache = data.cache if len(data.unlabelled) and sources else {}  # or else the space follows the target's labels
    key = len(data.unlabelled), *((source.name, source.samples.y.tobytes()) for source in sources)
    if key not in cache:
        labelled = [source.samples for source in sources] or [data.target]
        space = Space.of(_scene_samples(data, sources), labelled, resolution)
        points = space.points(data.unlabelled)
        cache[key] = space, points, [prepare_source(source, space, points, generators, feedback) for source in sources]
    return cache[key]


def _scene_samples(data: FitInput, sources: Sequence[Source]) -> np.ndarray:
    """Samples that show how the whole target spreads. A few labelled ones cannot, so a source lends its shape."""
    target = data.target.x
    if len(data.unlabelled):
        return data.unlabelled
    if not sources:
        return target
    source = sources[0].samples.x
    return np.vstack([source - source.mean(0) + target.mean(0), target]) if len(target) else source
