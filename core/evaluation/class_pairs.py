"""Pair the classes of a reference with those of a map. Names decide, and what is in doubt is refused."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping

from ..errors import InputError
from ..feedback import Feedback
from ..io.labels.classes import ClassStyle, Key, class_key, sorted_keys
from ..io.labels.matching import Styles, doubtful_pairs, is_named, joined_keys, merged_style, same_classes
from ..io.labels.renaming import Renaming, as_typed


def renamed_reference(
    reference: Styles, mapped: Styles, renaming: Renaming, feedback: Feedback
) -> dict[Key, tuple[Key, ClassStyle]]:
    """The class that CLASS_MAP makes of each reference class. Those that it drops are missing."""
    rows = {key: renaming.row_of(key, style) for key, style in reference.items()}
    renaming.check(set(rows.values()), [style.name for style in reference.values()], mapped, "reference", feedback)
    result = {key: (key, style) for key, style in reference.items() if rows[key] is None}
    for key, row in rows.items():
        if row is not None and (new := class_key(renaming.rows[row])) is not None:
            found = same_classes({new: ClassStyle(renaming.rows[row])}, mapped).get(new)
            result[key] = (new, ClassStyle(renaming.rows[row])) if found is None else (found, mapped[found])
    return result


def joint_classes(
    mapped: Styles, reference: Styles, overlaps: Mapping[tuple[Key, Key], float], settled: set[Key], feedback: Feedback
) -> tuple[dict[Key, ClassStyle], dict[Key, Key]]:
    """The classes of both together, in order, and which of them each of the map's is.

    `overlaps` are the pixels of each reference class in each mapped class. CLASS_MAP has spoken of the `settled` ones.
    """
    keys = joined_keys(mapped, reference)
    _refuse_doubts(mapped, reference, keys, overlaps, settled)
    if strangers := [style.name for key, style in reference.items() if key not in keys.values()]:
        feedback.warn(f"The map has none of these reference classes, so they count as errors: {', '.join(strangers)}.")
    styles = {
        **reference,
        **{keys[key]: merged_style(style, reference.get(keys[key], style)) for key, style in mapped.items()},
    }
    return {key: styles[key] for key in sorted_keys(styles)}, keys


def _refuse_doubts(
    mapped: Styles,
    reference: Styles,
    keys: dict[Key, Key],
    overlaps: Mapping[tuple[Key, Key], float],
    settled: set[Key],
) -> None:
    suggested = {own: other for (own, other), _ in reversed(Counter(overlaps).most_common())}
    partners = {key: own for own, key in keys.items() if key in reference}
    same_number = doubtful_pairs(reference, mapped)

    def is_in_doubt(key: Key) -> bool:
        if key not in partners:  # it may be an unpaired class of the map under another name
            return key in same_number or (key in suggested and suggested[key] not in partners.values())
        # The code of a text class is an accident of its map, so only the ground can confirm a bare code.
        is_by_accident = isinstance(partners[key], str) and not is_named(reference[key])
        return is_by_accident and suggested.get(key, partners[key]) != partners[key]

    if doubts := [key for key in reference if key not in settled and is_in_doubt(key)]:
        proposed = [key for key in reference if key in suggested and (key in doubts or not is_named(reference[key]))]
        pairs = as_typed([(reference[key].name, mapped[suggested[key]].name) for key in proposed])
        map_names = ", ".join(style.name for style in mapped.values())
        raise InputError(
            f"It is not clear which class of the map ({map_names}) is meant by "
            f"these of the reference: {', '.join(reference[key].name for key in doubts)}. Choose the matching field or "
            f"layer, or pair them in CLASS_MAP. Their overlap suggests CLASS_MAP={pairs}"
        )
