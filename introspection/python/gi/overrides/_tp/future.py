# SPDX-License-Identifier: LGPL-2.1-or-later

"""A standard future in front of a Tp.Future.

The C future decides the outcome, and this one copies it when somebody asks. Most futures are only
asked for their result, so all else is made on first use of `_condition`: the condition itself, the
lists of waiters and callbacks, and the listener through which C tells of the end. Each inherited
method goes through `_condition`, and so do concurrent.futures.wait() and as_completed().
"""

from __future__ import annotations

import _thread
import concurrent.futures
import threading
from collections.abc import Callable, Generator
from concurrent.futures._base import CANCELLED_AND_NOTIFIED, FINISHED, LOGGER, PENDING, RUNNING
from typing import TYPE_CHECKING, Any, TypeVar

from gi.repository import GLib

from . import Plain, errors, waiters, waits
from .condition import Condition

if TYPE_CHECKING:
    from .call import Share
    from .pool import Pool

T = TypeVar("T")

# No worker will come across a cancelled future, so its waiters are told at once.
CANCELLED = CANCELLED_AND_NOTIFIED

# A wait starts in C, which is quicker for short tasks, and goes on where Ctrl-C can reach it.
C_WAIT_SECONDS = 0.002

# A wait with no limit goes back to C this often, since a deadlock can come about meanwhile.
RECHECK_SECONDS = 0.25

# threading.RLock is a Python function around this.
_RLock: Callable[[], threading.RLock] = _thread.RLock  # type: ignore[attr-defined]
_SUCCEEDED = Plain.TaskState.SUCCEEDED
_try_wait = Plain.Future.try_wait
_current_run = Plain.Future.get_current
_current_worker = Plain.Worker.get_current


