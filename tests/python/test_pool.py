# SPDX-License-Identifier: LGPL-2.1-or-later

"""The C pool's properties, policies and methods, seen through the override."""

import concurrent.futures as cf
import threading
import unittest

from support import (Gio, GLib, GObject, PATIENCE, TestCase, Tp, count_bytes_in_use, iterate_until,
                     until)


class Policies(TestCase):
    def full(self, policy):
        executor, gate = self.blocked_executor(name="full", queue_capacity=1,
                                               rejection_policy=policy)
        return executor, gate, executor.submit(str, "queued")

    def test_abort_says_why(self):
        executor, _, _ = self.full(Tp.RejectionPolicy.ABORT)
        reasons = []
        executor.connect("task-rejected", lambda _, task, reason: reasons.append(reason))

        for options in {}, {"name": "a"}, {"on_done": reasons.append}, {
                "name": "a", "on_done": reasons.append}:
            with self.assertRaisesRegex(Tp.RejectedError, "full.*no room") as caught:
                executor.run(int, **options)
            self.assertEqual(caught.exception.reason, Tp.RejectReason.SATURATED)

        iterate_until(lambda: not GLib.MainContext.default().pending())
        self.assertEqual(reasons, [Tp.RejectReason.SATURATED] * 4)

    def test_a_discarded_future_ends(self):
        executor, _, _ = self.full(Tp.RejectionPolicy.DISCARD)
        self.assertTrue(executor.submit(int).cancelled())
        self.assertEqual(len(cf.wait([executor.submit(int)]).done), 1)
        self.assertRaisesRegex(cf.CancelledError, "discarded", executor.submit(int).result)

    def test_an_evicted_future_ends_without_the_main_loop(self):
        context = GLib.MainContext.default()
        self.assertTrue(context.acquire())
        self.addCleanup(context.release)
        executor, gate, oldest = self.full(Tp.RejectionPolicy.DISCARD_OLDEST)
        seen = []
        oldest.add_done_callback(seen.append)

        newest = executor.submit(str, "newest")
        self.assertEqual(seen, [oldest])
        self.assertTrue(oldest.cancelled())
        gate.open()
        self.assertEqual(newest.result(), "newest")

    def test_caller_runs(self):
        executor, _, _ = self.full(Tp.RejectionPolicy.CALLER_RUNS)
        future = executor.submit(threading.get_ident)
        self.assertTrue(future.done())
        self.assertEqual(future.result(), threading.get_ident())

    def test_block(self):
        executor = self.executor(1, queue_capacity=1)
        executor.props.rejection_policy = Tp.RejectionPolicy.BLOCK
        self.assertEqual(list(executor.map(abs, range(200))), list(range(200)))

    def test_a_drained_task_can_run_elsewhere(self):
        executor, _ = self.blocked_executor()
        future = executor.submit(pow, 2, 100)
        [task] = executor.shutdown_now()

        again = self.executor(1).submit_task(task)
        self.assertTrue(again.wait(-1, None))
        self.assertEqual(again.get_value(), 2**100)
        self.assertTrue(future.cancelled())


