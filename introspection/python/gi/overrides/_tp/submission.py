# SPDX-License-Identifier: LGPL-2.1-or-later

"""Handing calls to C."""

from __future__ import annotations

import contextvars
import functools
from collections.abc import Callable
from typing import Any

from gi.repository import Gio, GLib

from . import Plain, aio, errors, events, shutdown, times
from .future import LIVE, Future
from .pool import Pool
from .running import SharedRun

NO_KEYWORDS: dict[str, Any] = {}

_NO_PRIORITY = 100
_PRIORITIES = range(int(Plain.Priority.LOWEST), int(Plain.Priority.HIGHEST) + 1)
_JOIN = Plain.KeyPolicy.JOIN
_submit, _submit_task = Plain.python_submit, Plain.python_submit_task


def check_usable(pool: Pool) -> None:
    """The rare refusals that C knows nothing of."""
    if pool.failure is not None:
        raise pool.broken_error()
    if shutdown.has_begun:
        raise errors.RejectedError("cannot schedule new futures after interpreter shutdown",
                                   Plain.RejectReason.SHUT_DOWN)


def submit(executor: Any, pool: Pool, function: Callable[..., Any], args: tuple[Any, ...],
           kwargs: dict[str, Any], callbacks: list[Any] | None = None) -> Future[Any]:
    """Submits a call that has no options."""
    if pool.is_halted or shutdown.has_begun:
        check_usable(pool)

    future: Future[Any] = Future(pool)
    number = events.new_id()
    events.table[number] = (future, function, args, kwargs, callbacks)
    try:
        future._native = events.call(_submit, executor, number, callbacks is not None)
    except GLib.Error as error:
        raise errors.from_refusal(error) from None
    return future


def run(executor: Any, pool: Pool, work: Any, args: tuple[Any, ...], callbacks: list[Any] | None,
        options: dict[str, Any]) -> Future[Any]:
    """Submits a function or a Tp.Task, as Executor.run() does."""
    is_task = isinstance(work, Plain.Task)
    context = options.pop("context", None) if options else None

    if isinstance(context, contextvars.Context):
        if is_task:
            raise TypeError("a Tp.Task cannot be given a contextvars.Context")
        # Only one thread at a time can be in a context.
        work, context = functools.partial(context.copy().run, work), None
    if context is None and callbacks is not None:
        context = aio.choose_context()

    if context is not None:
        return aio.in_context(context, _run, executor, pool, work, is_task, args, callbacks,
                              options)
    return _run(executor, pool, work, is_task, args, callbacks, options)


def _run(executor: Any, pool: Pool, work: Any, is_task: bool, args: tuple[Any, ...],
         callbacks: list[Any] | None, options: dict[str, Any]) -> Future[Any]:
    wants_progress = callbacks is not None and callbacks[3] is not None
    if not (options or is_task or wants_progress):
        return submit(executor, pool, work, args, NO_KEYWORDS, callbacks)

    if pool.is_halted or shutdown.has_begun:
        check_usable(pool)

    future: Future[Any] = Future(pool)
    if is_task:
        if args:
            raise TypeError("a Tp.Task takes no arguments")
        future._source, future._name = work, work.get_name()
    converted = _convert(future, **options)

    number = events.new_id()
    events.table[number] = (future, work, args, NO_KEYWORDS, callbacks)
    try:
        native = events.call(_submit_task, executor, number, callbacks is not None, wants_progress,
                             work if is_task else None, *converted)
    except GLib.Error as error:
        raise errors.from_refusal(error) from None

    if future._state in LIVE:
        future._native = native
    return future


def _convert(future: Future[Any], /, name: Any = None, priority: Any = None, group: Any = None,
             key: Any = None, cancellable: Any = None, delay: Any = None, timeout: Any = None,
             **unknown: Any) -> tuple[Any, ...]:
    """Checks the options, and gives them as C takes them."""
    for word in unknown:
        raise TypeError(f"run() got an unexpected keyword argument {word!r}; "
                        "use functools.partial() to pass one to the function")

    if name is not None:
        future._name = _expect(name, str, "name")
        name = errors.to_c_string(name)
    if priority is not None and _expect(priority, int, "priority") not in _PRIORITIES:
        raise ValueError(f"{priority!r} is not a Tp.Priority")
    if group is not None:
        _expect(group, Plain.TaskGroup, "group")
    if cancellable is not None:
        _expect(cancellable, Gio.Cancellable, "cancellable")

    if key is not None:
        # Different keys have to stay different.
        key = errors.to_c_string(_expect(key, str, "key").replace("\\", "\\\\"))
        if group is None:
            if future._source is None or future._source.get_group() is None:  # type: ignore
                group = future._pool.get_default_group()
        elif future._source is None and group.get_key_policy() == _JOIN:
            future._source = SharedRun.obtain(group, key)

    return (name, _NO_PRIORITY if priority is None else priority, group, key, cancellable,
            -1 if delay is None else times.from_seconds(delay, "delay"),
            -1 if timeout is None else times.from_seconds(timeout, "timeout"))


def _expect(value: Any, kind: type, name: str) -> Any:
    if not isinstance(value, kind):
        raise TypeError(f"{name} must be a {kind.__name__}, not {type(value).__name__}")
    return value
