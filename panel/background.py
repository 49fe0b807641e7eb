"""Workers whose outcomes reach the main thread, and what to say when one fails."""

from __future__ import annotations

import traceback
from typing import Callable

from qgis.core import Qgis, QgsMessageLog
from qgis.PyQt.QtCore import QObject, Qt, pyqtSignal

from ..algorithms.parameters import tr
from ..core.errors import InputError
from ..core.labelling.worker import Worker


class Courier(QObject):
    _delivered = pyqtSignal(object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._delivered.connect(self._call, Qt.ConnectionType.QueuedConnection)

    def worker(self) -> Worker:
        return Worker(self._delivered.emit)

    def _call(self, callback: Callable[[], None]) -> None:
        callback()


def reason(error: Exception) -> str:
    """What to tell the user. An error that is not theirs to mend also goes to the log in full."""
    if isinstance(error, InputError):
        return str(error)
    details = "".join(traceback.format_exception(type(error), error, error.__traceback__))
    QgsMessageLog.logMessage(details, "PolSAR Transfer", Qgis.MessageLevel.Critical)
    return tr("An unexpected error, which the log messages describe: {}").format(error)
