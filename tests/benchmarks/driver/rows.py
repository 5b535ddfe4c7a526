# SPDX-License-Identifier: LGPL-2.1-or-later
"""What is measured, and the targets."""

import contextlib
import functools
import itertools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import ContextManager

from .programs import Options, every_core_busy, one_core

GLIB, JDK, FORK_JOIN = "GThreadPool", "ThreadPoolExecutor", "ForkJoinPool"
ASIO, QT, TBB = "Boost.Asio", "QThreadPool", "oneTBB"
OPENMP, SERIAL, CACHED = "OpenMP", "one thread", "cached JDK pool"

# In a script's row: each peer that the script lists and the row does not name.
SCRIPT_PEER = "peer"


@dataclass(frozen=True)
class Metric:
    """A figure of a sample, where less is better."""

    key: str
    unit: str
    per: str | None = None  # the option, or other figure of the sample, that it is divided by


TIME = Metric("seconds", "s", per="n")
LOOP_TIME = Metric("seconds", "s", per="loops")
FORK_TIME = Metric("seconds", "s", per="forks")
JOB_TIME = Metric("seconds", "s")
JOB_CPU_TIME = Metric("cpu", "s")
CPU_TIME = Metric("cpu", "s", per="n")
STALL = Metric("stall", "s")
WAKEUPS = Metric("wakeups", "")
BYTES = Metric("bytes", "B", per="n")
KEPT = Metric("kept", "%")


@dataclass(frozen=True)
class Row:
    name: str
    case: str
    n: int
    # For each peer, the least that its figure divided by tpool's should be, if there is a target.
    peers: Mapping[str, float | None]
    options: Options = field(default_factory=dict)
    task_us: float = 0
    metric: Metric = TIME
    limit: float | None = None  # the most that tpool's own figure should be
    machine: Callable[[], ContextManager[None]] = contextlib.nullcontext
    fresh: bool = False  # a new process for each sample, and no warming up, except for the JVM
    language: str = "c"
    program: str = "tpool"  # the one that has tpool's side
    headline: str = ""  # its title in the manual and the chart, if it is shown there


@dataclass(frozen=True)
class Feature:
    """A row of the scaling table."""

    case: str
    sizes: tuple[int, int, int] = (1_000, 10_000, 100_000)
    language: str = "c"
    program: str = "features"

    @property
    def name(self) -> str:
        return f"scaling/{self.language}/{self.case}"

    def as_row(self) -> Row:
        return Row(self.name, self.case, self.sizes[1], {}, language=self.language,
                   program=self.program)


def beside(*peers: str) -> dict[str, float | None]:
    return dict.fromkeys(peers)


NEVER_BEHIND: dict[str, float | None] = {GLIB: 1, JDK: 1}
EVERY_POOL = beside(GLIB, JDK, FORK_JOIN, ASIO, QT, TBB)


def main_rows() -> Iterator[Row]:
    yield Row("execute", "execute", 1_000_000,
              {GLIB: 20, JDK: 5, FORK_JOIN: 2, ASIO: 2, QT: 2, TBB: 2},
              headline="Run an empty task")
    yield Row("submit", "submit", 1_000_000, {JDK: 2, FORK_JOIN: None},
              headline="Submit, then wait for each")
    yield Row("dispatch", "dispatch", 100_000, {"libuv": 3, GLIB: None},
              headline="Complete on the main loop")
    yield Row("run-async", "run-async", 100_000, {"GTask": 2}, headline="Async and finish pair")
    yield Row("group-async", "group-async", 50_000, {"GTask": 1.5}, headline="The same, in a group")
    yield Row("round-trip/idle", "round-trip", 10_000, {"GTask": 4, JDK: 4},
              headline="Round trip, idle machine")
    yield Row("round-trip/busy", "round-trip", 3_000, {"GTask": 1 / 1.5, JDK: None},
              machine=every_core_busy)
    yield Row("stall", "dispatch", 100_000, beside("GTask", GLIB), metric=STALL, limit=0.008,
              headline="Longest main-loop stall")
    yield Row("stall/run-async", "run-async", 100_000, beside("GTask"), metric=STALL, limit=0.008)
    yield Row("priorities", "priorities", 50_000, {GLIB: 100})
    yield Row("nested", "nested", 500_000, EVERY_POOL | {TBB: 1, JDK: 2},
              headline="Tasks that execute tasks")
    yield Row("waits/child", "child-waits", 10_000, {CACHED: 2}, {"workers": 1},
              headline="A task that waits for its child")
    yield Row("waits/tree", "tree-waits", 2_000, {CACHED: 2})

    yield Row("channel/large", "list-store", 1_000_000, {"GAsyncQueue": 5}, program="channel",
              headline="Stream into a GListStore")
    yield Row("channel/small", "list-store", 5_000, beside("GAsyncQueue"), program="channel")
    yield Row("stall/channel", "list-store", 200_000, beside("GAsyncQueue"), metric=STALL,
              limit=0.008, program="channel")

    yield Row("trickle", "execute", 400, {GLIB: 1 / 1.5}, {"pause": 1_000}, metric=CPU_TIME)
    yield Row("idle-wakeups", "idle", 1_000, {}, {"pause": 500_000}, metric=WAKEUPS, limit=0,
              fresh=True)

    for name, case, peers, limit in [("execute", "memory", beside(GLIB), 32),
                                     ("submit", "submit-memory", beside(), 128)]:
        yield Row(f"memory/{name}/queued", case, 1_000_000, peers, metric=BYTES, limit=limit,
                  fresh=True)
        yield Row(f"memory/{name}/kept", case, 1_000_000, peers, metric=KEPT, limit=0.1, fresh=True)
    yield Row("memory/kept-future", "kept-futures", 2_000, {}, {"batch": 100}, metric=BYTES,
              limit=1_000, fresh=True)


