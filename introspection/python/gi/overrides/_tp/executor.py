# SPDX-License-Identifier: LGPL-2.1-or-later

"""Tp.Executor and Tp.TaskGroup."""

from __future__ import annotations

import concurrent.futures
import functools
import operator
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures._base import LOGGER
from types import TracebackType
from typing import Any, TypeVar

from gi.repository import Gio

from . import Plain, aio, events, loops, mapping, properties, shutdown, stream, submission, times
from .future import Future
from .pool import Pool, adopt
from .stream import ItemsFunc, Stream

T = TypeVar("T")
Self = TypeVar("Self", bound="Executor")


def _adopting(name: str) -> Any:
    """A C constructor whose executor is seen to at exit, even if it is only given Tp.Tasks."""
    def construct(cls: type[Executor], *args: Any, **kwargs: Any) -> Any:
        executor = getattr(Plain.Executor, name)(*args, **kwargs)
        adopt(executor)
        return executor

    return classmethod(construct)


def _keeping_ctrl_c(do_reject: Callable[..., Any]) -> Callable[..., Any]:
    """A custom policy may well wait, and PyGObject would only print what interrupts it."""
    @functools.wraps(do_reject)
    def reject(*args: Any) -> Any:
        try:
            return do_reject(*args)
        except (KeyboardInterrupt, SystemExit) as error:
            if events.on_main_thread():
                events.keep(error)
            return Plain.RejectionPolicy.ABORT

    return reject