class Typelib(TestCase):
    def test_properties_and_signals(self):
        executor = self.executor(1, maximum_pool_size=4, keep_alive_time=0.25, paused=True)
        props, seen = executor.props, []
        self.assertEqual((props.core_pool_size, props.maximum_pool_size, props.keep_alive_time),
                         (1, 4, 250_000))
        executor.connect("terminated", seen.append)

        future = executor.submit(int)
        self.assertEqual(props.queue_length, 1)
        props.paused = False
        self.assertEqual(future.result(), 0)
        executor.shutdown()
        self.assertEqual((seen, props.completed_task_count), ([executor], 1))

    def test_executors_from_c(self):
        local = threading.local()
        for executor in (Tp.Executor.new(1, 1, 0, -1), Tp.Executor.new_fixed(1),
                         Tp.Executor.new_single(), GObject.new(Tp.Executor, core_pool_size=1)):
            with executor:
                executor.submit(setattr, local, "n", 7).result()
                self.assertEqual(executor.submit(getattr, local, "n").result(), 7)

    def test_a_wrapper_and_a_factory_that_c_has_set_are_kept(self):
        self.assert_script("""
            from ctypes import CDLL, CFUNCTYPE, c_int, c_void_p as pointer
            c = CDLL("libtpool-1.0.so.0")
            e, local, seen = GObject.new(Tp.Executor), threading.local(), []
            address = pointer(hash(e))

            @CFUNCTYPE(c_int, pointer, pointer, pointer, pointer, pointer)
            def factory(name, func, data, *_):
                seen.append("factory")
                c.g_thread_new(pointer(name), pointer(func), pointer(data))
                return 1

            @CFUNCTYPE(None, pointer, pointer)
            def wrapper(worker, _):
                seen.append("wrapper")
                c.tp_worker_run(pointer(worker))

            e.set_core_pool_size(1)
            c.tp_executor_set_thread_factory(address, factory, None, None)
            c.tp_executor_set_worker_wrapper(address, wrapper, None, None)
            e.submit(setattr, local, "n", 7).result()
            print(seen, e.submit(getattr, local, "n").result())
        """, "['factory', 'wrapper'] 7\n")

    def test_the_shared_executor_outlives_with(self):
        with Tp.Executor.get_default() as executor:
            executor.shutdown(cancel_futures=True)
        self.assertEqual(executor.submit(int).result(), 0)

    def test_tasks(self):
        executor, seen = self.executor(2), []
        tasks = [Tp.Task.new(lambda future, i: future.return_int(i), i) for i in range(3)]

        self.assertEqual([f.get_value() for f in executor.invoke_all(tasks, -1, None)], [0, 1, 2])
        self.assertEqual(executor.invoke_any(tasks[2:], -1, Gio.Cancellable()).get_value(), 2)
        executor.run_async(tasks[1], None, lambda _, res: seen.append(executor.run_finish(res)))
        self.assertTrue(executor.wait_for_room(-1, None))
        self.assertEqual(executor.close(-1, None), (True, []))
        self.assertEqual(seen, [1])

    def test_waits_keep_their_errors(self):
        executor, gate = self.executor(1), self.gate()
        task = Tp.Task.new(lambda future: gate())
        task.props.timeout = 1000
        self.assertRaisesRegex(GLib.Error, "task timed out", executor.submit_task(task).wait, -1)
        with self.assertRaises(GLib.Error) as caught:
            executor.await_termination(120_000, None)
        self.assertEqual(caught.exception.code, Gio.IOErrorEnum.TIMED_OUT)

    def test_parallel_for_covers_the_range(self):
        executor = self.executor(2)

        def loop():
            seen = []
            self.assertTrue(executor.parallel_for(
                3, 1000, 0, lambda begin, end, into: into.extend(range(begin, end)), seen))
            return sorted(seen)

        self.assertEqual(loop(), list(range(3, 1000)))
        self.assertEqual(executor.submit(loop).result(PATIENCE), list(range(3, 1000)))

    def test_parallel_for_stops_at_an_exception_or_a_cancellation(self):
        executor, cancellable, parts = self.executor(1, paused=True), Gio.Cancellable(), []

        def fail(begin, end, _):
            parts.append(begin)
            raise KeyError(begin)

        self.assertRaises(KeyError, executor.parallel_for, 0, 1000, 1, fail)
        self.assertEqual(parts, [0])
        with self.assertRaises(GLib.Error) as caught:
            executor.parallel_for(0, 1000, 1, lambda *_: cancellable.cancel(), None, cancellable)
        self.assertEqual(caught.exception.code, Gio.IOErrorEnum.CANCELLED)

    def test_parallel_invoke(self):
        executor, seen = self.executor(2), []
        executor.parallel_invoke(seen.append, 1, seen.append, 2)
        self.assertEqual(sorted(seen), [1, 2])
        self.assertRaises(KeyError, executor.parallel_invoke, id, 1, {}.pop, 2)

    def test_close_hands_back_what_never_started(self):
        executor, started = self.executor(1), threading.Event()
        executor.submit(lambda: started.set() or until(Tp.current().is_interrupted))
        self.assertTrue(started.wait(PATIENCE))
        future = executor.submit(int)
        self.assertEqual(len(executor.close(1000, None).out_unstarted), 1)
        self.assertTrue(future.cancelled())

    def test_a_subclass_with_hooks_and_a_wrapper(self):
        seen = []

        class Watchful(Tp.Executor):
            def do_after_execute(self, task, error):
                seen.append(error and error.message.split(" (")[0])

        def wrapper(worker, word):
            worker.run()
            seen.append(word)

        with Watchful(1, initializer=seen.append, initargs=["start"]) as executor:
            executor.set_worker_wrapper(wrapper, "end")
            executor.submit(int)
            executor.submit({}.pop, 1).exception()
        self.assertEqual(seen, ["start", None, "KeyError: 1", "end"])

    def test_other_threads_construct_while_this_one_submits(self):
        executor, is_over = self.executor(1), threading.Event()

        def construct():
            while not is_over.is_set():
                Tp.Executor(1)

        thread = threading.Thread(target=construct)
        thread.start()
        for _ in range(100):
            executor.submit(int).result()
            until(lambda: executor.__grefcount__ == 1, executor.get_paused)
        is_over.set()
        thread.join()
        self.assertEqual(executor.props.completed_task_count, 100)