def cold_rows() -> Iterator[Row]:
    """The first burst in a new process."""
    cases: list[tuple[str, int, Mapping[str, float | None], str]] = [
        ("execute", 1_000_000, NEVER_BEHIND, ""),
        ("submit", 1_000_000, {JDK: 2}, "Submit, first burst"),
        ("dispatch", 100_000, {"libuv": 3}, "Main loop, first burst"),
        ("run-async", 100_000, {"GTask": 2}, "Async pair, first burst"),
    ]
    for case, large, peers, headline in cases:
        yield Row(f"cold/{case}/large", case, large, peers, {"cold": 1}, fresh=True,
                  headline=headline)
        yield Row(f"cold/{case}/small", case, 3_000, peers, {"cold": 1}, fresh=True)


def parallel_rows() -> Iterator[Row]:
    row = functools.partial(Row, program="parallel", metric=LOOP_TIME)
    ahead: dict[str, float | None] = {TBB: 1, OPENMP: 1}

    yield row("fib/large", "fib", 35, {FORK_JOIN: 2, TBB: 8}, {"loops": 1}, metric=FORK_TIME,
              headline="Fork and join, no cut-off")
    yield row("fib/small", "fib", 17, {FORK_JOIN: 2, TBB: 8, OPENMP: None}, {"loops": 200},
              metric=FORK_TIME)

    for case, task_us, small, large, headline in [
        ("sort", 0, (7_000, 100), (1_500_000, 1), "Merge sort"),
        ("tree", 0.25, (700, 200), (300_000, 1), ""),
        ("queens", 0, (9, 200), (13, 1), ""),
        ("reduce", 0.02, (3_000, 1_000), (3_000_000, 2), "Parallel reduction"),
    ]:
        peers = ahead | (beside(GLIB) if case == "sort" else {})
        yield row(f"{case}/large", case, large[0], peers | {SERIAL: 1.8}, {"loops": large[1]},
                  task_us, headline=headline)
        yield row(f"{case}/small", case, small[0], peers | beside(SERIAL), {"loops": small[1]},
                  task_us)

    for (shape, skew), (size, n, loops) in itertools.product(
            [("even", 1), ("skewed", 16)], [("small", 1_000, 4_000), ("large", 1_000_000, 5)]):
        yield row(f"parallel-for/{shape}/{size}", "parallel-for", n, ahead,
                  {"skew": skew, "loops": loops}, task_us=0.02)
    yield row("busy/parallel-for", "parallel-for", 10_000, beside(TBB, OPENMP), {"loops": 50},
              task_us=0.02, machine=every_core_busy)


def job_rows() -> Iterator[Row]:
    for size, n_files, n_blocks in [("large", 30_000, 300), ("small", 1_500, 12)]:
        is_large = size == "large"
        yield Row(f"walk/{size}", "group-walk", n_files, beside(GLIB, SERIAL), metric=JOB_TIME,
                  headline="Walk a folder tree" if is_large else "")
        yield Row(f"walk/{size}/cpu", "group-walk", n_files, {GLIB: 1}, metric=JOB_CPU_TIME)
        yield Row(f"compress/{size}", "compress", n_blocks, {GLIB: 1, SERIAL: None},
                  {"batch": 32_768}, metric=JOB_TIME, program="parallel",
                  headline="Compress a stream, in order" if is_large else "")


