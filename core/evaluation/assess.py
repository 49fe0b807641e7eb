"""Compare a class raster with a reference of polygons, points or another class raster."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Callable, NamedTuple

import numpy as np

from ..errors import InputError
from ..feedback import Feedback
from ..io.labels.classes import LARGEST_CODE, ClassStyle, Key, MapClass
from ..io.labels.label_raster import LabelRaster
from ..io.labels.labelled import LabelLayer, Labels
from ..io.labels.renaming import Renaming
from ..io.rasters.areas import PixelAreas
from ..io.rasters.class_map import ClassMap
from ..io.rasters.class_raster import class_raster_writer, code_table
from ..io.rasters.window import Window
from .accuracy import Confusion
from .class_pairs import joint_classes, renamed_reference
from .estimates import Answers, Estimate, estimate
from .reference import Reference, caveat_of, strata_of

ERROR_CLASSES = (
    MapClass(0, 0, "right", "#d5e8d4"),
    MapClass(1, 1, "wrong", "#d7191c"),
    MapClass(2, 2, "unclassified", "#636363"),
)
_TILE = 256, 1024
_NO_CLASS = -LARGEST_CODE - 1
_TOO_FEW = "These figures are not weighted, and have no interval: each stratum needs two answered points first."


@dataclass(frozen=True)
class Assessment:
    raster: str
    names: list[str]
    counts: Confusion  # in pixels
    hectares: np.ndarray  # as mapped; NaN if the raster has no scale
    estimate: Estimate | None  # only from a probability sample
    sampled_hectares: float  # the area that the estimate is about
    caveat: str  # why there is no estimate

    @property
    def confusion(self) -> Confusion:
        """Weighted by the sample's design, if it has one."""
        return self.estimate.confusion if self.estimate else self.counts

    @property
    def summary(self) -> str:
        if not self.estimate:
            return f"{self.counts.summary}. {self.caveat}"
        low, high = self.estimate.overall
        return (
            f"Overall accuracy {self.confusion.overall:.1%} (95% interval: {low:.1%} to {high:.1%}) and mean F1 "
            f"{self.confusion.mean_f1:.2f}, from a random sample of {self.estimate.units:,}, weighted by area."
        )


class _Truth(NamedTuple):
    """A reference on the map's grid. Each pixel belongs to a unit: a polygon, or else all the pixels of one code."""

    tiles: Callable[[Feedback], Iterator[tuple[np.ndarray, np.ndarray]]]  # each pixel's unit, and which have one
    class_of: Callable[[int], tuple[Key, ClassStyle]]  # of a unit
    labels: Labels | None = None  # if the units are polygons


def assess(class_map: ClassMap, reference: Reference, feedback: Feedback, errors: Path | None = None) -> Assessment:
    """`errors` is a file for a map of the pixels that are right, wrong and unclassified."""
    windows = class_map.grid.window.tiles(*_TILE)
    truth = _truth(class_map, reference.layer, windows, reference.is_sample, feedback.part(0, 0))
    under, mapped, areas = _tally(class_map, truth, windows, feedback.part(0, 0.5 if errors else 1))
    if not under.size:
        raise InputError(f"None of {reference.layer.name} lies on {class_map.name}: check the layers and their CRSs.")
    names, row_of, column_of = _numbered_classes(class_map, list(mapped), truth, under, reference.renaming, feedback)
    units, codes, pixels = under[:, np.isin(under[0], list(row_of))]
    rows, columns = (
        np.array([table[key] for key in keys.tolist()], int) for table, keys in ((row_of, units), (column_of, codes))
    )
    counts = Confusion(Confusion.of(rows, columns, len(names), pixels).counts.astype(np.int64))
    of_codes = np.array([column_of[code] for code in mapped], int)
    hectares, sizes = (
        np.bincount(of_codes, [amounts[code] for code in mapped], len(names)) for amounts in (areas, mapped)
    )

    found, caveat = None, caveat_of(class_map, reference, truth.labels, mapped, under)
    if truth.labels and not caveat:
        strata = strata_of(reference, truth.labels, units, columns, hectares if np.isfinite(hectares).all() else sizes)
        found = strata and _estimate(*strata, units, rows, columns, pixels, len(names))
        caveat = "" if found else _TOO_FEW
    if errors:
        _write_errors(errors, class_map, truth, windows, row_of, column_of, feedback.part(0.5, 1))
    sampled = reference.design.hectares if reference.design else hectares.sum()
    assessment = Assessment(class_map.name, names, counts, hectares, found, float(sampled), caveat)
    (feedback.warn if caveat and reference.is_sample else feedback.info)(assessment.summary)
    feedback.info(f"The reference has {pixels.sum():,} pixels, of which {counts.coverage:.1%} are classified.")
    return assessment


