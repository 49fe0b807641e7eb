"""Run jobs one after another on a background thread, and hand their outcomes to the thread that asked."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from threading import Event
from typing import Any, Callable, TypeVar

from ..errors import Cancelled
from ..feedback import Feedback

Result = TypeVar("Result")
Deliver = Callable[[Callable[[], None]], None]


class Worker:
    """`deliver` is called on the background thread, and must have its argument called on the owner's thread.

    Once `cancel` has returned, nothing more is heard from the jobs that were given before it.
    """

    def __init__(self, deliver: Deliver) -> None:
        self._deliver, self._thread, self._cancelled = deliver, ThreadPoolExecutor(1), Event()
        self._waiting = 0

    @property
    def is_busy(self) -> bool:
        return self._waiting > 0

    def submit(
        self, job: Callable[[Feedback], Result], done: Callable[[Result], None], failed: Callable[[Exception], None]
    ) -> None:
        cancelled = self._cancelled
        feedback = Feedback(is_cancelled=cancelled.is_set).quiet()

        def report(listener: Callable[[Any], None], outcome: Any) -> None:
            def call() -> None:
                if not cancelled.is_set():
                    self._waiting -= 1
                    listener(outcome)

            self._deliver(call)

        def run() -> None:
            try:
                feedback.check()
                report(done, job(feedback))
            except Cancelled:
                return
            except Exception as error:
                report(failed, error)

        self._waiting += 1
        self._thread.submit(run)

    def cancel(self) -> None:
        self._cancelled.set()
        self._cancelled, self._waiting = Event(), 0

    def stop(self) -> None:
        """Cancel, and wait until the running job has let go of its files. The worker can be used again."""
        self.cancel()
        self._thread.shutdown()
        self._thread = ThreadPoolExecutor(1)
