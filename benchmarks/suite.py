"""The mean F1 on a suite of tasks, what the source adds, and whether the confidence and the trust are true."""

from __future__ import annotations

import json
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np

from . import priors
from .common import (
    SuiteTask,
    accuracy,
    arguments,
    mapped,
    mean_f1,
    print_header,
    print_row,
    suite_folder,
    suite_tasks,
    trained,
)


class Result(NamedTuple):
    """All in percent."""

    f1: float
    gain: float  # over training without the source, if there are target polygons
    overconfidence: float
    trust: float


def score(task: SuiteTask, method: str) -> Result:
    reference, training = task.labels("reference"), trained(task.inputs(), method=method)
    truth, (codes, confidence, _) = reference[reference > 0], mapped(training, reference)
    f1, has_rival = mean_f1(codes, truth), method == "lssvm" and task.has_target_polygons
    alone = accuracy(task.inputs(False), reference, method=method) if has_rival else np.nan
    return Result(f1, f1 - alone, 100 * (np.nanmean(confidence) - np.mean(codes == truth)), 100 * training.model.trust)


def best_peers(shared: Path, seeds: list[int], polygons: int | None) -> dict[str, float]:
    """For each family, the mean over the seeds of whichever peer was best on that seed."""
    best = defaultdict(list)
    for folder in (suite_folder(shared, seed, polygons) for seed in seeds):
        if not (folder / "peers.json").exists():
            subprocess.run([sys.executable, shared / "suite" / "peers.py", folder], check=True, capture_output=True)
        peers = json.loads((folder / "peers.json").read_text()).values()
        for family in {family for peer in peers for family in peer}:
            best[family].append(max(peer.get(family, 0) for peer in peers))
    return {family: np.mean(values) for family, values in best.items()}


def print_table(title: str, results: list[tuple[SuiteTask, Result]], peers: dict[str, float]) -> None:
    families = defaultdict(list)
    for task, result in results:
        families[task.family].append(result)
    rows = {name: [peers.get(name, np.nan), *np.mean(runs, 0), np.min(runs, 0)[1]] for name, runs in families.items()}
    rows["mean"] = np.ma.masked_invalid(list(rows.values())).mean(0).filled(np.nan)
    print_header(title, "Best peer", "F1", "Gain from the source", "Overconfidence", "Trust", "Worst task's gain")
    for name, row in rows.items():
        forms = ".1f", ".1f", "+.1f", "+.0f", ".0f", "+.0f"
        print_row(name, *("" if np.isnan(value) else format(value, form) for value, form in zip(row, forms)))
    gains = np.array([result.gain for _, result in results])
    print(f"{np.sum(gains < -10)} of {np.isfinite(gains).sum()} tasks lose more than 10 to their source.")
    unchecked = np.array([result for task, result in results if not task.has_target_polygons]).reshape(-1, 4)
    misled = np.sum((unchecked[:, 3] > 90) & (unchecked[:, 0] < 65))
    print(f"{misled} of {len(unchecked)} tasks with no target polygon have a trust above 90 and an F1 below 65.")


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--real", action="store_true", help="the real pairs, in place of the constructed tasks")
    parser.add_argument("--left-out", action="store_true", help="set the constants for each kind of data without it")
    parser.add_argument("--polygons", type=int, default=1, help="target polygons per class of a constructed task")
    parser.add_argument("--methods", nargs="+", default=["lssvm"])
    parser.add_argument("--peers", action="store_true", help="also score the peers, at 10 minutes a seed")
    options = parser.parse_args()
    polygons = None if options.real else options.polygons
    tasks = suite_tasks(options.folder, options.seeds, polygons)
    peers = best_peers(options.folder, options.seeds, polygons) if options.peers else {}
    settings = priors.chosen_without_each_kind(options.folder) if options.left_out else {}
    for method in options.methods:
        results = []
        for task in tasks:
            with priors.changed(settings.get(priors.kind_of(task.family), {})):
                results.append((task, score(task, method)))
        print_table(method, results, peers)


if __name__ == "__main__":
    main()