def matrix_rows() -> Iterator[Row]:
    for length, task_us, n in [("empty", 0, 100_000), ("1us", 1, 50_000), ("100us", 100, 1_000)]:
        peers = NEVER_BEHIND | ({"plain threads": 1 / 1.05} if task_us == 100 else {})
        for producers, workers in itertools.product([1, 4], [1, 2, 8, 64]):
            yield Row(f"execute/{length}/producers-{producers}/workers-{workers}", "execute", n,
                      peers, {"producers": producers, "workers": workers}, task_us)
        for producers in [1, 4]:
            yield Row(f"execute/{length}/producers-{producers}/capacity-1024", "execute", n, peers,
                      {"producers": producers, "capacity": 1024, "policy": "block"}, task_us)


def hard_rows() -> Iterator[Row]:
    for name, machine in [("busy", every_core_busy), ("one-core", one_core)]:
        yield Row(f"{name}/execute", "execute", 300_000, NEVER_BEHIND, machine=machine)
        yield Row(f"{name}/dispatch", "dispatch", 50_000, {"libuv": 1, "GTask": None},
                  machine=machine)
    yield Row("one-core/round-trip", "round-trip", 10_000, {JDK: 1, "GTask": None},
              machine=one_core)
    yield Row("busy/bursts", "bursts", 16_000, beside(GLIB, JDK), {"batch": 16}, task_us=1,
              machine=every_core_busy)

    for policy in ["abort", "discard", "discard-oldest", "caller-runs", "block"]:
        yield Row(f"capacity-16/{policy}", "execute", 100_000, {JDK: 1},
                  {"capacity": 16, "policy": policy}, task_us=1)

    yield Row("bursts", "bursts", 48_000, EVERY_POOL, {"batch": 16}, task_us=1)
    yield Row("short-lived", "short-lived", 8_000, {GLIB: 1} | beside(JDK, ASIO, QT),
              {"batch": 16})
    yield Row("listeners/execute", "execute", 500_000, beside(GLIB), {"listen": 1})
    yield Row("listeners/dispatch", "dispatch", 100_000, beside("libuv"), {"listen": 1})


def script_rows() -> Iterator[Row]:
    for case, n, target, headline in [
        ("submit-result", 20_000, 3, "Python: submit and result"),
        ("round-trip", 5_000, 1, ""),
        ("main-loop", 20_000, 2, "Python: complete on the main loop"),
        ("map", 20_000, 3, "Python: map"),
        ("as-completed", 20_000, 2, "Python: as_completed"),
        ("await", 10_000, 2, "Python: await"),
        ("await-round-trip", 3_000, 2, ""),
        ("await-gather", 5_000, 2, ""),
        ("run-group", 10_000, 1, "Python: run() in a group, against submit"),
        ("run-key", 10_000, 1, ""),
        ("run-delay", 10_000, 1, ""),
        ("process-round-trip", 2_000, 2, "Python: a call in a process"),
        ("process-batch", 5_000, 2, "Python: many calls in processes"),
        ("process-cpu", 40, 1.8, "Python: CPU-bound function, against one process"),
        ("small-maps", 20_000, None, ""),
    ]:
        yield Row(f"python/{case}", case, n, {SCRIPT_PEER: target}, language="python",
                  headline=headline)
    yield Row("gjs/script-cpu", "script-cpu", 40, {SCRIPT_PEER: 1.8}, language="gjs",
              headline="GJS: CPU-bound function")
    for name, case, n, piscina, title in [
        ("script-call/one-at-a-time", "script-call", 3_000, 1, "GJS: script(), one at a time"),
        ("script-call/all-at-once", "script-calls", 5_000, None, ""),
        ("script-echo", "script-echo", 20, 2, "GJS: echo of 8 MB of pixels"),
    ]:
        yield Row(f"gjs/{name}", case, n, {"Piscina": piscina}, language="gjs", headline=title)
    yield Row("gjs/script-echo/stall", "script-echo-stall", 20, {}, metric=STALL, limit=8e-3,
              language="gjs")
    for size, n, title in [("small", 1_000, ""), ("large", 20_000, "GJS: limit()")]:
        yield Row(f"gjs/limit/{size}", "limit", n, {"semaphore": 0.5}, language="gjs",
                  headline=title)


ROWS = [*main_rows(), *cold_rows(), *parallel_rows(), *job_rows(), *script_rows(), *hard_rows(),
        *matrix_rows()]

LARGE_SIZES = (1_000, 50_000, 500_000)
SCRIPT_SIZES = (100, 1_000, 10_000)

# The features of the bindings are the cases that their scripts list and ROWS does not.
C_FEATURES = [
    Feature("priorities", LARGE_SIZES, program="tpool"),
    Feature("cancel", LARGE_SIZES),
    *map(Feature, [
        "shared-cancellable", "shutdown-now", "dump", "group", "serial-group", "group-cancel",
        "keys-replace", "keys-join", "timers", "timers-cancel", "timeouts", "all", "invoke-all",
        "map", "chain", "progress", "run-gtask",
    ]),
    Feature("context-tasks", (1_000, 5_000, 50_000)),
]
