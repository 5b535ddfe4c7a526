# SPDX-License-Identifier: LGPL-2.1-or-later

"""Executor.run(), groups, keys and interruption."""

import concurrent.futures as cf
import threading
import unittest
import weakref
from datetime import timedelta

from support import (Gio, GLib, GObject, PATIENCE, TestCase, Thing, Tp, iterate_until, until,
                     wait_for_interruption)

# Without options there is no Tp.Task, so these take two ways through C.
BOTH_WAYS = {}, {"name": "task"}


class Recorder:
    def __init__(self):
        self.events = []
        self.threads = set()
        self.done = []
        self.callbacks = {"on_result": self.record, "on_error": self.record,
                          "on_done": self.done.append}

    def record(self, *event):
        self.events.append(event if len(event) > 1 else event[0])
        self.threads.add(threading.get_ident())

    def wait(self, n=1, context=None):
        iterate_until(lambda: len(self.done) >= n, context)
        return self.events


class Callbacks(TestCase):
    def test_result_and_error(self):
        executor = self.executor(1)
        for options in BOTH_WAYS:
            seen = Recorder()
            futures = [executor.run(divmod, 7, n, **seen.callbacks, **options) for n in (2, 0)]
            cf.wait(futures)
            self.assertEqual(seen.events, [])
            self.assertEqual(seen.wait(2), [(3, 1), futures[1].exception()])
            self.assertEqual((seen.done, seen.threads), (futures, {threading.get_ident()}))

    def test_they_come_on_the_callers_context(self):
        executor, context = self.executor(1), GLib.MainContext()
        for options in BOTH_WAYS:
            seen = Recorder()
            context.push_thread_default()
            executor.run(int, **seen.callbacks, **options).result()
            context.pop_thread_default()

            iterate_until(lambda: not GLib.MainContext.default().pending())
            self.assertEqual(seen.done, [])
            self.assertEqual(seen.wait(context=context), [0])

    def test_the_context_option(self):
        executor, context = self.executor(1), GLib.MainContext()
        for options in BOTH_WAYS:
            seen = Recorder()
            executor.run(int, context=context, **seen.callbacks, **options).result()
            iterate_until(lambda: not GLib.MainContext.default().pending())
            self.assertEqual(seen.done, [])
            self.assertEqual(seen.wait(context=context), [0])

    def test_the_context_may_be_running_on_another_thread(self):
        executor, context, threads = self.executor(1), GLib.MainContext(), []
        loop = GLib.MainLoop(context)
        thread = threading.Thread(target=loop.run)
        thread.start()
        until(loop.is_running)
        for options in BOTH_WAYS:
            executor.run(int, on_result=lambda _: threads.append(threading.current_thread()),
                         context=context, **options)
        until(lambda: len(threads) == 2)
        loop.quit()
        thread.join()
        self.assertEqual(threads, [thread] * 2)

    def test_another_thread_submits(self):
        executor, seen = self.executor(2), Recorder()
        executor.submit(lambda: [executor.run(abs, i, **seen.callbacks, **BOTH_WAYS[i % 2])
                                 for i in range(400)])
        self.assertEqual(sorted(seen.wait(400)), list(range(400)))

    def test_shutdown_delivers_without_a_loop(self):
        seen = Recorder()
        with Tp.Executor(1) as executor:
            executor.run(int, **seen.callbacks)
        self.assertEqual(seen.events, [0])

    def test_progress(self):
        def export():
            for i in range(1, 1001):
                Tp.current().report_progress(i / 1000, f"page {i}\udcff")
            return "done"

        seen = Recorder()
        self.executor(1).run(export, on_progress=seen.record, **seen.callbacks)
        self.assertEqual(seen.wait()[-2:], [(1.0, "page 1000\\udcff"), "done"])
        self.assertEqual(seen.threads, {threading.get_ident()})

    def test_arguments_go_home(self):
        class Widget:
            def __del__(self):
                threads.append(threading.get_ident())

        executor, gate = self.blocked_executor()
        threads = []
        context = GLib.MainContext.default()
        self.assertTrue(context.acquire())
        self.addCleanup(context.release)

        executor.submit(lambda widget: Widget(), Widget())
        gate.open()
        iterate_until(lambda: len(threads) == 2)
        self.assertEqual(set(threads), {threading.get_ident()})

    def test_nothing_lingers(self):
        executor = self.executor(1)
        for options in BOTH_WAYS:
            thing = Thing()
            executor.run(lambda x: x, thing, on_result=lambda _, x=thing: x, **options)
            thing = weakref.ref(thing)
            iterate_until(lambda: thing() is None)

    def test_bad_options(self):
        run = self.executor(1).run
        self.assertRaisesRegex(TypeError, "partial", run, int, base=2)
        for option in "key", "name", "group", "cancellable", "context":
            self.assertRaises(TypeError, run, int, **{option: 1})
        self.assertRaises(ValueError, run, int, priority=3)
        self.assertRaises(TypeError, run, int, priority="soon")
        self.assertRaises(TypeError, run, int, on_result=1)
        self.assertRaises(ValueError, run, int, delay=-1)
        self.assertRaises(ValueError, run, int, timeout=float("nan"))


