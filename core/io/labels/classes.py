"""Class values as users type them, and the codes, names and colours that a map gives them."""

from __future__ import annotations

import colorsys
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from itertools import count
from typing import Any, NamedTuple, Union

MAX_CLASSES = 100
_LARGEST_CODE = 2**31 - 2
_PALETTE = (
    *("#a66bb0", "#e58e35", "#e9c857", "#4fb39a", "#e7298a", "#a6cee3", "#7a5230", "#fb9a99"),
    *("#66a61e", "#5a4fcf", "#999999", "#ffff99", "#8b0000", "#00585e", "#cab2d6", "#b2df8a"),
)
_USUAL_COLOURS = {
    **dict.fromkeys(("water", "sea", "lake", "river"), "#3f7fbf"),
    **dict.fromkeys(("forest", "trees", "woodland"), "#1f6b35"),
    **dict.fromkeys(("urban", "town", "buildings", "built-up"), "#c8372d"),
    **dict.fromkeys(("road", "roads"), "#3c3c3c"),
    **dict.fromkeys(("grass", "grassland", "pasture"), "#93c967"),
    **dict.fromkeys(("bare soil", "bare", "soil"), "#a98864"),
}

Key = Union[int, str]


class ClassStyle(NamedTuple):
    """How a layer's legend shows a class. Either part may be empty."""

    name: str = ""
    colour: str = ""  # #rrggbb


@dataclass(frozen=True)
class MapClass:
    key: Key
    code: int
    name: str
    colour: str


def class_key(value: Any) -> Key | None:
    """One form for all spellings of a class: 1, 1.0 and "1" agree, as do " Forest" and "forest". None is no class."""
    text = "" if value is None else unicodedata.normalize("NFC", " ".join(str(value).split()))
    if not text or (not isinstance(value, str) and text.lower() == "nan"):
        return None
    try:
        number = Decimal(text.replace("_", " "))  # Python alone reads 1_1 as eleven
        if number == number.to_integral_value() and abs(number) <= _LARGEST_CODE:
            return int(number)
    except (InvalidOperation, ArithmeticError):
        return text.casefold()
    return text.casefold()


def sorted_keys(keys: Iterable[Key]) -> list[Key]:
    return sorted(set(keys), key=lambda key: (isinstance(key, str), key))


def legend(keys: list[Key], styles: Mapping[Key, ClassStyle]) -> list[MapClass]:
    """Integer classes keep their codes, and text classes take the lowest free ones from 1."""
    free_codes = (code for code in count(1) if code not in keys)
    colours = {key: styles[key].colour for key in keys}
    free_colours = (colour for colour in map(_colour, count()) if colour not in colours.values())
    for key in keys:
        usual = _USUAL_COLOURS.get(styles[key].name.casefold())
        colours[key] = colours[key] or (usual if usual and usual not in colours.values() else next(free_colours))
    return [
        MapClass(key, key if isinstance(key, int) else next(free_codes), styles[key].name, colours[key]) for key in keys
    ]


def _colour(index: int) -> str:
    if index < len(_PALETTE):
        return _PALETTE[index]
    shades = colorsys.hsv_to_rgb(index * 0.618 % 1, 0.45 + 0.2 * (index % 3), 0.95 - 0.25 * (index % 2))
    return "#" + "".join(f"{round(255 * shade):02x}" for shade in shades)
