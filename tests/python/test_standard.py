# SPDX-License-Identifier: LGPL-2.1-or-later

"""The contract of concurrent.futures.ThreadPoolExecutor."""

import concurrent.futures as cf
import gc
import itertools
import os
import sys
import threading
import traceback
import unittest
import weakref
from concurrent.futures.thread import BrokenThreadPool

from support import GLib, PATIENCE, TestCase, Thing, Tp, until


def fail(error):
    raise error


class Construction(TestCase):
    def test_types(self):
        executor = self.executor(3)
        self.assertIsInstance(executor, cf.Executor)
        self.assertIsInstance(executor.submit(int), cf.Future)
        self.assertEqual((executor.props.core_pool_size, executor._max_workers), (3, 3))

    def test_bad_arguments(self):
        for arguments in ({"max_workers": 0}, {"max_workers": -1}, {"queue_capacity": -2},
                          {"maximum_pool_size": 0}, {"keep_alive_time": -0.5}):
            self.assertRaises(ValueError, Tp.Executor, **arguments)
        for arguments in {"initializer": 1}, {"max_workers": "2"}, {"no_such_property": 1}:
            self.assertRaises(TypeError, Tp.Executor, **arguments)

    def test_the_default_size_reuses_idle_threads(self):
        executor = self.executor()
        n_processors = getattr(os, "process_cpu_count", os.cpu_count)()
        self.assertEqual(executor.props.maximum_pool_size, min(32, n_processors + 4))

        for _ in range(3):
            executor.submit(int).result()
            # Until its worker is idle, the pool holds a reference to the executor.
            until(lambda: executor.__grefcount__ == 1)
        self.assertEqual(executor.props.pool_size, 1)

        barrier = threading.Barrier(5, timeout=PATIENCE)
        self.assertEqual(sorted(executor.map(lambda _: barrier.wait(), range(5))), [0, 1, 2, 3, 4])

    def test_initializer_locals_and_names(self):
        local = threading.local()
        barrier = threading.Barrier(2, timeout=PATIENCE)

        def work(_):
            barrier.wait()
            local.n += 1
            return threading.current_thread().name, local.n

        with Tp.Executor(2, "a-long-thread-name", setattr, (local, "n", 10)) as executor:
            seen = sorted(executor.map(work, range(4)))

        self.assertEqual(seen, [(f"a-long-thread-name_{i}", n) for i in (0, 1) for n in (11, 12)])
        self.assertEqual([t for t in threading.enumerate() if t.name.startswith("a-long")], [])

    def test_workers_are_real_threads(self):
        with Tp.Executor(1) as executor:
            thread = executor.submit(threading.current_thread).result()
            self.assertIs(type(thread), threading.Thread)
            self.assertIn(thread, threading.enumerate())
            self.assertFalse(executor.submit(lambda: threading.Thread().daemon).result())
        self.assertFalse(thread.is_alive())
        thread.join()

    def test_workers_get_the_stack_size(self):
        self.assert_script("""
            import ctypes
            def get_stack_size():
                libc, size = ctypes.CDLL(None), ctypes.c_size_t()
                attributes = (ctypes.c_long * 32)()
                libc.pthread_getattr_np(ctypes.c_ulong(threading.get_ident()), attributes)
                libc.pthread_attr_getstacksize(attributes, ctypes.byref(size))
                return size.value >> 20
            threading.stack_size(100 << 20)
            print(Tp.Executor(1).submit(get_stack_size).result())
        """, "100\n")

    def test_a_task_starts_a_process(self):
        self.assert_script("""
            import multiprocessing, warnings
            warnings.simplefilter("ignore")
            def work(method):
                process = multiprocessing.get_context(method).Process(target=print, args=[method])
                process.start()
                process.join()
                return process.exitcode
            print(list(Tp.Executor(1).map(work, ["fork", "spawn"])))
        """, "fork\nspawn\n[0, 0]\n")

    def test_a_failing_initializer_breaks_the_pool(self):
        gate = self.gate()
        executor = self.executor(2, initializer=lambda: fail(gate(KeyError("init"))))

        with self.assertLogs("concurrent.futures", "CRITICAL"):
            futures = [executor.submit(int) for _ in range(4)] + [executor.run(int, name="task")]
            gate.open()
            for future in futures:
                self.assertIsInstance(future.exception(PATIENCE), BrokenThreadPool)
                self.assertIsInstance(future.exception().__cause__, KeyError)
            self.assertRaises(BrokenThreadPool, executor.submit, int)
            executor.shutdown()

    def test_a_later_initializer_fails_what_is_queued(self):
        numbers = itertools.count()
        second = self.gate()
        executor = self.executor(2, initializer=lambda: next(numbers) and fail(second(KeyError())))
        gate = self.gate()
        running = executor.submit(gate, "ran")
        gate.await_entry()

        with self.assertLogs("concurrent.futures", "CRITICAL"):
            doomed, queued = executor.submit(int), executor.submit(int)
            second.open()
            self.assertRaises(BrokenThreadPool, doomed.result)
        gate.open()
        self.assertEqual(running.result(), "ran")
        self.assertRaises(BrokenThreadPool, queued.result)


