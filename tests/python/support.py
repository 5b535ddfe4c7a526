# SPDX-License-Identifier: LGPL-2.1-or-later

"""What the Python tests share. Importing it skips the test if PyGObject is missing."""

import contextlib
import ctypes
import gc
import os
import signal
import subprocess
import sys
import textwrap
import threading
import time
import unittest

try:
    import gi.module
except ImportError:
    print("Skipped: PyGObject is not installed")
    sys.exit(77)

gi.require_version("Tp", "1.0")

from gi.repository import Gio, GLib, GObject, Tp  # noqa: E402

__all__ = ["Gio", "GLib", "GObject", "Tp", "gi"]

# Only a failing test waits this long.
PATIENCE = int(os.environ.get("TPOOL_TEST_PATIENCE", 60))

PRELUDE = """
import atexit, gc, os, sys, threading, time
import gi
gi.require_version("Tp", "1.0")
from gi.repository import Gio, GLib, GObject, Tp
"""


class Thing:
    """Something to hold a weak reference to."""


class Gate:
    """Work that holds its worker until the gate is opened."""

    def __init__(self):
        self._entered = threading.Semaphore(0)
        self._opened = threading.Event()

    def __call__(self, value=None):
        self._entered.release()
        assert self._opened.wait(PATIENCE)
        return value

    def await_entry(self, n=1):
        for _ in range(n):
            assert self._entered.acquire(timeout=PATIENCE)

    def open(self):
        self._opened.set()


def until(condition, step=lambda: time.sleep(0.001)):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        step()


def iterate_until(condition, context=None):
    context = context or GLib.MainContext.default()
    until(condition, lambda: context.iteration(False) or time.sleep(0.001))


class _MallocInfo(ctypes.Structure):
    _fields_ = [("before", ctypes.c_size_t * 7), ("in_use", ctypes.c_size_t),
                ("after", ctypes.c_size_t * 2)]


def count_bytes_in_use():
    """Those of Python's objects, roughly, and those of malloc() where the C library tells."""
    while GLib.MainContext.default().iteration(False):
        pass
    gc.collect()
    # The cache of attribute look-ups slowly fills with the names that PyGObject makes for each.
    (getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache)()

    mallinfo = getattr(ctypes.CDLL(None), "mallinfo2", None)
    if mallinfo is not None:
        mallinfo.restype = _MallocInfo
    return sys.getallocatedblocks() * 64 + (mallinfo().in_use if mallinfo else 0)


def wait_for_interruption(started):
    """Work that returns once it is told to stop."""
    cancelled = threading.Event()
    Tp.current().cancellable.connect(lambda *_: cancelled.set())
    started.set()
    assert cancelled.wait(PATIENCE)
    return "interrupted"


def start_script(source, before=""):
    return subprocess.Popen(
        [sys.executable, "-X", "faulthandler", "-c", before + PRELUDE + textwrap.dedent(source)],
        stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True,
        env={**os.environ, "PYTHONUNBUFFERED": "1"},
        # A test that was started in the background has SIGINT ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))


def finish_script(process):
    with process:
        try:
            out, err = process.communicate(timeout=PATIENCE)
        finally:
            process.kill()
    return process.returncode, out, err


def run_script(source, before=""):
    """Returns the exit status, output and error output."""
    return finish_script(start_script(source, before))


class TestCase(unittest.TestCase):
    executor_class = property(lambda self: Tp.Executor)

    def executor(self, *args, **kwargs):
        executor = self.executor_class(*args, **kwargs)
        self.addCleanup(executor.shutdown)
        return executor

    def gate(self):
        gate = Gate()
        self.addCleanup(gate.open)
        return gate

    def blocked_executor(self, **kwargs):
        """An executor whose one worker is at a gate."""
        executor = self.executor(1, **kwargs)
        gate = self.gate()
        executor.submit(gate)
        gate.await_entry()
        return executor, gate

    @contextlib.contextmanager
    def assert_nothing_unread(self):
        gc.collect()
        with self.assertNoLogs("tpool"):
            yield
            gc.collect()

    def assert_script(self, source, output, status=0, before=""):
        self.assertEqual(run_script(source, before), (status, output, ""))
