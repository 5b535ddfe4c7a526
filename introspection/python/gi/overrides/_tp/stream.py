# SPDX-License-Identifier: LGPL-2.1-or-later

"""Executor.stream(): a generator on a worker, and its items through a Tp.Channel."""

from __future__ import annotations

import collections
import contextlib
import math
import threading
import time
from collections.abc import AsyncIterator, Callable, Generator, Iterable, Iterator
from typing import Any, Generic, TypeVar

from gi.repository import Gio, GLib

from . import Plain, aio, errors, events, times, waiters
from .delivery import call_back
from .future import Future
from .pool import Pool

T = TypeVar("T")
ItemsFunc = Callable[[list[Any]], object]

CAPACITY = 1024

# How long on_items should take. The main context can only draw between two calls.
BATCH_SECONDS = 0.001

_SERVE_MICROSECONDS = 2000
_send, _receive = Plain.Channel.send, Plain.Channel.receive


def _unwrap(values: list[tuple[Any]]) -> list[Any]:
    """Each item travels in a tuple, which PyGObject does not convert as it would a number."""
    return [item for item, in values]


class Reader:
    """The receiving end of a stream. Its subclasses take the items."""

    future: Future[Any]

    def __init__(self) -> None:
        self.channel = Plain.Channel(capacity=CAPACITY)
        self.thread = threading.get_ident()  # the one that has read last
        self.is_submitted = False
        self.started = Gio.Cancellable()  # cancelled when the task starts

    def produce(self, function: Callable[..., Iterable[Any]], *args: Any) -> Any:
        """The work of the stream's task. Returns what the generator returns."""
        if not self.is_submitted and self.thread == threading.get_ident():
            raise errors.RejectedError("a stream cannot run on its reader's thread",
                                       Plain.RejectReason.SATURATED)

        self.started.cancel()
        channel, cancellable = self.channel, Plain.Future.get_current().get_cancellable()
        try:
            items = iter(function(*args))
            try:
                while True:
                    item = next(items)
                    cancellable.set_error_if_cancelled()
                    _send(channel, (item,), times.FOREVER, cancellable)
            except StopIteration as stop:
                return stop.value
            finally:
                # On this thread, which may own what the generator has open.
                getattr(items, "close", int)()
        finally:
            channel.close()
            self.await_reader(cancellable)
            del self  # The traceback holds this frame.

    def await_reader(self, cancellable: Gio.Cancellable) -> None:
        pass

    def give_up(self) -> None:
        """Lets the task end without a reader."""
        self.channel.cancel()

    def leave(self) -> None:
        """The program has dropped the stream, or left its loop."""

    def follow(self, future: Future[Any], pool: Pool) -> None:
        self.future, self.is_submitted = future, True
        pool.readers.add(self)
        channel = self.channel
        future.add_done_callback(lambda _: channel.close())

    def request(self, max_items: int, context: GLib.MainContext | None,
                callback: ItemsFunc) -> None:
        """Has `callback` called with the next items, or with none at the end."""
        def send(number: int) -> None:
            events.table[number] = [self.channel, callback, None]
            Plain.python_receive(self.channel, max_items, number)

        aio.in_context(context, send, events.new_id())

    def serve(self) -> bool:
        """For a thread that waits for the task. Returns whether that still depends on it."""
        raise NotImplementedError

    def serve_async(self) -> None:
        """The same for a coroutine that waits, whose loop goes on running."""

    def after_fork(self) -> None:
        """The generator is the parent's, so the stream ends here with its future's error."""
        self.channel = Plain.Channel(capacity=1)
        self.channel.close()


@events.handles(Plain.PythonEvent.ITEMS)
def _deliver_items(request: list[Any]) -> bool:
    channel, callback, items = request
    if items is None:
        try:
            result = Plain.python_get_subject().object
            items = request[2] = _unwrap(channel.receive_finish(result))
        except GLib.Error:
            items = []  # The reader has given up.
    callback(items)
    return True


class CallbackReader(Reader):
    """Gives the items to `on_items`.

    The task lasts until they have all been given. So its other callbacks come after the last item,
    and whatever cancels it, such as a newer task with its key, also stops the items.
    """

    def __init__(self, on_items: ItemsFunc, context: GLib.MainContext | None) -> None:
        super().__init__()
        self._on_items = on_items
        self._context = context
        self._batch_size = 16
        self._given: list[Any] | None = None
        self._receipt = Plain.Channel(capacity=1)  # closed after the last item

    def await_reader(self, cancellable: Gio.Cancellable) -> None:
        with contextlib.suppress(GLib.Error):
            _receive(self._receipt, 1, times.FOREVER, cancellable)

    def follow(self, future: Future[Any], pool: Pool) -> None:
        super().follow(future, pool)
        self.request(self._batch_size, self._context, self._take)

    def give_up(self) -> None:
        self._receipt.close()
        super().give_up()

    def _take(self, items: list[Any]) -> None:
        if self._give(items):
            self.request(self._batch_size, self._context, self._take)

    def _give(self, items: list[Any]) -> bool:
        """Returns whether there may be more."""
        if not items or self.future.done():
            self.give_up()
            return False

        # After Ctrl-C the same list comes again.
        if items is not self._given:
            self._given, n_items, start = items, len(items), time.perf_counter()
            call_back(self._on_items, list(items))
            n_affordable = int(n_items * BATCH_SECONDS / (time.perf_counter() - start + 1e-9))
            self._batch_size = max(1, min(n_affordable, 2 * self._batch_size, CAPACITY))
        return True

    def serve(self) -> bool:
        if self.thread != threading.get_ident() or self.future.done():
            return False
        try:
            return self._give(_unwrap(self.channel.receive(self._batch_size, _SERVE_MICROSECONDS)))
        except GLib.Error as error:
            return errors.is_timeout(error)


