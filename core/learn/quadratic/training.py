"""Solve the LS-SVM, equation (2), for a kernel of degree two, in time linear in the number of samples."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ...feedback import Feedback
from ..solver import solve_dual, solve_primal
from .kernel import Kernel

_BATCH_PRODUCTS = 5e9  # a few tenths of a second, so that a cancel acts promptly
_BATCH_ROWS = 2048
_STABILITY_MARGIN = 4


@dataclass(frozen=True)
class Solution:
    """One LS-SVM for each training class, with label 1 for that class and 0 for the rest.

    g is linear in the labels, so the LS-SVM for any labels l is these columns times l.
    """

    gamma: float
    alphas: np.ndarray  # (n, training classes)
    intercepts: np.ndarray  # (training classes,)
    folded: np.ndarray  # (training classes, ...)


def solve(kernel: Kernel, x: np.ndarray, rows: np.ndarray, gamma: float | None, feedback: Feedback) -> Solution:
    """Train on samples x (n, size) of the training classes `rows` (n,), by the dual or the primal system."""
    count, size = x.shape
    feature_count = kernel.feature_count(size)
    if gamma is None:
        # K + n / gamma is singular where gamma meets a negative eigenvalue of K / n, as it can for heavy tails.
        gamma = 1 / max(1, _STABILITY_MARGIN * kernel.indefiniteness(x))
    labels, weights = np.eye(rows.max() + 1)[rows], np.full(count, gamma / count)

    def batches(products_per_row: int, start: float, end: float) -> Iterator[slice]:
        step = int(np.clip(_BATCH_PRODUCTS / products_per_row, 1, _BATCH_ROWS))
        for first in range(0, count, step):
            feedback.advance(start + (end - start) * first / count)
            yield slice(first, first + step)

    if count < feature_count:
        gram = np.vstack([kernel.matrix(x[part], x) for part in batches(count * size, 0, 0.5)])
        alphas, intercepts = solve_dual(gram, labels, weights)
    else:
        mapped = ((kernel.features(x[part]), labels[part], weights[part]) for part in batches(feature_count**2, 0, 0.8))
        coefficients, intercepts = solve_primal(mapped, kernel.penalty(size))
        fitted = np.vstack([kernel.features(x[part]) @ coefficients for part in batches(feature_count**2, 0.8, 0.9)])
        alphas = weights[:, None] * (labels - fitted - intercepts)
    folded = sum(kernel.fold(x[part], alphas[part]) for part in batches(labels.shape[1] * size**2, 0.9, 1))
    return Solution(gamma, alphas, intercepts, np.asarray(folded))
