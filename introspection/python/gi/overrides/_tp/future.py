# SPDX-License-Identifier: LGPL-2.1-or-later

"""A standard future in front of a Tp.Future.

The C future decides the outcome, and this one copies it. The exception is a call without options
that returns: the worker then finishes this future itself, which saves an event. Most futures are
only asked for their result, so the lock and the lists are made when they are needed.
"""

from __future__ import annotations

import _thread
import collections
import concurrent.futures
import contextlib
import os
import threading
from collections.abc import Callable, Generator
from concurrent.futures._base import CANCELLED_AND_NOTIFIED, FINISHED, LOGGER, PENDING
from typing import Any, Protocol, TypeVar

from gi.repository import GLib

from . import Plain, aio, errors, events, times, waiters
from .unread import Unread

T = TypeVar("T")
U = TypeVar("U")

# No worker will come across a cancelled future, so its waiters are told at once.
CANCELLED = CANCELLED_AND_NOTIFIED

# threading.RLock is a Python function around this.
_RLock: Callable[[], threading.RLock] = _thread.RLock  # type: ignore[attr-defined]
_SUCCEEDED, _FAILED = Plain.TaskState.SUCCEEDED, Plain.TaskState.FAILED
_try_wait, _cancel = Plain.Future.try_wait, Plain.Future.cancel


class Source(Protocol):
    """Work that is not a future's own call. It keeps its exception, which a GError cannot carry."""

    _tp_error: BaseException | None


class _NoLock:
    """The lock of the futures that ended before anybody watched them, and so cannot change."""

    # This takes any arguments, returns a false value, and is quicker than Python code.
    acquire = release = __enter__ = __exit__ = "".format


_NO_LOCK = _NoLock()


def _call_with(lock: Any, function: Callable[..., U], *args: Any) -> U:
    """On Python 3.14, Ctrl-C can come between a `with` statement's entry and its block."""
    try:
        lock.acquire()
        return function(*args)
    finally:
        try:
            lock.release()
        except RuntimeError:
            pass  # Ctrl-C has come first.


