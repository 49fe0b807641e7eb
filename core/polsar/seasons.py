"""Pair the dates of two stacks by their time of year. A day is counted from New Year of its stack's first date."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

MAX_GAP = 45  # days; a crop looks quite different after longer
_YEAR = 365.25


def shared_days(source: Sequence[int], target: Sequence[int]) -> tuple[int, ...]:
    """The target's days that the source can stand for. None of them if the stacks are not paired by time of year."""
    if not (source and target) or _pair_in_order(source, target):
        return ()
    near = tuple(day for day, gap in zip(target, _gaps(source, target).min(1)) if gap <= MAX_GAP)
    return near if len(near) >= min(len(target), 2) and nearest_members(source, near) else ()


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


def _pair_in_order(days: Sequence[int], wanted: Sequence[int]) -> bool:
    """Equally many dates that mostly miss each other are meant to match in order, as before and after two floods."""
    if len(days) != len(wanted):
        return False
    reach = min(np.median(np.diff(wanted)) / 2, MAX_GAP) if len(wanted) > 1 else -1
    return bool((_gaps(days, wanted).min(1) <= reach).mean() <= 0.5)


def _gaps(days: Sequence[int], wanted: Sequence[int]) -> np.ndarray:
    """Days (wanted, days) between the two times of year."""
    return np.abs((np.subtract.outer(wanted, days) + _YEAR / 2) % _YEAR - _YEAR / 2)
