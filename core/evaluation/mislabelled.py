"""The polygons that the judge of wrong labels has outvoted, by the names that the user knows."""

from __future__ import annotations

from dataclasses import dataclass

from ..training.train import TrainingResult


@dataclass(frozen=True)
class Suspect:
    role: str  # "target" or "source"
    feature_id: int
    labelled: str
    looks_like: str

    def __str__(self) -> str:
        return f"{self.role.capitalize()} polygon {self.feature_id}: {self.labelled}, but like {self.looks_like}"


def suspects(training: TrainingResult) -> list[Suspect]:
    """The target's come first, and the plainest first. Each polygon is compared with those of its own scene."""
    task, data = training.task, training.data
    found: dict[tuple[str, int], Suspect] = {}  # the parts of one feature are listed once
    for role, labels, outvoted in (
        ("target", task.target.labels, data.outvoted[0]),
        ("source", task.source.labels, data.outvoted[1]),
    ):
        if labels is None:
            continue
        for polygon, rival in outvoted.items():
            names = (task.names[task.keys.index(labels.keys[number])] for number in (labels.classes[polygon], rival))
            found.setdefault((role, int(labels.ids[polygon])), Suspect(role, int(labels.ids[polygon]), *names))
    return list(found.values())
