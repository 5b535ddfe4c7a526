# SPDX-License-Identifier: LGPL-2.1-or-later

"""Blocking C calls that Ctrl-C can interrupt.

Python runs signal handlers only on the main thread, and only between C calls. Other threads make
the plain call, in which a worker can run the task that it waits for.
"""

import contextlib
import math
import queue
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from types import TracebackType
from typing import Any

from gi.repository import Gio, GLib

from . import Plain, errors

FOREVER = -1
SLICE = 50_000


def to_microseconds(seconds: float, what: str) -> int:
    if not seconds >= 0:
        raise ValueError(f"{what} must be 0 or more seconds, not {seconds!r}")
    return math.ceil(min(seconds * 1e6, 2.0**62))


def on_main_thread() -> bool:
    return threading.get_ident() == threading.main_thread().ident


@contextlib.contextmanager
def _keeping_interruptions() -> Iterator[None]:
    """Makes sure that what a signal handler raises comes out of a C call.

    PyGObject only prints an exception that comes in a callback, or while it builds a GLib.Error.
    The latter is the first Python code to run after a slice has timed out.
    """
    original = sys.excepthook
    lost: list[BaseException] = []

    def hook(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        in_gerror = trace is not None and trace.tb_frame.f_code is GLib.Error.__init__.__code__
        if on_main_thread() and (in_gerror or isinstance(error, KeyboardInterrupt)):
            lost.append(error)
        else:
            original(kind, error, trace)

    try:
        sys.excepthook = hook
        yield
    finally:
        if sys.excepthook is hook:
            sys.excepthook = original
        if lost:
            raise lost.pop() from None


def in_slices(wait: Callable[[int], Any], timeout: int,
              has_ended: Callable[[], bool] = lambda: False) -> Any:
    """Calls `wait(timeout)`, which loses nothing by timing out and being called again.

    `has_ended` is for a wait whose final answer can itself be a timeout.
    """
    if not on_main_thread():
        return wait(timeout)

    deadline = time.monotonic() + timeout / 1e6 if timeout >= 0 else math.inf
    while True:
        left = (deadline - time.monotonic()) * 1e6
        is_last = left <= SLICE or has_ended()
        try:
            with _keeping_interruptions():
                return wait(math.ceil(min(max(left, 0), SLICE)))
        except GLib.Error as error:
            if is_last or not errors.is_timeout(error):
                raise


def for_room(executor: Any, timeout: int, cancellable: Gio.Cancellable | None) -> bool:
    wait = Plain.Executor.wait_for_room

    # Only a wait with no limit looks for a deadlock, so this makes one that ends at once.
    if timeout < 0 and on_main_thread() and not (cancellable and cancellable.is_cancelled()):
        cancelled = Gio.Cancellable()
        cancelled.cancel()
        try:
            return bool(in_slices(lambda _: wait(executor, FOREVER, cancelled), 0))
        except GLib.Error as error:
            if not errors.is_cancellation(error):
                raise

    return bool(in_slices(lambda limit: wait(executor, limit, cancellable), timeout))


def for_batch(invoke: Callable[[Gio.Cancellable | None], Any], tasks: Sequence[Any],
              cancellable: Gio.Cancellable | None) -> Any:
    """Calls `invoke`, which cannot be sliced, on a thread of its own. Ctrl-C cancels the batch."""
    # C has to see the real caller to tell that a context task would deadlock it.
    if not on_main_thread() or any(isinstance(task, Plain.ContextTask) for task in tasks):
        return invoke(cancellable)

    own = Gio.Cancellable()
    outcome: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def run() -> None:
        try:
            outcome.put(invoke(own))
        except BaseException as error:
            outcome.put(error)

    thread = threading.Thread(target=run, name="tpool-batch")
    handler = cancellable.connect(lambda *_: own.cancel()) if cancellable else 0
    try:
        thread.start()
        result = outcome.get()
    except BaseException:
        own.cancel()
        raise
    finally:
        if cancellable:
            cancellable.disconnect(handler)

    if isinstance(result, BaseException):
        raise result
    return result
