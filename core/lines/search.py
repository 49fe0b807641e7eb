"""Roads, ditches and other lines that are thinner than a window. They get features of their own."""

from __future__ import annotations

from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from ..filters.means import cell_sums, window_sums
from ..io.rasters.window import Window
from ..polsar.modes import Mode
from ..polsar.signatures import log_spans, powers_of, signatures, textures_of
from . import ridges
from .detail import Detail, Pixels

BLOCK = 8  # a piece is the part of a line in a square of this many pixels, counted from the raster's corner
_LEFT_BY_BLUR = 2 / 3  # of the log contrast of a line two pixels wide
_USUAL_BLUR = 0.14  # with more, a plain edge begins to look like a terrace
_OUTLIER = 2.5  # deviations of the speckle by which a pixel may be brighter than its line
REACH = 4 * BLOCK + ridges.REACH  # pixels: pieces are pooled with their neighbours thrice, and gaps are filled once


class Lines(NamedTuple):
    rows: np.ndarray  # of their pixels, in the scene
    columns: np.ndarray
    pieces: np.ndarray  # to which the pixels belong
    values: np.ndarray  # (p, pieces): the features
    centres: np.ndarray  # (2, pieces): the row and column in the scene of the middle of each one's square
    is_terrace: np.ndarray  # (pieces,): whether it lies between a darker and a brighter side

    @classmethod
    def none(cls, size: int) -> Lines:
        nothing = np.zeros(0, int)
        return cls(nothing, nothing, nothing, np.zeros((size, 0), np.float32), np.zeros((2, 0), int), nothing > 0)

    def chosen(self, pixels: np.ndarray) -> Lines:
        return self._replace(rows=self.rows[pixels], columns=self.columns[pixels], pieces=self.pieces[pixels])

    def inside(self, window: Window) -> Lines:
        """The pixels in a window, with rows and columns counted from its corner."""
        rows, columns = self.rows - window.top, self.columns - window.left
        kept = (rows >= 0) & (rows < window.shape[0]) & (columns >= 0) & (columns < window.shape[1])
        return self._replace(rows=rows, columns=columns).chosen(kept)


def needed_for(window: Window) -> Window:
    """The pixels from which the lines in a window are found."""
    return window.grown(REACH).snapped(BLOCK)


def measured(detail: Detail, patches: list[Pixels]) -> Detail:
    """The detail with the blur and line noise of a scene. Edges and real lines are too few to move a median."""
    contrasts, near, far = [np.zeros(1)], [np.zeros(1)], [np.zeros(1)]
    for pixels in patches:
        brightness, inner = _filled_brightness(pixels), (slice(ridges.REACH, -ridges.REACH),) * 2
        contrasts.append(ridges.contrasts(brightness).max(0)[inner][pixels.valid[inner]])
        for image, valid in ((brightness, pixels.valid), (brightness.T, pixels.valid.T)):
            for differences, lag in ((near, 1), (far, 3)):
                differences.append(np.abs(image[lag:] - image[:-lag])[valid[lag:] & valid[:-lag]])
    noise, one_apart, three_apart = (float(np.median(np.concatenate(found))) for found in (contrasts, near, far))
    # The blur that spreads a pixel's power also correlates its speckle, by about three times as much.
    correlation = 1 - (one_apart / three_apart) ** 2 if three_apart else 0
    return replace(detail, line_noise=noise / ridges.UNIT, blur=min(max(correlation, 0), 0.75) / 3)


def find_lines(detail: Detail, mode: Mode, pixels: Pixels) -> Lines:
    """`pixels` are those that are `needed_for` the window of interest."""
    brightness, corner = _filled_brightness(pixels), np.array(pixels.window[:2])[:, None]
    least = max(detail.line_significance * detail.line_noise, detail.line_contrast * _LEFT_BY_BLUR)
    both = ridges.find_ridges(brightness, least), ridges.find_terraces(brightness, detail.terrace_step)
    found = ridges.Ridges(*map(np.concatenate, zip(*both)))
    found = found.chosen(pixels.valid.take(found.places))
    pieces = _Pieces(found, pixels.window.shape)
    in_scene = np.divmod(found.places, pixels.window.shape[1]) + corner
    is_line = _is_long_and_thin(pieces, in_scene[0], in_scene[1], detail)
    places, _, contrasts, is_central = found = found.chosen(is_line[pieces.of_pixel])
    pieces, own = _Pieces(found, pixels.window.shape), brightness.take(places)

    # A few stray pixels of bright ground would outweigh all those of a dark line.
    level, contrast = pieces.means(np.array([own, contrasts])[:, is_central], is_central)[1]
    excess, speckle = own - level[pieces.of_pixel], _OUTLIER * 2**0.5 * detail.texture
    halfway = 2 * np.log((1 + np.exp(-contrast / 2)) / 2)  # in amplitude, between a dark line and its sides
    belongs, is_pure = excess <= np.maximum(halfway, speckle)[pieces.of_pixel], is_central & (excess <= speckle)
    counts, blurred, sharp = _mean_planes(pieces, places[is_pure], is_pure, pixels, detail.blur, mode)
    contrast += (log_spans(sharp, mode) - log_spans(blurred, mode)).mean(0)

    is_line = (counts >= detail.line_pixels / 2) & (np.abs(contrast) > detail.line_contrast)
    values = signatures(sharp[:, is_line], mode, np.zeros((mode.members, 1), np.float32))
    textures_of(values, mode)[:] = detail.texture  # a line is too thin to show one of its own
    kept = belongs & is_line[pieces.of_pixel]
    place = np.divmod(places[kept], pixels.window.shape[1]) + corner
    numbers, centres = (np.cumsum(is_line) - 1)[pieces.of_pixel[kept]], np.zeros((2, values.shape[1]), int)
    centres[:, numbers] = place // BLOCK * BLOCK + BLOCK // 2
    return Lines(place[0], place[1], numbers, values, centres, pieces.kinds[is_line] == ridges.TERRACE)


