# SPDX-License-Identifier: LGPL-2.1-or-later

"""The parallel loops, whose bodies can raise."""

import threading
from collections.abc import Callable
from typing import Any

from gi.repository import Gio

from . import Plain, events

RangeFunc = Callable[[int, int, Any], object]


@events.handles(Plain.PythonEvent.RUN_RANGE)
def _run_range(body: Callable[[int, int], None]) -> bool:
    subject = Plain.python_get_subject()
    body(subject.begin, subject.end)
    return True


def run(executor: Any, begin: int, end: int, grain: int, func: RangeFunc, user_data: Any,
        cancellable: Gio.Cancellable | None) -> bool:
    stop, ended = Gio.Cancellable(), threading.Event()
    failures: list[BaseException] = []

    def attempt(function: Callable[..., object], *args: Any) -> None:
        try:
            function(*args)
        except BaseException as error:
            failures.append(error)
            stop.cancel()

    def body(first: int, last: int) -> None:
        if cancellable is not None and cancellable.is_cancelled():
            stop.cancel()
        else:
            attempt(func, first, last, user_data)

    def loop() -> None:
        number = events.new_id()
        events.table[number] = body
        attempt(Plain.python_parallel_for, executor, begin, end, grain, number, stop)
        del events.table[number]
        ended.set()

    try:
        # C cannot return while a part is running, so the main thread has another stand in for it.
        if events.on_main_thread():
            threading.Thread(target=loop, name="tpool-loop").start()
        else:
            loop()
        ended.wait()

        if failures:
            raise failures[0]
        if cancellable is not None:
            cancellable.set_error_if_cancelled()
        return True
    finally:
        stop.cancel()
        failures.clear()  # Their tracebacks hold the list.
