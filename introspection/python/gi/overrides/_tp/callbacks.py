# SPDX-License-Identifier: LGPL-2.1-or-later

"""The callbacks of Executor.run(). C calls these on the caller's main context."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable
from concurrent.futures._base import FINISHED, PENDING
from typing import Any

from gi.repository import GLib

from . import Plain, errors
from .call import bare_calls
from .future import CANCELLED, Future

ResultFunc = Callable[[Any], object]
ErrorFunc = Callable[[BaseException], object]
DoneFunc = Callable[[Future[Any]], object]
ProgressFunc = Callable[[float, str | None], object]
Callbacks = tuple[ResultFunc | None, ErrorFunc | None, DoneFunc | None]


def deliver_bare(native: Any, number: int, is_last: bool) -> None:
    call = bare_calls.pop(number) if is_last else bare_calls[number]
    _deliver(native, call[0], call[4])


def _deliver(native: Any, future: Future[Any], callbacks: Callbacks) -> None:
    on_result, on_error, on_done = callbacks
    if future._state is not FINISHED:
        future._settle(native)

    if future._is_stale and future._state is FINISHED:
        future.exception()
        future = Future(future._pool)
        future._state = CANCELLED

    try:
        if future._exception is not None:
            if on_error is not None:
                future.exception()
                on_error(future._exception)
        elif future._state is FINISHED and on_result is not None:
            on_result(future._result)
    finally:
        if on_done is not None:
            on_done(future)


class TaskCompletion:
    """Goes through run_async(), the one way on which no result is stale and no end is missed."""

    def __init__(self, task: Any, future: Future[Any], callbacks: Callbacks) -> None:
        self._lock = threading.RLock()  # The context's thread may not be the one that submits.
        self._future = future
        self._callbacks = callbacks
        self._task = task
        self._native: Any = None

    def start(self, executor: Any) -> Any:
        """Returns the C future, or raises the refusal as submit_task() would."""
        with self._lock:
            executor.run_async(self._task, None, self._finish)
            native = self._task.get_future()
            if native is None:
                raise errors.RejectedError("The executor belongs to the parent process")

            has_started = self._future._state is not PENDING
            if not has_started and native.get_state() == Plain.TaskState.FAILED:
                error = native.get_error()
                if error.domain == errors.EXECUTOR_DOMAIN or errors.is_cancellation(error):
                    raise error

            self._native = native
            return native

    def _finish(self, executor: Any, result: Any) -> None:
        with self._lock:
            task, native = self._task, self._native
            future, callbacks = self._future, self._callbacks
            # PyGObject keeps an async callback until it is given another.
            del self._task, self._native, self._future, self._callbacks

        # Finishing counts as reading the error. That is right only for a refusal, which was raised.
        if native is None:
            with contextlib.suppress(GLib.Error):
                executor.run_finish(result)
            return

        if task.get_future() != native:
            future._is_stale = True  # C has put a cancelled stand-in in its place.
        _deliver(native, future, callbacks)


def follow_progress(task: Any, on_progress: ProgressFunc) -> None:
    last = (0.0, None)

    def notified(task: Any, pspec: Any) -> None:
        nonlocal last
        now = (task.get_progress(), task.get_progress_text())
        if now != last and task.get_state() != Plain.TaskState.CANCELLED:
            last = now
            on_progress(*now)

    task.connect("notify::progress", notified)
    task.connect("notify::progress-text", notified)
