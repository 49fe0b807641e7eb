"""Edit the layer of training polygons. Each edit goes to its file at once, and can be undone."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import count
from pathlib import Path
from typing import Any, Optional

from qgis.core import (
    QgsApplication,
    QgsCategorizedSymbolRenderer,
    QgsFeature,
    QgsFeatureRequest,
    QgsFillSymbol,
    QgsGeometry,
    QgsPointXY,
    QgsProcessingUtils,
    QgsProject,
    QgsRasterLayer,
    QgsRendererCategory,
    QgsVectorFileWriter,
    QgsVectorLayer,
    QgsVectorLayerUtils,
    QgsWkbTypes,
)
from qgis.PyQt.QtGui import QColor

from ..algorithms.layers import layer_file, legend_of, plain
from ..algorithms.parameters import tr
from ..core.errors import InputError
from ..core.io.labels.classes import ClassStyle, Key, class_key
from ..core.labelling.class_list import ListedClass

CLASS_FIELD = "class"

Change = tuple[Optional[QgsFeature], Optional[QgsFeature]]  # a feature before and after; None where there is none


def new_label_layer(target: QgsRasterLayer) -> QgsVectorLayer:
    """An empty layer in a GeoPackage of its own."""
    layer = QgsVectorLayer(f"Polygon?field={CLASS_FIELD}:string", tr("{} labels").format(target.name()), "memory")
    layer.setCrs(target.crs())
    _move_to_file(layer)
    return layer


def likely_class_field(layer: QgsVectorLayer) -> str:
    return next((name for name in (legend_of(layer)[0], CLASS_FIELD) if layer.fields().lookupField(name) >= 0), "")


def unused_path(folder: Path, name: str, suffix: str) -> Path:
    stem = "".join(letter if letter.isalnum() else "_" for letter in name)[:60]
    paths = (folder / (f"{stem}_{number}{suffix}" if number > 1 else stem + suffix) for number in count(1))
    return next(path for path in paths if not path.exists())


class TrainingLayer:
    """Geometries are in the layer's CRS. While the user has the layer in edit mode, edits join their unsaved ones."""

    def __init__(self, layer: QgsVectorLayer, field: str) -> None:
        self.layer, self.field = layer, field
        self._undone: list[list[Change]] = []
        self._done: list[list[Change]] = []

    @property
    def can_undo(self) -> bool:
        return bool(self._done)

    @property
    def holds_numbers(self) -> bool:
        return self.layer.fields().at(self._index).isNumeric()

    def values(self) -> list[Any]:
        request = QgsFeatureRequest().setFlags(QgsFeatureRequest.Flag.NoGeometry).setSubsetOfAttributes([self._index])
        return [plain(feature[self._index]) for feature in self.layer.getFeatures(request)]

    def styles(self) -> dict[Key, ClassStyle]:
        field, styles = legend_of(self.layer)
        return styles if self.layer.fields().lookupField(field) == self._index else {}

    def show_classes(self, classes: Iterable[ListedClass]) -> None:
        """Put the classes in the layer's legend, which is where the project keeps them and the map takes colours."""
        shown = self.styles()
        if missing := [c for c in classes if c.key not in shown and (isinstance(c.key, int) or not self.holds_numbers)]:
            self._set_categories([*self._categories(), *map(self._category, missing)])

    def replace_class(self, old: ListedClass, new: ListedClass | None) -> None:
        """Recolour or rename a class, or merge it into another. With no `new`, remove it and its polygons."""
        members = [feature for feature in self.layer.getFeatures() if self._key(feature) == old.key]
        in_place = [self._category(new)] if new and (new.key == old.key or new.key not in self.styles()) else []
        categories = []
        for category in self._categories():
            categories += in_place if class_key(plain(category.value())) == old.key else [category]
        if new:
            self.relabel(members, new)
        else:
            self.remove(members)
        self._set_categories(categories)

    def at(self, point: QgsPointXY) -> list[QgsFeature]:
        return self.touching(QgsGeometry.fromPointXY(point))

    def touching(self, shape: QgsGeometry) -> list[QgsFeature]:
        return [f for f in self.layer.getFeatures(shape.boundingBox()) if f.geometry().intersects(shape)]

    def is_labelled(self, shape: QgsGeometry) -> bool:
        return any(self._key(feature) is not None for feature in self.touching(shape))

    def add_field(self, shape: QgsGeometry, clicked: QgsPointXY, entry: ListedClass) -> None:
        """A grown field gives way to the labels that are already there."""
        for feature in self.touching(shape):
            if self._key(feature) is not None:
                shape = shape.difference(feature.geometry().makeValid())
        if parts := _polygons(shape):
            nearest = min(parts, key=QgsGeometry.fromPointXY(clicked).distance)
            self._edit([(None, self._feature(nearest, {self._index: self._value(entry)}))])

    def add_polygon(self, shape: QgsGeometry, entry: ListedClass) -> None:
        """A drawn polygon is a correction, so it is cut out of the labels of other classes."""
        shape, changes = shape.makeValid(), list[Change]()
        for old in self.touching(shape):
            if self._key(old) not in (None, entry.key) and old.geometry().makeValid().intersection(shape).area():
                attributes = dict(enumerate(old.attributes()))
                rests = [self._feature(p, attributes) for p in _polygons(old.geometry().makeValid().difference(shape))]
                changes += [(old, rests.pop(0) if rests else None), *((None, rest) for rest in rests)]
        changes += [(None, self._feature(part, {self._index: self._value(entry)})) for part in _polygons(shape)]
        self._edit(changes)

    def relabel(self, features: Iterable[QgsFeature], entry: ListedClass) -> None:
        changes: list[Change] = [(old, QgsFeature(old)) for old in features if self._key(old) != entry.key]
        for _, new in changes:
            new.setAttribute(self._index, self._value(entry))  # type: ignore[union-attr]
        self._edit(changes)

    def remove(self, features: Iterable[QgsFeature]) -> None:
        self._edit([(feature, None) for feature in features])

    def undo(self) -> None:
        self._reverse(self._done, self._undone)

    def redo(self) -> None:
        self._reverse(self._undone, self._done)

    @property
    def _index(self) -> int:
        return self.layer.fields().lookupField(self.field)

    def _categories(self) -> list[QgsRendererCategory]:
        return self.layer.renderer().categories() if self.styles() else []

    def _category(self, entry: ListedClass) -> QgsRendererCategory:
        return QgsRendererCategory(self._value(entry), _symbol(entry.colour), entry.name)

    def _set_categories(self, categories: list[QgsRendererCategory]) -> None:
        self.layer.setRenderer(QgsCategorizedSymbolRenderer(self.field, categories))
        self.layer.triggerRepaint()

    def _key(self, feature: QgsFeature) -> Key | None:
        return class_key(plain(feature[self._index]))

    def _value(self, entry: ListedClass) -> Any:
        if not self.holds_numbers:
            return str(entry.value)
        if not isinstance(entry.key, int):
            raise InputError(
                tr("The field '{}' holds numbers, so it cannot hold '{}': choose a text field.").format(
                    self.field, entry.name
                )
            )
        return entry.key

    def _feature(self, shape: QgsGeometry, attributes: dict[int, Any]) -> QgsFeature:
        if QgsWkbTypes.isMultiType(self.layer.wkbType()):
            shape.convertToMultiType()
        keys = self.layer.primaryKeyAttributes()
        return QgsVectorLayerUtils.createFeature(
            self.layer, shape, {index: value for index, value in attributes.items() if index not in keys}
        )

    def _edit(self, changes: list[Change]) -> None:
        if changes:
            self._apply(changes)
            self._done.append(changes)
            self._undone.clear()

    def _reverse(self, history: list[list[Change]], opposite: list[list[Change]]) -> None:
        if history:
            changes = [(after, before) for before, after in reversed(history.pop())]
            self._apply(changes)
            opposite.append(changes)

    def _apply(self, changes: list[Change]) -> None:
        layer, was_editing = self.layer, self.layer.isEditable()
        found = [before and self._find(before) for before, _ in changes]
        if not was_editing and not layer.startEditing():
            raise InputError(tr("{} is read-only: export it as a GeoPackage, and choose that.").format(layer.name()))
        layer.beginEditCommand(tr("Label"))
        for stored, (_, after) in zip(found, changes):
            if stored is None:
                layer.addFeatures(QgsVectorLayerUtils.makeFeatureCompatible(after, layer))
            elif after is None:
                layer.deleteFeature(stored.id())
            else:
                layer.changeGeometry(stored.id(), after.geometry())
                layer.changeAttributeValue(stored.id(), self._index, after[self._index])
        layer.endEditCommand()
        layer.triggerRepaint()
        if not was_editing and not layer.commitChanges():
            raise InputError(
                tr("The label is not saved yet, and {} stays in edit mode. {}").format(
                    layer.name(), " ".join(layer.commitErrors())
                )
            )

    def _find(self, wanted: QgsFeature) -> QgsFeature:
        """By class and outline, since saving an edit can renumber the features."""
        shape = wanted.geometry()
        rounding = 1e-6 * shape.boundingBox().width()
        for feature in self.layer.getFeatures(shape.boundingBox()):
            if self._key(feature) == self._key(wanted) and 0 <= feature.geometry().hausdorffDistance(shape) <= rounding:
                return feature
        raise InputError(tr("That polygon has been changed outside the panel, so this step cannot be undone."))

    def make_lasting(self) -> bool:
        """Move a temporary layer, which QGIS would delete when it closes, to a file. Returns whether it was one."""
        layer = self.layer
        in_temporary_file = Path(QgsProcessingUtils.tempFolder()) in Path(layer_file(layer)).parents
        if layer.isEditable() or not (layer.providerType() == "memory" or in_temporary_file):
            return False
        _move_to_file(layer)
        self._done.clear()  # the file has one more field
        self._undone.clear()
        return True


