"""Move the source onto the target, relabel and weight it, and find the metric in which to compare samples."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..estimator import FitInput, Samples
from ..students import class_scatters, scatter, shrunk, whitener
from .distortion import amounts_without_labels, distorted, plain_shifts
from .matching import Matching, match_classes
from .vetting import soundness

_BEARABLE_NOISE = 0.3  # the share of wrong source labels at which the trust is halved
_EVEN_GROUPS = 20  # classes weigh as their target groups plus this, so equally until they have many
_SOURCE_WORTH = 1.5  # target groups that a fully trusted source class is worth
_PRIOR_WORTH = 6  # groups that the guess at the within-class covariance is worth
_SCENE_SHARE = 0.05  # that guess, as a share of the whole target's covariance
_LEAST_LABEL = 0.05


@dataclass(frozen=True)
class Adaptation:
    """All samples are centred and whitened: a row x becomes `white @ (x - centre)`."""

    centre: np.ndarray
    white: np.ndarray
    samples: Samples  # a source sample appears once for each class that it stands for
    weights: np.ndarray  # they sum to one, and each class has its share
    is_source: np.ndarray
    unlabelled: np.ndarray
    trust: float
    findings: dict[str, Any]

    def in_feature_space(self) -> Samples:
        return replace(self.samples, x=self.samples.x @ np.linalg.inv(self.white).T + self.centre)


def guessed_within(everything: np.ndarray, resolution: float | None) -> np.ndarray:
    """How a class may vary, before any label is seen: a little in all directions, and more as the scene does."""
    whole = scatter(everything)
    if resolution is None:
        return _SCENE_SHARE * (whole + shrunk(whole, 1))
    return _SCENE_SHARE * whole + resolution**2 * np.eye(len(whole))


def adapt(data: FitInput, generators: np.ndarray | None, resolution: float | None) -> Adaptation:
    target, count = data.target, data.class_count
    everything = _target_cloud(data)
    guess = guessed_within(everything, resolution)
    groups = np.zeros(count)
    groups[target.classes] = target.group_counts()
    target_share = groups / (groups + _SOURCE_WORTH)
    parts = [(target, target.balanced_weights() * len(target.classes) * target_share[target.y])]
    within, trust, findings = _within(target, guess), 0.0, {}

    if len(data.source):
        generators = plain_shifts(everything) if generators is None else generators
        # Classes that only the source knows keep their names, and must be used however little it is trusted.
        numbers = data.source.classes
        alone = (numbers < count) & ~np.isin(numbers, target.classes)
        source, kept, trust = data.source, np.ones(len(data.source), bool), 1.0
        labels = np.zeros((len(numbers), count))
        labels[alone, numbers[alone]] = 1
        moves = np.zeros((*labels.shape, len(guess)))
        if alone.any() and len(data.unlabelled):
            source = distorted(source, generators, amounts_without_labels(source, data.unlabelled, generators))
        if len(target) and not alone.all():
            rows = np.isin(source.y, numbers[~alone])
            matching, kept[rows] = _vetted_matching(source[rows], target, everything, generators, guess, within)
            pairs = np.ix_(np.isin(numbers, source.y[rows & kept]), target.classes)
            trust, labels[pairs], moves[pairs] = matching.trust, matching.labels, matching.moves
            source = distorted(source, generators, matching.amounts)
        findings = {
            "source_labels": labels.tolist(),
            "shift": (source.x - data.source.x).mean(0).tolist(),
            "doubted_groups": len(np.unique(source.groups[~kept])),
        }
        source = source[kept]
        for row, number in np.argwhere(labels > _LEAST_LABEL):
            members = source[source.y == numbers[row]]
            weight = labels[row, number] * (1 - target_share[number]) / len(members)
            moved = Samples(members.x + moves[row, number], np.full(len(members), number), members.groups)
            parts.append((moved, np.full(len(members), weight)))
        reliance = max(trust * (trust > _LEAST_LABEL), alone.sum() / count)
        within = reliance * _source_within(source, guess) + (1 - reliance) * within

    samples = Samples.joined([part for part, _ in parts])
    centre, white = everything.mean(0), whitener(within)
    shares = (groups + _EVEN_GROUPS) / (groups + _EVEN_GROUPS).sum()
    return Adaptation(
        centre,
        white,
        replace(samples, x=(samples.x - centre) @ white.T),
        samples.balanced_weights(np.concatenate([weights for _, weights in parts])) * count * shares[samples.y],
        np.arange(len(samples)) >= len(target),
        (data.unlabelled - centre) @ white.T,
        trust,
        findings,
    )


def _target_cloud(data: FitInput) -> np.ndarray:
    """Samples that show how the whole target spreads. A few labelled ones cannot, so the source lends its shape."""
    source, target = data.source.x, data.target.x
    if len(data.unlabelled) or not len(source):
        return np.vstack([data.unlabelled, target])
    return np.vstack([source - source.mean(0) + target.mean(0), target]) if len(target) else source


def _vetted_matching(
    source: Samples,
    target: Samples,
    everything: np.ndarray,
    generators: np.ndarray,
    guess: np.ndarray,
    within: np.ndarray,
) -> tuple[Matching, np.ndarray]:
    """Match the classes, drop the source groups that then seem mislabelled, and match again. Also gives those kept."""

    def match(samples: Samples) -> Matching:
        return match_classes(samples, target, everything, generators, _source_within(samples, guess))

    matching, kept = match(source), np.ones(len(source), bool)
    rows = np.searchsorted(source.classes, source.y)
    paired = matching.labels.max(1)[rows] > _LEAST_LABEL
    if not paired.any():
        return matching, kept
    columns, white = matching.labels.argmax(1)[rows], whitener(within)
    moved = distorted(source, generators, matching.amounts).x + matching.moves[rows, columns]
    relabelled = Samples(moved @ white.T, target.classes[columns], source.groups)[paired]
    sound, noise = soundness(relabelled, replace(target, x=target.x @ white.T))
    kept[paired] = sound >= min(0.5, sound.max())
    matching = matching if kept.all() else match(source[kept])
    # What passes the vetting agrees with the target by construction, so a mostly random source proves little.
    credit = 1 / (1 + (noise / _BEARABLE_NOISE) ** 8)
    return replace(matching, trust=credit * matching.trust, labels=credit * matching.labels), kept


def _within(samples: Samples, guess: np.ndarray) -> np.ndarray:
    """A few groups cannot show how a class varies, so the guess gives way only as they grow in number."""
    if not len(samples):
        return guess
    groups = samples.group_counts()
    observed = np.tensordot(groups, class_scatters(samples), 1)
    return (_PRIOR_WORTH * guess + observed) / (_PRIOR_WORTH + (groups - 1).sum())


def _source_within(source: Samples, guess: np.ndarray) -> np.ndarray:
    return shrunk(class_scatters(source).mean(0), 0.1) + guess / source.group_counts().sum()
