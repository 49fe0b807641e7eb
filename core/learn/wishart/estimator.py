"""The supervised Wishart classifier (Lee, Grunes and Kwok, 1994), on mean matrices."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...feedback import Feedback
from ...polsar.bases import to_matrices
from ...polsar.modes import Mode
from ..estimator import Estimator, FitInput
from ..findings import Findings
from ..predictor import Linear, Predictor


class Wishart(Estimator):
    """Scores -log|C| - tr(C^-1 Z) for each class centre C: the target's where it has one, or else the source's."""

    def __init__(self, mode: Mode) -> None:
        self.mode = mode

    def _fit(self, data: FitInput, feedback: Feedback) -> Predictor:
        mode, count = self.mode, data.class_count
        self.trust_ = 1 - len(data.target.classes) / count
        units = to_matrices(np.eye(mode.size**2))[: mode.planes_per_member]  # the matrix that each plane stands for
        centres = np.tensordot(self.samples_.means().reshape(count, mode.members, -1), units, 1)
        powers, axes = np.linalg.eigh(centres)
        powers = np.maximum(powers, 1e-6 * powers.sum(-1, keepdims=True))  # one single-look pixel has rank one
        inverses = (axes / powers[..., None, :]) @ axes.conj().swapaxes(-1, -2)
        traces = np.einsum("cmij,pji->cmp", inverses, units).real
        return Linear(-traces.reshape(count, -1), -np.log(powers).sum((1, 2)))

    def _describe(self, names: Sequence[str]) -> Findings:
        return Findings("Wishart uses the source only for classes with no target polygon")
