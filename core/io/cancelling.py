"""Let a cancel reach the long loops inside a reader, which has no `Feedback` of its own."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from ..feedback import DEFAULT_FEEDBACK, Feedback

_FEEDBACK = ContextVar("feedback", default=DEFAULT_FEEDBACK)


@contextmanager
def cancellable(feedback: Feedback) -> Iterator[None]:
    """For the calling thread only. As a decorator, for whichever thread runs the function."""
    token = _FEEDBACK.set(feedback)
    try:
        yield
    finally:
        _FEEDBACK.reset(token)


def check_cancelled() -> None:
    _FEEDBACK.get().check()
