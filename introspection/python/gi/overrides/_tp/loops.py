# SPDX-License-Identifier: LGPL-2.1-or-later

"""Executor.parallel_for(), whose body can raise."""

import threading
from collections.abc import Callable
from typing import Any

from gi.repository import Gio

from . import Plain, waits

RangeFunc = Callable[[int, int, Any], object]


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

    def loop() -> None:
        attempt(Plain.Executor.parallel_for, executor, begin, end, grain,
                lambda first, last, _: attempt(func, first, last, user_data), None, stop)
        ended.set()

    handler = cancellable.connect(lambda *_: stop.cancel()) if cancellable else 0
    try:
        # C cannot return while a part is running, so the main thread has another stand in for it.
        if waits.on_main_thread():
            threading.Thread(target=loop, name="tpool-loop").start()
        else:
            loop()
        ended.wait()

        if failures:
            raise failures[0]
        return True
    finally:
        stop.cancel()
        failures.clear()  # Their tracebacks hold the list.
        if cancellable:
            cancellable.disconnect(handler)
