"""What the methods that adapt their sources have in common."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...feedback import Feedback
from ...polsar.modes import Mode
from ..brightness import KeptInOrder, channel_rows
from ..estimator import Estimator, FitInput
from ..findings import Findings
from ..predictor import Predictor, Whitened
from ..samples import Samples
from .adapt import Adaptation, adapt
from .findings import describe, diagnostics

_NEW_FIELD = 0.6  # how far another field lies from a labelled one, in standard deviations within classes
_ORDER = 0.1  # the score that stands for log odds of one: a class's own samples score about one above the others'


class AdaptedEstimator(Estimator):
    """`generators` are the calibration errors that can occur (see `error_directions` in change.py), and `resolution`
    is the least difference in a feature that matters. Without them, both follow from the spread of the data.
    `mode` is given if the features are radar signatures, so that the calibration can be told in decibels.

    `classes_` leaves out a source's class that turns out to be one of the target's under another name.
    """

    adaptation_: Adaptation

    def __init__(
        self,
        generators: np.ndarray | None = None,
        resolution: float | None = None,
        seed: int = 0,
        mode: Mode | None = None,
    ) -> None:
        self.generators = generators
        self.resolution = resolution
        self.seed = seed
        self.mode = mode

    def _fit(self, data: FitInput, feedback: Feedback) -> Predictor:
        channels = channel_rows(self.mode) if self.mode else np.zeros((1, data.target.x.shape[1]))
        self.adaptation_ = adapted = adapt(data, self.generators, self.resolution, channels, feedback)
        self.classes_, self.samples_ = self.classes_[adapted.kept], adapted.in_feature_space()
        self.trust_, self.diagnostics_ = adapted.trust, diagnostics(adapted)
        feedback.advance(0.5)
        predictor = self._fit_adapted(adapted, feedback)
        if self.mode:
            predictor = KeptInOrder(predictor, replace(adapted.order, slopes=_ORDER * adapted.order.slopes))
        return Whitened(adapted.space.centre, adapted.white, predictor)

    @abstractmethod
    def _fit_adapted(self, adapted: Adaptation, feedback: Feedback) -> Predictor:
        """The predictor of whitened samples."""

    def support(self) -> np.ndarray:
        return self.adaptation_.support

    def rehearsal(self) -> Samples:
        samples, white = super().rehearsal(), self.adaptation_.white
        noise = np.random.default_rng(self.seed).normal(0, _NEW_FIELD, (len(samples), len(white)))
        return replace(samples, x=samples.x + noise @ np.linalg.pinv(white).T)

    def _describe(self, names: Sequence[str]) -> Findings:
        return describe(self.adaptation_, names, self.mode)
