"""Which pixels speak for a parcel: its interior, divided into parts, and the ground round a small one."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..io.labels.runs import PixelRuns, ranges
from ..io.rasters.grid import Grid
from .shapes import stacked
from .strips import overlaps

SIDE = 4  # parts along each side of a parcel's box, at most
OWN_PARTS = SIDE**2
LEAST_INTERIOR = 9  # pixels; a parcel with fewer inside its rim keeps the rim
_PART = 6  # pixels along a side of a part, at least
_SMALL = 150  # pixels, below which speckle still matters
_AROUND = 6  # pixels that the ground round a small parcel reaches
PARTS = OWN_PARTS + 8


class Stretches(NamedTuple):
    """Pixels along rows. Each stretch lies in one part, numbered as parcel * PARTS + part."""

    rows: np.ndarray
    lefts: np.ndarray
    rights: np.ndarray
    parts: np.ndarray

    def chosen(self, wanted: np.ndarray) -> Stretches:
        return Stretches(*(values[wanted] for values in self))


def parcel_stretches(
    runs: PixelRuns, count: int, grid: Grid, without_rim: bool, with_surroundings: bool
) -> tuple[Stretches, np.ndarray]:
    """The stretches of `count` parcels in the order of their parts, and which parcels lost their rim."""
    height = grid.height + 1  # an empty row keeps the parcels apart
    whole = stacked(runs, height)
    inner = _eroded(whole)
    is_eroded = (np.bincount(inner.owners, inner.lengths, count) >= LEAST_INTERIOR) & without_rim
    kept = whole[~is_eroded[whole.owners]], inner[is_eroded[inner.owners]]
    starts, lengths, owners = (np.concatenate(pair) for pair in zip(*((k.starts, k.lengths, k.owners) for k in kept)))
    rows, lefts = np.divmod(starts % (height * grid.width), grid.width)
    own = Stretches(rows, lefts, lefts + lengths, owners)
    boxes = _boxes(own, count)
    found = _in_parts(own, boxes)
    if with_surroundings:
        pixels = np.bincount(owners, lengths, count)
        small = np.flatnonzero((pixels > 0) & (pixels < _SMALL))
        grown = boxes[:, small] + np.outer([-1, -1, 1, 1], 1 + is_eroded[small])
        found = Stretches(*map(np.concatenate, zip(found, _surroundings(small, grown, grid))))
    return found.chosen(np.argsort(found.parts, kind="stable")), is_eroded


def _eroded(runs: PixelRuns) -> PixelRuns:
    """Without the pixels that have a side on the outline, which mix the parcel with its neighbour."""
    inner = PixelRuns(runs.width, runs.starts + 1, runs.stops - 1, runs.owners)[runs.lengths > 2]
    for shift in (-runs.width, runs.width):
        own, _, starts, stops = overlaps(runs, inner.starts + shift, inner.stops + shift)
        inner = PixelRuns(runs.width, starts - shift, stops - shift, inner.owners[own])
    return inner


def _boxes(own: Stretches, count: int) -> np.ndarray:
    """The top, left, bottom and right (4, count) of parcels whose stretches follow one another."""
    boxes, firsts = np.zeros((4, count), np.int64), np.flatnonzero(np.diff(own.parts, prepend=-1))
    if len(firsts):
        lows = [np.minimum.reduceat(edge, firsts) for edge in (own.rows, own.lefts)]
        highs = [np.maximum.reduceat(edge, firsts) for edge in (own.rows + 1, own.rights)]
        boxes[:, own.parts[firsts]] = lows + highs
    return boxes


def _in_parts(own: Stretches, boxes: np.ndarray) -> Stretches:
    spans = boxes[2:] - boxes[:2]
    part_heights, part_widths = np.maximum(-(-spans // np.clip(spans // _PART, 1, SIDE)), 1)[:, own.parts]
    tops, lefts = boxes[:2, own.parts]
    firsts = own.parts * PARTS + (own.rows - tops) // part_heights * SIDE
    whole, across = ranges((own.lefts - lefts) // part_widths, (own.rights - 1 - lefts) // part_widths + 1)
    edges = lefts[whole] + across * part_widths[whole]
    starts, stops = np.maximum(own.lefts[whole], edges), np.minimum(own.rights[whole], edges + part_widths[whole])
    return Stretches(own.rows[whole], starts, stops, firsts[whole] + across)


def _surroundings(parcels: np.ndarray, boxes: np.ndarray, grid: Grid) -> Stretches:
    """The eight boxes that lie round each box."""
    top, left, bottom, right = boxes
    rows = np.clip([top - _AROUND, top, bottom, bottom + _AROUND], 0, grid.height)
    columns = np.clip([left - _AROUND, left, right, right + _AROUND], 0, grid.width)
    down, across = np.divmod([0, 1, 2, 3, 5, 6, 7, 8], 3)
    lefts, rights = columns[across].T.ravel(), columns[across + 1].T.ravel()
    box, row = ranges(rows[down].T.ravel(), rows[down + 1].T.ravel())
    parts = np.add.outer(parcels * PARTS, np.arange(OWN_PARTS, PARTS)).ravel()
    return Stretches(row, lefts[box], rights[box], parts[box]).chosen(rights[box] > lefts[box])
