"""A task's samples, in one method's features."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..feedback import Feedback
from ..io.survey import survey
from ..learn.estimator import Estimator, Samples, chosen_classes
from ..model.features import NOISE_PATCHES, Features
from ..model.methods import METHODS, Settings
from ..wording import counted
from .sampling import read_at, sample_labels
from .task import Side, Task

_PIXELS = 4000  # drawn on each side
_LEAST_PER_CLASS, _MOST_PER_CLASS = 100, 1000


@dataclass(frozen=True)
class SampledTask:
    features: Features
    source: Samples
    target: Samples
    target_pixels: np.ndarray
    unlabelled: np.ndarray
    choice: str | None

    @property
    def classes(self) -> np.ndarray:
        return chosen_classes(self.source.y, self.target.y, self.choice)

    def both(self) -> Samples:
        source = replace(self.source, groups=self.source.groups + self.target.groups.max(initial=0) + 1)
        return Samples.joined([source, self.target])

    def fit(self, estimator: Estimator, feedback: Feedback) -> Estimator:
        both = self.both()
        return estimator.fit(
            both.x,
            both.y,
            np.arange(len(both)) < len(self.source),
            groups=both.groups,
            unlabelled=self.unlabelled,
            classes=self.choice,
            feedback=feedback,
        )

    def without_source(self) -> SampledTask:
        return replace(self, source=self.source[:0])

    def keeping(self, target_rows: np.ndarray | slice) -> SampledTask:
        return replace(self, target=self.target[target_rows], target_pixels=self.target_pixels[target_rows])


def sample_task(task: Task, settings: Settings, threads: int | None, feedback: Feedback) -> SampledTask:
    method, source, target = METHODS[settings.method], task.source.scene, task.target.scene
    plain = method.features(target.mode, settings.window or method.window, source.single_look and target.single_look)
    features = plain.adjusted(target, task.survey.patches)
    source_features = (
        features
        if task.on_one_scene
        else plain.adjusted(source, survey(source, threads, feedback, NOISE_PATCHES).patches)
    )

    def sample(role: str, side: Side, read: Features, extra: np.ndarray, progress: Feedback) -> tuple:
        if side.labels is None:
            nothing = Samples(np.zeros((0, read.size)), np.zeros(0, int), np.zeros(0, int))
            return nothing, extra[:0], read_at(side.scene, read, extra, threads, progress)[0]
        labels = side.labels
        quota = min(max(_PIXELS // len(labels.keys), _LEAST_PER_CLASS), _MOST_PER_CLASS)
        samples, extra_x = sample_labels(side.scene, read, labels, quota, extra, settings.seed, threads, progress)
        feedback.info(
            f"{role} polygons: {counted(len(labels.classes), 'polygon')} of {counted(len(labels.keys), 'class')}, "
            f"from which {counted(len(samples.x), 'pixel')} were drawn."
        )
        return Samples(samples.x, task.numbers(labels)[samples.polygons], samples.polygons), samples.pixels, extra_x

    spots = task.survey.draw(method.unlabelled, np.random.default_rng(settings.seed))
    in_target, pixels, unlabelled = sample("Target", task.target, features, spots, feedback.part(0, 0.5))
    in_source, _, _ = sample("Source", task.source, source_features, spots[:0], feedback.part(0.5, 1))
    return SampledTask(features, in_source, in_target, pixels, unlabelled, settings.classes)
