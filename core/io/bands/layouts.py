"""Work out from names and parameters which band holds which element."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement, cycle
from typing import NamedTuple

import numpy as np

from ...errors import InputError
from ...polsar.bases import LEXICOGRAPHIC, PAULI, PAULI_2, PAULI_4, upper_pairs
from ...polsar.modes import ANONYMOUS, CHANNELS, QUAD, Mode, standard_channels
from .names import QUANTITIES, Label, member_order, parse_name
from .product import MASK_NAME, Band, Product

FOUR = ("HH", "HV", "VH", "VV")


class MatrixLayout(NamedTuple):
    channels: tuple[str, ...]
    vector: np.ndarray  # the target vector, as a matrix that acts on the channels


MATRICES = {
    "T3": MatrixLayout(QUAD, PAULI),
    "C3": MatrixLayout(QUAD, LEXICOGRAPHIC),
    "T4": MatrixLayout(FOUR, PAULI_4),
    "C4": MatrixLayout(FOUR, np.eye(4)),
    "C2": MatrixLayout(ANONYMOUS, np.eye(2)),
    "T2": MatrixLayout(("HH", "VV"), PAULI_2),
}
LAYOUTS = (*MATRICES, "S2", "intensity")
UNITS = ("power", "amplitude", "db")


class Plane(NamedTuple):
    """One real plane of the stored data."""

    band: Band
    label: Label
    imaginary: bool = False  # take the imaginary part of a complex band


@dataclass(frozen=True)
class Contents:
    """A product's bands, sorted out. Each member lists its planes in the order of modes.py, except that complex
    channels give all their real parts and then all their imaginary parts."""

    layout: str  # one of LAYOUTS, or "covariance" for terms such as HHHV
    channels: tuple[str, ...]  # as stored
    vector: np.ndarray
    members: tuple[tuple[Plane, ...], ...]

    @property
    def mode(self) -> Mode:
        return Mode(standard_channels(self.channels), self.layout != "intensity", len(self.members))

    @property
    def planes(self) -> list[Plane]:
        return [plane for member in self.members for plane in member]


Labelled = list[tuple[Label, Band]]
Member = dict[tuple[tuple[str, ...], str], tuple[Label, Band]]  # by element and part


def identify(product: Product, layout: str | None, channels: str | Sequence[str] | None, prefix: str) -> Contents:
    return _Identifier(product, layout, channels, prefix).contents()


def choice(value: str | None, allowed: Sequence[str], parameter: str) -> str:
    """One of `allowed`, whatever its case, or "" for nothing."""
    spelt = {"": "", **{name.lower(): name for name in allowed}}.get((value or "").strip().lower())
    if spelt is None:
        raise InputError(f"{parameter} cannot be '{value}': use one of {', '.join(allowed)}.")
    return spelt


def parse_channels(channels: str | Sequence[str] | None, parameter: str) -> tuple[str, ...]:
    text = channels if isinstance(channels, str) else " ".join(channels or ())
    words = text.translate(str.maketrans(",;/+", "    ")).split()
    names = tuple(choice(word, CHANNELS, parameter) for word in words)
    if names and (len(set(names)) < len(names) or len(standard_channels(names)) < 2):
        raise InputError(f"{parameter} cannot be '{text}': list two or more different channels, such as VV,VH.")
    return names


class _Identifier:
    def __init__(self, product: Product, layout: str | None, channels: str | Sequence[str] | None, prefix: str) -> None:
        self.name, self.prefix = product.name, prefix
        self.bands = [band for band in product.bands if band.name != MASK_NAME]
        self.layout = choice(layout, LAYOUTS, f"{prefix}LAYOUT")
        self.channels = parse_channels(channels, f"{prefix}CHANNELS")
        self.recorded_channels = parse_channels(product.channels, f"The channel list inside {product.name}")

    def contents(self) -> Contents:
        labelled = [(label, band) for band in self.bands if (label := parse_name(band.name, band.is_complex))]
        labelled = self._of_one_family(labelled or self._by_position())
        family = labelled[0][0].family
        elements = {label.element for label, _ in labelled}
        indices = sorted({index for element in elements for index in element})
        if {"HV", "VH"} <= set(indices):  # only quad-pol has both
            indices = sorted({*indices, *FOUR})
        if family in ("T", "C"):
            layout = f"{family}{max(indices[-1], '2')}"
            if layout not in MATRICES:
                raise InputError(f"{self.name} is a {layout} matrix: export each acquisition as T3 or C3.")
            channels, vector = MATRICES[layout]
            indices = list("1234"[: len(channels)])
            if len(channels) == 2:
                channels = self._given_pair() or channels
        else:
            coherent_terms = family == "terms" and any(row != column for row, column in elements)
            layout = "covariance" if coherent_terms else "S2" if family == "S2" else "intensity"
            if ("VH", "VV") not in elements and ("VV", "VH") in elements:
                indices.reverse()
            channels, vector = tuple(indices), np.eye(len(indices))
        members = self._members(labelled, family, slots(family, indices, layout != "intensity"))
        self._check(layout, channels)
        return Contents(layout, channels, vector, members)

    def _given_pair(self) -> tuple[str, ...]:
        pair = self.channels or self.recorded_channels
        return pair if len(pair) == 2 else ()

    def _check(self, layout: str, channels: tuple[str, ...]) -> None:
        standard = standard_channels(channels)
        if len(standard) != 2 and standard != QUAD:
            raise InputError(
                f"{self.name} holds only {'/'.join(channels)}, which is not a polarimetric set: "
                "give a dual-pol or quad-pol product, or the folder that holds a file for each of its channels."
            )
        if self.layout and self.layout != layout:
            raise InputError(f"The bands of {self.name} are named as {layout}: leave {self.prefix}LAYOUT unset.")
        if self.channels and (channels == ANONYMOUS or standard_channels(self.channels) != standard):
            raise InputError(
                f"{self.name} is {Mode(standard, layout != 'intensity')}, not {','.join(self.channels)}: "
                f"correct {self.prefix}CHANNELS or leave it unset."
            )

    def _of_one_family(self, labelled: Labelled) -> Labelled:
        families = {label.family for label, _ in labelled}
        asked = self.layout[0] if self.layout in MATRICES else self.layout
        # Intensities beside a matrix or complex channels were derived from them.
        candidates = families & {asked} or families - {"intensity"} or families
        if len(candidates) > 1:
            raise InputError(
                f"{self.name} mixes {' and '.join(sorted(candidates))} bands: "
                f"set {self.prefix}LAYOUT to the one to use."
            )
        return [(label, band) for label, band in labelled if label.family in candidates]

    def _by_position(self) -> Labelled:
        count = len(self.bands)
        is_complex = all(band.is_complex for band in self.bands)
        layout = self.layout or ("" if count != len(self.channels) else "S2" if is_complex else "intensity")
        if count < 2:
            raise InputError(
                f"{self.name} is not polarimetric: give a raster with bands such as T11, C11 or HH, "
                "or one such file of a product."
            )
        if not layout:
            raise InputError(
                f"{self.name} has no polarimetric band names such as T11, C11 or HH: choose a PolSAR raster, "
                f"or set {self.prefix}LAYOUT to what its {count} bands hold ({', '.join(LAYOUTS)})."
            )
        orders = self._band_orders(layout, is_complex)
        for order in orders:
            if count % len(order) == 0 and not (is_complex and layout == "intensity"):
                return list(zip(cycle(order), self.bands))
        raise InputError(
            f"The {count} {'complex' if is_complex else 'real'} bands of {self.name} do not make up {layout}: "
            f"correct {self.prefix}LAYOUT, or name the bands."
        )

    def _band_orders(self, layout: str, is_complex: bool) -> list[list[Label]]:
        """The ways in which unnamed bands are written: PolSARpro's and SNAP's, then OTB's."""
        parts = ("",) if is_complex or layout == "intensity" else ("real", "imag")
        if layout in MATRICES:
            elements = combinations_with_replacement("1234"[: int(layout[1])], 2)
            full = [Label(layout[0], element, part) for element in elements for part in parts]
            return [[label for label in full if label.part != "imag" or len(set(label.element)) == 2], full]
        channels = self.channels
        if not channels and layout == "S2" and is_complex:
            channels = {3: QUAD, 4: FOUR}.get(len(self.bands), ())
        if not channels:
            raise InputError(
                f"The bands of {self.name} do not name their channels: "
                f"set {self.prefix}CHANNELS to them in band order, such as VV,VH."
            )
        return [[Label(layout, (channel,), part) for channel in channels for part in parts]]

    def _members(
        self, labelled: Labelled, family: str, wanted: list[tuple[tuple[str, ...], str]]
    ) -> tuple[tuple[Plane, ...], ...]:
        groups = _group(labelled)
        members = []
        for (name, repeat), group in groups.items():
            planes = [_find_plane(group, *slot) for slot in wanted]
            missing = [Label(family, *slot, name).name for slot, plane in zip(wanted, planes) if plane is None]
            is_by_product = name and ("", 0) in groups and len(missing) * 2 >= len(wanted)  # such as T11_db
            if missing and not is_by_product:
                raise InputError(
                    f"{self.name} lacks {', '.join(missing)}{f' for member {repeat + 1} of its stack' * bool(repeat)}: "
                    "restore what is missing, or export the product again."
                )
            if not missing:
                members.append(tuple(plane for plane in planes if plane))
        return tuple(members)


