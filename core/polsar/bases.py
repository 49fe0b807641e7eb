"""Changes of polarimetric basis, as real linear maps on the planes that modes.py describes."""

from __future__ import annotations

from itertools import combinations
from math import isqrt

import numpy as np

from .modes import QUAD, Mode, reciprocal

ROOT2 = 2**0.5

# Each target vector, as a matrix that acts on the plain channels.
LEXICOGRAPHIC = np.diag([1, ROOT2, 1])  # on HH, HV, VV
PAULI = np.array([[1, 0, 1], [1, 0, -1], [0, 2, 0]]) / ROOT2  # on HH, HV, VV
PAULI_2 = np.array([[1, 1], [1, -1]]) / ROOT2  # on HH, VV
PAULI_4 = np.array([[1, 0, 0, 1], [1, 0, 0, -1], [0, 1, 1, 0], [0, 1j, -1j, 0]]) / ROOT2  # on HH, HV, VH, VV


def upper_pairs(size: int) -> list[tuple[int, int]]:
    """The elements above the diagonal, row by row."""
    return list(combinations(range(size), 2))


def to_planes(matrices: np.ndarray) -> np.ndarray:
    """Hermitian matrices (..., d, d) to real planes (d * d, ...)."""
    size = matrices.shape[-1]
    diagonal = [matrices[..., i, i].real for i in range(size)]
    upper = [matrices[..., i, j] for i, j in upper_pairs(size)]
    return np.stack(diagonal + [part for element in upper for part in (element.real, element.imag)])


def to_matrices(planes: np.ndarray) -> np.ndarray:
    """Real planes (d * d, ...) to Hermitian matrices (..., d, d)."""
    size = isqrt(len(planes))
    matrices = np.zeros((*planes.shape[1:], size, size), np.result_type(planes.dtype, np.complex64))
    for i in range(size):
        matrices[..., i, i] = planes[i]
    for (i, j), real, imaginary in zip(upper_pairs(size), planes[size::2], planes[size + 1 :: 2]):
        matrices[..., i, j] = real + 1j * imaginary
        matrices[..., j, i] = real - 1j * imaginary
    return matrices


def plane_map(change: np.ndarray) -> np.ndarray:
    """The real matrix that does to planes what `change @ M @ change^H` does to a matrix M."""
    units = to_matrices(np.eye(change.shape[1] ** 2))
    return to_planes(change @ units @ change.conj().T).round(14)  # so that what cancels is exactly 0


T3_TO_C3 = plane_map(LEXICOGRAPHIC @ np.linalg.inv(PAULI))


def mode_vector(mode: Mode) -> np.ndarray:
    """The target vector of the planes of `mode`, as a matrix that acts on its channels."""
    return PAULI if mode.coherent and mode.channels == QUAD else np.eye(mode.size)


def channel_map(stored: tuple[str, ...], wanted: tuple[str, ...]) -> np.ndarray:
    """The matrix that picks `wanted` from `stored`, and averages HV with VH."""
    matches = np.array([[reciprocal(have) == reciprocal(want) for have in stored] for want in wanted])
    return matches / matches.sum(axis=1, keepdims=True)


def mix(matrix: np.ndarray, planes: np.ndarray, out: np.ndarray) -> None:
    """Put `matrix @ planes` in `out`. Unlike BLAS, it skips zeros and rounds alike for every size of tile."""
    term = np.empty_like(out[0])
    for weights, total in zip(np.asarray(matrix, np.float32), out):
        first, *others = np.flatnonzero(weights)
        np.multiply(planes[first], weights[first], out=total)
        for index in others:
            total += np.multiply(planes[index], weights[index], out=term)


def outer_planes(real: np.ndarray, imaginary: np.ndarray, out: np.ndarray) -> None:
    """Put the planes of k k^H in `out`, or just its diagonal if that fills it. Both parts of k are (d, ...)."""
    size = len(real)
    term = np.empty_like(out[0])
    for i in range(size):
        np.multiply(real[i], real[i], out=out[i])
        out[i] += np.multiply(imaginary[i], imaginary[i], out=term)
    for (i, j), real_out, imaginary_out in zip(upper_pairs(size), out[size::2], out[size + 1 :: 2]):
        np.multiply(real[i], real[j], out=real_out)
        real_out += np.multiply(imaginary[i], imaginary[j], out=term)
        np.multiply(imaginary[i], real[j], out=imaginary_out)
        imaginary_out -= np.multiply(real[i], imaginary[j], out=term)
