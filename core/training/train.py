"""From scenes and labels to a model."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..feedback import DEFAULT_FEEDBACK, Feedback
from ..learn.adaptation.estimator import AdaptedEstimator
from ..learn.blas_threads import one_blas_thread
from ..learn.calibration import (
    best_inverse_temperature,
    confidence_ceiling,
    fitted_inverse_temperature,
    initial_inverse_temperature,
)
from ..learn.drift import Sketch
from ..learn.estimator import Estimator
from ..learn.findings import Findings
from ..learn.novelty import Novelty
from ..model.examples import kept_examples
from ..model.methods import METHODS, Method, Settings
from ..model.model import Model
from ..polsar.signatures import RESOLUTION
from .build_task import build_task
from .cache import TrainingCache
from .estimate import AccuracyEstimate, estimate_accuracy
from .explain import Explanation, explain, explain_classes
from .extras import add_extras
from .overlap import GroundPrior
from .sampled_task import SampledTask, sample_task
from .sampling import read_at, task_numbers
from .task import Inputs, Task
from .validation import Fit, Folds, HeldOut, cross_validate, make_folds

_CHECKED_PIXELS = 500


@dataclass(frozen=True)
class TrainingResult:
    """A model, with what a report needs to judge it. The map of the target also needs `prior`."""

    model: Model
    task: Task
    data: SampledTask
    settings: Settings
    folds: Folds
    held_out: HeldOut | None
    findings: Findings
    accuracy: AccuracyEstimate
    prior: GroundPrior | None
    explanation: Explanation


def fitter(settings: Settings) -> Fit:
    def fit(data: SampledTask, feedback: Feedback) -> Estimator:
        return data.fit(METHODS[settings.method].estimator(data.features, settings), feedback)

    return fit


@one_blas_thread()  # its matrices are small, and its own threads read the scenes
def train(
    inputs: Inputs,
    settings: Settings,
    threads: int | None = None,
    feedback: Feedback = DEFAULT_FEEDBACK,
    cache: TrainingCache | None = None,
) -> TrainingResult:
    cache = cache or TrainingCache()
    task = build_task(inputs, settings.classes, threads, feedback.part(0, 0.1), cache)
    data = sample_task(task, settings, threads, feedback.part(0.1, 0.5), cache)
    estimator = fitter(settings)(data, feedback.part(0.5, 0.7))
    kept = np.isin(task.mapped, estimator.classes_)
    task = replace(task, mapped=task.mapped[kept], legend=[entry for entry, keep in zip(task.legend, kept) if keep])
    explain_classes(task, data, feedback)
    folds = make_folds(task, data)
    held_out = cross_validate(task, data, folds, fitter(settings), feedback.part(0.7, 1))
    held_out = held_out and held_out.among(task.mapped)

    samples, anywhere, method = estimator.samples_, _anywhere(task, data, threads, feedback), METHODS[settings.method]
    signatures = replace(samples, x=data.features.signatures(samples.x.T).T.astype(float))
    rehearsal = estimator.rehearsal()
    rehearsed = estimator.decision_function(rehearsal.x)
    model = Model(
        settings.method,
        data.features,
        task.legend,
        estimator.predictor_,
        _inverse_temperature(rehearsed, rehearsal.y, method, held_out),
        Novelty.fit(signatures, data.features.signatures(anywhere.T).T.astype(float), RESOLUTION),
        cache.reuse("sketch", lambda: Sketch.of(task.survey.signatures)),
        estimator.trust_,
        estimator.diagnostics_,
        examples=kept_examples(signatures, estimator.support()),
        ceiling=confidence_ceiling(data.target.weights.sum() / len(task.mapped)),
    )
    model, held_out = add_extras(model, held_out, task, folds, threads, feedback.part(1, 1))
    unchecked = 0 if len(data.target) else 1 - estimator.trust_ * method.adapts
    chances, right = model.probabilities(anywhere.T, None, feedback), np.mean(rehearsed.argmax(1) == rehearsal.y)
    if not method.adapts:  # its rehearsal is too easy, and its own doubt about the scene makes up for that
        right = (right + chances.max(0).mean()) / 2
    accuracy = estimate_accuracy(float(right), estimator.support(), unchecked, held_out)
    findings, prior = estimator.describe(task.names), _ground_prior(task, data, estimator)
    unknown = float(model.unlike_every_class(anywhere.T.astype(np.float32)).mean())
    explanation = explain(task, data, estimator, findings, held_out, accuracy, chances.argmax(0), unknown, prior)
    explanation.log(feedback)
    feedback.advance(1)
    return TrainingResult(model, task, data, settings, folds, held_out, findings, accuracy, prior, explanation)


def _inverse_temperature(
    rehearsed: np.ndarray, rehearsed_truth: np.ndarray, method: Method, held_out: HeldOut | None
) -> float:
    guess = initial_inverse_temperature(rehearsed, method.log_odds)
    if method.adapts:  # the others rehearse on their own training samples, which would make them too sure
        guess = best_inverse_temperature(guess, rehearsed, rehearsed_truth, np.ones(len(rehearsed)))
    if held_out is None:
        return guess
    truth, polygons = np.searchsorted(held_out.classes, held_out.truth), len(np.unique(held_out.polygons))
    return fitted_inverse_temperature(guess, held_out.scores, truth, held_out.weights, polygons)


def _anywhere(task: Task, data: SampledTask, threads: int | None, feedback: Feedback) -> np.ndarray:
    """The features of random pixels of the target."""
    if len(data.unlabelled):
        return data.unlabelled
    pixels = task.survey.draw(_CHECKED_PIXELS, np.random.default_rng(0))
    return read_at(task.target.scene, data.features, pixels, threads, feedback.part(1, 1))[0]


def _ground_prior(task: Task, data: SampledTask, estimator: Estimator) -> GroundPrior | None:
    if data.overlap is None or not isinstance(estimator, AdaptedEstimator):
        return None
    adapted, ground = estimator.adaptation_, data.overlap.ground
    offer = next(offer for offer in adapted.offers if offer.on_same_ground)
    # The estimator numbers the map's classes first, and then those that only a source has.
    order = np.r_[data.classes, np.setdiff1d(data.source_classes, data.classes)][offer.source.samples.classes]
    is_row = task_numbers(task, data.overlap.source_map.labels.keys)[:, None] == order
    kept = offer.trust * ground.unchanged[:, None] * (is_row @ offer.labels[:, adapted.kept])
    return GroundPrior(data.overlap, kept) if offer.trust > 0.01 else None
