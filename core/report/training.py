"""The training report, which opens with the verdict and the map."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ..evaluation.accuracy import Confusion
from ..evaluation.class_profiles import class_profiles
from ..evaluation.mislabelled import suspects
from ..feedback import Feedback
from ..io.rasters.class_raster import coloured
from ..io.rasters.window import Window
from ..mapping.classify import Mapper
from ..model.methods import METHODS
from ..prepare.pauli import pauli_picture
from ..training.explain import NOT_VALIDATED, TOO_FEW, findings, validation
from ..training.train import TrainingResult, fitter
from ..training.validation import cross_validate
from . import pictures
from .charts import OTHERS, OWN, histograms, signature_charts, signature_key
from .page import Table, bullets, charts, colour_key, figures, heading, page, paragraph, table, verdict
from .tables import confusion_table, matrix

_PICTURE = 640  # pixels a side


def training_report(training: TrainingResult, feedback: Feedback) -> str:
    model, task = training.model, training.task
    scenes = [
        f"{role}: {side.scene.name}, {side.scene.description}."
        for role, side in (("Target", task.target), ("Source", task.source))
        if side.labels or role == "Target"
    ]
    return page(
        "PolSAR Transfer: training report",
        verdict(_verdict(training, feedback)),
        *_map(training),
        heading("What training found"),
        paragraph(" ".join([f"Method: {METHODS[model.method].title}.", *scenes])),
        *map(paragraph, findings(model, task, training.data)),
        *_classes(training),
        *_suspects(training),
        *_counts(training),
        *_label_matrix(training),
        *_histograms(training),
        *_confusion(training),
    )


def _verdict(training: TrainingResult, feedback: Feedback) -> str:
    task, data, held_out = training.task, training.data, training.held_out
    if not len(data.target):
        return NOT_VALIDATED
    if not len(data.source):
        return f"No source was used. {validation(task, held_out)}"
    fit = fitter(training.settings)
    alone = cross_validate(task, data.without_source(), training.folds, fit, feedback)
    if held_out is None or alone is None:
        return f"Whether the source helped cannot be told. {TOO_FEW}"
    gain, error = held_out.gain_over(alone)
    outcome = "made no clear difference" if abs(gain) <= max(2 * error, 0.005) else "helped" if gain > 0 else "did harm"
    return (
        f"The source {outcome}: {100 * gain:+.1f} points (standard error {100 * error:.1f}) against "
        f"{alone.balanced_accuracy:.1%} without it. {validation(task, held_out)}"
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


def _map(training: TrainingResult) -> Iterator[str]:
    model, task = training.model, training.task
    scene, pixels = task.target.scene, training.data.target_pixels
    if not len(pixels):
        pixels = task.survey.draw(100, np.random.default_rng(0))
    middle = pixels[np.abs(pixels - np.median(pixels, axis=0)).sum(1).argmin()]
    top, left = np.maximum(
        np.minimum(middle - _PICTURE // 2, np.subtract(scene.grid.window.shape, _PICTURE)), 0
    ).tolist()
    window = Window(top, left, top + _PICTURE, left + _PICTURE).clipped(scene.grid.window)
    codes = Mapper(model, scene).tile(window).codes
    part = (
        ""
        if window == scene.grid.window
        else f", rows {window.top} to {window.bottom} and columns {window.left} to {window.right}"
    )
    yield figures(
        [
            (pictures.image(pauli_picture(scene, window), "Pauli image"), f"The target in Pauli colours{part}"),
            (pictures.image(coloured(codes, model.classes), "Class map"), "Its classes, with the default smoothing"),
        ]
    )
    yield colour_key([(entry.name, entry.colour) for entry in model.classes])
