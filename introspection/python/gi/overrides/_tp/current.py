# SPDX-License-Identifier: LGPL-2.1-or-later

"""Tp.current()."""

from concurrent.futures import CancelledError
from typing import Any

from gi.repository import Gio

from . import Plain, errors


class Current:
    """The running task, as its own code sees it."""

    def __init__(self, native: Any) -> None:
        self._native = native
        #: Cancelled when the task is interrupted. Pass it to blocking Gio calls.
        self.cancellable: Gio.Cancellable = native.get_cancellable()

    def is_interrupted(self) -> bool:
        """Whether the task has been told to stop."""
        return bool(self.cancellable.is_cancelled())

    def raise_if_interrupted(self) -> None:
        """Raises CancelledError if the task has been told to stop."""
        if self.is_interrupted():
            raise CancelledError("The task was interrupted")

    def report_progress(self, fraction: float, text: str | None = None) -> None:
        """Tells `on_progress` and the task's group how far it has come, from 0 to 1."""
        self._native.report_progress(fraction, None if text is None else errors.to_c_string(text))


#: In a child of Tp.ProcessExecutor, what stands in for the C future of the call.
remote: Any = None


def current() -> Current:
    """Returns the task that the calling thread is running."""
    native = Plain.Future.get_current() or remote
    if native is None:
        raise RuntimeError("Tp.current() was called outside a task")
    return Current(native)
