"""What training leaves behind: a few arrays that score a sample at a fixed cost."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from .blocks import in_blocks, matmul_blocks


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
        return self.inner.score_blocks(matmul_blocks(self.white, centred))


@dataclass(frozen=True)
class Linear(Predictor):
    coefficients: np.ndarray  # (classes, p)
    intercepts: np.ndarray

    def score_blocks(self, blocks: np.ndarray) -> np.ndarray:
        scores = matmul_blocks(self.coefficients, blocks)
        scores += self.intercepts.astype(np.float32)[:, None]
        return scores
