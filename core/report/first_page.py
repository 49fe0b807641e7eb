"""The page for the client, which prints on one sheet: the map, its areas, its accuracy and what it was made from."""

from __future__ import annotations

import re
from collections.abc import Sequence
from configparser import ConfigParser
from html import escape
from importlib import metadata
from math import isnan
from pathlib import Path

import numpy as np

from ..delivery.areas import MappedAreas, in_hectares
from ..evaluation.assess import Assessment
from ..feedback import Feedback
from ..io.bands.dates import When, dates_in
from ..io.labels.classes import class_key
from ..io.rasters.class_map import ClassMap
from ..io.rasters.grid import Grid
from ..scene.scene import Scene
from ..training.explain import NOT_MEASURED
from .map_figure import map_figure
from .page import heading, paragraph, swatch, verdict

_ROWS = 12  # of one table of the legend; two fit side by side, unless names are long or areas are corrected
_LISTED_DATES = 8
_LONGEST_FACT, _LONGEST_NAME, _SHORT_NAME = 240, 56, 20  # characters
Fact = tuple[str, str]


def first_page(
    class_map: ClassMap,
    areas: MappedAreas,
    facts: Sequence[Fact],
    feedback: Feedback,
    assessment: Assessment | None = None,
) -> str:
    """`facts` say what the map was made from. An `assessment` of this map adds its accuracy and corrected areas."""
    header, rows, note = _legend(areas, assessment)
    has_long_names = any(len(entry.name) > _SHORT_NAME for entry in areas.classes)
    room = 2 * _ROWS // (1 + has_long_names) // (1 + (len(header) > 3))
    sizes = np.pad(areas.sizes[0], (0, len(rows) - len(areas.classes)))
    shown = np.sort(np.argsort(-sizes, kind="stable")[:room]).tolist()
    others = [row for number, row in enumerate(rows) if number not in shown]
    if others:
        note += f" The {len(others)} smallest classes are on the next page."
    halves = np.array_split(shown, -(-len(shown) // _ROWS)) if shown else []
    listed = [*facts, ("CRS", _crs_name(class_map.grid)), ("Made with", f"PolSAR Transfer {plugin_version()}")]
    terms = (f"<dt>{escape(name)}</dt><dd>{escape(_short(text, _LONGEST_FACT))}</dd>" for name, text in listed)
    sheet = [
        map_figure(class_map, areas.classes, feedback),
        f'<div class="legend">{"".join(_table(header, [rows[number] for number in half]) for half in halves)}</div>',
        paragraph(note),
        verdict(_accuracy(assessment)),
        f"<dl>{''.join(terms)}</dl>",
    ]
    rest = heading("The smaller classes") + _table(header, others) if others else ""
    return f'<section class="sheet">{"".join(sheet)}</section>{rest}'


def scene_fact(scene: Scene) -> str:
    """Its date may be in the name of the product."""
    dates = scene.dates or [when for when in dates_in([scene.name]) if when.has_year and when.has_month]
    if len(dates) > _LISTED_DATES:
        when = f"{len(dates)} dates from {_spelt(dates[0])} to {_spelt(dates[-1])}"
    else:
        when = ", ".join(map(_spelt, dates)) or "date not recorded"
    return f"{scene.name}; {when}; {scene.description}"


def plugin_version() -> str:
    """A plugin has it in its folder, and a package that pip installed in its own records."""
    parser = ConfigParser(interpolation=None)
    if parser.read(Path(__file__).parents[2] / "metadata.txt", encoding="utf-8"):
        return parser["general"]["version"]
    return metadata.version("polsar-transfer")


def _legend(areas: MappedAreas, assessment: Assessment | None) -> tuple[list[str], list[list[str]], str]:
    """The headings, the cells as HTML, and what the figures mean."""
    header = ["class", "mapped area (ha)", "share"]
    rows = [
        [
            swatch(entry.colour) + escape(_short(name)),
            _hectares(hectares),
            "&ndash;" if share is None else f"{share:.1%}",
        ]
        for entry, (_, name, hectares, share) in zip(areas.classes, areas.rows())
    ]
    if isnan(areas.pixel_hectares):
        return header, rows, "The map has no map grid or no CRS, so its hectares are unknown."
    if not (assessment and assessment.estimate):
        return header, rows, "Mapped areas count the map's pixels, and so include its errors."
    estimate, total = assessment.estimate, assessment.sampled_hectares
    corrected = {
        class_key(name): (name, [_hectares(share * total), f"{_hectares(low * total)} to {_hectares(high * total)}"])
        for name, share, low, high in zip(assessment.names, estimate.shares, *estimate.areas)
    }
    for entry, row in zip(areas.classes, rows):
        row += corrected.pop(class_key(entry.name), ("", ["&ndash;"] * 2))[1]
    rows += [[escape(_short(name)), _hectares(0), "0.0%", *cells] for name, cells in corrected.values()]
    note = "Corrected areas allow for the errors that the check found in the map."
    return [*header, "corrected area (ha)", "95% interval"], rows, note


def _accuracy(assessment: Assessment | None) -> str:
    if assessment is None:
        return NOT_MEASURED
    if assessment.estimate:
        low, high = assessment.estimate.overall
        return (
            f"Measured accuracy: {assessment.confusion.overall:.1%} of the area is right (95% interval: {low:.1%} to "
            f"{high:.1%}), by a random sample of {assessment.estimate.units:,}."
        )
    return (
        f"The map agrees with {assessment.confusion.overall:.1%} of a reference. That is not a random sample, so the "
        "accuracy of the whole map may differ."
    )


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    head = "".join(f"<th>{name}</th>" for name in header)
    body = "".join(f"<tr><th>{name}</th>{''.join(f'<td>{c}</td>' for c in cells)}</tr>" for name, *cells in rows)
    return f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"


def _hectares(value: float | None) -> str:
    return "&ndash;" if value is None or isnan(value) else in_hectares(value)


def _spelt(when: When) -> str:
    """As in ISO 8601, so far as it is known."""
    return when.date.isoformat()[: 4 + 3 * when.has_month + 3 * when.has_day] if when.has_year else str(when)


def _crs_name(grid: Grid) -> str:
    """In WKT the name comes first, and the code of the whole last."""
    name = re.search(r'"([^"]*)"', grid.crs)
    if not (name and grid.is_georeferenced):
        return "None: the map has no place on the ground"
    code = re.search(r'(?:AUTHORITY|ID)\["(\w+)",\s*"?(\w+)"?\]\]\s*$', grid.crs)
    return name[1] + (f" ({code[1]}:{code[2]})" if code else "") + ", by control points" * grid.uses_gcps


def _short(text: str, longest: int = _LONGEST_NAME) -> str:
    return text if len(text) <= longest else text[: longest - 1] + "…"
