"""Drop the pixels of a label raster that ground of the same look outvotes.

An old or coarse map is right for most of the area of each land cover, but a rare class may be mostly errors that it
got from common ones. So the votes are by area. Drawn polygons are not treated so: an odd one is usually a correction.
"""

from __future__ import annotations

import numpy as np

from ..polsar.signatures import RESOLUTION
from .adaptation.space import Space
from .kernels import evenly_by_weight, squared_distances
from .samples import Samples
from .student_t import log_tail, whitener

_VOTERS = 1000
_OWN_VOICE = 0.2  # of a pixel's own piece of the raster, which would always agree with it
_QUORUM = 2  # a label needs this times the raster's error rate of the winning label's votes, so a good map loses little
_LEAST_KEPT = 10  # pixels; a class with fewer left only looks like another, and is kept whole


def noisy_pixels(samples: Samples, areas: np.ndarray) -> np.ndarray:
    """Which of these signatures to drop. `areas` are the labelled pixels that each one stands for."""
    space = Space.of(samples.x, [samples], RESOLUTION)
    samples, areas = space.samples(samples), areas / areas.sum()
    # Half of the voters are chosen by area, and half by class, so that a rare class has some too.
    chances = (areas + samples.balanced_weights(areas)) / 2
    voters, counts = np.unique(evenly_by_weight(chances, _VOTERS), return_counts=True)
    ballots = np.eye(samples.y.max() + 1)[samples.y[voters]] * (counts * (areas / chances)[voters])[:, None]
    voices = np.where(samples.groups[:, None] == samples.groups[voters], np.float32(_OWN_VOICE), np.float32(1))

    def losers(within: np.ndarray) -> np.ndarray:
        x = (samples.x @ whitener(within).T).astype(np.float32)
        votes = (np.exp(log_tail(squared_distances(x, x[voters]), len(within))) * voices) @ ballots
        own = votes[np.arange(len(x)), samples.y] / (votes.max(1) + 1e-300)
        lost = own < _QUORUM * areas[own < 1].sum()
        return lost & (np.bincount(samples.y, ~lost)[samples.y] >= _LEAST_KEPT)

    return losers(space.within(samples[~losers(space.guess)]))
