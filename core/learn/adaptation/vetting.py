"""Find wrong labels: samples that look alike vote on each other's class, each with its evidence.

The model is that an unknown share of the labels names another class at random.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..estimator import Samples
from ..kernels import squared_distances
from ..students import log_tail, whitener

_SPREADS = 1 / 16, 1 / 4, 1  # how far apart two samples of a class lie, as a share of the covariance within classes
_WITNESSES = 500
_PASSES = 8
_SOUND_LABELS = 3  # observations behind the prior that no label is wrong
_OWN = 10


@dataclass(frozen=True)
class Vetting:
    soundness: np.ndarray  # the chance that each sample's label is right
    likeliest: np.ndarray  # the class that each sample probably has
    noise: float  # the share of wrong labels


def vet(samples: Samples, within: np.ndarray) -> Vetting:
    classes, size = samples.classes, len(within)
    if len(classes) < 2:
        return Vetting(np.ones(len(samples)), samples.y, 0.0)
    rows = np.arange(len(samples))
    witnesses = Samples(rows[:, None], samples.y, samples.groups, samples.evidence)
    witnesses = witnesses.thinned(max(_WITNESSES // len(classes), 10))
    called, white = witnesses.x[:, 0], (samples.x @ whitener(within).T).astype(np.float32)
    distances = squared_distances(white, white[called])
    voices = ((samples.groups[:, None] != witnesses.groups) * witnesses.evidence).astype(np.float32)
    # A sample's own polygon would always agree with it, so it votes as if it lay as far off as a typical neighbour.
    own_vote = np.bincount(samples.groups, samples.evidence)[samples.groups] * np.exp(log_tail(_OWN * size, size))
    labelled = samples.y[:, None] == classes

    def votes_at(spread: float) -> tuple[float, np.ndarray]:
        votes = np.exp(np.maximum(log_tail(distances / spread, size) - log_tail(0, size), -60)) * voices
        return samples.evidence @ (np.log(votes.sum(1) + 1e-30) - size / 2 * np.log(spread)), votes

    votes = max(map(votes_at, _SPREADS), key=lambda found: found[0])[1]
    own_votes = labelled * (own_vote / np.exp(log_tail(0, size)))[:, None]
    truth, noise = labelled.astype(float), 0.2
    for _ in range(_PASSES):
        sound = (labelled * truth if _HOLD else truth)[called].astype(np.float32)
        truth = (votes @ sound + own_votes) * np.where(labelled, 1 - noise, noise / (len(classes) - 1))
        truth /= truth.sum(1, keepdims=True)
        noise = samples.evidence @ (1 - truth[labelled]) / (samples.evidence.sum() + _SOUND_LABELS)
    return Vetting(truth[labelled], classes[truth.argmax(1)], float(noise))


_HOLD = 1
