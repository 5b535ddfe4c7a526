# SPDX-License-Identifier: LGPL-2.1-or-later

"""The type stubs: they match the module, the manual passes, and mistakes do not."""

import ast
import pathlib
import re
import shutil
import subprocess
import sys
import tempfile
import textwrap
import unittest

from support import TestCase, Tp

ROOT = pathlib.Path(__file__).parents[2]
BLOCK = re.compile(r"^( *)```python\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)

# Each line with a comment is to give a message that has the comment's words.
USES = """
from datetime import timedelta
from gi.repository import Tp

def half(n: int) -> float: ...
def words() -> list[str]: ...
def show(text: str) -> None: ...

async def main() -> None:
    async with Tp.ProcessExecutor(2, queue_capacity=4) as pool:
        reveal_type(await pool.submit(half, 1))  # "builtins.float"
        reveal_type(pool.run(half, 1, delay=timedelta(1)).result())  # "builtins.float"
        reveal_type(Tp.TaskGroup(pool).map(half, [1]))  # Iterator[builtins.float]
        async for word in pool.stream(words):
            reveal_type(word)  # "builtins.str"
        reveal_type(pool.get_state())  # RunState
        reveal_type(pool.close(timedelta(1)))  # builtins.list[gi.repository.Tp.Task]
        pool.submit(half, "one")  # incompatible type "str"
        pool.run(half, 1, on_result=show)  # error
        pool.close(0.5)  # incompatible type "float"
    Tp.Executor(queue_size=1)  # Unexpected keyword argument
    Tp.current().report_progress("half")  # incompatible type "str"
"""


def check(sources):
    """Returns mypy's messages as (file, line, text)."""
    with tempfile.TemporaryDirectory() as folder:
        for name, source in sources.items():
            pathlib.Path(folder, name).write_text(source)
        output = subprocess.run(
            ["mypy", "--config-file=", "--cache-dir=/dev/null", "--check-untyped-defs",
             "--no-error-summary", *sources],
            cwd=folder, stdout=subprocess.PIPE, text=True).stdout

    messages = [re.match(r"(.*?):(\d+): (.*)|", line).groups(line) for line in output.splitlines()]
    return [message for message in messages if "defined here" not in message[2]]


class Stubs(TestCase):
    maxDiff = None

    def test_every_name_is_in_the_module(self):
        [path] = [path for folder in sys.path
                  if (path := pathlib.Path(folder, "gi-stubs/repository/Tp.pyi")).exists()]

        def compare(body, owner):
            for node in body:
                if isinstance(node, (ast.FunctionDef, ast.ClassDef)) and node.name[0] != "_":
                    self.assertTrue(hasattr(owner, node.name), f"{owner}: {node.name}")
                    if isinstance(node, ast.ClassDef):
                        compare(node.body, getattr(owner, node.name))

        compare(ast.parse(path.read_text()).body, Tp)

    @unittest.skipIf(shutil.which("mypy") is None, "mypy is not installed")
    def test_the_manual_passes_and_mistakes_do_not(self):
        sources = {"uses.py": USES}
        for page in ROOT / "README.md", *ROOT.glob("introspection/docs/*.md"):
            for i, block in enumerate(BLOCK.finditer(page.read_text())):
                sources[f"{page.stem.replace('-', '_')}_{i}.py"] = textwrap.dedent(block[2])
        self.assertGreater(len(sources), 5)

        messages = check(sources)
        self.assertEqual([message for message in messages if message[0] != "uses.py"], [])
        for number, line in enumerate(USES.splitlines(), 1):
            said = "".join(text for _, at, text in messages if at == str(number))
            if "# " in line:
                self.assertIn(line.partition("# ")[2], said, line)
            elif not line.startswith("def "):
                self.assertEqual(said, "", line)


if __name__ == "__main__":
    unittest.main()
