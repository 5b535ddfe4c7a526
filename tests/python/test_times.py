# SPDX-License-Identifier: LGPL-2.1-or-later

"""Every time takes a timedelta, and what is in microseconds refuses what looks like seconds."""

import concurrent.futures as cf
import unittest
from datetime import timedelta

from support import GLib, TestCase, Tp

from gi.overrides._tp import methods
from gi.module import get_introspection_module

BRIEF = timedelta(milliseconds=1)
TIME_NAMES = {"timeout", "grace", "delay", "initial_delay", "period", "time", "keep_alive_time"}


def new_task():
    return Tp.Task.new(lambda future: future.return_void())


class Times(TestCase):
    def test_where_the_unit_is_seconds(self):
        executor, _ = self.blocked_executor(keep_alive_time=timedelta(minutes=2))
        self.assertEqual(executor.props.keep_alive_time, 120_000_000)
        future = executor.run(int, delay=BRIEF, timeout=timedelta(hours=1))
        self.assertRaises(cf.TimeoutError, future.result, BRIEF)
        self.assertRaises(cf.TimeoutError, future.exception, BRIEF)
        self.assertRaises(cf.TimeoutError, next, executor.map(abs, [1], timeout=BRIEF))
        self.assertRaises(ValueError, executor.run, int, delay=-BRIEF)

    def test_a_close_that_means_seconds_cancels_nothing(self):
        executor, gate = self.blocked_executor()
        future = executor.submit(int)
        self.assertRaisesRegex(ValueError, r"microseconds.*timedelta\(seconds=5\)",
                               executor.close, 5, None)
        self.assertRaisesRegex(TypeError, "microseconds", executor.close, grace=2000.0)
        self.assertFalse(executor.is_shutdown())
        gate.open()
        self.assertEqual(executor.close(timedelta(minutes=1), None), (True, []))
        self.assertEqual(future.result(), 0)

    def test_methods(self):
        executor = self.executor(1)
        self.assertRaisesRegex(GLib.Error, "(?i)timed out", executor.await_termination, BRIEF)
        self.assertTrue(executor.schedule(new_task(), BRIEF).wait(timedelta(days=10**8)))
        self.assertRaises(ValueError, executor.schedule_at_fixed_rate, new_task(), 0, 999)
        self.assertRaises(ValueError, Tp.Executor.new, 1, 1, 60, -1)
        self.assertEqual(Tp.Executor.new(1, 1, BRIEF, -1).get_keep_alive_time(), 1000)

    def test_properties(self):
        def assign(instance, name, value):
            setattr(instance.props, name, value)

        for instance, name in ((new_task(), "delay"), (Tp.Task(), "timeout"),
                               (self.executor(1), "keep_alive_time")):
            for i, setter in enumerate([
                    assign, type(instance).set_property,
                    lambda target, name, value: target.set_properties(**{name: value}),
                    lambda target, name, value: getattr(target, f"set_{name}")(value)], 1):
                setter(instance, name, BRIEF * i)
                self.assertEqual(getattr(instance.props, name), 1000 * i)
                self.assertRaises(ValueError, setter, instance, name, 1)
                self.assertRaises(TypeError, setter, instance, name, 0.5)

        self.assertEqual(Tp.Task(timeout=BRIEF).get_timeout(), 1000)
        self.assertRaises(ValueError, Tp.Task, delay=3)

    def test_no_method_of_the_typelib_is_left_out(self):
        plain, found = get_introspection_module("Tp"), {}
        for name in dir(plain):
            info = getattr(getattr(plain, name), "__info__", None)
            for method in getattr(info, "get_methods", tuple)():
                times = {argument.get_name() for argument in method.get_arguments()} & TIME_NAMES
                if times and method.get_name() not in ("new", "try_wait"):
                    found[name, method.get_name()] = times

        self.assertEqual(found, {(name, method): set(times.values())
                                 for name, table in methods.METHODS.items()
                                 for method, times in table.items() if times})


if __name__ == "__main__":
    unittest.main()
