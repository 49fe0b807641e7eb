"""Move the source onto the target, relabel and weight it, and find the metric in which to compare samples."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .distortion import amounts_without_labels, distorted, plain_shifts
from .estimator import Domain, TrainingSet
from .matching import match_classes
from .students import class_scatters, scatter, shrunk, whitener

_SOURCE_WORTH = 1.5  # target groups that a fully trusted source class is worth
_PRIOR_WORTH = 6  # groups that the guess at the within-class covariance is worth
_SCENE_SHARE = 0.05  # that guess, as a share of the whole target's covariance
_LEAST_LABEL = 0.01


@dataclass(frozen=True)
class Adaptation:
    """All samples are centred and whitened: a row x becomes `white @ (x - centre)`."""

    centre: np.ndarray
    white: np.ndarray
    samples: Domain  # a source sample appears once for each class that it stands for
    weights: np.ndarray  # they sum to one, with an equal share for each class
    is_source: np.ndarray
    unlabelled: np.ndarray
    trust: float
    findings: dict[str, Any]

    def in_feature_space(self) -> Domain:
        return replace(self.samples, x=self.samples.x @ np.linalg.inv(self.white).T + self.centre)


def guessed_within(everything: np.ndarray, resolution: float | None) -> np.ndarray:
    """How a class may vary, before any label is seen: a little in all directions, and more as the scene does."""
    whole = scatter(everything)
    if resolution is None:
        return _SCENE_SHARE * (whole + shrunk(whole, 1))
    return _SCENE_SHARE * whole + resolution**2 * np.eye(len(whole))


def adapt(data: TrainingSet, generators: np.ndarray | None, resolution: float | None) -> Adaptation:
    source, target, count = data.source, data.target, data.class_count
    everything = np.vstack([data.unlabelled, target.x]) if len(data.unlabelled) or len(target) else source.x
    guess = guessed_within(everything, resolution)
    groups = np.zeros(count)
    groups[target.classes] = target.group_counts()
    target_share = groups / (groups + _SOURCE_WORTH)
    parts = [(target, target.balanced_weights() * len(target.classes) * target_share[target.y])]
    within, trust, findings = _within(target, guess), 0.0, {}

    if len(source):
        generators = plain_shifts(everything) if generators is None else generators
        before, source_within = source.x.mean(0), _source_within(source, guess)
        # Classes that only the source knows keep their names, and must be used however little it is trusted.
        alone = (source.classes < count) & ~np.isin(source.classes, target.classes)
        labels = np.zeros((len(alone), count))
        labels[alone, source.classes[alone]] = 1
        moves = np.zeros((*labels.shape, len(guess)))
        trust = 1.0
        if alone.any() and len(data.unlabelled):
            source = distorted(source, generators, amounts_without_labels(source, data.unlabelled, generators))
        if len(target) and not alone.all():
            candidates = source[np.isin(source.y, source.classes[~alone])]
            matching = match_classes(candidates, target, everything, generators, source_within)
            trust, pairs = matching.trust, np.ix_(~alone, target.classes)
            labels[pairs], moves[pairs] = matching.labels, matching.moves
            source = distorted(source, generators, matching.amounts)
        for row, number in np.argwhere(labels > _LEAST_LABEL):
            members = source[source.y == source.classes[row]]
            weight = labels[row, number] * (1 - target_share[number]) / len(members)
            moved = Domain(members.x + moves[row, number], np.full(len(members), number), members.groups)
            parts.append((moved, np.full(len(members), weight)))
        reliance = 1.0 if alone.any() else trust * (trust > _LEAST_LABEL)
        within = reliance * source_within + (1 - reliance) * within
        findings = {"source_labels": labels.tolist(), "shift": (source.x.mean(0) - before).tolist()}

    samples = Domain.joined([part for part, _ in parts])
    centre, white = everything.mean(0), whitener(within)
    return Adaptation(
        centre,
        white,
        replace(samples, x=(samples.x - centre) @ white.T),
        samples.balanced_weights(np.concatenate([weights for _, weights in parts])),
        np.arange(len(samples)) >= len(target),
        (data.unlabelled - centre) @ white.T,
        trust,
        findings,
    )


def _within(samples: Domain, guess: np.ndarray) -> np.ndarray:
    """A few groups cannot show how a class varies, so the guess gives way only as they grow in number."""
    if not len(samples):
        return guess
    groups = samples.group_counts()
    observed = np.tensordot(groups, class_scatters(samples), 1)
    return (_PRIOR_WORTH * guess + observed) / (_PRIOR_WORTH + (groups - 1).sum())


def _source_within(source: Domain, guess: np.ndarray) -> np.ndarray:
    return shrunk(class_scatters(source).mean(0), 0.1) + guess / source.group_counts().sum()
