# SPDX-License-Identifier: LGPL-2.1-or-later

"""Executor.submit() and Executor.run(). A Python call costs a tenth of either, so both are flat."""

from __future__ import annotations

import contextvars
import functools
from collections.abc import Callable
from concurrent.futures._base import PENDING
from typing import Any, NoReturn, TypeVar

from gi.repository import Gio, GLib

from . import Plain, aio, errors, events, shutdown, times
from .delivery import DoneFunc, ErrorFunc, ProgressFunc, ResultFunc
from .events import kept, new_id, table
from .future import Future
from .pool import Pool, adopt
from .running import Call, SharedRun

T = TypeVar("T")

_NO_PRIORITY = 100
_PRIORITIES = range(int(Plain.Priority.LOWEST), int(Plain.Priority.HIGHEST) + 1)
_JOIN = Plain.KeyPolicy.JOIN
_Task = Plain.Task
_submit, _submit_task = Plain.python_submit, Plain.python_submit_task


def _refuse(pool: Pool) -> NoReturn:
    """The rare refusals that C knows nothing of."""
    if pool.failure is not None:
        raise pool.broken_error()
    raise errors.RejectedError("cannot schedule new futures after interpreter shutdown",
                               Plain.RejectReason.SHUT_DOWN)


@events.enters_c
def submit(executor: Any, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
    """Calls `fn(*args, **kwargs)` on a worker. Raises Tp.RejectedError if it is refused."""
    pool = executor._tp_pool or adopt(executor)
    if pool.failure is not None or shutdown.has_begun:
        _refuse(pool)

    if kwargs and callable(fn):
        fn = functools.partial(fn, **kwargs)

    future: Future[T] = Future()
    number = new_id()
    table[number] = (future, pool, fn, args)
    try:
        future._native = _submit(executor, number, False)
    except (GLib.Error, RuntimeError) as error:
        raise _explain(error) from None
    finally:
        if kept:
            events.raise_kept()
    return future


@events.enters_c
def run(executor: Any, fn: Any, /, *args: Any, on_result: ResultFunc | None = None,
        on_error: ErrorFunc | None = None, on_done: DoneFunc | None = None,
        on_progress: ProgressFunc | None = None, name: str | None = None,
        priority: int | None = None, group: Any = None, key: str | None = None,
        cancellable: Gio.Cancellable | None = None, delay: times.Seconds | None = None,
        timeout: times.Seconds | None = None,
        context: GLib.MainContext | contextvars.Context | None = None,
        **unknown: NoReturn) -> Future[Any]:
    """Calls `fn(*args)`, or runs a Tp.Task, and then the callbacks on the caller's main loop.

    `delay` and `timeout` are in seconds. `context` is where the callbacks come, or the context
    variables that the function sees.
    """
    pool = executor._tp_pool or adopt(executor)
    if pool.failure is not None or shutdown.has_begun:
        _refuse(pool)
    if unknown:
        raise TypeError(f"run() got an unexpected keyword argument {next(iter(unknown))!r}; "
                        "use functools.partial() to pass one to the function")

    future: Future[Any] = Future()
    task = None
    if _Task in type(fn).__mro__:  # isinstance() is slow for a GObject class.
        if args or isinstance(context, contextvars.Context):
            raise TypeError("a Tp.Task takes no arguments and no context variables")
        task = future._source = fn
        future._name = fn.get_name()
    if context is not None and isinstance(context, contextvars.Context):
        # Only one thread at a time can be in a context.
        fn, context = functools.partial(context.copy().run, fn), None

    call: Call
    if on_result is None and on_error is None and on_done is None and on_progress is None:
        has_callbacks, call = False, (future, pool, fn, args)
    else:
        if not ((on_result is None or callable(on_result))
                and (on_error is None or callable(on_error))
                and (on_done is None or callable(on_done))
                and (on_progress is None or callable(on_progress))):
            raise TypeError("on_result, on_error, on_done and on_progress must be callable")
        has_callbacks = True
        call = [future, pool, fn, args, on_result, on_error, on_done, on_progress, (0.0, None)]
        if context is None:
            context = aio.choose_context()

    number = new_id()
    if (task is None and on_progress is None and name is None and priority is None and group is None
            and key is None and cancellable is None and delay is None and timeout is None):
        function, arguments = _submit, (executor, number, has_callbacks)
    else:
        if name is not None:
            future._name = _expect(name, str, "name")
            name = errors.to_c_string(name)
        if priority is not None and _expect(priority, int, "priority") not in _PRIORITIES:
            raise ValueError(f"{priority!r} is not a Tp.Priority")
        if key is not None:
            key, group = _place_key(future, pool, task, key, group)
        function, arguments = _submit_task, (  # type: ignore[assignment]
            executor, number, has_callbacks, on_progress is not None, task, name,
            _NO_PRIORITY if priority is None else priority, group, key, cancellable,
            -1 if delay is None else times.from_seconds(delay, "delay"),
            -1 if timeout is None else times.from_seconds(timeout, "timeout"))

    table[number] = call
    try:
        native = (function(*arguments) if context is None
                  else aio.in_context(context, function, *arguments))
    except TypeError:
        del table[number]  # PyGObject has refused an option, and C knows nothing of the call.
        raise
    except (GLib.Error, RuntimeError) as error:
        raise _explain(error) from None
    finally:
        del fn, task, arguments, call  # As in events.call().
        if kept:
            events.raise_kept()

    if future._state is PENDING:
        future._native = native
    return future


def _place_key(future: Future[Any], pool: Pool, task: Any, key: str, group: Any) -> tuple[str, Any]:
    """Returns the key as C takes it, and its group."""
    if not (type(key) is str and key.isascii() and key.isprintable() and "\\" not in key):
        # Different keys have to stay different.
        key = errors.to_c_string(_expect(key, str, "key").replace("\\", "\\\\"))

    if group is None:
        if task is None or task.get_group() is None:
            group = pool.get_default_group()
    elif task is None and _expect(group, Plain.TaskGroup, "group").get_key_policy() == _JOIN:
        future._source = SharedRun.obtain(group, key)
    return key, group


def _expect(value: Any, kind: type, name: str) -> Any:
    if not isinstance(value, kind):
        raise TypeError(f"{name} must be a {kind.__name__}, not {type(value).__name__}")
    return value


def _explain(error: Exception) -> BaseException:
    return errors.from_refusal(error) if isinstance(error, GLib.Error) else events.unmask(error)
