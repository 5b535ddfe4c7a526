# SPDX-License-Identifier: LGPL-2.1-or-later

"""The typelib's blocking methods, unchanged except that Ctrl-C interrupts them."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from gi.repository import Gio, GLib

from . import Plain, errors, shutdown, waits

SECOND = 1_000_000


class Closed(NamedTuple):
    has_terminated: bool
    out_unstarted: list[Any]


class BlockingMethods:
    """Those of Tp.Executor. As in C, times are in microseconds and errors are GLib.Error."""

    def await_termination(self, timeout: int = waits.FOREVER,
                          cancellable: Gio.Cancellable | None = None) -> bool:
        wait = Plain.Executor.await_termination
        return bool(waits.in_slices(lambda limit: wait(self, limit, cancellable), timeout))

    def wait_for_room(self, timeout: int = waits.FOREVER,
                      cancellable: Gio.Cancellable | None = None) -> bool:
        return waits.for_room(self, timeout, cancellable)

    def invoke_all(self, tasks: Sequence[Any], timeout: int = waits.FOREVER,
                   cancellable: Gio.Cancellable | None = None) -> Any:
        invoke = Plain.Executor.invoke_all
        return waits.for_batch(lambda own: invoke(self, tasks, timeout, own), tasks, cancellable)

    def invoke_any(self, tasks: Sequence[Any], timeout: int = waits.FOREVER,
                   cancellable: Gio.Cancellable | None = None) -> Any:
        invoke = Plain.Executor.invoke_any
        return waits.for_batch(lambda own: invoke(self, tasks, timeout, own), tasks, cancellable)

    def close(self, grace: int, cancellable: Gio.Cancellable | None = None) -> Any:
        # C has both waits in one call, which cannot be sliced.
        if not waits.on_main_thread() or shutdown.is_shared(self):
            return Plain.Executor.close(self, grace, cancellable)

        Plain.Executor.shutdown(self)
        try:
            return Closed(self.await_termination(grace, cancellable), [])
        except GLib.Error as error:
            if not errors.is_timeout(error) and not errors.is_cancellation(error):
                raise

        unstarted = Plain.Executor.shutdown_now(self)
        return Closed(self.await_termination(max(grace, SECOND), cancellable), unstarted)


def _slice(cls: Any, name: str, has_ended: Callable[[Any], bool]) -> None:
    wait = getattr(cls, name)

    def method(self: Any, timeout: int = waits.FOREVER,
               cancellable: Gio.Cancellable | None = None) -> Any:
        return waits.in_slices(lambda limit: wait(self, limit, cancellable), timeout,
                               lambda: has_ended(self))

    setattr(cls, name, method)


def patch_other_waits() -> None:
    _slice(Plain.Future, "wait", Plain.Future.is_done)
    _slice(Plain.Map, "next", lambda _: False)
