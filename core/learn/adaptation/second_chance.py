"""Use a source of another sensor, whose classes do not resemble the target's under any calibration.

Once placed among the unlabelled samples, they often still cut the target in the right places. So the samples that
they take there are offered in their stead, and the target's labels judge those as they judge any source.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..brightness import BrightnessOrder
from ..samples import Samples
from ..student_t import whitener
from .change import SourceClasses
from .lending import LOW_TRUST
from .offers import Offer, PreparedSource, make_offer
from .self_labelling import self_labelled
from .space import Space
from .vetting import Vetting

_WORTH = 3  # observations that a class's guessed samples are worth at most; half of that if the source has as many


def second_chance(offer: Offer, target: Samples, space: Space, unlabelled: np.ndarray, channels: np.ndarray) -> Offer:
    """The offer itself, unless it is distrusted and the target's labels confirm its guesses for every class."""
    source, placement = offer.prepared.classes, offer.prepared.placement
    own, count = source.samples, len(source.means)
    if offer.trust >= LOW_TRUST or not placement or offer.fits_as_it_is or not np.isin(own.y, target.y).all():
        return offer
    rows, white = np.searchsorted(own.classes, own.y), whitener(source.within)
    placed = replace(own, x=(own.x + placement.moves[rows]) @ white.T, y=rows)
    own_order = BrightnessOrder.fit(placed, channels @ np.linalg.inv(white))
    guessed, _ = self_labelled(placed, unlabelled @ white.T, 1, np.ones(count), own_order)
    guessed = replace(guessed[len(own) :], x=unlabelled)
    # Beyond the brightness of the target's labels, their order overrules a guess.
    order = BrightnessOrder.fit(target, channels).scores(unlabelled.T)
    guessed = guessed[order[np.searchsorted(target.classes, own.classes)[guessed.y], np.arange(len(guessed))] == 0]
    if len(guessed.classes) < count:
        return offer
    worth = _WORTH * own.effective_sizes() / (own.effective_sizes() + _WORTH)
    evidence = guessed.balanced_weights(guessed.weights) * count * worth[guessed.y]
    samples = replace(guessed, y=own.classes[guessed.y], weights=evidence)
    classes = SourceClasses.of(samples, space, source.directions)
    prepared = PreparedSource(offer.prepared.name, samples, Vetting(samples), classes, None, placement.trust)
    second = make_offer(prepared, target, space, offer.labels.shape[1])
    # Any division of the target would match under other names, so only the source's own names count.
    is_confirmed = second.trust > offer.trust and np.diag(second.labels[:, own.classes]).mean() > 0.5
    return replace(second, shift=offer.shift) if is_confirmed else offer
