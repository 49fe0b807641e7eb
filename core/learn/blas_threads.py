"""Keep OpenBLAS from starting threads while ours already fill the cores. The two would fight, and both be slow."""

from __future__ import annotations

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock
from typing import Any

from numpy.linalg import _umath_linalg

# As conda and Linux distributions name them, then numpy's wheels before version 2, then from it.
_FUNCTIONS = "openblas_{}_num_threads", "openblas_{}_num_threads64_", "scipy_openblas_{}_num_threads64_"
_OWNER = Lock()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The setting belongs to the whole process, so it is put back. With any other BLAS this does nothing."""
    get_threads, set_threads = openblas_function("get"), openblas_function("set")
    # If two jobs overlap, only the first knows the value to put back.
    if not (get_threads and set_threads and _OWNER.acquire(blocking=False)):
        yield
        return
    before = get_threads()
    set_threads(1)
    try:
        yield
    finally:
        set_threads(before)
        _OWNER.release()


def openblas_function(verb: str) -> Any:
    """The function to `get` or `set` the number of threads of the OpenBLAS that numpy links to, or None."""
    library = ctypes.CDLL(_umath_linalg.__file__)
    return next(filter(None, (getattr(library, name.format(verb), None) for name in _FUNCTIONS)), None)
