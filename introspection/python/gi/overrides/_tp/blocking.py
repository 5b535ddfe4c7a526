# SPDX-License-Identifier: LGPL-2.1-or-later

"""The typelib's methods that can block, unchanged except that Ctrl-C interrupts them.

As in C, times are in microseconds and errors are GLib.Error.
"""

from collections.abc import Callable
from typing import Any

from . import Plain, waits

SUBMISSIONS = "submit_task", "run_async", "schedule", "invoke_all_async", "invoke_any_async"


def _patch(cls: Any, name: str, may_block: Callable[[Any], bool] = lambda _: True,
           timeout_at: int | None = None) -> None:
    """`timeout_at` is the position of a timeout that may be left out."""
    plain = getattr(cls, name)

    def method(self: Any, *args: Any, **kwargs: Any) -> Any:
        if timeout_at is not None and len(args) <= timeout_at:
            kwargs.setdefault("timeout", waits.FOREVER)
        try:
            if may_block(self):
                return waits.interruptibly(plain, self, *args, **kwargs)
            return plain(self, *args, **kwargs)
        finally:
            del args, kwargs  # As in interruptibly().

    setattr(cls, name, method)


def _may_block(executor: Any) -> bool:
    return executor._tp_pool is None or executor._tp_pool.may_block


def patch() -> None:
    _patch(Plain.Executor, "await_termination", timeout_at=0)
    _patch(Plain.Executor, "wait_for_room", timeout_at=0)
    _patch(Plain.Executor, "invoke_all", timeout_at=1)
    _patch(Plain.Executor, "invoke_any", timeout_at=1)
    _patch(Plain.Executor, "close")
    _patch(Plain.Future, "wait", timeout_at=0)
    _patch(Plain.Map, "next", timeout_at=0)

    for name in SUBMISSIONS:
        _patch(Plain.Executor, name, _may_block)
    _patch(Plain.TaskGroup, "submit_task", lambda group: _may_block(group.get_executor()))
    _patch(Plain.Future, "chain_with")
