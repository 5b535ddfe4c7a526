# SPDX-License-Identifier: LGPL-2.1-or-later

"""The work that C is given: one call of a Python function."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable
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


# The future, the function and its arguments, and the callbacks. A tuple is the cheapest to make.
Call = tuple[Future[Any], Callable[..., Any], tuple[Any, ...], dict[str, Any], Any]

# The calls that have no Tp.Task, by the number under which C knows them.
bare_calls: dict[int, Call] = {}

_current_run = Plain.Future.get_current


def run_bare(number: int, is_bare: bool, is_last: bool) -> bool:
    has_returned = _run(bare_calls[number], is_bare, None)
    if has_returned and is_last:
        del bare_calls[number]
    return has_returned


def end_bare(native: Any, number: int, is_last: bool) -> None:
    future = (bare_calls.pop(number) if is_last else bare_calls[number])[0]

    # Taking over an error counts as reading it, so that is left until somebody asks.
    with future._lock:
        future._needs_listener = True
        is_watched = future._made_condition is not None
    if is_watched:
        future._settle_and_call_back(native)


def run_task(native: Any, call: Call, share: Share | None) -> None:
    if _run(call, False, share):
        native.return_void()
    del call  # A traceback holds this frame.


def _run(call: Call, is_bare: bool, share: Share | None) -> bool:
    """Returns whether the function has returned, and left nothing for end_bare() to do.

    No exception may escape to PyGObject.
    """
    future, function, args, kwargs, _ = call
    del call, _

    with future._lock:
        is_wanted = future._state is PENDING and not future._pool.is_halted
        if is_wanted:
            future._state = RUNNING
    if not is_wanted and not _runs_anyway(_current_run(), future):
        return False

    try:
        value = function(*args, **kwargs)
    except BaseException as error:
        _fail(_current_run(), future, share, error)
        future = None  # type: ignore[assignment]  # The traceback holds this frame.
        return False
    finally:
        del function, args, kwargs

    # Joined and resubmitted tasks have a run that is not the future's own.
    if not is_bare and (share is not None or future._native not in (None, _current_run())):
        _current_run().return_value(GObject.Value(GObject.TYPE_PYOBJECT, value))

    with future._lock:
        if future._state is not RUNNING:
            return True
        future._result = value

        # A Tp.Task can yet be cancelled behind the future's back, so there C has the last word.
        if not is_bare:
            return True
        if future._made_condition is None:
            future._state = FINISHED
            return True
        if not future._done_callbacks:
            future._end(FINISHED)
            return True

    # Those who wait in C are to be woken before a done callback can hold them up.
    _current_run().return_void()
    return False


def _runs_anyway(native: Any, future: Future[Any]) -> bool:
    """Whether others want the run: tasks that have joined it, or whoever has resubmitted it."""
    if future._state is PENDING:
        if future._pool.failure is not None:
            _fail(native, future, None, future._pool.broken_error())
            return False
        if future._native is None:
            native.cancel(False)

    # The pool is cancelling what has not started, or the future's cancel() is on its way to C.
    if future._native is not None:
        future._native.cancel(False)
    return not native.is_cancelled()


def _fail(native: Any, future: Future[Any], share: Share | None, error: BaseException) -> None:
    if errors.is_cancellation(error) and native.get_cancellable().is_cancelled():
        native.return_error(GLib.Error("The task was interrupted", errors.IO_DOMAIN,
                                       Gio.IOErrorEnum.CANCELLED))
        return

    if isinstance(error, KeyboardInterrupt) and waits.on_main_thread():
        future._caught_ctrl_c = True
    if share is not None:
        share.error = error
    with future._lock:
        if future._state in (PENDING, RUNNING):
            future._exception = error
    native.return_error(errors.to_gerror(error))
