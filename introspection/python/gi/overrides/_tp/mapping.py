# SPDX-License-Identifier: LGPL-2.1-or-later

"""Executor.map(), as the standard library has it from Python 3.14."""

from __future__ import annotations

import collections
import functools
import itertools
import time
from collections.abc import Callable, Iterator
from concurrent.futures._base import FINISHED
from typing import Any, TypeVar

from . import events, times
from .future import Future

T = TypeVar("T")


def start(submit: Callable[..., Future[T]], function: Callable[..., T],
          calls: Iterator[tuple[Any, ...]], timeout: times.Seconds | None,
          buffersize: int | None) -> Iterator[T]:
    if buffersize is not None and not isinstance(buffersize, int):
        raise TypeError("buffersize must be an integer or None")
    if buffersize is not None and buffersize < 1:
        raise ValueError("buffersize must be None or > 0")

    deadline = None if timeout is None else time.monotonic() + times.to_seconds(timeout)
    submissions = itertools.starmap(functools.partial(submit, function), calls)
    window = collections.deque(itertools.islice(submissions, buffersize))

    return _results(window, submissions if buffersize else None, deadline)


def _results(window: collections.deque[Future[T]], submissions: Iterator[Future[T]] | None,
             deadline: float | None) -> Iterator[T]:
    refusal = None
    _ = events.finalizer(functools.partial(_cancel_rest, window))
    try:
        while window:
            if window[0]._state is not FINISHED:
                window[0]._wait(None if deadline is None else deadline - time.monotonic())
            if submissions is not None and window[0]._exception is None:
                try:
                    window.extend(itertools.islice(submissions, 1))
                except Exception as error:
                    # It comes in its place, after the results before it.
                    refusal, submissions = error, None
            # No name may hold the future or its result while this is suspended.
            yield window.popleft().result()

        if refusal is not None:
            raise refusal
    except GeneratorExit:
        pass  # Python may be finalizing this generator, so the rest is left to the finalizer.
    except BaseException:
        _cancel_rest(window)
        raise


def _cancel_rest(window: collections.deque[Future[Any]]) -> None:
    """The last go first, or a worker that is let go would start them. An error that comes after the
    one that was raised, or that the caller did not stay for, is not worth a warning."""
    while window:
        future = window.pop()
        future._mark_read()
        future.cancel()
