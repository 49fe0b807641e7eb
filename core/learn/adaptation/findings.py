"""What the adaptation found, in an analyst's words."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from ...polsar.modes import Mode
from ...polsar.signatures import gains_in_decibels
from ...wording import counted
from ..findings import Findings, SourceLabels
from .adapt import Adaptation
from .lending import HIGH_TRUST, LOW_TRUST
from .offers import Offer


def diagnostics(adapted: Adaptation) -> dict[str, Any]:
    if not adapted.offers:
        return {}
    offer = _leading(adapted)
    return {
        "source_labels": (offer.trust * offer.labels[:, adapted.kept]).tolist(),
        "shift": _shift(adapted, adapted.offers[0]).tolist(),
        "doubted_groups": adapted.offers[0].doubted,
    }


def describe(adapted: Adaptation, names: Sequence[str], mode: Mode | None) -> Findings:
    if not adapted.offers:
        return Findings("there is no source")
    offer = _leading(adapted)
    trusts = {each.prepared.name: each.trust for each in adapted.offers if not each.on_same_ground}
    if ground := next((each for each in adapted.offers if each.on_same_ground), None):
        trusts[adapted.offers[0].prepared.name] = max(ground.trust, adapted.offers[0].trust)
    each_trust = [f"Trust in {name}: {trust:.0%}." for name, trust in trusts.items()]
    return Findings(
        _meaning(adapted),
        [*(each_trust if len(trusts) > 1 else ()), *_sentences(adapted, offer, names, mode)],
        source_labels=SourceLabels(
            [names[number] for number in offer.source.samples.classes], offer.trust * offer.labels[:, adapted.kept]
        ),
    )


def _leading(adapted: Adaptation) -> Offer:
    return max(adapted.offers, key=lambda offer: offer.trust)


def _shift(adapted: Adaptation, offer: Offer) -> np.ndarray:
    return np.linalg.pinv(adapted.space.axes) @ offer.shift


def _meaning(adapted: Adaptation) -> str:
    if adapted.trust > HIGH_TRUST:
        if _leading(adapted).on_same_ground:
            return "it covers the same ground, so its polygons and its map label the target"
        return "its classes agree with the target's" if adapted.has_target_labels else "its classes fit the target"
    if adapted.trust > LOW_TRUST:
        if adapted.has_target_labels:
            return "its classes agree with the target's only in part, so it counts less"
        return "its classes fit the target only in part"
    if adapted.has_target_labels:
        return "its classes do not look like the target's, so it counts for little"
    return "its classes fit the target badly"


def _sentences(adapted: Adaptation, offer: Offer, names: Sequence[str], mode: Mode | None) -> Iterator[str]:
    def listed(numbers: Iterable[int]) -> str:
        return ", ".join(names[number] for number in numbers)

    for own, other in adapted.aliases.items():
        yield f"The source's '{names[own]}' is the target's '{names[other]}' under another name: both are one class."
    labelled = adapted.kept[adapted.samples.y[~adapted.is_source & ~adapted.is_guess]]
    if offer.trust <= LOW_TRUST:
        if len(labelled) and len(alone := np.setdiff1d(adapted.kept, labelled)):
            yield f"Doubt the classes that rest on it alone ({listed(alone)}): draw them, or set CLASSES=target."
        return
    numbers, strengths = offer.source.samples.classes, offer.labels.max(1)
    if len(labelled):
        worth = np.median(offer.trust * strengths * offer.worth)
        yield f"A class of the source is typically worth {worth:.1f} target polygons."
    if offer.prepared.label_trust is not None and not offer.on_same_ground:
        yield "The source is unlike the target, so it only lends the way in which it divides the target's own pixels."
    elif mode and not offer.on_same_ground:
        gains = gains_in_decibels(_shift(adapted, offer), mode)
        if np.abs(gains).max() > 0.2:
            changes = ", ".join(f"{channel} {gain:+.1f} dB" for channel, gain in zip(mode.channels, gains))
            yield f"The source was calibrated to the target: {changes}."
    renamed = [
        f"{names[own]} as {names[used]}"
        for own, used, strength in zip(numbers, offer.labels.argmax(1), strengths)
        if own != used and strength > 0.5 and own not in adapted.aliases
    ]
    if renamed:
        yield f"Some source classes look like target classes of another name, and were used so: {', '.join(renamed)}."
    if offer.doubted:
        yield f"Set aside as probably mislabelled: {counted(offer.doubted, 'source polygon')}."
    if len(unused := numbers[strengths < 0.2]):
        yield f"These source classes match no target class, and were set aside: {listed(unused)}."
