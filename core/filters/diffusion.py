"""Averaging that stops at edges, in a few passes of very different strides."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

_CHUNK = 250_000  # values at a time, so that the differences stay in the processor's cache


def halving_strides(reach: int) -> list[int]:
    """Down to 4, 2 and 1, from a first that is cut so that they sum to `reach`."""
    return [min(2**power, reach + 1 - 2**power) for power in reversed(range(reach.bit_length()))]


def diffuse(
    planes: np.ndarray,
    valid: np.ndarray,
    strides: Sequence[int],
    tolerances: Sequence[float] | None = None,
    guide: np.ndarray | None = None,
    rate: float = 1 / 3,
) -> tuple[np.ndarray, np.ndarray]:
    """Average planes (n, rows, columns), which are overwritten. The results lose sum(strides) cells on each side.

    At each stride, valid cells that far apart move toward each other by `rate`, along rows and then along columns. With
    `tolerances`, the flow falls as exp(-d / tolerance), where d is their squared difference in `guide`, or in the
    planes themselves. The planes are walked as one line: what wraps round an edge reaches only the lost margin.
    """
    count, rows, columns = planes.shape
    line = np.ascontiguousarray(planes).reshape(count, -1)
    guide_line = None if guide is None else np.ascontiguousarray(guide).reshape(len(guide), -1)
    open_cells = None if valid.all() else valid.ravel()
    first, last = 0, rows * columns
    for index, stride in enumerate(strides):
        tolerance = None if tolerances is None else tolerances[index]
        for step in (stride, stride * columns):
            starts = range(first, last - step, max(_CHUNK // count, step))
            _exchange(line, guide_line, open_cells, starts, step, tolerance, rate)
            first, last = first + step, last - step
    margin = sum(strides)
    inner = np.s_[..., margin : rows - margin, margin : columns - margin]
    return line.reshape(planes.shape)[inner], valid[inner]


def _exchange(
    line: np.ndarray,
    guide: np.ndarray | None,
    open_cells: np.ndarray | None,
    starts: range,
    step: int,
    tolerance: float | None,
    full_rate: float,
) -> None:
    """One pass. A chunk's flow is applied only once the next chunk has read the values that it changes."""
    waiting = None
    for start in starts:
        stop = min(start + starts.step, starts.stop)
        here, there = slice(start, stop), slice(start + step, stop + step)
        flow = line[:, there] - line[:, here]
        rate: np.ndarray | np.float32 = np.float32(full_rate)
        if tolerance is not None:
            contrast = flow if guide is None else guide[:, there] - guide[:, here]
            exponent = np.einsum("pn,pn->n", contrast, contrast) * np.float32(-1 / tolerance)
            rate = rate * np.exp(np.maximum(exponent, -30))  # smaller numbers would be slow to multiply
        flow *= rate if open_cells is None else rate * (open_cells[here] & open_cells[there])
        if waiting:
            _apply(line, *waiting)
        waiting = here, there, flow
    if waiting:
        _apply(line, *waiting)


def _apply(line: np.ndarray, here: slice, there: slice, flow: np.ndarray) -> None:
    # Every cell loses before it gains, wherever the chunks are cut, so it rounds alike in every tile.
    line[:, there] -= flow
    line[:, here] += flow
