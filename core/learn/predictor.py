"""What training leaves behind: a few arrays that score a sample at a fixed cost."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Callable

import numpy as np

# BLAS keeps products this small on the calling thread, so its own threads do not fight the caller's.
BLOCK = 128
_BLOCKS_PER_STEP = 32


def in_blocks(work: Callable[[np.ndarray], np.ndarray], features: np.ndarray) -> np.ndarray:
    """Results (k, n) for features (p, n), where `work` maps float32 blocks (b, p, BLOCK) to (b, k, BLOCK).

    Every block has one shape, so a sample's result does not depend on the samples that come with it.
    """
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