def _numbered_classes(
    class_map: ClassMap, codes: list[int], truth: _Truth, under: np.ndarray, renaming: Renaming, feedback: Feedback
) -> tuple[list[str], dict[int, int], dict[int, int]]:
    """The names of the classes of both layers, and the class number of each unit and of each code of the map."""
    own = {code: class_map.class_of(code) for code in sorted({*codes, *(entry.code for entry in class_map.stored)})}
    given, mapped = {unit: truth.class_of(unit) for unit in np.unique(under[0]).tolist()}, dict(own.values())
    renamed = renamed_reference(dict(given.values()), mapped, renaming, feedback)
    if not renamed:
        raise InputError("CLASS_MAP drops every class of the reference: give some a class of the map.")
    key_of, overlaps = {unit: renamed[key][0] for unit, (key, _) in given.items() if key in renamed}, Counter[Any]()
    for unit, code, pixels in under.T.tolist():
        if unit in key_of and code in own:
            overlaps[key_of[unit], own[code][0]] += pixels
    settled = {
        renamed[key][0] for key, style in given.values() if key in renamed and renaming.row_of(key, style) is not None
    }
    styles, keys = joint_classes(mapped, dict(renamed.values()), overlaps, settled, feedback)
    number_of = {key: number for number, key in enumerate(styles)}
    column_of = {code: number_of[keys[key]] for code, (key, _) in own.items()} | {_NO_CLASS: len(styles)}
    return [style.name for style in styles.values()], {unit: number_of[key] for unit, key in key_of.items()}, column_of


def _estimate(
    strata: np.ndarray,
    shares: np.ndarray,
    units: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    pixels: np.ndarray,
    count: int,
) -> Estimate | None:
    """A polygon that lies in several tiles has a row in the tally for each, which are first added up."""
    distinct, members = np.unique(
        np.column_stack([strata, rows, columns, units])[strata >= 0], axis=0, return_inverse=True
    )
    answers = Answers(distinct[:, 0], distinct[:, 1], distinct[:, 2], np.bincount(members.ravel(), pixels[strata >= 0]))
    found = estimate(answers, shares, count)
    return found and replace(found, units=len(np.unique(distinct[:, 3])))


def _truth(
    class_map: ClassMap, reference: LabelLayer, windows: list[Window], is_sample: bool, feedback: Feedback
) -> _Truth:
    """Every pixel of a raster counts, so it is read tile by tile. Only a sample needs its pieces told apart."""
    grid, name = class_map.grid, class_map.name
    if isinstance(reference, LabelRaster):
        raster = reference
        by_code = _Truth(lambda log: raster.tiles(windows, grid, name, log), raster.class_map.class_of)
        if not is_sample:
            return by_code
    labels = reference.labels(grid, name, feedback)
    if not labels.is_whole:
        return by_code
    classes = [(key, labels.styles[key]) for key in labels.keys]
    return _Truth(
        lambda log: ((owners, owners >= 0) for owners in map(labels.runs.paint, windows)),
        lambda polygon: classes[labels.classes[polygon]],
        labels,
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
            has_unit = has_unit & np.isin(units, list(row_of))  # CLASS_MAP may have dropped some
            agree = looked_up(row_of, units[has_unit]) == looked_up(column_of, codes[has_unit])
            verdicts = np.full(window.shape, nodata)
            verdicts[has_unit] = np.where(has_class[has_unit], np.where(agree, right, wrong), unclassified)
            writer.write(window, verdicts)
