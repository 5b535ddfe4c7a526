# SPDX-License-Identifier: LGPL-2.1-or-later

"""Tp.Executor as a concurrent.futures executor that understands the main loop."""

from gi.overrides import override

from ._tp import Plain, methods, task
from ._tp.current import current
from ._tp.errors import DeadlockError, ForkedError, RejectedError
from ._tp.executor import Executor, TaskGroup
from ._tp.future import Future as PyFuture
from ._tp.process import ProcessExecutor
from ._tp.stream import Stream

__all__ = ["DeadlockError", "Executor", "ForkedError", "Future", "ProcessExecutor", "PyFuture",
           "RejectedError", "Stream", "TaskGroup", "current"]

# PyGObject looks this up for each callback. Unless it is exported, that takes Python code, in which
# Ctrl-C would be lost.
Future = Plain.Future

methods.patch()
task.patch()
for _class in Executor, TaskGroup:
    _class.__module__ = __name__  # override() exports it from there.
    override(_class)

# Tracebacks and repr() are to show the names that programs use.
for _public in DeadlockError, ForkedError, ProcessExecutor, RejectedError, Stream:
    _public.__module__ = "gi.repository.Tp"
