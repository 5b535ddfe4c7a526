# SPDX-License-Identifier: LGPL-2.1-or-later

"""Constructor arguments as GObject properties."""

import functools
import math
import os
from collections.abc import Callable
from typing import Any

from . import Plain, aio, errors, times

_SIZES = ("core_pool_size", "maximum_pool_size")

# PyGObject 3.56 crashes if Ctrl-C comes while it converts one of these for a constructor.
_ENUMS = ("growth_policy", "key_policy", "priority", "rejection_policy")


def construct(instance: Any, initializer: Callable[..., None], properties: dict[str, Any]) -> None:
    """Initializes an object of C's, whose signals are to come where the caller's callbacks do."""
    later = {name: properties[name] for name in _ENUMS
             if name in properties and hasattr(instance, f"set_{name}")}
    first = {name: value for name, value in properties.items() if name not in later}

    aio.in_context(aio.choose_context(), functools.partial(initializer, **first))
    for name, value in later.items():
        getattr(instance, f"set_{name}")(value)


def check(cls: Any, properties: dict[str, Any]) -> None:
    """GObject would only warn of a number that is out of range, and go on without it."""
    for name, value in properties.items():
        pspec = getattr(cls.props, name, None)
        if hasattr(pspec, "minimum") and isinstance(value, (int, float)):
            if not pspec.minimum <= value <= pspec.maximum:  # type: ignore[union-attr]
                raise ValueError(f"{value!r} is out of range for {name}")


def for_executor(max_workers: int | None, thread_name_prefix: str,
                 given: dict[str, Any]) -> dict[str, Any]:
    properties: dict[str, Any] = {}

    if max_workers is not None:
        if max_workers <= 0:
            raise ValueError("max_workers must be greater than 0")
        size = math.ceil(min(max_workers, Plain.EXECUTOR_MAX_POOL_SIZE))
        properties = dict.fromkeys(_SIZES, size)
    elif not given.keys() & {*_SIZES, "growth_policy"}:
        # The standard library's default is a ceiling: a thread starts only if none is idle.
        n_processors = getattr(os, "process_cpu_count", os.cpu_count)() or 1
        properties = {"core_pool_size": 0, "maximum_pool_size": min(32, n_processors + 4),
                      "growth_policy": Plain.GrowthPolicy.THREADS_FIRST, "keep_alive_time": -1}

    if thread_name_prefix:
        properties["name"] = errors.to_c_string(thread_name_prefix)

    # The size that is set last drags the other along, so the given ones go last.
    properties = {name: value for name, value in properties.items() if name not in given} | given

    if given.get("keep_alive_time", -1) != -1:
        properties["keep_alive_time"] = times.from_seconds(given["keep_alive_time"],
                                                           "keep_alive_time")
    check(Plain.Executor, properties)
    return properties
