"""Turn clicks and keys on the map into requests."""

from __future__ import annotations

from typing import Any

from qgis.core import QgsGeometry, QgsPointXY, QgsWkbTypes
from qgis.gui import QgsMapCanvas, QgsMapTool, QgsRubberBand
from qgis.PyQt import sip
from qgis.PyQt.QtCore import Qt, pyqtSignal
from qgis.PyQt.QtGui import QColor, QKeySequence

CLASS_KEYS = "1234567890"
_VIEW = 40  # how many times wider than a visited square the view is made, at most


class Outline:
    """A white line between black ones. Every colour is taken by some ground: Sentinel-1's picture is mostly yellow."""

    def __init__(self, canvas: QgsMapCanvas) -> None:
        self._canvas = canvas
        self._band = QgsRubberBand(canvas, QgsWkbTypes.GeometryType.PolygonGeometry)
        self._band.setFillColor(QColor(0, 0, 0, 0))
        self._band.setStrokeColor(QColor("white"))
        self._band.setSecondaryStrokeColor(QColor("black"))
        self._band.setWidth(2)

    def show(self, shape: QgsGeometry) -> None:
        self._band.setToGeometry(shape, None)

    def visit(self, shape: QgsGeometry) -> None:
        """Show a small shape in the middle of the view."""
        self.show(shape)
        box = shape.boundingBox()
        if self._canvas.extent().height() > _VIEW * box.height():
            self._canvas.setExtent(box.scaled(_VIEW))
        self._canvas.setCenter(box.center())
        self._canvas.refresh()

    def hide(self) -> None:
        self._band.reset(QgsWkbTypes.GeometryType.PolygonGeometry)

    def delete(self) -> None:
        sip.delete(self._band)


class LabelTool(QgsMapTool):
    """Points and polygons are in the canvas's CRS."""

    clicked = pyqtSignal(QgsPointXY)
    right_clicked = pyqtSignal(QgsPointXY)
    drawn = pyqtSignal(QgsGeometry)
    class_key_pressed = pyqtSignal(int)
    next_pressed = pyqtSignal()
    undo_pressed = pyqtSignal()
    redo_pressed = pyqtSignal()
    escape_pressed = pyqtSignal()

    def __init__(self, canvas: QgsMapCanvas) -> None:
        super().__init__(canvas)
        self.setCursor(Qt.CursorShape.CrossCursor)
        self.draws_polygons = False
        self.sketch = Outline(canvas)
        self._corners: list[QgsPointXY] = []

    def take_keys(self) -> None:
        """Become the map's tool. The map takes the focus, so that the keys work at once."""
        if self.canvas().mapTool() is not self:
            self.canvas().setMapTool(self)
        self.canvas().setFocus()

    def delete(self) -> None:
        self.sketch.delete()
        sip.delete(self)

    def set_drawing(self, draws_polygons: bool) -> None:
        self.draws_polygons = draws_polygons
        self._set_corners([])

    def canvasReleaseEvent(self, event: Any) -> None:
        point, corners = event.mapPoint(), self._corners
        if event.button() == Qt.MouseButton.LeftButton:
            if self.draws_polygons:
                self._set_corners([*corners, point])
            else:
                self.clicked.emit(point)
        elif event.button() == Qt.MouseButton.RightButton:
            self._set_corners([])
            if len(corners) >= 3:
                self.drawn.emit(QgsGeometry.fromPolygonXY([corners]))
            elif not corners:
                self.right_clicked.emit(point)

    def canvasMoveEvent(self, event: Any) -> None:
        if self._corners:
            self.sketch.show(QgsGeometry.fromPolygonXY([[*self._corners, event.mapPoint()]]))

    def keyPressEvent(self, event: Any) -> None:
        event.accept()
        if event.matches(QKeySequence.StandardKey.Undo):
            if self._corners:
                self._set_corners(self._corners[:-1])
            else:
                self.undo_pressed.emit()
        elif event.matches(QKeySequence.StandardKey.Redo):
            self.redo_pressed.emit()
        elif event.key() == Qt.Key.Key_Escape:
            self._set_corners([])
            self.escape_pressed.emit()
        elif event.isAutoRepeat():  # a key that is held down must not label places unseen
            event.ignore()
        elif event.key() == Qt.Key.Key_N:
            self.next_pressed.emit()
        elif event.text() and event.text() in CLASS_KEYS:
            self.class_key_pressed.emit(CLASS_KEYS.index(event.text()))
        else:
            event.ignore()

    def deactivate(self) -> None:
        self._set_corners([])
        super().deactivate()

    def _set_corners(self, corners: list[QgsPointXY]) -> None:
        self._corners = corners
        if corners:
            self.sketch.show(QgsGeometry.fromPolygonXY([corners]))
        else:
            self.sketch.hide()
