"""Combine the offers of all sources into samples that are lent to the target's classes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..samples import Samples
from .offers import Offer

LOW_TRUST = 0.3  # below this, a source lends no samples to a class that has others
HIGH_TRUST = 0.75
_LEAST_WORTH, _MOST_WORTH = 0.3, 10  # observations that a source class counts for in the shape of a target class
_HALF_KNOWN = 2  # observations at which a class's mean or shape is half known
_HALF_SEEN = 0.05  # observations at which the overlap half shows a class


@dataclass(frozen=True)
class Loan:
    samples: list[Samples]
    within: np.ndarray  # the sources' covariance within classes
    reliance: float  # how far that covariance holds in the target
    credit: np.ndarray  # for each class of the map, the highest trust in a source that has it
    support: np.ndarray  # for each class of the map, the observations that the sources are worth
    aliases: dict[int, int]  # each class that leaves the map, and the target's class that it is another name for


def lend(offers: Sequence[Offer], target: Samples, count: int) -> Loan:
    """Each source class is moved to the mean of each class that it stands for."""
    weights = _class_weights(offers, len(target) > 0)
    aliases = _aliases(offers, weights)
    stays = ~np.isin(np.arange(count), list(aliases))
    strengths = [offer.labels * weight[:, None] * stays for offer, weight in zip(offers, weights)]
    totals = np.sum([strength.sum(0) for strength in strengths], 0)
    # A class with no target label has nothing else to rest on, however little its sources are trusted.
    scale = np.where(np.isin(np.arange(count), target.y), 1, 1 / np.clip(totals, 1e-300, 1))

    means = np.zeros((count, target.x.shape[1]))
    if len(target):
        means[target.classes] = target.means() * np.maximum(1 - totals[target.classes], 0)[:, None]
    samples = []
    for offer, strength in zip(offers, strengths):
        means += np.einsum("sc,scd->cd", strength, offer.means) * (scale / np.maximum(totals, 1))[:, None]
    for offer, strength in zip(offers, strengths):
        source, worth = offer.source.samples, np.clip(offer.worth, _LEAST_WORTH, _MOST_WORTH)
        for row, number in np.argwhere(strength * scale > min(LOW_TRUST, 1 / (len(offers) + 1))):
            members = source[source.y == source.classes[row]]
            evidence = members.weights * (strength[row, number] * scale[number] * worth[row] / members.weights.sum())
            moved = members.x - offer.source.means[row] + means[number]
            samples.append(Samples(moved, np.full(len(members), number), members.groups, evidence))

    shares = np.array([weight.mean() for weight in weights])
    carried = [np.mean(offer.worth / (offer.worth + _HALF_KNOWN)) for offer in offers]
    return Loan(
        samples,
        np.tensordot(shares / shares.sum(), np.array([offer.source.within for offer in offers]), 1),
        min(float(shares @ carried), 1),
        np.max([offer.trust * offer.labels.any(0) for offer in offers], 0),
        np.sum([offer.worth @ strength for offer, strength in zip(offers, strengths)], 0),
        aliases,
    )


def _class_weights(offers: Sequence[Offer], has_target_labels: bool) -> list[np.ndarray]:
    """For each offer, how much each of its classes counts. That is its trust, with two exceptions."""
    counts = [offer.source.samples.effective_sizes() for offer in offers]
    weights = [np.full(len(count), offer.trust) for offer, count in zip(offers, counts)]
    by_signal = [index for index, offer in enumerate(offers) if not offer.on_same_ground]
    if not has_target_labels:
        # Unlabelled samples cannot show that a class was learnt from too little ground, so such a source counts less.
        known = np.array([counts[index].min() / (counts[index].min() + _HALF_KNOWN) for index in by_signal])
        for index, share in zip(by_signal, known / known.max()):
            weights[index] *= share
    for index, offer in enumerate(offers):
        if offer.on_same_ground:  # the first source speaks once: through the ground that it covers, if that holds
            weights[index] *= (offer.trust >= LOW_TRUST) * counts[index] / (counts[index] + _HALF_SEEN)
            weights[0][np.isin(offers[0].source.samples.classes, offer.source.samples.classes)] *= 1 - weights[index]
    return [weight + 1e-9 for weight in weights]


def _aliases(offers: Sequence[Offer], weights: Sequence[np.ndarray]) -> dict[int, int]:
    """Of all offers that have a class, the one that counts most says whether it is only another name."""
    verdicts = sorted(
        (float(share), int(number), offer.aliases.get(number, -1))
        for offer, weight in zip(offers, weights)
        for number, share in zip(offer.source.samples.classes, weight)
    )
    return {own: other for own, other in {own: other for _, own, other in verdicts}.items() if other >= 0}
