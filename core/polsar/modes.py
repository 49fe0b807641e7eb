"""What a scene measures, and how its real planes are ordered.

Each member of a stack gives its diagonal powers first and then, if it is coherent, the real and the imaginary part
of each element above the diagonal, row by row. Coherent quad-pol is T3. All else is the plain covariance of
`channels`, with no sqrt(2).
"""

from __future__ import annotations

from dataclasses import dataclass

from ..errors import InputError

QUAD = ("HH", "HV", "VV")
ANONYMOUS = ("1", "2")  # a C2 matrix that does not say which channels it holds
CHANNELS = ("HH", "VV", "HV", "VH", "RH", "RV", "LH", "LV")  # dual-pol scenes are read in this order


@dataclass(frozen=True)
class Mode:
    channels: tuple[str, ...]
    coherent: bool = True  # False when there are intensities only
    members: int = 1  # dates or frequencies in a stack

    def __post_init__(self) -> None:
        object.__setattr__(self, "channels", tuple(self.channels))  # JSON gives a list

    @property
    def size(self) -> int:
        return len(self.channels)

    @property
    def planes_per_member(self) -> int:
        return self.size**2 if self.coherent else self.size

    @property
    def planes(self) -> int:
        return self.members * self.planes_per_member

    def __str__(self) -> str:
        names = "/".join(self.channels)
        if not self.coherent:
            text = f"{names} intensities"
        elif self.channels == ANONYMOUS:
            text = "dual-pol with unnamed channels"
        elif self.channels == QUAD:
            text = "quad-pol"
        else:
            text = f"{'compact' if names[0] in 'RL' else 'dual'}-pol {names}"
        return text if self.members == 1 else f"{text} in a stack of {self.members}"


def reciprocal(channel: str) -> str:
    """One name for HV and VH, which a monostatic radar measures alike."""
    return "HV" if channel == "VH" else channel


def standard_channels(channels: tuple[str, ...]) -> tuple[str, ...]:
    """The channels in the order in which they are read, with HV and VH merged."""
    if channels == ANONYMOUS:
        return channels
    distinct = {reciprocal(channel) for channel in channels}
    if distinct == set(QUAD):
        return QUAD
    if distinct == {"VV", "HV"}:
        return ("VV", "VH")
    return tuple(sorted(distinct, key=CHANNELS.index))


def shared_mode(source: Mode, target: Mode) -> Mode:
    """The richest mode to which both scenes can be reduced."""
    both = f"The source is {source} and the target is {target}"
    if source.members != target.members:
        raise InputError(f"{both}: give both the same number of dates or frequencies.")
    if (source.channels == ANONYMOUS) != (target.channels == ANONYMOUS):
        parameter = "SOURCE_CHANNELS" if source.channels == ANONYMOUS else "TARGET_CHANNELS"
        raise InputError(f"{both}: set {parameter} to the channels of C11 and C22, such as HH,HV or VH,VV.")
    in_target = {reciprocal(channel) for channel in target.channels}
    common = tuple(channel for channel in source.channels if reciprocal(channel) in in_target)
    if len(common) < 2:
        raise InputError(f"{both}: choose scenes that have at least two channels in common.")
    return Mode(standard_channels(common), source.coherent and target.coherent, source.members)
