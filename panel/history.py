"""Make edits of the labels as steps that can be undone. One step may change two layers, and their legends."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple

from qgis.core import QgsRendererCategory
from qgis.PyQt.QtCore import QObject

from .own_layers import is_own
from .training_layer import Change, TrainingLayer, category_key


class Edit(NamedTuple):
    labels: TrainingLayer
    changes: list[Change]
    legends: tuple[list[QgsRendererCategory], list[QgsRendererCategory]] | None = None  # before and after

    def reverse(self) -> Edit:
        """Take the edit back, and return the edit that this was."""
        changes = [(after, before) for before, after in reversed(self.changes)]
        if changes:
            self.labels.apply(changes)
        if self.legends is None:
            return Edit(self.labels, changes)
        before, after = self.legends
        known = set(map(category_key, (*before, *after)))
        added_since = [shown for shown in self.labels.categories() if category_key(shown) not in known]
        self.labels.set_categories([*before, *added_since])
        return Edit(self.labels, changes, (after, before))


class History:
    def __init__(self) -> None:
        self._done: list[list[Edit]] = []
        self._undone: list[list[Edit]] = []
        self._links: dict[str, Any] = {}  # by layer of the user's, to the end of its edit mode

    @property
    def can_undo(self) -> bool:
        return bool(self._done)

    def record(self, edits: Iterable[Edit]) -> None:
        if step := [edit for edit in edits if edit.changes or edit.legends]:
            self._done.append(step)
            self._undone.clear()
            for layer in (edit.labels.layer for edit in step):
                if not is_own(layer) and layer.id() not in self._links:
                    self._links[layer.id()] = layer.editingStopped.connect(partial(self.forget, {layer.id()}))

    def undo(self) -> None:
        _reverse(self._done, self._undone)

    def redo(self) -> None:
        _reverse(self._undone, self._done)

    def forget(self, layer_ids: set[str]) -> None:
        """Drop the edits of layers that are about to go, or whose edits the user has saved or discarded."""
        for steps in (self._done, self._undone):
            kept = ([edit for edit in step if edit.labels.layer.id() not in layer_ids] for step in steps)
            steps[:] = list(filter(None, kept))
        for layer_id in layer_ids & set(self._links):
            QObject.disconnect(self._links.pop(layer_id))


def _reverse(steps: list[list[Edit]], opposite: list[list[Edit]]) -> None:
    if steps:
        opposite.append([edit.reverse() for edit in reversed(steps.pop())])