class Future(concurrent.futures.Future[T]):
    """A concurrent.futures.Future that can also be awaited and interrupted."""

    _result: Any = None
    _exception: BaseException | None = None
    _made_condition: Condition | None = None
    _share: Share | None = None
    _why_cancelled = ""
    _needs_listener = False  # A bare call tells of its own end, unless that has come already.
    _is_stale = False
    _caught_ctrl_c = False

    def __init__(self, pool: Pool) -> None:
        self._lock = _RLock()
        self._state: str = PENDING
        self._pool = pool
        self._native: Any = None

    @property
    def _condition(self) -> Condition:
        if self._made_condition is not None:
            return self._made_condition

        with self._lock:
            if self._made_condition is not None:
                return self._made_condition
            self._waiters = waiters.Waiters(self)
            self._done_callbacks: list[Callable[[Future[T]], object]] = []
            self._made_condition = Condition(self._lock)
            is_live = self._state in (PENDING, RUNNING)
            native = self._native if is_live and self._needs_listener else None

        if native is not None:
            native.when_done(self._settle_and_call_back)
        return self._made_condition

    def result(self, timeout: float | None = None) -> T:
        if self._state is not FINISHED:
            timeout = self._wait_in_c(timeout)
        if self._state is FINISHED and self._exception is None:
            return self._result  # type: ignore[no-any-return]

        try:
            error = self.exception(timeout)
            if error is None:
                return self._result  # type: ignore[no-any-return]
            raise error
        finally:
            # The traceback holds this frame, which must not hold the exception in turn.
            self = error = None  # type: ignore[assignment]

    def exception(self, timeout: float | None = None) -> BaseException | None:
        if self._state is not FINISHED:
            left = self._wait_in_c(timeout)
            while left is None and not self._sleep(RECHECK_SECONDS):
                self._wait_in_c(None)
            try:
                super().exception(left)
            except concurrent.futures.CancelledError as error:
                error.args = (self._why_cancelled,) if self._why_cancelled else ()
                raise

        # C logs the failures that nobody has read.
        if self._exception is not None:
            self._native.get_error()
        return self._exception

    def cancel(self) -> bool:
        if self._state is FINISHED:
            return False
        if not self._cancel(interrupt=False):
            self._settle_if_ended()
        return self._state is CANCELLED

    def interrupt(self) -> bool:
        """Cancels the future even if its work is running, and tells that work to stop.

        A result that has not reached its main-context callback yet never will. Returns whether the
        future is cancelled.
        """
        self._is_stale = True
        self._cancel(interrupt=True)
        return self._state is CANCELLED

    def __await__(self) -> Generator[Any, None, T]:
        import asyncio  # Slow to load, and most programs do without.

        if not self.done():
            loop = asyncio.get_running_loop()
            ended: asyncio.Future[None] = loop.create_future()

            def wake() -> None:
                if not ended.done():
                    ended.set_result(None)

            self.add_done_callback(lambda _: loop.is_closed() or loop.call_soon_threadsafe(wake))
            try:
                yield from ended
            except asyncio.CancelledError:
                self.interrupt()
                raise

        if self._state is CANCELLED:
            raise asyncio.CancelledError(self._why_cancelled)
        return self.result()

    def _sleep(self, seconds: float) -> bool:
        """Returns whether the future has ended."""
        with self._condition:
            if self._state in (PENDING, RUNNING):
                self._condition.wait(seconds)
            return self._state not in (PENDING, RUNNING)

    def _wait_in_c(self, timeout: float | None) -> float | None:
        """Returns what is left of the timeout."""
        native = self._native
        if native is None or self._state is CANCELLED:
            return timeout

        # A done callback can be on a worker without being inside a task.
        if timeout is None and (_current_run() is not None or _current_worker() is not None):
            self._wait_inside_task(native)
            return None

        limit = C_WAIT_SECONDS if timeout is None else max(0, min(timeout, C_WAIT_SECONDS))
        try:
            if _try_wait(native, int(limit * 1e6)) and self._state is not FINISHED:
                self._settle(native)
        except GLib.Error as error:
            if timeout is None:
                raise errors.from_failed_wait(error) from None
        return None if timeout is None else timeout - limit

    def _wait_inside_task(self, native: Any) -> None:
        """C runs the awaited task in place if need be, and refuses a wait that cannot end."""
        try:
            if waits.on_main_thread():
                waits.interruptibly(_try_wait, native, waits.FOREVER)
            else:
                _try_wait(native, waits.FOREVER)
        except GLib.Error as error:
            if not native.is_done():
                raise errors.from_failed_wait(error) from None
        self._settle(native)

    def _cancel(self, interrupt: bool) -> bool:
        self._settle_if_ended()
        with self._lock:
            if self._state is not PENDING and not (interrupt and self._state is RUNNING):
                return False
            self._end(CANCELLED)
            callbacks = self._take_callbacks()

        self._native.cancel(interrupt)
        self._call_back(callbacks)
        return True

    def _settle_if_ended(self) -> None:
        native = self._native
        if self._state in (PENDING, RUNNING) and native is not None and native.is_done():
            self._settle(native)

    def _settle_and_call_back(self, native: Any) -> None:
        """For the thread that has ended `native`. One that waits for it runs no done callback."""
        self._settle(native)
        self._call_back(self._take_callbacks())

    def _settle(self, native: Any) -> None:
        """Takes over the outcome of `native`, which has ended."""
        state = native.get_state()

        with self._lock:
            if self._state not in (PENDING, RUNNING):
                return

            self._native = native  # A completion may be quicker than its submitter.
            if state == _SUCCEEDED:
                if self._share is not None:
                    # The collector cannot see a result that C holds.
                    self._result, self._native = native.get_value(), None
                self._end(FINISHED)
            elif state == Plain.TaskState.FAILED:
                if self._exception is None:
                    self._exception = self._explain(native.get_error())
                self._end(FINISHED)
            elif errors.is_timeout(error := native.get_error()):
                self._result, self._exception = None, concurrent.futures.TimeoutError(error.message)
                self._end(FINISHED)
            else:
                self._why_cancelled = error.message
                self._end(CANCELLED)

    def _explain(self, error: GLib.Error) -> BaseException:
        """The exception for a failure that did not come from this future's own call."""
        if error.domain == errors.PYTHON_DOMAIN and self._share and self._share.error is not None:
            return self._share.error
        if self._pool.failure is not None:
            return self._pool.broken_error()
        if error.domain == errors.EXECUTOR_DOMAIN:
            return errors.from_refusal(error)
        return error  # type: ignore[no-any-return]

    def _end(self, state: str) -> None:
        """Needs the lock."""
        self._state = state
        self._share = None
        if state is CANCELLED:
            self._result = self._exception = None
        if self._made_condition is None:
            return

        for waiter in self._waiters:
            if state is CANCELLED:
                waiter.add_cancelled(self)
            elif self._exception is not None:
                waiter.add_exception(self)
            else:
                waiter.add_result(self)
        self._made_condition.notify_all()

    def _take_callbacks(self) -> list[Callable[[Future[T]], object]]:
        with self._lock:
            if self._made_condition is None:
                return []
            callbacks, self._done_callbacks = self._done_callbacks, []
        return callbacks

    def _call_back(self, callbacks: list[Callable[[Future[T]], object]]) -> None:
        for callback in callbacks:
            try:
                callback(self)
            except BaseException as error:
                # Off the main thread there may be only C to raise it to.
                if not isinstance(error, Exception) and waits.on_main_thread():
                    raise
                LOGGER.exception("exception calling callback for %r", self)
