"""The features of the quadratic method: every pixel of a window, side by side.

A tile (h, w) with its halo gives float32 features (p, h - window + 1, w - window + 1), pixel by pixel of the window in
reading order. Tiles hold zeros where `valid` (h, w) is false.
"""

from __future__ import annotations

import numpy as np

from ..errors import InputError
from .modes import Mode

MAX_SIZE = 1024  # the features of a 256 x 256 tile then take 270 MB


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


def _side_by_side(tile: np.ndarray, window: int) -> np.ndarray:
    """The tile as seen from each pixel of the window, along a new first axis."""
    height, width = tile.shape[-2] - window + 1, tile.shape[-1] - window + 1
    return np.stack([tile[..., row : row + height, left : left + width] for row, left in np.ndindex(window, window)])


def _valid_count(present: np.ndarray) -> np.ndarray:
    return np.maximum(present.sum(0, dtype=np.float32), 1)
