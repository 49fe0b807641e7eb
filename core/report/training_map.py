"""The training report's own map of the target, and the pictures that help to judge it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..feedback import Feedback
from ..io.labels.classes import ClassStyle
from ..io.rasters.class_map import ClassMap
from ..io.rasters.class_raster import code_table, coloured
from ..io.rasters.window import Window
from ..mapping.classify import Mapper
from ..mapping.options import Area
from ..prepare.pauli import pauli_picture
from ..training.train import TrainingResult
from .page import colour_key, figures
from .pictures import image

_SHOWN = 1280  # pixels a side of the scene, at most
_PICTURE = 640  # pixels a side of a picture, at most
_TILE = 320  # pixels a side, which bounds the memory of the largest features
_NOTICEABLE = 0.005  # the share of novel ground that gets a picture
_MARK = np.array([255, 0, 255], np.uint8)[:, None]


@dataclass(frozen=True)
class Preview:
    """The map of the target round its labels."""

    training: TrainingResult
    window: Window
    codes: np.ndarray

    @classmethod
    def of(cls, training: TrainingResult, feedback: Feedback) -> Preview:
        window = _shown_window(training)
        return cls(training, window, _codes(training, window, feedback))

    @property
    def part(self) -> str:
        """Empty if it is the whole scene."""
        top, left, bottom, right = self.window
        is_whole = self.window == self.training.task.target.scene.grid.window
        return "" if is_whole else f"rows {top} to {bottom} and columns {left} to {right}"

    @property
    def class_map(self) -> ClassMap:
        classes, grid = self.training.model.classes, self.training.task.target.scene.grid.cropped(self.window)
        styles = {entry.code: ClassStyle(entry.name, entry.colour) for entry in classes}
        codes = np.ma.masked_equal(self.codes, code_table(classes)[-1])
        return ClassMap("the preview", grid, [], styles, classes, array=codes)

    def pictures(self) -> Iterator[str]:
        """The scene beside its classes, and any ground that needs a label."""
        model, step = self.training.model, -(-max(self.window.shape) // _PICTURE)
        pauli = pauli_picture(self.training.task.target.scene, self.window)[:, ::step, ::step]
        classes = coloured(self.codes[::step, ::step], model.classes)
        shown = [
            (image(pauli, "Pauli picture"), "The target in Pauli colours" + f", {self.part}" * bool(self.part)),
            (image(classes, "Class map"), "Its classes, with the default smoothing"),
        ]
        valid = pauli[3] > 0
        novel = _novel(self.training, self.window)[::step, ::step] & valid
        if (share := novel.sum() / max(valid.sum(), 1)) >= _NOTICEABLE:
            marked = pauli.copy()
            marked[:3] = pauli[:3].mean(0)
            marked[:3, novel] = _MARK
            caption = f"Magenta is unlike every class: {max(share, 0.01):.0%} of this picture. Label some of it."
            shown.append((image(marked, "Novel ground"), caption))
        yield figures(shown)
        yield colour_key([(entry.name, entry.colour) for entry in model.classes])


def _shown_window(training: TrainingResult) -> Window:
    """The whole scene, or else the part round the middle of the labels."""
    whole, pixels = training.task.target.scene.grid.window, training.data.target_pixels
    if not len(pixels):
        pixels = training.task.survey.draw(100, np.random.default_rng(0))
    middle = pixels[np.abs(pixels - np.median(pixels, axis=0)).sum(1).argmin()]
    top, left = np.maximum(np.minimum(middle - _SHOWN // 2, np.subtract(whole.shape, _SHOWN)), 0).tolist()
    return Window(top, left, top + _SHOWN, left + _SHOWN).clipped(whole)


def _codes(training: TrainingResult, window: Window, feedback: Feedback) -> np.ndarray:
    mapper = Mapper(training.model, training.task.target.scene, corrections=training.corrections)
    codes = mapper.blank(window.shape).codes
    for place, tile in mapper.tiles(Area(window, None), 1, feedback):
        codes[place.top : place.bottom, place.left : place.right] = tile.codes
    return codes


def _novel(training: TrainingResult, window: Window) -> np.ndarray:
    """The pixels that are unlike every class, each judged by the node that it lies in."""
    model, scene = training.model, training.task.target.scene
    spacing, novel = model.features.cell * model.features.step, np.empty(window.shape, bool)
    for tile in window.tiles(_TILE, _TILE):
        nodes = tile.in_cells(spacing)
        by_node = model.unlike_every_class(model.features.read_nodes(scene, nodes, tile).values, nodes)
        by_pixel = by_node.repeat(spacing, 0).repeat(spacing, 1)
        novel[tile.within(window)] = by_pixel[tile.within(nodes.scaled(spacing))]
    return novel
