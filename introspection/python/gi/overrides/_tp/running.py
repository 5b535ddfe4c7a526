# SPDX-License-Identifier: LGPL-2.1-or-later

"""A call on its worker, and its end."""

from __future__ import annotations

import os
import threading
import weakref
from collections.abc import Callable
from concurrent.futures._base import FINISHED, PENDING, RUNNING
from typing import Any

from gi.repository import GObject

from . import Plain, errors, events
from .future import LIVE, Future

#: The future, the function and its arguments, and the callbacks. A tuple is the cheapest to make.
Call = tuple[Future[Any], Callable[..., Any], tuple[Any, ...], dict[str, Any], Any]

#: The futures, Python's or C's, whose Python work is under way.
in_progress: set[Any] = set()

_current_run = Plain.Future.get_current


class SharedRun:
    """The source of the outcome for all the futures that have joined under one key."""

    _tp_error: BaseException | None = None

    _lock = threading.RLock()
    _all: weakref.WeakValueDictionary[tuple[int, str], SharedRun] = weakref.WeakValueDictionary()

    @classmethod
    def obtain(cls, group: Any, key: str) -> SharedRun:
        with cls._lock:
            return cls._all.setdefault((hash(group), key), cls())


def return_value(native: Any, value: object) -> None:
    native.return_value(GObject.Value(GObject.TYPE_PYOBJECT, value))


def return_error(native: Any, error: BaseException) -> None:
    """Gives C the exception that work has raised."""
    if errors.is_cancellation(error) and native.get_cancellable().is_cancelled():
        native.return_error(errors.interrupted())
        return

    native.return_error(errors.to_gerror(error))
    # Under caller-runs, Ctrl-C was meant for the caller.
    if isinstance(error, KeyboardInterrupt) and events.on_main_thread():
        events.keep(error)


@events.handles(Plain.PythonEvent.RUN_BARE)
def _run_bare(call: Call) -> bool:
    """The usual case, and the one that is made quick: see _run_task() for the general one."""
    future, function, args, kwargs, _ = call
    with future._condition:
        is_usual = future._state is PENDING and not future._pool.is_halted
        if is_usual:
            future._state = RUNNING
    if not is_usual:
        return _run_task(call)

    try:
        in_progress.add(future)
        value = function(*args, **kwargs)
    except BaseException as error:
        _fail(future, error)
        return False
    else:
        with future._condition:
            if future._state is not RUNNING:
                return False
            future._result = value
            if future._done_callbacks is None:
                if future._made_waiters is None:
                    future._state = FINISHED
                else:
                    future._end(FINISHED)
                return True

        # Those who wait in C are to be woken before a done callback can hold them up.
        _current_run().return_void()
        return False
    finally:
        in_progress.discard(future)
        del call, future, function, args, kwargs, _  # A traceback holds this frame.


@events.handles(Plain.PythonEvent.RUN_TASK)
def _run_task(call: Call) -> bool:
    future, function, args, kwargs, _ = call
    with future._condition:
        is_own_run = future._state is PENDING and not future._pool.is_halted
        if is_own_run:
            future._state = RUNNING
    if not is_own_run and not _is_wanted_by_others(future):
        return False

    run = future if is_own_run and future._source is None else _current_run()
    try:
        in_progress.add(run)
        value = function(*args, **kwargs)
    except BaseException as error:
        _fail(future, error)
        return False
    else:
        if run is not future:
            return_value(run, value)
            return False
        with future._condition:
            if future._state is RUNNING:
                future._result = value
        return True
    finally:
        in_progress.discard(run)
        del call, run, future, function, args, kwargs, _  # A traceback holds this frame.


def _is_wanted_by_others(future: Future[Any]) -> bool:
    """Whether tasks have joined the run, or it is that of a task that was submitted again."""
    native = _current_run()
    if future._state is PENDING:
        if future._pool.failure is not None:
            _fail(future, future._pool.broken_error())
        else:
            native.cancel(True)  # The executor is cancelling all that has not started.
        return False

    return future._state is not RUNNING and not native.is_done()


def _fail(future: Future[Any], error: BaseException) -> None:
    if future._source is not None:
        future._source._tp_error = error
    if isinstance(error, KeyboardInterrupt) and events.on_main_thread():
        future._mark_read()
    with future._condition:
        if future._state in LIVE:
            future._exception = error
    return_error(_current_run(), error)


@events.handles(Plain.PythonEvent.ENDED)
def _ended(call: Call) -> bool:
    future = call[0]
    if future._state in LIVE:
        future._settle(Plain.python_get_future())
    future._call_done_callbacks()
    return True


def _after_fork() -> None:
    SharedRun._lock = threading.RLock()
    in_progress.clear()


os.register_at_fork(after_in_child=_after_fork)
