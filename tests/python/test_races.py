# SPDX-License-Identifier: LGPL-2.1-or-later

"""Seeded, random use from several threads: each future ends once, and nothing is left behind."""

import concurrent.futures as cf
import gc
import random
import sys
import threading
import unittest
import weakref

from support import PATIENCE, TestCase, Thing, Tp, iterate_until

POLICIES = (Tp.RejectionPolicy.ABORT, Tp.RejectionPolicy.DISCARD, Tp.RejectionPolicy.BLOCK,
            Tp.RejectionPolicy.DISCARD_OLDEST, Tp.RejectionPolicy.CALLER_RUNS)


def work(thing):
    if thing.fails:
        raise KeyError(thing)
    return thing


class Races(TestCase):
    def setUp(self):
        self.addCleanup(sys.setswitchinterval, sys.getswitchinterval())
        sys.setswitchinterval(1e-5)
        self.alive = weakref.WeakSet()

    def use(self, executor, group, chance, records):
        for _ in range(300):
            thing, ends, deliveries = Thing(), [], []
            thing.fails = chance.random() < 0.2
            self.alive.add(thing)
            options = dict(chance.choice([{}, {}, {"group": group}, {"key": "k"}, {"timeout": 0},
                                          {"group": group, "key": "k"}]))
            if chance.random() < 0.5:
                options["on_done"] = deliveries.append

            try:
                future = executor.run(work, thing, **options)
            except Tp.RejectedError:
                continue

            is_watched = chance.random() < 0.5
            if is_watched:
                future.add_done_callback(ends.append)
            chance.choice([future.cancel, future.interrupt, future.done, int, int, int])()
            records.append((future, thing, options, ends, int(is_watched), deliveries))

    def check(self, policy, seed):
        executor = Tp.Executor(2, queue_capacity=16, rejection_policy=policy)
        group = Tp.TaskGroup(executor, max_concurrency=1, key_policy=Tp.KeyPolicy.JOIN)
        records = []
        threads = [threading.Thread(target=self.use,
                                    args=(executor, group, random.Random(seed + i), records))
                   for i in range(3)]
        for thread in threads:
            thread.start()
        iterate_until(lambda: not any(thread.is_alive() for thread in threads))
        executor.shutdown()

        self.assertEqual(cf.wait([record[0] for record in records], PATIENCE).not_done, set())
        for future, thing, options, ends, n_ends, deliveries in records:
            self.assertEqual((len(ends), len(deliveries)), (n_ends, int("on_done" in options)))
            if future.cancelled() or isinstance(future.exception(), cf.TimeoutError):
                continue
            error, is_joined = future.exception(), {"group", "key"} <= options.keys()
            if is_joined and isinstance(error, Tp.RejectedError):
                continue  # It joined while another thread's submission was being refused.
            outcome = future.result() if error is None else error.args[0]
            self.assertEqual(outcome.fails, error is not None)
            if not is_joined:
                self.assertIs(outcome, thing)

    def test_each_policy(self):
        for seed, policy in enumerate(POLICIES):
            with self.subTest(policy=policy):
                self.check(policy, 100 * seed)
        iterate_until(lambda: gc.collect() is not None and not self.alive)

    def test_a_call_may_run_inside_any_collection_that_a_wait_causes(self):
        self.assert_script("""
            import concurrent.futures as cf, gc
            e = Tp.Executor(1)
            for _ in range(100):
                e.submit(int).result()  # This settles how Python lays out a future.

            def collecting(phase, info):
                global n_left
                kept.append(info)
                n_left -= phase == "start"
                if n_left == 0 and phase == "start":
                    e.set_paused(False)
                    time.sleep(0.002)  # The worker may need a lock that this thread has.

            kept = []
            for n in range(60):
                e.set_paused(True)
                future, n_left = e.submit(int), n // 3 + 1
                kept += [{} for _ in range(200)]  # A recycled dictionary causes no collection.
                gc.callbacks.append(collecting)
                gc.set_threshold(1 + n % 3)
                cf.wait([future], 0)
                gc.set_threshold(700)
                gc.callbacks.clear()
                e.set_paused(False)
                assert cf.wait([future], 20).done and future.result() == 0
        """, "")


if __name__ == "__main__":
    unittest.main()
