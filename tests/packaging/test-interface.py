#!/usr/bin/env python3
# SPDX-License-Identifier: LGPL-2.1-or-later

"""Usage: test-interface.py LIBRARY SOURCE_ROOT

Checks what the shared library exports, and what its headers let a program see. It finds tpool
through pkg-config.
"""

import ctypes
import os
import re
import shlex
import shutil
import subprocess
import sys
import unittest
from pathlib import Path

LIBRARY, ROOT = sys.argv[1], Path(sys.argv[2])
CC = shlex.split(os.environ.get('CC', 'cc'))
UMBRELLA = '#include <tpool/tpool.h>\n'
TELEPATHY_NAME = re.compile(r'\b(?:TpError|TP_ERROR\w*|tp_(?:error|debug)_\w+|TP_MAJOR_VERSION)\b')


def output(*command):
    return subprocess.check_output(command, text=True, env={**os.environ, 'LC_ALL': 'C'})


def compile_text(compiler, text, *flags):
    cflags = shlex.split(output('pkg-config', '--cflags', 'tpool-1.0'))
    return subprocess.run([*compiler, *cflags, *flags, '-'], input=text, text=True,
                          capture_output=True)


def preprocess(*flags):
    result = compile_text(CC, UMBRELLA, '-xc', '-E', '-P', *flags)
    result.check_returncode()
    return result.stdout


def exported():
    lines = output('nm', '--dynamic', '--defined-only', '--portability', LIBRARY).splitlines()
    return {line.split()[0] for line in lines}


class Library(unittest.TestCase):
    def test_exports_what_the_headers_declare_and_no_more(self):
        declared = set(re.findall(r'\bextern\b[^;{}(]*\b(tp_\w+) *\(', preprocess()))
        self.assertIn('tp_executor_new', declared)
        self.assertEqual(exported(), declared)

    def test_every_public_function_is_declared_for_export(self):
        # The inline functions are those of G_DECLARE_*_TYPE, whose names start otherwise.
        self.assertEqual(set(re.findall(r'\b(tp_\w+) *\(', preprocess())) - exported(), set())

    def test_leaves_the_names_of_telepathy_glib_alone(self):
        self.assertEqual(TELEPATHY_NAME.findall(preprocess('-dD')), [])

    def test_tells_its_version(self):
        library = ctypes.CDLL(os.path.abspath(LIBRARY))
        parts = [library[f'tp_get_{part}_version']() for part in ('major', 'minor', 'micro')]
        self.assertEqual('.'.join(map(str, parts)),
                         output('pkg-config', '--modversion', 'tpool-1.0').strip())

    def test_has_a_soname(self):
        self.assertRegex(output('readelf', '--dynamic', LIBRARY),
                         r'\(SONAME\).*\[libtpool-1\.0\.so\.\d+\]')


class Headers(unittest.TestCase):
    def assert_compiles(self, compiler, text, *flags):
        result = compile_text(compiler, UMBRELLA + text, '-fsyntax-only', '-Wall', '-Wextra',
                              '-Werror', *flags)
        self.assertEqual(result.returncode, 0, result.stderr)

    def test_compile_as_strict_c11(self):
        self.assert_compiles(CC, '', '-xc', '-std=c11', '-pedantic')

    @unittest.skipUnless(shutil.which('c++'), 'there is no C++ compiler')
    def test_compile_as_cxx_with_c_linkage(self):
        # Declaring a function again with another linkage is an error.
        again = ''.join(f'extern "C" decltype ({name}) {name};\n' for name in exported())
        self.assert_compiles(['c++'], again, '-xc++', '-std=c++11')

    def test_tell_their_version(self):
        major, minor, micro = output('pkg-config', '--modversion', 'tpool-1.0').strip().split('.')
        self.assert_compiles(CC, f'''
            _Static_assert (TPOOL_CHECK_VERSION ({major}, {minor}, {micro}), "this one");
            _Static_assert (TPOOL_CHECK_VERSION ({major} - 1, 99, 99), "an earlier one");
            _Static_assert (!TPOOL_CHECK_VERSION ({major}, {minor}, {micro} + 1), "a later one");
            _Static_assert (!TPOOL_CHECK_VERSION ({major}, {minor} + 1, 0), "a later one");
        ''', '-xc')

    def test_refuse_direct_inclusion(self):
        headers = [str(path.relative_to(ROOT)) for path in ROOT.glob('tpool/tp-*.h')
                   if not path.name.endswith('-private.h')]
        umbrella = (ROOT / 'tpool/tpool.h').read_text(encoding='utf-8')
        for header in [*headers, 'tpool/tp-version.h', 'tpool/tp-enum-types.h']:
            with self.subTest(header):
                self.assertTrue(f'<{header}>' in umbrella, 'tpool.h leaves it out')
                result = compile_text(CC, f'#include <{header}>\n', '-xc', '-E')
                self.assertNotEqual(result.returncode, 0)
                self.assertIn('Only <tpool/tpool.h>', result.stderr)


if __name__ == '__main__':
    unittest.main(argv=sys.argv[:1], verbosity=2)
