"""scipy, which some installations of QGIS lack, and which only some methods need."""

from __future__ import annotations

from importlib.util import find_spec

from .errors import InputError


def has_scipy() -> bool:
    return find_spec("scipy") is not None


def require_scipy(method: str) -> None:
    if not has_scipy():
        raise InputError(
            f"The {method} method needs scipy: set METHOD to lssvm, or install scipy for the Python of QGIS "
            "(python3-scipy) and restart QGIS."
        )
