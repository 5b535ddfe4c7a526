# SPDX-License-Identifier: LGPL-2.1-or-later

"""Waiting for an executor's end, and the interpreter's exit.

At exit, pending work has to run first, and the workers have to leave Python before it is finalized.
Only work that has been interrupted is not waited for beyond a grace period.
"""

from __future__ import annotations

import atexit
import contextlib
import os
import signal
import sys
import threading
import time
from concurrent.futures._base import PENDING
from typing import Any

from gi.repository import GLib

from . import Plain, aio, errors, events, running, times, unread
from .future import Future
from .pool import Pool, pools

POLL_SECONDS = 0.001
GRACE_SECONDS = 1.0

has_begun = False
_was_interrupted = False
_has_given_up = False  # on workers, which Python then leaves behind as it does daemon threads


def is_shared(executor: Any) -> bool:
    return bool(executor == Plain.Executor.get_default())


def await_end(executor: Any, pool: Pool) -> None:
    """Waits for an executor that has been shut down."""
    _serve_streams(pool)
    try:
        executor.await_termination()
    except GLib.Error as error:
        raise errors.from_failed_wait(error) from None
    pool.join_threads()
    aio.deliver_pending()


async def await_end_async(executor: Any, pool: Pool) -> None:
    """Like await_end(), while the running loop goes on serving the streams and the callbacks."""
    ended = aio.get_running_loop().create_future()

    def finish(*_: object) -> None:
        if not ended.done():
            ended.set_result(None)

    aio.in_context(aio.choose_context(), executor.close_async, times.FOREVER, None, finish)
    while not ended.done():
        for reader in pool.readers:
            reader.serve_async()
        await sys.modules["asyncio"].wait([ended], timeout=0.05)
    await_end(executor, pool)


def _serve_streams(pool: Pool) -> None:
    """A stream cannot end without its reader, which may be the thread that is about to wait."""
    while [reader for reader in pool.readers if reader.serve()]:
        if events.stop_waiting is not None and events.stop_waiting():
            return


def _is_interrupted(run: Any) -> bool:
    if isinstance(run, Future):
        native = run._native
        if run._state is not PENDING or native is None:
            return run._state is not PENDING
        run = native
    return bool(run.get_cancellable().is_cancelled())


class _Patience:
    """Tells when, for a whole grace period, all the work that is running has been interrupted."""

    def __init__(self, executors: list[Any]) -> None:
        self.n_interrupted = 0
        self._executors = executors
        self._deadline = time.monotonic() + GRACE_SECONDS

    def has_run_out(self) -> bool:
        self.n_interrupted = sum(map(_is_interrupted, running.in_progress.copy()))
        n_active = sum(executor.get_active_count() for executor in self._executors)
        if self.n_interrupted == 0 or self.n_interrupted < n_active:
            self._deadline = time.monotonic() + GRACE_SECONDS
        return time.monotonic() >= self._deadline

    def sleep(self) -> None:
        time.sleep(POLL_SECONDS)
        if self.has_run_out():
            raise TimeoutError


def _empty_shared(executor: Any, patience: _Patience) -> None:
    """The shared executor cannot be shut down, but its workers can be made to leave."""
    executor.set_paused(False)
    Plain.python_end_delays(executor)
    while executor.get_queue_length() > 0 or executor.get_active_count() > 0:
        patience.sleep()
        Plain.python_end_delays(executor)

    executor.set_allow_core_thread_timeout(True)
    executor.set_keep_alive_time(0)
    executor.cancel_queued()
    while executor.get_pool_size() > 0:
        patience.sleep()
        executor.cancel_queued()

    # This delivers the completions.
    with contextlib.suppress(GLib.Error):
        executor.await_termination(0)


def _finish(executor: Any, pool: Pool, patience: _Patience) -> None:
    """Raises TimeoutError if the patience runs out."""
    if is_shared(executor):
        _serve_streams(pool)
        _empty_shared(executor, patience)
        return

    try:
        await_end(executor, pool)
    except errors.DeadlockError:
        # Its work needs a main loop that will not run again.
        executor.shutdown_now()
    except RuntimeError:
        raise TimeoutError from None


def _make_way(executors: list[Any], n_workers: int) -> bool:
    """Gives the tasks that are queued behind interrupted ones workers of their own."""
    backlogged = [executor for executor in executors if executor.get_queue_length() > 0]
    for executor in backlogged:
        executor.set_core_pool_size(executor.get_pool_size() + n_workers)
    return bool(backlogged)


def _drain() -> bool:
    """Returns whether all the work has returned."""
    live = [(executor, pool) for pool in pools if (executor := pool.get_executor()) is not None]
    executors = [executor for executor, _ in live]
    for executor in executors:
        Plain.Executor.shutdown(executor)

    for _ in range(2):
        patience = _Patience(executors)
        try:
            events.stop_waiting = patience.has_run_out
            for executor, pool in live:
                _finish(executor, pool, patience)
            # Those of executors that were dropped have no work left, and are on their way out.
            _wait_for_threads([pool for pool in pools if not pool.get_executor()
                               or is_shared(pool.get_executor())])
            return True
        except TimeoutError:
            if not _make_way(executors, patience.n_interrupted):
                break
        finally:
            events.stop_waiting = None

    n_lost = sum(executor.get_queue_length() for executor in executors)
    if n_lost > 0:
        unread.LOGGER.error("%d tasks did not run: they were queued behind work that was "
                            "interrupted and has not returned", n_lost)
    return False


def _wait_for_threads(of_pools: list[Pool], seconds: float = float("inf")) -> bool:
    deadline = time.monotonic() + seconds
    others = {thread for pool in of_pools for thread in pool.threads} - {threading.current_thread()}
    while any(thread.is_alive() for thread in others):
        if time.monotonic() >= deadline:
            return False
        time.sleep(POLL_SECONDS)
    return True


def _interrupt_all() -> None:
    for pool in pools:
        if (executor := pool.get_executor()) is not None:
            executor.shutdown_now()


def _before_exit() -> None:
    """Runs ahead of the atexit handlers, which may remove what tasks need."""
    global has_begun, _has_given_up, _was_interrupted

    has_begun = True
    try:
        if isinstance(getattr(sys, "last_value", None), KeyboardInterrupt):
            for pool in pools:
                pool.note_ctrl_c()
        _has_given_up = not _drain()
    except KeyboardInterrupt:
        _was_interrupted = True
        _interrupt_all()
        raise
    unread.log_all()


def _at_exit() -> None:
    with contextlib.suppress(KeyboardInterrupt):
        if not _was_interrupted and not _has_given_up:
            _before_exit()
        if not _was_interrupted or _wait_for_threads(list(pools), GRACE_SECONDS):
            unread.log_all()
            Plain.python_disconnect()
            return

    # The user will not wait for the work, and that is not all Python's to leave behind.
    for stream in sys.stdout, sys.stderr:
        with contextlib.suppress(AttributeError, OSError, ValueError):
            stream.flush()
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.raise_signal(signal.SIGINT)


def _after_fork() -> None:
    global has_begun

    has_begun = False


# This is the hook that the standard library's executors use. It is closed once exit has begun.
with contextlib.suppress(RuntimeError):
    threading._register_atexit(_before_exit)  # type: ignore[attr-defined]
atexit.register(_at_exit)
os.register_at_fork(after_in_child=_after_fork)