class Memory(TestCase):
    def test_no_call_leaks(self):
        executor = self.executor(1, queue_capacity=8, rejection_policy=Tp.RejectionPolicy.BLOCK)
        calls = {
            "wait_for_room": executor.wait_for_room,
            "submit": lambda: executor.submit(int).result(),
            "run": lambda: executor.run(int, key="k", on_result=id, on_progress=print).result(),
            "Task.new": lambda: executor.submit_task(Tp.Task.new(Tp.Future.return_void)).wait(),
            "parallel_for": lambda: executor.parallel_for(0, 1, 1, lambda *_: None),
            "stream": lambda: executor.stream(range, 1, on_items=id).result(),
        }

        def measure(call):
            before = count_bytes_in_use()
            for _ in range(300):
                call()
                GLib.MainContext.default().iteration(False)
            return (count_bytes_in_use() - before) / 300

        for name, call in calls.items():
            with self.subTest(name):
                # A leak shows in every round, and a cache that fills does not.
                self.assertTrue(any(measure(call) < 16 for _ in range(5)))


class NestedWaits(TestCase):
    def test_recursion_on_a_small_pool(self):
        for size in 1, 2:
            executor = self.executor(size)

            def fibonacci(n):
                return n if n < 2 else sum(executor.map(fibonacci, (n - 1, n - 2)))

            self.assertEqual(executor.submit(fibonacci, 10).result(PATIENCE), 55)

    def test_wait_and_as_completed(self):
        executor = self.executor(1)

        def parent(collect):
            return sorted(f.result() for f in collect([executor.submit(abs, i) for i in range(5)]))

        for collect in cf.as_completed, lambda futures: cf.wait(futures).done:
            self.assertEqual(executor.submit(parent, collect).result(PATIENCE), [0, 1, 2, 3, 4])

    def test_a_done_callback_waits_for_its_own_pool(self):
        for work in (int, lambda: 1 / 0):
            executor, gate = self.blocked_executor()
            answer = cf.Future()
            future = executor.submit(work)
            future.add_done_callback(lambda _: answer.set_result(executor.submit(abs, -1).result()))
            gate.open()

            self.assertEqual(answer.result(PATIENCE), 1)
            future.exception()

    def test_a_done_callback_can_wait_for_a_task_that_waits_for_its_future(self):
        executor = self.executor(2)

        def try_once(is_added_early):
            gate, second, answer = self.gate(), cf.Future(), cf.Future()

            def on_done(_):
                answer.set_result(second.result().result())

            executor.set_paused(True)
            first = executor.submit(gate, 1)
            if is_added_early:
                first.add_done_callback(on_done)
            executor.set_paused(False)
            gate.await_entry()
            if not is_added_early:
                first.add_done_callback(on_done)

            second.set_result(executor.submit(first.result))
            until(second.result().running)
            gate.open()
            self.assertEqual(answer.result(PATIENCE), 1)

        for n in range(100):
            try_once(n % 2 == 0)

    def test_waiting_behind_a_task_that_needs_this_thread(self):
        executor = self.executor(1)
        operation = executor.submit_task(Tp.ContextTask.new(lambda own: own.return_void()))
        behind = executor.submit(int)

        def is_refused():
            try:
                behind._native.try_wait(1000)
            except GLib.Error:
                return True

        until(is_refused)
        self.assertRaises(Tp.DeadlockError, behind.result)
        self.assertRaises(cf.TimeoutError, behind.result, 0.001)
        iterate_until(operation.is_done)
        self.assertEqual(behind.result(), 0)

    def test_such_a_task_can_start_during_the_wait(self):
        executor, gate = self.blocked_executor()
        operation = executor.submit_task(Tp.ContextTask.new(lambda own: own.return_void()))
        behind = executor.submit(int)

        self.executor(1).run(gate.open, delay=0.05)
        self.assertRaises(Tp.DeadlockError, behind.result)
        iterate_until(operation.is_done)
        self.assertEqual(behind.result(), 0)

    def test_waiting_for_oneself(self):
        executor, gate = self.blocked_executor()
        future = executor.submit(lambda: future.result())
        gate.open()
        self.assertRaises(Tp.DeadlockError, future.result, PATIENCE)

    def test_waiting_for_a_serial_slot_that_one_holds(self):
        group = Tp.TaskGroup(self.executor(2), max_concurrency=1)
        future = group.submit(lambda: group.submit(int).result())
        self.assertRaises(Tp.DeadlockError, future.result, PATIENCE)

    def test_each_task_has_its_thread_to_itself(self):
        local = threading.local()
        executor = self.executor(1, "deep", setattr, (local, "depths", None))

        def descend(depth):
            self.assertIsNone(local.depths)
            local.depths = depth
            threads = executor.submit(descend, depth - 1).result() if depth else []
            self.assertEqual(local.depths, depth)
            local.depths = None
            return [*threads, threading.current_thread()]

        self.assertEqual(len(set(executor.submit(descend, 400).result(PATIENCE))), 401)

    def test_a_cycle_is_named(self):
        executor, gate = self.executor(2), self.gate()
        futures = [executor.run(lambda i=i: gate() or futures[1 - i].result(), name=f"task {i}")
                   for i in range(2)]
        gate.open()
        for future in futures:
            self.assertRaisesRegex(Tp.DeadlockError, "task [01].*task [01]", future.result)

    def test_a_task_reads_a_stream_of_its_own_pool(self):
        executor = self.executor(1)
        future = executor.submit(lambda: sum(executor.stream(range, 5000)))
        self.assertEqual(future.result(PATIENCE), sum(range(5000)))

    def test_current_is_each_tasks_own(self):
        executor = self.executor(1)

        def parent():
            before = Tp.current().cancellable
            inner = executor.submit(lambda: Tp.current().cancellable).result()
            return inner != before, Tp.current().cancellable == before

        self.assertEqual(executor.submit(parent).result(), (True, True))
        self.assertRaisesRegex(RuntimeError, "outside a task", Tp.current)


if __name__ == "__main__":
    unittest.main()
