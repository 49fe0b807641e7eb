"""Read and write XML with GDAL's parser, which resolves no external entities."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from .rasters.gdal_access import reading, required

_ELEMENT, _TEXT, _ATTRIBUTE = 0, 1, 2  # GDAL's CPLXMLNodeType


@dataclass
class Element:
    name: str
    text: str = ""
    attributes: dict[str, str] = field(default_factory=dict)
    children: list[Element] = field(default_factory=list)

    def find_all(self, name: str) -> Iterator[Element]:
        """The elements of this name at any depth, this one included."""
        if self.name == name:
            yield self
        for child in self.children:
            yield from child.find_all(name)

    def value(self, name: str) -> str:
        """The text of the first element of this name, if any."""
        return next((element.text.strip() for element in self.find_all(name)), "")

    def __str__(self) -> str:
        from osgeo import gdal

        return gdal.SerializeXMLTree(self._to_gdal())

    def _to_gdal(self) -> list[Any]:
        attributes = [[_ATTRIBUTE, key, [_TEXT, value]] for key, value in self.attributes.items()]
        text = [[_TEXT, self.text]] if self.text else []
        return [_ELEMENT, self.name, *attributes, *text, *(child._to_gdal() for child in self.children)]


def parse_xml(text: str, source: str) -> Element:
    with reading(source) as gdal:
        tree = required(gdal.ParseXMLString(text))
    return _from_gdal(tree)


def _from_gdal(node: list[Any]) -> Element:
    element = Element(node[1])
    for child in node[2:]:
        if child[0] == _ELEMENT:
            element.children.append(_from_gdal(child))
        elif child[0] == _TEXT:
            element.text += child[1]
        elif child[0] == _ATTRIBUTE:
            element.attributes[child[1]] = _from_gdal(child).text
    return element
