"""Scattering mechanisms of mean matrices, in closed form: Cloude and Pottier's (1997), and Freeman and Durden's (1998).

Each function takes the planes of one matrix per pixel, in the order that modes.py describes, and gives three bands.
"""

from __future__ import annotations

import numpy as np

_TINY = 1e-30
_ROUNDING = 1e-6  # of the span: eigenvalues that are closer than this are equal, as far as float32 data can tell


def quad_entropy_anisotropy_alpha(t3: np.ndarray) -> np.ndarray:
    """H and A from 0 to 1, and the mean alpha angle in degrees."""
    scale = 1 / np.maximum(t3[:3].sum(0, dtype=float), _TINY)
    t11, t22, t33, re12, im12, re13, im13, re23, im23 = t3 * scale
    abs12, abs13, abs23 = re12**2 + im12**2, re13**2 + im13**2, re23**2 + im23**2

    # The trigonometric solution of the characteristic cubic, for the matrix less its mean eigenvalue of 1/3.
    d1, d2, d3 = t11 - 1 / 3, t22 - 1 / 3, t33 - 1 / 3
    radius = np.sqrt((d1**2 + d2**2 + d3**2) / 6 + (abs12 + abs13 + abs23) / 3) + _TINY
    loop = (re12 * re23 - im12 * im23) * re13 + (re12 * im23 + im12 * re23) * im13
    determinant = d1 * d2 * d3 + 2 * loop - d1 * abs23 - d2 * abs13 - d3 * abs12
    cosine = np.cos(np.arccos(np.clip(determinant / (2 * radius * radius * radius), -1, 1)) / 3)
    largest = 1 / 3 + 2 * radius * cosine
    half_gap = radius * np.sqrt(3 - 3 * cosine**2)
    middle, smallest = (1 - largest) / 2 + half_gap, (1 - largest) / 2 - half_gap

    def first_component(eigenvalue: np.ndarray, gap: np.ndarray) -> np.ndarray:
        """|u_1|^2 of an outer eigenvector, from the minor of T11 (the eigenvector-eigenvalue identity)."""
        minor = (eigenvalue - t22) * (eigenvalue - t33) - abs23
        return np.clip(minor / np.maximum(gap * (largest - smallest), _ROUNDING**2), 0, 1)

    # The three sum to one. Of two equal eigenvalues the eigenvectors are arbitrary, so the third one's prevails.
    upper_gap, lower_gap = largest - middle, 2 * half_gap
    first, third = first_component(largest, upper_gap), first_component(smallest, lower_gap)
    first = np.where(upper_gap < lower_gap, np.minimum(first, 1 - third), first)
    third = np.minimum(third, 1 - first)
    components = np.array([first, np.maximum(1 - first - third, 0), third], np.float32)

    shares = np.maximum(np.array([largest, middle, smallest], np.float32), 0)  # resampling can leave one negative
    shares /= shares.sum(0)
    minor_shares = shares[1] + shares[2]
    anisotropy = (shares[1] - shares[2]) / np.maximum(minor_shares, _ROUNDING) * (minor_shares > _ROUNDING)
    return np.stack([_entropy(shares), anisotropy, _mean_alpha(shares, components)])


def dual_entropy_anisotropy_alpha(c2: np.ndarray) -> np.ndarray:
    """The same for a 2 x 2 matrix. Its anisotropy compares its only two eigenvalues."""
    first, second, real, imaginary = c2 / np.maximum(c2[:2].sum(0, dtype=float), _TINY)
    gap = np.sqrt((first - second) ** 2 + 4 * (real**2 + imaginary**2))
    tilt, anisotropy = (first - second) / np.maximum(gap, _TINY), np.minimum(gap, 1)
    shares, components = (np.array([1 + x, 1 - x], np.float32).clip(0, 2) / 2 for x in (anisotropy, tilt))
    return np.stack([_entropy(shares), anisotropy.astype(np.float32), _mean_alpha(shares, components)])


def freeman_durden(t3: np.ndarray) -> np.ndarray:
    """The powers of double bounce, volume and surface scattering. None is negative, and they sum to the span."""
    span = t3[:3].sum(0)
    t11, t22, t33, re12, im12 = t3[:5] / np.maximum(span, _TINY)
    # A cloud of random dipoles is diag(2, 1, 1), and it alone gives cross-polarised power.
    surface, double = t11 - 2 * t33, t22 - t33
    is_left = surface + double > 2 * np.abs(re12)  # some power is left in both HH and VV
    rest = np.minimum(surface + double, 1) * is_left
    # The weaker mechanism is taken to be ideal, so the stronger one explains all the correlation that is left.
    stronger = np.maximum(np.maximum(surface, double), _TINY)
    weaker = np.clip(np.minimum(surface, double) - (re12**2 + im12**2) / stronger, 0, rest)
    double_bounce = np.where(surface >= double, weaker, rest - weaker)
    return np.stack([double_bounce, 1 - rest, rest - double_bounce]) * span


def _entropy(shares: np.ndarray) -> np.ndarray:
    return np.clip((shares * np.log(np.maximum(shares, _TINY))).sum(0) / -float(np.log(len(shares))), 0, 1)


def _mean_alpha(shares: np.ndarray, components: np.ndarray) -> np.ndarray:
    return np.degrees((shares * np.arccos(np.sqrt(components))).sum(0))
