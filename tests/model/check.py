#!/usr/bin/env python3
# SPDX-License-Identifier: LGPL-2.1-or-later

"""Search every state of a model in one configuration with Spin."""

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

EXIT_SKIPPED = 77


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--cc', action='append', help='one word of the C compiler command')
    parser.add_argument('--model', default='pool.pml', metavar='FILE')
    parser.add_argument('--violates', metavar='PROPERTY', help='pass only if this one fails')
    parser.add_argument('macros', nargs='+', metavar='NAME[=VALUE]')
    return parser.parse_args()


def search(spin, model, cc, folder):
    for source in Path(__file__).parent.glob('*.pml'):
        shutil.copy(source, folder)

    subprocess.run([*spin, '-a', model], cwd=folder, check=True)

    # Optimising would take longer than the search does.
    subprocess.run([*cc, '-w', '-DSAFETY', '-DNOREDUCE', '-DMEMLIM=4096', '-o', 'pan', 'pan.c'],
                   cwd=folder, check=True)

    # Threads may stay blocked (-E), since the model judges its own end states.
    return subprocess.run(['./pan', '-E', '-n', '-m100000', '-w22'], cwd=folder,
                          stdout=subprocess.PIPE, text=True, check=True).stdout


def main():
    arguments = parse_arguments()
    if shutil.which('spin') is None:
        print('Skipped: checking the model needs Spin')
        return EXIT_SKIPPED

    spin = ['spin', *(f'-D{macro}' for macro in arguments.macros)]
    with tempfile.TemporaryDirectory() as folder:
        report = search(spin, arguments.model, arguments.cc or ['cc'], folder)
        violation = re.search(r'assertion violated\s+!\((\w+)\)', report)
        if violation and violation[1] != arguments.violates:
            subprocess.run([*spin, '-t', '-p', arguments.model], cwd=folder)

    print(report)
    if arguments.violates:
        return 0 if violation and violation[1] == arguments.violates else 1

    is_exhaustive = not re.search('Search not completed|depth too small', report)
    return 0 if is_exhaustive and 'errors: 0' in report else 1


if __name__ == '__main__':
    sys.exit(main())
