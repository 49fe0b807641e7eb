"""The forecast from four target samples per class, beside the true error, on the paper's simulated example."""

from __future__ import annotations

import argparse

import numpy as np

from .common import print_header, print_row
from .quadratic_toy import PAIRS, Toy, fit

ALPHAS = 0.5, 0.75, 1  # at 0.5 the two target classes are identical


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=40)
    draws = parser.parse_args().draws
    print_header("True error / forecast", *(f"alpha = {alpha}" for alpha in ALPHAS))
    for pair in PAIRS:
        cells = []
        for alpha in ALPHAS:
            toy, rng = Toy.of(pair, alpha), np.random.default_rng(0)
            new, truth = toy.test(rng, 1000)
            models = (fit("optimised", *toy.training(rng)) for _ in range(draws))
            runs = [(np.mean(model.predict(new) != truth), model.diagnostics_["forecast_error"]) for model in models]
            cells.append("{:.2f} / {:.2f}".format(*np.mean(runs, axis=0)))
        print_row(pair, *cells)


if __name__ == "__main__":
    main()
