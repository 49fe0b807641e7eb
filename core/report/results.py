"""The reports of an assessment and of a comparison."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..evaluation.assess import Assessment
from ..evaluation.changes import Change, summary
from ..evaluation.compare import Comparison
from .page import Table, heading, page, paragraph, table, verdict
from .tables import class_table, confusion_table, ranking_table


def assessment_report(assessment: Assessment) -> str:
    confusion, estimate = assessment.confusion, assessment.estimate
    if not np.isfinite(assessment.hectares).all():
        areas = "The raster has no map grid, so its areas are unknown."
    elif estimate:
        areas = (
            "Adjusted areas correct the classified area for the map's errors. "
            f"Weighted by area, the overall accuracy is {estimate.accuracy:.1%}."
        )
    else:
        areas = "Mapped areas include the map's errors. Correcting them takes a random or stratified reference sample."
    return page(
        f"PolSAR Transfer: accuracy of {assessment.raster}",
        verdict(f"{confusion.summary}."),
        paragraph(
            f"{confusion.coverage:.1%} of the {confusion.counts.sum():,} reference pixels are classified; any others "
            "count as errors. The figures are fair only if the reference was not used in training."
        ),
        heading("Classes"),
        table(class_table(assessment)),
        paragraph(areas),
        heading("Confusion matrix"),
        paragraph("Pixels, with the reference's classes in rows and the map's in columns."),
        table(confusion_table(assessment.names, confusion), shaded=True),
    )


def changes_section(changes: Sequence[Change]) -> list[str]:
    """For the training report."""
    if not changes:
        return []
    total = sum(change.pixels for change in changes)
    rows = [
        (change.before, change.after if change.is_change else "unchanged", change.hectares, change.pixels / total)
        for change in sorted(changes, key=lambda change: not change.is_change)
    ]
    return [
        heading("Changes"),
        paragraph(
            f"{summary(changes)} An error in either map shows as a change, so check the small ones on the scenes."
        ),
        table(Table(["in the source", "in the target", "area (ha)", "share"], rows, ["", ",.1f", ".1%"])),
    ]


def comparison_report(comparison: Comparison) -> str:
    return page(
        "PolSAR Transfer: comparison of methods",
        verdict(f"The best method here is {comparison.best_method}."),
        paragraph(
            f"All were scored before smoothing, {comparison.protocol}. A gap of less than twice its standard error "
            "may be chance."
        ),
        table(ranking_table(comparison)),
    )
