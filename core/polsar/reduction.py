"""Bring signatures to a mode with fewer channels or dates, as `Scene.reduced` does for a scene."""

from __future__ import annotations

import numpy as np

from ..errors import InputError
from .bases import channel_map, mode_vector, plane_map
from .modes import Mode, date_shares
from .signatures import planes_of, signatures


def reduced_signatures(values: np.ndarray, mode: Mode, wanted: Mode) -> np.ndarray:
    """For signatures (p, n) with texture. A texture is kept as it is, although it depends a little on the channels."""
    members = _members(mode, wanted)
    planes = planes_of(values, mode).reshape(mode.members, mode.planes_per_member, -1)[members]
    change = channel_map(mode.channels, wanted.channels)
    if mode.coherent:
        change = plane_map(mode_vector(wanted) @ change @ np.linalg.inv(mode_vector(mode)))[: wanted.planes_per_member]
    found = signatures((change @ planes).reshape(wanted.planes, -1), wanted)
    textures = values.reshape(mode.members, mode.planes_per_member + 1, -1)[members, -1:]
    return np.hstack([found.reshape(wanted.members, wanted.planes_per_member, -1), textures]).reshape(
        -1, values.shape[1]
    )


def _members(mode: Mode, wanted: Mode) -> list[int]:
    shares = date_shares(mode, wanted)
    if shares is None:
        raise InputError("Its dates do not cover those that the other inputs share: choose stacks of the same season.")
    return shares.argmax(1).tolist()
