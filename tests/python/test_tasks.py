# SPDX-License-Identifier: LGPL-2.1-or-later

"""Subclasses of Tp.Task, and failures that nobody reads."""

import concurrent.futures as cf
import gc
import hashlib
import tempfile
import unittest

from support import Gio, GLib, TestCase, Tp, iterate_until


class Divide(Tp.Task):
    def __init__(self, divisor, **props):
        super().__init__(**props)
        self.divisor = divisor

    def run(self):
        Tp.current().report_progress(0.5)
        return 2**70 // self.divisor


class Subclasses(TestCase):
    def test_run_returns_or_raises(self):
        executor = self.executor(1)
        self.assertEqual(executor.run(Divide(2)).result(), 2**69)
        self.assertRaises(ZeroDivisionError, executor.run(Divide(0)).result)

    def test_do_run_returns_or_raises_or_uses_the_future(self):
        class Any(Tp.Task):
            def do_run(self, future):
                return self.work(future)

        class Derived(Any):
            def do_run(self, future):
                return [Any.do_run(self, future)]

        def run(work, cls=Any):
            task = cls()
            task.work = work
            return self.executor(1).run(task).result()

        self.assertEqual(run(lambda future: "value"), "value")
        self.assertEqual(run(lambda future: future.return_int(3)), 3)
        self.assertIsNone(run(lambda future: None))
        self.assertEqual(run(lambda future: 1, Derived), [1])
        self.assertRaises(SystemExit, run, lambda future: exit(1))
        self.assertRaises(ZeroDivisionError, run, lambda future: 1 / 0, Derived)
        self.assertRaisesRegex(GLib.Error, "^.*own", run,
                               lambda future: future.return_error(GLib.Error("own")))

    def test_the_c_api_sees_the_outcome(self):
        executor = self.executor(1)
        future = executor.submit_task(Divide(4))
        self.assertTrue(future.wait())
        self.assertEqual(future.get_value(), 2**68)
        self.assertRaisesRegex(GLib.Error, "ZeroDivision", executor.submit_task(Divide(0)).wait)

    def test_callbacks_options_and_a_second_run(self):
        executor, task, seen = self.executor(1), Divide(1, name="divide"), []
        for n in 2, 4:
            executor.run(task, priority=Tp.Priority.HIGH, on_result=seen.append,
                         on_progress=lambda fraction, _: fraction and seen.append(fraction))
            iterate_until(lambda: len(seen) == n)
        self.assertEqual(seen, [0.5, 2**70] * 2)
        self.assertEqual((task.props.name, task.props.priority), ("divide", Tp.Priority.HIGH))

    def test_a_live_task_is_refused(self):
        executor, _ = self.blocked_executor()
        task = Divide(1)
        executor.run(task)
        for options in {}, {"on_done": self.fail}:
            self.assertRaisesRegex(Tp.RejectedError, "again", executor.run, task, **options)
        self.assertRaises(TypeError, executor.run, Divide(1), "argument")

    def test_a_built_in_task(self):
        with tempfile.NamedTemporaryFile() as file:
            task = Tp.ChecksumTask.new(Gio.File.new_for_path(file.name), GLib.ChecksumType.MD5)
            self.assertIsInstance(task, Tp.Task)
            self.assertEqual(self.executor(1).run(task).result(), hashlib.md5().hexdigest())


class Unread(TestCase):
    def test_it_is_logged_with_its_traceback(self):
        for options in {}, {"name": "100% export"}:
            with self.assertLogs("tpool", "ERROR") as logs:
                with Tp.Executor(1) as executor:
                    executor.run(Divide(0).run, **options)
                gc.collect()
            [message] = logs.output
            self.assertIn(options.get("name", "A task"), message)
            self.assertRegex(message, r"(?s)Traceback.*self\.divisor.*ZeroDivisionError")

    def test_what_is_handled_is_not(self):
        with self.assert_nothing_unread(), Tp.Executor(2) as executor:
            executor.submit({}.pop, 1).exception()
            executor.run({}.pop, 1, on_error=id)
            self.assertRaises(KeyError, list, executor.map({}.pop, range(100)))
            cf.wait([executor.run({}.pop, 1, key="k", on_result=id)])
            executor.run(int, key="k")


if __name__ == "__main__":
    unittest.main()
