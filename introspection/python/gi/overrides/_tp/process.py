# SPDX-License-Identifier: LGPL-2.1-or-later

"""Tp.ProcessExecutor. Its workers are threads that each wait for a child."""

from __future__ import annotations

import contextlib
import contextvars
import itertools
import os
import signal
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar

from . import Plain, submission, times
from .executor import Executor, TaskGroup
from .future import Future
from .stream import Stream

if TYPE_CHECKING:
    from .children import ProcessPool

T = TypeVar("T")


def _call_each(function: Callable[..., T], chunk: list[tuple[Any, ...]]) -> list[T]:
    return [function(*args) for args in chunk]


def _flatten(chunks: Iterator[list[T]]) -> Iterator[T]:
    for chunk in chunks:
        chunk.reverse()
        while chunk:
            yield chunk.pop()  # No reference to a result is kept.


class ProcessExecutor(Executor):
    """A pool of processes that can stand in for concurrent.futures.ProcessPoolExecutor.

    It has all the methods and properties of Tp.Executor.
    """

    _tp_pool: ProcessPool

    def __init__(self, max_workers: int | None = None, mp_context: Any = None,
                 initializer: Callable[..., object] | None = None, initargs: Iterable[Any] = (),
                 *, max_tasks_per_child: int | None = None, **props: Any) -> None:
        from . import children  # multiprocessing is slow to load.

        if max_tasks_per_child is not None:
            if not isinstance(max_tasks_per_child, int):
                raise TypeError("max_tasks_per_child must be an integer")
            if max_tasks_per_child < 1:
                raise ValueError("max_tasks_per_child must be >= 1")
        if max_workers is None and not props.keys() & {"core_pool_size", "maximum_pool_size"}:
            max_workers = Plain.Executor.get_default().get_core_pool_size()

        self._mp_context = children.choose_context(mp_context)
        self._max_tasks_per_child = max_tasks_per_child
        super().__init__(max_workers, props.pop("thread_name_prefix", ""), initializer, initargs,
                         **props)

    def _make_pool(self, prefix: str, initializer: Callable[[], object] | None) -> ProcessPool:
        from .children import ProcessPool

        return ProcessPool(prefix, initializer, self._mp_context, self._max_tasks_per_child)

    @property
    def _processes(self) -> dict[int, Any]:
        """Libraries that are given a ProcessPoolExecutor read this."""
        return {child.process.pid: child.process for child in self._tp_pool.children.copy()}

    def _get_pool(self) -> ProcessPool:
        """Without this check, a main module that has no guard would start children for ever."""
        sys.modules["multiprocessing.spawn"]._check_not_importing_main()
        return self._tp_pool

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        """Calls `fn(*args, **kwargs)` in a child. Raises Tp.RejectedError if it is refused."""
        return submission.submit(self, self._get_pool().call, None, fn, args, kwargs)

    def run(self, fn: Callable[..., T], /, *args: Any,
            timeout: times.Seconds | None = None, **options: Any) -> Future[T]:
        """Executor.run() in a child, which an interruption or the timeout kills."""
        _check_can_cross(fn, options)
        seconds = None if timeout is None else times.from_seconds(timeout, "timeout") / 1e6
        return super().run(self._get_pool().call, seconds, fn, args, {}, **options)

    def stream(self, fn: Callable[..., Iterable[T]], /, *args: Any,
               **options: Any) -> Stream[T]:
        """Executor.stream() with the generator in a child."""
        _check_can_cross(fn, options)
        return super().stream(self._get_pool().stream, fn, args, {}, **options)

    def _map(self, group: TaskGroup | None, fn: Callable[..., T], calls: Iterator[tuple[Any, ...]],
             timeout: times.Seconds | None, chunksize: int, buffersize: int | None) -> Iterator[T]:
        if chunksize < 1:
            raise ValueError("chunksize must be >= 1.")
        if chunksize == 1:
            return super()._map(group, fn, calls, timeout, 1, buffersize)

        chunks = iter(lambda: list(itertools.islice(calls, chunksize)), [])
        return _flatten(super()._map(group, _call_each, ((fn, chunk) for chunk in chunks), timeout,
                                     1, buffersize))

    def terminate_workers(self) -> None:
        """Cancels what has not started, and sends SIGTERM to the children."""
        self._signal_workers(signal.SIGTERM)

    def kill_workers(self) -> None:
        """Cancels what has not started, and sends SIGKILL to the children."""
        self._signal_workers(signal.SIGKILL)

    def _signal_workers(self, number: int) -> None:
        self.shutdown(wait=False, cancel_futures=True)
        for child in self._tp_pool.children.copy():
            with contextlib.suppress(ProcessLookupError):
                if child.get_status() is None:
                    os.kill(child.process.pid, number)


def _check_can_cross(fn: object, options: dict[str, Any]) -> None:
    if isinstance(fn, Plain.Task):
        raise TypeError("a Tp.Task cannot run in another process")
    if isinstance(options.get("context"), contextvars.Context):
        raise TypeError("a contextvars.Context cannot be sent to another process")
