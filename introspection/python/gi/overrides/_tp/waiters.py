# SPDX-License-Identifier: LGPL-2.1-or-later

"""The waiters of concurrent.futures.wait() and as_completed().

Both put a waiter in each future's list, and sleep on its event. If all of a pool's workers did so,
the tasks that they wait for would never start. So on a worker, the event is one that waits for a
future through C, which runs it in place. Elsewhere it is one that lets short tasks finish in runs,
instead of taking the interpreter from the workers after each.
"""

from __future__ import annotations

import collections
import threading
import weakref
from concurrent.futures._base import PENDING, RUNNING
from typing import TYPE_CHECKING, Any

from . import Plain

if TYPE_CHECKING:
    from .future import Future

# How long the other workers get to start on the futures, since the first to end may be what counts.
PATIENCE_SECONDS = 0.01


class Waiters(list[Any]):
    """The waiters of one future."""

    __slots__ = ("_future",)

    def __init__(self, future: Future[Any]) -> None:
        self._future = weakref.ref(future)

    def append(self, waiter: Any) -> None:
        if Plain.Worker.get_current() is not None:
            if not isinstance(waiter.event, _HelpingEvent):
                waiter.event = _HelpingEvent()
            waiter.event.futures.append(self._future)
        elif type(waiter.event) is threading.Event:
            waiter.event = _YieldingEvent()
        super().append(waiter)


class _YieldingEvent(threading.Event):
    def wait(self, timeout: float | None = None) -> bool:
        is_set = super().wait(timeout)
        Plain.Caller.await_turn()
        return is_set


class _HelpingEvent(threading.Event):
    def __init__(self) -> None:
        super().__init__()
        self.futures: collections.deque[weakref.ref[Future[Any]]] = collections.deque()
        self._patience = PATIENCE_SECONDS

    def wait(self, timeout: float | None = None) -> bool:
        while timeout is None and self.futures and not super().wait(self._patience):
            if self._patience and self._any_is_running():
                continue

            future = self.futures.popleft()()
            if future is not None and future._state is PENDING and future._pool.is_current():
                self._patience = 0
                future._wait_in_c(None)

        return super().wait(timeout)

    def _any_is_running(self) -> bool:
        futures = (reference() for reference in self.futures)
        return any(future is not None and future._state is RUNNING for future in futures)
