# SPDX-License-Identifier: LGPL-2.1-or-later

"""The work that C is given: one call of a Python function."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable
from concurrent.futures import CancelledError
from concurrent.futures._base import FINISHED, PENDING, RUNNING
from typing import Any

from gi.repository import Gio, GLib, GObject

from . import Plain, errors, waits
from .future import Future


class Share:
    """Carries an exception, as a GError cannot, to the futures that have joined under one key."""

    error: BaseException | None = None

    _lock = threading.Lock()
    _all: weakref.WeakValueDictionary[tuple[int, str], Share] = weakref.WeakValueDictionary()

    @classmethod
    def obtain(cls, group: Any, key: str) -> Share:
        with cls._lock:
            return cls._all.setdefault((hash(group), key), cls())


class Call:
    """Lives until C releases it. PyGObject would only print an exception, so none may escape."""

    __slots__ = ("future", "function", "args", "kwargs", "is_bare", "share")

    def __init__(self, future: Future[Any], function: Callable[..., Any], args: tuple[Any, ...],
                 kwargs: dict[str, Any]) -> None:
        self.future = future
        self.function = function
        self.args = args
        self.kwargs = kwargs
        self.is_bare = True  # It has no Tp.Task, so only its future can cancel it once it runs.
        self.share: Share | None = None

    def run(self, native: Any) -> None:
        future = self.future
        with future._lock:
            is_wanted = future._state is PENDING and not future._pool.is_halted
            if is_wanted:
                future._state = RUNNING

        if is_wanted or self._runs_anyway(native):
            try:
                value = self.function(*self.args, **self.kwargs)
            except BaseException as error:
                self._fail(native, error)
            else:
                # Before submit() has returned, it is not known whether this is the future's run.
                is_own_run = native == future._native
                if self.share is None and (is_own_run or future._native is None):
                    native.return_void()
                else:
                    native.return_value(GObject.Value(GObject.TYPE_PYOBJECT, value))

                is_final = self._release(native) and is_own_run
                with future._lock:
                    if future._state is RUNNING:
                        future._result = value
                        if is_final and future._made_condition is None:
                            future._state = FINISHED

        # A traceback holds this frame.
        del self, future, native

    def _release(self, native: Any) -> bool:
        """Drops the arguments before a waiter can wake, unless they are to go home.

        Returns whether nothing can overrule the result any more.
        """
        if not native.is_homebound():
            del self.future, self.function, self.args, self.kwargs
        return self.is_bare

    def _runs_anyway(self, native: Any) -> bool:
        """Whether others want the run: tasks that have joined it, or who has resubmitted it."""
        future, pool = self.future, self.future._pool

        if future._state is PENDING and future._native in (None, native):
            if pool.failure is not None:
                self._fail_with(native, pool.broken_error())
                return False
            native.cancel(False)
        elif future._native is not None:
            # Its cancel() may be on the way to C.
            future._native.cancel(False)

        return not native.is_cancelled()

    def _fail(self, native: Any, error: BaseException) -> None:
        if errors.is_cancellation(error) and native.get_cancellable().is_cancelled():
            native.return_error(GLib.Error("The task was interrupted", errors.IO_DOMAIN,
                                           Gio.IOErrorEnum.CANCELLED))
        else:
            if isinstance(error, KeyboardInterrupt) and waits.on_main_thread():
                self.future._caught_ctrl_c = True
            self._fail_with(native, error)
        self._release(native)

    def _fail_with(self, native: Any, error: BaseException) -> None:
        if self.share is not None:
            self.share.error = error
        with self.future._lock:
            if self.future._state in (PENDING, RUNNING):
                self.future._exception = error
        native.return_error(errors.to_gerror(error))


class Current:
    """The running task, as its own code sees it."""

    def __init__(self, native: Any) -> None:
        self._native = native
        #: Cancelled when the task is interrupted. Pass it to blocking Gio calls.
        self.cancellable: Gio.Cancellable = native.get_cancellable()

    def is_interrupted(self) -> bool:
        """Whether the task has been told to stop."""
        return bool(self.cancellable.is_cancelled())

    def raise_if_interrupted(self) -> None:
        """Raises CancelledError if the task has been told to stop."""
        if self.is_interrupted():
            raise CancelledError("The task was interrupted")

    def report_progress(self, fraction: float, text: str | None = None) -> None:
        """Tells `on_progress` and the task's group how far it has come, from 0 to 1."""
        self._native.report_progress(fraction, None if text is None else errors.to_c_string(text))


def current() -> Current:
    """Returns the task that the calling thread is running."""
    native = Plain.Future.get_current()
    if native is None:
        raise RuntimeError("Tp.current() was called outside a task")
    return Current(native)
