# SPDX-License-Identifier: LGPL-2.1-or-later

"""The children of a Tp.ProcessExecutor, as its workers see them."""

from __future__ import annotations

import contextlib
import math
import multiprocessing
import multiprocessing.resource_tracker
import multiprocessing.spawn
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable, Generator
from concurrent.futures import BrokenExecutor, CancelledError, TimeoutError
from concurrent.futures.process import BrokenProcessPool, _RemoteTraceback
from typing import Any

from . import Plain, child, wire
from .pool import Pool
from .registry import Registry

# How often a worker that waits for its child looks for an interruption, a timeout or a crash.
CHECK_MICROSECONDS = 20_000

# multiprocessing polls all its children whenever it starts one, and takes no lock for that.
_lock = threading.RLock()

_all: Registry[Child] = Registry()

# Python deletes __main__.__file__ when the script ends, and a child may start after that.
_main_file = getattr(sys.modules.get("__main__"), "__file__", None)


def choose_context(context: Any) -> Any:
    """A process that has threads cannot be forked safely, so "fork" becomes "spawn"."""
    if context is None:
        method = multiprocessing.get_start_method(allow_none=True)
        return multiprocessing.get_context("forkserver" if method == "forkserver" else "spawn")
    return multiprocessing.get_context("spawn") if context.get_start_method() == "fork" else context


def _load_error(payload: bytearray) -> BaseException:
    pickled, text = wire.load(payload, "The traceback")
    try:
        error: BaseException = wire.load(pickled, "The exception")
    except wire.UnpicklingError as failure:
        error = failure
    error.__cause__ = _RemoteTraceback(f'\n"""\n{text}"""')  # type: ignore[arg-type]
    return error


class Child:
    """One process. Only the worker that has taken it from its pool uses it."""

    def __init__(self, context: Any, initializer: Callable[[], object] | None,
                 max_calls: int | None) -> None:
        self.calls_left = max_calls or math.inf
        self.is_ready = False
        self.is_busy = False  # or in an unknown state
        self.deadline = math.inf

        ours, theirs = socket.socketpair()
        wire.set_timeout(ours, CHECK_MICROSECONDS)
        self.wire = wire.Wire(ours, self.check)
        their_lifeline, self._lifeline = multiprocessing.Pipe(duplex=False)
        _all.add(self)

        self.process = context.Process(target=child.main,
                                       args=(theirs, their_lifeline, initializer))
        with theirs, their_lifeline:
            try:
                self._start()
            except BaseException:
                self.close()
                raise

    def _start(self) -> None:
        if _main_file is not None:
            vars(sys.modules["__main__"]).setdefault("__file__", _main_file)

        # The child inherits the mask, until it has a handler. The tracker's start would undo it.
        multiprocessing.resource_tracker.ensure_running()
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            with _lock:
                self.process.start()
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def get_status(self) -> int | None:
        with _lock:
            return self.process.exitcode  # type: ignore[no-any-return]

    def check_interruption(self) -> None:
        if Plain.Future.get_current().get_cancellable().is_cancelled():
            raise CancelledError("The task was interrupted")
        if time.monotonic() >= self.deadline:
            raise TimeoutError("The task timed out")

    def check(self) -> None:
        self.check_interruption()
        # A process that the child has forked can keep the socket open.
        if self.get_status() is not None:
            raise EOFError

    def crash_error(self) -> BrokenProcessPool:
        self.is_busy = True
        deadline = time.monotonic() + 1
        while (status := self.get_status()) is None and time.monotonic() < deadline:
            time.sleep(0.001)

        how = ("closed its connection" if status is None
               else f"exited with status {status}" if status >= 0
               else f"was killed by signal {-status} ({signal.strsignal(-status)})")
        return BrokenProcessPool(f"The child process {self.process.pid} {how}")

    def stop(self) -> None:
        """An idle child leaves in good order. Any other is killed."""
        if self.is_busy or not self.is_ready:
            with _lock:
                self.process.kill()
        with contextlib.suppress(OSError):
            self.wire.socket.shutdown(socket.SHUT_RDWR)

        while self.get_status() is None:
            time.sleep(0.001)
        self.process.join()
        self.close()

    def close(self) -> None:
        self.wire.socket.close()
        self._lifeline.close()
        self.wire.on_timeout = int


