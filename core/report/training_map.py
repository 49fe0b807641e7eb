"""The pictures at the top of the training report."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ..feedback import Feedback
from ..io.rasters.class_raster import coloured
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


def map_pictures(training: TrainingResult, feedback: Feedback) -> Iterator[str]:
    model, scene = training.model, training.task.target.scene
    window = _shown_window(training)
    step = -(-max(window.shape) // _PICTURE)
    pauli = pauli_picture(scene, window)[:, ::step, ::step]
    codes = _codes(training, window, feedback)[::step, ::step]
    part = f", rows {window.top} to {window.bottom} and columns {window.left} to {window.right}"
    shown = [
        (image(pauli, "Pauli picture"), f"The target in Pauli colours{part * (window != scene.grid.window)}"),
        (image(coloured(codes, model.classes), "Class map"), "Its classes, with the default smoothing"),
    ]
    valid = pauli[3] > 0
    novel = _novel(training, window)[::step, ::step] & valid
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
