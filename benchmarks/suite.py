"""Accuracy on a suite of tasks, what the source adds, and whether the confidence and the stated interval are true."""

from __future__ import annotations

import json
import subprocess
import sys
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from polsar_transfer.core.polsar.modes import QUAD, Mode

from .common import (
    SuiteTask,
    accuracy,
    arguments,
    balanced,
    mapped,
    print_header,
    print_row,
    suite_folder,
    suite_tasks,
    trained,
)

HELD_OUT_FLOOD = "Spain"
SENTINEL_1 = Mode(("VV", "VH"), coherent=False)


class Result(NamedTuple):
    """All in percent."""

    accuracy: float
    gain: float  # over training without the source, if there are target polygons
    overconfidence: float
    covered: float  # whether the stated interval holds the accuracy
    width: float


def score(task: SuiteTask, method: str, alone_too: bool) -> Result:
    reference, training = task.labels("reference"), trained(task.inputs(), method=method)
    truth, (codes, confidence, _) = reference[reference > 0], mapped(training, reference)
    right, low, high = balanced(codes, truth), 100 * training.accuracy.low, 100 * training.accuracy.high
    sure = 100 * np.mean([np.nanmean(confidence[truth == code]) for code in np.unique(truth)])
    alone = accuracy(task.inputs(False), reference, method=method) if alone_too and task.has_target_polygons else np.nan
    return Result(right, right - alone, sure - right, 100 * (low <= right <= high), high - low)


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


def as_sentinel_1(task: SuiteTask) -> SuiteTask:
    return replace(task, source=task.source.reduced(SENTINEL_1), target=task.target.reduced(SENTINEL_1))


def print_table(title: str, results: list[tuple[SuiteTask, Result]], peers: dict[str, float]) -> None:
    families = defaultdict(list)
    for task, result in results:
        families[task.family].append(result)
    rows = {name: [peers.get(name, np.nan), *np.mean(runs, axis=0)] for name, runs in families.items()}
    rows["mean"] = np.ma.masked_invalid(list(rows.values())).mean(0).filled(np.nan)
    header = "Best peer", "Accuracy", "Gain from the source", "Confidence less accuracy", "Interval holds", "Its width"
    print_header(title, *header)
    for name, row in rows.items():
        forms = ".1f", ".1f", "+.1f", "+.1f", ".0f", ".0f"
        print_row(name, *("" if np.isnan(value) else format(value, form) for value, form in zip(row, forms)))


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--real", action="store_true", help="the real pairs, in place of the constructed tasks")
    parser.add_argument(
        "--dual-pol", action="store_true", help="only the quad-pol tasks, cut to the powers of VV and VH"
    )
    parser.add_argument("--polygons", type=int, default=1, help="target polygons per class of a constructed task")
    parser.add_argument("--methods", nargs="+", default=["lssvm"])
    parser.add_argument("--peers", action="store_true", help="also score the peers, at 10 minutes a seed")
    options = parser.parse_args()
    polygons = None if options.real else options.polygons
    tasks = suite_tasks(options.folder, options.seeds, polygons)
    if options.dual_pol:
        tasks = [as_sentinel_1(task) for task in tasks if task.target.mode.channels == QUAD]
    peers = best_peers(options.folder, options.seeds, polygons) if options.peers else {}
    for method in options.methods:
        results = [(task, score(task, method, alone_too=method == "lssvm")) for task in tasks]
        print_table(method, results, peers)
        if held_out := [
            (task, result) for task, result in results if HELD_OUT_FLOOD in task.source.name + task.target.name
        ]:
            print_table(f"{method}, to or from {HELD_OUT_FLOOD}", held_out, {})


if __name__ == "__main__":
    main()
