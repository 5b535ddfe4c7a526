# SPDX-License-Identifier: LGPL-2.1-or-later

"""The callbacks of Executor.run(). C sends these events on the caller's main context.

A call that has callbacks is a list. After the four items of any call come on_result, on_error,
on_done, on_progress, and the last progress that was told.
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

_ON_RESULT, _ON_ERROR, _ON_DONE, _ON_PROGRESS, _LAST_PROGRESS = range(4, 9)


def call_back(callback: Callable[[Any], object], argument: Any) -> None:
    """What a callback raises is printed, as for any other on a main loop."""
    try:
        callback(argument)
    except Exception as error:
        sys.excepthook(type(error), error, error.__traceback__)


@events.handles(Plain.PythonEvent.DELIVER)
def _deliver(call: Call) -> bool:
    future, _, _, _, on_result, on_error, on_done, _, _ = call
    if future._state is PENDING:
        future._settle(Plain.python_get_subject().future)

    if future._is_stale and future._state is FINISHED:
        future._mark_read()
        future = Future()
        future._state = CANCELLED

    # Each is struck off first, since the event comes again after Ctrl-C.
    call[_ON_RESULT] = call[_ON_ERROR] = None
    if future._exception is not None:
        if on_error is not None:
            future._mark_read()
            call_back(on_error, future._exception)
    elif future._state is FINISHED and on_result is not None:
        call_back(on_result, future._result)

    if on_done is not None:
        call[_ON_DONE] = None
        call_back(on_done, future)
    return True


@events.handles(Plain.PythonEvent.DELIVER_STALE)
def _deliver_stale(call: Call) -> bool:
    call[0]._is_stale = True
    return _deliver(call)


@events.handles(Plain.PythonEvent.PROGRESS)
def _tell_progress(call: Call) -> bool:
    task = Plain.python_get_subject().object
    report = task.get_progress(), task.get_progress_text()
    if report != call[_LAST_PROGRESS] and not call[0]._is_stale:
        call[_LAST_PROGRESS] = report
        call_back(lambda report: call[_ON_PROGRESS](*report), report)
    return True
