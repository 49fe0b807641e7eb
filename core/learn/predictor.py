"""What training leaves behind: a few arrays that score a sample at a fixed cost."""

from __future__ import annotations

from abc import ABC, abstractmethod

import numpy as np

# BLAS keeps products this small on the calling thread, so its own threads do not fight the caller's.
BLOCK = 64
_BLOCKS_PER_STEP = 32


class Predictor(ABC):
    """Subclasses are frozen dataclasses of arrays and numbers, which a model file stores field by field."""

    def scores(self, features: np.ndarray) -> np.ndarray:
        """Scores (classes, n) in float32 for features (p, n). The highest wins.

        Every block has one shape, so a sample's score does not depend on the samples that come with it.
        """
        size, count = features.shape
        step = BLOCK * _BLOCKS_PER_STEP
        parts = []
        for start in range(0, max(count, 1), step):
            part = features[:, start : start + step].astype(np.float32, copy=False)
            if part.shape[1] < step:
                part = np.pad(part, ((0, 0), (0, BLOCK - part.shape[1] % BLOCK)))
            scores = self.score_blocks(part.reshape(size, -1, BLOCK).swapaxes(0, 1))
            parts.append(scores.swapaxes(0, 1).reshape(scores.shape[1], -1))
        return np.concatenate(parts, axis=1)[:, :count]

    @abstractmethod
    def score_blocks(self, blocks: np.ndarray) -> np.ndarray:
        """Scores (b, classes, BLOCK) for a stack of features (b, p, BLOCK), which it must not change."""
