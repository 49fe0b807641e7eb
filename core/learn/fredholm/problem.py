"""The Fredholm least-squares problem, which has a closed form for any fixed mixture of kernels."""

from __future__ import annotations

import numpy as np

from .mixture import base_kernels, discrepancy_penalty
from .operator import Operator

_BATCH = 2048  # samples
_RANK_TOLERANCE = 1e-12


class FredholmProblem:
    """J(d) = min over f of the mean over classes of beta |f|^2 + sum_i w_i ((K_P f)(x_i) - Y_i)^2, + theta MMD^4.

    `domains` pairs each operator with the labelled samples that it averages; `labels` (n, classes) and `weights`
    follow them in that order. The MMD (maximum mean discrepancy) is the distance between the two domains in the
    mixed kernel. With a single domain it is zero.
    """

    def __init__(
        self,
        domains: list[tuple[Operator, np.ndarray]],
        labels: np.ndarray,
        weights: np.ndarray,
        widths: tuple[float, ...],
        beta: float,
        theta: float,
    ) -> None:
        self.beta, self.theta = beta, theta
        masses = [operator.masses for operator, _ in domains]
        kernels = base_kernels(np.vstack([operator.anchors for operator, _ in domains]), widths)
        # Kernels are scaled to unit variance. Otherwise a nearly constant one would make any two domains look alike.
        pooled = np.concatenate(masses) / len(masses)
        self.variances = np.maximum(1 - kernels @ pooled @ pooled, 1e-12)
        self.kernels = kernels / self.variances[:, None, None]
        contrast = np.r_[masses[0], -masses[1]] if len(masses) == 2 else 0 * pooled
        self.discrepancies = np.maximum(self.kernels @ contrast @ contrast, 0)

        cut = [len(domains[0][1])]
        rows, targets = zip(*map(_condensed, domains, np.split(labels, cut), np.split(weights, cut)))
        # Each domain's rows act on its own anchors only.
        columns = np.split(np.eye(len(pooled)), [len(masses[0])])
        self.rows = np.vstack([part @ own for part, own in zip(rows, columns)])
        self.labels = np.vstack(targets)
        self.unexplained = weights @ np.square(labels).sum(1) - np.square(self.labels).sum()
        self.grams = self.rows @ self.kernels @ self.rows.T

    def objective(self, mixture: np.ndarray) -> tuple[float, np.ndarray]:
        """J and its gradient."""
        alpha, count = self._multipliers(mixture), self.labels.shape[1]
        fit = (self.beta * np.vdot(self.labels, alpha) + self.unexplained) / count
        slopes = -self.beta / count * np.tensordot(self.grams, alpha @ alpha.T)
        penalty, penalty_slopes = discrepancy_penalty(self.discrepancies, mixture, self.theta)
        return fit + penalty, slopes + penalty_slopes

    def values(self, mixture: np.ndarray) -> np.ndarray:
        """The best f at all the anchors, as (m, classes)."""
        return np.tensordot(mixture, self.kernels, 1) @ (self.rows.T @ self._multipliers(mixture))

    def _multipliers(self, mixture: np.ndarray) -> np.ndarray:
        system = np.tensordot(mixture, self.grams, 1) + self.beta * np.eye(len(self.labels))
        return np.linalg.solve(system, self.labels)


def _condensed(
    domain: tuple[Operator, np.ndarray], labels: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Rows and labels, at most one for each anchor, whose squared loss is the domain's own less a constant.

    The cost of a step of the search then does not depend on the number of labelled samples.
    """
    operator, x = domain
    count = len(operator.anchors)
    normal, right = np.zeros((count, count)), np.zeros((count, labels.shape[1]))
    for start in range(0, len(x), _BATCH):
        batch = slice(start, start + _BATCH)
        roots = np.sqrt(weights[batch])[:, None]
        rows = roots * operator.rows(x[batch])
        normal += rows.T @ rows
        right += rows.T @ (roots * labels[batch])
    values, vectors = np.linalg.eigh(normal)
    kept = values > _RANK_TOLERANCE * values[-1]
    axes, lengths = vectors[:, kept].T, np.sqrt(values[kept, None])
    return lengths * axes, axes @ right / lengths