class Interruption(TestCase):
    def start(self, executor, **options):
        started = threading.Event()
        future = executor.run(wait_for_interruption, started, **options)
        self.assertTrue(started.wait(PATIENCE))
        return future

    def test_interrupt(self):
        executor = self.executor(1)
        for options in BOTH_WAYS:
            seen = Recorder()
            future = self.start(executor, **seen.callbacks, **options)
            self.assertTrue(future.interrupt() and future.cancelled())
            self.assertEqual((seen.wait(), seen.done), ([], [future]))
            self.assertFalse(executor.submit(lambda: Tp.current().is_interrupted()).result())

    def test_an_undelivered_result_is_withheld(self):
        for options in BOTH_WAYS:
            seen = Recorder()
            future = self.executor(1).run(int, **seen.callbacks, **options)
            future.result()
            self.assertFalse(future.interrupt())
            self.assertEqual((seen.wait(), future.result()), ([], 0))
            self.assertTrue(seen.done[0].cancelled())

    def test_cancellable(self):
        cancellable = Gio.Cancellable()
        future = self.start(self.executor(1), cancellable=cancellable)
        cancellable.cancel()
        self.assertRaises(cf.CancelledError, future.result)

    def test_timeout(self):
        seen = Recorder()
        future = self.executor(1).run(wait_for_interruption, threading.Event(), timeout=0.01,
                                      **seen.callbacks)
        self.assertRaisesRegex(cf.TimeoutError, "timed out", future.result)
        self.assertEqual(seen.wait(), [future.exception()])

    def test_a_timeout_is_told_while_the_function_still_runs(self):
        executor, seen = self.executor(1), Recorder()
        executor.run(self.gate(), timeout=0.01, **seen.callbacks)
        self.assertIsInstance(seen.wait()[0], cf.TimeoutError)
        self.assertEqual(executor.props.active_count, 1)

    def test_the_arguments_of_cancelled_calls_go_home(self):
        class Widget:
            def __del__(self):
                threads.append(threading.get_ident())

        executor, _ = self.blocked_executor()
        threads, cancellable = [], Gio.Cancellable()
        for _ in range(500):
            executor.run(id, Widget(), cancellable=cancellable, on_done=id)
        cancellable.cancel()
        iterate_until(lambda: len(threads) == 500)
        self.assertEqual(set(threads), {threading.get_ident()})

    def test_shutdown_now(self):
        executor, started = self.executor(2), threading.Event()
        returns = self.start(executor)
        gives_up = executor.submit(
            lambda: wait_for_interruption(started) and Tp.current().raise_if_interrupted())
        self.assertTrue(started.wait(PATIENCE))

        executor.shutdown_now()
        self.assertEqual(returns.result(), "interrupted")
        self.assertRaises(cf.CancelledError, gives_up.result)
        self.assertTrue(gives_up.cancelled())


