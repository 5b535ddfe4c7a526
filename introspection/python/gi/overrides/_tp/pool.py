# SPDX-License-Identifier: LGPL-2.1-or-later

"""The Python side of an executor, and its threads."""

from __future__ import annotations

import _thread
import functools
import inspect
import itertools
import os
import queue
import threading
import weakref
from collections.abc import Callable
from concurrent.futures import BrokenExecutor
from concurrent.futures._base import LOGGER
from concurrent.futures.thread import BrokenThreadPool
from typing import TYPE_CHECKING, Any, cast

from . import Plain, events
from .registry import Registry

if TYPE_CHECKING:
    from .stream import Reader

#: An executor keeps its pool alive, and so do its futures and threads.
pools: Registry[Pool] = Registry()

_lock = threading.RLock()


def adopt(executor: Any) -> Pool:
    """Gives the pool of an executor that C has made."""
    with _lock:
        if executor._tp_pool is None:
            Pool(executor.get_name()).attach(executor)
    return cast(Pool, executor._tp_pool)


class Pool:
    """What an executor's futures and workers share. They must not keep the executor alive."""

    def __init__(self, thread_name_prefix: str,
                 initializer: Callable[[], object] | None = None) -> None:
        self.failure: BaseException | None = None  # of the initializer
        self.threads: Registry[threading.Thread] = Registry()
        self.readers: Registry[Reader] = Registry()  # of its streams
        self.get_executor: Callable[[], Any] = lambda: None

        self._prefix = thread_name_prefix
        self._initializer = initializer
        self._numbers = itertools.count()
        self._default_group: Any = None
        pools.add(self)

    def attach(self, executor: Any) -> None:
        # GObject's weak reference, since an executor can outlive its Python wrapper. It has no
        # callback: PyGObject would call that while an exception is unwinding, and crash.
        self.get_executor = executor.weak_ref()

        number = events.new_id()
        events.table[number] = weakref.ref(self, functools.partial(events.table.pop, number))
        Plain.python_adopt(executor, number)
        executor._tp_pool, executor._tp_finalizer = self, events.finalizer(self._prepare_to_dispose)

    def _prepare_to_dispose(self) -> None:
        """Disposing would start the workers of a paused executor, and call `do_tidy`. An exception
        may be unwinding, and then only a finalizer can safely have C call Python."""
        executor = self.get_executor()
        if executor is None:
            return

        if executor.__grefcount__ > 1:  # Only the wrapper goes, and the next takes its attributes.
            executor._tp_finalizer = events.finalizer(self._prepare_to_dispose)
        else:
            executor.set_paused(False)
            if inspect.isfunction(type(executor).do_tidy):
                Plain.Executor.shutdown(executor)

    def get_default_group(self) -> Any:
        """For keys that come without a group."""
        if self._default_group is None:
            with _lock:
                self._default_group = self._default_group or Plain.TaskGroup.new(None)
        return self._default_group

    def broken_error(self) -> BrokenExecutor:
        error = BrokenThreadPool("A thread initializer failed, so the executor is not usable")
        error.__cause__ = self.failure
        return error

    def note_ctrl_c(self) -> None:
        """The program is ending on a KeyboardInterrupt."""

    def after_fork(self) -> None:
        self.threads.clear()
        for reader in self.readers:
            reader.after_fork()
        self.readers.clear()

    def join_threads(self) -> None:
        """For an executor that has terminated, whose threads are only returning."""
        for thread in self.threads:
            if thread is not threading.current_thread() and thread.is_alive():
                thread.join()

    def start_thread(self, worker: Any) -> bool:
        if not events.on_main_thread():
            return self._start_thread_here(worker)

        # Ctrl-C inside Thread.start() can leave the locks of the threading module locked.
        answers: queue.SimpleQueue[bool] = queue.SimpleQueue()
        try:
            _thread.start_new_thread(lambda: answers.put(self._start_thread_here(worker)), ())
        except RuntimeError:
            return False
        return answers.get()

    def _start_thread_here(self, worker: Any) -> bool:
        try:
            # Python is not to wait for it at exit. shutdown.py does, and knows when to give up.
            thread = threading.Thread(target=self._run_thread, args=(worker,), daemon=True,
                                      name=f"{self._prefix}_{next(self._numbers)}")
            self.threads.add(thread)
            thread.start()
        except (RuntimeError, MemoryError):
            return False
        return True

    def _run_thread(self, worker: Any) -> None:
        # Threads and processes that a task starts inherit this.
        threading.current_thread()._daemonic = False  # type: ignore[attr-defined]
        self.live(worker)

    def live(self, worker: Any) -> None:
        """A worker's whole life. Its Python thread state, and so threading.local, lasts as long."""
        if self._initializer is not None and self.failure is None:
            try:
                self._initializer()
            except BaseException as error:
                LOGGER.critical("Exception in initializer:", exc_info=True)
                self.failure = error
        worker.run()


# Serves the executors that still have work of C's when Python has dropped them.
_spare_pool = Pool("tpool")


def _find_pool(number: int) -> Pool:
    reference = events.table.get(number)
    return reference and reference() or _spare_pool


@events.handles(Plain.PythonEvent.START_THREAD, by_id=True)
def _start_thread(number: int) -> bool:
    return _find_pool(number).start_thread(Plain.python_get_subject().thread)


@events.handles(Plain.PythonEvent.HOST_THREAD, by_id=True)
def _host_thread(number: int) -> bool:
    """The program's own thread factory has started this thread."""
    try:
        _find_pool(number).live(Plain.python_get_subject().thread)
    finally:
        # Before 3.13, Python remembers a thread that it did not start for ever.
        vars(threading)["_active"].pop(threading.get_ident(), None)
    return True


def _after_fork() -> None:
    global _lock

    _lock = threading.RLock()
    for pool in pools:
        pool.after_fork()


os.register_at_fork(after_in_child=_after_fork)
