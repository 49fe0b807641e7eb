"""The Fredholm operator of a domain: a local average over its own data, which a few anchors stand for."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..blocks import matmul_blocks
from ..kernels import distance_blocks, squared_distances
from ..predictor import Predictor


@dataclass(frozen=True)
class Operator:
    anchors: np.ndarray  # (m, p)
    masses: np.ndarray  # they sum to one
    width: float  # g of the outside kernel exp(-g |x - z|^2)

    def rows(self, x: np.ndarray) -> np.ndarray:
        """The weight (n, m) of each anchor in the average round each sample."""
        logits = np.log(self.masses) - self.width * squared_distances(x, self.anchors)
        rows = np.exp(np.maximum(logits - logits.max(1, keepdims=True), -60))
        return rows / rows.sum(1, keepdims=True)


def width_for(anchors: np.ndarray, masses: np.ndarray, x: np.ndarray, effective_anchors: float) -> float:
    """The width at which a typical sample of x averages over this many anchors."""
    low, high = 0.0, 12.0
    for _ in range(20):
        middle = (low + high) / 2
        effective = np.median(1 / np.square(Operator(anchors, masses, 2**middle).rows(x[:1000])).sum(1))
        low, high = (middle, high) if effective > effective_anchors else (low, middle)
    return 2 ** ((low + high) / 2)


@dataclass(frozen=True)
class AnchorAverage(Predictor):
    """The operator applied to f. All source anchors and base kernels are folded into f's `values` at the anchors."""

    operator: Operator
    values: np.ndarray  # (classes, m)

    def score_blocks(self, blocks: np.ndarray) -> np.ndarray:
        operator = self.operator
        rows = distance_blocks(blocks, operator.anchors, -operator.width, np.log(operator.masses))
        rows -= rows.max(1, keepdims=True)  # or a far sample would give 0 / 0
        np.exp(np.maximum(rows, -60, out=rows), out=rows)
        sums = matmul_blocks(np.vstack([self.values, np.ones(len(operator.masses))]), rows)
        return sums[:, :-1] / sums[:, -1:]