class ProcessPool(Pool):
    """A call takes an idle child, or starts one. So there are no more children than workers."""

    def __init__(self, prefix: str, initializer: Callable[[], object] | None, context: Any,
                 max_calls: int | None) -> None:
        super().__init__(prefix)
        self.context = context
        self.children: set[Child] = set()
        self._idle: list[Child] = []
        self._workers: set[int] = set()
        self._child_initializer = initializer
        self._max_calls = max_calls

    def broken_error(self) -> BrokenExecutor:
        error = BrokenProcessPool(
            "A child process could not start, so the executor is not usable. Its initializer has "
            "failed, or the main module has no `if __name__ == '__main__':` around its work")
        error.__cause__ = self.failure
        return error

    def note_ctrl_c(self) -> None:
        """The children have ignored it, and nobody is left to want their results."""
        executor = self.get_executor()
        if executor is not None:
            executor.shutdown_now()

    def after_fork(self) -> None:
        super().after_fork()
        self.children, self._idle, self._workers = set(), [], set()

    def live(self, worker: Any) -> None:
        self._workers.add(threading.get_ident())
        try:
            super().live(worker)
        finally:
            self._workers.discard(threading.get_ident())
            self._stop_surplus()

    def _stop_surplus(self) -> None:
        with contextlib.suppress(IndexError):
            while len(self.children) > len(self._workers):
                self._stop(self._idle.pop(0))

    def _stop(self, taken: Child) -> None:
        self.children.discard(taken)
        taken.stop()

    def _take(self) -> Child:
        try:
            return self._idle.pop()
        except IndexError:
            pass
        taken = Child(self.context, self._child_initializer, self._max_calls)
        self.children.add(taken)
        return taken

    def _give_back(self, taken: Child) -> None:
        if taken.is_busy or taken.calls_left == 0:
            self._stop(taken)
        else:
            self._idle.append(taken)
        if len(self.children) > len(self._workers):
            self._stop_surplus()  # Under caller-runs, the caller has had one of its own.

    def _await_ready(self, taken: Child) -> None:
        try:
            kind, payload = taken.wire.receive()
        except (EOFError, ConnectionError):
            failure: BaseException = taken.crash_error()
            if (taken.get_status() or 0) < 0:
                raise failure from None  # The next child may well start.
        else:
            taken.is_ready = True
            if kind == wire.READY:
                return
            failure = _load_error(payload)
            taken.calls_left = 0

        self.failure = failure
        raise self.broken_error()

    def _send(self, kind: int, call: tuple[Any, ...], timeout: float | None) -> Child:
        """Returns the child that has the call, and is to be given back."""
        payload = wire.dump(call, "The function or an argument")
        while True:
            taken = self._take()
            is_new = not taken.is_ready
            try:
                taken.deadline = math.inf
                if is_new:
                    self._await_ready(taken)
                if timeout is not None:
                    taken.deadline = time.monotonic() + timeout
                taken.is_busy = True
                taken.calls_left -= 1
                taken.wire.send(kind, payload)
                return taken
            except (EOFError, ConnectionError):
                # One that has died while it was idle is no fault of this call.
                error = taken.crash_error()
                self._give_back(taken)
                if is_new:
                    raise error from None
            except BaseException:
                self._give_back(taken)
                raise

    def _receive(self, taken: Child) -> tuple[int, Any]:
        """Returns the next item or the result, and raises the call's exception."""
        while True:
            try:
                kind, payload = taken.wire.receive()
            except (EOFError, ConnectionError):
                raise taken.crash_error() from None

            if kind == wire.RESULT:
                taken.is_busy = False
                return kind, wire.load(payload, "The result")
            if kind == wire.ERROR:
                taken.is_busy = False
                raise _load_error(payload)
            if kind == wire.ITEM:
                return kind, wire.load(payload, "An item")

            Plain.Future.get_current().report_progress(*wire.load(payload, "The progress"))
            taken.check_interruption()

    def call(self, timeout: float | None, *call: Any) -> Any:
        """Makes a call in a child. The timeout does not count the time that one takes to start."""
        taken = self._send(wire.CALL, call, timeout)
        try:
            return self._receive(taken)[1]
        finally:
            self._give_back(taken)

    def stream(self, *call: Any) -> Generator[Any, None, Any]:
        taken = self._send(wire.STREAM, call, None)
        try:
            while True:
                kind, value = self._receive(taken)
                if kind == wire.RESULT:
                    return value
                yield value
        finally:
            self._give_back(taken)


def _leave_to_parent() -> None:
    global _lock

    _lock = threading.RLock()
    for inherited in _all:
        inherited.close()
        # Otherwise multiprocessing would try to wait for it when this process exits.
        vars(multiprocessing.process)["_children"].discard(getattr(inherited, "process", None))


os.register_at_fork(after_in_child=_leave_to_parent)
