# SPDX-License-Identifier: LGPL-2.1-or-later

"""The messages between a Tp.ProcessExecutor and a child: a kind, a length and a pickle."""

from __future__ import annotations

import pickle
import socket
import struct
from collections.abc import Callable
from concurrent.futures.process import BrokenProcessPool
from multiprocessing.reduction import ForkingPickler
from typing import Any

# To the child, with (function, args, kwargs).
CALL, STREAM = range(2)

# From the child. A call has any number of PROGRESS and ITEM, and then RESULT or ERROR.
READY, PROGRESS, ITEM, RESULT, ERROR = range(2, 7)

_HEADER = struct.Struct("=BQ")
_CHUNK = 1 << 16


class PicklingError(pickle.PicklingError, TypeError, AttributeError):
    """Something cannot be sent. pickle raises any of the three bases for that."""


class UnpicklingError(pickle.UnpicklingError, BrokenProcessPool):
    """Something was sent and cannot be rebuilt, which ProcessPoolExecutor reports as broken."""


def dump(value: object, what: str) -> memoryview:
    try:
        return memoryview(ForkingPickler.dumps(value))
    except Exception as error:
        raise PicklingError(f"{what} cannot be pickled for another process: {error}") from error


def load(payload: bytes | bytearray, what: str) -> Any:
    try:
        return pickle.loads(payload)
    except BaseException as error:
        message = f"{what} cannot be unpickled in another process: {error!r}"
        raise UnpicklingError(message) from error


def set_timeout(connection: socket.socket, microseconds: int) -> None:
    """socket.settimeout() would add a system call to each send and receive."""
    connection.setblocking(True)
    size = len(connection.getsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, 16))
    for option in socket.SO_RCVTIMEO, socket.SO_SNDTIMEO:
        connection.setsockopt(socket.SOL_SOCKET, option,
                              struct.pack("qq" if size == 16 else "ii", 0, microseconds))


class Wire:
    """One end of the connection. `on_timeout` is called whenever the socket times out."""

    def __init__(self, connection: socket.socket, on_timeout: Callable[[], object] = int) -> None:
        self.socket = connection
        self.on_timeout = on_timeout
        self._received = bytearray()

    def send(self, kind: int, payload: bytes | memoryview = b"") -> None:
        header = _HEADER.pack(kind, len(payload))
        if len(payload) < _CHUNK:
            self._write(header + payload)
        else:
            self._write(header)
            self._write(payload)

    def _write(self, data: bytes | memoryview) -> None:
        while True:
            try:
                n_sent = self.socket.send(data)
            except BlockingIOError:
                n_sent = 0
            if n_sent == len(data):
                return
            data = memoryview(data)[n_sent:]
            self.on_timeout()

    def receive(self) -> tuple[int, bytearray]:
        """Raises EOFError if the other end has gone. If `on_timeout` raises, nothing is lost."""
        received = self._received
        while True:
            if len(received) >= _HEADER.size:
                kind, length = _HEADER.unpack_from(received)
                end = _HEADER.size + length
                if len(received) >= end:
                    payload = received[_HEADER.size:end]
                    del received[:end]
                    return kind, payload

            try:
                chunk = self.socket.recv(_CHUNK)
            except BlockingIOError:
                chunk = None
            if chunk is None:
                self.on_timeout()
            elif chunk:
                received += chunk
            else:
                raise EOFError
