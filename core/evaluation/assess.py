"""Compare a class raster with a reference of polygons, points or another class raster."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, NamedTuple

import numpy as np

from ..errors import InputError
from ..feedback import Feedback
from ..io.labels.classes import LARGEST_CODE, ClassStyle, Key, MapClass, sorted_keys
from ..io.labels.label_raster import LabelRaster
from ..io.labels.labelled import LabelLayer
from ..io.labels.matching import joined_keys, merged_style
from ..io.rasters.areas import PixelAreas
from ..io.rasters.class_map import ClassMap
from ..io.rasters.class_raster import class_raster_writer, code_table
from ..io.rasters.window import Window
from .accuracy import AreaEstimate, Confusion, estimate_areas

SAMPLINGS = "purposive", "random", "stratified"
ERROR_CLASSES = (
    MapClass(0, 0, "right", "#d5e8d4"),
    MapClass(1, 1, "wrong", "#d7191c"),
    MapClass(2, 2, "unclassified", "#636363"),
)
_TILE = 256, 1024
_NO_CLASS = -LARGEST_CODE - 1


@dataclass(frozen=True)
class Assessment:
    raster: str
    names: list[str]
    confusion: Confusion  # in pixels
    hectares: np.ndarray  # as mapped; NaN if the raster has no scale
    estimate: AreaEstimate | None


class _Truth(NamedTuple):
    """A reference on the map's grid. Each pixel belongs to a unit: a polygon, or else all the pixels of one code."""

    tiles: Callable[[Feedback], Iterator[tuple[np.ndarray, np.ndarray]]]  # each pixel's unit, and which have one
    class_of: Callable[[int], tuple[Key, ClassStyle]]  # of a unit
    has_polygons: bool


def assess(
    class_map: ClassMap, reference: LabelLayer, sampling: str | None, feedback: Feedback, errors: Path | None = None
) -> Assessment:
    """Only a reference whose `sampling` is random, or stratified by the map's classes, can correct the areas.

    `errors` is a file for a map of the pixels that are right, wrong and unclassified.
    """
    if sampling not in (None, *SAMPLINGS):
        raise InputError(f"SAMPLING is '{sampling}': use one of {', '.join(SAMPLINGS)}.")
    is_sample, windows = sampling in ("random", "stratified"), class_map.grid.window.tiles(*_TILE)
    truth = _truth(class_map, reference, windows, is_sample, feedback.part(0, 0))
    (units, codes, pixels), mapped, areas = _tally(class_map, truth, windows, feedback.part(0, 0.5 if errors else 1))
    if not len(units):
        raise InputError(f"None of {reference.name} lies on {class_map.name}: check the layers and their CRSs.")
    unit_list, unit_numbers = np.unique(units, return_inverse=True)
    unit_classes = [truth.class_of(unit) for unit in unit_list.tolist()]
    styles, key_of = _joint_classes(class_map, list(mapped), dict(unit_classes), reference.name, feedback)
    number_of = {key: number for number, key in enumerate(styles)}
    rows = np.array([number_of[key] for key, _ in unit_classes])
    column_of = {code: number_of[key] for code, key in key_of.items()} | {_NO_CLASS: len(styles)}

    predicted = np.array([column_of[code] for code in codes.tolist()])
    confusion = Confusion(Confusion.of(rows[unit_numbers], predicted, len(styles), pixels).counts.astype(np.int64))
    columns = np.array([column_of[code] for code in mapped], int)
    hectares = np.bincount(columns, [areas[code] for code in mapped], len(styles))
    estimate = None
    if is_sample and mapped and truth.has_polygons:
        sizes = hectares if np.isfinite(hectares).all() else np.bincount(columns, list(mapped.values()), len(styles))
        by_unit = np.zeros((len(unit_list), len(styles) + 1))
        np.add.at(by_unit, (unit_numbers, predicted), pixels)
        estimate = estimate_areas(confusion, by_unit[:, :-1], sizes / sizes.sum(), sampling == "stratified")
        if estimate is None:
            feedback.warn("The areas cannot be corrected: each class of the map needs at least two reference features.")
    if errors:
        row_of = dict(zip(unit_list.tolist(), rows.tolist()))
        _write_errors(errors, class_map, truth, windows, row_of, column_of, feedback.part(0.5, 1))
    feedback.info(
        f"{confusion.summary}, on {pixels.sum():,} reference pixels of which {confusion.coverage:.1%} are classified."
    )
    return Assessment(class_map.name, [style.name for style in styles.values()], confusion, hectares, estimate)


