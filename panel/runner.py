"""Run one Processing algorithm at a time in the background, and put it in the history."""

from __future__ import annotations

from typing import Any, Callable

from qgis.core import (
    QgsApplication,
    QgsProcessingAlgRunnerTask,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProject,
)
from qgis.gui import QgsGui
from qgis.PyQt.QtCore import QObject, pyqtSignal

from ..algorithms.parameters import tr
from .messages import Messages


class _ErrorKeeper(QgsProcessingFeedback):
    error = ""

    def reportError(self, error: str, fatalError: bool = False) -> None:
        self.error = self.error or error


_running: set[tuple[Any, ...]] = set()  # a task does not keep its algorithm, context and feedback alive


class Runner(QObject):
    changed = pyqtSignal()  # whether it runs, and the progress

    def __init__(self, messages: Messages, parent: QObject) -> None:
        super().__init__(parent)
        self._messages = messages
        self._task: Any = None

    @property
    def is_running(self) -> bool:
        return self._task is not None

    @property
    def progress(self) -> float:
        """In percent."""
        return self._task.progress() if self._task else 0

    def run(
        self,
        name: str,
        parameters: dict[str, Any],
        done: Callable[[dict[str, Any]], None],
        failed: Callable[[], None] = lambda: None,
    ) -> None:
        """`done` gets the results. `failed` is called once a run that failed or was cancelled has ended."""
        algorithm = QgsApplication.processingRegistry().createAlgorithmById(name)
        context, feedback = QgsProcessingContext(), _ErrorKeeper()
        context.setProject(QgsProject.instance())
        _add_to_history(algorithm, parameters, context)
        task = QgsProcessingAlgRunnerTask(algorithm, parameters, context, feedback)
        if task.isCanceled():  # the parameters were refused
            failed()
            self._messages.warn(feedback.error)
            return
        needed = task, algorithm, context, feedback

        def executed(succeeded: bool, results: dict[str, Any]) -> None:
            _running.discard(needed)
            context.temporaryLayerStore().removeAllMapLayers()  # now, and not whenever some thread collects garbage
            if not succeeded:
                failed()
            if self._task is not task:
                return
            self._task = None
            if succeeded:
                done(results)
            else:
                self._messages.warn(feedback.error or tr("Cancelled."))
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


def _add_to_history(algorithm: Any, parameters: dict[str, Any], context: QgsProcessingContext) -> None:
    command = algorithm.asPythonCommand(parameters, context)
    if hasattr(QgsGui, "historyProviderRegistry"):
        entry = {
            "algorithm_id": algorithm.id(),
            "python_command": command,
            "parameters": algorithm.asMap(parameters, context),
        }
        entry["process_command"] = algorithm.asQgisProcessCommand(parameters, context)[0]
        QgsGui.historyProviderRegistry().addEntry("processing", entry)
    else:  # QGIS 3.22 keeps its history in a text file
        from processing.core.ProcessingLog import ProcessingLog

        ProcessingLog.addToLog(command)
