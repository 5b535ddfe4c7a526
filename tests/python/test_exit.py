# SPDX-License-Identifier: LGPL-2.1-or-later

"""Exit, garbage collection, fork and logging, each in a process of its own."""

import ctypes.util
import os
import unittest

from support import PATIENCE, TestCase, run_script

N_FORKS = int(os.environ.get("TPOOL_TEST_FORKS", 100))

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

    def test_interrupted_work_is_not_waited_for_long(self):
        for start in ("f = e.submit(stuck); started.wait(); f.interrupt()",
                      "e.submit(stuck); started.wait(); e.shutdown_now()",
                      "e.run(stuck, timeout=0.01, on_error=id)",
                      "t = Tp.Task.new(stuck); e.submit_task(t); started.wait(); t.cancel()",
                      "f = Tp.TaskGroup().submit(stuck); started.wait(); f.interrupt()"):
            with self.subTest(start):
                self.assertEqual(run_script(f"""
                    e, started = Tp.Executor(1), threading.Event()
                    def stuck(*_):
                        started.set()
                        while True:
                            time.sleep(0.0001)
                    atexit.register(print, "cleaned up")
                    {start}
                    sys.exit(3)
                """)[:2], (3, "cleaned up\n"))

    def test_work_behind_interrupted_work_still_runs(self):
        self.assert_script("""
            e, started = Tp.Executor(1), threading.Event()
            future = e.submit(lambda: started.set() or time.sleep(3600))
            e.submit(print, "saved")
            started.wait()
            future.interrupt()
        """, "saved\n")

    def test_an_exception_unwinds_past_temporary_objects(self):
        for temporary in ("Tp.Executor(1)", "busy()", "busy().shutdown_now()", "Tp.Task.new(print)",
                          "Tp.TaskGroup(busy())", "busy().stream(range, 5000)", "Tidy(1)"):
            with self.subTest(temporary):
                self.assert_script(f"""
                    class Tidy(Tp.Executor):
                        def do_tidy(self):
                            pass
                    def busy():
                        e = Tp.Executor(1, paused=True)
                        e.submit(int), e.run(int, name="task")
                        return e
                    try:
                        print({temporary}, {{}}["missing"])
                    except KeyError:
                        print("caught")
                """, "caught\n")

    def test_a_host_that_has_loaded_gjs(self):
        if ctypes.util.find_library("gjs") is None:
            self.skipTest("GJS is not installed")
        self.assert_script("""
            print(Tp.Executor(1).run(pow, 2, 3, name="task").result())
        """, "8\n", before="import ctypes; ctypes.CDLL('libgjs.so.0').gjs_context_get_type()")

    def test_a_debounced_save_runs(self):
        for make in "Tp.Executor(1)", "Tp.Executor.get_default()", "Tp.TaskGroup(paused=True)":
            with self.subTest(make):
                self.assert_script(f"""
                    e = {make}
                    for text in "old", "new":
                        e.run(print, text, key="save", delay=3600)
                """, "new\n")


class Fork(TestCase):
    def assert_script(self, source, output):
        quiet = "import warnings; warnings.simplefilter('ignore')"
        super().assert_script(source, output, before=quiet)

    def test_executors_start_afresh_and_the_parents_futures_fail(self):
        self.assert_script("""
            import concurrent.futures
            gate = threading.Event()
            executors = Tp.Executor(1), Tp.Executor.get_default(), Tp.TaskGroup(max_concurrency=1)
            finished = executors[0].submit(int)
            finished.result()
            futures = [e.submit(gate.wait) for e in executors for _ in range(2)]
            futures[0].add_done_callback(lambda _: print("called back"))
            if os.fork() == 0:
                assert not concurrent.futures.wait(futures).not_done and finished.result() == 0
                print({type(future.exception()).__name__ for future in futures})
                print([e.submit(abs, -1).result() for e in executors])
                executors[0].submit(lambda: time.sleep(0.01) or print("at exit"))
                sys.exit()
            print(os.wait()[1])
            gate.set()
        """, "{'ForkedError'}\n[1, 1, 1]\nat exit\n0\ncalled back\n")

    def test_the_parents_stream_ends(self):
        self.assert_script("""
            stream = Tp.Executor(1).stream(range, 5000)
            if os.fork() == 0:
                try:
                    list(stream)
                except Tp.ForkedError:
                    print("forked")
                sys.exit()
            print(os.wait()[1], len(list(stream)))
        """, "forked\n0 5000\n")

    def test_no_task_runs_twice_when_a_task_forks(self):
        self.assert_script("""
            import multiprocessing
            e = Tp.Executor(1, paused=True)
            def in_child():
                print(e.submit(str, "child").result())
            def fork():
                process = multiprocessing.get_context("fork").Process(target=in_child)
                process.start()
                process.join()
                print(process.exitcode)
            e.submit(fork), e.submit(print, "once")
            e.set_paused(False)
            e.run(int, priority=Tp.Priority.LOWEST).result()
        """, "child\n0\nonce\n")

    def test_children_of_a_busy_parent_do_not_hang(self):
        self.assert_script(f"""
            import faulthandler, multiprocessing
            e, is_over = Tp.Executor(2), threading.Event()
            group = Tp.TaskGroup(e, max_concurrency=2)
            def keep_busy():
                while not is_over.is_set():
                    futures = [e.submit(int), group.run(int, key="k"), e.run(int, timeout=9),
                               e.run(int, delay=0.0001)]
                    e.submit(int).cancel()
                    [future.result() for future in futures]
            def in_child():
                faulthandler.dump_traceback_later({PATIENCE / 2}, exit=True)
                assert e.submit(abs, -1).result() == group.run(abs, -1, delay=0.0001).result() == 1
            thread = threading.Thread(target=keep_busy)
            thread.start()
            statuses = set()
            for _ in range({N_FORKS}):
                process = multiprocessing.get_context("fork").Process(target=in_child)
                process.start()
                process.join()
                statuses.add(process.exitcode)
            is_over.set()
            thread.join()
            print(statuses)
        """, "{0}\n")

    def test_a_process_executor_gets_children_of_its_own(self):
        self.assert_script("""
            e = Tp.ProcessExecutor(1)
            pid = e.submit(os.getpid).result()
            if os.fork() == 0:
                print(e.submit(os.getppid).result() == os.getpid())
                sys.exit()
            print(os.wait()[1], e.submit(os.getpid).result() == pid)
        """, "True\n0 True\n")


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


if __name__ == "__main__":
    unittest.main()
