# SPDX-License-Identifier: LGPL-2.1-or-later

"""Every feature, mixed, under garbage collection and random Ctrl-C.

Each value is checked, each Ctrl-C must come out, and memory must stay flat.
"""

import argparse
import asyncio
import concurrent.futures as cf
import faulthandler
import gc
import logging
import os
import random
import signal
import sys
import time
import traceback
import weakref

from support import Gio, PATIENCE, Tp, count_bytes_in_use, iterate_until

chance = random.Random()
alive = set()


class Value:
    """Part of a cycle, so that only the collector frees it."""

    def __init__(self, n):
        self.n, self.cycle = n, self
        alive.add(weakref.ref(self, alive.discard))


def work(value):
    if value.n % 7 == 3:
        raise KeyError(value)
    return Value(-value.n)


def check(future, n):
    if n % 7 == 3:
        assert future.exception(PATIENCE).args[0].n == n
    else:
        assert future.result(PATIENCE).n == -n


class Work(Tp.Task):
    def __init__(self, value):
        super().__init__()
        self.value = value

    def run(self):
        return work(self.value)


def count(n):
    return (Value(i) for i in range(n))


class Scenarios:
    """Each is given a size. Ctrl-C may end it anywhere, unless it is in UNINTERRUPTIBLE."""

    def __init__(self):
        self.pool = Tp.Executor(2, keep_alive_time=0.002, allow_core_thread_timeout=True)
        self.processes = Tp.ProcessExecutor(1)

    def submit(self, n):
        for i, future in enumerate([self.pool.submit(work, Value(i)) for i in range(n)]):
            check(future, i)

    def options(self, n):
        group = Tp.TaskGroup(self.pool, max_concurrency=chance.randint(1, 2))
        options = [{"name": "n"}, {"group": group}, {"delay": 0.001}, {"timeout": 3600},
                   {"priority": Tp.Priority.HIGH}, {"cancellable": Gio.Cancellable()}]
        futures = [self.pool.run(work, Value(i), **chance.choice(options)) for i in range(n)]
        for i, future in enumerate(futures):
            check(future, i)

    def subclasses(self, n):
        for i, future in enumerate([self.pool.run(Work(Value(i * 7))) for i in range(n)]):
            check(future, i * 7)

    def callbacks(self, n):
        done = []
        for i in range(n):
            self.pool.run(work, Value(i), on_done=lambda future, i=i: done.append((future, i)),
                          on_progress=chance.choice([None, print]))
        iterate_until(lambda: len(done) == n)
        for future, i in done:
            check(future, i)

    def keys(self, n):
        policy = chance.choice([Tp.KeyPolicy.JOIN, Tp.KeyPolicy.REPLACE])
        group = Tp.TaskGroup(self.pool, key_policy=policy)
        futures = [group.run(work, Value(i % 3), key=str(i % 3)) for i in range(n)]
        for i, future in enumerate(futures):
            if policy == Tp.KeyPolicy.JOIN or i >= n - 3:
                check(future, i % 3)

    def cancelling(self, n):
        group = Tp.TaskGroup(self.pool)
        futures = [chance.choice([group, self.pool]).submit(work, Value(i)) for i in range(n)]
        for future in futures:
            chance.choice([future.cancel, future.interrupt, int])()
        group.cancel()
        for i, future in enumerate(futures):
            try:
                check(future, i)
            except cf.CancelledError:
                assert future.cancelled()

    def policies(self, n):
        policy = chance.choice([Tp.RejectionPolicy.BLOCK, Tp.RejectionPolicy.CALLER_RUNS,
                                Tp.RejectionPolicy.DISCARD_OLDEST])
        with Tp.Executor(2, queue_capacity=2, rejection_policy=policy) as pool:
            futures = [pool.submit(work, Value(i)) for i in range(n)]
        for i, future in enumerate(futures):
            if not (policy == Tp.RejectionPolicy.DISCARD_OLDEST and future.cancelled()):
                check(future, i)

    def dropped_executor(self, n):
        check(Tp.Executor(1, paused=chance.random() < 0.5).submit(work, Value(n)), n)

    def nested(self, n):
        def add_up(first, last):
            if last - first < 2:
                return first
            middle = (first + last) // 2
            return sum(self.pool.map(add_up, (first, middle), (middle, last)))

        assert self.pool.submit(add_up, 0, n).result(PATIENCE) == sum(range(n))

    def maps(self, n):
        values = self.pool.map(Value, range(n), buffersize=chance.choice([None, 4]))
        assert [value.n for value in values] == list(range(n))

    def streams(self, n):
        assert [value.n for value in self.pool.stream(count, n)] == list(range(n))
        seen = []
        stream = self.pool.stream(count, n, on_items=seen.extend)
        try:
            iterate_until(stream.done)
        finally:
            stream.interrupt()
        assert [value.n for value in seen] == list(range(n))

    def in_processes(self, n):
        assert list(self.processes.map(abs, range(n), chunksize=3)) == list(range(n))
        assert list(self.processes.stream(range, n)) == list(range(n))

    def waiting(self, n):
        futures = {self.pool.submit(work, Value(i)): i for i in range(n)}
        for future in cf.as_completed(futures, PATIENCE):
            check(future, futures.pop(future))
        assert not futures

    def awaiting(self, n):
        async def main():
            values = await asyncio.gather(*[self.pool.submit(Value, i) for i in range(n)])
            return values + [value async for value in self.pool.stream(count, n)]

        assert [value.n for value in asyncio.run(main())] == [*range(n)] * 2

    def loops(self, n):
        seen = []
        self.pool.parallel_for(0, n, 1, lambda first, last, _: seen.extend(range(first, last)))
        assert sorted(seen) == list(range(n))


