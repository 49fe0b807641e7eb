"""The vector layers that the panel makes, and so may change: how they are recognised, and where their files lie."""

from __future__ import annotations

from contextlib import suppress
from itertools import count
from pathlib import Path

from qgis.core import QgsApplication, QgsMapLayer, QgsProject, QgsRasterLayer, QgsVectorFileWriter, QgsVectorLayer

from ..algorithms.layers import layer_file, layer_tables
from ..algorithms.parameters import tr
from ..core.errors import InputError

CLASS_FIELD = "class"
_MARK = "polsar_transfer/own"
_TABLE = "labels"

_unsaved_files: set[Path] = set()  # made while the project had no file, so that no saved project names them


def is_own(layer: QgsMapLayer) -> bool:
    return layer.customProperty(_MARK) == _identity(layer)


def mark_as_own(layer: QgsMapLayer) -> None:
    layer.setCustomProperty(_MARK, _identity(layer))


def _identity(layer: QgsMapLayer) -> str:
    """The mark must not pass to a user's file with a pasted style, or with a change of the data source."""
    return f"{layer.id()} {Path(layer_file(layer)).name}"


def recognise_unmarked(layer: QgsVectorLayer, target: QgsRasterLayer) -> None:
    """Release 2.0 did not mark its layers of labels. They are known by their file's name, table and fields."""
    is_named = Path(layer_file(layer)).stem.startswith(_stem(_labels_name(target)))
    if is_named and layer_tables(layer) == [_TABLE] and layer.fields().names() == ["fid", CLASS_FIELD]:
        mark_as_own(layer)


def new_label_layer(target: QgsRasterLayer) -> QgsVectorLayer:
    """An empty layer in a GeoPackage of its own."""
    layer = QgsVectorLayer(f"Polygon?field={CLASS_FIELD}:string", _labels_name(target), "memory")
    layer.setCrs(target.crs())
    _move(layer, new_file(layer.name()))
    return layer


def new_file(name: str) -> Path:
    """The path for a GeoPackage: beside the project, or in the user's profile while the project has no file."""
    if home := QgsProject.instance().homePath():
        return unused_path(Path(home), name, ".gpkg")
    _profile_folder().mkdir(exist_ok=True)
    path = unused_path(_profile_folder(), name, ".gpkg")
    _unsaved_files.add(path)
    return path


def move_beside_project() -> None:
    """Take the files out of the profile. A layer in edit mode waits for the next saving, to keep its edits."""
    project = QgsProject.instance()
    for layer in filter(is_own, project.mapLayers().values()):
        old = Path(layer_file(layer))
        if project.homePath() and old.parent == _profile_folder() and layer.isValid() and not layer.isEditable():
            _move(layer, new_file(old.stem))
            if old in _unsaved_files:
                with suppress(OSError):  # Windows keeps a file that is being drawn
                    old.unlink()


def open_layer(path: Path, name: str) -> QgsVectorLayer:
    """If the target has no CRS, the user is not asked for one again."""
    options = QgsVectorLayer.LayerOptions()
    options.skipCrsValidation = True
    return QgsVectorLayer(str(path), name, "ogr", options)


def write_layer(layer: QgsVectorLayer, path: Path) -> None:
    options = QgsVectorFileWriter.SaveVectorOptions()
    options.driverName, options.layerName = "GPKG", _TABLE
    error, reason, *_ = QgsVectorFileWriter.writeAsVectorFormatV3(layer, str(path), layer.transformContext(), options)
    if error != QgsVectorFileWriter.WriterError.NoError:
        raise InputError(tr("Cannot write {}: choose a writable folder. {}").format(path, reason))


def unused_path(folder: Path, name: str, suffix: str = "") -> Path:
    stem = _stem(name)
    paths = (folder / (f"{stem}_{number}{suffix}" if number > 1 else stem + suffix) for number in count(1))
    return next(path for path in paths if not path.exists())


def _move(layer: QgsVectorLayer, path: Path) -> None:
    crs, subset = layer.crs(), layer.subsetString()
    layer.setSubsetString("")  # or the labels that a filter hides would be left behind
    try:
        write_layer(layer, path)
        layer.setDataSource(str(path), layer.name(), "ogr", layer.dataProvider().ProviderOptions())
    finally:
        layer.setSubsetString(subset)
    layer.setCrs(crs)
    mark_as_own(layer)


def _labels_name(target: QgsRasterLayer) -> str:
    return tr("{} labels").format(target.name())


def _profile_folder() -> Path:
    return Path(QgsApplication.qgisSettingsDirPath(), "polsar_transfer")


def _stem(name: str) -> str:
    return "".join(letter if letter.isalnum() else "_" for letter in name)[:60]