class _Pieces:
    """Groups the pixels of lines by square, with each kind of line apart."""

    def __init__(self, found: ridges.Ridges, shape: tuple[int, int]) -> None:
        (rows, columns), (down, across) = np.divmod(found.places, shape[1]), (length // BLOCK for length in shape)
        keys = (found.kinds * down + rows // BLOCK) * across + columns // BLOCK
        squares = np.flatnonzero(np.bincount(keys))
        piece_at = np.full(len(ridges.KINDS) * down * across, len(squares))  # one past the last piece stands for none
        piece_at[squares] = np.arange(len(squares))
        shifts = np.arange(-1, 2)
        self.of_pixel, self.kinds = piece_at[keys], squares // (down * across)
        self._around = piece_at.take(np.add.outer(shifts * across, shifts).reshape(-1, 1) + squares, mode="clip")

    def means(self, values: np.ndarray, chosen: np.ndarray | slice) -> tuple[np.ndarray, np.ndarray]:
        """Over each piece and those around it: the count of the chosen pixels, and the means of their values (k, n)."""
        owners, count = self.of_pixel[chosen], self._around.shape[1] + 1
        sums = np.stack([np.bincount(owners, row, count) for row in (None, *values)], axis=1).astype(float)
        pooled = reduce(np.add, (sums.take(pieces, 0) for pieces in self._around)).T
        return pooled[0], pooled[1:] / np.maximum(pooled[0], 1)


def _is_long_and_thin(pieces: _Pieces, rows: np.ndarray, columns: np.ndarray, detail: Detail) -> np.ndarray:
    """Spots, corners and the clutter of a town also have contrast, but their pixels do not lie along one axis."""
    moments = np.array([rows, columns, rows**2, columns**2, rows * columns])
    counts, (r, c, rr, cc, rc) = pieces.means(moments, slice(None))
    down, across, both = rr - r * r, cc - c * c, rc - r * c
    mean, half_range = (down + across) / 2, np.hypot((down - across) / 2, both)  # of the variances along the two axes
    is_long, is_thin = mean + half_range > detail.line_length**2 / 12, mean - half_range < detail.line_width**2 / 12
    of_terrace = detail.terrace_pixels * max(detail.blur / _USUAL_BLUR, 1)
    fewest = np.where(pieces.kinds == ridges.TERRACE, of_terrace, detail.line_pixels)
    return is_long & is_thin & (counts >= fewest)


def _mean_planes(
    pieces: _Pieces, places: np.ndarray, chosen: np.ndarray, pixels: Pixels, blur: float, mode: Mode
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each piece: the count of the chosen pixels, and their mean planes with and without the sensor's blur."""
    own, width = pixels.planes_at(places), pixels.window.shape[1]
    neighbours = (places + step for step in (-width, -1, 1, width))
    leaks = reduce(np.add, ((pixels.planes_at(beside) - own) * pixels.valid.take(beside) for beside in neighbours))
    counts, means = pieces.means(np.vstack([own, leaks]), chosen)
    blurred, leaks = np.split(means.astype(np.float32), 2)
    # Take away at most nine tenths of a power, since speckle would decide what is left.
    powers, leaked = powers_of(blurred, mode), powers_of(leaks, mode)
    most = (0.9 * powers / np.maximum(leaked, 1e-3 * np.abs(powers) + 1e-30)).min(1)
    amounts = np.clip(most, 0, blur / (1 - 2 * blur)).repeat(mode.planes_per_member, 0)
    return counts, blurred, blurred - amounts * leaks


def _filled_brightness(pixels: Pixels) -> np.ndarray:
    """Invalid pixels take the brightness of their surroundings, so that they neither make nor hide a line."""
    brightness, valid = pixels.brightness, pixels.valid
    if valid.all():
        return brightness
    totals, counts = (
        window_sums(np.pad(cell_sums(plane, BLOCK).astype(np.float32), 1), 3)
        for plane in (brightness, valid.view(np.uint8))
    )
    rows, columns = np.divmod(np.flatnonzero(~valid), valid.shape[1])
    filled = brightness.copy()
    filled[rows, columns] = (totals / np.maximum(counts, 1))[rows // BLOCK, columns // BLOCK]
    return filled
