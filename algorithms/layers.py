"""Read QGIS layers into plain values."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any

from qgis.core import (
    QgsCategorizedSymbolRenderer,
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsCsException,
    QgsFeatureRequest,
    QgsGeometry,
    QgsProcessingContext,
    QgsProcessingFeatureSource,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingParameterDefinition,
    QgsProcessingParameters,
    QgsProviderRegistry,
    QgsVectorLayer,
)

from ..core.errors import InputError
from ..core.io.labels.classes import ClassStyle, Key, class_key
from ..core.io.labels.polygons import Polygons


def plain(value: Any) -> Any:
    """None for a null, which Qt 5 gives as a QVariant."""
    return None if hasattr(value, "isNull") and value.isNull() else value


def is_given(value: Any) -> bool:
    return plain(value) is not None and not (isinstance(value, str) and not value)


@dataclass(frozen=True)
class RasterLayer:
    source: str
    crs: QgsCoordinateReferenceSystem  # a layer without one is drawn in the project's
    has_crs: bool

    @classmethod
    def of(
        cls, definition: QgsProcessingParameterDefinition, parameters: dict[str, Any], context: QgsProcessingContext
    ) -> RasterLayer:
        layer = QgsProcessingParameters.parameterAsRasterLayer(definition, parameters, context)
        if layer is None or layer.providerType() != "gdal":
            raise InputError(
                f"{definition.name()} is not a raster file that QGIS can load: check its path, or import the product."
            )
        has_crs = layer.crs().isValid()
        crs = context.project().crs() if context.project() and not has_crs else layer.crs()
        return cls(layer.source(), crs, has_crs)


@dataclass(frozen=True)
class PolygonLayer:
    name: str
    features: QgsProcessingFeatureSource
    file: str
    legend_field: str
    legend: dict[Key, ClassStyle]

    @classmethod
    def of(
        cls, definition: QgsProcessingParameterDefinition, parameters: dict[str, Any], context: QgsProcessingContext
    ) -> PolygonLayer:
        features = QgsProcessingParameters.parameterAsSource(definition, parameters, context)
        if features is None:
            raise InputError(f"{definition.name()} is not a layer that QGIS can load: check its path.")
        value = parameters[definition.name()]
        value = value.source if isinstance(value, QgsProcessingFeatureSourceDefinition) else value
        layer = QgsProcessingParameters.parameterAsVectorLayer(definition, {definition.name(): value}, context)
        name = f"the {definition.name().split('_')[0].lower()} polygons"
        if layer is None:
            return cls(name, features, "", "", {})
        if (
            isinstance(value, str)
            and layer.providerType() == "ogr"
            and context.temporaryLayerStore().mapLayer(layer.id())
        ):
            layer.loadDefaultStyle()  # Processing opens a path without its style
        file = QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source()).get("path") or ""
        return cls(name, features, file, *_legend(layer))

    def read(
        self, field: tuple[str, str] | None, crs: QgsCoordinateReferenceSystem, context: QgsProcessingContext
    ) -> Polygons:
        """`field` is the parameter that names the class field, and its value."""
        fields = self.features.fields()
        index = fields.lookupField(field[1]) if field else -1
        if field and index < 0:
            raise InputError(
                f"There is no field '{field[1]}' in {self.name}: set {field[0]} to the one that holds the class "
                f"({', '.join(fields.names()) or 'add one first'})."
            )
        transform = QgsCoordinateTransform(self.features.sourceCrs(), crs, context.transformContext())
        request = QgsFeatureRequest().setSubsetOfAttributes([index] if field else [])
        geometries, values = [], []
        for feature in self.features.getFeatures(
            request, QgsProcessingFeatureSource.Flag.FlagSkipGeometryValidityChecks
        ):
            geometries.append(_geojson(feature.geometry(), transform))
            values.append(plain(feature[index]) if field else None)
        styled = bool(field) and fields.lookupField(self.legend_field) == index
        return Polygons(self.name, geometries, values, self.legend if styled else {}, self.file)


def _geojson(geometry: QgsGeometry, transform: QgsCoordinateTransform) -> dict[str, Any] | None:
    if geometry.isEmpty():
        return None
    geometry.convertToStraightSegment()
    try:
        geometry.transform(transform)
    except QgsCsException:  # it lies where the raster's CRS is not defined
        return None
    return json.loads(geometry.asJson())


def _legend(layer: QgsVectorLayer) -> tuple[str, dict[Key, ClassStyle]]:
    """The field by which a layer is categorised, and how it shows each class."""
    renderer = layer.renderer()
    if not isinstance(renderer, QgsCategorizedSymbolRenderer):
        return "", {}
    styles = {}
    for category in renderer.categories():
        merged = isinstance(category.value(), list)  # its label then names none of its classes
        for value in category.value() if merged else [category.value()]:
            if (key := class_key(plain(value))) is not None:
                label = "" if merged or class_key(category.label()) == key else category.label().strip()
                styles[key] = ClassStyle(label, category.symbol().color().name() if category.symbol() else "")
    return renderer.classAttribute().strip('"'), styles
