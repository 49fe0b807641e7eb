"""From cells to pixels, by bilinear interpolation between the cells' centres.

Each four neighbouring centres enclose cell x cell pixels. Results begin `cell // 2` pixels into the first cell.
"""

from __future__ import annotations

import numpy as np

_CHUNK = 8192  # contested places at a time, to stay in the processor's cache


def interpolated(planes: np.ndarray, cell: int) -> np.ndarray:
    """Planes (..., rows, columns) of cells as ((rows - 1) cell, (columns - 1) cell) pixels."""
    *rest, rows, columns = planes.shape
    pixels = np.empty((*rest, rows - 1, cell, columns - 1, cell), np.float32)
    for row, down in enumerate(_fractions(cell)):
        line = _between(planes[..., :-1, :], planes[..., 1:, :], down)
        for column, across in enumerate(_fractions(cell)):
            pixels[..., row, :, column] = _between(line[..., :-1], line[..., 1:], across)
    return pixels.reshape(*rest, (rows - 1) * cell, (columns - 1) * cell)


def winners(planes: np.ndarray, cell: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The argmax of `interpolated(planes)`, and the flat indices and winning values of the contested pixels.

    Where four cells have one winner it also wins all between them, so only the others are interpolated.
    """
    best, (count, _, width) = _best(planes)[0], planes.shape
    corner = best[:-1, :-1]
    rows, columns = np.nonzero((corner != best[1:, :-1]) | (corner != best[:-1, 1:]) | (corner != best[1:, 1:]))
    result, line = corner.repeat(cell, 1).repeat(cell, 0), planes.reshape(count, -1)
    inside = np.arange(cell)[:, None] * result.shape[1] + np.arange(cell)
    places = inside[..., None] + (rows * result.shape[1] + columns) * cell
    numbers, values = np.empty(places.shape, np.uint8), np.empty(places.shape, np.float32)
    for start in range(0, len(rows), _CHUNK):
        part = slice(start, start + _CHUNK)
        corners = [line.take(rows[part] * width + columns[part] + step, axis=1) for step in (0, 1, width, width + 1)]
        for row, down in enumerate(_fractions(cell)):
            left, right = _between(corners[0], corners[2], down), _between(corners[1], corners[3], down)
            for column, across in enumerate(_fractions(cell)):
                numbers[row, column, part], values[row, column, part] = _best(_between(left, right, across))
    result.ravel()[places] = numbers
    return result, places, values


def _fractions(cell: int) -> np.ndarray:
    return ((np.arange(cell) + (0.5 if cell % 2 == 0 else 0)) / cell).astype(np.float32)


def _between(first: np.ndarray, second: np.ndarray, fraction: np.float32) -> np.ndarray:
    if not fraction:
        return first
    result = second - first
    result *= fraction
    result += first
    return result


def _best(planes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The argmax and the maximum along the first axis, where numpy's own argmax is several times slower."""
    highest, numbers = planes.max(0), np.arange(len(planes), dtype=np.uint8).reshape(-1, *[1] * (planes.ndim - 1))
    return ((planes == highest).view(np.uint8) * numbers).max(0), highest
