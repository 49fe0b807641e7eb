"""What the name of a band or a file says that it holds."""

from __future__ import annotations

import re
from typing import NamedTuple

from ...polsar.modes import CHANNELS

_CHANNEL = "|".join(CHANNELS).lower()
_MATRIX = re.compile(r"(?<![a-z0-9])([tcsi])([1-6])([1-6])(?![a-z0-9])")
_TERM = re.compile(rf"(?<![a-z])({_CHANNEL})({_CHANNEL})(?![a-z])")
_SINGLE = re.compile(rf"(?<![a-z])({_CHANNEL}|[rl]c[hv])(?![a-z])")
_SINCLAIR = {"11": "HH", "12": "HV", "21": "VH", "22": "VV"}
_PARTS = {"real": "real", "re": "real", "i": "real", "imag": "imag", "imaginary": "imag", "im": "imag", "q": "imag"}
# Where a product has a channel in several forms, the first of these is read.
QUANTITIES = {
    **dict.fromkeys(("sigma0", "gamma0", "beta0", "intensity", "power", "pwr"), "power"),
    **dict.fromkeys(("amplitude", "amp", "magnitude"), "amplitude"),
}
_DERIVED = re.compile(
    r"coh|coherence|phase|pha|ifg|ratio|mask|angle|noise|nesz|glcm\w*|contrast|dissimilarity|homogeneity|asm|energy"
    r"|entropy|variance|std|texture"
)
_STACK_ROLE = re.compile(r"mst|slv\d*|sec\d+")  # SNAP numbers these by band, not by date
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")


class Label(NamedTuple):
    family: str  # "T" or "C" (matrices), "terms" (HHHH, HHHV, ...), "S2" (complex channels) or "intensity"
    element: tuple[str, ...]  # row and column, or a channel
    part: str = ""  # "real", "imag", or "" for a whole value
    member: str = ""  # the rest of the name, which tells the dates of a stack apart
    quantity: str = ""  # a key of QUANTITIES
    decibels: bool = False

    @property
    def name(self) -> str:
        """The usual spelling, which `parse_name` reads back."""
        element = (self.family if self.family in ("T", "C") else "") + "".join(self.element)
        words = self.quantity.capitalize(), element, self.part, self.member, "db" * self.decibels
        return "_".join(filter(None, words))


def parse_name(name: str, is_complex: bool = False) -> Label | None:
    """Read names such as T12_real, c11.bin, s21, HHHV, q_IW1_VV or Sigma0_VH_slv2_13Jan2020_db."""
    folder, text = re.split(r"[\\/](?=[^\\/]*\.\w+$)|^(?!.*[\\/].*\.\w+$)", name.strip().lower(), maxsplit=1)
    text = re.sub(r"\.(bin|img|tiff?)\b", "", text)
    found = _find_element(text)
    if found is None:
        return None
    family, element, match = found
    words = re.findall(r"[^\W_]+", f"{text[: match.start()]} {text[match.end() :]}")
    if any(_DERIVED.fullmatch(word) for word in words):
        return None
    part = "" if is_complex else next((_PARTS[word] for word in words if word in _PARTS), "")
    quantity = next((word for word in QUANTITIES if word in words), "")
    if family == "S2" and not (is_complex or part):
        family = "intensity"
    if family == "intensity":
        quantity = quantity or ("intensity" if match[0][0] == "i" else "")
        spent = {"db", *QUANTITIES}
    elif family != "S2" and element[0] != element[1] and not (is_complex or part):
        return None  # a modulus or a phase
    else:
        quantity, spent = "", set(_PARTS) if part else set()
    rest = [word for word in words if word not in spent and not _STACK_ROLE.fullmatch(word)]
    member = "_".join(re.findall(r"[^\W_]+", folder)[-2:] + rest)
    return Label(family, element, part, member, quantity, family == "intensity" and "db" in words)


def _find_element(text: str) -> tuple[str, tuple[str, ...], re.Match[str]] | None:
    for match in _MATRIX.finditer(text):
        letter, row, column = match.groups()
        if letter in "tc" and row <= column:
            return letter.upper(), (row, column), match
        if letter in "si" and row + column in _SINCLAIR:
            return "S2" if letter == "s" else "intensity", (_SINCLAIR[row + column],), match
    if term := _TERM.search(text):
        return "terms", (term[1].upper(), term[2].upper()), term
    singles = list(_SINGLE.finditer(text))
    if len(singles) == 1:  # two would be a ratio or a difference
        return "S2", (singles[0][0].upper().replace("C", ""),), singles[0]
    return None


def member_order(member: str) -> list[str]:
    """A key that sorts the members of a stack by date, or else naturally by name."""
    months = "|".join(_MONTHS)
    dated = re.sub(rf"(\d\d)({months})(\d{{4}})", r"\3_\2_\1", member)
    numbered = re.sub(
        rf"(?<![a-z])({months})(?:uary|ruary|ch|il|e|y|ust|tember|ober|ember)?(?![a-z])",
        lambda match: str(_MONTHS.index(match[1]) + 1),
        dated,
    )
    return [word.zfill(20) if word.isdigit() else word for word in re.findall(r"\d+|[^\d_]+", numbered)]