class Scheduling(TestCase):
    def test_priorities(self):
        executor, gate = self.blocked_executor()
        order = []
        executor.run(order.append, "low", priority=Tp.Priority.LOW)
        executor.submit(order.append, "normal")
        executor.run(order.append, "high", priority=Tp.Priority.HIGH)
        gate.open()
        executor.shutdown()
        self.assertEqual(order, ["high", "normal", "low"])

    def test_delay(self):
        executor = self.executor(1)
        never = executor.run(self.fail, delay=3600)
        self.assertEqual(executor.run(int, delay=0.01).result(), 0)
        executor.shutdown()
        self.assertTrue(never.cancelled())

    def test_a_key_replaces_even_a_finished_task(self):
        executor, seen = self.executor(1), Recorder()
        executor.run(str, "stale", key="search", **seen.callbacks).result()
        delayed = executor.run(str, "delayed", key="search", delay=3600, **seen.callbacks)
        executor.run(str, "other", key="other", **seen.callbacks)
        executor.run(str, "latest", key="search", **seen.callbacks)
        self.assertEqual(seen.wait(4), ["other", "latest"])
        self.assertTrue(delayed.cancelled())

    def test_a_key_joins(self):
        for work in Thing, lambda: None, lambda: 1 / 0:
            executor, gate = self.blocked_executor()
            group = Tp.TaskGroup(executor, key_policy=Tp.KeyPolicy.JOIN)
            runs, seen = [], Recorder()
            first, second, third = [
                group.run(lambda: runs.append(1) or work(), key="\udcff.png", **seen.callbacks)
                for _ in range(3)]

            self.assertTrue(first.cancel())
            gate.open()
            one, other = seen.wait(3)
            self.assertIs(one, other)
            self.assertIs(one, second.exception() or second.result())
            self.assertEqual(runs, [1])

    def test_a_group_limits_and_cancels(self):
        executor, gate = self.executor(3), self.gate()
        group, drained = Tp.TaskGroup(executor, max_concurrency=1), []
        group.connect("drained", drained.append)
        futures = [group.submit(gate, value=i) for i in range(3)]
        gate.await_entry()

        self.assertEqual(executor.submit(int).result(), 0)
        self.assertEqual([future.running() for future in futures], [True, False, False])
        group.cancel()
        self.assertTrue(all(future.cancelled() for future in futures))
        gate.open()
        iterate_until(lambda: drained)

    def test_a_group_pauses_and_is_waited_for(self):
        group, seen = Tp.TaskGroup(self.executor(2), paused=True), []
        group.submit(lambda: group.submit(seen.append, "child"))
        self.assertRaisesRegex(GLib.Error, "timed out", group.wait, timedelta(milliseconds=1))
        group.props.paused = False
        self.assertTrue(group.wait())
        self.assertEqual(seen, ["child"])

    def test_a_group_maps(self):
        group = Tp.TaskGroup(self.executor(3), max_concurrency=1)
        order = []
        self.assertEqual(list(group.map(lambda i: order.append(i) or -i, range(50), buffersize=9)),
                         list(range(0, -50, -1)))
        self.assertEqual(order, list(range(50)))

    def test_a_group_ends_with_its_owner(self):
        owner, seen = GObject.Object(), Recorder()
        group = Tp.TaskGroup(self.executor(1), owner=owner)
        future = group.run(int, **seen.callbacks)
        until(future.done)

        owner.run_dispose()
        self.assertEqual(seen.wait(), [])
        self.assertTrue(seen.done[0].cancelled())
        self.assertRaisesRegex(Tp.RejectedError, "closed", group.submit, int)
        self.assertRaisesRegex(Tp.RejectedError, "closed", group.run, int, **seen.callbacks)


if __name__ == "__main__":
    unittest.main()
