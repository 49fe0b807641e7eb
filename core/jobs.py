"""Whole jobs from inputs to files. Outputs are checked before the work starts, and appear together or not at all."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .errors import InputError
from .evaluation.assess import ERROR_CLASSES, Assessment, assess
from .evaluation.compare import Comparison, compare
from .feedback import Feedback
from .io.atomic import PathLike, check_outputs, staged_outputs
from .io.labels.labelled import LabelLayer
from .io.rasters.class_map import ClassMap
from .io.rasters.class_raster import write_style
from .io.scene import Scene
from .mapping.classify import fitted_scene, write_map
from .mapping.options import MapOptions
from .model.file import write_model
from .model.methods import Settings
from .model.model import Model
from .report.results import assessment_report, comparison_report
from .report.tables import class_table, confusion_table, ranking_table, write_csv
from .report.training import training_report
from .training.task import Inputs, describe_scene
from .training.train import TrainingResult, train


@dataclass(frozen=True)
class MapFiles:
    classes: PathLike
    confidence: PathLike | None = None
    scores: PathLike | None = None

    def __post_init__(self) -> None:
        check_geotiffs(self.paths)

    @property
    def paths(self) -> list[PathLike | None]:
        return [self.classes, self.confidence, self.scores]


def check_geotiffs(paths: Iterable[PathLike | None]) -> None:
    for path in paths:
        if path and Path(path).suffix.lower() not in (".tif", ".tiff"):
            raise InputError(f"The output {path} is written as a GeoTIFF: end its name in .tif.")


def run_training(
    inputs: Inputs,
    settings: Settings,
    model_file: PathLike | None,
    report_file: PathLike | None,
    threads: int | None,
    feedback: Feedback,
    mapping: tuple[MapFiles, MapOptions] | None = None,
) -> TrainingResult:
    """Train, and with `mapping` also classify the target."""
    outputs, files, share = [model_file, report_file], inputs.files, 1.0
    if mapping:
        area = mapping[1].area(inputs.target)
        outputs, files, share = outputs + mapping[0].paths, files + _files(mapping[1].mask), 0.3
    with _staged(outputs, files) as (staged_model, staged_report, *staged_maps):
        training = train(inputs, settings, threads, feedback.part(0, 0.8 * share))
        model = training.model
        if staged_model:
            write_model(model, staged_model)
        if staged_report:
            staged_report.write_text(training_report(training, feedback.part(0.8 * share, share)), encoding="utf-8")
        if mapping:
            write_map(
                model, training.task.target.scene, area, mapping[1], staged_maps, threads, feedback.part(share, 1)
            )
            write_style(staged_maps[0], mapping[0].classes, model.classes)
        feedback.advance(1)
    return training


def run_classification(
    model: Model,
    scene: Scene,
    files: MapFiles,
    options: MapOptions,
    threads: int | None,
    feedback: Feedback,
    model_file: str = "",
) -> float:
    """Returns the scene's drift from the one that the model was made for."""
    area = options.area(scene)
    with _staged(files.paths, [*scene.files, model_file, *_files(options.mask)]) as staged:
        describe_scene("Input", scene, feedback)
        scene, drift = fitted_scene(model, scene, threads, feedback)
        write_map(model, scene, area, options, staged, threads, feedback)
        write_style(staged[0], files.classes, model.classes)
    return drift


def run_assessment(
    class_map: ClassMap,
    reference: LabelLayer,
    sampling: str | None,
    matrix_file: PathLike | None,
    class_file: PathLike | None,
    report_file: PathLike | None,
    feedback: Feedback,
    errors_file: PathLike | None = None,
) -> Assessment:
    check_geotiffs([errors_file])
    outputs = [matrix_file, class_file, report_file, errors_file]
    with _staged(outputs, class_map.files + reference.files) as (matrix, classes, report, errors):
        assessment = assess(class_map, reference, sampling, feedback, errors)
        if errors_file:
            write_style(errors, errors_file, ERROR_CLASSES)
        if matrix:
            write_csv(matrix, confusion_table(assessment.names, assessment.confusion))
        if classes:
            write_csv(classes, class_table(assessment))
        if report:
            report.write_text(assessment_report(assessment), encoding="utf-8")
    return assessment


def run_comparison(
    inputs: Inputs,
    settings: Settings,
    reference: LabelLayer | None,
    table_file: PathLike | None,
    report_file: PathLike | None,
    threads: int | None,
    feedback: Feedback,
) -> Comparison:
    with _staged([table_file, report_file], inputs.files + _files(reference)) as (table, report):
        comparison = compare(inputs, settings, reference, threads, feedback)
        if table:
            write_csv(table, ranking_table(comparison))
        if report:
            report.write_text(comparison_report(comparison), encoding="utf-8")
    return comparison


def _files(layer: LabelLayer | None) -> list[str]:
    return layer.files if layer else []


def _staged(outputs: list[PathLike | None], inputs: list[str]) -> AbstractContextManager[list[Any]]:
    check_outputs(outputs, inputs)
    return staged_outputs(*outputs)
