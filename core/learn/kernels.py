"""Distances, and the landmarks that stand in for many samples."""

from __future__ import annotations

import numpy as np


def squared_distances(x: np.ndarray, z: np.ndarray) -> np.ndarray:
    """|x_i - z_j|^2 for rows x (n, p) and z (m, p)."""
    distances = x @ (-2 * z.T)
    distances += np.einsum("ij,ij->i", x, x)[:, None]
    distances += np.einsum("ij,ij->i", z, z)
    return np.maximum(distances, 0, out=distances)


def k_means(x: np.ndarray, count: int, rng: np.random.Generator, passes: int = 10) -> tuple[np.ndarray, np.ndarray]:
    """At most `count` centres of the rows x, and the share of the rows that each stands for."""
    if len(x) <= count:
        return x, np.full(len(x), 1 / len(x))
    centres = x[rng.choice(len(x), count, replace=False)]
    for _ in range(passes):
        nearest = squared_distances(x, centres).argmin(1)
        sizes = np.bincount(nearest)
        sums = np.stack([np.bincount(nearest, column) for column in x.T], axis=1)
        centres = sums[sizes > 0] / sizes[sizes > 0, None]
    return centres, sizes[sizes > 0] / len(x)
