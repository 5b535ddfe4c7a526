#!/usr/bin/env python3
# SPDX-License-Identifier: LGPL-2.1-or-later

"""Usage: run-blocks.py LANGUAGE PAGE...

Compiles and runs the pages' code blocks of one language, each in a folder of its own. A block that
starts with the comment `file: NAME` is only written there, for the page's later blocks. A page can
also be a C file, whose reference comments hold the blocks.

tpool is found as any program finds it, through the environment. That may also set CC, VAPIDIR,
and PYTHON for an interpreter that has PyGObject.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

SKIP = 77
TIMEOUT = 120
BLOCK = re.compile(r'^( *)```(\w*)\n(.*?)^\1```$', re.MULTILINE | re.DOTALL)
COMMENT_MARGIN = re.compile(r'^ *\*( |$)', re.MULTILINE)
FILE_COMMENT = re.compile(r'(?://|#|/\*) *file: *(\S+)')


def recipe(language):
    """Returns the name of a block's file, and the commands that build and run it."""
    if language == 'c':
        query = ['pkg-config', '--cflags', '--libs', 'tpool-1.0']
        flags = subprocess.check_output(query, text=True)
        build = f'{os.environ.get("CC", "cc")} -std=c11 -Wall -Werror block.c -o block {flags}'
        return 'block.c', [shlex.split(build), ['./block']]
    if language == 'vala':
        build = ['valac', '--fatal-warnings', '-X', '-w', '--pkg=tpool-1.0', 'block.vala']
        if 'VAPIDIR' in os.environ:
            # Only an installed vapi has the .deps file that brings in GIO.
            build += ['--vapidir', os.environ['VAPIDIR'], '--pkg=gio-2.0']
        return 'block.vala', [build, ['./block']]
    if language == 'python':
        return 'block.py', [[os.environ.get('PYTHON', ''), 'block.py']]
    if language == 'js':
        return 'block.js', [['gjs', '-m', 'block.js']]
    if language == 'json':
        return 'block.json', [[sys.executable, '-m', 'json.tool', 'block.json']]
    sys.exit(f'Unknown language: {language}')


def succeeds(files, commands):
    with tempfile.TemporaryDirectory() as folder:
        for name, text in files.items():
            Path(folder, name).write_text(text, encoding='utf-8')
        return all(subprocess.run(command, cwd=folder, timeout=TIMEOUT).returncode == 0
                   for command in commands)


def main(language, *pages):
    name, commands = recipe(language)
    if shutil.which(commands[0][0]) is None:
        print(f'Skipped: there is nothing to run {language} with')
        return SKIP

    os.environ['G_DEBUG'] = 'fatal-warnings'
    results = []
    for page in map(Path, pages):
        text = page.read_text(encoding='utf-8')
        if page.suffix == '.c':
            text = COMMENT_MARGIN.sub('', text)
        files = {}
        for block in BLOCK.finditer(text):
            code = textwrap.dedent(block[3])
            if comment := FILE_COMMENT.match(code):
                files[comment[1]] = code
            elif block[2] == language:
                line = text.count('\n', 0, block.start()) + 1
                print(f'--- {page.name}:{line}', flush=True)
                results.append(succeeds({**files, name: code}, commands))
                print('ok' if results[-1] else f'FAILED: {page.name}:{line}', flush=True)

    if not results:
        sys.exit(f'No block is marked {language}')
    return 0 if all(results) else 1


if __name__ == '__main__':
    sys.exit(main(*sys.argv[1:]))
