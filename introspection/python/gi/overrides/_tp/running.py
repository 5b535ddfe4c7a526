# SPDX-License-Identifier: LGPL-2.1-or-later

"""A call on its worker, and its end."""

from __future__ import annotations

import functools
import os
import threading
import weakref
from concurrent.futures._base import FINISHED, PENDING
from typing import Any

from gi.repository import GObject

from . import Plain, errors, events
from .future import Future

#: The future, its pool, the function and its arguments, and then any callbacks: see delivery.py.
#: It is one flat sequence, since collections take much of a short call's time.
Call = Any

#: The futures, Python's or C's, whose Python work is under way.
in_progress: set[Any] = set()

_current_run = Plain.Future.get_current
_remove_if_dead = weakref._remove_dead_weakref  # type: ignore[attr-defined]


class SharedRun:
    """The source of the outcome for all the futures that have joined under one key."""

    _tp_error: BaseException | None = None

    _lock = threading.RLock()
    # Ctrl-C would be lost in the callbacks of a WeakValueDictionary.
    _all: dict[tuple[int, str], weakref.ref[SharedRun]] = {}

    def __init__(self, name: tuple[int, str]) -> None:
        self._finalizer = events.finalizer(functools.partial(_remove_if_dead, self._all, name))
        self._all[name] = weakref.ref(self)

    @classmethod
    def obtain(cls, group: Any, key: str) -> SharedRun:
        name = hash(group), key
        with cls._lock:
            reference = cls._all.get(name)
            return reference and reference() or cls(name)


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
    future, pool, function, args = call[0], call[1], call[2], call[3]
    if pool.failure is not None:
        return _run_task(call)
    if future._has_started:
        return _give_up(future)

    future._has_started = True
    if future._lock is not None and not future._may_start():
        return False

    try:
        in_progress.add(future)
        future._result = function(*args)
    except BaseException as error:
        _fail(future, error)
        return False
    else:
        # See Future._get_lock().
        future._has_returned = True
        if future._lock is None:
            future._state, future._native = FINISHED, None
        else:
            future._locked(future._succeed)
            if future._done_callbacks is not None or future._state is not FINISHED:
                # C wakes its own waiters, and then sends the event that calls the callbacks.
                _current_run().return_void()
                return False
        return True
    finally:
        in_progress.discard(future)
        del call, future, function, args  # A traceback holds this frame.


@events.handles(Plain.PythonEvent.RUN_TASK)
def _run_task(call: Call) -> bool:
    future, pool, function, args = call[0], call[1], call[2], call[3]

    # A run can outlast its future for tasks that have joined it, and a task can be submitted again.
    is_repeated, future._has_started = future._has_started, True
    is_own_run = future._state is PENDING if future._lock is None else future._may_start()
    if is_own_run and pool.failure is not None:
        _fail(future, pool.broken_error())
        return False
    if is_own_run and is_repeated:
        return _give_up(future)
    if not is_own_run and _current_run().is_done():
        return False

    run = future if is_own_run and future._source is None else _current_run()
    try:
        in_progress.add(run)
        value = function(*args)
    except BaseException as error:
        _fail(future, error)
        return False
    else:
        if run is not future:
            return_value(run, value)
            return False
        future._result = value
        if future._state is not PENDING:
            future._result = None
        return True
    finally:
        in_progress.discard(run)
        del call, run, future, function, args  # A traceback holds this frame.


def _give_up(future: Future[Any]) -> bool:
    """C has repeated the event for Ctrl-C, which has come just before or after the function."""
    future._mark_read()
    _current_run().cancel(False)
    return False


def _fail(future: Future[Any], error: BaseException) -> None:
    if future._source is not None:
        future._source._tp_error = error
    future._locked(future._note_exception, error)
    return_error(_current_run(), error)


@events.handles(Plain.PythonEvent.SUCCEEDED)
def _succeeded(call: Call) -> bool:
    """Like the end of _run_bare(), now that C has had the last word."""
    future = call[0]
    future._has_returned = True
    if future._lock is None:
        future._state, future._native = FINISHED, None
    else:
        future._locked(future._succeed)
        future._call_done_callbacks()
    return True


@events.handles(Plain.PythonEvent.ENDED)
def _ended(call: Call) -> bool:
    future = call[0]
    if future._state is PENDING:
        future._settle(Plain.python_get_subject().future)
    future._call_done_callbacks()
    return True


def _after_fork() -> None:
    SharedRun._lock = threading.RLock()
    in_progress.clear()


os.register_at_fork(after_in_child=_after_fork)
