#!/usr/bin/env python3
# SPDX-License-Identifier: LGPL-2.1-or-later

"""Usage: join-modules.py OUTPUT TEMPLATE MODULE...

Joins ES modules into one program, which takes the place of @MODULES@ in the template. Their imports
and exports are left out, so each must come after those that it imports, and no two may define the
same name. In a C header, the program becomes a string literal.
"""

import re
import sys
from collections import Counter
from pathlib import Path

LEFT_OUT = re.compile(r'^(// SPDX.*\n|import [^;]*;\n|export default .*\n|export )', re.MULTILINE)
DEFINITION = re.compile(r'^(?:const|let|class|(?:async )?function\*?) (\w+)', re.MULTILINE)
HOST_IMPORT = re.compile(r"^import \w+ from '[^.].*\n", re.MULTILINE)


def to_c_string(text: str) -> str:
    # A plain '?' could start a trigraph.
    return '"' + re.sub(r'[\\"?]', r'\\\g<0>', text).replace('\n', '\\n') + '"'


def main(output: str, template: str, *modules: str) -> None:
    sources = '\n'.join(Path(module).read_text(encoding='utf-8') for module in modules)
    program = re.sub(r'\n{3,}', '\n\n', LEFT_OUT.sub('', sources)).strip()

    clashes = [name for name, count in Counter(DEFINITION.findall(program)).items() if count > 1]
    if clashes:
        sys.exit(f'Defined in more than one module: {", ".join(clashes)}')

    if output.endswith('.h'):
        program = to_c_string(''.join(sorted(set(HOST_IMPORT.findall(sources)))) + program)

    text = Path(template).read_text(encoding='utf-8')
    Path(output).write_text(text.replace('@MODULES@', program), encoding='utf-8')


if __name__ == '__main__':
    main(*sys.argv[1:])
