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

from . import Plain, aio, events, methods, properties, running

_plain_init = Plain.Task.__init__
_NO_FINALIZER = staticmethod(int)


@events.handles(Plain.PythonEvent.RUN_SUBCLASS, by_id=True)
def _run(run_id: int) -> bool:
    future, task = Plain.python_get_subject()[:2]
    if task._tp_run_id == run_id:
        future.cancel(False)  # C has repeated the event for Ctrl-C.
        return False

    try:
        task._tp_run_id, task._tp_error = run_id, None
        running.in_progress.add(future)
        value = task.do_run(future)
    except BaseException as error:
        task._tp_error = error
        running.return_error(future, error)
    else:
        # The first result counts, so these do nothing if the work has given one.
        if value is not None:
            running.return_value(future, value)
        elif not task._tp_needs_result:
            future.return_void()
    finally:
        running.in_progress.discard(future)
        del task, future  # The traceback holds this frame.
    return True


class _VirtualFunction(functools.partial[None]):
    """A `do_run`. Python code that looks it up gets the method itself. PyGObject calls this object,
    which has C send an event: so no exception escapes to PyGObject, not even on the way in."""

    method: Any

    def __get__(self, instance: Any, cls: Any = None) -> Any:
        return self.method.__get__(instance, cls)


def _call_run(self: Any, future: Any) -> Any:
    return self.run()


def _init_subclass(cls: Any, **kwargs: Any) -> None:
    super(Plain.Task, cls).__init_subclass__(**kwargs)

    if not inspect.isfunction(getattr(cls, "__del__", None)):
        cls.__del__ = _NO_FINALIZER

    method = inspect.getattr_static(cls, "do_run")
    if not isinstance(method, _VirtualFunction):
        if inspect.isfunction(method) or callable(getattr(cls, "run", None)):
            virtual = _VirtualFunction(Plain.python_run_subclass)
            virtual.method = method if inspect.isfunction(method) else _call_run
            cls.do_run = virtual


def _init(self: Any, **props: Any) -> None:
    try:
        if props:
            properties.construct(self, functools.partial(_plain_init, self),
                                 methods.convert_properties(self._tp_times, props))
        else:
            aio.in_context(aio.choose_context(), _plain_init, self)
    except (TypeError, ValueError):
        if type(self) is Plain.Task:
            _plain_init(self)  # The finalizer needs an object.
        raise


def patch() -> None:
    Plain.Task._tp_error = Plain.Task._tp_run_id = None
    Plain.Task._tp_needs_result = False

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
