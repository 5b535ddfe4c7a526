# SPDX-License-Identifier: LGPL-2.1-or-later

"""Handing calls to C."""

from __future__ import annotations

import functools
from typing import Any, NoReturn

from . import Plain, errors, shutdown, waits
from .call import Call, Share, bare_calls, end_bare, run_bare, run_task
from .callbacks import ProgressFunc, TaskCompletion, deliver_bare, follow_progress
from .future import Future
from .pool import Pool

OPTIONS = frozenset(("name", "priority", "group", "key", "cancellable", "delay", "timeout"))

# A closure for each task would cost more than all the rest of its way through C.
submit_bare = Plain.Caller.new(run_bare, (), end_bare, (), deliver_bare, (), bare_calls.pop).submit
submit_bare_blocking = functools.partial(waits.interruptibly, submit_bare)


def check_usable(pool: Pool) -> None:
    """The rare refusals that C knows nothing of."""
    if pool.failure is not None:
        raise pool.broken_error()
    if shutdown.has_begun:
        raise errors.RejectedError("cannot schedule new futures after interpreter shutdown",
                                   Plain.RejectReason.SHUT_DOWN)


def _make_task(call: Call, options: dict[str, Any]) -> Any:
    """Puts the call in a Tp.Task. `options` are its properties, with times in seconds."""
    future, group, key = call[0], options.get("group"), options.get("key")
    if isinstance(key, str) and group is not None:
        if group.get_key_policy() == Plain.KeyPolicy.JOIN:
            future._share = Share.obtain(group, key)

    future._needs_listener = True
    task = Plain.Task.new(run_task, call, future._share)
    if key is not None and group is None:
        task.set_group(future._pool.get_default_group())

    for name, value in options.items():
        if name not in OPTIONS:
            raise TypeError(f"run() got an unexpected keyword argument {name!r}; "
                            "use functools.partial() to pass one to the function")
        if value is None:
            continue
        if name in ("delay", "timeout"):
            value = waits.to_microseconds(value, name)
        elif name in ("name", "key"):
            if not isinstance(value, str):
                raise TypeError(f"{name} must be a str, not {type(value).__name__}")
            # Different keys have to stay different.
            value = errors.to_c_string(value.replace("\\", "\\\\") if name == "key" else value)
        getattr(task, f"set_{name}")(value)

    return task


def submit_task(executor: Any, call: Call, options: dict[str, Any],
                on_progress: ProgressFunc | None) -> Any:
    """Returns the C future, or raises the refusal as a GLib.Error."""
    task = _make_task(call, options)
    if on_progress is not None:
        follow_progress(task, on_progress)

    try:
        if call[4] is None:
            return executor.submit_task(task)
        return TaskCompletion(task, call[0], call[4]).start(executor)
    finally:
        # Under caller-runs a traceback holds this frame, and no cycle through C is ever collected.
        del task


def raise_ctrl_c(future: Future[Any]) -> NoReturn:
    """Ctrl-C came while the caller ran the task itself, and was meant for the caller."""
    raise future.exception() or KeyboardInterrupt
