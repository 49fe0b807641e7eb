"""Labelled pixels, in one form whether they come from polygons or from a raster."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Callable, Protocol

import numpy as np

from ...feedback import Feedback
from ..rasters.grid import Grid
from .classes import ClassStyle, Key
from .runs import PixelRuns

# Given a layer's classes, it says which class each becomes. A class that it leaves out is dropped.
Translate = Callable[[Mapping[Key, ClassStyle]], dict[Key, tuple[Key, ClassStyle]]]


def unchanged(styles: Mapping[Key, ClassStyle]) -> dict[Key, tuple[Key, ClassStyle]]:
    return {key: (key, style) for key, style in styles.items()}


@dataclass(frozen=True)
class Labels:
    """Sorted runs of pixels without overlaps, whose owners are polygons. Polygon i has the class `keys[classes[i]]`.

    The polygons of a raster are its connected pieces of one class.
    """

    runs: PixelRuns
    classes: np.ndarray
    keys: list[Key]
    styles: dict[Key, ClassStyle]
    is_point: np.ndarray  # whether each polygon was given as a point
    ids: np.ndarray  # the feature id of each polygon, or -1 for a piece of a raster
    is_whole: bool = True  # False if only an evenly spread part of a large raster was kept
    is_raster: bool = False

    def in_order(self) -> Labels:
        """Without polygons and classes that have no pixel, and numbered by position, whatever the features' order."""
        owners, first_runs, inverse = np.unique(self.runs.owners, return_index=True, return_inverse=True)
        order = np.argsort(first_runs)
        polygons = owners[order]
        present, classes = np.unique(self.classes[polygons], return_inverse=True)
        styles = {self.keys[number]: self.styles[self.keys[number]] for number in present}
        runs = PixelRuns(self.runs.width, self.runs.starts, self.runs.stops, np.argsort(order)[inverse])
        is_point, ids = self.is_point[polygons], self.ids[polygons]
        return replace(self, runs=runs, classes=classes, keys=list(styles), styles=styles, is_point=is_point, ids=ids)


class LabelLayer(Protocol):
    """`Polygons` or a `LabelRaster`."""

    @property
    def name(self) -> str:
        """How messages refer to it."""

    @property
    def files(self) -> list[str]: ...

    def labels(self, grid: Grid, raster: str, feedback: Feedback, translate: Translate = unchanged) -> Labels:
        """The pixels that it labels on a grid. `raster` is the grid's name in messages."""
