"""What training leaves behind: a few arrays that score a sample at a fixed cost."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Callable

import numpy as np

# BLAS keeps products this small on the calling thread, so its own threads do not fight the caller's.
BLOCK = 128
_GRID_BLOCK = 8, 16
_BLOCKS_PER_STEP = 32


def in_blocks(work: Callable[[np.ndarray], np.ndarray], features: np.ndarray) -> np.ndarray:
    """Results (k, n) for features (p, n), where `work` maps float32 blocks (b, p, BLOCK) to (b, k, BLOCK)."""
    size, count = features.shape
    step = BLOCK * _BLOCKS_PER_STEP
    for start in range(0, max(count, 1), step):
        part = features[:, start : start + step].astype(np.float32, copy=False)
        if part.shape[1] < step:
            part = np.pad(part, ((0, 0), (0, BLOCK - part.shape[1] % BLOCK)))
        found = work(part.reshape(size, -1, BLOCK).swapaxes(0, 1)).swapaxes(0, 1)
        if not start:
            results = np.empty((len(found), count), np.float32)
        results[:, start : start + step] = found.reshape(len(found), -1)[:, : count - start]
    return results


def in_grid_blocks(work: Callable[[np.ndarray], np.ndarray], planes: np.ndarray, top: int, left: int) -> np.ndarray:
    """Like `in_blocks`, for the part (p, rows, columns) of a larger grid that begins at `top`, `left`.

    BLAS rounds a sample by its place in a block. These blocks are fixed to the grid, so every part gives equal bits.
    """
    (size, rows, columns), (height, width) = planes.shape, _GRID_BLOCK
    across = slice(left % width, left % width + columns)
    strip = np.zeros((size, height, -(-across.stop // width) * width), np.float32)
    for start in range(-(top % height), rows, height):
        first, last = max(start, 0), min(start + height, rows)
        inside = np.s_[:, first - start : last - start, across]
        strip[inside] = planes[:, first:last]
        found = work(strip.reshape(size, height, -1, width).transpose(2, 0, 1, 3).reshape(-1, size, BLOCK))
        found = found.reshape(len(found), -1, height, width).transpose(1, 2, 0, 3)
        if not first:
            results = np.empty((len(found), rows, columns), np.float32)
        results[:, first:last] = found.reshape(len(found), height, -1)[inside]
    return results


class Predictor(ABC):
    """Subclasses are frozen dataclasses of arrays and numbers, which a model file stores field by field."""

    def scores(self, features: np.ndarray) -> np.ndarray:
        """Scores (classes, n) in float32 for features (p, n). The highest wins."""
        return in_blocks(self.score_blocks, features)

    @abstractmethod
    def score_blocks(self, blocks: np.ndarray) -> np.ndarray:
        """Scores (b, classes, BLOCK) for a stack of features (b, p, BLOCK), which it must not change."""


@dataclass(frozen=True)
class Whitened(Predictor):
    """Another predictor, applied to `white @ (x - centre)`."""

    centre: np.ndarray
    white: np.ndarray
    inner: Predictor

    def score_blocks(self, blocks: np.ndarray) -> np.ndarray:
        centred = blocks - self.centre.astype(np.float32)[:, None]
        return self.inner.score_blocks(self.white.astype(np.float32) @ centred)


@dataclass(frozen=True)
class Linear(Predictor):
    coefficients: np.ndarray  # (classes, p)
    intercepts: np.ndarray

    def score_blocks(self, blocks: np.ndarray) -> np.ndarray:
        scores = self.coefficients.astype(np.float32) @ blocks
        scores += self.intercepts.astype(np.float32)[:, None]
        return scores
