"""The features of the quadratic method: every pixel of a window, side by side.

A tile (h, w), which includes a margin of half a window, gives float32 features (p, h - window + 1, w - window + 1).
They follow the pixels (or spatial frequencies) of the window in reading order. Tiles hold zeros where `valid` (h, w)
is false.
"""

from __future__ import annotations

import numpy as np

from ..errors import InputError
from .bases import mix, outer_planes
from .modes import Mode

MAX_SIZE = 1024  # the features of a 256 x 256 tile then take 270 MB
_STRIP_PIXELS = 16384  # spectra are made in strips of this size, which stay in the processor's cache


def vector_size(mode: Mode, window: int, single_look: bool) -> int:
    """The number of features p. A window that is too large for memory is refused."""
    return _checked_size(2 * mode.size * mode.members if single_look else mode.planes, window)


def single_look_vectors(channels: np.ndarray, valid: np.ndarray, window: int) -> np.ndarray:
    """The paper's vector for complex channels (d, h, w): each pixel gives its real and then its imaginary parts."""
    _checked_size(2 * len(channels), window)
    vectors = _side_by_side(np.concatenate([channels.real, channels.imag]).astype(np.float32, copy=False), window)
    if not valid.all():
        # A copy of another pixel would be perfectly correlated with it, so the valid ones make up the lost power.
        vectors *= np.sqrt(window**2 / _valid_count(_side_by_side(valid, window)))
    return vectors.reshape(window**2 * 2 * len(channels), *vectors.shape[2:])


def spectral_vectors(channels: np.ndarray, valid: np.ndarray, window: int, mode: Mode) -> np.ndarray:
    """For complex channels (members * d, h, w): one matrix k k^H for each spatial frequency of the window.

    k holds the channels' coefficients in the window's cosine transform. The matrices show both the polarimetry and how
    neighbours correlate, but not the absolute phase, which is arbitrary. They are laid out as in `multilook_vectors`.
    """
    size = vector_size(mode, window, single_look=False)
    height, width = valid.shape[0] - window + 1, valid.shape[1] - window + 1
    parts = np.array([channels.real, channels.imag], np.float32).reshape(2, mode.members, mode.size, *valid.shape)
    cosines = _cosine_basis(window)
    vectors = np.empty((window, window, mode.members, mode.planes_per_member, height, width), np.float32)
    step = max(_STRIP_PIXELS // width, 1)
    for top in range(0, height, step):
        strip = parts[..., top : top + step + window - 1, :]
        for across, outs in zip(_transformed(strip, cosines, -1), vectors[..., top : top + step, :].swapaxes(0, 1)):
            for (real, imaginary), out in zip(_transformed(across, cosines, -2), outs):
                outer_planes(real.swapaxes(0, 1), imaginary.swapaxes(0, 1), out.swapaxes(0, 1))
                out[:, mode.size :] *= np.float32(np.sqrt(2))
    if not valid.all():
        vectors *= window**2 / _valid_count(_side_by_side(valid, window))  # the valid pixels make up the lost power
    return vectors.reshape(size, height, width)


def multilook_vectors(planes: np.ndarray, valid: np.ndarray, window: int, mode: Mode) -> np.ndarray:
    """For planes (P, h, w): vectors whose dot product is the sum over the window of tr(C(x) C(z))."""
    size = vector_size(mode, window, single_look=False)
    # Each element above the diagonal stands for its conjugate too.
    weights = np.where(is_power(mode, 1), 1, np.sqrt(2)).astype(np.float32)
    vectors = _side_by_side(planes.astype(np.float32, copy=False) * weights[:, None, None], window)
    if not valid.all():
        present = _side_by_side(valid, window)
        np.copyto(vectors, sum(vectors) / _valid_count(present), where=~present[:, None])
    return vectors.reshape(size, *vectors.shape[2:])


def is_power(mode: Mode, window: int) -> np.ndarray:
    """Which features of `multilook_vectors` lie on the diagonal of a matrix."""
    return np.tile(np.arange(mode.planes_per_member) < mode.size, mode.members * window**2)


def _checked_size(per_pixel: int, window: int) -> int:
    if window < 1 or window % 2 == 0:
        raise InputError(f"A window of {window} pixels has no centre: use an odd size, such as 3.")
    if per_pixel * window**2 > MAX_SIZE:
        largest = (int((MAX_SIZE / per_pixel) ** 0.5) - 1) // 2 * 2 + 1
        cure = f"a window of at most {largest}" if largest > 0 else "fewer bands"
        raise InputError(
            f"A window of {window} gives {per_pixel * window**2} features per pixel, too many for memory: use {cure}."
        )
    return per_pixel * window**2


def _cosine_basis(window: int) -> np.ndarray:
    """The orthonormal discrete cosine transform, with one row for each frequency."""
    basis = np.cos(np.pi / window * np.outer(np.arange(window), np.arange(window) + 0.5)).round(14)
    return basis / np.linalg.norm(basis, axis=1, keepdims=True)


def _transformed(tile: np.ndarray, basis: np.ndarray, axis: int) -> np.ndarray:
    """The coefficients of every run of pixels along an axis, with the rows of `basis` as a new first axis."""
    runs = np.moveaxis(np.lib.stride_tricks.sliding_window_view(tile, len(basis), axis), -1, 0)
    coefficients = np.empty(runs.shape, np.float32)
    mix(basis, runs, coefficients)
    return coefficients


def _side_by_side(tile: np.ndarray, window: int) -> np.ndarray:
    """The tile as seen from each pixel of the window, along a new first axis."""
    height, width = tile.shape[-2] - window + 1, tile.shape[-1] - window + 1
    return np.stack([tile[..., row : row + height, left : left + width] for row, left in np.ndindex(window, window)])


def _valid_count(present: np.ndarray) -> np.ndarray:
    return np.maximum(present.sum(0, dtype=np.float32), 1)
