"""The Fredholm least-squares problem, which has a closed form for any fixed mixture of kernels."""

from __future__ import annotations

import numpy as np

from .mixture import base_kernels, discrepancy_penalty
from .operator import Operator


class FredholmProblem:
    """J(d) = min over f of the mean over classes of beta |f|^2 + sum_i w_i ((K_P f)(x_i) - Y_i)^2, + theta MMD^4.

    `domains` pairs each operator with the labelled samples that it averages; `labels` (n, classes) and `weights`
    follow them in that order. With a single domain there is no MMD.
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
        from scipy.linalg import block_diag

        self.beta, self.theta = beta, theta
        masses = [operator.masses for operator, _ in domains]
        kernels = base_kernels(np.vstack([operator.anchors for operator, _ in domains]), widths)
        # At unit variance, a nearly constant kernel cannot make any two domains look alike.
        pooled = np.concatenate(masses) / len(masses)
        self.variances = np.maximum(1 - kernels @ pooled @ pooled, 1e-12)
        self.kernels = kernels / self.variances[:, None, None]
        contrast = np.r_[masses[0], -masses[1]] if len(masses) == 2 else 0 * pooled
        self.discrepancies = np.maximum(self.kernels @ contrast @ contrast, 0)

        # After a QR step the cost of an iteration no longer depends on the number of labels.
        roots = np.sqrt(weights)[:, None]
        targets = np.split(roots * labels, [len(domains[0][1])])
        scales = np.split(roots, [len(domains[0][1])])
        factors = [np.linalg.qr(scale * operator.rows(x)) for (operator, x), scale in zip(domains, scales)]
        self.rows = block_diag(*(triangle for _, triangle in factors))
        self.labels = np.vstack([basis.T @ target for (basis, _), target in zip(factors, targets)])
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
