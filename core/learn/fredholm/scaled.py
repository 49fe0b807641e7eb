"""What TFMKL and its baselines share: samples scaled to a mean squared distance of one, and labels of -1 and 1."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import replace

import numpy as np

from ...errors import InputError
from ...feedback import Feedback
from ..estimator import Estimator, FitInput
from ..predictor import Predictor, Whitened


class ScaledEstimator(Estimator):
    def _fit(self, data: FitInput, feedback: Feedback) -> Predictor:
        everything = np.vstack([data.source.x, data.target.x, data.unlabelled])
        if not np.ptp(everything, axis=0).any():
            raise InputError("All the samples are the same: take them where the classes differ.")
        centre, scale = everything.mean(0), (2 * everything.var(0).sum()) ** -0.5
        named = data.source[
            data.source.y < data.class_count
        ]  # a class that is not mapped is of no use to these methods
        source, target = (replace(part, x=(part.x - centre) * scale) for part in (named, data.target))
        self.trust_ = float(len(source) > 0)
        scaled = FitInput(source, target, (data.unlabelled - centre) * scale, data.class_count)
        return Whitened(centre, scale * np.eye(len(centre)), self._fit_scaled(scaled, feedback))

    @abstractmethod
    def _fit_scaled(self, data: FitInput, feedback: Feedback) -> Predictor: ...


def signs(y: np.ndarray, class_count: int) -> np.ndarray:
    """Labels (n, classes) of 1 for a sample's own class and -1 for the others."""
    return 2 * np.eye(class_count)[y] - 1
