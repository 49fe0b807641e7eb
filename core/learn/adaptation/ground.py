"""Where two scenes cover the same ground, the source's polygons and map label the target, unless the ground changed.

A place keeps its class with a chance that is estimated for each class, and otherwise takes one at random. Each quarter
of the overlap is judged by what the other three teach, so that a replanted or misplaced scene cannot agree with itself.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..samples import Samples
from ..student_t import StudentClasses, chance, softmax, whitener
from .space import Space

_FIELD = 64  # pixels a side; the overlap is worth one observation for each such square
_MAP_WORTH = 1  # observations that the source's map is worth for each class, beside its polygons
_LEAST_SHOWN = 0.3  # observations from which a class's look is known
_TEMPER = 0.4  # the log densities of single places are scaled by this, as their features are not independent
_PROOF = 3  # the log evidence at which the same ground is as likely as not
_ROUNDS = 3


@dataclass(frozen=True)
class SameGround:
    samples: Samples  # of the target, with the source's labels, as far as they still hold
    chance: float  # that the source says anything about the ground under it
    unchanged: np.ndarray  # by class number: the share of the class that has kept it


def learn_ground(polygons: Samples, mapped: Samples, places: np.ndarray, resolution: float, classes: int) -> SameGround:
    """Both are target samples with the source's labels: under its polygons, and at random places of its map.

    The evidence of `mapped` is the map's confidence. `places` (n, 2) are the rows and columns of both, in that order.
    """
    space = Space.of(mapped.x, [mapped], resolution)
    given = Samples.joined([polygons, mapped])
    x, on_map = space.points(given.x), np.arange(len(given)) >= len(polygons)
    numbers, y = np.unique(given.y, return_inverse=True)
    count, rows = len(numbers), np.arange(len(y))
    votes = given.weights * on_map
    evidence = np.where(on_map, _MAP_WORTH * votes / (np.bincount(y, votes)[y] + 10), given.weights)
    fields = len(np.unique(places[on_map] // _FIELD, axis=0))
    votes *= fields / votes.sum()
    shares = (np.bincount(y, votes) + 1) / (fields + count)
    quarters = (places > np.median(places[on_map], axis=0)) @ (1, 2)

    held, unchanged, arrivals = np.ones(len(y)), np.full(count, 0.7), shares
    for _ in range(_ROUNDS):
        logs = _held_out_densities(Samples(x, y, given.groups, evidence * held), quarters, space, count)
        odds = softmax(_TEMPER * logs)
        for _ in range(10):
            joint = odds * (1 - unchanged[y]) * arrivals[:, None]
            stayed = odds[y, rows] * unchanged[y]
            total = stayed + joint.sum(0)
            common = (votes @ (stayed / total) + 1) / (fields + 2)
            unchanged = (np.bincount(y, votes * stayed / total) + 5 * common) / (np.bincount(y, votes) + 5)
            arrivals = (joint / total) @ votes + shares * count
            arrivals /= arrivals.sum()
        held = (stayed + joint[y, rows]) / total
        # A polygon averages many places, so its densities are not tempered.
        priors = (1 - unchanged[y]) * arrivals[:, None] + np.eye(count)[:, y] * unchanged[y]
        held[~on_map] = softmax(logs + np.log(priors))[y, rows][~on_map]
    for _ in range(10):  # the best fit if the source says nothing
        shares = shares * (odds @ (votes / (shares @ odds))) / fields
    log_odds = votes @ np.log(total / (shares @ odds)) - _PROOF
    by_number = np.zeros(classes)
    by_number[numbers] = unchanged
    return SameGround(replace(given, weights=evidence * np.maximum(held, 1e-3)), float(chance(log_odds)), by_number)


def _held_out_densities(samples: Samples, quarters: np.ndarray, space: Space, count: int) -> np.ndarray:
    """Log densities (classes, n) of each sample, from the other quarters.

    A class that they barely show may look like any of the others, or like nothing yet seen.
    """
    logs = np.zeros((count, len(samples)))
    anywhere = StudentClasses(np.zeros((1, len(space.scene))), whitener(space.scene + space.guess)[None])
    for quarter in np.unique(quarters):
        here = quarters == quarter
        logs[:, here] = anywhere.log_densities(anywhere.distances(samples.x[here]))
        others = samples[~here & (samples.weights > 0)]
        others = others[np.bincount(others.y, others.weights, count)[others.y] > _LEAST_SHOWN]
        if len(others):
            white = whitener(space.within(others))
            clouds = StudentClasses(others.means(), np.repeat(white[None], len(others.classes), 0))
            shown = clouds.log_densities(clouds.distances(samples.x[here]))
            logs[:, here] = np.logaddexp.reduce(np.vstack([shown, logs[:1, here]])) - np.log(len(shown) + 1)
            logs[np.ix_(others.classes, here)] = shown
    return np.maximum(logs - logs.max(0), -50)