class Outcomes(TestCase):
    def test_any_value(self):
        executor = self.executor(2)
        for value in None, 2**200, object(), KeyError(), b"\0", float("nan"), "\udcff":
            self.assertIs(executor.submit(lambda: value).result(), value)

    def test_keywords_go_to_the_function(self):
        keywords = {"fn": 1, "self": 2, "priority": 3, "timeout": 4}
        self.assertEqual(self.executor(1).submit(dict, **keywords).result(), keywords)

    def test_any_exception_with_its_traceback(self):
        class Odd(Exception):
            def __bool__(self):
                return False

            def __str__(self):
                raise ValueError

        executor = self.executor(1)
        for error in (KeyError("\0\udcff"), SystemExit(3), KeyboardInterrupt(), GeneratorExit(),
                      StopIteration(), GLib.Error("x"), cf.CancelledError(), TimeoutError(), Odd()):
            future = executor.submit(fail, error)
            self.assertIs(future.exception(), error)
            self.assertFalse(future.cancelled())
            try:
                future.result()
                self.fail("nothing was raised")
            except type(error) as raised:
                self.assertIs(raised, error)
                self.assertEqual(traceback.extract_tb(raised.__traceback__)[-1].name, "fail")

    def test_states_timeouts_and_cancel(self):
        executor, gate = self.executor(1), self.gate()
        running, queued = executor.submit(gate, 1), executor.submit(self.fail)
        gate.await_entry()

        self.assertEqual((running.running(), running.done()), (True, False))
        self.assertIn("pending", repr(queued))
        for timeout in -1, 0, 0.001, 0.01:
            self.assertRaises(cf.TimeoutError, running.result, timeout)
            self.assertRaises(cf.TimeoutError, queued.exception, timeout)

        self.assertFalse(running.cancel())
        self.assertTrue(queued.cancel() and queued.cancel() and queued.cancelled())
        self.assertRaises(cf.CancelledError, queued.result)
        self.assertEqual(executor.props.queue_length, 0)

        gate.open()
        self.assertEqual(running.result(), 1)
        self.assertFalse(running.cancel())

    def test_a_task_runs_exactly_if_cancel_fails(self):
        ran = []
        with Tp.Executor(2) as executor:
            kept = [i for i in range(3000) if not executor.submit(ran.append, i).cancel()]
        self.assertEqual(sorted(ran), kept)

    def test_done_callbacks(self):
        executor, gate = self.blocked_executor()
        future, seen = executor.submit(int), []
        future.add_done_callback(lambda _: seen.append(1))
        future.add_done_callback(lambda _: sys.exit(1))
        future.add_done_callback(seen.append)

        with self.assertLogs("concurrent.futures", "ERROR"):
            gate.open()
            executor.shutdown()
        future.add_done_callback(lambda _: seen.append(2))
        self.assertEqual(seen, [1, future, 2])

    def test_a_slow_done_callback_does_not_hold_up_result(self):
        executor, gate = self.blocked_executor()
        future = executor.submit(int)
        future.add_done_callback(self.gate())
        gate.open()
        self.assertEqual(future.result(), 0)

    def test_wait_and_as_completed(self):
        executor, gate = self.executor(2), self.gate()
        slow, quick = executor.submit(gate), executor.submit(int)
        self.assertEqual(cf.wait([slow, quick], return_when=cf.FIRST_COMPLETED), ({quick}, {slow}))

        failing = executor.submit(fail, KeyError())
        self.assertEqual(cf.wait([slow, failing], return_when=cf.FIRST_EXCEPTION).done, {failing})
        self.assertIsInstance(failing.exception(), KeyError)
        self.assertEqual(cf.wait([slow], 0.01).not_done, {slow})

        with cf.ThreadPoolExecutor(1) as other:
            foreign = other.submit(int)
            completed = cf.as_completed([slow, foreign])
            self.assertIs(next(completed), foreign)
        gate.open()
        self.assertEqual(list(completed), [slow])

    def test_nothing_lingers(self):
        gc.disable()
        self.addCleanup(gc.enable)
        executor = self.executor(1)

        argument = Thing()
        future = executor.submit(lambda thing, keyword: Thing(), argument, keyword=argument)
        argument = weakref.ref(argument)
        result = weakref.ref(future.result())
        until(lambda: argument() is None)
        del future
        until(lambda: result() is None)

        def raise_with(thing):
            raise KeyError

        argument = Thing()
        future = executor.submit(raise_with, argument)
        argument = weakref.ref(argument)
        self.assertRaises(KeyError, future.result)
        del future
        until(lambda: argument() is None)

    def test_a_cancelled_task_lets_go_of_its_arguments(self):
        executor, _ = self.blocked_executor()
        argument = Thing()
        future = executor.submit(id, argument)
        argument = weakref.ref(argument)
        future.cancel()
        self.assertIsNone(argument())


