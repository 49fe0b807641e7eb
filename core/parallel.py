"""Run tiles on threads. numpy and GDAL release the interpreter lock while they work."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Callable, TypeVar

from .feedback import Feedback

Item = TypeVar("Item")
Result = TypeVar("Result")


def thread_count(limit: int | None) -> int:
    """No limit means every core."""
    return limit or os.cpu_count() or 1


def map_in_order(
    work: Callable[[Item], Result], items: Sequence[Item], threads: int | None, feedback: Feedback
) -> Generator[Result, None, None]:
    """Yield `work(item)` for each item, with progress and cancelling.

    Only a few results wait at a time, so a slow consumer does not fill the memory.
    """
    threads = thread_count(threads)
    pool = ThreadPoolExecutor(threads)
    try:
        ahead = threads + 1
        pending: deque[Future[Result]] = deque(pool.submit(work, item) for item in items[:ahead])
        for done in range(len(items)):
            result = pending.popleft().result()
            feedback.advance((done + 1) / len(items))
            if done + ahead < len(items):
                pending.append(pool.submit(work, items[done + ahead]))
            yield result
    finally:
        pool.shutdown(cancel_futures=True)
