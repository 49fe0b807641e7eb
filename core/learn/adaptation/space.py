"""The coordinates in which the adaptation works, and what it knows of the target before any label is seen."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..samples import Samples
from ..student_t import scatter

MOST_AXES = 24  # a long stack is reduced to these, so that the cost of a pixel grows only in proportion to its dates
_STANDARD_RESOLUTION = 0.22  # in standard deviations, for features of which nothing is known


@dataclass(frozen=True)
class Space:
    """A row x of features becomes `axes @ (x - centre)`, in units of the least difference that matters."""

    centre: np.ndarray
    units: np.ndarray  # (p,): that difference in each feature
    deviations: np.ndarray  # (p,): of each feature over the whole target
    axes: np.ndarray  # (d, p)
    scene: np.ndarray  # (d, d): the covariance of the whole target

    @classmethod
    def of(cls, scene: np.ndarray, labelled: Sequence[Samples], resolution: float | None) -> Space:
        """`scene` samples the whole target. The `labelled` classes keep their differences even if they are rare."""
        spread = scene.std(0)
        units = np.full(len(spread), resolution) if resolution else _STANDARD_RESOLUTION * np.where(spread, spread, 1)
        axes = np.diag(1 / units)
        if len(axes) > MOST_AXES:
            between = sum(scatter(samples.means()) for samples in labelled if len(samples))
            axes = np.linalg.eigh(axes @ (scatter(scene) + between) @ axes)[1][:, -MOST_AXES:].T @ axes
        return cls(scene.mean(0), units, spread, axes, scatter(scene @ axes.T))

    def points(self, x: np.ndarray) -> np.ndarray:
        return (x - self.centre) @ self.axes.T

    def samples(self, samples: Samples) -> Samples:
        return replace(samples, x=self.points(samples.x))

    def features(self, points: np.ndarray) -> np.ndarray:
        """The reverse of `points`."""
        return points @ np.linalg.pinv(self.axes).T + self.centre
