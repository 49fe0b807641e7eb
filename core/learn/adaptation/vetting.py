"""Find the source's groups whose label is wrong: they look far more like the other groups of another class."""

from __future__ import annotations

import numpy as np

from ..estimator import Samples
from ..kernels import squared_distances
from ..students import log_tail

_SPREADS = 0.25, 1, 4  # how far two groups of a class lie apart, as a variance in the given metric
_WITNESSES = 400  # groups on each side that the others are compared with
_PASSES = 6


def soundness(source: Samples, target: Samples) -> tuple[np.ndarray, float]:
    """For whitened samples: the chance that each source sample's label is right, and the share of random labels.

    Each group is predicted from the target's groups and from the other source groups that seem sound.
    """
    (groups, members), (anchors, _) = _group_means(source), _group_means(target)
    called, anchors = _few_of_each(groups.y), anchors[_few_of_each(anchors.y)]
    witnesses = Samples.joined([groups[called], anchors])
    distances, size = squared_distances(groups.x, witnesses.x), source.x.shape[1]
    distances[called, np.arange(len(called))] = np.inf
    classes, own = np.eye(witnesses.y.max() + 1)[witnesses.y], (np.arange(len(groups)), groups.y)
    heard = np.isfinite(distances).astype(float)

    def fit(spread: float) -> tuple[float, np.ndarray, float]:
        logs = log_tail(distances / spread, size) - size / 2 * np.log(spread)
        nearness, sound, noise = np.exp(logs - logs.max(1, keepdims=True)), np.full(len(groups), 0.5), 0.3
        for _ in range(_PASSES):
            voices = classes * np.r_[sound[called], np.ones(len(anchors))][:, None]
            densities = nearness @ voices / np.maximum(heard @ voices, 1e-12) + 1e-300
            right, random = (1 - noise) * densities[own], noise * densities.mean(1)
            sound = (right + noise * densities[own] / classes.shape[1]) / (right + random)
            noise = (random / (right + random)).sum() / (len(groups) + 2)
        return (np.log(right + random) + logs.max(1)).sum(), sound, noise

    _, sound, noise = max(map(fit, _SPREADS), key=lambda found: found[0])
    return sound[members], float(noise)


def _few_of_each(y: np.ndarray) -> np.ndarray:
    """Evenly spaced rows of each class."""
    members = [np.flatnonzero(y == number) for number in np.unique(y)]
    return np.concatenate([rows[:: -(-len(rows) * len(members) // _WITNESSES)] for rows in members])


def _group_means(samples: Samples) -> tuple[Samples, np.ndarray]:
    """One sample for each group, and the row of each original sample's group."""
    _, first, members = np.unique(
        samples.groups * (samples.y.max() + 1) + samples.y, return_index=True, return_inverse=True
    )
    sums = np.column_stack([np.bincount(members, column) for column in samples.x.T])
    return Samples(sums / np.bincount(members)[:, None], samples.y[first], samples.groups[first]), members