# These are inside parts of the standard library that can lose a lock or a loop to Ctrl-C.
UNINTERRUPTIBLE = {"waiting", "awaiting", "loops"}
NAMES = [name for name in vars(Scenarios) if not name.startswith("_")]


class CtrlC:
    def __init__(self):
        self.n_raised = self.n_caught = self.n_in_finalizers = 0
        self.place = None
        self.is_wanted = False
        signal.signal(signal.SIGINT, signal.default_int_handler)
        signal.signal(signal.SIGALRM, self.raise_it)
        sys.unraisablehook = self.note_unraisable

    def raise_it(self, number, frame):
        if not self.is_wanted:
            return  # The kernel gave it to another thread, which took it after the round's end.
        self.place = f"{frame.f_code.co_filename}:{frame.f_lineno}"
        self.n_raised += 1
        raise KeyboardInterrupt

    def note_unraisable(self, unraisable):
        """Python drops one that lands in a finalizer, which must not be one of the override's."""
        finalizer = traceback.extract_tb(unraisable.exc_traceback)[:1]
        if (unraisable.exc_type is not KeyboardInterrupt
                or any("/_tp/" in frame.filename for frame in finalizer)):
            sys.__unraisablehook__(unraisable)
            os._exit(1)
        self.n_in_finalizers += 1

    def is_on_its_way(self):
        return self.n_raised > self.n_caught + self.n_in_finalizers

    def during(self, function, *args):
        try:
            try:
                self.is_wanted = True
                signal.setitimer(signal.ITIMER_REAL, chance.uniform(1e-6, 1e-3))
                function(*args)
            except AssertionError:
                # A stream lacks the batch whose on_items was interrupted. That Ctrl-C must follow.
                if function.__name__ != "streams" or not self.is_on_its_way():
                    raise
            finally:
                self.is_wanted = False
                signal.setitimer(signal.ITIMER_REAL, 0)

            # One from a callback of a context that this program iterates comes a moment later.
            deadline = time.monotonic() + PATIENCE
            while self.is_on_its_way():
                assert time.monotonic() < deadline, f"Ctrl-C was swallowed at {self.place}"
                time.sleep(0.001)
        except KeyboardInterrupt:
            self.n_caught += 1


def measure_memory():
    """Waits until all values are freed first."""
    iterate_until(lambda: gc.collect() is not None and not alive)
    return count_bytes_in_use()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=4)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", choices=NAMES, nargs="+", default=NAMES)
    options = parser.parse_args()

    chance.seed(options.seed)
    gc.set_threshold(50, 5, 5)
    sys.setswitchinterval(1e-4)
    logging.getLogger("tpool").disabled = True  # Ctrl-C leaves failures unread.
    scenarios, ctrl_c = Scenarios(), CtrlC()

    def play(seconds):
        n_rounds, deadline = 0, time.monotonic() + seconds
        while time.monotonic() < deadline:
            faulthandler.dump_traceback_later(2 * PATIENCE, exit=True)
            name, size = chance.choice(options.only), chance.randint(1, 60)
            try:
                if name in UNINTERRUPTIBLE or chance.random() < 0.5:
                    getattr(scenarios, name)(size)
                else:
                    ctrl_c.during(getattr(scenarios, name), size)
            except Exception:
                traceback.print_exc()
                print(f"The last Ctrl-C came at {ctrl_c.place}", scenarios.pool.dump(), flush=True)
                faulthandler.dump_traceback()
                os._exit(1)
            n_rounds += 1
        return n_rounds

    for name in options.only:
        getattr(scenarios, name)(60)
    play(options.seconds / 4)
    before = measure_memory()
    n_rounds = play(options.seconds * 3 / 4)
    growth = measure_memory() - before

    print(f"{n_rounds} rounds; {ctrl_c.n_caught} Ctrl-Cs caught and {ctrl_c.n_in_finalizers} lost "
          f"in others' finalizers; memory grew by {growth} bytes")
    # A round makes 30 calls on average, so the smallest leak in each would be far more.
    assert growth < 500_000 + 50 * n_rounds


if __name__ == "__main__":
    main()
    # Once PyGObject has printed a Ctrl-C, Python 3.14 would otherwise exit with SIGINT's status.
    sys.exit()
