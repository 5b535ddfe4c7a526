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
from .future import CANCELLED, Future

ResultFunc = Callable[[Any], object]
ErrorFunc = Callable[[BaseException], object]
DoneFunc = Callable[[Future[Any]], object]
ProgressFunc = Callable[[float, str | None], object]


class Completion:
    __slots__ = ("future", "on_result", "on_error", "on_done")

    def __init__(self, future: Future[Any], on_result: ResultFunc | None,
                 on_error: ErrorFunc | None, on_done: DoneFunc | None) -> None:
        self.future = future
        self.on_result = on_result
        self.on_error = on_error
        self.on_done = on_done

    def deliver(self, native: Any) -> None:
        future = self.future
        if future._state is not FINISHED:
            future._settle(native)

        if future._is_stale and future._state is FINISHED:
            future.exception()
            future = Future(future._pool)
            future._state = CANCELLED

        try:
            if future._exception is not None:
                if self.on_error is not None:
                    future.exception()
                    self.on_error(future._exception)
            elif future._state is FINISHED and self.on_result is not None:
                self.on_result(future._result)
        finally:
            if self.on_done is not None:
                self.on_done(future)


class TaskCompletion:
    """Goes through run_async(), the one way on which no result is stale and no end is missed."""

    def __init__(self, completion: Completion, task: Any) -> None:
        self._lock = threading.RLock()  # The context's thread may not be the one that submits.
        self._completion = completion
        self._task = task
        self._native: Any = None

    def start(self, executor: Any) -> Any:
        """Returns the C future, or raises the refusal as submit_task() would."""
        with self._lock:
            executor.run_async(self._task, None, self._deliver)
            native = self._task.get_future()
            if native is None:
                raise errors.RejectedError("The executor belongs to the parent process")

            has_started = self._completion.future._state is not PENDING
            if not has_started and native.get_state() == Plain.TaskState.FAILED:
                error = native.get_error()
                if error.domain == errors.EXECUTOR_DOMAIN or errors.is_cancellation(error):
                    raise error

            self._native = native
            return native

    def _deliver(self, executor: Any, result: Any) -> None:
        with self._lock:
            completion, task, native = self._completion, self._task, self._native
            # PyGObject keeps an async callback until it is given another.
            del self._completion, self._task, self._native

        # Finishing counts as reading the error. That is right only for a refusal, which was raised.
        if native is None:
            with contextlib.suppress(GLib.Error):
                executor.run_finish(result)
            return

        if task.get_future() != native:
            completion.future._is_stale = True  # C has put a cancelled stand-in in its place.
        completion.deliver(native)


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
