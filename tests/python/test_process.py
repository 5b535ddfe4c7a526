# SPDX-License-Identifier: LGPL-2.1-or-later

"""Exit, garbage collection, fork, Ctrl-C and logging, each in a process of its own."""

import signal
import time
import unittest

from support import TestCase, finish_script, run_script, start_script

WORK = """
done = []
atexit.register(lambda: print(len(done)))
def work():
    time.sleep(0.002)
    done.append(1)
"""


class Exit(TestCase):
    def test_pending_work_runs_before_atexit_handlers(self):
        for make in ("Tp.Executor(2)", "Tp.Executor(2, paused=True)", "Tp.Executor.new_cached()",
                     "Tp.Executor.get_default()", "Tp.TaskGroup(max_concurrency=1)"):
            with self.subTest(make):
                self.assert_script(WORK + f"e = {make}\n[e.submit(work) for _ in range(20)]\n"
                                   "sys.exit(3)", "20\n", 3)

    def test_plain_tasks_run_too(self):
        for make in "Tp.Executor.new_fixed(2)", "Tp.Executor.get_default()", "Tp.TaskGroup.new()":
            with self.subTest(make):
                self.assert_script(
                    WORK + f"e = {make}\nfor _ in range(20):\n"
                    "    e.submit_task(Tp.Task.new(lambda f: work() or f.return_void()))", "20\n")

    def test_a_busy_executor_is_collected(self):
        for options in "", "paused=True":
            self.assert_script(WORK + f"e = Tp.Executor(2, {options}); e.cycle = e\n"
                               "[e.submit(work) for _ in range(20)]\ndel e; gc.collect()", "20\n")

    def test_the_threads_of_a_collected_executor_leave(self):
        self.assert_script("""
            Tp.Executor(2).submit(int).result()
            while threading.active_count() > 1:
                time.sleep(0.001)
        """, "")

    def test_timers_do_not_hold_it_up(self):
        self.assert_script("""
            for e in Tp.Executor(1), Tp.Executor.get_default():
                e.run(print, "late", delay=3600)
                e.schedule_at_fixed_rate(Tp.Task.new(lambda f: f.return_void()), 0, 1000)
            time.sleep(0.02)
        """, "")

    def test_work_that_needs_the_main_loop_does_not_either(self):
        self.assertEqual(run_script("Tp.Executor(1).submit_task(Tp.ContextTask.new(id))")[0], 0)

    def test_sys_exit_in_a_task(self):
        self.assert_script("""
            e = Tp.Executor(1)
            print(repr(e.submit(sys.exit, 5).exception()), e.submit(int).result())
        """, "SystemExit(5) 0\n")

    def test_a_late_submission_is_refused(self):
        self.assert_script("""
            @atexit.register
            def late():
                try:
                    Tp.Executor(1).submit(int)
                except RuntimeError as error:
                    print(error)
        """, "cannot schedule new futures after interpreter shutdown\n")

    def test_fork(self):
        self.assert_script("""
            import warnings
            warnings.simplefilter("ignore")
            e = Tp.Executor(1)
            e.submit(int).result()
            while e.__grefcount__ > 1:
                time.sleep(0.001)
            if os.fork() == 0:
                try:
                    e.submit(int)
                except Tp.RejectedError:
                    e.shutdown()
                    Tp.Executor(1).submit(print, "child")
                sys.exit()
            print(os.wait()[1], e.submit(int).result())
        """, "child\n0 0\n")


class Logging(TestCase):
    def test_a_failure_that_comes_from_c_is_logged_too(self):
        _, _, log = run_script("""
            submitted = threading.Event()
            with Tp.Executor(1) as executor:
                executor.set_worker_wrapper(
                    lambda worker: submitted.wait() and worker.fail(GLib.Error("no database")))
                executor.submit(int)
                submitted.set()
        """)
        self.assertRegex(log, "(?s)nobody read.*no database")

    def test_only_an_unread_failure_is_logged(self):
        status, _, err = run_script("""
            with Tp.Executor(1) as e:
                e.submit({}.pop, "read").exception()
                e.run({}.pop, "handled", on_error=id, name="a")
                e.submit({}.pop, "unread")
                e.run({}.pop, "unhandled", on_result=id, name="export")
        """)
        self.assertEqual((status, err.count("nobody read"), err.count("Traceback")), (0, 2, 2), err)
        self.assertIn("KeyError: 'unread'", err)
        self.assertRegex(err, "(?s)'export' failed.*KeyError: 'unhandled'")


BLOCKED = """
import concurrent.futures
e = Tp.Executor(1, queue_capacity=2)
gate = threading.Event()
future = e.submit(gate.wait)
task = Tp.Task.new(lambda f: f.return_void())
def suppress(kind, function, *args):
    try:
        function(*args)
    except kind:
        pass
def fill():
    while e.props.queue_length < 2:
        e.submit(int)
def foreign_context_task():
    with concurrent.futures.ThreadPoolExecutor(1) as other:
        return other.submit(lambda: GLib.MainContext().push_thread_default()
                            or Tp.ContextTask.new(id)).result()
try:
    print("waiting")
    %s
except KeyboardInterrupt:
    print("interrupted")
gate.set()
"""


