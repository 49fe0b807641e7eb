"""Read the XML headers of products."""

from __future__ import annotations

# ElementTree fetches no external entities, and a header is a local file that the user chose.
from xml.etree.ElementTree import Element, ParseError, fromstring  # nosec B405

import numpy as np

from ...errors import InputError
from ..files import read_bytes

__all__ = ["Element", "numbers", "parse_xml", "read_xml", "text"]


def read_xml(path: str) -> Element:
    return parse_xml(read_bytes(path), path)


def parse_xml(content: bytes, path: str) -> Element:
    try:
        return fromstring(content.lstrip())  # nosec B314
    except (ParseError, LookupError, ValueError) as error:  # the last two are about its encoding
        raise InputError(f"Cannot read {path} ({error}): download or save the product again.") from None


def text(parent: Element, name: str) -> str:
    """The text of the first element of this name, at any depth and in any namespace."""
    return parent.findtext(f".//{{*}}{name}", "").strip()


def numbers(parent: Element, name: str, path: str) -> np.ndarray:
    """The one or more numbers in the first element of this name."""
    try:
        found = np.array(text(parent, name).split(), float)
    except ValueError:
        found = np.zeros(0)
    if not (found.size and np.isfinite(found).all()):
        raise InputError(f"{path} has no usable numbers for {name}: download or save the product again.")
    return found
