# SPDX-License-Identifier: LGPL-2.1-or-later

"""Blocking C calls that Ctrl-C can interrupt.

Python runs signal handlers only on the main thread, and only in Python code. So while that thread
is blocked, C calls back from time to time.
"""

import math
import sys
import threading
from collections.abc import Callable, Iterator
from types import TracebackType
from typing import Any

from gi.repository import GLib

from . import Plain

FOREVER = -1

# That of the main thread's innermost call.
_check: Callable[[], bool] | None = None


def to_microseconds(seconds: float, what: str) -> int:
    if not seconds >= 0:
        raise ValueError(f"{what} must be 0 or more seconds, not {seconds!r}")
    return math.ceil(min(seconds * 1e6, 2.0**62))


def on_main_thread() -> bool:
    return threading.get_ident() == threading.main_thread().ident


def _run_handlers(caught: list[BaseException]) -> Iterator[bool]:
    """Tells C whether to go on. A function would run the handlers before it had entered its try."""
    while True:
        try:
            while True:
                yield not caught
        except GeneratorExit:
            return
        except BaseException as error:
            caught.append(error)


def interruptibly(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Makes a C call. What a signal handler raises meanwhile ends its wait, and comes out of it."""
    global _check

    caught: list[BaseException] = []
    outer_check, outer_hook = _check, sys.excepthook
    is_main = on_main_thread()

    # PyGObject only prints an exception that comes in a callback, or while it builds a GLib.Error.
    def hook(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        in_gerror = trace is not None and trace.tb_frame.f_code is GLib.Error.__init__.__code__
        if on_main_thread() and (in_gerror or isinstance(error, KeyboardInterrupt)):
            caught.append(error)
        else:
            outer_hook(kind, error, trace)

    try:
        if is_main:
            sys.excepthook = hook
            _check = _run_handlers(caught).__next__
            _check()
            Plain.set_wait_check(_check)
        return function(*args, **kwargs)
    finally:
        # Under caller-runs a traceback holds this frame, and no cycle through C is ever collected.
        del args, kwargs
        if is_main:
            if sys.excepthook is hook:
                sys.excepthook = outer_hook
            _check = outer_check
            Plain.set_wait_check(outer_check)
        if caught:
            raise caught.pop() from None
