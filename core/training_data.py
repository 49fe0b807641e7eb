"""From scenes and polygons to samples."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from .errors import InputError
from .feedback import Feedback
from .io.classes import MAX_CLASSES, Key, Look, MapClass, legend, sorted_keys
from .io.polygons import Labels, Polygons, labelled_pixels
from .io.scene import Scene
from .learn.estimator import Domain, Estimator, chosen_classes
from .methods import METHODS, Settings
from .methods.features import NOISE_PATCHES, Features
from .polsar.modes import ANONYMOUS, shared_mode
from .sampling import read_at, sample_labels
from .survey import Survey, survey
from .wording import counted

_PIXELS = 4000  # drawn on each side
_LEAST_PER_CLASS, _MOST_PER_CLASS = 100, 1000


@dataclass(frozen=True)
class Inputs:
    """Without `source`, the source polygons lie on the target."""

    target: Scene
    target_polygons: Polygons | None = None
    source: Scene | None = None
    source_polygons: Polygons | None = None

    @property
    def files(self) -> list[str]:
        layers = [
            polygons.file for polygons in (self.target_polygons, self.source_polygons) if polygons and polygons.file
        ]
        return [*self.target.files, *(self.source.files if self.source else ()), *layers]


@dataclass(frozen=True)
class Side:
    """A scene in the mode that both share, and its labelled pixels."""

    scene: Scene
    labels: Labels | None


@dataclass(frozen=True)
class Task:
    """What is to be learnt, whatever the method. Class numbers index `keys`."""

    source: Side
    target: Side
    keys: list[Key]
    names: list[str]
    mapped: np.ndarray  # the numbers of the classes of the map
    legend: list[MapClass]
    survey: Survey  # of the target

    @property
    def on_one_scene(self) -> bool:
        source, target = self.source.scene, self.target.scene
        return source is target or (bool(source.files) and set(source.files) == set(target.files))

    def numbers(self, labels: Labels | None) -> np.ndarray:
        """The class number of each polygon."""
        if labels is None:
            return np.zeros(0, int)
        return np.array([self.keys.index(key) for key in labels.keys])[labels.classes]


@dataclass(frozen=True)
class TrainingData:
    """A task's samples, in one method's features."""

    features: Features
    source: Domain
    target: Domain
    target_pixels: np.ndarray
    unlabelled: np.ndarray
    choice: str | None

    @property
    def classes(self) -> np.ndarray:
        return chosen_classes(self.source.y, self.target.y, self.choice)

    def both(self) -> Domain:
        source = replace(self.source, groups=self.source.groups + self.target.groups.max(initial=0) + 1)
        return Domain.joined([source, self.target])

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

    def without_source(self) -> TrainingData:
        return replace(self, source=self.source[:0])

    def keeping(self, target_rows: np.ndarray | slice) -> TrainingData:
        return replace(self, target=self.target[target_rows], target_pixels=self.target_pixels[target_rows])


def pose_task(inputs: Inputs, choice: str | None, threads: int | None, feedback: Feedback) -> Task:
    """Check the inputs against each other, and say what they are."""
    if not (inputs.target_polygons or inputs.source_polygons):
        raise InputError("There are no polygons to learn from: give TARGET_POLYGONS, SOURCE_POLYGONS or both.")
    if choice == "target" and not inputs.target_polygons:
        raise InputError("CLASSES is 'target', but there are no target polygons: give some, or choose 'all'.")
    target, source = _in_shared_mode(inputs, feedback)
    sides = [
        Side(scene, polygons and labelled_pixels(polygons, scene.grid, scene.name, feedback))
        for scene, polygons in ((source, inputs.source_polygons), (target, inputs.target_polygons))
    ]
    source_looks, target_looks = (side.labels.looks if side.labels else {} for side in sides)
    keys = sorted_keys([*source_looks, *target_looks])
    looks = {key: _merged(key, target_looks.get(key, Look()), source_looks.get(key, Look())) for key in keys}
    in_source, in_target = (np.flatnonzero([key in known for key in keys]) for known in (source_looks, target_looks))
    try:
        mapped = chosen_classes(in_source, in_target, choice)
    except InputError:
        if choice not in (None, "all", "target"):
            raise
        only = looks[next(iter(target_looks or source_looks))].name
        raise InputError(
            f"The map would have one class only, '{only}': draw polygons of at least two classes."
        ) from None
    if len(mapped) > MAX_CLASSES:
        raise InputError(f"The map would have {len(mapped)} classes, over {MAX_CLASSES}: check both class fields.")
    names, classes = [looks[key].name for key in keys], legend([keys[number] for number in mapped], looks)
    return Task(sides[0], sides[1], keys, names, mapped, classes, survey(target, threads, feedback))


def sample_task(task: Task, settings: Settings, threads: int | None, feedback: Feedback) -> TrainingData:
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
            nothing = Domain(np.zeros((0, read.size)), np.zeros(0, int), np.zeros(0, int))
            return nothing, extra[:0], read_at(side.scene, read, extra, threads, progress)[0]
        labels = side.labels
        quota = min(max(_PIXELS // len(labels.keys), _LEAST_PER_CLASS), _MOST_PER_CLASS)
        samples, extra_x = sample_labels(side.scene, read, labels, quota, extra, settings.seed, threads, progress)
        feedback.info(
            f"{role} polygons: {counted(len(labels.classes), 'polygon')} of {counted(len(labels.keys), 'class')}, "
            f"from which {counted(len(samples.x), 'pixel')} were drawn."
        )
        return Domain(samples.x, task.numbers(labels)[samples.polygons], samples.polygons), samples.pixels, extra_x

    spots = task.survey.draw(method.unlabelled, np.random.default_rng(settings.seed))
    in_target, pixels, unlabelled = sample("Target", task.target, features, spots, feedback.part(0, 0.5))
    in_source, _, _ = sample("Source", task.source, source_features, spots[:0], feedback.part(0.5, 1))
    return TrainingData(features, in_source, in_target, pixels, unlabelled, settings.classes)


def describe_scene(role: str, scene: Scene, feedback: Feedback) -> None:
    feedback.info(f"{role}: {scene.name} is {scene.description}.")
    for note in scene.notes:
        feedback.info(note)


def _in_shared_mode(inputs: Inputs, feedback: Feedback) -> tuple[Scene, Scene]:
    target, source = inputs.target, inputs.source
    describe_scene("Target", target, feedback)
    if source and not inputs.source_polygons:
        feedback.warn(f"{source.name} has no source polygons, so it is not used.")
    if not (source and inputs.source_polygons):
        return target, target
    describe_scene("Source", source, feedback)
    mode = shared_mode(source.mode, target.mode)
    if source.mode != target.mode:
        feedback.info(f"The scenes are in different modes, so both are reduced to what they share: {mode}.")
    elif mode.channels == ANONYMOUS:
        feedback.info("Neither scene names its two channels, so they are taken to be the same.")
    return target.reduced(mode), source.reduced(mode)


def _merged(key: Key, target: Look, source: Look) -> Look:
    """The target's look, with the source's for what it lacks. A bare code is no name."""
    name = target.name if target.name and not (isinstance(key, int) and target.name == str(key)) else source.name
    return Look(name or str(key), target.colour or source.colour)
