#!/usr/bin/env python3
# SPDX-License-Identifier: LGPL-2.1-or-later

"""Usage: test-layers.py OBJECT_FOLDER SOURCE...

Checks which of the library's folders call which. It reads the symbols of the compiled objects, so a
function that is declared again cannot hide a dependency.
"""

import subprocess
import sys
import unittest
from collections import defaultdict
from pathlib import Path

# From the bottom up. A folder may call those before it.
FOLDERS = ['platform', 'util', 'queue', 'context', 'future', 'executor', 'task', 'batch', 'builtin',
           'bindings']

# All the calls the other way: for a file, the later folders that it uses.
UPWARD = {
    # A thread's fork deferrals are part of its record.
    'platform/tp-fork.c': {'util'},

    # An asynchronous call waits for a future. A mailbox is a pool's, and a loop polls its pools.
    'context/tp-async.c': {'future', 'bindings'},
    'context/tp-mailbox.c': {'executor'},
    'context/tp-delivery-source.c': {'executor'},

    # A future knows its pool, and leaves that one's queue when it is cancelled.
    'future/tp-future.c': {'executor'},
    'future/tp-future-result.c': {'executor'},
    'future/tp-future-states.c': {'executor', 'bindings'},
    'future/tp-future-wait.c': {'executor', 'task', 'bindings'},

    # The wait-for graph goes through pools and groups.
    'future/tp-wait-graph.c': {'executor', 'task'},
    'future/tp-wait-lending.c': {'executor', 'task'},
    'future/tp-wait-search.c': {'executor', 'task'},

    # An executor shows its jobs as tasks, and asks whether one needs the calling thread.
    'executor/tp-describe.c': {'task'},
    'executor/tp-executor.c': {'task', 'bindings'},
    'executor/tp-executor-reject.c': {'task'},
    'executor/tp-executor-submit.c': {'task', 'bindings'},
    'executor/tp-pool-jobs.c': {'task'},
    'executor/tp-shutdown.c': {'task'},

    # Here, and above, `bindings` is called by whatever would hand JavaScript to another thread.
    'executor/tp-executor-hooks.c': {'bindings'},
    'task/tp-chain.c': {'bindings'},
    'task/tp-task.c': {'bindings'},
    'batch/tp-parallel.c': {'bindings'},
}

OBJECTS = Path(sys.argv[1])
SOURCES = [Path(*Path(name).parts[-2:]) for name in sys.argv[2:]]


def read_symbols(source, option):
    path = OBJECTS / f'{source.parent}_{source.name}.o'
    lines = subprocess.check_output(['nm', '--extern-only', '--portability', option, path],
                                    text=True).splitlines()
    return [line.split()[0] for line in lines if line.startswith('tp_')]


HOME = {symbol: str(source.parent) for source in SOURCES
        for symbol in read_symbols(source, '--defined-only')}
CALLS = [(source, symbol) for source in SOURCES
         for symbol in read_symbols(source, '--undefined-only') if symbol in HOME]


class Layers(unittest.TestCase):
    maxDiff = None

    def test_each_folder_is_listed(self):
        self.assertEqual(set(HOME.values()), set(FOLDERS))

    def test_the_calls_to_later_folders_are_those_that_are_stated(self):
        upward = defaultdict(set)
        for source, symbol in CALLS:
            if FOLDERS.index(HOME[symbol]) > FOLDERS.index(str(source.parent)):
                upward[str(source)].add(HOME[symbol])

        self.assertEqual(dict(upward), UPWARD)


if __name__ == '__main__':
    unittest.main(argv=sys.argv[:1], verbosity=2)