class Future(concurrent.futures.Future[T]):
    """A concurrent.futures.Future that can also be awaited and interrupted."""

    # Python 3.11 can lose an attribute that another thread sets while the dictionary is being made.
    # So those that are set without the lock are slots, and most futures never get a dictionary.
    __slots__ = ("_state", "_has_started", "_has_returned", "_result", "_exception", "_native",
                 "_is_watched", "_lock", "_source", "_is_read", "_is_stale")

    # These are set under the lock, or before the submission.
    _made_waiters: waiters.Waiters | None = None
    _done_callbacks: collections.deque[Callable[[Future[T]], object]] | None = None
    _name: str | None = None
    _unread: Unread | None = None
    _why_cancelled = ""

    def __init__(self) -> None:
        # PENDING lasts until the end, so that a worker can start the call without the lock.
        self._state: str = PENDING
        self._has_started = False
        self._has_returned = False  # a bare call, with `_result`
        self._result: Any = None
        self._exception: BaseException | None = None

        self._native: Any = None  # the C future, from the submission to the end
        self._is_watched = False  # it has a lock, or is about to get one
        self._lock: Any = None

        self._source: Source | None = None  # of the outcome, which is then in the C future
        self._is_read = False
        self._is_stale = False

    def _get_lock(self) -> Any:
        """Makes the lock on first use. Nothing waits on it: waiting happens in C.

        A worker sets `_has_started` or `_has_returned`, and then does without the lock if there is
        none. This makes the lock before it reads them. So one of the two always sees the other.
        """
        if self._lock is None:
            self._is_watched = True
            lock = _RLock() if self._state is PENDING else _NO_LOCK
            _call_with(lock, self._publish_lock, lock)
        return self._lock

    def _publish_lock(self, lock: Any) -> None:
        self._lock = self._lock or lock  # Without a call in it, no other thread runs in this line.
        if self._lock is lock and self._has_returned:
            self._state = FINISHED

    def _locked(self, function: Callable[..., U], *args: Any) -> U:
        return _call_with(self._lock or self._get_lock(), function, *args)

    @property
    def _condition(self) -> Any:
        """The lock, for concurrent.futures.wait() and as_completed()."""
        if self._lock is not None:
            return self._lock
        if self._state is PENDING:
            waiters.let_backlog_run()
        return _NO_LOCK if self._state is FINISHED and not self._is_watched else self._get_lock()

    @property
    def _waiters(self) -> waiters.Waiters:
        """Needs the lock."""
        if self._made_waiters is None:
            if self._state is not PENDING:
                return waiters.NO_WAITERS
            self._made_waiters = waiters.of(self)
        return self._made_waiters

    def __repr__(self) -> str:
        return super().__repr__().replace("state=pending", "state=running", self.running())

    def result(self, timeout: times.Seconds | None = None) -> T:
        if self._state is not FINISHED:
            self._wait(timeout)
        if self._exception is None:
            return self._result  # type: ignore[no-any-return]

        self._mark_read()
        try:
            raise self._exception
        finally:
            del self  # The traceback holds this frame, which must not hold the exception in turn.

    def exception(self, timeout: times.Seconds | None = None) -> BaseException | None:
        if self._state is not FINISHED:
            self._wait(timeout)
        self._mark_read()
        return self._exception

    def done(self) -> bool:
        return self._refresh() is not PENDING

    def cancelled(self) -> bool:
        return self._refresh() is CANCELLED

    def running(self) -> bool:
        return self._has_started and self._refresh() is PENDING

    def cancel(self) -> bool:
        native = self._native
        if self._state is not PENDING or self._has_started or native is None:
            return self.cancelled()

        # C would also cancel work that has started, so this side decides.
        if not native.is_done():
            self._locked(self._cancel_unless_started)
        if self._state is CANCELLED:
            events.call(_cancel, native, False)
        return self.cancelled()

    def _cancel_unless_started(self) -> None:
        if self._state is PENDING and not self._has_started:
            self._end(CANCELLED)

    def interrupt(self) -> bool:
        """Cancels the future even if its work is running, and tells that work to stop.

        A result that has not reached its main-context callback yet never will. Returns whether the
        future is cancelled.
        """
        self._is_stale = True
        native = self._native
        if self._state is PENDING and native is not None:
            events.call(_cancel, native, True)
        return self.cancelled()

    def add_done_callback(self, fn: Callable[[Future[T]], object]) -> None:
        if not self._locked(self._keep_callback, fn):
            self._call_back(fn)

    def _keep_callback(self, callback: Callable[[Future[T]], object]) -> bool:
        if self._state is not PENDING:
            return False
        if self._done_callbacks is None:
            self._done_callbacks = collections.deque()
        self._done_callbacks.append(callback)
        return True

    def __await__(self) -> Generator[Any, None, T]:
        if self._state is PENDING:
            yield from aio.wait(self)
        if self._state is CANCELLED:
            raise aio.cancelled_error(self._why_cancelled)
        try:
            return self.result()
        finally:
            del self  # As in result().

    def _mark_read(self) -> None:
        """Keeps a failure, now or later, out of the log."""
        self._is_read = True
        if self._unread is not None:
            self._unread.dismiss()

    def _wait(self, timeout: times.Seconds | None) -> None:
        """Returns only if the future has finished."""
        native = self._native
        if self._state is PENDING and native is not None:
            limit = (times.FOREVER if timeout is None
                     else times.from_seconds(max(0, times.to_seconds(timeout)), "timeout"))
            try:
                events.call(_try_wait, native, limit)
            except GLib.Error as error:
                if timeout is None and not self.done():
                    raise errors.from_failed_wait(error) from None

        if self._state is not FINISHED and self._refresh() is not FINISHED:
            if self._state is not CANCELLED:
                raise concurrent.futures.TimeoutError
            raise concurrent.futures.CancelledError(*filter(None, [self._why_cancelled]))

    def _wait_briefly(self, microseconds: int) -> bool:
        """Returns whether the future has ended."""
        native = self._native
        with contextlib.suppress(GLib.Error):
            if native is not None and not events.call(_try_wait, native, microseconds):
                return False
        return self._state is FINISHED or self.done()

    def _refresh(self) -> str:
        """Returns the state. The event that tells of the end may still be on its way."""
        native = self._native
        if self._state is PENDING and native is not None and native.is_done():
            self._settle(native)
        return self._state

    def _settle(self, native: Any) -> None:
        """Takes over the outcome of `native`, which has ended."""
        state = native.get_state()
        error = None if state == _SUCCEEDED else native.get_error()
        value = native.get_value() if self._source is not None and error is None else None
        self._locked(self._take_outcome, state, value, error)

    def _take_outcome(self, state: int, value: Any, error: GLib.Error | None) -> None:
        if self._state is not PENDING:
            return

        outcome: str = FINISHED
        if error is None:
            if self._source is not None:
                self._result = value
        elif state == _FAILED:
            if self._exception is None:
                self._exception = self._explain(error)
        elif errors.is_timeout(error):
            self._result, self._exception = None, concurrent.futures.TimeoutError(error.message)
        else:
            self._result = self._exception = None
            self._why_cancelled = error.message
            outcome = CANCELLED
        self._end(outcome)

        # The collector cannot see a result that C holds, so the C future is let go.
        self._native = None

    def _may_start(self) -> bool:
        """For a worker that has set `_has_started` and found a lock. Finishes a cancel()."""
        native = self._native
        if self._locked(lambda: self._state is PENDING):
            return True
        if native is not None:
            _cancel(native, False)
        return False

    def _succeed(self) -> None:
        """Needs the lock. Ends the future with the `_result` that its call has left."""
        if self._state is PENDING:
            self._end(FINISHED)
        elif self._state is CANCELLED:
            self._result = None

    def _note_exception(self, error: BaseException) -> None:
        """Needs the lock. C may yet end the future in another way."""
        if self._state is PENDING:
            self._exception = error

    def _add_waiter(self, waiter: Any) -> bool:
        """Needs the lock. Returns False if the future has ended."""
        if self._state is PENDING:
            list.append(self._waiters, waiter)
        return self._state is PENDING

    def _explain(self, error: GLib.Error) -> BaseException:
        """The exception for a failure that did not come from this future's own call."""
        raised = None if self._source is None else self._source._tp_error
        if error.domain == errors.PYTHON_DOMAIN and raised is not None:
            return raised
        if error.domain == errors.EXECUTOR_DOMAIN:
            return errors.from_refusal(error)
        return error  # type: ignore[no-any-return]

    def _end(self, state: str) -> None:
        """Needs the lock."""
        if self._exception is not None and not self._is_read:
            # Ctrl-C under caller-runs is about to be raised in the caller.
            if any(self._exception is kept for kept in list(events.kept.values())):
                self._is_read = True
            elif self._unread is None:
                unread = Unread(self._exception, self._name)
                self._unread, self._finalizer = unread, events.finalizer(unread.log)
            if self._is_read:  # _mark_read() takes no lock.
                self._mark_read()

        self._state = state
        for waiter in self._made_waiters or ():
            if state is CANCELLED:
                waiter.add_cancelled(self)
            elif self._exception is not None:
                waiter.add_exception(self)
            else:
                waiter.add_result(self)

    def _call_done_callbacks(self) -> None:
        while self._done_callbacks:
            self._call_back(self._done_callbacks.popleft())

    def _call_back(self, callback: Callable[[Future[T]], object]) -> None:
        try:
            callback(self)
        except BaseException as error:
            # Off the main thread there may be only C to raise it to.
            if not isinstance(error, Exception) and events.on_main_thread():
                raise
            LOGGER.exception("exception calling callback for %r", self)


# What the parent's calls hold. Freeing it in a child would run its finalizers a second time.
_inherited: list[object] = []


def _fail_inherited() -> None:
    """After fork(). Any of the locks may belong to a thread that the child does not have."""
    for number, entry in list(events.table.items()):
        if isinstance(entry, (tuple, list)) and isinstance(entry[0], Future):
            _inherited.append(events.table.pop(number))
            future = entry[0]
            future._lock = future._made_waiters = future._done_callbacks = None
            if future._state is PENDING:
                future._exception = errors.ForkedError("The task belongs to the parent process")
                future._state = FINISHED


os.register_at_fork(after_in_child=_fail_inherited)
