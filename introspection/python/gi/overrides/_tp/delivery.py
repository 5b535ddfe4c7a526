# SPDX-License-Identifier: LGPL-2.1-or-later

"""The callbacks of Executor.run(). C sends these events on the caller's main context.

A call has them as a list: on_result, on_error, on_done, on_progress, and the last progress told.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from concurrent.futures._base import FINISHED, PENDING
from typing import Any

from . import Plain, events
from .future import CANCELLED, Future
from .running import Call

ResultFunc = Callable[[Any], object]
ErrorFunc = Callable[[BaseException], object]
DoneFunc = Callable[[Future[Any]], object]
ProgressFunc = Callable[[float, str | None], object]


def call_back(callback: Callable[..., object], *args: Any) -> None:
    """What a callback raises is printed, as for any other on a main loop."""
    try:
        callback(*args)
    except Exception as error:
        sys.excepthook(type(error), error, error.__traceback__)


@events.handles(Plain.PythonEvent.DELIVER)
def _deliver(call: Call) -> bool:
    future, callbacks = call[0], call[5]
    if future._state is PENDING:
        future._settle(Plain.python_get_subject().future)

    if future._is_stale and future._state is FINISHED:
        future._mark_read()
        future = Future()
        future._state = CANCELLED

    # Each is struck off first, since the event comes again after Ctrl-C.
    on_result, on_error, on_done = callbacks[:3]
    callbacks[:2] = None, None
    if future._exception is not None:
        if on_error is not None:
            future._mark_read()
            call_back(on_error, future._exception)
    elif future._state is FINISHED and on_result is not None:
        call_back(on_result, future._result)

    if on_done is not None:
        callbacks[2] = None
        call_back(on_done, future)
    return True


@events.handles(Plain.PythonEvent.DELIVER_STALE)
def _deliver_stale(call: Call) -> bool:
    call[0]._is_stale = True
    return _deliver(call)


@events.handles(Plain.PythonEvent.PROGRESS)
def _tell_progress(call: Call) -> bool:
    task, callbacks = Plain.python_get_subject().object, call[5]
    report = task.get_progress(), task.get_progress_text()
    if report != callbacks[4] and not call[0]._is_stale:
        callbacks[4] = report
        call_back(callbacks[3], *report)
    return True
