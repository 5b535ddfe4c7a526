#!/usr/bin/env python3
# SPDX-License-Identifier: LGPL-2.1-or-later

"""Usage: compare-gir.py RELEASED_GIR CURRENT_GIR

Checks what abidiff cannot see: that no property, signal or other introspected name of the release
is gone, that class structures and enumerations are as they were, and that each new name has a
Since tag.
"""

import re
import sys
import unittest
from xml.etree import ElementTree

CORE = '{http://www.gtk.org/introspection/core/1.0}'
C = '{http://www.gtk.org/introspection/c/1.0}'
GLIB = '{http://www.gtk.org/introspection/glib/1.0}'
KINDS = {GLIB + 'signal'} | {CORE + tag for tag in (
    'bitfield', 'callback', 'class', 'constant', 'constructor', 'enumeration', 'function',
    'function-macro', 'interface', 'member', 'method', 'property', 'record', 'virtual-method')}
UNSTABLE_SOURCE = re.compile(
    r'tpool/(bindings/(?!tp-vala)|tp-(bindings|js|python)\.h|compose/tp-caller\.)')


def is_symbol(node):
    return (node.tag in KINDS and node.find(CORE + 'doc') is not None and not node.get('moved-to')
            and not node.get(GLIB + 'is-gtype-struct-for'))


def is_stable(node):
    return not UNSTABLE_SOURCE.search(node.find(CORE + 'doc').get('filename', ''))


def find_symbols(parent, path=''):
    """Yields each symbol's name, its node, and the name of the type that it belongs to."""
    for node in filter(is_symbol, parent):
        kind = node.tag.partition('}')[2]
        name = node.get(C + 'identifier') or f'{path}{kind} {node.get("name")}'
        yield name, node, path.strip()
        yield from find_symbols(node, name + ' ')


def read(path):
    namespace = ElementTree.parse(path).find(CORE + 'namespace')
    return {name: (node, parent) for name, node, parent in find_symbols(namespace)}


def get_since(node):
    # The scanner leaves the tag of an enumeration's member in its text.
    in_text = re.search(r'Since:?\s+(\d+\.\d+)', node.findtext(CORE + 'doc'))
    return node.get('version') or (in_text and in_text[1])


def read_layouts(path):
    """Gives the fields of each structure as (name, type), with one for each pointer of padding."""
    layouts = {}
    for record in ElementTree.parse(path).iter(CORE + 'record'):
        layout = []
        for field in record.findall(CORE + 'field'):
            kind = field[-1]
            is_pointer = kind.tag == CORE + 'callback' or kind.get('name') == 'gpointer'
            if field.get('name') == 'padding':
                layout += [(None, 'pointer')] * int(kind.get('fixed-size'))
            else:
                layout.append((field.get('name'), 'pointer' if is_pointer else kind.get('name')))
        layouts[record.get('name')] = layout
    return layouts


RELEASED, CURRENT = map(read, sys.argv[1:3])
VERSION = '.'.join(CURRENT['constant VERSION_S'][0].get('value').split('.')[:2])


class Compatibility(unittest.TestCase):
    maxDiff = None

    def test_nothing_is_gone(self):
        self.assertIn('class Executor property nice', RELEASED)
        self.assertEqual([name for name, (node, _) in RELEASED.items()
                          if is_stable(node) and name not in CURRENT], [])

    def test_enumerations_keep_their_values(self):
        self.assertEqual([name for name, (node, _) in RELEASED.items()
                          if node.tag == CORE + 'member' and name in CURRENT
                          and node.get('value') != CURRENT[name][0].get('value')], [])

    def test_structures_grow_only_into_their_padding(self):
        released, current = map(read_layouts, sys.argv[1:3])
        self.assertIn(('run', 'pointer'), released['TaskClass'])
        for record, old in released.items():
            if old:
                new = current[record]
                with self.subTest(record):
                    self.assertEqual([kind for _, kind in new], [kind for _, kind in old])
                    self.assertEqual([was for was, now in zip(old, new) if was[0] and was != now],
                                     [])

    def test_what_is_new_says_since_when(self):
        # The tag of a new type covers its members.
        self.assertEqual([name for name, (node, parent) in CURRENT.items()
                          if name not in RELEASED and (not parent or parent in RELEASED)
                          and is_stable(node) and get_since(node) != VERSION], [])

    def test_what_is_old_keeps_its_tag(self):
        self.assertEqual([name for name in sorted(RELEASED.keys() & CURRENT.keys())
                          if get_since(RELEASED[name][0]) != get_since(CURRENT[name][0])], [])


if __name__ == '__main__':
    unittest.main(argv=sys.argv[:1], verbosity=2)
