# SPDX-License-Identifier: LGPL-2.1-or-later

"""The Python side of an executor, and of its threads."""

from __future__ import annotations

import itertools
import sys
import threading
import weakref
from collections.abc import Callable
from concurrent.futures import BrokenExecutor
from concurrent.futures._base import LOGGER
from concurrent.futures.thread import BrokenThreadPool
from types import FunctionType
from typing import Any

from . import Plain, errors, shutdown

_thread = threading.local()
_lock = threading.RLock()


def adopt(executor: Any) -> Pool:
    """Gives the pool of an executor that C has made."""
    with _lock:
        pool: Pool = vars(executor).get("_tp_pool") or Pool(executor)
        executor._tp_pool = pool
    return pool


class Pool:
    """What an executor's futures and workers share. They must not keep the executor alive."""

    def __init__(self, executor: Any, thread_name_prefix: str = "",
                 initializer: Callable[[], object] | None = None) -> None:
        self.failure: BaseException | None = None  # of the initializer
        self.is_halted = False  # calls that have not started are not to
        self.may_block = False
        self._default_group: Any = None

        life = WorkerLife(self, thread_name_prefix or executor.get_name(), initializer)
        self._life = weakref.ref(life)
        token = shutdown.register(executor)
        if not executor.is_shutdown():
            Plain.Executor.set_worker_wrapper(executor, life, token)

        # Asking C at each submission would cost a tenth of it.
        self._note_policy(executor)
        executor.connect("notify::rejection-policy", self._note_policy)

    def _note_policy(self, executor: Any, pspec: Any = None) -> None:
        self.may_block = (executor.get_rejection_policy() == Plain.RejectionPolicy.BLOCK
                          or isinstance(type(executor).do_reject, FunctionType))

    def set_worker_wrapper(self, wrapper: Callable[..., object] | None,
                           data: tuple[Any, ...]) -> None:
        life = self._life()
        if life is not None:
            life.wrapper = None if wrapper is None else (wrapper, data)

    def get_default_group(self) -> Any:
        """For keys that come without a group."""
        with _lock:
            if self._default_group is None:
                self._default_group = Plain.TaskGroup.new(None)
        return self._default_group

    def is_current(self) -> bool:
        """Whether the calling thread is one of the workers."""
        return getattr(_thread, "pool", None) is self

    def broken_error(self) -> BrokenExecutor:
        error = BrokenThreadPool("A thread initializer failed, so the executor is not usable")
        error.__cause__ = self.failure
        return error


class WorkerLife:
    """The one Python callback that a worker lives in.

    Without it, each task would get a new thread state, which is slow and loses threading.local.
    C holds it until the executor has terminated.
    """

    def __init__(self, pool: Pool, prefix: str, initializer: Callable[[], object] | None) -> None:
        self.wrapper: tuple[Callable[..., object], tuple[Any, ...]] | None = None
        self._pool = pool
        self._prefix = prefix
        self._initializer = initializer
        self._numbers = itertools.count()

    def __call__(self, worker: Any, token: shutdown.Token) -> None:
        del token  # Only C may hold it, and a task's traceback holds this frame.

        _thread.pool = self._pool
        thread = threading.current_thread()
        thread.name = f"{self._prefix}_{next(self._numbers)}"
        # Threads that a task starts inherit this.
        thread._daemonic = False  # type: ignore[attr-defined]

        # Debuggers, profilers and coverage tools expect this of a new thread.
        sys.settrace(threading.gettrace())
        sys.setprofile(threading.getprofile())

        try:
            self._initialize()
            if self._pool.failure is not None:
                worker.fail(errors.to_gerror(self._pool.failure))
            elif self.wrapper is not None:
                wrapper, data = self.wrapper
                wrapper(worker, *data)
            else:
                worker.run()
        except BaseException:
            LOGGER.exception("Exception in worker wrapper:")
        finally:
            # Before 3.13, Python remembers a thread that it did not start for ever.
            with threading._active_limbo_lock:  # type: ignore[attr-defined]
                threading._active.pop(thread.ident, None)  # type: ignore[attr-defined]

    def _initialize(self) -> None:
        if self._initializer is None or self._pool.failure is not None:
            return

        try:
            self._initializer()
        except BaseException as error:
            LOGGER.critical("Exception in initializer:", exc_info=True)
            self._pool.failure = error
            self._pool.is_halted = True
