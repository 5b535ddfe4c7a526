# SPDX-License-Identifier: LGPL-2.1-or-later

"""The plain typelib, and the facts about PyGObject that the override is built on."""

import importlib.util
import threading
import unittest

from support import GLib, GObject, PATIENCE, TestCase, Tp, iterate_until, run_script


def run(executor, work):
    future = executor.submit(work)
    future.wait(PATIENCE * 1_000_000, None)
    return future.get_value()


class PlainTestCase(TestCase):
    def setUp(self):
        if importlib.util.find_spec("gi.overrides.Tp") is not None:
            self.skipTest("the override is on the path")

    def single(self):
        executor = Tp.Executor.new_single()
        self.addCleanup(executor.await_termination, -1, None)
        self.addCleanup(executor.shutdown)
        return executor


class PlainTypelib(PlainTestCase):
    def test_work_and_both_signals(self):
        executor = Tp.Executor.new(1, 1, 0, 0)
        gate = self.gate()
        signals = []
        executor.connect("task-rejected", lambda _, task, reason: signals.append(
            (reason, isinstance(task, Tp.Task), threading.get_ident())))
        executor.connect("terminated", lambda _: signals.append(("end", threading.get_ident())))

        future = executor.submit(lambda future: future.return_int(gate(2**40)))
        with self.assertRaises(GLib.Error) as caught:
            executor.submit(lambda future: future.return_void())
        self.assertTrue(caught.exception.matches(Tp.ExecutorError.quark(),
                                                 Tp.ExecutorError.SATURATED))

        gate.open()
        self.assertTrue(future.wait(-1, None))
        self.assertEqual(future.get_value(), 2**40)

        executor.shutdown()
        iterate_until(lambda: len(signals) == 2)
        here = threading.get_ident()
        self.assertEqual(signals, [(Tp.RejectReason.SATURATED, True, here), ("end", here)])


class PyGObjectFacts(PlainTestCase):
    def count_in_local(self, executor):
        local = threading.local()

        def work(future):
            local.n = getattr(local, "n", 0) + 1
            future.return_int(local.n)

        return [run(executor, work) for _ in range(3)]

    def test_locals_are_lost_between_callbacks(self):
        self.assertEqual(self.count_in_local(self.single()), [1, 1, 1])

    def test_locals_last_inside_an_outer_callback(self):
        executor = self.single()
        executor.set_worker_wrapper(lambda worker: worker.run())
        self.assertEqual(self.count_in_local(executor), [1, 2, 3])

    def test_an_exception_is_only_printed(self):
        status, out, err = run_script("""
            executor = Tp.Executor.new_single()
            try:
                executor.submit(lambda future: 1 / 0).wait(-1, None)
            except GLib.Error as error:
                print(error.code == Tp.ExecutorError.NO_RESULT)
            executor.close(-1, None)
        """)
        self.assertEqual((status, out), (0, "True\n"))
        self.assertIn("ZeroDivisionError", err)

    def test_an_int_becomes_a_32_bit_value(self):
        def work(future):
            with self.assertRaises((OverflowError, RuntimeError, TypeError)):
                future.return_value(2**40)
            future.return_value(1)

        self.assertEqual(run(self.single(), work), 1)

    def test_a_python_object_survives_a_value(self):
        for value in object(), None, 2**100:
            boxed = GObject.Value(GObject.TYPE_PYOBJECT, value)
            self.assertIs(run(self.single(), lambda future: future.return_value(boxed)), value)

    def test_wrappers_of_one_future_are_equal_but_not_identical(self):
        seen = []
        future = self.single().submit(lambda future: (seen.append(future), future.return_void()))
        future.wait(-1, None)
        self.assertEqual(seen, [future])
        self.assertIsNot(seen[0], future)

    def test_a_signal_is_held_back_until_a_c_wait_returns(self):
        self.assert_script("""
            import signal
            executor = Tp.Executor.new_single()
            signal.signal(signal.SIGALRM, lambda *_: print(time.monotonic() - start >= 0.3))
            start = time.monotonic()
            signal.setitimer(signal.ITIMER_REAL, 0.25)
            try:
                executor.await_termination(500_000, None)
            except GLib.Error:
                signal.setitimer(signal.ITIMER_REAL, 0)
        """, "True\n")


if __name__ == "__main__":
    unittest.main()
