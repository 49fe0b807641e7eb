"""Simulated quad-pol scenes: three scattering mechanisms for each parcel of ground, seen by an imperfect radar."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..feedback import DEFAULT_FEEDBACK, Feedback
from ..parallel import map_in_order
from ..polsar.bases import LEXICOGRAPHIC, PAULI, outer_planes
from .landscape import FIRST_CROP, FOREST, Landscape


class Cover(NamedTuple):
    name: str
    decibels: tuple[float, float, float]  # of surface, double-bounce and volume scattering
    hh_over_vv: float  # of the surface
    later: tuple[float, float, float]  # what is added to `decibels` later in the season


# Between real acquisitions, each class moves by 1 to 3 dB of its own, besides what all have in common.
COVERS = (
    Cover("water", (-20, -38, -34), 0.55, (2.5, 0, 1)),
    Cover("forest", (-14, -13, -5), 0.9, (0, -0.5, 0.5)),
    Cover("town", (-12, -11, -12), 0.9, (0, -1.5, 0.5)),
    Cover("road", (-23, -27, -27), 0.9, (-1, 0, 0)),
    Cover("wheat", (-12, -14, -17), 1.0, (-2, 1, -0.5)),
    Cover("maize", (-12, -13, -11.5), 0.9, (-0.5, 2, 2)),
    Cover("grass", (-14.5, -21, -16), 0.8, (-1.5, -1, -1)),
    Cover("beet", (-10.5, -17, -12), 0.85, (1, -0.5, 2)),
    Cover("bare soil", (-12, -25, -21), 0.65, (2.5, 0.5, 0)),
    Cover("barley", (-16, -15, -19), 1.2, (-1, -1, -2)),
    Cover("potatoes", (-12, -19, -9), 0.8, (-1, 0, 1.5)),
    Cover("rapeseed", (-9, -12, -16), 0.7, (-1, 1, 2)),
    Cover("peas", (-8, -18, -15), 1.1, (0.5, -2, -1)),
    Cover("lucerne", (-17, -18, -13.5), 1.0, (-1, 0, 1)),
)
_FIELD_SPREAD = 1.2  # dB between the fields of one crop, in each mechanism
_VOLUME = np.array([[3, 0, 1], [0, 2, 0], [1, 0, 3]]) / 8  # the covariance of randomly turned dipoles
_TO_PAULI = PAULI @ np.linalg.inv(LEXICOGRAPHIC)
_STRIP = 256  # rows that one thread makes at a time
_PIECE = 128  # columns of a strip that fit the processor's cache


class Strip(NamedTuple):
    top: int
    values: np.ndarray  # (bands, rows, columns)
    cover: np.ndarray  # indices into COVERS


@dataclass(frozen=True)
class SimulatedScene:
    """A landscape of the first `classes` of COVERS, and the radar that sees it."""

    size: int
    seed: tuple[int, ...]
    classes: int = 9
    gains: tuple[complex, complex, complex] = (1, 1, 1)  # the calibration error of HH, HV and VV, as amplitudes
    later: bool = False  # in the season
    looks: int = 3
    noise_floor: float = -38  # dB in each channel
    blur: float = 0.2  # the amplitude of the radar's response one pixel away, beside one at its centre

    def cover(self) -> np.ndarray:
        """The true class of each pixel, as an index into COVERS."""
        columns, covers = np.arange(self.size), self._land.covers
        return np.vstack([covers[self._land.parcels(self._rows(top), columns)] for top in self._tops])

    def channels(self) -> Iterator[tuple[int, np.ndarray]]:
        """The top row and single-look HH, HV and VV (3, rows, columns) of each strip."""
        to_channels = np.linalg.inv(PAULI).astype(np.float32)
        for top in self._tops:
            pieces = [next(looks) for _, _, looks in self._pieces(top)]
            real, imaginary = np.einsum("ij,pjrc->pirc", to_channels, np.concatenate(pieces, axis=-1))
            yield top, (real + 1j * imaginary).astype(np.complex64)

    def coherency(self, threads: int | None = None, feedback: Feedback = DEFAULT_FEEDBACK) -> Iterator[Strip]:
        """Strips of T3 planes, averaged over the looks."""
        return map_in_order(self._coherency_strip, self._tops, threads, feedback)

    @property
    def _tops(self) -> range:
        return range(0, self.size, _STRIP)

    def _rows(self, top: int, margin: int = 0) -> np.ndarray:
        return np.arange(top - margin, min(top + _STRIP, self.size) + margin)

    @cached_property
    def _land(self) -> Landscape:
        return Landscape(self.size, self.classes - FIRST_CROP, np.random.default_rng(self.seed))

    @cached_property
    def _factors(self) -> np.ndarray:
        """The Cholesky factor L of each parcel's coherency matrix, as the rows L11, L22, L33, Re L21 and Im L21.

        The rest of L is zero, since HV is uncorrelated with HH and VV.
        """
        land, rng = self._land, np.random.default_rng([*self.seed, 0, 2])
        decibels = np.array([np.add(one.decibels, self.later * np.array(one.later)) for one in COVERS])[land.covers]
        decibels += (land.covers >= FIRST_CROP)[:, None] * rng.normal(0, _FIELD_SPREAD, decibels.shape)
        decibels[:, 1] += land.is_house * rng.uniform(6, 16, len(decibels))
        # Each mechanism's matrix for each cover, first as the covariance of HH, sqrt(2) HV and VV.
        vectors = 0.7 * np.array([[(one.hh_over_vv, 0, 1), (1.2, 0, -0.8)] for one in COVERS])
        shapes = np.array(
            [[np.outer(surface, surface), np.outer(double, double), _VOLUME] for surface, double in vectors]
        )
        seen = _TO_PAULI * np.array(self.gains, complex)
        matrices = np.einsum("nm,nmij->nij", 10 ** (decibels / 10), (seen @ shapes @ seen.conj().T)[land.covers])
        lower = np.linalg.cholesky(matrices + 10 ** (self.noise_floor / 10) * np.eye(3))
        return np.array([*np.einsum("nii->in", lower).real, lower[:, 1, 0].real, lower[:, 1, 0].imag], np.float32)

    def _coherency_strip(self, top: int) -> Strip:
        planes = np.zeros((9, len(self._rows(top)), self.size), np.float32)
        cover = np.empty(planes.shape[1:], np.uint8)
        for columns, piece_cover, looks in self._pieces(top):
            total, one_look = np.zeros((2, 9, *piece_cover.shape), np.float32)
            for real, imaginary in looks:
                outer_planes(real, imaginary, one_look)
                total += one_look
            planes[..., columns], cover[:, columns] = total / self.looks, piece_cover
        return Strip(top, planes, cover)

    def _pieces(self, top: int) -> Iterator[tuple[slice, np.ndarray, Iterator[np.ndarray]]]:
        """The columns, the cover and the looks of each piece of a strip."""
        rng = np.random.default_rng([*self.seed, top, 1])
        for left in range(0, self.size, _PIECE):
            right = min(left + _PIECE, self.size)
            columns = np.arange(left - 1, right + 1)  # the blur reaches one pixel beyond
            parcels = self._land.parcels(self._rows(top, 1), columns)
            cover = self._land.covers.take(parcels)
            factors = self._factors.take(parcels, axis=1)
            factors *= (10 ** ((0.5 - columns / self.size) / 20)).astype(np.float32)  # the far range is 1 dB darker
            canopy = np.ones(cover.shape, np.float32)
            canopy[cover == FOREST] = 10 ** (rng.normal(0, 1.4, np.count_nonzero(cover == FOREST)) / 20)
            yield slice(left, right), cover[1:-1, 1:-1], self._looks(factors * canopy, rng)

    def _looks(self, factors: np.ndarray, rng: np.random.Generator) -> Iterator[np.ndarray]:
        """Independent Pauli vectors (real and imaginary, 3, rows, columns), one pixel smaller all round than `factors`.

        The blur acts on the complex echoes, as a radar's does. So it correlates the speckle and also softens edges.
        """
        factors = factors / np.float32(1 + 2 * self.blur**2)  # so that the blur keeps the power
        for _ in range(self.looks):
            noise = _circular_noise((3, *factors.shape[1:]), rng)
            echoes, (real, imaginary) = noise * factors[:3], noise[:, 0]
            echoes[0, 1] += factors[3] * real - factors[4] * imaginary
            echoes[1, 1] += factors[3] * imaginary + factors[4] * real
            echoes = echoes[..., 1:-1, :] + self.blur * (echoes[..., :-2, :] + echoes[..., 2:, :])
            yield echoes[..., 1:-1] + self.blur * (echoes[..., :-2] + echoes[..., 2:])


def _circular_noise(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """The real and imaginary parts of Gaussian noise of unit power.

    An exponential power with a uniform phase is twice as quick to draw as two Gaussians.
    """
    chance, turn = rng.random((2, *shape), np.float32)
    phase = 2 * np.pi * turn
    return np.sqrt(-np.log(1 - chance)) * np.array([np.cos(phase), np.sin(phase)])
