# SPDX-License-Identifier: LGPL-2.1-or-later

"""Tp.Executor as a concurrent.futures executor that understands the main loop."""

from __future__ import annotations

import concurrent.futures
import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from gi.overrides import override
from gi.repository import Gio, GLib

from ._tp import Plain, blocking, errors, loops, mapping, properties, shutdown, submission
from ._tp.call import bare_calls
from ._tp.callbacks import DoneFunc, ErrorFunc, ProgressFunc, ResultFunc
from ._tp.current import current
from ._tp.errors import DeadlockError, RejectedError
from ._tp.future import Future as PyFuture
from ._tp.pool import Pool, adopt
from ._tp.submission import submit_bare, submit_bare_blocking

__all__ = ["DeadlockError", "Executor", "PyFuture", "RejectedError", "TaskGroup", "current"]

T = TypeVar("T")

_NO_KEYWORDS: dict[str, Any] = {}


def _adopting(name: str) -> Any:
    """A C constructor whose executor is seen to at exit, even if it is only given Tp.Tasks."""
    def construct(cls: type[Executor], *args: Any, **kwargs: Any) -> Any:
        executor = getattr(Plain.Executor, name)(*args, **kwargs)
        adopt(executor)
        return executor

    return classmethod(construct)


class Executor(Plain.Executor, concurrent.futures.Executor):  # type: ignore
    """A pool of threads that can stand in for concurrent.futures.ThreadPoolExecutor.

    Further keyword arguments set properties, with `keep_alive_time` in seconds.
    """

    new = _adopting("new")
    new_fixed = _adopting("new_fixed")
    new_single = _adopting("new_single")
    new_cached = _adopting("new_cached")
    get_default = _adopting("get_default")

    def __init__(self, max_workers: int | None = None, thread_name_prefix: str = "",
                 initializer: Callable[..., object] | None = None, initargs: Iterable[Any] = (),
                 **props: Any) -> None:
        if initializer is not None:
            if not callable(initializer):
                raise TypeError("initializer must be a callable")
            initializer = functools.partial(initializer, *initargs)

        super().__init__(**properties.for_executor(max_workers, thread_name_prefix, props))
        self._tp_pool = Pool(self, thread_name_prefix, initializer)

    # An executor that C hands over has not been through __init__().
    _tp_pool: Pool = None  # type: ignore[assignment]

    @property
    def _max_workers(self) -> int:
        """Libraries that are given a ThreadPoolExecutor read this."""
        return int(self.get_maximum_pool_size())

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> PyFuture[T]:
        """Calls `fn(*args, **kwargs)` on a worker. Raises Tp.RejectedError if it is refused."""
        pool = self._tp_pool or adopt(self)
        if pool.is_halted or shutdown.has_begun:
            submission.check_usable(pool)

        future: PyFuture[T] = PyFuture(pool)
        number = id(future)
        bare_calls[number] = (future, fn, args, kwargs, None)
        try:
            submit = submit_bare_blocking if pool.may_block else submit_bare
            future._native = submit(self, number, False)
        except GLib.Error as error:
            raise errors.from_refusal(error) from None

        if future._caught_ctrl_c:
            submission.raise_ctrl_c(future)
        return future

    def run(self, fn: Callable[..., T], /, *args: Any, on_result: ResultFunc | None = None,
            on_error: ErrorFunc | None = None, on_done: DoneFunc | None = None,
            on_progress: ProgressFunc | None = None, **options: Any) -> PyFuture[T]:
        """Calls `fn(*args)` on a worker, and the callbacks on the caller's main context.

        The options are those of Tp.Task: name, priority, group, key, cancellable, and delay and
        timeout in seconds.
        """
        if not ((on_result is None or callable(on_result))
                and (on_error is None or callable(on_error))
                and (on_done is None or callable(on_done))
                and (on_progress is None or callable(on_progress))):
            raise TypeError("on_result, on_error, on_done and on_progress must be callable or None")

        pool = self._tp_pool or adopt(self)
        if pool.is_halted or shutdown.has_begun:
            submission.check_usable(pool)

        future: PyFuture[T] = PyFuture(pool)
        wants_done = on_result is not None or on_error is not None or on_done is not None
        call = (future, fn, args, _NO_KEYWORDS,
                (on_result, on_error, on_done) if wants_done else None)
        try:
            if options or on_progress is not None:
                future._native = submission.submit_task(self, call, options, on_progress)
            else:
                number = id(future)
                bare_calls[number] = call
                submit = submit_bare_blocking if pool.may_block else submit_bare
                future._native = submit(self, number, wants_done)
        except GLib.Error as error:
            raise errors.from_refusal(error) from None

        if future._caught_ctrl_c:
            submission.raise_ctrl_c(future)
        return future

    def map(self, fn: Callable[..., T], *iterables: Iterable[Any], timeout: float | None = None,
            chunksize: int = 1, buffersize: int | None = None) -> Iterator[T]:
        """Like the built-in map(), on the workers.

        With `buffersize` the input is read lazily, and only so many results are ever waiting.
        """
        return mapping.start(self.submit, fn, zip(*iterables), timeout, buffersize)

    def parallel_for(self, begin: int, end: int, grain: int, func: loops.RangeFunc,
                     user_data: Any = None, cancellable: Gio.Cancellable | None = None) -> bool:
        """As in C. The first exception in `func` stops the loop, and is raised."""
        return loops.run(self, begin, end, grain, func, user_data, cancellable)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Refuses new tasks. It has no effect on the shared executor."""
        if shutdown.is_shared(self):
            return

        pool = self._tp_pool or adopt(self)
        if cancel_futures:
            pool.is_halted = True
            self.cancel_queued()
        Plain.Executor.shutdown(self)
        try:
            if wait:
                self.await_termination()
        except GLib.Error as error:
            if not errors.is_executor_error(error, Plain.ExecutorError.FORKED):
                raise errors.from_failed_wait(error) from None

    def set_worker_wrapper(self, wrapper: Callable[..., object] | None = None, *data: Any) -> None:
        """As in C. The wrapper runs inside the override's own, after the initializer."""
        pool = self._tp_pool or adopt(self)
        pool.set_worker_wrapper(wrapper, data)


class TaskGroup(Plain.TaskGroup):  # type: ignore
    """Tasks that are cancelled, limited and followed as one."""

    def __init__(self, executor: Executor | None = None, **props: Any) -> None:
        properties.check(Plain.TaskGroup, props)
        super().__init__(executor=executor or Executor.get_default(), **props)

    @classmethod
    def new(cls, executor: Executor | None = None) -> TaskGroup:
        return cls(executor)

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> PyFuture[T]:
        """Executor.submit() for a task of this group."""
        return self.run(functools.partial(fn, *args, **kwargs))

    def run(self, fn: Callable[..., T], /, *args: Any, **options: Any) -> PyFuture[T]:
        """Executor.run() for a task of this group."""
        executor: Executor = self.get_executor()
        return executor.run(fn, *args, group=self, **options)


override(Executor)
override(TaskGroup)
blocking.patch()
