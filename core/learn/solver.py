"""The LS-SVM with an intercept: minimise |w|^2 + sum_i weight_i (label_i - w . phi(x_i) - b)^2.

Its dual and its primal are the same bordered system, which need not be positive definite.
"""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np


def solve_dual(gram: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The multipliers (n, k) and intercepts (k,) for a kernel matrix (n, n) and labels (n, k)."""
    return _solve_bordered(gram + np.diag(1 / weights), np.ones(len(gram)), 0.0, labels, np.zeros(labels.shape[1]))


def solve_primal(
    batches: Iterable[tuple[np.ndarray, np.ndarray, np.ndarray]], penalty: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients (m, k) and intercepts (k,) on a finite feature map, in time linear in the samples.

    Each batch is (features (n, m), labels (n, k), weights (n,)), and |w|^2 is coefficients' `penalty` coefficients.
    """
    sums: list = [penalty, 0.0, 0.0, 0.0, 0.0]
    for features, labels, weights in batches:
        root = np.sqrt(weights)[:, None]
        scaled = features * root
        terms = scaled.T @ scaled, weights @ features, weights.sum(), scaled.T @ (labels * root), weights @ labels
        sums = [total + term for total, term in zip(sums, terms)]
    return _solve_bordered(*sums)


def _solve_bordered(
    matrix: np.ndarray, border: np.ndarray, corner: float, right: np.ndarray, last: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    system = np.block([[matrix, border[:, None]], [border, corner]])
    solution = np.linalg.solve(system, np.vstack([right, last]))
    return solution[:-1], solution[-1]
