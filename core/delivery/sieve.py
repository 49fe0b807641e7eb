"""Merge small patches into their neighbours, strip by strip.

The result is that of one rule, repeated: the smallest patch takes the class that has the longest border with it. A
patch that is smaller than all its neighbours can go at once, since none of them can change class before it does.

GDAL's sieve counts pixels and not hectares, and leaves a small patch whose neighbours are all small.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..feedback import Feedback
from ..io.labels.runs import PixelRuns
from ..io.rasters.areas import PixelAreas
from ..io.rasters.grid import Grid
from .strips import Strip, components, concatenated, no_runs, overlaps, sizes_of

_SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)  # orders equal patches; in reading order each would wait for the last


class _Patches(NamedTuple):
    codes: np.ndarray
    sizes: np.ndarray  # infinite once a patch is known to stay
    firsts: np.ndarray  # the first pixel
    is_open: np.ndarray  # it may go on in the rows that are not yet read

    def merged(self, count: int, groups: np.ndarray) -> _Patches:
        codes, firsts = np.empty(count, np.int64), np.full(count, np.iinfo(np.int64).max)
        codes[groups] = self.codes
        np.minimum.at(firsts, groups, self.firsts)
        sizes, open_parts = (np.bincount(groups, values, count) for values in (self.sizes, self.is_open))
        return _Patches(codes, sizes, firsts, open_parts > 0)


def sieved(strips: Iterable[Strip], grid: Grid, areas: PixelAreas, least: float, feedback: Feedback) -> Iterator[Strip]:
    """`least` is a size in the units of `areas`. Rows are held back until all their patches are known to stay."""
    held, top, waiting = no_runs(grid.width + 1), 0, 0
    stays: np.ndarray = np.zeros(0, bool)
    for strip in strips:
        held, stays = concatenated(held, strip.runs), np.r_[stays, np.zeros(len(strip.runs), bool)]
        is_last = strip.bottom == grid.height
        if len(held) < 1.25 * waiting and not is_last:  # or a large `least` would go over the same rows too often
            continue
        is_open = (held.starts >= (strip.bottom - 1) * held.width) & (not is_last)
        sizes = np.where(stays, np.inf, sizes_of(held, areas))
        codes, stays = _sieve(held, sizes, is_open, least, feedback)
        changed = replace(held, owners=codes)
        held = changed.joined()
        stays = stays[np.searchsorted(changed.starts, held.starts)]
        bottom = strip.bottom if stays.all() else int(held.starts[stays.argmin()]) // held.width
        context, first, end = np.searchsorted(held.starts, np.array([bottom - 1, top, bottom]) * held.width)
        if bottom > top:
            yield Strip(top, bottom, held[first:end])
        held, stays, top = held[context:], stays[context:], bottom
        waiting = len(held)


def _sieve(
    runs: PixelRuns, sizes: np.ndarray, is_open: np.ndarray, least: float, feedback: Feedback
) -> tuple[np.ndarray, np.ndarray]:
    """The new code of each run, and whether that is final."""
    lower, upper, starts, stops = overlaps(runs, runs.starts - runs.width, runs.stops - runs.width)
    before = np.flatnonzero(runs.stops[:-1] == runs.starts[1:])
    one, other, lengths = np.r_[lower, before], np.r_[upper, before + 1], np.r_[stops - starts, np.ones(len(before))]
    same = runs.owners[one] == runs.owners[other]
    count, of_runs = components(len(runs), one[same], other[same])
    patches = _Patches(runs.owners, sizes, runs.starts, is_open).merged(count, of_runs)
    one, other, lengths = of_runs[one[~same]], of_runs[other[~same]], lengths[~same]
    one, other, lengths = np.r_[one, other], np.r_[other, one], np.r_[lengths, lengths]
    became = np.arange(count)
    while True:
        feedback.check()
        matters = (patches.sizes[one] < least) & (one != other)
        one, other, lengths = one[matters], other[matters], lengths[matters]
        ready = _is_ready(patches, one, other)
        if not ready.any():
            break
        _take_longest_border(patches.codes, one[ready], other[ready], lengths[ready])
        joins = ready & (patches.codes[one] == patches.codes[other])
        count, groups = components(count, one[joins], other[joins])
        patches, became, one, other = patches.merged(count, groups), groups[became], groups[one], groups[other]
    may_change = (patches.sizes < least) & (patches.is_open | (np.bincount(one, minlength=count) > 0))
    return patches.codes[became][of_runs], ~may_change[became][of_runs]


def _is_ready(patches: _Patches, one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """For each border of a small patch `one`: whether that patch is whole, and smaller than all its neighbours."""
    order, own, beside = patches.firsts.astype(np.uint64) * _SCRAMBLE, patches.sizes[one], patches.sizes[other]
    waits = patches.is_open.copy()
    waits[one[(beside < own) | ((beside == own) & (order[other] < order[one]))]] = True
    return ~waits[one]


def _take_longest_border(codes: np.ndarray, one: np.ndarray, other: np.ndarray, lengths: np.ndarray) -> None:
    """Give each patch of `one` the code that it borders most, or of several the lowest."""
    options, numbers = np.unique(codes[other], return_inverse=True)
    pairs, of_borders = np.unique(one * len(options) + numbers, return_inverse=True)
    patches, numbers = np.divmod(pairs, len(options))
    order = np.lexsort((-np.bincount(of_borders, lengths), patches))
    best = order[np.diff(patches[order], prepend=-1) > 0]
    codes[patches[best]] = options[numbers[best]]
