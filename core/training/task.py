"""Check scenes and polygons against each other, and settle what is to be learnt."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..errors import InputError
from ..feedback import Feedback
from ..io.labels.classes import MAX_CLASSES, ClassStyle, Key, MapClass, legend, sorted_keys
from ..io.labels.polygons import Labels, Polygons, labelled_pixels
from ..io.scene import Scene
from ..io.survey import Survey, survey
from ..learn.estimator import chosen_classes
from ..polsar.modes import ANONYMOUS, shared_mode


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
        return source is target or (
            bool(source.files) and set(source.files) == set(target.files) and source.grid == target.grid
        )

    def numbers(self, labels: Labels | None) -> np.ndarray:
        """The class number of each polygon."""
        if labels is None:
            return np.zeros(0, int)
        return np.array([self.keys.index(key) for key in labels.keys])[labels.classes]


def pose_task(inputs: Inputs, choice: str | None, threads: int | None, feedback: Feedback) -> Task:
    """Check the inputs against each other, and say what they are."""
    if not (inputs.target_polygons or inputs.source_polygons):
        raise InputError("There are no polygons to learn from: give TARGET_POLYGONS, SOURCE_POLYGONS or both.")
    if choice == "target" and not inputs.target_polygons:
        raise InputError("CLASSES is 'target', but there are no target polygons: give some, or choose 'all'.")
    target, source = _in_shared_mode(inputs, feedback)
    sides = [
        Side(scene, labelled_pixels(polygons, scene.grid, scene.name, feedback) if polygons else None)
        for scene, polygons in ((source, inputs.source_polygons), (target, inputs.target_polygons))
    ]
    source_styles, target_styles = (side.labels.styles if side.labels else {} for side in sides)
    keys = sorted_keys([*source_styles, *target_styles])
    styles = {
        key: _merged(key, target_styles.get(key, ClassStyle()), source_styles.get(key, ClassStyle())) for key in keys
    }
    in_source, in_target = (np.flatnonzero([key in known for key in keys]) for known in (source_styles, target_styles))
    try:
        mapped = chosen_classes(in_source, in_target, choice)
    except InputError:
        only = styles[next(iter(target_styles or source_styles))].name
        raise InputError(
            f"The map would have one class only, '{only}': draw polygons of at least two classes."
        ) from None
    if len(mapped) > MAX_CLASSES:
        raise InputError(f"The map would have {len(mapped)} classes, over {MAX_CLASSES}: check both class fields.")
    names, classes = [styles[key].name for key in keys], legend([keys[number] for number in mapped], styles)
    return Task(sides[0], sides[1], keys, names, mapped, classes, survey(target, threads, feedback))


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


def _merged(key: Key, target: ClassStyle, source: ClassStyle) -> ClassStyle:
    """The target's look, with the source's for what it lacks. A bare code is no name."""
    name = target.name if target.name and not (isinstance(key, int) and target.name == str(key)) else source.name
    return ClassStyle(name or str(key), target.colour or source.colour)
