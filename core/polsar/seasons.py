"""Pair the dates of two stacks by their time of year. A day is counted from New Year of its stack's first date."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

MAX_GAP = 45  # days; a crop looks quite different after longer
_YEAR = 365.25


def shared_days(source: Sequence[int], target: Sequence[int]) -> tuple[int, ...]:
    """The target's days that have a partner of their own in the source. None if the stacks are not paired by date.

    A date of the source that stood for two would show no change between them, unlike anything in the target.
    """
    if not (source and target) or _pair_in_order(source, target):
        return ()
    gaps = _gaps(source, target)
    near = np.flatnonzero(gaps.min(1) <= MAX_GAP)
    partners = nearest_members(source, [target[index] for index in near])
    # Of the days that want the same partner, the nearest comes last and so keeps it.
    kept = {partner: index for index, partner in sorted(zip(near, partners), key=lambda pair: -gaps[pair])}
    return tuple(target[index] for index in sorted(kept.values()))


def nearest_members(days: Sequence[int], wanted: Sequence[int]) -> list[int]:
    """For each wanted day, the member that stands for it. None of them if some day has no partner."""
    if not (days and wanted):
        return []
    if _pair_in_order(days, wanted):
        return list(range(len(days)))
    gaps = _gaps(days, wanted)
    if gaps.min(1).max() > MAX_GAP:
        return []
    if max(days) - min(days) > _YEAR - MAX_GAP:  # a time of year comes twice, so prefer the same year of each stack
        gaps = np.where(gaps > MAX_GAP, np.inf, gaps + np.abs(np.subtract.outer(wanted, days)) / _YEAR * MAX_GAP / 3)
    nearest = gaps.argmin(1).tolist()
    return nearest if len(set(nearest)) >= min(len(wanted), 2) else []  # one date cannot show a change


def member_shares(days: Sequence[int], wanted: Sequence[int], nearest: Sequence[int]) -> np.ndarray:
    """How much each member counts for each wanted day, as (wanted, days).

    A day whose nearest member is nearer still to another day is interpolated between the members on either side of it.
    """
    shares = np.eye(len(days))[list(nearest)]
    ahead = _days_ahead(days, wanted)
    own = np.abs(ahead[np.arange(len(wanted)), list(nearest)])
    for index, member in enumerate(nearest):
        is_second_best = own[index] > own[np.equal(nearest, member)].min()
        other = (member - int(np.sign(ahead[index, member]))) % len(days)
        is_between = ahead[index, member] * ahead[index, other] < 0 and abs(ahead[index, other]) <= 2 * MAX_GAP
        if is_second_best and is_between:
            far = abs(ahead[index, other])
            shares[index, [member, other]] = np.array([far, own[index]]) / (far + own[index])
    return shares


def _pair_in_order(days: Sequence[int], wanted: Sequence[int]) -> bool:
    """Equally many dates that mostly miss each other are meant to match in order, as before and after two floods."""
    if len(days) != len(wanted):
        return False
    reach = min(np.median(np.diff(wanted)) / 2, MAX_GAP) if len(wanted) > 1 else -1
    return bool((_gaps(days, wanted).min(1) <= reach).mean() <= 0.5)


def _gaps(days: Sequence[int], wanted: Sequence[int]) -> np.ndarray:
    """Days (wanted, days) between the two times of year."""
    return np.abs(_days_ahead(days, wanted))


def _days_ahead(days: Sequence[int], wanted: Sequence[int]) -> np.ndarray:
    """How much later in the year each member is than each wanted day, as (wanted, days)."""
    return (_YEAR / 2 - np.subtract.outer(wanted, days)) % _YEAR - _YEAR / 2
