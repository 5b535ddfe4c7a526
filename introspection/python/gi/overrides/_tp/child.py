# SPDX-License-Identifier: LGPL-2.1-or-later

"""What runs in a child of Tp.ProcessExecutor."""

from __future__ import annotations

import contextlib
import fcntl
import os
import signal
import socket
import threading
import traceback
from collections.abc import Callable
from concurrent.futures._base import LOGGER
from multiprocessing.connection import Connection
from typing import Any

from gi.repository import Gio

from . import current, wire

# A smaller step of progress is not worth a message, unless it is the last.
_PROGRESS_STEP = 0.001


class _Parent:
    """The parent, as the child sees it. For Tp.current() it stands in for the call's C future."""

    def __init__(self, connection: socket.socket) -> None:
        self.wire = wire.Wire(connection)
        self._lock = threading.RLock()  # The call may report from threads of its own.
        self._cancellable = Gio.Cancellable()  # An interrupted child is killed instead.
        self._sent: tuple[float, str | None] = (0, None)
        self._latest: tuple[float, str | None] = self._sent

    def send(self, kind: int, payload: bytes | memoryview = b"") -> None:
        with self._lock:
            self.wire.send(kind, payload)

    def get_cancellable(self) -> Gio.Cancellable:
        return self._cancellable

    def report_progress(self, fraction: float, text: str | None) -> None:
        self._latest = (float(fraction), text)
        if text != self._sent[1] or abs(fraction - self._sent[0]) >= _PROGRESS_STEP:
            self._send_progress()

    def _send_progress(self) -> None:
        self._sent = self._latest
        self.send(wire.PROGRESS, wire.dump(self._sent, "The progress"))

    def finish(self, kind: int, payload: memoryview) -> None:
        if self._latest != self._sent:
            self._send_progress()
        self._sent = self._latest = (0, None)
        self.send(kind, payload)


def _die_with_parent(lifeline: Connection) -> None:
    """Only the parent has the other end of `lifeline`, and never writes to it."""
    def watch() -> None:
        lifeline.poll(None)
        os._exit(1)

    os.set_inheritable(lifeline.fileno(), False)
    if not hasattr(fcntl, "F_SETSIG"):
        threading.Thread(target=watch, daemon=True).start()
        return

    # The kernel needs no thread for it, and so no interpreter lock that a call may be holding.
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
    if lifeline.poll():
        os._exit(1)


def _dump_error(error: BaseException) -> memoryview:
    """The traceback goes apart from the exception, so that it arrives even if that does not."""
    text = "".join(traceback.format_exception(type(error), error, error.__traceback__))
    try:
        pickled = wire.dump(error, f"The exception {type(error).__name__}")
    except BaseException as failure:
        pickled = wire.dump(failure, "The exception")
    return wire.dump((bytes(pickled), text), "The traceback")


def _call(parent: _Parent, kind: int, payload: bytearray) -> Any:
    function, args, kwargs = wire.load(payload, "The function or an argument")
    if kind == wire.CALL:
        return function(*args, **kwargs)

    items = iter(function(*args, **kwargs))
    while True:
        try:
            item = next(items)
        except StopIteration as stop:
            return stop.value
        parent.send(wire.ITEM, wire.dump(item, "An item"))


def _answer(parent: _Parent) -> None:
    """A function of its own, so that an idle child holds nothing of its last call."""
    request = parent.wire.receive()
    try:
        answer = wire.RESULT, wire.dump(_call(parent, *request), "The result")
    except BaseException as error:
        answer = wire.ERROR, _dump_error(error)
    parent.finish(*answer)


def main(connection: socket.socket, lifeline: Connection,
         initializer: Callable[[], object] | None) -> None:
    _die_with_parent(lifeline)

    # A terminal's Ctrl-C reaches the children too, but it is for the parent to act on. Unlike
    # SIG_IGN, a handler is not passed on to the programs that a call starts.
    signal.signal(signal.SIGINT, lambda *_: None)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])

    connection.setblocking(True)
    connection.set_inheritable(False)
    parent = _Parent(connection)

    with connection, contextlib.suppress(EOFError, ConnectionError):
        try:
            if initializer is not None:
                initializer()
        except BaseException as error:
            LOGGER.critical("Exception in initializer:", exc_info=True)
            parent.send(wire.ERROR, _dump_error(error))
            return

        current.remote = parent
        parent.send(wire.READY)
        while True:
            _answer(parent)
