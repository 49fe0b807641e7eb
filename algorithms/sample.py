"""polsar:sample"""

from __future__ import annotations

from typing import Any

from qgis.core import (
    QgsFeature,
    QgsGeometry,
    QgsPointXY,
    QgsProcessing,
    QgsProcessingException,
    QgsProcessingParameterFeatureSink,
    QgsVectorLayer,
    QgsWkbTypes,
)

from ..core.evaluation.sample import DEFAULT_POINTS, DESIGN_FIELDS, MAX_POINTS, draw_sample
from ..core.feedback import Feedback
from . import parameters
from .base import PolsarAlgorithm
from .parameters import tr
from .run import Run


class Sample(PolsarAlgorithm):
    NAME, GROUP = "sample", "evaluate"

    def displayName(self) -> str:
        return tr("Draw a sample to check a map")

    def shortHelpString(self) -> str:
        return tr(
            "Draws random points in each class of a map, with enough of them in rare classes.\n"
            "Fill in their empty 'class' field in the order of 'rank', without looking at the map, and stop when you "
            "like. Then give them to 'Assess a map's accuracy'. They stay valid if you make the map again, as long as "
            "you never train on them. The panel's 'Check the map' does all this for you."
        )

    def definitions(self) -> list[Any]:
        points = QgsProcessingParameterFeatureSink(
            "OUTPUT", tr("Points to check"), QgsProcessing.SourceType.TypeVectorPoint
        )
        tip = tr("Four times as many halve the margin.")
        return [
            parameters.class_raster(
                "INPUT", tr("Class map"), tr("A raster of class codes, from this or another program."), False
            ),
            parameters.integer("COUNT", tr("Number of points"), DEFAULT_POINTS, 1, MAX_POINTS, tip),
            *parameters.advanced(parameters.seed()),
            parameters.helped(
                points, tr("In random order. Their other fields hold the design: leave those as they are.")
            ),
        ]

    def execute(self, run: Run, feedback: Feedback) -> dict[str, Any]:
        layer = run.rasters["INPUT"]
        points = draw_sample(layer.class_map(), run.integer("COUNT"), run.integer("SEED"), feedback)
        columns = {"rank": "integer", "class": "string", **DESIGN_FIELDS}
        fields = QgsVectorLayer(
            "None?" + "&".join(f"field={n}:{kind}" for n, kind in columns.items()), "", "memory"
        ).fields()
        sink, destination = run.sink("OUTPUT", fields, QgsWkbTypes.Type.Point, layer.crs)
        for rank, (x, y, *design) in enumerate(points, 1):
            feature = QgsFeature(fields)
            feature.setGeometry(QgsGeometry.fromPointXY(QgsPointXY(x, y)))
            feature.setAttributes([rank, None, *design])
            if sink is None or not sink.addFeature(feature):
                raise QgsProcessingException(tr("Cannot write {}: choose another file.").format(destination))
        return {"OUTPUT": destination}