def _truth(
    class_map: ClassMap, reference: LabelLayer, windows: list[Window], is_sample: bool, feedback: Feedback
) -> _Truth:
    """Every pixel of a raster counts, so it is read tile by tile. Only a sample needs its pieces told apart."""
    grid, name = class_map.grid, class_map.name
    if isinstance(reference, LabelRaster):
        raster = reference
        by_code = _Truth(lambda log: raster.tiles(windows, grid, name, log), raster.class_map.class_of, False)
        if not is_sample:
            return by_code
    labels = reference.labels(grid, name, feedback)
    if not labels.is_whole:
        feedback.warn(f"The areas are not corrected, since {reference.name} is a whole map and not a sample.")
        return by_code
    classes = [(key, labels.styles[key]) for key in labels.keys]
    return _Truth(
        lambda log: ((owners, owners >= 0) for owners in map(labels.runs.paint, windows)),
        lambda polygon: classes[labels.classes[polygon]],
        True,
    )


def _tally(
    class_map: ClassMap, truth: _Truth, windows: list[Window], feedback: Feedback
) -> tuple[np.ndarray, Counter, Counter]:
    """Three rows that count the pixels of each unit and code; and each code's pixels and hectares in the whole map."""
    pixel_areas, under, pixels, hectares = PixelAreas(class_map.grid), [], Counter[int](), Counter[int]()
    for done, (window, on_map, in_truth) in enumerate(zip(windows, class_map.tiles(windows), truth.tiles(feedback))):
        feedback.advance(done / len(windows))
        changes = np.ones(window.shape, bool)
        changes[:, 1:] = np.logical_or.reduce([plane[:, 1:] != plane[:, :-1] for plane in (*on_map, *in_truth)])
        starts = np.flatnonzero(changes)
        lengths = np.diff(starts, append=changes.size)
        values, has_class, units, has_unit = (plane.take(starts) for plane in (*on_map, *in_truth))
        distinct, inverse = np.unique(values[has_class], return_inverse=True)
        ground = lengths * pixel_areas.by_row(window)[starts // window.shape[1]]
        for counter, amounts in ((pixels, lengths), (hectares, ground)):
            counter.update(dict(zip(map(int, distinct), np.bincount(inverse, amounts[has_class]))))
        codes = np.full(len(starts), _NO_CLASS, np.int64)
        codes[has_class] = distinct[inverse]
        pairs, inverse = np.unique(
            (units[has_unit].astype(np.int64) << 32) + codes[has_unit] - _NO_CLASS, return_inverse=True
        )
        under.append(
            np.array([pairs >> 32, pairs % 2**32 + _NO_CLASS, np.bincount(inverse, lengths[has_unit])], np.int64)
        )
    return np.hstack(under), pixels, hectares


def _joint_classes(
    class_map: ClassMap, codes: list[int], known: dict[Key, ClassStyle], reference: str, feedback: Feedback
) -> tuple[dict[Key, ClassStyle], dict[int, Key]]:
    """The classes of the reference and the map together, in order, and the class of each of the map's codes."""
    own = {code: class_map.class_of(code) for code in sorted({*codes, *(entry.code for entry in class_map.stored)})}
    keys = joined_keys(dict(own.values()), known)
    if codes and not set(known) & set(keys.values()):
        shown = ", ".join(style.name for _, style in list(own.values())[:5])
        raise InputError(
            f"No class of {reference} is a class of {class_map.name} ({shown}): choose the matching field or layer."
        )
    if strangers := [style.name for key, style in known.items() if key not in keys.values()]:
        feedback.warn(f"The map has none of these reference classes, so they count as errors: {', '.join(strangers)}.")
    styles = known | {keys[key]: merged_style(style, known.get(keys[key], style)) for key, style in own.values()}
    return {key: styles[key] for key in sorted_keys(styles)}, {code: keys[key] for code, (key, _) in own.items()}


def _write_errors(
    path: Path,
    class_map: ClassMap,
    truth: _Truth,
    windows: list[Window],
    row_of: dict[int, int],
    column_of: dict[int, int],
    feedback: Feedback,
) -> None:
    def looked_up(table: dict[int, int], values: np.ndarray) -> np.ndarray:
        keys, numbers = np.array(sorted(table.items())).T
        return numbers.take(np.searchsorted(keys, values), mode="clip")

    right, wrong, unclassified, nodata = code_table(ERROR_CLASSES)
    tiles = zip(windows, class_map.tiles(windows), truth.tiles(feedback.quiet()))
    with class_raster_writer(path, class_map.grid, ERROR_CLASSES) as writer:
        for done, (window, (codes, has_class), (units, has_unit)) in enumerate(tiles):
            feedback.advance(done / len(windows))
            agree = looked_up(row_of, units[has_unit]) == looked_up(column_of, codes[has_unit])
            verdicts = np.full(window.shape, nodata)
            verdicts[has_unit] = np.where(has_class[has_unit], np.where(agree, right, wrong), unclassified)
            writer.write(window, verdicts)