class Map(TestCase):
    def test_order_and_several_iterables(self):
        results = self.executor(2).map(pow, range(100), itertools.repeat(2), chunksize=7)
        self.assertEqual(list(results), [i * i for i in range(100)])

    def test_it_submits_at_once(self):
        seen = []
        with Tp.Executor(1) as executor:
            executor.map(seen.append, range(5))
        self.assertEqual(seen, [0, 1, 2, 3, 4])

    def test_an_error_comes_in_its_place(self):
        results = self.executor(2).map(divmod, [1, 1, 1], [1, 0, 0])
        self.assertEqual(next(results), (1, 0))
        self.assertRaises(ZeroDivisionError, next, results)

    def test_a_timeout_cancels_the_rest(self):
        executor, _ = self.blocked_executor()
        self.assertRaises(cf.TimeoutError, next, executor.map(self.fail, range(3), timeout=0.01))
        self.assertEqual(executor.props.queue_length, 0)

    def test_buffersize(self):
        executor, numbers = self.executor(2), itertools.count()
        results = executor.map(str, numbers, buffersize=3)
        self.assertEqual([next(results), next(results)], ["0", "1"])
        self.assertEqual(next(numbers), 5)

        self.assertEqual(list(executor.map(str, [], buffersize=1)), [])
        self.assertEqual(list(executor.map(abs, range(9), buffersize=2)), list(range(9)))
        self.assertRaises(ValueError, executor.map, str, [], buffersize=0)
        self.assertRaises(TypeError, executor.map, str, [], buffersize=2.0)

    def test_buffered_results_outlast_a_shutdown(self):
        with Tp.Executor(2) as executor:
            results = executor.map(abs, range(9), buffersize=3)
        self.assertEqual(list(itertools.islice(results, 3)), [0, 1, 2])
        self.assertRaisesRegex(RuntimeError, "after shutdown", next, results)

    def test_a_result_is_not_kept(self):
        results = self.executor(1).map(lambda _: Thing(), range(2))
        result = weakref.ref(next(results))
        until(lambda: result() is None)


class Shutdown(TestCase):
    def test_with_waits_and_then_refuses(self):
        with Tp.Executor(2) as executor:
            futures = [executor.submit(abs, -i) for i in range(100)]
        self.assertTrue(all(future.done() for future in futures) and executor.is_terminated())
        self.assertRaisesRegex(RuntimeError, "cannot schedule new futures after shutdown",
                               executor.submit, int)
        executor.shutdown()

    def test_without_waiting(self):
        executor, gate = self.blocked_executor()
        future = executor.submit(int)
        executor.shutdown(wait=False)
        self.assertFalse(future.done())
        gate.open()
        self.assertEqual(future.result(), 0)

    def test_cancel_futures_spares_what_runs(self):
        executor, gate = self.executor(1), self.gate()
        running = executor.submit(lambda: gate() or Tp.current().is_interrupted())
        gate.await_entry()
        queued, seen = [executor.submit(self.fail) for _ in range(5)], []
        queued[0].add_done_callback(seen.append)

        executor.shutdown(wait=False, cancel_futures=True)
        self.assertEqual(seen, queued[:1])
        self.assertTrue(all(future.cancelled() for future in queued))
        gate.open()
        self.assertIs(running.result(), False)

    def test_from_a_worker(self):
        executor = self.executor(1)
        self.assertRaises(Tp.DeadlockError, executor.submit(executor.shutdown).result)


if __name__ == "__main__":
    unittest.main()
