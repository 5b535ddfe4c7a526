# SPDX-License-Identifier: LGPL-2.1-or-later

"""The condition of a future."""

from __future__ import annotations

import threading


class Condition:
    """What concurrent.futures uses of a threading.Condition.

    That costs as much to make as a short task does to run, and few futures are ever slept on.
    """

    __slots__ = ("_lock", "_real")

    def __init__(self, lock: threading.RLock) -> None:
        self._lock = lock
        self._real: threading.Condition | None = None

    def acquire(self) -> bool:
        return self._lock.acquire()

    def release(self, *exception: object) -> None:
        self._lock.release()

    __enter__ = acquire
    __exit__ = release

    def wait(self, timeout: float | None = None) -> bool:
        if self._real is None:
            self._real = threading.Condition(self._lock)
        return self._real.wait(timeout)

    def notify_all(self) -> None:
        if self._real is not None:
            self._real.notify_all()
