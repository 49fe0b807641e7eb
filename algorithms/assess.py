"""polsar:assess"""

from __future__ import annotations

from dataclasses import replace
from math import isnan
from typing import Any

from qgis.core import QgsProcessingOutputNumber

from ..core.evaluation.assess import SAMPLINGS
from ..core.feedback import Feedback
from ..core.io.rasters.class_map import ClassMap
from ..core.jobs import run_assessment
from . import parameters
from .base import PolsarAlgorithm
from .parameters import tr
from .run import Run


class Assess(PolsarAlgorithm):
    NAME, GROUP = "assess", "evaluate"

    def displayName(self) -> str:
        return tr("Assess a map's accuracy")

    def shortHelpString(self) -> str:
        return tr(
            "Compares a class map with reference polygons or points that were not used in training. It gives the "
            "confusion matrix, the usual accuracies, and the area of each class.\n"
            "Unclassified pixels count as errors. If the reference is a random or stratified sample, say so to get "
            "areas corrected for the map's errors, with intervals."
        )

    def definitions(self) -> list[Any]:
        return [
            parameters.scene("INPUT", tr("Class map"), tr("A raster of class codes, from this or another program.")),
            *parameters.reference(tr("Polygons or points of known class that were not used in training."), False),
            parameters.choice(
                "SAMPLING",
                tr("How the reference was chosen"),
                SAMPLINGS,
                tr("purposive: by eye. random: at random over the map. stratified: at random in each mapped class."),
            ),
            parameters.file_output("MATRIX", tr("Confusion matrix"), "csv", tr("Reference in rows, map in columns.")),
            parameters.file_output("CLASS_TABLE", tr("Class table"), "csv", tr("Each class's accuracies and areas.")),
            parameters.file_output(
                "REPORT", tr("Accuracy report"), "html", tr("All of it on one page."), by_default=True
            ),
            QgsProcessingOutputNumber("OVERALL_ACCURACY", tr("Overall accuracy")),
            QgsProcessingOutputNumber("BALANCED_ACCURACY", tr("Balanced accuracy")),
            QgsProcessingOutputNumber("KAPPA", tr("Kappa")),
            QgsProcessingOutputNumber("COVERAGE", tr("Share of the reference that is classified")),
            QgsProcessingOutputNumber("ADJUSTED_ACCURACY", tr("Overall accuracy weighted by area")),
        ]

    def execute(self, run: Run, feedback: Feedback) -> dict[str, Any]:
        class_map = ClassMap.open(run.rasters["INPUT"].source)
        class_map = replace(class_map, grid=run.as_shown("INPUT", class_map.grid))
        reference, sampling = run.required_polygons("REFERENCE", "FIELD", "INPUT"), run.choice("SAMPLING")
        files = run.path("MATRIX"), run.path("CLASS_TABLE"), run.path("REPORT")
        assessment = run_assessment(class_map, reference, sampling, *files, feedback)
        confusion = assessment.confusion
        return {
            "OVERALL_ACCURACY": confusion.overall,
            "BALANCED_ACCURACY": confusion.balanced,
            "KAPPA": None if isnan(confusion.kappa) else confusion.kappa,
            "COVERAGE": confusion.coverage,
            **({"ADJUSTED_ACCURACY": assessment.estimate.accuracy} if assessment.estimate else {}),
        }
