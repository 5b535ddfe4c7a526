# SPDX-License-Identifier: LGPL-2.1-or-later

"""Each benchmark runs, and checks its own results."""

import json
import pathlib
import subprocess
import sys
import unittest

from support import PATIENCE, TestCase

BENCH = pathlib.Path(__file__).parents[1] / "benchmarks" / "python" / "bench.py"


def bench(*arguments):
    return subprocess.check_output([sys.executable, BENCH, *arguments], text=True, timeout=PATIENCE)


class Benchmarks(TestCase):
    def test_all_cases(self):
        cases = dict(line.split() for line in bench("--list").splitlines())
        self.assertIn("submit-result", cases)
        for case, implementations in cases.items():
            for implementation in implementations.split(","):
                with self.subTest(case=case, implementation=implementation):
                    self.assertGreater(json.loads(bench(case, implementation, "50"))["seconds"], 0)


if __name__ == "__main__":
    unittest.main()
