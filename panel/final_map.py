"""Run the Processing algorithm in the background, put it in the history, and load its map."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from qgis.core import (
    QgsApplication,
    QgsProcessing,
    QgsProcessingAlgRunnerTask,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProject,
    QgsRasterLayer,
)
from qgis.gui import QgsGui
from qgis.PyQt.QtCore import QObject, pyqtSignal
from qgis.PyQt.QtWidgets import QFileDialog, QWidget

from ..algorithms.parameters import tr
from ..algorithms.styling import as_class_map
from .messages import Messages
from .overlays import raster_like
from .state import ALGORITHM, PanelState
from .training_layer import unused_path

_IS_MAP = "polsar_transfer/map"


class _ErrorKeeper(QgsProcessingFeedback):
    error = ""

    def reportError(self, error: str, fatalError: bool = False) -> None:
        self.error = self.error or error


_running: set[tuple[Any, ...]] = set()  # a task does not keep its algorithm, context and feedback alive


class MapMaker(QObject):
    changed = pyqtSignal()  # the button's text

    def __init__(self, messages: Messages, parent: QWidget) -> None:
        super().__init__(parent)
        self._messages = messages
        self._task: Any = None
        self._last_paths: dict[str, str] = {}  # by target, so that one scene's map is not offered for another's

    @property
    def is_running(self) -> bool:
        return self._task is not None

    @property
    def button_text(self) -> str:
        return tr("Cancel ({:.0f}%)").format(self._task.progress()) if self.is_running else tr("Make the map…")

    def start_or_cancel(self, state: PanelState) -> None:
        if self.is_running:
            self.cancel(wait=False)
            return
        target = QgsProject.instance().mapLayer(state.target)
        proposed = self._last_paths.get(state.target) or str(
            unused_path(Path(QgsProject.instance().homePath() or Path.home()), f"{target.name()} classes", ".tif")
        )
        dialog = QFileDialog(self.parent(), tr("Save the map as"), proposed, tr("GeoTIFF (*.tif *.tiff)"))
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setDefaultSuffix("tif")
        if dialog.exec():
            self._last_paths[state.target] = dialog.selectedFiles()[0]
            self.start(state, self._last_paths[state.target])
        dialog.deleteLater()

    def start(self, state: PanelState, path: str) -> None:
        project = QgsProject.instance()
        # The user agreed to replace only the map, so the report goes to a temporary file.
        outputs = {"OUTPUT": path, "REPORT": QgsProcessing.TEMPORARY_OUTPUT}
        parameters = {**state.scene_parameters(project), **state.label_parameters(project), **outputs}
        # The user has agreed to replace the file, which the algorithm refuses while a layer shows it.
        earlier_maps = [layer for layer in project.mapLayers().values() if layer.customProperty(_IS_MAP)]
        project.removeMapLayers(
            [
                layer.id()
                for layer in earlier_maps
                if Path(layer.source()) == Path(path) and layer.id() not in state.layers
            ]
        )
        algorithm = QgsApplication.processingRegistry().createAlgorithmById(ALGORITHM)
        context, feedback = QgsProcessingContext(), _ErrorKeeper()
        context.setProject(project)
        _add_to_history(algorithm, parameters, context)
        task = QgsProcessingAlgRunnerTask(algorithm, parameters, context, feedback)
        if task.isCanceled():  # the parameters were refused
            self._messages.warn(feedback.error)
            return
        needed = task, algorithm, context, feedback

        def executed(succeeded: bool, results: dict[str, Any]) -> None:
            _running.discard(needed)
            if self._task is not task:
                return
            self._task = None
            if succeeded:
                _load(results["OUTPUT"], project.mapLayer(state.target))
                self._messages.offer_report(tr("The map is saved as {}.").format(results["OUTPUT"]), results["REPORT"])
            else:
                self._messages.warn(feedback.error or tr("Cancelled. Nothing was written."))
            self.changed.emit()

        _running.add(needed)
        task.executed.connect(executed)
        task.progressChanged.connect(self.changed)
        self._task = task
        QgsApplication.taskManager().addTask(task)
        self.changed.emit()

    def cancel(self, wait: bool) -> None:
        """Wait if a layer or the plugin is about to go, since the algorithm may be reading it."""
        self._task = None
        for task, *_ in list(_running):
            task.cancel()
            if wait:
                task.waitForFinished(0)
        self.changed.emit()


def _load(path: str, target: QgsRasterLayer) -> None:
    project, layer = QgsProject.instance(), raster_like(target, Path(path), Path(path).stem)
    as_class_map(layer)
    layer.setCustomProperty(_IS_MAP, True)
    project.addMapLayer(layer, False)
    project.layerTreeRoot().insertLayer(0, layer)


def _add_to_history(algorithm: Any, parameters: dict[str, Any], context: QgsProcessingContext) -> None:
    command = algorithm.asPythonCommand(parameters, context)
    if hasattr(QgsGui, "historyProviderRegistry"):
        entry = {
            "algorithm_id": ALGORITHM,
            "python_command": command,
            "parameters": algorithm.asMap(parameters, context),
        }
        entry["process_command"] = algorithm.asQgisProcessCommand(parameters, context)[0]
        QgsGui.historyProviderRegistry().addEntry("processing", entry)
    else:  # QGIS 3.22 keeps its history in a text file
        from processing.core.ProcessingLog import ProcessingLog

        ProcessingLog.addToLog(command)
