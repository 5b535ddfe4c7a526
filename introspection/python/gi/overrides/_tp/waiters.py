# SPDX-License-Identifier: LGPL-2.1-or-later

"""The waiters of concurrent.futures.wait() and as_completed().

Both put a waiter in each future's list, and sleep on its event. If all of a pool's workers did so,
the tasks that they wait for would never start. So on a worker, the event is one that waits in C,
which lends the worker's place. Elsewhere it is one that lets short tasks finish in runs, instead
of taking the interpreter from the workers after each.
"""

from __future__ import annotations

import collections
import threading
import time
import weakref
from typing import TYPE_CHECKING, Any

from gi.repository import Gio, GLib

from . import Plain, errors, events, times

if TYPE_CHECKING:
    from .future import Future


_MIN_BACKLOG = 256
_slow_backlog = 0  # the number of calls when they were last found not to be short


def let_backlog_run() -> None:
    """Watching a future costs more than a short call takes. So before wait() or as_completed()
    begins, a large backlog gets to run, for as long as each millisecond shrinks it much."""
    global _slow_backlog

    _slow_backlog = min(_slow_backlog, len(events.table))
    while (backlog := len(events.table)) - _slow_backlog > _MIN_BACKLOG:
        time.sleep(0.001)
        if backlog - len(events.table) < _MIN_BACKLOG // 4:
            _slow_backlog = backlog


class Waiters(list[Any]):
    """The waiters of one future."""

    __slots__ = ("future",)
    future: weakref.ref[Future[Any]]

    def append(self, waiter: Any) -> None:
        if type(waiter.event) is threading.Event:
            is_worker = Plain.Worker.get_current() is not None
            waiter.event = _LendingEvent() if is_worker else _YieldingEvent()
        if type(waiter.event) is _LendingEvent:
            waiter.event.futures.append(self.future)
        list.append(self, waiter)


class _NoWaiters(Waiters):
    """Those of all the futures that ended before anybody waited. They have nothing to tell."""

    append = remove = staticmethod(id)  # type: ignore[assignment]


NO_WAITERS = _NoWaiters()


def of(future: Future[Any]) -> Waiters:
    waiters = Waiters()
    waiters.future = weakref.ref(future)
    return waiters


class _YieldingEvent(threading.Event):
    def set(self) -> None:
        if not self.is_set():
            super().set()

    def wait(self, timeout: float | None = None) -> bool:
        is_set = super().wait(timeout)
        Plain.python_await_short_calls()
        return is_set


class _LendingEvent(threading.Event):
    def __init__(self) -> None:
        super().__init__()
        self.futures: collections.deque[weakref.ref[Future[Any]]] = collections.deque()
        self._woken = Gio.Cancellable()

    def set(self) -> None:
        super().set()
        self._woken.cancel()

    def wait(self, timeout: float | None = None) -> bool:
        self._woken = Gio.Cancellable()
        while timeout is None and self.futures and not self.is_set():
            future = self.futures[0]()
            if future is None or future.done():
                self.futures.popleft()
            else:
                wait_in_c(future, self._woken)

        return super().wait(timeout)


def wait_in_c(future: Future[Any], cancellable: Gio.Cancellable) -> None:
    """Lends the calling worker's place, until the future ends or `cancellable` is cancelled."""
    native = future._native
    try:
        if native is not None:
            native.wait(times.FOREVER, cancellable)
    except GLib.Error as error:
        if not native.is_done() and not cancellable.is_cancelled():
            raise errors.from_failed_wait(error) from None
