"""Simulated two-moons data, in which the target is turned and shifted."""

from __future__ import annotations

import numpy as np

from polsar_transfer.core.learn.estimator import Estimator


def moons(count: int, dimensions: int, is_target: bool, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    y = np.arange(count) % 2
    points = (2 * y - 1) * (np.exp(1j * rng.uniform(0, np.pi, count)) - (0.5 + 0.25j))
    if is_target:
        points = points * np.exp(1j * np.pi / 6) + 0.3
    x = rng.normal(0, 0.2, (count, dimensions))
    x[:, :2] += np.c_[points.real, points.imag]
    return x, y


def moons_accuracy(estimator: Estimator, dimensions: int, seed: int) -> float:
    """With 100 source, 10 labelled target, 300 unlabelled and 1,000 test points."""
    rng = np.random.default_rng(seed)
    (xs, ys), (xt, yt), (unlabelled, _), (x, y) = (moons(n, dimensions, n != 100, rng) for n in (100, 10, 300, 1000))
    estimator.fit(np.r_[xs, xt], np.r_[ys, yt], np.arange(110) < 100, unlabelled=unlabelled)
    return 100 * float(np.mean(estimator.predict(x) == y))
