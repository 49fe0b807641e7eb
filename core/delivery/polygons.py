"""A class map as named polygons."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from math import isnan
from typing import Any

import numpy as np

from ..errors import InputError
from ..feedback import Feedback
from ..io.labels.classes import MapClass, class_key
from ..io.rasters.areas import PixelAreas
from ..io.rasters.class_map import ClassMap
from ..io.rasters.grid import UNREFERENCED
from ..wording import counted
from .sieve import sieved
from .strips import Strip, map_classes, read_strips
from .tracing import traced
from .wkb import polygons_as_wkb

COLUMNS = {"code": "integer", "class": "string", "hectares": "double"}
_BENT_AT_ONCE = 10_000  # points that go through control points between looks at the cancel button
Row = tuple[bytes, tuple[int, str, Any]]  # a polygon as WKB, and its `COLUMNS`


class MapPolygons:
    """The polygons of a map, one at a time. `classes` are those that have been met so far."""

    def __init__(self, class_map: ClassMap, min_area: float, keep: Sequence[Any], feedback: Feedback) -> None:
        self._map, self._areas, self._feedback = class_map, PixelAreas(class_map.grid), feedback
        if not 0 <= min_area < np.inf:
            raise InputError(f"MIN_AREA is {min_area}: use a number of hectares, or 0 to keep every patch.")
        if min_area and isnan(self._areas.hectares):
            raise InputError(
                f"{class_map.name} has no map grid or no CRS, so its hectares are unknown: give it one, or set "
                "MIN_AREA to 0."
            )
        self._least = min_area and min_area / self._areas.hectares * (1 - 1e-9)  # a patch of just that area stays
        self._kept = _codes_of(class_map, keep)
        self._names: dict[int, str] = {}

    @property
    def classes(self) -> list[MapClass]:
        return map_classes(self._map, self._names)

    def __iter__(self) -> Iterator[Row]:
        grid, feedback, count = self._map.grid, self._feedback, 0
        for codes, sizes, ring_counts, ring_lengths, points in traced(self._strips(), grid, self._areas, self._least):
            self._names |= {entry.code: entry.name for entry in map_classes(self._map, np.unique(codes).tolist())}
            shapes = polygons_as_wkb(ring_counts, ring_lengths, self._on_map(points))
            count += len(codes)
            for shape, code, hectares in zip(shapes, codes.tolist(), (sizes * self._areas.hectares).tolist()):
                yield shape, (code, self._names[code], None if isnan(hectares) else hectares)
        feedback.advance(1)
        (feedback.info if count else feedback.warn)(f"The map gave {counted(count, 'polygon')}.")

    def _strips(self) -> Iterator[Strip]:
        strips = read_strips(self._map, self._feedback)
        if self._least:
            strips = sieved(strips, self._map.grid, self._areas, self._least, self._feedback)
        for strip in strips:
            yield strip._replace(runs=strip.runs[np.isin(strip.runs.owners, self._kept)]) if self._kept else strip

    def _on_map(self, points: np.ndarray) -> np.ndarray:
        grid, placed = self._map.grid.on_ground, np.empty(points.shape)
        if not grid.uses_gcps:  # not by BLAS, which may round one vertex differently in two polygons
            origin, across, down = np.reshape(grid.transform or UNREFERENCED, (2, 3)).T
            return origin + points[:, :1] * across + points[:, 1:] * down
        for start in range(0, len(points), _BENT_AT_ONCE):
            self._feedback.check()
            placed[start : start + _BENT_AT_ONCE] = grid.to_map(points[start : start + _BENT_AT_ONCE])
        return placed


def _codes_of(class_map: ClassMap, wanted: Sequence[Any]) -> list[int]:
    """The codes of classes that are given by name, or else by code."""
    legend, codes = map_classes(class_map, class_map.styles), []
    for value in wanted:
        if (key := class_key(value)) is None:
            continue
        named = [entry.code for entry in legend if key in (class_key(entry.name), entry.key)]
        if not named and isinstance(key, int) and (key in class_map.styles or not class_map.stored):
            named = [key]
        if not named:
            known = ", ".join(entry.name for entry in legend if entry.name != str(entry.code) or class_map.stored)
            raise InputError(
                f"KEEP names '{value}', which is not a class of {class_map.name}: use "
                f"{f'some of {known}' if known else 'its codes'}."
            )
        codes += named
    return codes
