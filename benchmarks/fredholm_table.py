"""TFMKL and its baselines on simulated moons. Each is tuned on 10 seeds, and scored on 50 others."""

from __future__ import annotations

from functools import partial

import numpy as np

from polsar_transfer import TFMKL, DTMKLf, FredST, SVMst

from .common import print_header, print_row, with_error
from .moons import moons_accuracy

AVERAGES = 2, 4, 8, 16
# The published accuracy, the estimator, and the values to try for each of its settings.
METHODS = {
    "SVM-st": (87.86, SVMst, {"width": (0.5, 1, 2, 4, 8, 16), "cost": (0.1, 1, 10, 100)}),
    "Fred-st": (
        90.95,
        partial(FredST, anchors=48),
        {"effective_anchors": AVERAGES, "width": (1, 2, 4, 8, 16), "beta": (1e-4, 1e-3, 1e-2, 0.1)},
    ),
    "DTMKL-f": (91.07, DTMKLf, {"cost": (0.1, 1, 10), "zeta": (0.1, 1, 10), "theta": (1, 1e2, 1e4)}),
    "TFMKL": (
        96.02,
        partial(TFMKL, anchors=48),
        {"effective_anchors": AVERAGES, "beta": (1e-3, 5e-3, 0.02, 0.1), "rho": (0.3, 0.5, 0.8), "theta": (0, 1, 100)},
    ),
}


def tuned(kind: type, grid: dict, dimensions: int) -> dict:
    """One pass of coordinate search from the defaults."""
    settings: dict = {}
    for name, values in grid.items():
        means = [
            np.mean([moons_accuracy(kind(**settings, **{name: v}), dimensions, s) for s in range(10)]) for v in values
        ]
        settings[name] = values[np.argmax(means)]
    return settings


def main() -> None:
    dimensions = 2, 30, 100
    print_header("Method", "Published", *(f"{size} dimensions" for size in dimensions))
    for name, (published, kind, grid) in METHODS.items():
        estimators = [kind(**tuned(kind, grid, size)) for size in dimensions]
        runs = [
            [moons_accuracy(one, size, seed) for seed in range(100, 150)] for one, size in zip(estimators, dimensions)
        ]
        print_row(name, str(published), *(with_error(scores, ".1f") for scores in runs))


if __name__ == "__main__":
    main()
