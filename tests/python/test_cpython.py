# SPDX-License-Identifier: LGPL-2.1-or-later

"""CPython's own tests of its two executors, with Tp's classes in their place.

Most of their time is spent asleep, so each class of tests runs in a process of its own, several at
once. Give the names of classes or tests to run only those. The classes for the start method
forkserver repeat those for spawn, and run only with --all.
"""

import concurrent.futures as cf
import importlib
import os
import pkgutil
import re
import subprocess
import sys
import unittest

from support import Tp

MODULE = "test.test_concurrent_futures"

# A pattern for CLASS.TEST, and why it does not apply.
NOT_APPLICABLE = {
    r"^FutureTests": "it tests the standard Future, without an executor",
    r"^ProcessPoolFork(?!server)": "the start method fork is replaced by spawn",
    r"\.test_submit_after_interpreter_shutdown": "the error is a subclass of RuntimeError",
    r"Thread.*\.test_thread_names_default": "the default thread name is the executor's",
    r"Thread.*\.test_idle_thread_reuse": "it races with the worker's return to the queue",
    r"\.test_hang_global_shutdown_lock": "it is about a lock of the standard implementation",
    r"Process.*\.test_killed_child": "a crash fails one call, and not the executor",
    r"Process.*\.test_(processes_terminate|saturation)":
        "it counts processes as soon as submit() returns, and here the workers start them",
    r"Process.*\.test_(del_shutdown|shutdown_no_wait|shutdown_deadlock_pickle)":
        "it uses the manager thread of the standard implementation",
}


def run_script_with_tp(plain):
    """Some tests run a script that imports an executor from concurrent.futures by its name."""
    def substitute(match):
        return f"{match[1]} = Tp.{'ProcessExecutor' if 'Process' in match[1] else 'Executor'}"

    def run(option, source, **kwargs):
        source = re.sub(r"from concurrent\.futures import (\w+)", substitute, source)
        prelude = 'import gi; gi.require_version("Tp", "1.0"); from gi.repository import Tp\n'
        return plain(option, prelude + source, __isolated=False, __cleanenv=False,
                     PYTHONPATH=os.environ.get("PYTHONPATH", ""), **kwargs)

    return run


def load_classes():
    cf.ThreadPoolExecutor, cf.ProcessPoolExecutor = Tp.Executor, Tp.ProcessExecutor
    try:
        modules = [importlib.import_module(MODULE)]
    except ImportError:
        print("Skipped: Python's test suite is not installed")
        sys.exit(77)

    # From Python 3.11.5 it is a package.
    for found in pkgutil.iter_modules(getattr(modules[0], "__path__", ())):
        modules.append(importlib.import_module(f"{MODULE}.{found.name}"))
    for module in modules:
        if hasattr(module, "assert_python_ok"):
            module.assert_python_ok = run_script_with_tp(module.assert_python_ok)

    return {name: value for module in modules for name, value in vars(module).items()
            if isinstance(value, type) and issubclass(value, unittest.TestCase)}


def applies(name):
    return not any(re.search(pattern, name) for pattern in NOT_APPLICABLE)


def list_tests(classes):
    return [f"{name}.{test}" for name, cls in classes.items()
            for test in unittest.defaultTestLoader.getTestCaseNames(cls)]


def run_here(classes, wanted):
    tests = [name.split(".") for name in list_tests(classes)
             if applies(name) and (name in wanted or name.split(".")[0] in wanted)]
    suite = unittest.TestSuite(classes[name](test) for name, test in tests)
    return unittest.TextTestRunner().run(suite).wasSuccessful()


def run_apart(classes, wants_all):
    def run(name):
        return subprocess.run([sys.executable, __file__, name], stdout=subprocess.PIPE,
                              stderr=subprocess.STDOUT, text=True)

    tests = [name for name in list_tests(classes) if wants_all or "Forkserver" not in name]
    applicable = list(filter(applies, tests))
    with Tp.Executor(4) as executor:
        failures = [ran for ran in executor.map(run, {name.split(".")[0] for name in applicable})
                    if ran.returncode != 0]

    for failure in failures:
        print(failure.stdout)
    print(f"{len(applicable)} of {len(tests)} tests apply; {len(failures)} classes failed")
    return applicable and not failures


if __name__ == "__main__":
    found = load_classes()
    if sys.argv[1:] in ([], ["--all"]):
        sys.exit(not run_apart(found, wants_all=bool(sys.argv[1:])))
    sys.exit(not run_here(found, sys.argv[1:]))