class LoopReader(Reader):
    """Gives the items to `for` and `async for`."""

    def __init__(self) -> None:
        super().__init__()
        self._items: collections.deque[Any] = collections.deque()
        self.is_being_read = False
        self._arrival: Any = None  # an asyncio future, while a request is pending

    def leave(self) -> None:
        if not self.future.done():
            self.future.interrupt()

    def iterate(self) -> Iterator[Any]:
        # A wait for the channel lends no place, so the task could stay queued behind its reader.
        if Plain.Worker.get_current() is not None:
            waiters.wait_in_c(self.future, self.started)

        while not self.future._is_stale:
            self.thread = threading.get_ident()
            if not self._items:
                self._items.extend(_unwrap(self.channel.receive(0)))
                if not self._items:
                    break
            yield self._items.popleft()
        self.future.result()

    async def iterate_async(self) -> AsyncIterator[Any]:
        while not self.future._is_stale:
            self.thread = threading.get_ident()
            if not self._items:
                self._arrival = aio.get_running_loop().create_future()
                self.request(0, aio.choose_context(), self._arrive)
                await self._arrival
                if not self._items:
                    break
            yield self._items.popleft()
        await self.future

    def _arrive(self, items: list[Any]) -> None:
        if not self._arrival.done():
            self._items.extend(items)
            self._arrival.set_result(None)

    def serve(self) -> bool:
        """Nobody will make room in the channel, so a generator that has filled it is stopped."""
        if self.thread != threading.get_ident() or self.future.done():
            return False
        self._stop_if_paused()
        time.sleep(_SERVE_MICROSECONDS / 1e6)
        return True

    def serve_async(self) -> None:
        if not self.is_being_read:
            self._stop_if_paused()

    def _stop_if_paused(self) -> None:
        """Unlike an interruption, this leaves the items that are there to be read."""
        native = self.future._native
        if native and self.channel.get_length() >= CAPACITY and not self.channel.is_closed():
            native.cancel(True)


class Stream(Generic[T]):
    """The items of a generator that runs on a worker.

    Without `on_items` it can be read once, with `for` or `async for`. The generator is interrupted
    if that loop is left early, or the stream is dropped unread.
    """

    def __init__(self, reader: Reader) -> None:
        #: The task. Its result is what the generator returns.
        self.future: Future[Any] = reader.future
        self._reader = reader
        self._finalizer = events.finalizer(reader.leave)

    def interrupt(self) -> bool:
        """Stops the generator at its next `yield`. No further item arrives."""
        return self.future.interrupt()

    cancel = interrupt

    def done(self) -> bool:
        """Whether the generator has ended."""
        return self.future.done()

    def result(self, timeout: times.Seconds | None = None) -> Any:
        """Waits for the generator's return value, and calls `on_items` meanwhile."""
        deadline = time.monotonic() + (math.inf if timeout is None else times.to_seconds(timeout))
        while time.monotonic() < deadline and self._reader.serve():
            pass
        return self.future.result(None if timeout is None else deadline - time.monotonic())

    def __await__(self) -> Generator[Any, None, Any]:
        return self.future.__await__()

    def __iter__(self) -> Iterator[T]:
        reader = self._get_loop_reader()
        _ = events.finalizer(reader.leave)
        try:
            yield from reader.iterate()
        except GeneratorExit:
            pass  # Python may be finalizing this generator, so the rest is left to the finalizer.
        except BaseException:
            reader.leave()
            raise

    async def __aiter__(self) -> AsyncIterator[T]:
        reader = self._get_loop_reader()
        try:
            async for item in reader.iterate_async():
                yield item
        finally:
            reader.leave()

    def _get_loop_reader(self) -> LoopReader:
        if not isinstance(self._reader, LoopReader):
            raise TypeError("the stream's items go to on_items")
        self._reader.is_being_read = True
        return self._reader


def start(run: Callable[..., Future[Any]], pool: Pool, function: Callable[..., Iterable[T]],
          args: tuple[Any, ...], on_items: ItemsFunc | None, options: dict[str, Any]) -> Stream[T]:
    group = options.get("group")
    if options.get("key") is not None and isinstance(group, Plain.TaskGroup):
        if group.get_key_policy() == Plain.KeyPolicy.JOIN:
            raise ValueError("a stream has one reader, and cannot be joined by key")

    reader: Reader
    if on_items is None:
        reader = LoopReader()
    elif callable(on_items):
        context = options.get("context")
        if not isinstance(context, GLib.MainContext):
            context = aio.choose_context()
        reader = CallbackReader(on_items, context)
    else:
        raise TypeError("on_items must be callable or None")

    try:
        reader.follow(run(reader.produce, function, *args, **options), pool)
        return Stream(reader)
    except BaseException:
        reader.give_up()  # Ctrl-C may have come after the submission.
        raise
