# SPDX-License-Identifier: LGPL-2.1-or-later

"""How C calls Python, and how Ctrl-C gets through that.

An event from C is a number, its message, that holds the kind of event and the id of an entry in
`table`.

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
from types import CodeType, FrameType
from typing import Any, TypeVar

from . import Plain

T = TypeVar("T")
Function = TypeVar("Function", bound=Callable[..., Any])
Handler = Callable[[Any], bool]
Finalizer = Generator[None, None, None]

_ID_SHIFT = 5
_LAST = int(Plain.PythonEvent.LAST)
_EVENT_MASK = _LAST - 1
_AGAIN = -1
_N_GUARDS = 16

#: What C knows by id. An id is never used twice.
table: dict[int, Any] = {}
new_id = itertools.count(1).__next__

_handlers: dict[int, tuple[Handler, bool]] = {}
_has_guards = False
_callers: set[CodeType] = set()

#: The exceptions that are on their way out of C, by the frame that is to raise them.
kept: dict[FrameType, BaseException] = {}

#: While this is set, a wait of the main thread ends if it returns True.
stop_waiting: Callable[[], bool] | None = None


def on_main_thread() -> bool:
    return threading.get_ident() == threading.main_thread().ident


def handles(event: int, *, by_id: bool = False) -> Callable[[Handler], Handler]:
    """Registers a function that answers for C. It is given the event's entry in `table`, if that is
    still there, or with `by_id` the id itself."""
    def register(handler: Handler) -> Handler:
        _handlers[int(event)] = handler, by_id
        return handler

    return register


def _receive(message: int) -> bool:
    handler, by_id = _handlers[message & _EVENT_MASK]
    number = message >> _ID_SHIFT

    # The traceback of a failed call holds this frame, which must not hold the call in turn.
    try:
        entry = number if by_id else table.get(number)
        if entry is None or not handler(entry):
            return False
    finally:
        entry = None
    if message & _LAST:
        table.pop(number, None)
    return True


@handles(Plain.PythonEvent.FORGET)
def _forget(entry: object) -> bool:
    return True


@handles(Plain.PythonEvent.CHECK, by_id=True)
def _may_go_on_waiting(number: int) -> bool:
    return _find_call() not in kept and not (stop_waiting and stop_waiting())


def _find_call() -> FrameType | None:
    frame: FrameType | None = sys._getframe()
    while frame is not None and frame.f_code not in _callers:
        frame = frame.f_back
    return frame


def keep(error: BaseException) -> None:
    """For the main thread, inside a callback from C: has `error` raised once C has returned."""
    frame = _find_call()
    if frame is not None:
        kept.setdefault(frame, error)
    elif isinstance(error, KeyboardInterrupt):
        # The program has entered C by itself, as in GLib.MainContext.iteration(). The signal is
        # repeated a moment later, from another thread, until it arrives outside the callback.
        _thread.start_new_thread(_thread.interrupt_main, ())
    elif isinstance(error, SystemExit):
        raise error  # PyGObject exits, as for any callback.
    else:
        sys.excepthook(type(error), error, error.__traceback__)


class _CtrlC:
    """Repeats Ctrl-C as it is freed. No Python code runs for that, so the signal is handled by the
    code that comes next."""

    __del__ = staticmethod(_thread.interrupt_main)


def finalizer(function: Callable[[], object]) -> Finalizer:
    """Gives an object that calls `function` when it is freed or closed, and again after Ctrl-C.

    Python only prints a Ctrl-C that lands in a `__del__`, and can raise it before the method has
    entered a `try`. A generator that is being closed is already inside its own.
    """
    def wait_for_close(is_finalizing: Callable[[], bool] = sys.is_finalizing) -> Finalizer:
        try:
            try:
                yield
            except GeneratorExit:
                pass
            if not is_finalizing():
                function()
        except KeyboardInterrupt:
            _ = _CtrlC()
            function()

    generator = wait_for_close()
    next(generator)
    return generator


def _guard() -> Generator[int, int, None]:
    """A function would run the signal handlers before it had entered its `try`."""
    global _has_guards

    caught: list[BaseException] = []
    try:
        while True:
            answer = _AGAIN
            try:
                # keep() may repeat the signal at once, so for Ctrl-C it is called inside the `try`.
                if caught:
                    keep(caught.pop())
                while True:
                    message = yield answer
                    answer = _receive(message)
            except BaseException as error:
                caught.append(unmask(error))
                if not isinstance(caught[0], KeyboardInterrupt):
                    keep(caught.pop())
    finally:
        _has_guards = False


def _set_guards() -> None:
    global _has_guards

    for depth in range(_N_GUARDS):
        guard = _guard()
        next(guard)
        Plain.python_connect(depth, guard.send)
    _has_guards = True


def enters_c(function: Function) -> Function:
    """Marks a function that calls C, and then raise_kept() if there is anything in `kept`."""
    _callers.add(function.__code__)
    return function


def raise_kept() -> None:
    if sys._getframe(1) in kept:
        raise kept.pop(sys._getframe(1)) from None


def unmask(error: BaseException) -> BaseException:
    """PyGObject makes a GLib.Error in Python code, and only prints what interrupts that."""
    if error.args != ("Converting the GError failed",):
        return error

    # Printing has left these set, and they hold the frames of the interrupted call.
    printed: BaseException | None = getattr(sys, "last_value", None)
    for name in "last_type", "last_value", "last_traceback", "last_exc":
        vars(sys).pop(name, None)
    return printed or error


@enters_c
def call(function: Callable[..., T], /, *args: Any) -> T:
    """Makes a call into C, and raises what a signal handler has raised meanwhile."""
    if not _has_guards and on_main_thread():
        _set_guards()

    try:
        return function(*args)
    except RuntimeError as error:
        raise unmask(error) from None
    finally:
        # Under caller-runs a traceback holds this frame, and no cycle through C is ever collected.
        del function, args
        if kept:
            raise_kept()


def _after_fork() -> None:
    """The thread that has forked is the main one now, and the old one may have been in a guard."""
    global _has_guards, stop_waiting

    _has_guards, stop_waiting = False, None


os.register_at_fork(after_in_child=_after_fork)
Plain.python_connect(-1, _receive)
if on_main_thread():
    _set_guards()
