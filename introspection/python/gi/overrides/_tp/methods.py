# SPDX-License-Identifier: LGPL-2.1-or-later

"""The typelib's own methods, with Ctrl-C and timedelta. As in C, errors are GLib.Error."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from gi.repository import GLib

from . import Plain, aio, events, times

#: The methods that can wait, or end tasks, or take a time: the positions and names of their times.
METHODS: dict[str, dict[str, dict[int, str]]] = {
    "Channel": {"receive": {1: "timeout"}, "send": {1: "timeout"}},
    "Executor": {
        "await_termination": {0: "timeout"},
        "cancel_queued": {},
        "close": {0: "grace"},
        "close_async": {0: "grace"},
        "invoke_all": {1: "timeout"},
        "invoke_all_async": {1: "timeout"},
        "invoke_any": {1: "timeout"},
        "invoke_any_async": {1: "timeout"},
        "prestart_all_core_threads": {},
        "prestart_core_thread": {},
        "remove": {},
        "run_async": {},
        "schedule": {1: "delay"},
        "schedule_at_fixed_rate": {1: "initial_delay", 2: "period"},
        "schedule_with_fixed_delay": {1: "initial_delay", 2: "delay"},
        "set_keep_alive_time": {0: "time"},
        "set_paused": {},
        "shutdown": {},
        "shutdown_now": {},
        "submit_task": {},
        "wait_for_room": {0: "timeout"},
    },
    "Future": {"cancel": {}, "chain_with": {}, "join": {0: "timeout"}, "wait": {0: "timeout"}},
    "Map": {"next": {0: "timeout"}},
    "Task": {"cancel": {}, "set_delay": {0: "delay"}, "set_timeout": {0: "timeout"}},
    "TaskGroup": {"cancel": {}, "close": {}, "set_paused": {}, "submit_task": {},
                  "wait": {0: "timeout"}},
}

TIME_PROPERTIES = {"Executor": ("keep_alive_time",), "Task": ("delay", "timeout")}


def _adapt(plain: Callable[..., Any], time_arguments: dict[int, str]) -> Callable[..., Any]:
    def method(self: Any, *given: Any, **kwargs: Any) -> Any:
        args = list(given)
        for position, name in time_arguments.items():
            if position < len(args):
                args[position] = times.from_microseconds(args[position], name)
            elif name in kwargs:
                kwargs[name] = times.from_microseconds(kwargs[name], name)
            elif name in ("timeout", "grace"):
                kwargs[name] = times.FOREVER

        function: Any = functools.partial(plain, **kwargs) if kwargs else plain
        try:
            return events.call(function, self, *args)
        finally:
            del self, given, args, kwargs, function  # As in events.call().

    method.__name__, method.__doc__ = plain.__name__, plain.__doc__
    return method


def convert_properties(names: tuple[str, ...], values: dict[str, Any]) -> dict[str, Any]:
    return {name: times.from_microseconds(value, name) if name.replace("-", "_") in names else value
            for name, value in values.items()}


class _Props:
    """An object's `props`, which converts the times that are set."""

    def __init__(self, instance: Any, plain: Any) -> None:
        vars(self).update(_instance=instance, _plain=plain)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._plain, name)

    def __setattr__(self, name: str, value: Any) -> None:
        value = convert_properties(self._instance._tp_times, {name: value})[name]
        setattr(self._plain, name, value)

    def __iter__(self) -> Any:
        return iter(self._plain)

    def __len__(self) -> int:
        return len(self._plain)

    def __dir__(self) -> list[str]:
        return dir(self._plain)


class _PropsDescriptor:
    def __init__(self, cls: Any) -> None:
        self._plain = next(vars(base)["props"] for base in cls.__mro__ if "props" in vars(base))

    def __get__(self, instance: Any, cls: Any = None) -> Any:
        plain = self._plain.__get__(instance, cls)
        return plain if instance is None else _Props(instance, plain)


def _adapt_properties(cls: Any, names: tuple[str, ...]) -> None:
    set_property, set_properties = cls.set_property, cls.set_properties

    cls._tp_times = names
    cls.props = _PropsDescriptor(cls)
    cls.set_property = lambda self, name, value: set_property(
        self, name, convert_properties(names, {name: value})[name])
    cls.set_properties = lambda self, **values: set_properties(
        self, **convert_properties(names, values))


_plain_wait_async = Plain.Future.wait_async


def _wait_async(self: Any, cancellable: Any = None, callback: Any = None, *data: Any) -> Any:
    """Without a callback it can be awaited. PyGObject offers that only for a GObject's methods."""
    if callback is not None:
        return _plain_wait_async(self, cancellable, callback, *data)

    awaiter = aio.get_running_loop().create_future()

    def finish(source: None, result: Any) -> None:
        if not awaiter.done():
            try:
                awaiter.set_result(self.wait_finish(result))
            except GLib.Error as error:
                awaiter.set_exception(error)

    aio.in_context(aio.choose_context(), _plain_wait_async, self, cancellable, finish)
    return awaiter


def patch() -> None:
    for class_name, methods in METHODS.items():
        cls = getattr(Plain, class_name)
        for name, time_arguments in methods.items():
            setattr(cls, name, _adapt(getattr(cls, name), time_arguments))

    for class_name, names in TIME_PROPERTIES.items():
        _adapt_properties(getattr(Plain, class_name), names)
    Plain.Future.wait_async = _wait_async
