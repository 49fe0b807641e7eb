"""Make the map of the whole scene, in a new folder with all that belongs to it."""

from __future__ import annotations

import shutil
from pathlib import Path
from typing import Any, Callable

from qgis.core import QgsProject, QgsRasterLayer
from qgis.PyQt.QtCore import QObject, pyqtSignal
from qgis.PyQt.QtWidgets import QFileDialog, QWidget

from ..algorithms.parameters import tr
from ..algorithms.styling import as_class_map
from ..core.errors import InputError
from .messages import Messages
from .overlays import raster_like, show_result
from .own_layers import unused_path
from .runner import Runner
from .state import ALGORITHM

MAP, MODEL, REPORT = "map.tif", "model.json", "report.html"


class MapMaker(QObject):
    """Each map has a folder of its own. So nothing is overwritten, and a run that fails leaves the earlier map."""

    made = pyqtSignal(str, str)  # the ids of the target and of its map

    def __init__(
        self, runner: Runner, messages: Messages, inputs: Callable[[Path], dict[str, Any]], parent: QWidget
    ) -> None:
        """`inputs` gives the algorithm's inputs, and may save some in the map's folder."""
        super().__init__(parent)
        self._runner, self._messages, self._inputs = runner, messages, inputs
        self._last_place = ""

    def ask_for_place(self) -> Path | None:
        proposed = self._last_place or QgsProject.instance().homePath() or str(Path.home())
        chosen = QFileDialog.getExistingDirectory(self.parent(), tr("Where shall the map's folder go?"), proposed)
        self._last_place = chosen or self._last_place
        return Path(chosen) if chosen else None

    def start(self, target: QgsRasterLayer, place: Path) -> None:
        folder, target_id = unused_path(place, tr("{} map").format(target.name())), target.id()
        try:
            folder.mkdir()
        except OSError as error:
            raise InputError(
                tr("Cannot write in {} ({}): choose another folder.").format(place, error.strerror)
            ) from None

        def discard() -> None:
            shutil.rmtree(folder, ignore_errors=True)

        def load(results: dict[str, Any]) -> None:
            layer = load_class_map(target, folder / MAP, folder.name)
            self._messages.offer_report(tr("The map is saved in {}.").format(folder), results["REPORT"])
            self.made.emit(target_id, layer.id())

        files = {"OUTPUT": MAP, "CONFIDENCE": "confidence.tif", "MODEL": MODEL, "REPORT": REPORT}
        try:
            parameters = self._inputs(folder) | {name: str(folder / file) for name, file in files.items()}
        except InputError:
            discard()
            raise
        self._runner.run(ALGORITHM, parameters, load, discard)


def load_class_map(target: QgsRasterLayer, path: Path, name: str) -> QgsRasterLayer:
    layer = raster_like(target, path, name)
    as_class_map(layer)
    show_result(layer)
    return layer
