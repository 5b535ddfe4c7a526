# SPDX-License-Identifier: LGPL-2.1-or-later

"""asyncio: awaiting futures, and callbacks on a loop that is not GLib's.

asyncio is slow to load and most programs do without, so it is only looked up here.
"""

from __future__ import annotations

import collections
import contextlib
import os
import sys
import threading
import weakref
from collections.abc import Callable, Generator
from typing import TYPE_CHECKING, Any

from gi.repository import GLib

from . import Plain, events

if TYPE_CHECKING:
    import asyncio

    from .future import Future

_MOMENT_MICROSECONDS = 100
_N_TO_SKIP = 16


def get_running_loop() -> asyncio.AbstractEventLoop:
    loop: asyncio.AbstractEventLoop = _asyncio().get_running_loop()
    return loop


def cancelled_error(message: str) -> BaseException:
    error: BaseException = _asyncio().CancelledError(message)
    return error


def _asyncio() -> Any:
    return sys.modules.get("asyncio") or __import__("asyncio")


class _Inbox:
    """The awaiters of one loop that are to be woken. Many share each wake-up of the loop."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.loop = weakref.ref(loop)
        self._awaiters: collections.deque[asyncio.Future[None]] = collections.deque()
        self._is_due = False
        self.n_to_skip = 0  # waits that are not to start with a short one in C

    def post(self, awaiter: asyncio.Future[None]) -> None:
        self._awaiters.append(awaiter)
        if not self._is_due:
            self._is_due = True
            try:
                awaiter.get_loop().call_soon_threadsafe(self._wake_all)
            except RuntimeError:
                self._awaiters.clear()  # The loop is closed.

    def _wake_all(self) -> None:
        self._is_due = False
        while self._awaiters:
            awaiter = self._awaiters.popleft()
            if not awaiter.done():
                awaiter.set_result(None)


class _Waiter:
    """Like those of concurrent.futures.wait(), which cost a future less than a done callback."""

    __slots__ = ("_inbox", "_awaiter")

    def __init__(self, inbox: _Inbox, awaiter: asyncio.Future[None]) -> None:
        self._inbox = inbox
        self._awaiter = awaiter

    def add_result(self, future: Future[Any]) -> None:
        self._inbox.post(self._awaiter)

    add_exception = add_cancelled = add_result


def wait(future: Future[Any]) -> Generator[Any, None, None]:
    """Suspends a coroutine until the future has ended. Cancelling it interrupts the future."""
    loop = get_running_loop()
    inbox = _thread.inbox
    if inbox is None or inbox.loop() is not loop:
        inbox = _thread.inbox = _Inbox(loop)

    # Suspending and waking cost more than a short task, so it gets a moment to finish first.
    if inbox.n_to_skip > 0:
        inbox.n_to_skip -= 1
    elif future._wait_briefly(_MOMENT_MICROSECONDS):
        yield  # The loop's other work gets its turn all the same.
        return
    else:
        inbox.n_to_skip = _N_TO_SKIP

    awaiter: asyncio.Future[None] = loop.create_future()
    if not future._locked(future._add_waiter, _Waiter(inbox, awaiter)):
        return

    try:
        yield from awaiter
    except _asyncio().CancelledError:
        future._mark_read()
        future.interrupt()
        raise


class _Thread(threading.local):
    inbox: _Inbox | None = None

    # A main context for the thread's asyncio loop to iterate, so that C delivers as usual.
    context: GLib.MainContext | None = None
    wakeup_fd = -1
    loop: weakref.ref[asyncio.AbstractEventLoop] | None = None


_thread = _Thread()


def choose_context() -> GLib.MainContext | None:
    """Returns the context for the caller's callbacks, unless that is the thread-default one."""
    module = sys.modules.get("asyncio.events")
    loop = module and module._get_running_loop()
    if not loop or GLib.MainContext.ref_thread_default().is_owner():
        return None

    if _thread.context is None:
        _thread.context = GLib.MainContext()
        _thread.wakeup_fd = Plain.python_get_wakeup_fd(_thread.context)
    if _thread.loop is None or _thread.loop() is not loop:
        _thread.loop = weakref.ref(loop)
        loop.add_reader(_thread.wakeup_fd, _iterate, _thread.context)
    return _thread.context


def in_context(context: GLib.MainContext | None, function: Callable[..., Any], *args: Any) -> Any:
    """Makes a call whose callbacks are to come on `context`, if there is one."""
    if context is None:
        return function(*args)
    if not isinstance(context, GLib.MainContext):
        raise TypeError("context must be a GLib.MainContext or a contextvars.Context, "
                        f"not {type(context).__name__}")

    outer = None
    try:
        outer = Plain.python_swap_context(context)
        return function(*args)
    finally:
        Plain.python_swap_context(outer)


def _iterate(context: GLib.MainContext) -> None:
    """One round has a time budget. If it leaves work, the context is woken to come back to it."""
    try:
        events.call(context.iteration, False)
    finally:
        if context.pending():
            context.wakeup()


def deliver_pending() -> None:
    """For a shutdown, which delivers callbacks whether or not their loop still runs."""
    context = _thread.context
    while context is not None and events.call(context.iteration, False):
        pass


def _after_fork() -> None:
    """The context's file descriptor is shared with the parent."""
    with contextlib.suppress(AttributeError):
        _inherited.append(_thread.context)
        del _thread.context, _thread.loop


_inherited: list[object] = []
os.register_at_fork(after_in_child=_after_fork)
