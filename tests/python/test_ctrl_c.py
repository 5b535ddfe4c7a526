# SPDX-License-Identifier: LGPL-2.1-or-later

"""Ctrl-C, and other signal handlers that raise, each in a process of its own."""

import signal
import time
import unittest

from support import TestCase, finish_script, start_script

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

    def test_a_custom_policy_that_sleeps(self):
        self.assertEqual(self.interrupt("""
            class Patient(Tp.Executor):
                def do_reject(self, task, reason):
                    print("waiting")
                    time.sleep(3600)
            try:
                Patient(1, queue_capacity=0, paused=True).submit(print)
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

    def test_it_is_raised_wherever_it_lands_in_a_mass_cancellation(self):
        for cancel in "e.shutdown(False, cancel_futures=True)", "e.shutdown_now()", "g.cancel()":
            with self.subTest(cancel):
                self.assert_script(f"""
                    import signal
                    signal.signal(signal.SIGALRM, signal.default_int_handler)
                    for microseconds in range(1, 4000, 400):
                        e = Tp.Executor(1, paused=True)
                        g, called = Tp.TaskGroup(e), []
                        futures = [g.submit(int) for _ in range(1000)]
                        for future in futures:
                            future.add_done_callback(called.append)
                        try:
                            signal.setitimer(signal.ITIMER_REAL, microseconds / 1e6)
                            {cancel}
                            time.sleep(10)
                            print("swallowed")
                        except KeyboardInterrupt:
                            e.shutdown(cancel_futures=True)
                        # The callback that it landed in has been interrupted, like any code.
                        assert all(f.cancelled() for f in futures) and len(called) >= 999
                """, "")

    def test_it_is_raised_under_caller_runs(self):
        for submit in "e.submit(int)", "e.run(int, name='n')", "e.run(Quick())":
            with self.subTest(submit):
                self.assert_script(f"""
                    import signal
                    class Quick(Tp.Task):
                        def run(self):
                            return 1
                    signal.signal(signal.SIGALRM, signal.default_int_handler)
                    e = Tp.Executor(1, queue_capacity=0, paused=True,
                                    rejection_policy=Tp.RejectionPolicy.CALLER_RUNS)
                    {submit}  # PyGObject loads things on first use.
                    for microseconds in range(100, 600, 5):
                        try:
                            signal.setitimer(signal.ITIMER_REAL, microseconds / 1e6)
                            for _ in range(100_000):
                                {submit}
                            print("swallowed")
                        except KeyboardInterrupt:
                            pass
                """, "")

    def test_it_gets_out_of_a_callback_on_a_context_that_the_program_iterates(self):
        self.assert_script("""
            import signal
            Tp.Executor(1).run(int, on_result=lambda _: signal.raise_signal(signal.SIGINT))
            try:
                while True:
                    GLib.MainContext.default().iteration(False)
            except KeyboardInterrupt:
                print("interrupted")
        """, "interrupted\n")

    def test_it_gets_out_of_the_making_of_an_error_in_a_callback(self):
        # PyGObject prints the KeyboardInterrupt, so Python 3.14 ends with the status of SIGINT.
        _, output, _ = finish_script(start_script("""
            def interrupted_init(*args):
                GLib.Error.__init__ = init
                raise KeyboardInterrupt
            e = Tp.Executor(1, paused=True)
            stream = e.stream(range, 1, on_items=print)
            stream._reader.give_up()
            init, GLib.Error.__init__ = GLib.Error.__init__, interrupted_init
            deadline = time.monotonic() + 20
            try:
                while time.monotonic() < deadline:
                    GLib.MainContext.default().iteration(False)
            except KeyboardInterrupt:
                print("interrupted", hasattr(sys, "last_traceback"))
            """))
        self.assertEqual(output, "interrupted False\n")

    def test_it_gets_out_of_a_finalizer(self):
        for thing in ("Tp.Executor(1, paused=True)", "e.stream(range, 3)", "failed()",
                      "begun(iter(e.stream(range, 10**9)))", "begun(e.map(abs, range(3)))"):
            with self.subTest(thing):
                self.assert_script(f"""
                    import _thread, logging, operator, signal
                    logging.getLogger("tpool").disabled = True
                    signal.signal(signal.SIGINT, signal.default_int_handler)
                    e = Tp.Executor(1)
                    def begun(iterator):
                        next(iterator)
                        return iterator
                    def failed():
                        future = e.submit(int, "x")
                        e.shutdown()
                        return future
                    things = [{thing}]
                    try:
                        # No Python code runs between the two calls, except the finalizer.
                        list(map(operator.methodcaller("__call__"),
                                 [_thread.interrupt_main, things.clear]))
                        print("swallowed")
                    except KeyboardInterrupt:
                        print("interrupted", things)
                """, "interrupted []\n")

    def test_leaving_a_with_block_cancels_the_queue(self):
        for body in "futures[-1].result()", "pass":
            with self.subTest(body):
                self.assertEqual(self.interrupt(f"""
                    def work():
                        print("waiting")
                        while not Tp.current().is_interrupted():
                            time.sleep(0.001)
                    try:
                        with Tp.Executor(1) as e:
                            futures = [e.submit(work)] + [e.submit(print) for _ in range(5)]
                            {body}
                    except KeyboardInterrupt:
                        print(sum(future.cancelled() for future in futures))
                """), (0, "5\n", ""))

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