def _move_to_file(layer: QgsVectorLayer) -> None:
    """Beside the project, or in the user's profile while the project has no file."""
    folder = Path(QgsProject.instance().homePath() or Path(QgsApplication.qgisSettingsDirPath(), "polsar_transfer"))
    path = unused_path(folder, layer.name(), ".gpkg")
    options = QgsVectorFileWriter.SaveVectorOptions()
    options.driverName, options.layerName = "GPKG", "labels"
    folder.mkdir(exist_ok=True)
    error, reason, *_ = QgsVectorFileWriter.writeAsVectorFormatV3(layer, str(path), layer.transformContext(), options)
    if error != QgsVectorFileWriter.WriterError.NoError:
        raise InputError(tr("Cannot write {}: save the project in a writable folder. {}").format(path, reason))
    crs = layer.crs()
    layer.setDataSource(str(path), layer.name(), "ogr", layer.dataProvider().ProviderOptions())
    layer.setCrs(crs)


def _polygons(shape: QgsGeometry) -> list[QgsGeometry]:
    return [part for part in shape.asGeometryCollection() if part.area() > 0]


def _symbol(colour: str) -> QgsFillSymbol:
    """Half clear, so that the ground shows, and outlined, so that it stands out from a preview of its own colour."""
    symbol, fill = QgsFillSymbol.createSimple({"outline_color": "white", "outline_width": "0.45"}), QColor(colour)
    fill.setAlpha(170)
    symbol.setColor(fill)
    return symbol
