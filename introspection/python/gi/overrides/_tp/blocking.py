# SPDX-License-Identifier: LGPL-2.1-or-later

"""The typelib's methods that can block, unchanged except that Ctrl-C interrupts them.

As in C, times are in microseconds and errors are GLib.Error.
"""

from collections.abc import Callable
from typing import Any

from . import Plain, waits

# With the number of arguments that come before the timeout, which may be left out.
WAITS = (
    (Plain.Executor, "await_termination", 0),
    (Plain.Executor, "wait_for_room", 0),
    (Plain.Executor, "invoke_all", 1),
    (Plain.Executor, "invoke_any", 1),
    (Plain.Future, "wait", 0),
    (Plain.Map, "next", 0),
)
SUBMISSIONS = "submit_task", "run_async", "schedule", "invoke_all_async", "invoke_any_async"


def _patch_wait(cls: Any, name: str, n_before_timeout: int) -> None:
    wait = getattr(cls, name)

    def method(self: Any, *args: Any, **kwargs: Any) -> Any:
        if len(args) <= n_before_timeout:
            kwargs.setdefault("timeout", waits.FOREVER)
        return waits.interruptibly(wait, self, *args, **kwargs)

    setattr(cls, name, method)


def _patch(cls: Any, name: str, may_block: Callable[[Any], bool] = lambda _: True) -> None:
    plain = getattr(cls, name)

    def method(self: Any, *args: Any, **kwargs: Any) -> Any:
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
    for wait in WAITS:
        _patch_wait(*wait)
    _patch(Plain.Executor, "close")

    for name in SUBMISSIONS:
        _patch(Plain.Executor, name, _may_block)
    _patch(Plain.TaskGroup, "submit_task", lambda group: _may_block(group.get_executor()))
    _patch(Plain.Future, "chain_with")
