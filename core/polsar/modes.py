"""What a scene measures, and how its real planes are ordered.

Each member of a stack gives its diagonal powers first and then, if it is coherent, the real and the imaginary part
of each element above the diagonal, row by row. Coherent quad-pol is T3. All else is the plain covariance of
`channels`, with no sqrt(2).
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np

from ..errors import InputError
from .seasons import MAX_GAP, Calendar, are_opposite, member_shares, pair_in_order, shared_dates

QUAD = ("HH", "HV", "VV")
ANONYMOUS = ("1", "2")  # a C2 matrix that does not say which channels it holds
CHANNELS = ("HH", "VV", "HV", "VH", "RH", "RV", "LH", "LV")  # dual-pol scenes are read in this order


@dataclass(frozen=True)
class Mode:
    channels: tuple[str, ...]
    coherent: bool = True  # False when there are intensities only
    members: int = 1  # dates or frequencies in a stack
    days: tuple[int, ...] = field(default=(), compare=False)  # of each member, since New Year of the first; or none
    angle: float | None = field(default=None, compare=False)  # the incidence angle to which powers are normalised
    hours: tuple[float, ...] = field(default=(), compare=False)  # of each member, in local solar time; or none
    latitude: float | None = field(default=None, compare=False)  # of a stack, which says when its summer is

    def __post_init__(self) -> None:
        for name in ("channels", "days", "hours"):  # JSON gives lists
            object.__setattr__(self, name, tuple(getattr(self, name)))

    @property
    def calendar(self) -> Calendar:
        return Calendar(self.days, self.hours, self.latitude)

    def on(self, calendar: Calendar) -> Mode:
        """This mode with other dates."""
        days, hours, latitude = calendar
        return replace(self, members=len(days) or self.members, days=days, hours=hours, latitude=latitude)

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
    if channels == ANONYMOUS or len(channels) == 1:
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
    calendar = _shared_calendar(source, target, both)
    if (source.channels == ANONYMOUS) != (target.channels == ANONYMOUS):
        parameter = "SOURCE_CHANNELS" if source.channels == ANONYMOUS else "TARGET_CHANNELS"
        raise InputError(f"{both}: set {parameter} to the channels of C11 and C22, such as HH,HV or VH,VV.")
    in_target = {reciprocal(channel) for channel in target.channels}
    common = tuple(channel for channel in source.channels if reciprocal(channel) in in_target)
    if not common:
        raise InputError(f"{both}: choose scenes that have a channel in common.")
    coherent = source.coherent and target.coherent and len(common) > 1
    channels = target.channels if target.size == 1 else standard_channels(common)
    return Mode(channels, coherent, target.members).on(calendar)


def _shared_calendar(source: Mode, target: Mode, both: str) -> Calendar:
    calendars = source.calendar, target.calendar
    if pair_in_order(*calendars):
        if source.members == target.members:
            return target.calendar
        raise InputError(
            f"{both}. Put the dates in the band names, so that they can be paired, or give both equally many members."
        )
    if shared := shared_dates(*calendars):
        return target.calendar.at(shared)
    hemispheres = ", which is half a year apart in their two hemispheres" * are_opposite(*calendars)
    raise InputError(
        f"{both}. No two of their dates are within {MAX_GAP} days in the year: choose stacks of the same season"
        f"{hemispheres}. To pair equally many members in order, take the dates out of the band names."
    )


def date_shares(own: Mode, wanted: Mode) -> np.ndarray | None:
    """How much each member of a stack counts for each wanted one, as (wanted, own). None if they cannot be paired."""
    if not pair_in_order(own.calendar, wanted.calendar):
        return member_shares(own.calendar, wanted.calendar)
    return np.eye(own.members) if own.members == wanted.members else None
