"""The tables that go into both pages and CSV files."""

from __future__ import annotations

import csv
import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..evaluation.accuracy import Confusion
from ..evaluation.assess import Assessment
from ..evaluation.compare import Comparison
from .page import Table


def write_csv(path: Path, table: Table) -> None:
    text = io.StringIO()
    csv.writer(text).writerows([_inert(value) for value in row] for row in (table.header, *table.rows))
    # Without the mark, Excel misreads any accent.
    path.write_bytes(text.getvalue().encode("ascii" if text.getvalue().isascii() else "utf-8-sig"))


def matrix(corner: str, rows: Sequence[str], columns: Sequence[str], values: np.ndarray, form: str) -> Table:
    return Table([corner, *columns], [[name, *row] for name, row in zip(rows, values.tolist())], [form] * len(columns))


def confusion_table(names: Sequence[str], confusion: Confusion) -> Table:
    return matrix("reference \\ map", names, [*names, "unclassified"], confusion.counts, ",")


def class_table(assessment: Assessment) -> Table:
    confusion, estimate, hectares = assessment.confusion, assessment.estimate, assessment.hectares
    columns = {
        "reference pixels": (confusion.counts.sum(1), ","),
        "producer's accuracy": (confusion.producers, ".1%"),
        "user's accuracy": (confusion.users, ".1%"),
        "F1": (confusion.f1, ".3f"),
        "mapped area (ha)": (hectares if np.isfinite(hectares).all() else hectares * np.nan, ",.1f"),
    }
    if estimate:
        columns["adjusted area (ha)"] = estimate.shares * hectares.sum(), ",.1f"
        columns["95% margin (ha)"] = estimate.margins * hectares.sum(), ",.1f"
    rows = list(zip(assessment.names, *(values.tolist() for values, _ in columns.values())))
    return Table(["class", *columns], rows, [form for _, form in columns.values()])


def ranking_table(comparison: Comparison) -> Table:
    best = comparison.entries[0].result
    rows = [
        (
            entry.name,
            rank,
            entry.result.balanced_accuracy,
            *entry.result.gain_over(best),
            entry.seconds,
            entry.description,
        )
        for rank, entry in enumerate(comparison.entries, 1)
    ]
    header = (
        "method",
        "rank",
        "balanced accuracy",
        "gap to best",
        "standard error of gap",
        "training seconds",
        "description",
    )
    return Table(header, rows, ["d", ".1%", "+.1%", ".1%", ".2f", ""])


def _inert(value: object) -> object:
    """A spreadsheet would run text that begins like a formula."""
    if isinstance(value, str):
        is_formula = value.startswith(("=", "+", "-", "@", "\t", "\r")) and not value.removeprefix("-").isdigit()
        return f"'{value}" if is_formula else value
    return value if value == value else ""
