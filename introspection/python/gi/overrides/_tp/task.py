# SPDX-License-Identifier: LGPL-2.1-or-later

"""Tp.Task, whose Python work can return a value or raise.

The class is changed in place, so that the built-in tasks stay its subclasses.
"""

from __future__ import annotations

import atexit
import functools
import inspect
from collections.abc import Callable
from typing import Any

from . import Plain, methods, running

_plain_init = Plain.Task.__init__
_NO_FINALIZER = staticmethod(int)


def _carry_outcome(work: Callable[[Any, Any], object],
                   needs_result: bool = False) -> Callable[[Any, Any], None]:
    """Makes a `do_run` from which no exception escapes to PyGObject."""
    def do_run(self: Any, future: Any) -> None:
        # A subclass that chains up is to see what its parent returns or raises.
        if self._tp_is_running:
            return work(self, future)  # type: ignore[return-value]

        try:
            self._tp_is_running, self._tp_error = True, None
            running.in_progress.add(future)
            value = work(self, future)
        except BaseException as error:
            self._tp_error = error
            running.return_error(future, error)
        else:
            # The first result counts, so these do nothing if the work has given one.
            if value is not None:
                running.return_value(future, value)
            elif not needs_result:
                future.return_void()
        finally:
            self._tp_is_running = False
            running.in_progress.discard(future)
            del self, future  # The traceback holds this frame.

    return do_run


def _init_subclass(cls: Any, **kwargs: Any) -> None:
    super(Plain.Task, cls).__init_subclass__(**kwargs)

    if not inspect.isfunction(getattr(cls, "__del__", None)):
        cls.__del__ = _NO_FINALIZER

    do_run = vars(cls).get("do_run")
    if inspect.isfunction(do_run):
        cls.do_run = functools.wraps(do_run)(_carry_outcome(do_run, cls._tp_needs_result))
    elif "run" in vars(cls) and not inspect.isfunction(cls.do_run):
        cls.do_run = _carry_outcome(lambda self, future: self.run())


def _init(self: Any, **props: Any) -> None:
    try:
        _plain_init(self, **methods.convert_properties(self._tp_times, props))
    except (TypeError, ValueError):
        if type(self) is Plain.Task:
            _plain_init(self)  # The finalizer needs an object.
        raise


def patch() -> None:
    Plain.Task._tp_error = None
    Plain.Task._tp_is_running = Plain.Task._tp_needs_result = False

    # Only a plain Tp.Task can hold a call. At exit, PyGObject can no longer call the finalizer.
    Plain.Task.__del__ = vars(Plain.Task)["python_drop"]
    atexit.register(delattr, Plain.Task, "__del__")
    for cls in Plain.Task.__subclasses__():
        cls.__del__ = _NO_FINALIZER

    Plain.Task.__init__ = _init
    Plain.Task.__init_subclass__ = classmethod(_init_subclass)

    class FunctionTask(Plain.Task):  # type: ignore
        """What Tp.Task.new() makes. As in C, its function gives the future a result."""

        __module__ = "tpool"  # PyGObject would register no type for a class of its own package.
        __gtype_name__ = "TpPythonFunctionTask"
        _tp_needs_result = True

        def __init__(self, func: Callable[..., object], *user_data: Any) -> None:
            if not callable(func):
                raise TypeError("func must be callable")
            super().__init__()
            self._func, self._user_data = func, user_data

        def do_run(self, future: Any) -> None:
            self._func(future, *self._user_data)

    Plain.Task.new = staticmethod(FunctionTask)
