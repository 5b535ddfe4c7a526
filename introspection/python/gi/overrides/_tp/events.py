# SPDX-License-Identifier: LGPL-2.1-or-later

"""How C calls Python, and how Ctrl-C gets through that.

Every event from C comes to one receiver, as a number that holds the event and the id of an entry
in `table`.

The main thread runs signal handlers in whatever Python code it is in, and PyGObject would only
print what they raise in a callback. So on that thread the receiver is inside a guard. The guard
keeps the exception, C sends the event again, and `call()` raises the exception when C has returned.
A wait ends for it too, since a waiting main thread is sent a CHECK event from time to time.

A handler of an event must therefore be safe to interrupt and repeat.
"""

from __future__ import annotations

import _thread
import itertools
import os
import sys
import threading
from collections.abc import Callable, Generator
from types import FrameType
from typing import Any, TypeVar

from . import Plain

T = TypeVar("T")
Handler = Callable[[Any], bool]

_ID_SHIFT = 5
_LAST = int(Plain.PythonEvent.LAST)
_EVENT_MASK = _LAST - 1
_RELEASE = int(Plain.PythonEvent.RELEASE)  # The events after this one need no entry.
_AGAIN = -1
_N_GUARDS = 16

#: What C knows by id. An id is never used twice.
table: dict[int, Any] = {}
new_id = itertools.count(1).__next__

_handlers: list[Handler] = [bool] * _LAST
_has_guards = False

# The exceptions that are on their way out of C, by the frame of the call() that is to raise them.
_kept: dict[FrameType, BaseException] = {}

#: While this is set, a wait of the main thread ends if it returns True.
stop_waiting: Callable[[], bool] | None = None


def on_main_thread() -> bool:
    return threading.get_ident() == threading.main_thread().ident


def handles(event: int) -> Callable[[Handler], Handler]:
    """Registers a function, which is given the event's entry in `table` and answers for C."""
    def register(handler: Handler) -> Handler:
        _handlers[event] = handler
        return handler

    return register


def _receive(message: int) -> int:
    number, event = message >> _ID_SHIFT, message & _EVENT_MASK
    if event == _RELEASE:
        table.pop(number, None)
        return 1

    entry = table.get(number)
    if (entry is None and event < _RELEASE) or not _handlers[event](entry):
        return 0
    if message & _LAST:
        table.pop(number, None)
    return 1


@handles(Plain.PythonEvent.CHECK)
def _may_go_on_waiting(_: None) -> bool:
    return _find_call() not in _kept and not (stop_waiting and stop_waiting())


def _find_call() -> FrameType | None:
    frame: FrameType | None = sys._getframe()
    while frame is not None and frame.f_code is not call.__code__:
        frame = frame.f_back
    return frame


def keep(error: BaseException) -> None:
    """For the main thread, inside a callback from C: has `error` raised once C has returned."""
    frame = _find_call()
    if frame is not None:
        _kept.setdefault(frame, error)
    elif isinstance(error, KeyboardInterrupt):
        # The program has entered C by itself, as in GLib.MainContext.iteration(). The signal is
        # repeated a moment later, from another thread, until it arrives outside the callback.
        _thread.start_new_thread(_thread.interrupt_main, ())
    elif isinstance(error, SystemExit):
        raise error  # PyGObject exits, as for any callback.
    else:
        sys.excepthook(type(error), error, error.__traceback__)


def _guard() -> Generator[int, int, None]:
    """A function would run the signal handlers before it had entered its `try`."""
    global _has_guards

    try:
        while True:
            answer = _AGAIN
            try:
                while True:
                    answer = _receive((yield answer))
            except BaseException as error:
                keep(error)
    finally:
        _has_guards = False


def _set_guards() -> None:
    global _has_guards

    for depth in range(_N_GUARDS):
        guard = _guard()
        next(guard)
        Plain.python_set_guard(depth, guard.send)
    _has_guards = True


def call(function: Callable[..., T], /, *args: Any) -> T:
    """Makes a call into C, and raises what a signal handler has raised meanwhile."""
    if not _has_guards and on_main_thread():
        _set_guards()

    try:
        return function(*args)
    except RuntimeError as error:
        # PyGObject makes a GLib.Error in Python code, and leaves what interrupts that here.
        if error.args == ("Converting the GError failed",):
            raise sys.last_value or error from None
        raise
    finally:
        # Under caller-runs a traceback holds this frame, and no cycle through C is ever collected.
        del function, args
        if _kept and sys._getframe() in _kept:
            raise _kept.pop(sys._getframe()) from None


def _after_fork() -> None:
    """The thread that has forked is the main one now, and the old one may have been in a guard."""
    global _has_guards, stop_waiting

    _has_guards, stop_waiting = False, None


Plain.python_set_receiver(_receive)
os.register_at_fork(after_in_child=_after_fork)
if on_main_thread():
    _set_guards()