class CtrlC(TestCase):
    def interrupt(self, source):
        process = start_script(source)
        self.assertEqual(process.stdout.readline(), "waiting\n")
        # The outcome is the same without this, but the signal would rarely find the wait.
        time.sleep(0.1)
        process.send_signal(signal.SIGINT)
        return finish_script(process)

    def test_any_wait(self):
        for wait in ("future.result()", "future.exception(3600)",
                     "while True: suppress(concurrent.futures.TimeoutError, future.result, 0.002)",
                     "next(e.map(abs, [1]))",
                     "concurrent.futures.wait([future])", "e.shutdown()",
                     "e.await_termination(-1, None)", "e.close(-1, None)",
                     "e.submit_task(task).wait(-1, None)", "e.invoke_all([task], -1, None)",
                     "e.invoke_any([task], -1, None)", "fill(); e.wait_for_room(-1, None)",
                     "e.map_tasks(1, lambda i: task).next(-1, None)",
                     "e.parallel_for(0, 100, 1, lambda *_: gate.wait())",
                     "e.invoke_all([foreign_context_task()], -1, None)",
                     "fill(); e.set_rejection_policy(Tp.RejectionPolicy.CALLER_RUNS); "
                     "e.invoke_all([Tp.Task.new(lambda f: f.return_void() or gate.wait()), task])",
                     "fill(); e.set_rejection_policy(Tp.RejectionPolicy.CALLER_RUNS); "
                     "e.submit(gate.wait)"):
            with self.subTest(wait):
                self.assertEqual(self.interrupt(BLOCKED % wait), (0, "interrupted\n", ""))

    def test_any_blocked_submission_is_refused(self):
        for submit in ("e.submit(print)", "e.run(print, on_done=print)", "e.run(print, key='k')",
                       "e.run(print, key='k', on_done=print)", "Tp.TaskGroup(e).submit(print)",
                       "Tp.TaskGroup(e, key_policy=Tp.KeyPolicy.JOIN).run(print, key='k')",
                       "e.submit_task(task)", "e.run_async(task, None, None)",
                       "e.schedule(task, 0)", "Tp.TaskGroup(e).submit_task(task)",
                       "e.invoke_all([task])", "e.invoke_any_async([task], -1, None, None)",
                       "future._native.chain_with(e, print)"):
            with self.subTest(submit):
                wait = f"fill(); e.set_rejection_policy(Tp.RejectionPolicy.BLOCK); {submit}"
                self.assertEqual(
                    self.interrupt(BLOCKED % wait + "e.shutdown(); print(e.props.task_count)"),
                    (0, "interrupted\n3\n", ""))

    def test_a_custom_policy_that_blocks(self):
        self.assertEqual(self.interrupt("""
            class Patient(Tp.Executor):
                def do_reject(self, task, reason):
                    print("waiting")
                    return Tp.RejectionPolicy.BLOCK
            e = Patient(1, queue_capacity=0, paused=True)
            try:
                e.submit(print)
            except KeyboardInterrupt:
                print("interrupted")
        """), (0, "interrupted\n", ""))

    def test_a_handler_that_returns_leaves_the_wait_alone(self):
        self.assertEqual(self.interrupt("""
            import signal
            e = Tp.Executor(1, queue_capacity=1, paused=True,
                            rejection_policy=Tp.RejectionPolicy.BLOCK)
            signal.signal(signal.SIGINT, lambda *_: e.set_paused(False) or e.wait_for_room())
            e.submit(int)
            print("waiting")
            print(e.submit(str, "ran").result())
        """), (0, "ran\n", ""))

    def test_a_handler_that_exits_unwinds_the_stack(self):
        for wait in "with e: pass", "e.shutdown()", "e.await_termination()":
            with self.subTest(wait):
                self.assertEqual(self.interrupt(f"""
                    import signal
                    signal.signal(signal.SIGINT, lambda *_: sys.exit(7))
                    gate, e = threading.Event(), Tp.Executor(1)
                    e.submit(gate.wait)
                    try:
                        print("waiting")
                        {wait}
                    finally:
                        gate.set()
                """), (7, "", ""))

    def test_at_exit_with_work_that_never_ends(self):
        status, out, _ = self.interrupt("""
            e = Tp.Executor(1)
            atexit.register(print, "cleaned up")
            def work():
                while not e.is_shutdown():
                    time.sleep(0.001)
                print("waiting")
                while True:
                    time.sleep(0.001)
            e.submit(work)
        """)
        self.assertEqual((status, out), (-signal.SIGINT, "cleaned up\n"))


if __name__ == "__main__":
    unittest.main()
