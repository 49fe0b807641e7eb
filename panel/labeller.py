"""What clicks, keys and buttons do to the labels."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Callable

from qgis.core import QgsCoordinateTransform, QgsCsException, QgsGeometry, QgsPointXY, QgsProject
from qgis.gui import QgsMapCanvas
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QObject, pyqtSignal

from ..algorithms.parameters import tr
from ..core.errors import InputError
from ..core.labelling.class_list import ListedClass
from ..core.labelling.suggest import Suggestion
from .live_map import LiveMap, reason
from .map_tool import LabelTool, Outline
from .training_layer import TrainingLayer

_PLACE_VIEW = 40  # how many times wider than a suggested square the view is made, at most


class Labeller(QObject):
    """`labels_to_edit` gives the training layer, and makes it first if need be."""

    changed = pyqtSignal()  # the place that awaits a class
    refused = pyqtSignal(str)

    def __init__(
        self, canvas: QgsMapCanvas, live: LiveMap, labels_to_edit: Callable[[], TrainingLayer], parent: QObject
    ) -> None:
        super().__init__(parent)
        self._canvas, self._live, self._labels_to_edit = canvas, live, labels_to_edit
        self.chosen: ListedClass | None = None
        self.place: Suggestion | None = None
        self.is_searching = False
        self._places: list[Suggestion] = []
        self._marker = Outline(canvas)
        self.tool = LabelTool(canvas)
        self.tool.clicked.connect(self._label_field)
        self.tool.right_clicked.connect(self._remove)
        self.tool.drawn.connect(self._label_polygon)
        self.tool.next_pressed.connect(self.next_place)
        self.tool.escape_pressed.connect(self.leave_place)
        self.tool.undo_pressed.connect(self.undo)
        self.tool.redo_pressed.connect(self.redo)

    def activate(self) -> None:
        """The map takes the focus, so that the keys work at once."""
        if self._canvas.mapTool() is not self.tool:
            self._canvas.setMapTool(self.tool)
        self._canvas.setFocus()

    def deactivate(self) -> None:
        self._canvas.unsetMapTool(self.tool)
        self.leave_place()

    def close(self) -> None:
        self.deactivate()
        self._marker.delete()
        self.tool.sketch.delete()
        sip.delete(self.tool)

    def choose(self, entry: ListedClass) -> None:
        """Label with this class from now on, beginning with the place that awaits one."""
        self.chosen = entry
        self.activate()
        if self.place:
            with self.editing() as labels:
                labels().add_polygon(self._from_scene(self.place.geometry, labels().layer), entry)
                self.next_place()
        self.changed.emit()

    def next_place(self) -> None:
        session, result = self._live.session, self._live.result
        if session is None or self.is_searching:
            return
        self.leave_place()
        self.activate()
        if not self._go_to_waiting_place():
            self.is_searching = True
            self._live.clicks.submit(lambda feedback: session.places(result, feedback), self._found, self._refuse)
        self.changed.emit()

    def leave_place(self) -> None:
        self.place, self.is_searching = None, False
        self._marker.hide()
        self.changed.emit()

    def forget_places(self) -> None:
        self._places = []
        self.leave_place()

    def undo(self) -> None:
        with self.editing() as labels:
            labels().undo()

    def redo(self) -> None:
        with self.editing() as labels:
            labels().redo()

    @contextmanager
    def editing(self) -> Iterator[Callable[[], TrainingLayer]]:
        """Tell the user of an edit that cannot be made."""
        try:
            yield self._labels_to_edit
        except InputError as error:
            self._refuse(error)
        except QgsCsException:
            self.refused.emit(tr("That place is outside the area of the layer's CRS."))

    def _label_field(self, point: QgsPointXY) -> None:
        with self.editing() as labels:
            entry, session = self._chosen_class(), self._live.session
            clicked = self._live.from_canvas(labels().layer).transform(point)
            if existing := labels().at(clicked):
                labels().relabel(existing, entry)
                return
            if session is None:
                raise InputError(self._live.problem or tr("The scene is still opening: click again in a moment."))
            on_scene = self._live.from_canvas(self._live.target).transform(point)

            def add(field: dict[str, Any]) -> None:
                with self.editing():
                    labels().add_field(self._from_scene(field, labels().layer), clicked, entry)

            self._live.clicks.submit(lambda _: session.field_at(on_scene.x(), on_scene.y()), add, self._refuse)

    def _label_polygon(self, shape: QgsGeometry) -> None:
        with self.editing() as labels:
            entry = self._chosen_class()
            shape.transform(self._live.from_canvas(labels().layer))
            labels().add_polygon(shape, entry)

    def _remove(self, point: QgsPointXY) -> None:
        with self.editing() as labels:
            labels().remove(labels().at(self._live.from_canvas(labels().layer).transform(point)))

    def _chosen_class(self) -> ListedClass:
        if self.chosen is None:
            raise InputError(tr("Name a class first, such as water."))
        return self.chosen

    def _found(self, places: list[Suggestion]) -> None:
        self._places = places
        if self.is_searching and not self._go_to_waiting_place():
            self.refused.emit(tr("The places that were found are all labelled already. Press N to search again."))
        self.is_searching = False
        self.changed.emit()

    def _go_to_waiting_place(self) -> bool:
        with self.editing() as labels:
            while self._places and not self.place:
                place = self._places.pop(0)
                if not labels().is_labelled(self._from_scene(place.geometry, labels().layer)):
                    self.place = place
                    self._show(place)
        return self.place is not None

    def _show(self, place: Suggestion) -> None:
        shape = self._from_scene(place.geometry, None)
        self._marker.show(shape)
        box = shape.boundingBox()
        if self._canvas.extent().height() > _PLACE_VIEW * box.height():
            self._canvas.setExtent(box.scaled(_PLACE_VIEW))
        self._canvas.setCenter(box.center())
        self._canvas.refresh()

    def _from_scene(self, polygon: dict[str, Any], layer: Any) -> QgsGeometry:
        """A GeoJSON polygon on the target, in the CRS of a layer or else of the canvas."""
        shape = QgsGeometry.fromPolygonXY([[QgsPointXY(*point) for point in ring] for ring in polygon["coordinates"]])
        crs = self._canvas.mapSettings().destinationCrs() if layer is None else self._live.crs_of(layer)
        shape.transform(QgsCoordinateTransform(self._live.crs_of(self._live.target), crs, QgsProject.instance()))
        return shape.makeValid()

    def _refuse(self, error: Exception) -> None:
        self.is_searching = False
        self.refused.emit(reason(error))
        self.changed.emit()
