"""Find straight stretches, up to four pixels wide, that are darker or brighter than the ground on both sides."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

REACH = 15  # results are right only from this many pixels inside the border
_DOUBLINGS = 4  # 16 pixels are averaged along each direction
_DIRECTIONS = 12
_SIDE = 4  # the pixels from a line to the nearer of the two that stand for each side
_LEVELS = 16  # to a unit of log brightness. Sums in 16 bits are exact, and three times as fast as in floats.
UNIT = 2 * 2**_DOUBLINGS * _LEVELS  # the contrast of a line whose log brightness differs from its sides' by one
_OUTER = 0.4  # the share of a line's highest contrast that its outer pixels have
_CENTRAL = 0.85  # and that its central ones have
_CHUNK = 131_072  # pixels at a time, to stay in the processor's cache


class Ridges(NamedTuple):
    places: np.ndarray  # the flat indices of pixels
    contrasts: np.ndarray  # in log brightness: negative on dark lines
    is_central: np.ndarray


def find_ridges(brightness: np.ndarray, least_contrast: float, valid: np.ndarray) -> Ridges:
    """The valid pixels that lie on lines, in an image of log brightness."""
    found, width = contrasts(brightness), brightness.shape[1]
    places = np.flatnonzero(found > int(min(least_contrast * UNIT, 32767)))
    is_bright = places >= brightness.size
    nearby = found.take(places + np.add.outer([-width, 0, width], [-1, 0, 1]).reshape(-1, 1))
    own, peak = nearby[4] / UNIT, nearby.max(0) / UNIT
    places %= brightness.size
    # Blur spreads a bright line far in log brightness, so it is cut at half its power.
    on_line = (own > _OUTER * peak) & ~(is_bright & (np.expm1(own) < np.expm1(peak) / 2)) & valid.take(places)
    return Ridges(places[on_line], np.where(is_bright, own, -own)[on_line], (own >= _CENTRAL * peak)[on_line])


def contrasts(brightness: np.ndarray) -> np.ndarray:
    """How much darker, and how much brighter, the best line through each pixel is than both of its sides.

    The result is (2, rows, columns). The image is walked as one row: what wraps round an edge stays within REACH of it.
    """
    levels = np.rint(brightness.ravel() * np.float32(_LEVELS)).astype(np.int16)
    width = brightness.shape[1]
    best, margin = np.zeros((2, len(levels)), np.int16), (REACH - 1) * (width + 1)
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
