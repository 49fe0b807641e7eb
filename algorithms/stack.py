"""polsar:stack"""

from __future__ import annotations

from typing import Any

from qgis.core import (
    QgsMapLayer,
    QgsProcessing,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingParameterExtent,
    QgsProcessingParameterMultipleLayers,
    QgsProcessingUtils,
)

from ..core.feedback import Feedback
from ..core.prepare.stack import stack_products
from ..core.prepare.stack_grid import Extent
from ..core.scene.opening import open_scene
from ..core.scene.scene import Scene
from . import parameters
from .base import PolsarAlgorithm
from .layers import RasterLayer, is_given
from .parameters import tr
from .run import Run


class _Products(QgsProcessingParameterMultipleLayers):
    """Layers, and also the folders and files that QGIS cannot load as layers."""

    def __init__(self, name: str, label: str) -> None:
        super().__init__(name, label, QgsProcessing.SourceType.TypeRaster)

    def checkValueIsAcceptable(self, value: Any, context: QgsProcessingContext | None = None) -> bool:
        return is_given(value) and value != []

    def createFileFilter(self) -> str:
        return tr("All files (*)")

    def clone(self) -> _Products:
        return _Products(self.name(), self.description())


class Stack(PolsarAlgorithm):
    NAME, GROUP = "stack", "prepare"

    def displayName(self) -> str:
        return tr("Stack dates")

    def shortHelpString(self) -> str:
        return tr(
            "Puts radar products of several dates into one raster, in order of date, to be classified as one scene.\n"
            "The products may lie on different grids. The stack has the grid of the first date, and covers the ground "
            "that all dates share. A date that covers less than half of it is left out. Frames or bursts of one pass "
            "are joined. Dates are read from the names of bands, "
            "files and folders, and are kept in the band names."
        )

    def definitions(self) -> list[Any]:
        return [
            parameters.helped(
                _Products("INPUTS", tr("Products")),
                tr("Layers, any one file of each product, Sentinel-1 downloads, or a folder that holds them all."),
            ),
            parameters.helped(
                QgsProcessingParameterExtent("EXTENT", tr("Extent"), optional=True),
                tr("Stack this area only. A whole Sentinel-1 scene takes 5 GB for each date."),
            ),
            *parameters.product_hints(),
            parameters.raster_output("OUTPUT", tr("Stack"), tr("A GeoTIFF with the bands of every date.")),
        ]

    def prepareAlgorithm(
        self, parameters: dict[str, Any], context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> bool:
        self._extent = None
        if is_given(parameters.get("EXTENT")):
            box = self.parameterAsExtent(parameters, "EXTENT", context)
            crs = self.parameterAsExtentCrs(parameters, "EXTENT", context).toWkt()
            self._extent = Extent(box.xMinimum(), box.yMinimum(), box.xMaximum(), box.yMaximum(), crs)
        self._layers: dict[str, RasterLayer] = {}
        inputs = self._as_text(parameters.get("INPUTS"), context)
        return super().prepareAlgorithm({**parameters, "INPUTS": inputs, "EXTENT": None}, context, feedback)

    def execute(self, run: Run, feedback: Feedback) -> dict[str, Any]:
        hints = run.hints("")
        sources = [
            self._opened(self._layers[text], hints) if text in self._layers else text for text in run.files("INPUTS")
        ]
        stack_products(sources, run.required_path("OUTPUT"), hints, self._extent, feedback, run.threads)
        return {}

    def _as_text(self, value: Any, context: QgsProcessingContext) -> Any:
        """The value with each layer replaced by its source. How QGIS shows the layer is kept for later."""
        if isinstance(value, (list, tuple)):
            return [self._as_text(item, context) for item in value]
        layer = QgsProcessingUtils.mapLayerFromString(value, context, False) if isinstance(value, str) else value
        if not isinstance(layer, QgsMapLayer):
            return value
        if layer.providerType() == "gdal":
            self._layers[layer.source()] = RasterLayer.of_layer("INPUTS", layer, context)
        return layer.source()

    @staticmethod
    def _opened(layer: RasterLayer, hints: dict[str, Any]) -> Scene:
        scene = open_scene(layer.source, nodata=layer.nodata, declared_nodata=layer.declared_nodata, **hints)
        scene.grid = layer.as_shown(scene.grid)
        return scene
