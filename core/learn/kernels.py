"""Distances and k-means. The k-means is written here, as importing scipy's takes longer than all of its work."""

from __future__ import annotations

import numpy as np

from .blocks import matmul_blocks


def squared_distances(x: np.ndarray, z: np.ndarray) -> np.ndarray:
    """|x_i - z_j|^2 for rows x (n, p) and z (m, p)."""
    distances = x @ (-2 * z.T)
    distances += np.einsum("ij,ij->i", x, x)[:, None]
    distances += np.einsum("ij,ij->i", z, z)
    return np.maximum(distances, 0, out=distances)


def distance_blocks(blocks: np.ndarray, z: np.ndarray, scale: float, offset: float | np.ndarray) -> np.ndarray:
    """offset + scale |x - z_j|^2 as (b, m, n), in one float32 product, for features (b, p, n) and rows z (m, p)."""
    extended = np.empty((len(blocks), z.shape[1] + 2, blocks.shape[2]), np.float32)
    extended[:, :-2], extended[:, -1] = blocks, 1
    np.einsum("bpn,bpn->bn", blocks, blocks, out=extended[:, -2])
    # The margin outweighs the rounding of the sum, which could otherwise make a distance negative.
    terms = np.column_stack([-2 * z, np.full(len(z), 1 + 1e-6), (1 + 1e-6) * (z**2).sum(1) + offset / scale])
    return matmul_blocks(scale * terms, extended)


def group_sums(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """For each group, numbered from 0, the sum of its rows of `values`."""
    return np.column_stack([np.bincount(groups, column) for column in values.T])


def k_means(x: np.ndarray, count: int, rng: np.random.Generator, passes: int = 10) -> tuple[np.ndarray, np.ndarray]:
    """At most `count` centres of the rows x, and the share of the rows that each stands for."""
    if len(x) <= count:
        return x, np.full(len(x), 1 / len(x))
    centres = x[rng.choice(len(x), count, replace=False)]
    for _ in range(passes):
        nearest = squared_distances(x, centres).argmin(1)
        sizes = np.bincount(nearest)
        centres = group_sums(x, nearest)[sizes > 0] / sizes[sizes > 0, None]
    return centres, sizes[sizes > 0] / len(x)


def evenly_by_weight(weights: np.ndarray, count: int) -> np.ndarray:
    """Indices, each repeated in proportion to its weight."""
    totals = np.cumsum(weights, dtype=float)
    return np.searchsorted(totals, (np.arange(count) + 2**-0.5) / count * totals[-1])