def slots(family: str, indices: list[str], coherent: bool) -> list[tuple[tuple[str, ...], str]]:
    """The element and the part of each stored plane."""
    if family == "S2":
        return [((channel,), part) for part in ("real", "imag") for channel in indices]
    if family == "intensity":
        return [((channel,), "") for channel in indices]
    pairs = upper_pairs(len(indices)) if coherent else []
    upper = [((indices[i], indices[j]), part) for i, j in pairs for part in ("real", "imag")]
    return [*(((index, index), "") for index in indices), *upper]


def _find_plane(group: Member, element: tuple[str, ...], part: str) -> Plane | None:
    found = group.get((element, part or "real")) or group.get((element, ""))
    return found and Plane(found[1], found[0], part == "imag" and found[1].is_complex)


def _group(labelled: Labelled) -> dict[tuple[str, int], Member]:
    """Split bands into the members of a stack, by the rest of their names and then by repetition."""
    if len({(label.element, label.part) for label, _ in labelled}) == len(labelled):
        return {("", 0): {(label.element, label.part): (label, band) for label, band in labelled}}
    groups: dict[tuple[str, int], Member] = {}
    seen: Counter[Label] = Counter()
    preference = [*QUANTITIES, ""]
    for label, band in sorted(labelled, key=lambda pair: (pair[0].decibels, preference.index(pair[0].quantity))):
        groups.setdefault((label.member, seen[label]), {}).setdefault((label.element, label.part), (label, band))
        seen[label] += 1
    return dict(sorted(groups.items(), key=lambda item: (member_order(item[0][0]), item[0][1])))
