# SPDX-License-Identifier: LGPL-2.1-or-later

"""Tp.ProcessExecutor, where it goes past the standard one. test_cpython.py has the rest."""

import concurrent.futures as cf
import itertools
import multiprocessing
import os
import pathlib
import pickle
import select
import signal
import subprocess
import sys
import tempfile
import textwrap
import threading
import time
import unittest
from concurrent.futures.process import BrokenProcessPool

from support import PATIENCE, PRELUDE, TestCase, Tp, finish_script, iterate_until, until

is_changed_by_parent = False


def get_flag():
    return is_changed_by_parent


def report_and_hang():
    Tp.current().report_progress(0.5, str(os.getpid()))
    time.sleep(3600)


def report_often():
    for i in range(100_000):
        Tp.current().report_progress((i + 1) / 100_000)


def count(n):
    yield from range(n)
    raise KeyError(n)


class Unloadable(Exception):
    def __init__(self, one, other):
        super().__init__(one)


def raise_unloadable():
    raise Unloadable(1, 2)


def is_running(pid):
    try:
        return pathlib.Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


class Calls(TestCase):
    executor_class = Tp.ProcessExecutor

    def start_hanging(self, submitter, **options):
        """Returns the future and the child's pid."""
        reports = []
        future = submitter.run(report_and_hang, on_progress=lambda _, text: reports.append(text),
                               **options)
        iterate_until(lambda: any(reports))
        return future, int(reports[-1])

    def test_a_child_lasts_and_goes_with_its_executor(self):
        with Tp.ProcessExecutor(1) as executor:
            [pid] = {executor.submit(os.getpid).result() for _ in range(20)}
            self.assertNotEqual(pid, os.getpid())
            self.assertEqual(executor.submit(bytes.upper, b"a" * 10**7).result(), b"A" * 10**7)
        self.assertFalse(is_running(pid))

        pid = Tp.ProcessExecutor(1).submit(os.getpid).result()
        until(lambda: not is_running(pid))

    def test_the_parent_is_never_forked(self):
        global is_changed_by_parent
        is_changed_by_parent = True
        executor = self.executor(1, multiprocessing.get_context("fork"))
        self.assertIs(executor.submit(get_flag).result(), False)

    def test_a_crash_fails_that_call_alone(self):
        executor = self.executor(1)
        exits, is_killed, after = (executor.submit(os._exit, 3),
                                   executor.submit(signal.raise_signal, signal.SIGKILL),
                                   executor.submit(os.getpid))
        self.assertRaisesRegex(BrokenProcessPool, "status 3", exits.result)
        self.assertRaisesRegex(BrokenProcessPool, "signal 9", is_killed.result)

        os.kill(after.result(), signal.SIGKILL)
        until(lambda: not is_running(after.result()))
        self.assertEqual(executor.submit(abs, -1).result(), 1)

    def test_an_interruption_kills_the_child(self):
        executor = self.executor(1)
        group = Tp.TaskGroup(executor)
        for stop in (lambda future: future.interrupt(), lambda _: group.run(int, key="k"),
                     lambda _: executor.shutdown_now()):
            future, pid = self.start_hanging(group, key="k")
            stop(future)
            self.assertRaises(cf.CancelledError, future.result)
            until(lambda: not is_running(pid))

    def test_a_timeout_kills_the_child_and_does_not_count_its_start(self):
        executor = self.executor(1, None, time.sleep, [0.6])
        pid = executor.run(os.getpid, timeout=0.5).result()
        self.assertRaises(cf.TimeoutError, executor.run(time.sleep, 3600, timeout=0.01).result)
        self.assertFalse(is_running(pid))

    def test_progress_and_streams(self):
        executor, seen = self.executor(1), []
        executor.run(report_often, on_progress=lambda fraction, _: seen.append(fraction),
                     on_result=seen.append)
        iterate_until(lambda: None in seen)
        self.assertEqual(seen[-2:], [1.0, None])

        items = iter(executor.stream(count, 3000))
        self.assertEqual(list(itertools.islice(items, 3000)), list(range(3000)))
        self.assertRaises(KeyError, next, items)
        self.assertEqual(next(iter(executor.stream(itertools.count))), 0)

    def test_a_group_maps_in_chunks(self):
        group = Tp.TaskGroup(self.executor(1))
        self.assertEqual(list(group.map(abs, [-1, -2, -3], chunksize=2)), [1, 2, 3])

    def test_what_cannot_cross_is_a_clear_error(self):
        executor = self.executor(1)
        pid = executor.submit(os.getpid).result()
        for call, words in (([lambda: 1], "function or an argument"),
                            ([id, threading.Lock()], "function or an argument"),
                            ([threading.Lock], "(function|result)"),
                            ([open, os.devnull], "result")):
            with self.assertRaisesRegex(pickle.PicklingError, f"{words}.* cannot be pickled"):
                executor.submit(*call).result()

        error = executor.submit(raise_unloadable).exception()
        self.assertIsInstance(error, pickle.UnpicklingError)
        self.assertIn("raise Unloadable(1, 2)", str(error.__cause__))
        self.assertRaises(TypeError, executor.run, Tp.Task())
        self.assertEqual(executor.submit(os.getpid).result(), pid)

    def test_the_properties_apply(self):
        executor = self.executor(1, queue_capacity=0, paused=True,
                                 rejection_policy=Tp.RejectionPolicy.CALLER_RUNS)
        self.assertNotEqual(executor.submit(os.getpid).result(), os.getpid())

        executor = self.executor(1, keep_alive_time=0.01, allow_core_thread_timeout=True)
        pid = executor.submit(os.getpid).result()
        until(lambda: not is_running(pid))


class Programs(TestCase):
    def start(self, source):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        script = pathlib.Path(folder.name, "script.py")
        script.write_text(PRELUDE + textwrap.dedent(source))
        return subprocess.Popen([sys.executable, "-u", script], stdout=subprocess.PIPE,
                                stderr=subprocess.PIPE, text=True, start_new_session=True,
                                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))

    def test_work_that_is_pending_at_exit_runs(self):
        self.assertEqual(finish_script(self.start("""
            def work():
                print("ran")
            if __name__ == "__main__":
                executor = Tp.ProcessExecutor(1, paused=True)
                executor.submit(work)
        """)), (0, "ran\n", ""))

    def test_a_main_module_without_a_guard_is_an_error(self):
        status, _, err = finish_script(self.start("Tp.ProcessExecutor(1).submit(int).result()"))
        self.assertEqual(status, 1)
        self.assertRegex(err, "BrokenProcessPool: .*__main__")

    def test_no_child_outlives_the_program(self):
        for number, kill in (signal.SIGKILL, os.kill), (signal.SIGINT, os.killpg):
            process = self.start("""
                def hold_the_interpreter():
                    print(os.getpid())
                    sum(range(10**12))
                if __name__ == "__main__":
                    executor = Tp.ProcessExecutor(1)
                    [executor.submit(hold_the_interpreter) for _ in range(2)][0].result()
            """)
            self.assertTrue(select.select([process.stdout], [], [], PATIENCE)[0])
            pid = int(process.stdout.readline())
            self.addCleanup(lambda pid=pid: is_running(pid) and os.kill(pid, signal.SIGKILL))
            kill(process.pid, number)

            status, out, err = finish_script(process)
            self.assertEqual((status, out), (-number, ""))
            self.assertLessEqual(err.count("Traceback"), 1, err)
            until(lambda: not is_running(pid))


if __name__ == "__main__":
    unittest.main()
