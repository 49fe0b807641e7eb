"""Simulated quad-pol scenes: three scattering mechanisms for each cover, under correlated speckle."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..polsar.bases import LEXICOGRAPHIC, PAULI, outer_planes
from .landscape import FIRST_CROP, FOREST, Landscape, parcel_chance

# Name, the powers in dB of surface, double-bounce and volume scattering, and HH over VV for the surface.
COVERS = (
    ("water", -20, -38, -34, 0.55),
    ("forest", -14, -13, -5, 0.9),
    ("town", -12, -11, -12, 0.9),
    ("road", -23, -27, -27, 0.9),
    ("wheat", -12, -14, -17, 1.0),
    ("maize", -12, -13, -11.5, 0.9),
    ("grass", -14.5, -21, -16, 0.8),
    ("beet", -10.5, -17, -12, 0.85),
    ("bare soil", -12, -25, -21, 0.65),
    ("barley", -16, -15, -19, 1.2),
    ("potatoes", -12, -19, -9, 0.8),
    ("rapeseed", -9, -12, -16, 0.7),
    ("peas", -8, -18, -15, 1.1),
    ("lucerne", -17, -18, -13.5, 1.0),
)
_VOLUME = np.linalg.cholesky(np.array([[3, 0, 1], [0, 2, 0], [1, 0, 3]]) / 8)  # randomly turned dipoles
_STRIP = 256


@dataclass(frozen=True)
class SimulatedScene:
    """The first `classes` of COVERS. `gains` multiply HH, HV and VV, and `growth` adds dB to the crops' volume."""

    size: int
    seed: tuple[int, ...]
    classes: int = 9
    gains: tuple[complex, complex, complex] = (1, 1, 1)
    growth: float = 0

    def cover(self) -> np.ndarray:
        return np.vstack([cover.astype(np.uint8) for _, cover, _, _ in self._strips()])

    def channels(self) -> Iterator[tuple[int, np.ndarray]]:
        """The top row and single-look HH, HV and VV (3, rows, columns) of each strip."""
        for top, looks in self._looks(1):
            yield top, next(looks) / np.diag(LEXICOGRAPHIC).astype(np.float32)[:, None, None]

    def coherency(self, looks: int = 3) -> Iterator[tuple[int, np.ndarray]]:
        """The top row and T3 planes (9, rows, columns) of each strip."""
        to_pauli = (PAULI @ np.linalg.inv(LEXICOGRAPHIC)).astype(np.complex64)
        for top, vectors in self._looks(looks):
            planes = []
            for vector in vectors:
                pauli = np.tensordot(to_pauli, vector, 1)
                planes.append(np.empty((9, *pauli.shape[1:]), np.float32))
                outer_planes(pauli.real, pauli.imag, planes[-1])
            yield top, np.mean(planes, axis=0)

    def _strips(self) -> Iterator[tuple[int, np.ndarray, np.ndarray, np.ndarray]]:
        land = Landscape(self.size, self.classes - FIRST_CROP, np.random.default_rng(self.seed))
        for top in range(0, self.size, _STRIP):
            rows, columns = np.mgrid[top : min(top + _STRIP, self.size), : self.size]
            yield top, *land.at(rows, columns)

    def _looks(self, count: int) -> Iterator[tuple[int, Iterator[np.ndarray]]]:
        for top, cover, parcels, built in self._strips():
            rng = np.random.default_rng([*self.seed, top, 1])
            table = np.array([entry[1:] for entry in COVERS], float)
            powers, ratio = table[:, :3].T[:, cover], table[cover, 3].astype(np.float32)
            powers += (cover >= FIRST_CROP) * np.array([5 * parcel_chance(parcels, salt) - 2.5 for salt in range(3)])
            powers[1] += built * (6 + 10 * parcel_chance(parcels, 3))
            powers[2] += (cover >= FIRST_CROP) * self.growth + (cover == FOREST) * 2 * _speckle(cover.shape, rng).real
            powers += np.linspace(0.5, -0.5, self.size)  # the far range is darker
            yield top, self._vectors(count, (10 ** (powers / 20)).astype(np.float32), ratio, rng)

    def _vectors(
        self, count: int, amplitudes: np.ndarray, ratio: np.ndarray, rng: np.random.Generator
    ) -> Iterator[np.ndarray]:
        """Independent looks of HH, sqrt(2) HV and VV."""
        for _ in range(count):
            speckle = _speckle((5, *ratio.shape), rng)
            surface, double = amplitudes[:2] * speckle[:2] * 0.7
            vector = amplitudes[2] * np.tensordot(_VOLUME.astype(np.float32), speckle[2:], 1)
            vector[0] += ratio * surface + 1.2 * double
            vector[2] += surface - 0.8 * double
            yield vector * np.array(self.gains, np.complex64)[:, None, None]


def _speckle(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Circular Gaussian noise of unit power, correlated between neighbours as in an oversampled image."""
    noise = rng.standard_normal((*shape[:-2], shape[-2] + 2, 2 * shape[-1] + 4), np.float32).view(np.complex64)
    noise = noise[..., 1:-1, :] + 0.2 * (noise[..., :-2, :] + noise[..., 2:, :])
    return (noise[..., 1:-1] + 0.2 * (noise[..., :-2] + noise[..., 2:])) / (1.08 * 2**0.5)
