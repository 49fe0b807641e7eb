"""How backscatter falls with the incidence angle, estimated from a scene itself and with no labels.

In dB, each channel follows  level + slope * t + curve * t^2,  where t is the angle less the scene's median angle.
The fit uses differences between nearby blocks, and ignores pairs that straddle two land covers. So the covers may lie
anywhere: water in near range and land in far range do not pass for a trend. Water falls off faster than land or ice,
so the blocks are also grouped by their look, and a group whose slope clearly differs keeps its own.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

_USUAL_SLOPE, _SLOPE_SPREAD = -0.15, 0.25  # dB per degree, which decide where the swath is too narrow to tell
_CURVE_SPREAD = 0.01
_LANDSCAPE_DB = 0.7  # how much one land cover may change across a scene for reasons other than the angle
_LAGS = 1 / 24, 1 / 12, 1 / 6  # of the lattice, between the two blocks of a pair
_GROUPS, _ROUNDS = 8, 6
_CLEARLY = 3  # standard errors
_FINEST_DB = 0.2


@dataclass(frozen=True)
class AngleTrend:
    centre: float  # degrees
    curve: np.ndarray  # (channels,)
    slopes: np.ndarray  # (groups, channels)
    levels: np.ndarray  # (groups, channels), at the centre
    spreads: np.ndarray  # (groups,), in dB
    shares: np.ndarray  # (groups,)

    @property
    def depends_on_look(self) -> bool:
        return bool(np.ptp(self.slopes, axis=0).any())

    @property
    def mean_slopes(self) -> np.ndarray:
        return self.shares @ self.slopes

    def gains(self, angles: np.ndarray, reference: float, looks: np.ndarray | None = None) -> np.ndarray:
        """The dB (channels, ...) to add at `angles`. `looks` are the local dB, needed if `depends_on_look`."""
        shape = (-1,) + (1,) * angles.ndim
        offsets = angles - np.float32(self.centre)
        curve = self.curve.astype(np.float32).reshape(shape) * np.square(offsets)
        if looks is None:
            slopes = self.slopes[0].astype(np.float32).reshape(shape)
        else:
            weights = self.memberships(looks - curve, offsets)
            slopes = sum(weight * row.reshape(shape) for weight, row in zip(weights, self.slopes.astype(np.float32)))
        return slopes * (np.float32(reference) - angles) - curve

    def memberships(self, decibels: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        """The chance (groups, ...) of each group, as Student densities with 8 degrees of freedom about its line."""
        weights = np.empty((len(self.shares), *offsets.shape), np.float32)
        for out, slopes, levels, spread, share in zip(weights, self.slopes, self.levels, self.spreads, self.shares):
            lines = zip(decibels, levels.tolist(), slopes.tolist())
            distances = sum(np.square(values - level - slope * offsets) for values, level, slope in lines)
            density = (1 + distances / float(8 * spread**2)) ** (-4 - len(decibels) / 2)
            out[...] = density * float(share / spread ** len(decibels)) + 1e-30
        return weights / weights.sum(0)


class _Pairs(NamedTuple):
    first: np.ndarray  # numbers of blocks
    second: np.ndarray


def fit_trend(decibels: np.ndarray, angles: np.ndarray) -> AngleTrend:
    """From a lattice of blocks: dB (channels, rows, columns) and degrees (rows, columns), with NaN for no data."""
    known = np.isfinite(angles) & np.isfinite(decibels).all(0)
    numbers = np.where(known, np.cumsum(known).reshape(known.shape) - 1, -1)
    centre = float(np.median(angles[known]))
    values, offsets = decibels[:, known].T.astype(float), angles[known] - centre
    near, pairs = _pairs(numbers, _LAGS[:1]), _pairs(numbers, _LAGS)
    terms = np.column_stack([offsets, offsets**2])
    prior = np.outer([_USUAL_SLOPE, 0], np.ones(len(decibels)))
    spreads = np.array([_SLOPE_SPREAD, _CURVE_SPREAD])
    # Near pairs differ little whatever the slope, so they find it from afar.
    start, _ = _fit(values, terms, near, prior, spreads, prior)
    (slope, curve), _ = _fit(values, terms, pairs, prior, spreads, start)
    return _grouped(values - np.outer(offsets**2, curve), offsets, pairs, slope, centre, curve)


def _pairs(numbers: np.ndarray, lags: tuple[float, ...]) -> _Pairs:
    found = []
    for lattice in (numbers, numbers.T):
        for lag in {max(round(share * len(lattice)), 1) for share in lags}:
            found.append(np.stack([lattice[lag:].ravel(), lattice[:-lag].ravel()]))
    both = np.hstack(found)
    return _Pairs(*both[:, (both >= 0).all(0)])


def _fit(
    values: np.ndarray, terms: np.ndarray, pairs: _Pairs, prior: np.ndarray, spreads: np.ndarray, start: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients (terms, channels) that best explain the pairs' differences, and each term's standard error."""
    steps, design = values[pairs.first] - values[pairs.second], terms[pairs.first] - terms[pairs.second]
    telling = np.abs(design[:, 0]) > 0.3 * np.abs(design[:, 0]).mean() if len(design) else np.zeros(0, bool)
    steps, design = steps[telling], design[telling]
    if len(steps) < 30:
        return prior, spreads
    fitted = start
    for _ in range(12):
        squares = np.square(steps - design @ fitted).mean(1)
        scale = max(4 * np.percentile(squares, 30), _FINEST_DB**2)  # most pairs may straddle an edge
        weights = (1 + squares / (2 * scale)) ** -3
        weighted = design.T * weights
        inverse = np.linalg.pinv(weighted @ design)
        fitted = prior + inverse @ weighted @ (steps - design @ prior)
    # Each block is in several pairs, and neighbouring blocks are alike, so only about one pair in 8 is new evidence.
    variances = 8 * np.diag(inverse @ (weighted * weights * squares) @ design @ inverse)
    reach = np.ptp(np.percentile(terms[pairs.first], (2, 98), axis=0), axis=0)
    variances = variances + (_LANDSCAPE_DB / np.maximum(reach, 1e-6)) ** 2
    trust = spreads**2 / (spreads**2 + variances)
    return prior + trust[:, None] * (fitted - prior), np.sqrt(variances)


