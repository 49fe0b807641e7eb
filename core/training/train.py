"""From scenes and polygons to a model."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..feedback import DEFAULT_FEEDBACK, Feedback
from ..learn.confidence import Familiarity, fitted_sharpness, guessed_sharpness
from ..learn.drift import Sketch
from ..learn.estimator import Estimator
from ..learn.findings import Findings
from ..model.methods import METHODS, Settings
from ..model.model import Model
from ..polsar.signatures import RESOLUTION
from .explain import explain_classes, explain_training
from .sampled_task import SampledTask, sample_task
from .task import Inputs, Task, pose_task
from .validation import Fit, Folds, HeldOut, cross_validate, make_folds


@dataclass(frozen=True)
class TrainingResult:
    """A model, with what a report needs to judge it."""

    model: Model
    task: Task
    data: SampledTask
    settings: Settings
    folds: Folds
    held_out: HeldOut | None
    findings: Findings


def fitter(settings: Settings) -> Fit:
    def fit(data: SampledTask, feedback: Feedback) -> Estimator:
        return data.fit(METHODS[settings.method].estimator(data.features, settings), feedback)

    return fit


def train(
    inputs: Inputs, settings: Settings, threads: int | None = None, feedback: Feedback = DEFAULT_FEEDBACK
) -> TrainingResult:
    task = pose_task(inputs, settings.classes, threads, feedback.part(0, 0.1))
    data = sample_task(task, settings, threads, feedback.part(0.1, 0.5))
    explain_classes(task, data, feedback)
    estimator = fitter(settings)(data, feedback.part(0.5, 0.7))
    folds = make_folds(task, data)
    held_out = cross_validate(task, data, folds, fitter(settings), feedback.part(0.7, 1))

    samples = estimator.samples_
    sharpness = guessed_sharpness(estimator.decision_function(samples.x), METHODS[settings.method].log_odds)
    if held_out:
        truth, polygons = np.searchsorted(held_out.classes, held_out.truth), len(np.unique(held_out.polygons))
        sharpness = fitted_sharpness(sharpness, held_out.scores, truth, held_out.weights, polygons)
    signatures = replace(samples, x=data.features.signatures(samples.x.T).T.astype(float))
    model = Model(
        settings.method,
        data.features,
        task.legend,
        estimator.predictor_,
        sharpness,
        Familiarity.fit(signatures, RESOLUTION),
        Sketch.of(task.survey.signatures),
        estimator.trust_,
        estimator.diagnostics_,
    )
    explain_training(model, task, data, held_out, feedback)
    feedback.advance(1)
    return TrainingResult(model, task, data, settings, folds, held_out, estimator.describe(task.names))
