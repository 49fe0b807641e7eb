"""Compare a class raster with reference polygons."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..feedback import Feedback
from ..io.labels.classes import MAX_CLASSES, sorted_keys
from ..io.labels.polygons import Labels, Polygons, labelled_pixels
from ..io.rasters.areas import PixelAreas
from ..io.rasters.class_map import ClassMap
from .accuracy import AreaEstimate, Confusion, estimate_areas

SAMPLINGS = "purposive", "random", "stratified"
_TILE = 512
_NO_CLASS = np.iinfo(np.int64).min


@dataclass(frozen=True)
class Assessment:
    raster: str
    names: list[str]
    confusion: Confusion  # in pixels
    hectares: np.ndarray  # as mapped; NaN if the raster has no scale
    estimate: AreaEstimate | None


def assess(class_map: ClassMap, reference: Polygons, sampling: str | None, feedback: Feedback) -> Assessment:
    """Only a reference whose `sampling` is random, or stratified by the map's classes, can correct the areas."""
    raster = Path(class_map.source).name
    labels = labelled_pixels(reference, class_map.grid, raster, feedback)
    (polygons, codes, pixels), mapped, areas = _tally(class_map, labels, feedback)

    key_of = {code: class_map.key(code, labels.keys) for code in {*mapped, *(entry.code for entry in class_map.stored)}}
    names = {key: style.name for key, style in labels.styles.items()}
    if mapped and not set(names) & set(key_of.values()):
        shown = ", ".join(class_map.names.get(code, str(code)) for code in sorted(key_of)[:5])
        raise InputError(f"No class of {reference.name} is a class of {raster} ({shown}): choose the matching field.")
    if strangers := [name for key, name in names.items() if key not in key_of.values()]:
        feedback.warn(f"The map has none of these reference classes, so they count as errors: {', '.join(strangers)}.")
    names |= {key: class_map.names.get(code) or names.get(key, str(code)) for code, key in key_of.items()}
    keys = sorted_keys(names)
    column = {code: keys.index(key) for code, key in key_of.items()} | {_NO_CLASS: len(keys)}

    truth = np.array([keys.index(key) for key in labels.keys])[labels.classes[polygons]]
    predicted = np.array([column[code] for code in codes.tolist()])
    confusion = Confusion(Confusion.of(truth, predicted, len(keys), pixels).counts.astype(np.int64))
    columns = np.array([column[code] for code in mapped], int)
    hectares = np.bincount(columns, [areas[code] for code in mapped], len(keys))
    estimate = None
    if sampling in ("random", "stratified") and mapped:
        sizes = hectares if np.isfinite(hectares).all() else np.bincount(columns, list(mapped.values()), len(keys))
        units = np.zeros((len(labels.classes), len(keys) + 1))
        np.add.at(units, (polygons, predicted), pixels)
        estimate = estimate_areas(confusion, units[:, :-1], sizes / sizes.sum(), sampling == "stratified")
        if estimate is None:
            feedback.warn("The areas cannot be corrected: each class of the map needs at least two reference features.")
    feedback.info(
        f"Overall accuracy {confusion.overall:.1%}, balanced accuracy {confusion.balanced:.1%}, kappa "
        f"{confusion.kappa:.3f}, on {pixels.sum():,} reference pixels of which {confusion.coverage:.1%} are classified."
    )
    return Assessment(raster, [names[key] for key in keys], confusion, hectares, estimate)


def _tally(class_map: ClassMap, labels: Labels, feedback: Feedback) -> tuple[np.ndarray, Counter, Counter]:
    """Runs under the reference as rows of polygons, codes and lengths; and each code's pixels and hectares."""
    pixel_areas, windows = PixelAreas(class_map.grid), class_map.grid.window.tiles(_TILE, _TILE)
    under, pixels, hectares = [], Counter[int](), Counter[int]()
    for done, (window, (values, classified)) in enumerate(zip(windows, class_map.tiles(windows))):
        feedback.advance(done / len(windows))
        owners = labels.runs.paint(window)
        changes = np.ones(window.shape, bool)
        changes[:, 1:] = np.logical_or.reduce([plane[:, 1:] != plane[:, :-1] for plane in (values, classified, owners)])
        starts = np.flatnonzero(changes)
        lengths, has_class, polygons = (
            np.diff(starts, append=changes.size),
            classified.flat[starts],
            owners.flat[starts],
        )
        distinct, inverse = np.unique(values.flat[starts[has_class]], return_inverse=True)
        if len(pixels.keys() | set(distinct.tolist())) > 2 * MAX_CLASSES or (distinct % 1 != 0).any():
            raise InputError(
                f"{Path(class_map.source).name} holds measurements, not class codes: choose a class raster."
            )
        codes = np.full(len(starts), _NO_CLASS)
        codes[has_class] = distinct[inverse]
        ground = lengths * pixel_areas.by_row(window)[starts // window.shape[1]]
        for counter, amounts in ((pixels, lengths), (hectares, ground)):
            counter.update(dict(zip(map(int, distinct), np.bincount(inverse, amounts[has_class]))))
        under.append(np.array([polygons, codes, lengths])[:, polygons >= 0])
    return np.hstack(under), pixels, hectares
