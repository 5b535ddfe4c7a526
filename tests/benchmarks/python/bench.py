#!/usr/bin/python3
# SPDX-License-Identifier: LGPL-2.1-or-later

"""One measurement of the Python override, or of its peer, on two workers."""

import argparse
import asyncio
import concurrent.futures
import functools
import json
import os
import time

import gi

gi.require_version("Tp", "1.0")

from gi.repository import GLib, Tp  # noqa: E402

WORKERS = 2
TPOOL, STANDARD, ONE_PROCESS = "tpool", "concurrent.futures", "one-process"
EXECUTORS = {TPOOL: Tp.Executor, STANDARD: concurrent.futures.ThreadPoolExecutor}
PROCESS_EXECUTORS = {TPOOL: Tp.ProcessExecutor, STANDARD: concurrent.futures.ProcessPoolExecutor}

# Each case gives back the numbers from 0 to n - 1, in any order.


def identity(value):
    return value


def results(futures):
    return [future.result() for future in futures]


def submit_result(executor, n):
    return results([executor.submit(identity, i) for i in range(n)])


def round_trip(executor, n):
    return [executor.submit(identity, i).result() for i in range(n)]


def map_all(executor, n):
    return list(executor.map(identity, range(n)))


def as_completed(executor, n):
    futures = [executor.submit(identity, i) for i in range(n)]
    return results(concurrent.futures.as_completed(futures))


def small_maps(executor, n):
    return [value for first in range(0, n, 10)
            for value in executor.map(identity, range(first, min(first + 10, n)))]


def in_main_loop(n, start):
    """Calls start(collect) inside a main loop, which runs until n values are collected."""
    loop, values = GLib.MainLoop(), []

    def collect(value):
        values.append(value)
        if len(values) == n:
            loop.quit()

    GLib.idle_add(start, collect)
    loop.run()
    return values


def main_loop(executor, n):
    def start(collect):
        for i in range(n):
            executor.run(identity, i, on_result=collect)

    return in_main_loop(n, start)


def main_loop_with_idles(executor, n):
    def start(collect):
        def done(future):
            GLib.idle_add(collect, future.result())

        for i in range(n):
            executor.submit(identity, i).add_done_callback(done)

    return in_main_loop(n, start)


def run_in_group(executor, n):
    group = Tp.TaskGroup(executor)
    return results([group.run(identity, i) for i in range(n)])


def run_with_key(executor, n):
    return results([executor.run(identity, i, key=str(i)) for i in range(n)])


def run_with_delay(executor, n):
    return results([executor.run(identity, i, delay=0.001) for i in range(n)])


def groups(executor, n):
    serial = [Tp.TaskGroup(executor, max_concurrency=1) for _ in range(4)]
    return results([serial[i % 4].run(identity, i) for i in range(n)])


def keys(executor, n):
    """Each task replaces one that is still waiting out its delay."""
    futures = []
    for i in range(n):
        executor.run(identity, None, key=str(i), delay=3600)
        futures.append(executor.run(identity, i, key=str(i)))
    return results(futures)


def stream(executor, n):
    def start(collect):
        executor.stream(range, n, on_items=lambda items: list(map(collect, items)))

    return in_main_loop(n, start)


def invoke_all(executor, n):
    tasks = [Tp.Task.new(Tp.Future.return_int, i) for i in range(n)]
    return [future.get_value() for future in executor.invoke_all(tasks)]


def progress(executor, n):
    """One task reports n times, and the last report has to arrive."""
    reports = []

    def work():
        task = Tp.current()
        for i in range(n):
            task.report_progress((i + 1) / n)

    def start(collect):
        executor.run(work, on_result=collect, on_progress=lambda *report: reports.append(report))

    in_main_loop(1, start)
    return range(round(reports[-1][0] * n))


def awaiting(get_submit, collect):
    async def main(executor, n):
        return await collect(get_submit(executor), n)

    return lambda executor, n: asyncio.run(main(executor, n))


async def all_at_once(submit, n):
    return [await future for future in [submit(identity, i) for i in range(n)]]


async def one_at_a_time(submit, n):
    return [await submit(identity, i) for i in range(n)]


async def gathered(submit, n):
    return await asyncio.gather(*[submit(identity, i) for i in range(n)])


def both_awaiting(collect):
    def run_in_executor(executor):
        return functools.partial(asyncio.get_running_loop().run_in_executor, executor)

    return {TPOOL: awaiting(lambda executor: executor.submit, collect),
            STANDARD: awaiting(run_in_executor, collect)}


def count_to(value):
    """About 10 ms of pure Python."""
    for _ in range(500_000):
        pass
    return value


def count_in_parallel(executor, n):
    return list(executor.map(count_to, range(n)))


def count_here(executor, n):
    return list(map(count_to, range(n)))


CASES = {
    "submit-result": {TPOOL: submit_result, STANDARD: submit_result},
    "round-trip": {TPOOL: round_trip, STANDARD: round_trip},
    "main-loop": {TPOOL: main_loop, STANDARD: main_loop_with_idles},
    "map": {TPOOL: map_all, STANDARD: map_all},
    "as-completed": {TPOOL: as_completed, STANDARD: as_completed},
    "small-maps": {TPOOL: small_maps, STANDARD: small_maps},
    "await": both_awaiting(all_at_once),
    "await-round-trip": both_awaiting(one_at_a_time),
    "await-gather": both_awaiting(gathered),
    "run-group": {TPOOL: run_in_group, STANDARD: submit_result},
    "run-key": {TPOOL: run_with_key, STANDARD: submit_result},
    "run-delay": {TPOOL: run_with_delay, STANDARD: submit_result},
    "process-round-trip": {TPOOL: round_trip, STANDARD: round_trip},
    "process-batch": {TPOOL: submit_result, STANDARD: submit_result},
    "process-cpu": {TPOOL: count_in_parallel, ONE_PROCESS: count_here},
    "groups": {TPOOL: groups},
    "keys": {TPOOL: keys},
    "invoke-all": {TPOOL: invoke_all},
    "progress": {TPOOL: progress},
    "stream": {TPOOL: stream},
}


def get_pid_slowly(_):
    time.sleep(0.01)
    return os.getpid()


def make_executor(case, implementation):
    if not case.startswith("process-") or implementation == ONE_PROCESS:
        return EXECUTORS.get(implementation, Tp.Executor)(WORKERS)

    # Starting the children is not measured.
    executor = PROCESS_EXECUTORS[implementation](WORKERS)
    while len(set(executor.map(get_pid_slowly, range(WORKERS)))) < WORKERS:
        pass
    return executor


def measure(case, implementation, n):
    with make_executor(case, implementation) as executor:
        start = time.perf_counter()
        values = CASES[case][implementation](executor, n)
        seconds = time.perf_counter() - start

    if sorted(values) != list(range(n)):
        raise SystemExit(f"{case} gave wrong results with {implementation}")
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--list", action="store_true", help="list cases and implementations")
    parser.add_argument("case", nargs="?", choices=CASES)
    parser.add_argument("implementation", nargs="?")
    parser.add_argument("n", nargs="?", type=int, default=100_000, help="the number of tasks")
    options = parser.parse_args()

    if options.list:
        for case, implementations in CASES.items():
            print(case, ",".join(implementations))
    elif options.implementation not in CASES.get(options.case, ()) or options.n < 1:
        parser.error("give a case and an implementation from --list, and a size above 0")
    else:
        print(json.dumps({"seconds": measure(options.case, options.implementation, options.n)}))


if __name__ == "__main__":
    main()
