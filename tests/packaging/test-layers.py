#!/usr/bin/env python3
# SPDX-License-Identifier: LGPL-2.1-or-later

"""Usage: test-layers.py LIBRARY_FOLDER LAYER...

Checks that the library's includes follow the order of its layers.
"""

import graphlib
import re
import sys
import unittest
from pathlib import Path

FOLDER, LAYERS = Path(sys.argv[1]), sys.argv[2:]
INCLUDE = re.compile(r'^# *include [<"]((?:tpool/|tp-|\.\.).*)[>"]', re.MULTILINE)
GENERATED = re.compile(r'tpool/tp-[a-z-]+\.h')

# Each file, as an include would name it, and the library's files that it includes.
GRAPH = {
    f'tpool/{path.relative_to(FOLDER)}':
        {name for name in INCLUDE.findall(path.read_text(encoding='utf-8'))
         if not GENERATED.fullmatch(name)}
    for path in FOLDER.glob('*/*.[ch]')
}
EDGES = [(name, included) for name in sorted(GRAPH) for included in sorted(GRAPH[name])]


def layer(name):
    return name.split('/')[1]


def is_private(name):
    return name.endswith(('.c', '-private.h'))


class Layers(unittest.TestCase):
    def test_each_folder_is_a_layer(self):
        self.assertEqual(set(map(layer, GRAPH)), set(LAYERS))

    def test_includes_name_their_layer(self):
        self.assertTrue(EDGES)
        self.assertEqual([edge for edge in EDGES if edge[1] not in GRAPH], [])

    def test_no_layer_includes_a_later_one(self):
        self.assertEqual([(name, included) for name, included in EDGES
                          if LAYERS.index(layer(included)) > LAYERS.index(layer(name))], [])

    def test_no_public_header_includes_a_private_one(self):
        self.assertEqual([(name, included) for name, included in EDGES
                          if is_private(included) and not is_private(name)], [])

    def test_includes_have_no_cycle(self):
        try:
            graphlib.TopologicalSorter(GRAPH).prepare()
        except graphlib.CycleError as error:
            self.fail(' -> '.join(error.args[1]))


if __name__ == '__main__':
    unittest.main(argv=sys.argv[:1], verbosity=2)
