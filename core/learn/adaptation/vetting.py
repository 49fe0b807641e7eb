"""Find wrong labels. The model is that an unknown share of them names another class at random.

Each polygon is judged against class means that are made without it, and expectation-maximisation finds the share.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..kernels import evenly_by_weight, group_sums, squared_distances
from ..samples import Samples
from ..student_t import log_tail, robust_weights, whitener
from .space import GUESS_WORTH, Space

_PASSES = 8
_SOUND_LABELS = 3  # observations behind the prior that no label is wrong
_OWN_VOICE = 0.2  # observations that a polygon keeps in its class's mean, so that a class's only one is not doubted
_LOOK = 0.3  # the covariance of one look of a class, as a share of that within classes
_VOTERS = 400
_ODD_POLYGONS = 2  # so few are more likely unusual ground than mistakes, unless witnesses speak against them
_LEFT_TO_DOUBTED = 0.01  # of its evidence, for a class whose every label seems wrong: it still needs samples


@dataclass(frozen=True)
class Vetting:
    sound: Samples  # without those whose label is probably wrong
    noise: float = 0  # the share of wrong labels
    doubted: int = 0  # groups that have lost most of their evidence


def vet(samples: Samples, space: Space, witnesses: Samples | None = None, shifts: np.ndarray | float = 0) -> Vetting:
    """`witnesses` have labels that are taken to be right. `shifts` are added to the samples to compare the two."""
    parts = _parts(samples)
    given = [_part_means(replace(samples, x=samples.x + shifts), parts)]
    if witnesses:
        witnesses = replace(witnesses, groups=witnesses.groups + samples.groups.max() + 1)
        given.append(_part_means(witnesses, _parts(witnesses)))
    soundness, noise = _soundness(Samples.joined(given), len(given[0]), space.guess)
    is_sound = soundness[parts] > 0.5
    is_kept = is_sound | (np.bincount(samples.y, is_sound)[samples.y] == 0)
    if not witnesses:  # nothing shows that such a class is wrong, and not just like another
        is_sound = is_kept
    doubted = int(np.sum(np.bincount(samples.groups, samples.weights * (0.5 - is_sound)) > 0))
    if not witnesses and doubted <= _ODD_POLYGONS:
        return Vetting(samples, noise)
    sound = replace(samples, weights=samples.weights * np.where(is_sound, 1, _LEFT_TO_DOUBTED))[is_kept]
    return Vetting(sound, noise, doubted)


def _parts(samples: Samples) -> np.ndarray:
    """Number the groups from 0. One that is worth several observations is cut into as many, since it may be mixed."""
    groups = samples.groups * (samples.y.max() + 1) + samples.y
    order = np.argsort(groups, kind="stable")
    before = np.cumsum(samples.weights[order]) - samples.weights[order]
    part_in_group = np.empty(len(order), int)
    part_in_group[order] = before - before[np.searchsorted(groups[order], groups[order])]
    return np.unique(groups * (part_in_group.max() + 1) + part_in_group, return_inverse=True)[1]


def _part_means(samples: Samples, parts: np.ndarray) -> Samples:
    """Each part as one sample, which keeps its class and its group."""
    firsts, evidence = np.unique(parts, return_index=True)[1], np.bincount(parts, samples.weights)
    means = group_sums(samples.weights[:, None] * samples.x, parts) / evidence[:, None]
    return Samples(means, samples.y[firsts], samples.groups[firsts], evidence)


def _soundness(parts: Samples, judged: int, guess: np.ndarray) -> tuple[np.ndarray, float]:
    """The chance that each of the first `judged` labels is right, and the share of them that is wrong."""
    labelled, evidence = parts.y[:, None] == parts.classes, parts.weights[:, None]
    count, size, rows = len(parts.classes), len(guess), np.arange(len(parts))
    if count < 2:
        return np.ones(judged), 0.0
    groups = np.unique(parts.groups, return_inverse=True)[1]
    group_evidence = group_sums(evidence, groups)[groups]
    group_means = group_sums(evidence * parts.x, groups)[groups] / group_evidence
    choices = (evidence / np.maximum(group_evidence, 1))[:judged, 0]  # a polygon is labelled once
    voters = np.unique(evenly_by_weight(parts.balanced_weights(parts.weights), _VOTERS))
    is_other = (groups[:, None] != groups[voters]).astype(float)
    truth, noise, within = labelled.astype(float), 0.2, guess
    for _ in range(_PASSES):
        weights = truth * evidence + 1e-12
        means = weights.T @ parts.x / weights.sum(0)[:, None]
        left_out = np.maximum(group_sums(weights, groups)[groups] - _OWN_VOICE, 0)
        others = weights.sum(0) - left_out
        # Without its own group, a class's mean lies this many times the group's offset further from the group.
        push, inflation = left_out / others, 1 + 1 / others
        white = whitener(within)
        x, centres, own = (points @ white.T for points in (parts.x, means, group_means))
        distances = (1 + push) * (squared_distances(x, centres) + push * squared_distances(own, centres))
        distances = np.abs(distances - push * np.square(x - own).sum(1, keepdims=True)) / inflation

        round_mean = np.exp(log_tail(distances, size) - size / 2 * np.log(inflation))
        # A class may have several looks, so half of its density lies in small clouds round its other polygons.
        near = np.exp(log_tail(squared_distances(x, x[voters]) / _LOOK, size)) * is_other / _LOOK ** (size / 2)
        likelihoods = round_mean + near @ weights[voters] / (is_other @ weights[voters] + 1) + 1e-300
        truth[:judged] = (likelihoods * np.where(labelled, 1 - noise, noise / (count - 1)))[:judged]
        truth /= truth.sum(1, keepdims=True)
        noise = max(choices @ (1 - truth[labelled][:judged]) / (choices.sum() + _SOUND_LABELS), 1e-4)

        likeliest = rows, truth.argmax(1)
        gaps = parts.x - means[likeliest[1]] + push[likeliest][:, None] * (group_means - means[likeliest[1]])
        pulls = evidence * (robust_weights(distances, size) / inflation)[likeliest][:, None]
        within = (GUESS_WORTH * guess + (pulls * gaps).T @ gaps) / (GUESS_WORTH + evidence.sum())
    return truth[labelled][:judged], float(noise)
