# SPDX-License-Identifier: LGPL-2.1-or-later

"""Interpreter exit.

Pending work has to run first. And no C thread may come back to Python once that is being finalized,
not even to release a callback, or the process crashes.
"""

import atexit
import contextlib
import os
import signal
import sys
import threading
import time
import weakref
from typing import Any

from gi.repository import GLib

from . import Plain, waits

POLL_SECONDS = 0.001
GRACE_SECONDS = 1.0

has_begun = False
_was_interrupted = False


class Token:
    """Goes with a worker wrapper. C releases it when the last of those workers has left Python."""


# GObject's weak references: an executor can outlive its Python wrapper.
_executors: dict[object, Any] = {}
_tokens: weakref.WeakSet[Token] = weakref.WeakSet()


def register(executor: Any) -> Token:
    key, token = object(), Token()
    _executors[key] = executor.weak_ref(_forget, key)
    _tokens.add(token)
    return token


def _forget(key: object, executors: dict[object, Any] = _executors) -> None:
    """This may be called after the module's globals are gone."""
    executors.pop(key, None)


def is_shared(executor: Any) -> bool:
    return bool(executor == Plain.Executor.get_default())


def _list_executors() -> list[Any]:
    executors = [reference() for reference in list(_executors.values())]
    return [executor for executor in executors if executor is not None]


def _empty_shared(executor: Any) -> None:
    """The shared executor cannot be shut down, but its workers can be made to leave."""
    executor.set_paused(False)
    while executor.get_queue_length() > 0 or executor.get_active_count() > 0:
        time.sleep(POLL_SECONDS)

    Plain.Executor.set_worker_wrapper(executor, None)
    executor.set_allow_core_thread_timeout(True)
    executor.set_keep_alive_time(0)
    executor.cancel_queued()
    while executor.get_pool_size() > 0:
        time.sleep(POLL_SECONDS)
        executor.cancel_queued()

    # This delivers the completions.
    with contextlib.suppress(GLib.Error):
        executor.await_termination(0, None)


def _drain() -> None:
    executors = _list_executors()
    for executor in executors:
        Plain.Executor.shutdown(executor)

    are_all_ending = True
    for executor in executors:
        try:
            if is_shared(executor):
                _empty_shared(executor)
            else:
                executor.await_termination(waits.FOREVER, None)
        except GLib.Error:
            # Its work needs a main loop that will not run again.
            executor.shutdown_now()
            are_all_ending = False

    if are_all_ending:
        _wait_for_workers(float("inf"))


def _wait_for_workers(seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while _tokens and time.monotonic() < deadline:
        time.sleep(POLL_SECONDS)
    return not _tokens


def _before_exit() -> None:
    """Runs ahead of the atexit handlers, which may remove what tasks need."""
    global has_begun, _was_interrupted

    has_begun = True
    try:
        _drain()
    except KeyboardInterrupt:
        _was_interrupted = True
        for executor in _list_executors():
            executor.shutdown_now()
        raise


def _at_exit() -> None:
    with contextlib.suppress(KeyboardInterrupt):
        if not _was_interrupted:
            _before_exit()
            return
        if _wait_for_workers(GRACE_SECONDS):
            return

    # The user will not wait for the work, and finalizing under it is not safe.
    for stream in sys.stdout, sys.stderr:
        with contextlib.suppress(AttributeError, OSError, ValueError):
            stream.flush()
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.raise_signal(signal.SIGINT)


def _forget_parent() -> None:
    global has_begun

    has_begun = False
    _executors.clear()
    _tokens.clear()


# This is the hook that the standard library's executors use. It is closed once exit has begun.
with contextlib.suppress(RuntimeError):
    threading._register_atexit(_before_exit)  # type: ignore[attr-defined]
atexit.register(_at_exit)
os.register_at_fork(after_in_child=_forget_parent)
