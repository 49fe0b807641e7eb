"""Find stretches, up to about four pixels wide, that differ in brightness from the ground on both sides.

Images are walked as one long row, which is faster. What wraps round an edge stays within REACH of it.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..filters.means import cell_sums

REACH = 18  # results are right only from this many pixels inside the border
_MARGIN = 14  # how far a line and its sides reach
_DOUBLINGS = 4  # 16 pixels are averaged along each direction
_DIRECTIONS = 12
_SIDE = 4  # the pixels from a line to the nearer of the two that stand for each side
_LEVELS = 16  # to a unit of log brightness. Sums in 16 bits are exact, and three times as fast as in floats.
UNIT = 2 * 2**_DOUBLINGS * _LEVELS  # the contrast of a line whose log brightness differs from its sides' by one
_OUTER = 0.4  # the share of a line's highest contrast that its outer pixels have
_CENTRAL = 0.85  # and that its central ones have
_BLOCK = 4  # pixels a side, over which the ground beside a terrace is averaged
DARK, BRIGHT, TERRACE = KINDS = range(3)
_CHUNK = 131_072  # values at a time, to stay in the processor's cache


class Ridges(NamedTuple):
    places: np.ndarray  # the flat indices of pixels
    kinds: np.ndarray
    contrasts: np.ndarray  # in log brightness: negative on dark lines
    is_central: np.ndarray

    def chosen(self, which: np.ndarray) -> Ridges:
        return Ridges(*(array[which] for array in self))


def find_ridges(brightness: np.ndarray, least_contrast: float) -> Ridges:
    """The pixels on straight lines that are darker or brighter than both sides, in an image of log brightness."""
    found, width = contrasts(brightness).ravel(), brightness.shape[1]
    least, parts = int(min(least_contrast * UNIT, 32767)), []
    margin = 3 * (width + 1)
    for start in range(margin, len(found) - margin, _CHUNK):
        part = found[start - margin : start + _CHUNK + margin]
        near = _widened(part, (1, 1, width, width))  # the highest in 3 x 3 pixels
        far = _widened(near, (2, 2, 2 * width, 2 * width))  # and in 7 x 7
        places = np.flatnonzero(part[margin:-margin] > least)
        own = part[margin:].take(places)
        kept = own > _OUTER * far.take(places)
        parts.append((places[kept] + start, own[kept], near[2 * (width + 1) :].take(places[kept])))
    places, own, peak = (np.concatenate(arrays) for arrays in zip(*parts))
    is_bright, places, own, peak = places >= brightness.size, places % brightness.size, own / UNIT, peak / UNIT
    # Blur spreads a bright line far in log brightness, so it is cut at half its power.
    is_spill = is_bright & (np.expm1(own) < np.expm1(peak) / 2)
    kinds, signed = np.where(is_bright, BRIGHT, DARK), np.where(is_bright, own, -own)
    return Ridges(places, kinds, signed, own >= _CENTRAL * peak).chosen(~is_spill)


def find_terraces(brightness: np.ndarray, least_step: float) -> Ridges:
    """The pixels of strips that lie midway between dark ground and bright ground. The sides are multiples of four.

    A blurred edge has such pixels too, but only one abreast.
    """
    blocks, width = cell_sums(brightness, _BLOCK) / np.float32(_BLOCK**2), brightness.shape[1]
    steps, margin = (1, 1, 2, *(blocks.shape[1] * n for n in (1, 1, 2))), 2 * (blocks.shape[1] + 1)
    low, high = (sign * np.pad(_widened(sign * blocks.ravel(), steps), margin) for sign in (-1, 1))
    middles, half_steps = (high + low) / 2, (high - low) / 2
    leeway = np.where(2 * half_steps > least_step, half_steps / 2, -1)
    middle, leeway = (np.stack([row] * _BLOCK, 1).reshape(-1, 1, width) for row in (middles, leeway))
    distances = brightness.reshape(-1, _BLOCK, width) - middle
    is_midway = (np.abs(distances, out=distances) < leeway).ravel()
    counts = is_midway.view(np.uint8)
    for step in (1, width):
        counts = counts[: -2 * step] + counts[step:-step] + counts[2 * step :]
    places = np.flatnonzero((counts >= 5) & is_midway[width + 1 : -width - 1]) + width + 1  # most of 3 x 3
    contrasts = half_steps.reshape(blocks.shape)[places // width // _BLOCK, places % width // _BLOCK]
    return Ridges(places, np.full(len(places), TERRACE), contrasts, np.ones(len(places), bool))


def contrasts(brightness: np.ndarray) -> np.ndarray:
    """How much darker, and how much brighter, the best line through each pixel is than both of its sides.

    The result is (2, rows, columns).
    """
    levels = np.rint(brightness.ravel() * np.float32(_LEVELS)).astype(np.int16)
    width = brightness.shape[1]
    best, margin = np.zeros((2, len(levels)), np.int16), _MARGIN * (width + 1)
    directions = [_direction(angle, width) for angle in np.arange(_DIRECTIONS) * np.pi / _DIRECTIONS]
    for start in range(margin, len(levels) - margin, _CHUNK):
        stop = min(start + _CHUNK, len(levels) - margin)
        dark, bright = best[:, start:stop]
        for steps, centre, across, gap in directions:
            first = start - centre - gap - across
            sums = levels[first : stop - centre + gap + across + sum(steps)]
            for step in steps:
                sums = sums[:-step] + sums[step:]
            pairs, line = sums[:-across] + sums[across:], sums[gap + across : -gap - across] * np.int16(2)
            one, other = pairs[: stop - start], pairs[start - stop :]
            darker, brighter = np.minimum(one, other), np.maximum(one, other)
            np.maximum(dark, np.subtract(darker, line, out=darker), out=dark)
            np.maximum(bright, np.subtract(line, brighter, out=brighter), out=bright)
    return best.reshape(2, *brightness.shape)


def _direction(angle: float, width: int) -> tuple[list[int], int, int, int]:
    """As flat offsets: the steps whose sums lay out a line, its centre, one pixel across it, and the gap to a side."""
    along = np.array([np.sin(angle), np.cos(angle)])
    longer = np.abs(along).max()
    steps = np.rint(np.outer(2 ** np.arange(_DOUBLINGS), along)).astype(int)
    steps *= np.sign(steps @ (width, 1))[:, None]
    # Of the pixels beside the true centre, take the one that is nearest to the line's axis.
    middle = steps.sum(0) / 2
    beside = np.floor(middle + np.array([(0, 0), (0, 0.5), (0.5, 0), (0.5, 0.5)])).astype(int)
    centre = beside[np.abs((beside - middle) @ (along[1], -along[0])).round(6).argmin()]
    across = width if abs(along[1]) == longer else 1
    return (steps @ (width, 1)).tolist(), int(centre @ (width, 1)), across, round(_SIDE / longer) * across


def _widened(values: np.ndarray, steps: tuple[int, ...]) -> np.ndarray:
    for step in steps:
        values = np.maximum(values[:-step], values[step:])
    return values
