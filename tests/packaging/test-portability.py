#!/usr/bin/env python3
# SPDX-License-Identifier: LGPL-2.1-or-later

"""Usage: test-portability.py LIBRARY_FOLDER

Checks that the library needs only GLib and C11, apart from what platform/ has behind a check.
"""

import re
import sys
import unittest
from pathlib import Path

FOLDER = Path(sys.argv[1])
SOURCES = sorted(FOLDER.rglob('*.[ch]'))
INCLUDE = re.compile(r'^# *include <(.*)>', re.MULTILINE)
PORTABLE_HEADER = re.compile(
    r'tpool/.*|(glib|glib-object|gmodule|gio/gio|glib/gstdio)\.h'
    r'|(errno|limits|math|std(align|arg|atomic|bool|def|int|io|lib)|string|time)\.h')
EXTENSION = re.compile(r'\b(?:__builtin_\w+|__asm__|__attribute__|__thread|__typeof__)\b')
CONDITION = re.compile(r'# *(?:el)?if(?:def)? .*\b(HAVE_|TP_ENABLE_|__GNUC__)')


def unguarded_code(path):
    """Gives the lines that are compiled when every feature check fails."""
    is_guarded = []
    lines = []
    for line in path.read_text(encoding='utf-8').splitlines():
        if re.match(r'# *(endif|else|elif)', line):
            is_guarded.pop()
        if re.match(r'# *(if|else|elif)', line):
            is_guarded.append(bool(CONDITION.match(line)))
        elif not any(is_guarded):
            lines.append(line)
    return '\n'.join(lines)


def find_needs(text):
    headers = [name for name in INCLUDE.findall(text) if not PORTABLE_HEADER.fullmatch(name)]
    return headers + EXTENSION.findall(text)


class Portability(unittest.TestCase):
    maxDiff = None

    def test_every_extra_is_behind_a_check(self):
        self.assertTrue(SOURCES)
        self.assertEqual([(path.name, need) for path in SOURCES
                          for need in find_needs(unguarded_code(path))], [])

    def test_every_extra_is_in_platform(self):
        # The export macro has to be in a public header.
        self.assertEqual([(path.name, need) for path in SOURCES
                          if path.parent.name != 'platform' and path.name != 'tp-types.h'
                          for need in find_needs(path.read_text(encoding='utf-8'))], [])


if __name__ == '__main__':
    unittest.main(argv=sys.argv[:1], verbosity=2)
