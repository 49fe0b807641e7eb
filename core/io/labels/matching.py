"""Find which classes of two layers are the same."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping

from .classes import ClassStyle, Key, class_key

Styles = Mapping[Key, ClassStyle]


def same_classes(classes: Styles, known: Styles) -> dict[Key, Key]:
    """The known class that each class is, where there is one: by its text value, else its name, else its number.

    Two rasters often number the same classes differently, so two named classes are never joined by their number.
    """
    name_counts = Counter(map(_name, known.values()))
    by_name: dict[Key, Key] = {
        name: key for key, style in known.items() if (name := _name(style)) and name_counts[name] == 1
    }
    by_name |= {key: key for key in known if isinstance(key, str)}
    matches: dict[Key, Key] = {}
    for key, style in classes.items():
        if key in known and (isinstance(key, str) or _name(style) == _name(known[key])):
            matches[key] = key
        elif found := [by_name[name] for name in (key, _name(style)) if name in by_name]:
            matches[key] = found[0]

    by_number: dict[int | None, Key] = {style.code: key for key, style in known.items() if style.code is not None}
    by_number |= {key: key for key in known if isinstance(key, int)}
    for key, style in classes.items():
        other = by_number.get(key if isinstance(key, int) else style.code) if key not in matches else None
        if other is not None and not named_differently(style, known[other]):
            matches[key] = other
    return matches


def doubtful_pairs(classes: Styles, known: Styles) -> list[Key]:
    """The numbers that both layers use under different names, if neither name has a partner.

    They may be one class in two languages, or two classes of two legends.
    """
    matches = same_classes(classes, known)
    unpaired = set(known) - set(matches.values())
    return [key for key in classes if isinstance(key, int) and key not in matches and key in unpaired]


def joined_keys(classes: Styles, known: Styles) -> dict[Key, Key]:
    """The key of each class among the known ones. A new class whose number means something else goes by its name."""
    matches = same_classes(classes, known)
    return {key: matches.get(key, _name(style) or key if key in known else key) for key, style in classes.items()}


def merged_style(first: ClassStyle, second: ClassStyle) -> ClassStyle:
    """The first style, with the second's for what it lacks."""
    name = first.name if _name(first) else second.name or first.name
    return ClassStyle(name, first.colour or second.colour, second.code if first.code is None else first.code)


def named_differently(first: ClassStyle, second: ClassStyle) -> bool:
    return bool(_name(first) and _name(second)) and _name(first) != _name(second)


def is_named(style: ClassStyle) -> bool:
    return bool(_name(style))


def _name(style: ClassStyle) -> str:
    """The name, in a form for comparing. A bare number is no name."""
    key = class_key(style.name)
    return key if isinstance(key, str) else ""
