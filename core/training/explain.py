"""What training found, in an analyst's words. The log and the report both speak through here."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np

from ..feedback import Feedback
from ..model.model import Model
from ..polsar.signatures import gains_in_decibels
from ..wording import counted
from .sampled_task import SampledTask
from .task import Task
from .validation import NEIGHBOURHOOD, HeldOut

TOO_FEW = (
    "There are too few target polygons to measure the accuracy. Draw at least two of each class, "
    f"{NEIGHBOURHOOD} pixels or more apart, so that one can test what the other teaches."
)
NOT_VALIDATED = "There are no target polygons, so nothing was validated: check the map before you rely on it."


def explain_classes(task: Task, data: SampledTask, feedback: Feedback) -> None:
    feedback.info(f"The map has {counted(len(task.mapped), 'class')}: {listed(task, task.mapped)}.")
    source, target = data.source.classes, data.target.classes
    if not (len(source) and len(target)):
        return
    if len(alone := np.setdiff1d(task.mapped, target)):
        feedback.info(f"These classes have no target polygon, and rest on the source: {listed(task, alone)}.")
    if not np.isin(source, task.mapped).any():
        feedback.info(
            "The source shares no class name with the target, so it only helps to learn the target's classes."
        )


def explain_training(model: Model, task: Task, data: SampledTask, held_out: HeldOut | None, feedback: Feedback) -> None:
    labels = _optimised_labels(model, task, data) if "labels" in model.findings else ()
    for sentence in (*findings(model, task, data), *labels):
        feedback.info(sentence)
    if len(data.target):
        feedback.info(validation(task, held_out))
    else:
        feedback.warn(NOT_VALIDATED)


def validation(task: Task, held_out: HeldOut | None) -> str:
    if held_out is None:
        return TOO_FEW
    polygons, untested = len(np.unique(held_out.polygons)), np.setdiff1d(task.mapped, held_out.truth)
    text = (
        f"Balanced accuracy on {polygons} held-out target polygons, before smoothing: {held_out.balanced_accuracy:.1%}."
    )
    return text + (
        f" It leaves out the classes with too few polygons: {listed(task, untested)}." if len(untested) else ""
    )


def findings(model: Model, task: Task, data: SampledTask) -> Iterator[str]:
    found = model.findings
    if len(data.source) and len(data.target):
        yield _trust(model)
    if "shift" in found:
        yield from _adaptation(model, task, data)
    if "forecast_error" in found:
        yield f"Forecast error: {found['forecast_error']:.1%} per pixel. This is theory, not a measured accuracy."
    if "kernel_weights" in found:
        weights = ", ".join(f"{weight:.2f}" for weight in found["kernel_weights"])
        yield f"Kernel weights, from the widest kernel to the narrowest: {weights}."
        if found["mmd_before"]:
            yield "Distance between the scenes (MMD): {mmd_before:.3f} before, {mmd_after:.3f} after.".format(**found)
        outcome = "converged" if found["converged"] else "stopped without converging"
        steps, (first, *_), last = len(found["objective"]) - 1, found["objective"], found["objective"][-1]
        yield f"The search {outcome} after {counted(steps, 'step')}; its objective went from {first:.4g} to {last:.4g}."


def source_rows(task: Task, data: SampledTask) -> np.ndarray:
    """The source's classes in an estimator's order: those of the map come first."""
    return np.r_[np.intersect1d(data.source.classes, task.mapped), np.setdiff1d(data.source.classes, task.mapped)]


def named_labels(model: Model, task: Task, data: SampledTask) -> tuple[dict[str, dict[str, float]], dict[str, float]]:
    """For each class of a quadratic model: the label that it gave to each training class, and its threshold."""
    found = model.findings
    names = [task.names[number] for number in np.r_[task.mapped, np.setdiff1d(data.source.classes, task.mapped)]]
    rows = [f"{row['domain']} {names[row['class']]}" for row in found["labels"]["rows"]]
    labels = {name: dict(zip(rows, column)) for name, column in zip(names, zip(*found["labels"]["values"]))}
    return labels, dict(zip(names, found["thresholds"]))


def listed(task: Task, numbers: Iterable[int]) -> str:
    return ", ".join(task.names[number] for number in numbers)


def _trust(model: Model) -> str:
    if model.method == "wishart":
        meaning = "Wishart uses the source only for classes with no target polygon"
    elif model.method == "quadratic":
        meaning = "its weight beside the target's own pixels"
    elif model.trust > 0.8:
        meaning = "the source counts in full"
    elif model.trust > 0.2:
        meaning = "the source agrees with the target polygons only in part, so it counts less"
    else:
        meaning = "the source does not look like the target polygons, so it was set aside wherever they allow"
    return f"Trust in the source: {model.trust:.0%} ({meaning})."


def _adaptation(model: Model, task: Task, data: SampledTask) -> Iterator[str]:
    if model.trust <= 0.2 and len(alone := np.setdiff1d(task.mapped, data.target.classes)):
        yield f"So doubt what rests on it ({listed(task, alone)}): draw these on the target, or set CLASSES=target."
    mode, labels = model.features.mode, np.array(model.findings["source_labels"])
    gains = gains_in_decibels(np.array(model.findings["shift"]), mode)
    if labels.max() > 0.2 and np.abs(gains).max() > 0.2:
        changes = ", ".join(f"{channel} {gain:+.1f} dB" for channel, gain in zip(mode.channels, gains))
        yield f"The source was calibrated to the target: {changes}."
    pairs = list(zip(source_rows(task, data), task.mapped[labels.argmax(1)], labels.max(1)))
    if renamed := [
        f"{task.names[own]} as {task.names[used]}" for own, used, label in pairs if own != used and label > 0.5
    ]:
        yield f"Some source classes look like target classes of another name, and were used so: {', '.join(renamed)}."
    if model.trust > 0.2 and (doubted := model.findings["doubted_groups"]):
        yield f"Set aside as probably mislabelled: {counted(doubted, 'source polygon')}."
    if model.trust > 0.2 and (unused := [own for own, _, label in pairs if label < 0.2]):
        yield f"These source classes match no target class, and were set aside: {listed(task, unused)}."


def _optimised_labels(model: Model, task: Task, data: SampledTask) -> Iterator[str]:
    labels, thresholds = named_labels(model, task, data)
    for name, threshold in thresholds.items():
        values = ", ".join(f"{row} {label:+.2f}" for row, label in labels[name].items())
        yield f"Labels for {name} against the rest: {values}; threshold {threshold:.3g}."
