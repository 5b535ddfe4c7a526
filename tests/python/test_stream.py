# SPDX-License-Identifier: LGPL-2.1-or-later

"""Executor.stream()."""

import concurrent.futures as cf
import itertools
import threading
import time
import unittest

from support import Gio, GObject, PATIENCE, TestCase, Tp, iterate_until, until

VALUES = [None, 2**100, "\udcff\0", b"", 1.5, (), [1], KeyError(), GObject.Object(), True]


def generate(items, end=None):
    yield from items
    if isinstance(end, BaseException):
        raise end
    return end


class Endless:
    def __init__(self):
        self.n_made = 0
        self.closed_on = None

    def __call__(self):
        try:
            for self.n_made in itertools.count():
                yield self.n_made
        finally:
            self.closed_on = threading.current_thread()


class OnItems(TestCase):
    def test_items_come_in_order_and_before_the_end(self):
        for end in "returned", KeyError():
            seen, threads = [], set()

            def on_items(items):
                seen.extend(items)
                threads.add(threading.current_thread())

            self.executor(1).stream(generate, [*VALUES, *range(5000)], end, on_items=on_items,
                                    on_result=seen.append, on_error=seen.append)
            iterate_until(lambda: end in seen[-1:])
            self.assertEqual(seen, [*VALUES, *range(5000), end])
            self.assertEqual(threads, {threading.main_thread()})

    def test_an_item_does_not_wait_for_the_next(self):
        executor, gate, seen = self.executor(1), self.gate(), []
        executor.stream(lambda: (gate() if i else "first" for i in range(2)), on_items=seen.extend)
        iterate_until(lambda: seen)
        self.assertEqual(seen, ["first"])

    def test_it_fills_a_list_store_in_batches_that_fit_the_time(self):
        store, sizes = Gio.ListStore(), []

        def on_items(items):
            sizes.append(len(items))
            time.sleep(len(items) * 1e-4)
            store.splice(len(store), 0, [GObject.Object() for _ in items])

        stream = self.executor(1).stream(range, 2000, on_items=on_items)
        iterate_until(stream.done)
        self.assertEqual(len(store), 2000)
        self.assertLessEqual(max(sizes), 20)

    def test_no_stale_item_arrives(self):
        executor = self.executor(2)
        group = Tp.TaskGroup(executor)
        for stop in (lambda stream: stream.interrupt(), lambda _: group.cancel(),
                     lambda _: group.run(int, key="search")):
            for n_items in 3, 10**9:
                is_full, done = threading.Event(), []
                stream = group.stream(lambda: (i == 2 and is_full.set() for i in range(n_items)),
                                      key="search", on_items=self.fail, on_result=self.fail,
                                      on_done=done.append)
                self.assertTrue(is_full.wait(PATIENCE))
                stop(stream)
                iterate_until(lambda: done)
                self.assertTrue(done[0].cancelled())

    def test_waiting_delivers_without_a_loop(self):
        seen = []
        with Tp.Executor(1) as executor:
            stream = executor.stream(generate, range(3000), "end", on_items=seen.extend)
            self.assertEqual(stream.result(), "end")
            for _ in range(2):
                executor.stream(range, 3000, on_items=seen.extend)
        self.assertEqual(seen, [*range(3000)] * 3)

    def test_so_does_exit(self):
        self.assert_script("""
            seen = []
            atexit.register(lambda: print(len(seen)))
            for e in Tp.Executor(1), Tp.Executor.get_default():
                e.stream(range, 3000, on_items=seen.extend)
            unread = e.stream(range, 10**9)
        """, "6000\n")


class For(TestCase):
    def test_values_and_the_end(self):
        executor = self.executor(1)
        stream = executor.stream(generate, VALUES, "returned")
        for got, sent in itertools.zip_longest(stream, VALUES):
            self.assertIs(got, sent)
        self.assertEqual(stream.result(), "returned")

        items = iter(executor.stream(generate, range(3000), KeyError()))
        self.assertEqual(list(itertools.islice(items, 3000)), list(range(3000)))
        self.assertRaises(KeyError, next, items)
        self.assertRaises(TypeError, list, executor.stream(int))

    def test_the_generator_pauses_for_a_slow_reader(self):
        endless = Endless()
        stream = self.executor(1).stream(endless)
        until(lambda: endless.n_made >= 1024)
        self.assertRaises(cf.TimeoutError, stream.future.result, 0.02)
        self.assertEqual(endless.n_made, 1024)

    def test_leaving_stops_the_generator_on_its_worker(self):
        executor = self.executor(1)
        worker = executor.submit(threading.current_thread).result()
        for leave in lambda stream: next(iter(stream)), lambda _: until(lambda: endless.n_made):
            endless = Endless()
            leave(executor.stream(endless))
            until(lambda: endless.closed_on)
            self.assertIs(endless.closed_on, worker)

    def test_a_stream_that_never_runs_ends(self):
        executor, _ = self.blocked_executor()
        stream = executor.stream(range, 3)
        executor.cancel_queued()
        self.assertRaises(cf.CancelledError, list, stream)

    def test_shutdown_does_not_wait_for_its_own_thread_to_read(self):
        with Tp.Executor(1) as executor:
            short, endless = executor.stream(range, 3), executor.stream(itertools.count)
        self.assertEqual(list(short), [0, 1, 2])
        self.assertRaises(cf.CancelledError, list, endless)

    def test_what_cannot_work_is_refused(self):
        executor = self.executor(1, queue_capacity=0, paused=True,
                                 rejection_policy=Tp.RejectionPolicy.CALLER_RUNS)
        self.assertRaises(Tp.RejectedError, list, executor.stream(itertools.count))
        joining = Tp.TaskGroup(executor, key_policy=Tp.KeyPolicy.JOIN)
        self.assertRaises(ValueError, joining.stream, range, 3, key="k")
        self.assertRaises(TypeError, executor.stream, range, 3, on_items=1)


if __name__ == "__main__":
    unittest.main()
