"""Write features to a Processing output."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsFeature,
    QgsFields,
    QgsGeometry,
    QgsLineString,
    QgsPolygon,
    QgsProcessingException,
    QgsVectorLayer,
    QgsWkbTypes,
)

from ..core.feedback import Feedback
from .parameters import tr
from .run import Run
from .styling import Style


def write_polygons(
    run: Run,
    name: str,
    columns: Mapping[str, str],
    crs: QgsCoordinateReferenceSystem,
    rows: Iterable[tuple[Any, Sequence[Any]]],
    style: Style,
) -> str:
    """`columns` have the types integer, double or string. Each row is a GeoJSON polygon and its attributes."""
    shaped = ((_geometry(polygon["coordinates"]), attributes) for polygon, attributes in rows)
    destination = write_features(run, name, fields_of(columns), QgsWkbTypes.Type.Polygon, crs, shaped)
    run.style(destination, style)
    return destination


def write_features(
    run: Run,
    name: str,
    fields: QgsFields,
    kind: QgsWkbTypes.Type,
    crs: QgsCoordinateReferenceSystem,
    rows: Iterable[tuple[QgsGeometry, Sequence[Any]]],
) -> str:
    sink, destination = run.sink(name, fields, kind, crs)
    for geometry, attributes in rows:
        feature = QgsFeature(fields)
        feature.setGeometry(geometry)
        feature.setAttributes(list(attributes))
        if sink is None or not sink.addFeature(feature):
            raise QgsProcessingException(tr("Cannot write {}: choose another file.").format(destination))
    return destination


def fields_of(columns: Mapping[str, str], rounded: bool = True) -> QgsFields:
    # A memory layer's URI names field types alike in Qt 5 and Qt 6.
    decimals = {"double": "(20,8)"} if rounded else {}  # that shapefiles and CSV files keep
    uri = "None?" + "&".join(f"field={column}:{kind}{decimals.get(kind, '')}" for column, kind in columns.items())
    return QgsVectorLayer(uri, "fields", "memory").fields()


def as_features(
    fields: QgsFields, rows: Iterable[tuple[bytes | None, Sequence[Any]]], feedback: Feedback
) -> Iterator[QgsFeature]:
    """Each row is a geometry as WKB, if it has one, and its attributes."""
    for done, (shape, attributes) in enumerate(rows):
        if done % 256 == 0:
            feedback.check()
        feature = QgsFeature(fields)
        feature.setAttributes(list(attributes))
        if shape:
            geometry = QgsGeometry()
            geometry.fromWkb(shape)
            feature.setGeometry(geometry)
        yield feature


def _geometry(rings: Sequence[Sequence[Sequence[float]]]) -> QgsGeometry:
    """Whole rings go to QGIS at once, which is several times quicker than making each point."""
    outer, *holes = (QgsLineString(*map(list, zip(*ring))) for ring in rings)
    polygon = QgsPolygon()
    polygon.setExteriorRing(outer)
    for hole in holes:
        polygon.addInteriorRing(hole)
    return QgsGeometry(polygon)
