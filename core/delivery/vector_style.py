"""The QGIS style of delivered polygons, for a layer or for the .qml beside a file."""

from __future__ import annotations

from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement  # nosec B405

from ..io.labels.classes import MapClass
from ..io.rasters.style_file import xml_text

_NO_CLASS = "#cccccc"


def polygon_style(classes: Sequence[MapClass]) -> Element:
    """Filled as the map is. Outlines would hide small patches."""
    return _categorised("code", [(str(entry.code), entry.name, _fill(entry.colour)) for entry in classes])


def parcel_style(classes: Sequence[MapClass], are_declared: bool) -> Element:
    """Filled by the predicted class, with a heavy outline where that is not the declared one."""
    fills = [(entry.name, entry.name, _fill(entry.colour, "#ffffff")) for entry in classes]
    if not are_declared:
        return _categorised("predicted", [*fills, ("", "not seen", _fill(_NO_CLASS, "#ffffff"))])
    style, renderer, symbols = _renderer("RuleRenderer", symbollevels="1")
    rules = [('"predicted" = ' + _literal(name), name, fill) for name, _, fill in fills]
    rules.append(('"predicted" IS NULL', "not seen", _fill(_NO_CLASS, "#ffffff")))
    marked = {"style": "no", "outline_color": "#000000", "outline_width": "0.6"}
    listed = SubElement(renderer, "rules", key="all")
    for number, (test, label, fill) in enumerate([*rules, ('NOT "agrees"', "not as declared", marked)]):
        SubElement(listed, "rule", key=str(number), symbol=str(number), filter=xml_text(test), label=xml_text(label))
        _add_symbol(symbols, number, fill, level=int(fill is marked))
    return style


def _categorised(field: str, categories: Sequence[tuple[str, str, dict[str, str]]]) -> Element:
    style, renderer, symbols = _renderer("categorizedSymbol", attr=field)
    listed = SubElement(renderer, "categories")
    for number, (value, label, fill) in enumerate(categories):
        SubElement(listed, "category", symbol=str(number), value=xml_text(value), label=xml_text(label), render="true")
        _add_symbol(symbols, number, fill)
    return style


def _renderer(kind: str, **settings: str) -> tuple[Element, Element, Element]:
    style = Element("qgis", version="3.22.0", styleCategories="Symbology")
    renderer = SubElement(style, "renderer-v2", {"type": kind, **settings})
    return style, renderer, SubElement(renderer, "symbols")


def _fill(colour: str, outline: str = "") -> dict[str, str]:
    return {"color": colour, "outline_color": outline or colour, "outline_width": "0.1"}


def _add_symbol(symbols: Element, number: int, properties: dict[str, str], level: int = 0) -> None:
    symbol = SubElement(symbols, "symbol", type="fill", name=str(number), alpha="1")
    layer = SubElement(symbol, "layer", {"class": "SimpleFill", "enabled": "1", "pass": str(level)})
    options = SubElement(layer, "Option", type="Map")
    for name, value in properties.items():
        SubElement(options, "Option", type="QString", name=name, value=value)


def _literal(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "''") + "'"
