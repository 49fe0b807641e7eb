"""Balanced accuracy on the suite, with and without the source, and how well the confidence is calibrated."""

from __future__ import annotations

import json
import subprocess
import sys
from pathlib import Path

import numpy as np

from .common import (
    SuiteTask,
    arguments,
    balanced,
    fit,
    on_reference,
    print_header,
    print_row,
    suite_folder,
    suite_tasks,
)


def score(task: SuiteTask, method: str, with_source: bool) -> tuple[float, np.ndarray]:
    """The accuracy, and for ten bins of confidence the class-balanced excess of confidence over correctness."""
    reference = task.labels("reference")
    truth = reference[reference > 0]
    codes, confidence, _ = on_reference(fit(task.inputs(with_source), method=method), task.target, reference)
    weights = 1 / (np.bincount(truth)[truth] * len(np.unique(truth)))
    excess = np.bincount(np.minimum(confidence * 10, 9).astype(int), weights * (confidence - (codes == truth)), 10)
    return balanced(codes, truth), excess


def best_peers(shared: Path, seeds: list[int], polygons: int, families: list[str]) -> np.ndarray:
    """For each family, the mean over the seeds of whichever peer was best on that seed."""
    best = []
    for folder in (suite_folder(shared, seed, polygons) for seed in seeds):
        if not (folder / "peers.json").exists():
            subprocess.run([sys.executable, shared / "suite" / "peers.py", folder], check=True, capture_output=True)
        peers = json.loads((folder / "peers.json").read_text()).values()
        best.append([max(peer[family] for peer in peers) for family in families])
    return np.mean(best, 0)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--polygons", type=int, default=1, help="target polygons per class")
    parser.add_argument("--methods", nargs="+", default=["lssvm"])
    parser.add_argument("--peers", action="store_true", help="also score the 22 peers, at 5 minutes a seed")
    options = parser.parse_args()
    tasks = suite_tasks(options.folder, options.seeds, options.polygons)
    families = list(dict.fromkeys(task.family for task in tasks))
    members = np.array([[task.family == family for task in tasks] for family in families])

    def row(name: str, values: np.ndarray, form: str = ".1f") -> None:
        print_row(name, *(format(value, form) for value in (*values, values.mean())))

    def by_family(values: np.ndarray) -> np.ndarray:
        return np.array([values[rows].mean(0) for rows in members])

    print_header("", *families, "mean")
    if options.peers:
        row("best peer", best_peers(options.folder, options.seeds, options.polygons, families))
    for method in options.methods:
        accuracies, excesses = map(np.array, zip(*(score(task, method, True) for task in tasks)))
        row(method, by_family(accuracies))
        if method == "lssvm":
            alone = np.array([score(task, method, False)[0] for task in tasks])
            row("without the source", by_family(alone))
            row("paired gain", by_family(accuracies - alone), "+.1f")
        errors = [*np.abs(by_family(excesses)).sum(1), np.abs(excesses.mean(0)).sum()]
        print_row(f"calibration error of {method} (last: pooled)", *(f"{error:.3f}" for error in errors))


if __name__ == "__main__":
    main()