# asyncio takes only a ThreadPoolExecutor as its default executor. Nothing of that class is used.
class Executor(Plain.Executor, concurrent.futures.ThreadPoolExecutor):  # type: ignore
    """A pool of threads that can stand in for concurrent.futures.ThreadPoolExecutor.

    Further keyword arguments set properties, with `keep_alive_time` in seconds.
    """

    # An executor that C hands over has not been through __init__().
    _tp_pool: Pool = None  # type: ignore[assignment]
    _tp_finalizer: events.Finalizer = (None for _ in ())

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

        properties.construct(self, super().__init__,
                             properties.for_executor(max_workers, thread_name_prefix, props))
        self._make_pool(thread_name_prefix or self.get_name(), initializer).attach(self)

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if "do_reject" in vars(cls):
            cls.do_reject = _keeping_ctrl_c(cls.do_reject)

    # Pool.attach() sets the finalizer. It has to run while the GObject is still there, and a method
    # that closed it could lose Ctrl-C, so `__del__` is the finalizer's own close().
    __del__ = property(operator.attrgetter("_tp_finalizer.close"))

    def _make_pool(self, prefix: str, initializer: Callable[[], object] | None) -> Pool:
        return Pool(prefix, initializer)

    @classmethod
    def new(cls, core_pool_size: int, maximum_pool_size: int, keep_alive_time: Any,
            queue_capacity: int) -> Any:
        executor = Plain.Executor.new(
            core_pool_size, maximum_pool_size,
            times.from_microseconds(keep_alive_time, "keep_alive_time"), queue_capacity)
        adopt(executor)
        return executor

    # Libraries that are given a ThreadPoolExecutor read these.

    @property
    def _max_workers(self) -> int:  # type: ignore[override]
        return int(self.get_maximum_pool_size())

    @property
    def _shutdown(self) -> bool:  # type: ignore[override]
        return bool(self.is_shutdown())

    @property
    def _broken(self) -> bool:  # type: ignore[override]
        return adopt(self).failure is not None

    @property
    def _threads(self) -> set[threading.Thread]:  # type: ignore[override]
        return set(adopt(self).threads)

    submit = submission.submit
    run = submission.run

    def map(self, fn: Callable[..., T], *iterables: Iterable[Any],
            timeout: times.Seconds | None = None, chunksize: int = 1,
            buffersize: int | None = None) -> Iterator[T]:
        """Like the built-in map(), on the workers.

        With `buffersize` the input is read lazily, and only so many results are ever waiting.
        """
        return self._map(None, fn, zip(*iterables), timeout, chunksize, buffersize)

    def _map(self, group: TaskGroup | None, fn: Callable[..., T], calls: Iterator[tuple[Any, ...]],
             timeout: times.Seconds | None, chunksize: int, buffersize: int | None) -> Iterator[T]:
        submitter: Any = self if group is None else group
        return mapping.start(submitter.submit, fn, calls, timeout, buffersize)

    def stream(self, fn: Callable[..., Iterable[T]], /, *args: Any,
               on_items: ItemsFunc | None = None, **options: Any) -> Stream[T]:
        """Runs the generator `fn(*args)` on a worker. The options are those of run().

        `on_items` is given lists of its items on the caller's main loop. Without that, read the
        stream with `for` or `async for`. The generator pauses while the reader is behind.
        """
        return stream.start(functools.partial(submission.run, self), self._tp_pool or adopt(self),
                            fn, args, on_items, options)

    def parallel_for(self, begin: int, end: int, grain: int, func: loops.RangeFunc,
                     user_data: Any = None, cancellable: Gio.Cancellable | None = None) -> bool:
        """As in C. The first exception in `func` stops the loop, and is raised."""
        return loops.run(self, begin, end, grain, func, user_data, cancellable)

    def parallel_invoke(self, first: Callable[..., object], first_data: Any,
                        second: Callable[..., object], second_data: Any) -> None:
        """As in C. The first exception in either function is raised."""
        calls = (first, first_data), (second, second_data)

        def call_range(begin: int, end: int, _: None) -> None:
            for function, data in calls[begin:end]:
                function(data)

        loops.run(self, 0, 2, 1, call_range, None, None)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Refuses new tasks. It has no effect on the shared executor."""
        if shutdown.is_shared(self):
            return

        try:
            if cancel_futures:
                self.cancel_queued()
        finally:
            Plain.Executor.shutdown(self)
        if cancel_futures:
            self.cancel_queued()  # Running tasks may have submitted more meanwhile.
        if wait:
            shutdown.await_end(self, self._tp_pool or adopt(self))

    def _give_up(self) -> None:
        """For Ctrl-C in a `with` block: cancels the queue, and interrupts what is running."""
        if not shutdown.is_shared(self):
            self.shutdown(wait=False, cancel_futures=True)
            self.shutdown_now()

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None,
                 traceback: TracebackType | None) -> None:
        try:
            if isinstance(error, KeyboardInterrupt):
                self._give_up()
            self.shutdown()
        except KeyboardInterrupt:
            self._give_up()
            raise

    async def __aenter__(self: Self) -> Self:
        return self

    async def __aexit__(self, kind: type[BaseException] | None, error: BaseException | None,
                        traceback: TracebackType | None) -> None:
        """Under asyncio.run(), Ctrl-C comes as a cancellation."""
        interruptions = (KeyboardInterrupt, type(aio.cancelled_error("")))
        try:
            if isinstance(error, interruptions):
                self._give_up()
            self.shutdown(wait=False)
            if not shutdown.is_shared(self):
                await shutdown.await_end_async(self, self._tp_pool)
        except interruptions:
            self._give_up()
            raise

    def set_worker_wrapper(self, wrapper: Callable[..., object] | None = None, *data: Any) -> None:
        """As in C. The wrapper runs after the initializer."""
        def wrap(worker: Any) -> None:
            try:
                wrapper(worker, *data)  # type: ignore[misc]
            except BaseException:
                LOGGER.exception("Exception in worker wrapper:")

        adopt(self)
        Plain.Executor.set_worker_wrapper(self, wrapper and wrap)


class TaskGroup(Plain.TaskGroup):  # type: ignore
    """Tasks that are cancelled, limited and followed as one."""

    def __init__(self, executor: Executor | None = None, **props: Any) -> None:
        properties.check(Plain.TaskGroup, props)
        executor = executor or Executor.get_default()
        properties.construct(self, super().__init__, {"executor": executor, **props})
        self._executor = executor  # Its wrapper has to go last, for the sake of its finalizer.

    @classmethod
    def new(cls, executor: Executor | None = None) -> TaskGroup:
        return cls(executor)

    @functools.cached_property
    def _executor(self) -> Executor:
        return self.get_executor()  # type: ignore[no-any-return]

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        """Executor.submit() for a task of this group."""
        if kwargs:
            fn = functools.partial(fn, **kwargs)
        return self._executor.run(fn, *args, group=self)

    def run(self, fn: Callable[..., T], /, *args: Any, **options: Any) -> Future[T]:
        """Executor.run() for a task of this group."""
        return self._executor.run(fn, *args, group=self, **options)

    def map(self, fn: Callable[..., T], *iterables: Iterable[Any],
            timeout: times.Seconds | None = None, chunksize: int = 1,
            buffersize: int | None = None) -> Iterator[T]:
        """Executor.map() with tasks of this group."""
        return self._executor._map(self, fn, zip(*iterables), timeout, chunksize, buffersize)

    def stream(self, fn: Callable[..., Iterable[T]], /, *args: Any, **options: Any) -> Stream[T]:
        """Executor.stream() for a task of this group."""
        return self._executor.stream(fn, *args, group=self, **options)
