# SPDX-License-Identifier: LGPL-2.1-or-later
"""Starts the programs that measure, and collects their samples."""

import contextlib
import json
import os
import re
import select
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from functools import cache, cached_property
from pathlib import Path

HERE = Path(__file__).resolve().parent.parent
TIMEOUT = 120
SYSTEM_PYTHON = "/usr/bin/python3"  # the one that has the distribution's PyGObject

# One measurement: "seconds", "cpu" (seconds), "peak" (bytes), and what else the case reports.
Sample = dict[str, float]
Options = Mapping[str, int | str]
Sampler = Callable[[], Sample]

NATIVE = {
    "tpool": "tpool",
    "features": "features",
    "parallel": "parallel",
    "one thread": "serial",
    "plain threads": "threads",
    "GThreadPool": "gthreadpool",
    "GTask": "gtask",
    "channel": "channel",
    "GAsyncQueue": "async-queue",
    "libuv": "libuv",
    "OpenMP": "openmp",
    "Boost.Asio": "asio",
    "QThreadPool": "qt",
    "oneTBB": "tbb",
}
JAVA = {"ThreadPoolExecutor": "executor", "cached JDK pool": "cached", "ForkJoinPool": "forkjoin"}
SCRIPTS = {
    "python": [SYSTEM_PYTHON, str(HERE / "python" / "bench.py")],
    "gjs": ["gjs", "-m", str(HERE / "gjs" / "bench.js")],
}
PISCINA = ["node", str(HERE / "gjs" / "piscina.cjs")]
PISCINA_PACKAGE = "piscina@5"


class Missing(Exception):
    """A peer or a language is not installed."""


class Failed(Exception):
    """A program crashed, hung, or found that not all of its tasks had run."""


@contextlib.contextmanager
def started(command: list[str],
            env: Mapping[str, str] | None = None) -> Iterator["subprocess.Popen[bytes]"]:
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0,
                          env=env) as process:
        try:
            yield process
        finally:
            process.kill()


def peak_memory(pid: int) -> int:
    """Gives 0 once the process has ended. Its ru_maxrss would start from the driver's own size."""
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) * 1024 if found else 0


def read_sample(process: "subprocess.Popen[bytes]", poll_seconds: float = TIMEOUT) -> Sample:
    """A program that ends with its answer needs its memory polled while it runs."""
    assert process.stdout
    deadline = time.monotonic() + TIMEOUT
    peak = 0
    while not select.select([process.stdout], [], [], poll_seconds)[0]:
        if time.monotonic() >= deadline:
            raise Failed(f"no answer in {TIMEOUT} s from {process.args!r}")
        peak = max(peak, peak_memory(process.pid))
    line = process.stdout.readline()
    if not line:
        raise Failed(f"status {process.wait()} from {process.args!r}")
    sample: Sample = json.loads(line)
    return sample | {"peak": max(peak, peak_memory(process.pid))}


def ask(process: "subprocess.Popen[bytes]") -> Sample:
    """Has a program that follows harness/bench.h measure once."""
    assert process.stdin
    with contextlib.suppress(BrokenPipeError):  # reading reports its end
        process.stdin.write(b"\n")
    return read_sample(process)


@contextlib.contextmanager
def every_core_busy() -> Iterator[None]:
    # They watch their parent, so that they end even if it is killed.
    burn = f"import os\nprint(flush=True)\nwhile os.getppid() == {os.getpid()}: sum(range(10**6))"
    with contextlib.ExitStack() as stack:
        for core in os.sched_getaffinity(0):
            process = stack.enter_context(started([sys.executable, "-c", burn]))
            os.sched_setaffinity(process.pid, {core})
            assert process.stdout
            process.stdout.readline()
        yield


