"""The paper's kernel on simulated samples with p = 54: training, and the folded predictor against the direct sum.

Times are processor seconds, so run it with OPENBLAS_NUM_THREADS=1.
"""

from __future__ import annotations

import resource
import time
import timeit

import numpy as np

from polsar_transfer.core.feedback import Feedback
from polsar_transfer.core.learn.quadratic import QuadraticLSSVM
from polsar_transfer.core.learn.quadratic.exact import ExactLSSVM, estimate_tau, polynomial

P = 54


def samples(count: int, classes: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Samples, their classes, and whether they are the source's: all but 25 of each class."""
    rng = np.random.default_rng(0)
    y = np.arange(count) % classes
    x = rng.standard_normal((count, P))
    x *= rng.uniform(0.7, 1.3, (classes, P))[y]
    return x, y, np.arange(count) >= 25 * classes


def time_training(count: int, classes: int) -> None:
    data, checks = samples(count, classes), []

    def is_cancelled() -> bool:
        checks.append(time.process_time())
        return False

    is_cancelled()
    QuadraticLSSVM().fit(*data, feedback=Feedback(is_cancelled=is_cancelled))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024  # Linux counts kilobytes
    print(f"| {count:,} | {classes} | {checks[-1] - checks[0]:.1f} | {peak:.0f} | {np.diff(checks).max():.2f} |")


def time_scoring(classes: int) -> None:
    x, y, source = samples(2000, classes)
    model = QuadraticLSSVM().fit(x, y, source)
    labels = np.array(model.diagnostics_["labels"]["values"])[y + classes * ~source]
    scale = np.sqrt(2 / estimate_tau(x))
    direct = ExactLSSVM.train(polynomial(2), scale * x, labels, model.diagnostics_["gamma"])
    new = samples(65536, classes)[0]
    features, few = np.ascontiguousarray(new.T, np.float32), scale * new[:2048]

    folded_rate = len(new) / min(
        timeit.repeat(lambda: model.predictor_.scores(features), timer=time.process_time, number=1, repeat=5)
    )
    direct_rate = len(few) / min(
        timeit.repeat(lambda: direct.decision_function(few), timer=time.process_time, number=1, repeat=5)
    )
    expected = (direct.decision_function(few) - model.diagnostics_["thresholds"]) * model.diagnostics_["slopes"]
    expected -= expected.mean(1, keepdims=True)
    miss = np.abs(model.decision_function(new[: len(few)]) - expected).max() / expected.std()
    print(
        f"| {classes} | {folded_rate / 1e6:.2f} | {direct_rate / 1e6:.3f} | {folded_rate / direct_rate:.0f} |"
        f" {miss:.0e} |"
    )


def main() -> None:
    print("| Samples | Classes | Training, s | Peak memory so far, MB | Longest wait for a cancel, s |")
    print("|---|---|---|---|---|")
    for count, classes in (2000, 2), (50_000, 2), (50_000, 14):
        time_training(count, classes)
    print("\n| Classes | Folded, Mpx/s | Direct sum at n = 2,000, Mpx/s | Ratio | Largest difference / spread |")
    print("|---|---|---|---|---|")
    for classes in 2, 14:
        time_scoring(classes)


if __name__ == "__main__":
    main()
