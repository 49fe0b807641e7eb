"""What the user has chosen in the panel, as it is saved in the project and given to Processing."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any

from qgis.core import QgsProject, QgsRasterLayer

ALGORITHM = "polsar:transferclassify"
LAYERS = "target", "labels", "source", "source_labels"
_ENTRY = "polsar_transfer", "panel"


@dataclass(frozen=True)
class PanelState:
    """Layers are given by their ids, and are empty if not chosen. `options` are the algorithm's other parameters."""

    target: str = ""
    labels: str = ""
    labels_field: str = ""
    source: str = ""
    source_labels: str = ""
    source_field: str = ""
    options: dict[str, Any] = field(default_factory=dict)
    opacity: int = 60  # of the preview, in percent
    is_open: bool = False

    @classmethod
    def read(cls, project: QgsProject) -> PanelState:
        stored = json.loads(project.readEntry(*_ENTRY, "{}")[0])
        return cls(**{entry.name: stored[entry.name] for entry in fields(cls) if entry.name in stored})

    def write(self, project: QgsProject) -> None:
        if self.target or PanelState.read(project).target:  # a project that never used the panel stays as it is
            project.writeEntry(*_ENTRY, json.dumps(asdict(self)))

    @property
    def scenes(self) -> PanelState:
        """The part of the state that the scenes are opened with."""
        return replace(self, labels="", labels_field="", opacity=0, is_open=False)

    @property
    def layers(self) -> list[str]:
        """The ids of the layers in use. An option may list further layers, or files."""
        listed = [entry for value in self.options.values() if isinstance(value, list) for entry in value]
        return [entry for entry in (*(getattr(self, name) for name in LAYERS), *listed) if isinstance(entry, str)]

    def without(self, layer_ids: set[str]) -> PanelState:
        options = {
            name: [entry for entry in value if entry not in layer_ids] if isinstance(value, list) else value
            for name, value in self.options.items()
        }
        cleared: dict[str, Any] = {name: "" for name in LAYERS if getattr(self, name) in layer_ids}
        return replace(self, options=options, **cleared)

    def scene_parameters(self, project: QgsProject) -> dict[str, Any]:
        """The parameters that an edit of the labels does not change."""
        given = {**self.options, "TARGET_RASTER": self.target}
        if isinstance(project.mapLayer(self.source_labels), QgsRasterLayer):
            given |= {"SOURCE_RASTER": self.source, "SOURCE_LABELS": self.source_labels}
        elif self.source_labels:
            given |= {"SOURCE_RASTER": self.source, "SOURCE_POLYGONS": self.source_labels}
            given["SOURCE_FIELD"] = self.source_field
        return {name: value for name, value in given.items() if value not in ("", [])}

    def label_parameters(self, project: QgsProject) -> dict[str, Any]:
        """An empty layer is left out, so that the source alone can give a first map."""
        layer = project.mapLayer(self.labels)
        if layer is None or not self.labels_field or not layer.featureCount():
            return {"TARGET_RASTER": self.target}
        return {"TARGET_RASTER": self.target, "TARGET_POLYGONS": self.labels, "TARGET_FIELD": self.labels_field}
