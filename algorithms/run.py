"""The parameters of one run, as plain values for `core`."""

from __future__ import annotations

import csv
import os
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from qgis.core import (
    QgsApplication,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProperty,
)

from ..core.errors import InputError
from ..core.io.labels.label_raster import LabelRaster
from ..core.io.labels.labelled import LabelLayer
from ..core.io.labels.polygons import Polygons
from ..core.io.labels.renaming import Renaming
from ..core.io.products import open_scene
from ..core.io.scene import Scene
from ..core.mapping.options import MapOptions
from ..core.model.methods import Settings
from ..core.training.task import Inputs, source_models
from .destinations import Destinations, typed_value
from .layers import PolygonLayer, RasterLayer, is_given, plain
from .parameters import AUTOMATIC
from .styling import Style, style_when_loaded

Value = TypeVar("Value")


class Run:
    """Layers may be touched only in the context's own thread, so all that is needed of them is taken at once."""

    def __init__(
        self, algorithm: QgsProcessingAlgorithm, parameters: dict[str, Any], context: QgsProcessingContext
    ) -> None:
        self._algorithm, self._parameters, self._context = algorithm, parameters, context
        self.paths: dict[str, str] = {}
        self._styles: dict[str, Style] = {}
        given = [entry for entry in algorithm.parameterDefinitions() if is_given(parameters.get(entry.name()))]
        self.rasters = {e.name(): RasterLayer.of(e, parameters, context) for e in given if e.type() == "raster"}
        self._layers = {e.name(): PolygonLayer.of(e, parameters, context) for e in given if e.type() == "source"}
        self._destinations = Destinations(algorithm, parameters, context)
        self._destinations.add_inputs(
            [
                *(layer.file for layer in self.rasters.values()),
                *(layer.file for layer in self._layers.values()),
                *(self.file(entry.name()) for entry in given if entry.type() == "file"),
            ]
        )
        self._extent = None
        if any(entry.name() == "EXTENT" for entry in given):
            crs = self.rasters["INPUT" if "INPUT" in self.rasters else "TARGET_RASTER"].crs
            box = algorithm.parameterAsExtent(parameters, "EXTENT", context, crs)
            self._extent = box.xMinimum(), box.yMinimum(), box.xMaximum(), box.yMaximum()

    def start(self, context: QgsProcessingContext, cleanup: ExitStack) -> None:
        """Move to the worker's context. `cleanup` closes the scenes."""
        self._context, self._cleanup = context, cleanup

    def finish(self, context: QgsProcessingContext) -> None:
        for destination, style in self._styles.items():
            style_when_loaded(destination, style, context)
        self._layers.clear()  # or their files stay open

    @property
    def threads(self) -> int | None:
        # The context has a limit of its own from QGIS 3.32.
        limit = getattr(self._context, "maximumThreads", QgsApplication.maxThreads)()
        return limit if limit > 0 else None

    def value(self, name: str) -> Any:
        """A parameter as it was given, for a kind that QGIS has no fitting reader for."""
        return plain(self._parameters.get(name))

    def text(self, name: str) -> str:
        return self._algorithm.parameterAsString(self._parameters, name, self._context) or ""

    def file(self, name: str) -> str:
        return self._algorithm.parameterAsFile(self._parameters, name, self._context)

    def files(self, name: str) -> list[str]:
        """From a list, from the lists within it that a model graph makes, or from one text with semicolons."""
        return _paths(self.value(name), self._context)

    def table(self, name: str) -> list[Any]:
        """The cells of a table, row after row. QGIS's own reader would cut a path at a comma, and lose nested rows."""
        value = self.value(name)
        if isinstance(value, (str, QgsProperty)):
            text = self.text(name)
            return [text] if os.path.lexists(text) else next(csv.reader([" ".join(text.splitlines())]), [])
        return [] if value is None else [plain(cell) for cell in (value if isinstance(value, list) else [value])]

    def integer(self, name: str) -> int:
        return self._algorithm.parameterAsInt(self._parameters, name, self._context)

    def optional_integer(self, name: str) -> int | None:
        return self.integer(name) if is_given(self._parameters.get(name)) else None

    def choice(self, name: str) -> str | None:
        """The name that was chosen, or None for the automatic choice."""
        chosen = self._algorithm.parameterAsEnumString(self._parameters, name, self._context)
        return None if chosen == AUTOMATIC else chosen

    def path(self, name: str, style: Style | None = None) -> str | None:
        """Where an output goes, if it is wanted."""
        if (
            typed_value(self.value(name), self._context) == ""
        ):  # a blank cell in batch mode, which QGIS would go on to load
            return None
        is_layer = self._algorithm.parameterDefinition(name).type() != "fileDestination"
        read = self._algorithm.parameterAsOutputLayer if is_layer else self._algorithm.parameterAsFileOutput
        path = read(self._parameters, name, self._context)
        if path:
            self._destinations.add_output(name, path)
            self.paths[name] = path
            self.style(path, style)
        return path or None

    def required_path(self, name: str, style: Style | None = None) -> str:
        return _required(name, self.path(name, style))

    def redirect(self, name: str, written: Path) -> None:
        """Report, and load, an output that had to go to another file."""
        layers, asked = self._context.layersToLoadOnCompletion(), self.paths[name]
        if written != Path(asked):
            self.paths[name] = str(written)
            self._context.setLayersToLoadOnCompletion({str(written) if k == asked else k: v for k, v in layers.items()})

    def check_sink(self, name: str, inputs: list[str]) -> None:
        """Refuse a vector file that is also an input."""
        self._destinations.add_inputs(inputs)

    def style(self, destination: str, style: Style | None) -> None:
        if style:
            self._styles[destination] = style

    def sink(self, name: str, *description: Any) -> tuple[Any, str]:
        return self._algorithm.parameterAsSink(self._parameters, name, self._context, *description)

    def open(self, source: str, prefix: str = "") -> Scene:
        hints = self.choice(f"{prefix}LAYOUT"), self.text(f"{prefix}CHANNELS") or None, self.choice(f"{prefix}UNITS")
        scene = self._cleanup.enter_context(open_scene(source, *hints, prefix=prefix))
        self._destinations.add_inputs(scene.files)
        return scene

    def scene(self, name: str, prefix: str = "") -> Scene:
        scene = self.open(_required(name, self.rasters.get(name)).source, prefix)
        scene.grid = self.rasters[name].as_shown(scene.grid)
        return scene

    def polygons(self, name: str, field: str | None, raster: str) -> Polygons | None:
        """In the CRS of the raster parameter, with the classes of the field parameter."""
        if name not in self._layers:
            return None
        return self._layers[name].read(
            (field, self.text(field)) if field else None, self.rasters[raster].crs, self._context
        )

    def label_raster(self, name: str) -> LabelRaster | None:
        if name not in self.rasters:
            return None
        return LabelRaster(f"the {name.split('_')[0].lower()} label raster", self.rasters[name].class_map())

    def reference(self, raster: str) -> LabelLayer | None:
        """REFERENCE or REFERENCE_RASTER, for the raster parameter."""
        if "REFERENCE" in self._layers and "REFERENCE_RASTER" in self.rasters:
            raise InputError("Both REFERENCE and REFERENCE_RASTER are set: give one of them.")
        return self.polygons("REFERENCE", "FIELD", raster) or self.label_raster("REFERENCE_RASTER")

    def inputs(self) -> Inputs:
        has_source = "SOURCE_RASTER" in self.rasters
        return Inputs(
            self.scene("TARGET_RASTER", "TARGET_"),
            self.polygons("TARGET_POLYGONS", "TARGET_FIELD", "TARGET_RASTER"),
            self.scene("SOURCE_RASTER", "SOURCE_") if has_source else None,
            self.polygons("SOURCE_POLYGONS", "SOURCE_FIELD", "SOURCE_RASTER" if has_source else "TARGET_RASTER"),
            self.label_raster("TARGET_LABELS"),
            self.label_raster("SOURCE_LABELS"),
            source_models(self.files("SOURCE_MODELS")),
            Renaming.of(self.table("CLASS_MAP")),
            self.rasters["LEGEND"].class_map() if "LEGEND" in self.rasters else None,
        )

    def settings(self) -> Settings:
        method, labels = self.choice("METHOD") or "", self.choice("LABELS") or ""
        return Settings(method, self.optional_integer("WINDOW"), self.choice("CLASSES"), labels, self.integer("SEED"))

    def area_options(self, raster: str) -> MapOptions:
        return MapOptions(self._extent, self.polygons("MASK", None, raster))

    def map_options(self, raster: str) -> MapOptions:
        least = self._algorithm.parameterAsDouble(self._parameters, "MIN_CONFIDENCE", self._context)
        return replace(self.area_options(raster), smoothing=self.optional_integer("SMOOTHING"), min_confidence=least)


def _paths(value: Any, context: QgsProcessingContext) -> list[str]:
    if isinstance(value, (list, tuple)):
        return [path for item in value for path in _paths(item, context)]
    text = str(typed_value(plain(value), context) or "")
    return [text] if os.path.lexists(text) else [path.strip() for path in text.split(";") if path.strip()]


def _required(name: str, value: Value | None) -> Value:
    if value is None:
        raise InputError(f"{name} is missing: set it.")
    return value
