"""A source's classes, and how they may have changed on the way to the target.

In the target, the mean of class k is  s_k + size * D_k z + change * e_k,  where s_k is its mean in the source.
The calibration error z ~ N(0, I) is common to all classes, and D_k says how it moves this one. The class's own
change e_k ~ N(0, B) is on the scale of the differences between classes. `size` and `change` are to be estimated.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..samples import Samples
from ..student_t import class_scatters, scatter, shrunk, whitener
from .space import Space

SIZES = 0.3, 1, 3, 30  # times a typical calibration error; the last is for uncalibrated scenes
CHANGES = 0.05, 0.15, 0.35, 0.7
_MOST_OBSERVATIONS = 10  # that one class has in the pooled covariance
_GUESS_WORTH = 2
_POOLING = 0.1  # how far a class's covariance is drawn to the pooled one, however many observations it has
_ROUNDNESS = 0.4  # the part of B that is equal in all directions, since a class may change in new ways
_MOST_ERRORS = 32  # a long stack has more, of which the largest are kept


@dataclass(frozen=True)
class SourceClasses:
    """Each class has axes of its own, on which B is the identity and the class's covariance is diagonal."""

    samples: Samples
    means: np.ndarray  # (k, d)
    within: np.ndarray  # (d, d), pooled over the classes
    axes: np.ndarray  # (k, d, d)
    spreads: np.ndarray  # (k, d): the variances of a class along its axes
    directions: np.ndarray  # (k, d, errors): D
    slopes: np.ndarray  # the same along those axes

    @classmethod
    def of(cls, samples: Samples, space: Space, directions: np.ndarray) -> SourceClasses:
        """`directions` (k, d, errors) say how each calibration error of a typical size moves each class."""
        means, counts, scatters = samples.means(), samples.effective_sizes(), class_scatters(samples)
        size, counts = means.shape[1], np.maximum(counts, 1)
        voices = np.minimum(counts, _MOST_OBSERVATIONS)
        pooled = _GUESS_WORTH * space.guess + np.tensordot(voices, scatters, 1)
        within = shrunk(pooled / (_GUESS_WORTH + voices @ (1 - 1 / counts)), 0.1)
        covariances = _POOLING * within + (1 - _POOLING) * (scatters + within / counts[:, None, None])
        between = scatter(means) + 2 * within
        between += _ROUNDNESS * np.trace(between) / size * np.eye(size)
        white = whitener(between)
        spreads, turns = np.linalg.eigh(white @ covariances @ white.T)
        axes = turns.swapaxes(1, 2) @ white
        slopes = axes @ directions
        if slopes.shape[2] > _MOST_ERRORS:
            flat = slopes.reshape(-1, slopes.shape[2])
            slopes = slopes @ np.linalg.eigh(flat.T @ flat)[1][:, -_MOST_ERRORS:]
        return cls(samples, means, within, axes, spreads, directions, slopes)

    def on_axes(self, x: np.ndarray) -> np.ndarray:
        """Rows x (n, d) as seen from each class, (k, n, d)."""
        return (x - self.means[:, None]) @ self.axes.swapaxes(1, 2)

    def off_axes(self, offsets: np.ndarray) -> np.ndarray:
        """The reverse of `on_axes`."""
        return self.means[:, None] + offsets @ np.linalg.inv(self.axes).swapaxes(1, 2)

    def doubts(self, changes: np.ndarray) -> np.ndarray:
        """For each of h changes, the variance (h, k, d) of a class's mean in the target, if z were known."""
        return changes[:, None, None] ** 2 + self.spreads / self.samples.effective_sizes()[:, None]

    def common_shifts(self, gaps: np.ndarray, weights: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The part of the gaps (h, k, d) that z explains, under h hypotheses, and the log evidence that this costs.

        It is Bayesian linear regression. `weights` are the gaps' inverse variances.
        """
        slopes = self.slopes.reshape(-1, self.slopes.shape[2]) * sizes[:, None, None]
        weighted = slopes.swapaxes(1, 2) * weights.reshape(len(sizes), 1, -1)
        precisions = weighted @ slopes + np.eye(slopes.shape[2])
        errors = np.linalg.solve(precisions, weighted @ gaps.reshape(len(sizes), -1, 1))
        costs = (np.square(errors).sum((1, 2)) + np.linalg.slogdet(precisions)[1]) / 2
        return (slopes @ errors).reshape(gaps.shape), costs


def error_directions(generators: np.ndarray | None, means: np.ndarray, space: Space) -> np.ndarray:
    """How each calibration error moves classes with these means (k, p), as (k, d, errors).

    Error j moves features x by generators[j] @ [x, 1]. If the features are those of several members, side by side,
    each member has these errors for itself. With no generators, each axis may shift by part of its spread.
    """
    if generators is None:
        return np.tile(np.diag(np.diag(space.scene) ** 0.5 / 3), (len(means), 1, 1))
    size = generators.shape[1]
    members = np.insert(means.reshape(len(means), -1, size), size, 1, axis=2)
    moves = np.einsum("jpq,kmq->kmpj", generators, members)
    return np.einsum("dmp,kmpj->kdmj", space.axes.reshape(len(space.axes), -1, size), moves).reshape(
        len(means), len(space.axes), -1
    )