@contextlib.contextmanager
def one_core() -> Iterator[None]:
    """Confines this process, and so the programs that it starts."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


@contextlib.contextmanager
def file_tree(n_files: int) -> Iterator[str]:
    """Files of one byte, eight to a folder, in folders that have up to four folders each."""
    with tempfile.TemporaryDirectory(prefix="tpool-benchmark-") as root:
        folders = [Path(root)]
        for index in range(n_files):
            if index // 8 == len(folders):
                folders.append(folders[(len(folders) - 1) // 4] / f"folder-{len(folders)}")
                folders[-1].mkdir()
            (folders[-1] / f"file-{index}").write_bytes(b"x")
        yield root


class Programs:
    """The programs of one build directory. With @library_build, they run on that build's tpool."""

    def __init__(self, build_dir: Path, warm_up: bool, library_build: Path | None = None) -> None:
        self.build_dir = (library_build or build_dir).resolve()
        self.env = os.environ | {"LD_LIBRARY_PATH": str(self.build_dir / "tpool")}
        self.bin_dir = build_dir / "tests" / "benchmarks"
        self.warm_up = warm_up

    def command(self, pool: str, case: str, options: Options) -> list[str]:
        if pool in JAVA:
            built = self.bin_dir / "Bench.class"
            command = ["java", "-cp", str(self.bin_dir), "Bench", JAVA[pool]]
        else:
            built = self.bin_dir / f"bench-{NATIVE[pool]}"
            command = [str(built)]
        if not built.exists() or not shutil.which(command[0]):
            raise Missing(pool)
        return [*command, case, *(f"--{name}={value}" for name, value in options.items())]

    def measure_once(self, pool: str, case: str, options: Options) -> Sample:
        with started(self.command(pool, case, options), self.env) as process:
            return ask(process)

    @contextlib.contextmanager
    def warmed_up(self, pool: str, case: str, options: Options) -> Iterator[Sampler]:
        """Keeps one process for all rounds, after it has run the same case for a while."""
        with started(self.command(pool, case, options), self.env) as process:
            if self.warm_up:
                ask(process)
                # The JVM compiles as it runs, and needs the longer time to reach its full speed.
                deadline = time.monotonic() + (1.0 if pool in JAVA else 0)
                while time.monotonic() < deadline:
                    ask(process)
            yield lambda: ask(process)

    @cached_property
    def steps_per_microsecond(self) -> float:
        """Found once, so that every pool gets the same work."""
        steps = 10_000_000
        samples = [self.measure_once("plain threads", "execute", {"spin": steps}) for _ in range(5)]
        return steps / (min(sample["cpu"] for sample in samples) * 1e6)

    @cached_property
    def devenv(self) -> dict[str, str]:
        output = subprocess.check_output(["meson", "devenv", "-C", self.build_dir, "env", "-0"])
        return dict(entry.split("=", 1) for entry in os.fsdecode(output).split("\0") if entry)

    @cache
    def script_cases(self, language: str) -> dict[str, list[str]]:
        """The cases of a binding, each with its implementations, tpool first."""
        command = SCRIPTS[language]
        usable = (self.build_dir / "introspection" / "Tp-1.0.typelib").exists() \
            and shutil.which(command[0]) and Path(command[-1]).exists()
        if usable and language == "python":
            usable = subprocess.run([SYSTEM_PYTHON, "-c", "import gi"],
                                    capture_output=True).returncode == 0
        if not usable:
            raise Missing(language)
        listing = subprocess.run([*command, "--list"], env=self.devenv, text=True,
                                 stdout=subprocess.PIPE)
        if listing.returncode != 0:
            raise Failed(f"status {listing.returncode} from {listing.args!r}")
        lines = map(str.split, listing.stdout.splitlines())
        return {case: pools.split(",") for case, pools in lines}

    @cache
    def script_command(self, language: str, pool: str) -> tuple[list[str], dict[str, str]]:
        """The command of an implementation, and its environment. It installs Piscina if need be."""
        if pool != "Piscina":
            return SCRIPTS[language], self.devenv
        modules = self.build_dir / "piscina" / "node_modules"
        if not (modules / "piscina").exists() and shutil.which("npm"):
            subprocess.run(["npm", "install", "--ignore-scripts", "--prefix", modules.parent,
                            PISCINA_PACKAGE], stdout=sys.stderr)
        if not (modules / "piscina").exists():
            raise Missing(pool)
        return PISCINA, os.environ | {"NODE_PATH": str(modules)}

    def measure_script(self, language: str, pool: str, case: str, n: int) -> Sample:
        """Each sample has a process of its own, whose whole CPU time counts."""
        command, env = self.script_command(language, pool)
        with started([*command, case, pool, str(n)], env) as process:
            sample = read_sample(process, poll_seconds=0.02)
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode != 0:
            raise Failed(f"status {process.returncode} from {process.args!r}")
        return {"cpu": usage.ru_utime + usage.ru_stime} | sample
