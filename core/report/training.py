"""The training report, which opens with the verdict and the map."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np

from ..evaluation.accuracy import Confusion
from ..evaluation.class_profiles import class_profiles
from ..evaluation.mislabelled import suspects
from ..feedback import Feedback
from ..model.methods import METHODS
from ..training.explain import NOT_MEASURED, NOT_VALIDATED
from ..training.train import TrainingResult, fitter
from ..training.validation import cross_validate
from .charts import OTHERS, OWN, histograms, signature_charts, signature_key
from .page import Table, bullets, charts, colour_key, heading, page, paragraph, table, verdict, warning
from .tables import confusion_table, matrix
from .training_map import map_pictures

_LITTLE = 0.02  # a difference in accuracy that is not worth a guess at its sign


def training_report(training: TrainingResult, feedback: Feedback, more: Iterable[str] = ()) -> str:
    """`more` are further parts, as HTML, to follow the map."""
    task, explanation = training.task, training.explanation
    scenes = [
        f"{role}: {side.scene.name}, {side.scene.description}."
        for role, side in (("Target", task.target), ("Source", task.source))
        if side.labels or role == "Target"
    ]
    if task.source_models:
        scenes.append(f"Saved models: {', '.join(saved.name for saved in task.source_models)}.")
    return page(
        "PolSAR Transfer: training report",
        verdict(f"{NOT_MEASURED} {_source_verdict(training, feedback)}"),
        *map(warning, explanation.warnings),
        *map_pictures(training, feedback),
        *more,
        heading("What training found"),
        paragraph(" ".join([f"Method: {METHODS[training.model.method].title}.", *scenes])),
        bullets(filter(None, [explanation.validation, explanation.trust, *explanation.sentences])),
        *_classes(training),
        *_suspects(training),
        *_counts(training),
        *_label_matrix(training),
        *_histograms(training),
        *_confusion(training),
    )


def effect_in_words(gain: float, error: float) -> str:
    """What a gain in accuracy, with its standard error, says of the source."""
    effect = "helped" if gain > 0 else "did harm"
    if abs(gain) > max(2 * error, 0.005):
        return effect
    return "made little difference" if abs(gain) < _LITTLE else f"probably {effect}, though more polygons would tell"


def _source_verdict(training: TrainingResult, feedback: Feedback) -> str:
    task, data, held_out = training.task, training.data, training.held_out
    if not len(data.target):
        return NOT_VALIDATED
    if not data.has_source:
        return "No source was used."
    alone = cross_validate(task, data.without_source(), training.folds, fitter(training.settings), feedback)
    if held_out is None or alone is None:
        return "Whether the source helped cannot be told, since there are too few target polygons."
    gain, error = held_out.gain_over(alone)
    return (
        f"The source {effect_in_words(gain, error)}: {100 * gain:+.1f} points on held-out polygons (standard error "
        f"{100 * error:.1f}), against {alone.balanced_accuracy:.1%} without it."
    )


def _classes(training: TrainingResult) -> Iterator[str]:
    profiles = class_profiles(training)
    yield heading("The classes")
    yield paragraph(
        "The median backscatter of each class, in dB. The band holds the middle 80% of the target's pixels. "
        "A source that helps lies close to the target after adaptation."
    )
    yield colour_key(signature_key(profiles))
    yield charts(signature_charts(profiles))
    if profiles.look_alikes:
        yield paragraph("These classes are hard to tell apart. Label more fields of each, or merge them:")
        yield bullets(profiles.look_alikes)
    else:
        yield paragraph("No two classes look alike in the polygons that were given.")


def _suspects(training: TrainingResult) -> Iterator[str]:
    if found := suspects(training):
        rows = [(suspect.role, suspect.feature_id, suspect.labelled, suspect.looks_like) for suspect in found]
        yield heading("Polygons that look mislabelled")
        yield paragraph(
            "Each is much more like another class than like the other polygons of its own. The panel goes to one "
            "with a click; or else select it in its layer with an expression such as "
            f"$id = {found[0].feature_id}."
        )
        yield table(Table(["layer", "feature id", "labelled", "looks like"], rows, ["d", "", ""]))


def _counts(training: TrainingResult) -> Iterator[str]:
    task, data, size = training.task, training.data, len(training.task.keys)
    header, columns = [], []
    for role, side, samples in (("source", task.source, data.source), ("target", task.target, data.target)):
        if side.labels:
            numbers, runs = task.numbers(side.labels), side.labels.runs
            header += [f"{role} polygons", f"{role} pixels", f"{role} pixels drawn"]
            pixels = np.bincount(numbers[runs.owners], runs.lengths, size).astype(int)
            columns += [np.bincount(numbers, minlength=size), pixels, np.bincount(samples.y, minlength=size)]
    if columns:
        yield heading("Polygons and pixels")
        yield table(matrix("class", task.names, header, np.column_stack(columns), ","))


def _label_matrix(training: TrainingResult) -> Iterator[str]:
    task, labels = training.task, training.findings.source_labels
    if labels:
        columns = [task.names[number] for number in task.mapped]
        yield heading("How the source was labelled")
        yield paragraph("How strongly each source class counted for each class of the map.")
        yield table(matrix("source \\ map", labels.source_classes, columns, labels.values, ".2f"), shaded=True)


def _histograms(training: TrainingResult) -> Iterator[str]:
    model, task, held_out = training.model, training.task, training.held_out
    if held_out:
        truth, scores, origin = held_out.truth, held_out.scores, "held-out target pixels"
    elif len(training.data.target):
        truth, scores = training.data.target.y, model.predictor.scores(training.data.target.x.T).T
        origin = "the target's training pixels, which always look better separated than the rest of the scene"
    else:
        return
    theory = training.findings.expected_scores
    drawings = []
    for column, number in enumerate(task.mapped):
        if (own := truth == number).any():
            sides = task.mapped == number, (task.mapped != number) & np.isin(task.mapped, truth)
            bells = [
                (theory.means[rows, column], theory.variances[rows, column]) for rows in sides if theory and rows.any()
            ]
            drawings.append(histograms(scores[own, column], scores[~own, column], bells, task.names[number]))
    yield heading("Scores")
    curves = " The curves are what theory expects." if theory else ""
    yield paragraph(f"Each class's score on {origin}. The less the colours overlap, the better.{curves}")
    yield colour_key([("pixels of the class", OWN), ("pixels of other classes", OTHERS)])
    yield charts(drawings)


def _confusion(training: TrainingResult) -> Iterator[str]:
    task, held_out = training.task, training.held_out
    yield heading("Confusion matrix")
    if held_out is None:
        yield paragraph("There is none, since no target polygon could be held out.")
        return
    truth, predicted = np.searchsorted(task.mapped, [held_out.truth, held_out.predicted])
    names = [task.names[number] for number in task.mapped]
    yield paragraph(
        "Pixels drawn from target polygons, each scored by a model that was trained without that polygon. "
        "Polygons are usually drawn on easy ground, so expect the whole map to do worse, above all along edges."
    )
    yield table(confusion_table(names, Confusion.of(truth, predicted, len(names))), shaded=True)
