"""From cells to pixels, by bilinear interpolation between the cells' centres.

Each four neighbouring centres enclose cell x cell pixels. Results begin `cell // 2` pixels into the first cell.
"""

from __future__ import annotations

import numpy as np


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
    best = _argmax(planes)
    corner = best[:-1, :-1]
    rows, columns = np.nonzero((corner != best[1:, :-1]) | (corner != best[:-1, 1:]) | (corner != best[1:, 1:]))
    result = corner.repeat(cell, 1).repeat(cell, 0)
    line, width = planes.reshape(len(planes), -1), planes.shape[2]
    corners = [line.take(rows * width + columns + offset, axis=1) for offset in (0, 1, width, width + 1)]
    places, values = [], []
    for row, down in enumerate(_fractions(cell)):
        left, right = _between(corners[0], corners[2], down), _between(corners[1], corners[3], down)
        for column, across in enumerate(_fractions(cell)):
            mixed = _between(left, right, across)
            places.append((rows * cell + row) * result.shape[1] + columns * cell + column)
            values.append(mixed.max(0))
            result.flat[places[-1]] = _argmax(mixed)
    return result, np.concatenate(places), np.concatenate(values)


def _fractions(cell: int) -> np.ndarray:
    return ((np.arange(cell) + (0.5 if cell % 2 == 0 else 0)) / cell).astype(np.float32)


def _between(first: np.ndarray, second: np.ndarray, fraction: np.float32) -> np.ndarray:
    return first + fraction * (second - first) if fraction else first


def _argmax(planes: np.ndarray) -> np.ndarray:
    """Along the first axis, where numpy's own is several times slower."""
    highest, best = planes.max(0), np.zeros(planes.shape[1:], np.uint8)
    for index in range(1, len(planes)):
        np.maximum(best, (planes[index] == highest).view(np.uint8) * np.uint8(index), out=best)
    return best
