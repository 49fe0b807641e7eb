"""polsar:suggest"""

from __future__ import annotations

from typing import Any

from ..core.feedback import Feedback
from ..core.mapping.classify import fitted_scene
from ..core.mapping.suggest import MAX_SUGGESTIONS, suggest
from ..core.model.file import load_model
from . import parameters
from .base import PolsarAlgorithm
from .parameters import tr
from .run import Run
from .sinks import write_polygons
from .styling import outlined


class Suggest(PolsarAlgorithm):
    NAME, GROUP = "suggest", "evaluate"

    def displayName(self) -> str:
        return tr("Suggest where to label next")

    def shortHelpString(self) -> str:
        return tr(
            "Finds small, uniform places where the model is in doubt and that stand for much of the scene.\n"
            "Fill in the empty 'class' field of those that you can identify, paste them into your target polygons, "
            "and train again. Any left empty are ignored."
        )

    def definitions(self) -> list[Any]:
        return [
            parameters.input_scene(),
            parameters.model_input(),
            parameters.integer(
                "COUNT", tr("Number of polygons"), 20, 1, MAX_SUGGESTIONS, tr("As many as you can check.")
            ),
            *parameters.advanced(*parameters.area_options(), parameters.seed()),
            *parameters.product_hints(),
            parameters.polygon_output("OUTPUT", tr("Polygons to label"), tr("The most useful come first.")),
        ]

    def execute(self, run: Run, feedback: Feedback) -> dict[str, Any]:
        model = load_model(run.file("MODEL"))
        scene, _ = fitted_scene(model, run.scene("INPUT"), run.threads, feedback)
        area = run.area_options("INPUT").area(scene)
        run.check_sink("OUTPUT", [*scene.files, run.file("MODEL")])
        found = suggest(model, scene, area, run.integer("COUNT"), run.integer("SEED"), run.threads, feedback)
        kind = "integer" if all(isinstance(entry.key, int) for entry in model.classes) else "string"
        columns = {"rank": "integer", "predicted": "string", "confidence": "double", "class": kind}
        rows = [(s.geometry, (rank, s.predicted.name, round(s.confidence, 3), None)) for rank, s in enumerate(found, 1)]
        return {
            "OUTPUT": write_polygons(run, "OUTPUT", columns, run.rasters["INPUT"].crs, rows, outlined("magenta", 0.8))
        }
