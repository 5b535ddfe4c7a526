#!/usr/bin/env python3
# SPDX-License-Identifier: LGPL-2.1-or-later

"""Usage: test-layers.py OBJECT_FOLDER SOURCE...

Checks which of the library's folders call which. It reads the symbols of the compiled objects, so a
function that is declared again cannot hide a dependency.
"""

import re
import subprocess
import sys
import unittest
from pathlib import Path

# From the bottom up. A folder may call those of its own layer, and of the layers below.
LAYERS = [
    ['platform', 'util'],
    ['queue'],
    ['future', 'executor', 'context', 'task'],
    ['batch'],
    ['builtin'],
    ['bindings'],
]
LEVEL = {folder: level for level, layer in enumerate(LAYERS) for folder in layer}

# The only calls upwards: what keeps JavaScript on its thread.
BINDING_HOOK = re.compile(r'tp_(gjs_\w+|js_prepare_callback)')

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

    def test_each_folder_is_in_a_layer(self):
        self.assertEqual(set(HOME.values()), set(LEVEL))

    def test_no_folder_calls_a_higher_layer(self):
        self.assertTrue(CALLS)
        self.assertEqual([f'{source}: {symbol}' for source, symbol in CALLS
                          if LEVEL[HOME[symbol]] > LEVEL[str(source.parent)]
                          and not (BINDING_HOOK.fullmatch(symbol)
                                   and LEVEL[str(source.parent)] > LEVEL['queue'])], [])


if __name__ == '__main__':
    unittest.main(argv=sys.argv[:1], verbosity=2)