def _grouped(
    values: np.ndarray, offsets: np.ndarray, pairs: _Pairs, slope: np.ndarray, centre: float, curve: np.ndarray
) -> AngleTrend:
    """Lines through groups of blocks, which begin as bands of brightness and then settle by the nearest line."""
    levelled = values - np.outer(offsets, slope)
    groups = np.argsort(np.argsort(levelled.sum(1))) * _GROUPS // len(values)
    both_ways = _Pairs(np.r_[pairs.first, pairs.second], np.r_[pairs.second, pairs.first])
    slopes = np.tile(slope, (_GROUPS, 1))
    levels, spreads = np.zeros_like(slopes), np.ones(_GROUPS)
    for round_ in range(_ROUNDS):
        for group in np.unique(groups):
            inside = groups == group
            own = _Pairs(*(side[inside[both_ways.first]] for side in both_ways))
            fitted, error = _fit(values, offsets[:, None], own, slope[None], np.ones(1), slopes[group, None])
            is_clear = np.abs(fitted[0] - slope).max() > _CLEARLY * error[0]
            slopes[group] = fitted[0] if is_clear or round_ < _ROUNDS - 2 else slope
            residuals = values[inside] - np.outer(offsets[inside], slopes[group])
            levels[group] = np.median(residuals, axis=0)
            spreads[group] = max(1.5 * np.median(np.abs(residuals - levels[group])), 2 * _FINEST_DB)
        shares = np.bincount(groups, minlength=_GROUPS) / len(groups)
        trend = AngleTrend(centre, curve, *(part[shares > 0] for part in (slopes, levels, spreads, shares)))
        groups = np.flatnonzero(shares)[trend.memberships(values.T, offsets).argmax(0)]
    return trend
