# SPDX-License-Identifier: LGPL-2.1-or-later
"""Takes the samples of a row, in alternation, and judges them."""

import contextlib
import functools
import statistics
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from .programs import Missing, Options, Programs, Sample, Sampler
from .rows import SCRIPT_PEER, Feature, Row

# Long enough for the threads of the pool before to have stopped spinning.
SETTLE_SECONDS = 0.02

# Ten times the size makes each item of a quadratic feature cost ten times as much. Outgrowing
# the caches explains some growth, but not more than this.
LINEAR_GROWTH = 2.0
SCALING_ROUNDS = 3


@dataclass
class Entry:
    """One pool in one row, or one size of a feature."""

    label: str
    values: list[float]
    samples: list[Sample]
    ratio: float | None = None
    target: float | None = None
    verdict: str = ""

    @property
    def median(self) -> float:
        return statistics.median(self.values)

    def median_of(self, key: str) -> float:
        return statistics.median(sample.get(key, 0) for sample in self.samples)


def judge(peer: Entry, tpool: Entry) -> None:
    if tpool.median > 0:
        peer.ratio = peer.median / tpool.median
    if peer.target is None:
        return
    if peer.median >= peer.target * tpool.median:
        peer.verdict = "met"
    elif peer.target == 1 and tpool.median <= max(peer.values):
        peer.verdict = "level"
    else:
        peer.verdict = "missed"


@dataclass
class Session:
    programs: Programs
    rounds: int
    quick: bool
    missing: set[str] = field(default_factory=set)

    def size(self, n: int) -> int:
        return max(n // 1000, 4) if self.quick else n

    def alternate(self, samplers: Mapping[str, Sampler], rounds: int) -> dict[str, list[Sample]]:
        samples: dict[str, list[Sample]] = {label: [] for label in samplers}
        for _ in range(rounds):
            for label, sampler in samplers.items():
                time.sleep(SETTLE_SECONDS)
                samples[label].append(sampler())
        return samples

    def open_sampler(self, stack: contextlib.ExitStack, language: str, pool: str, case: str,
                     options: Options, fresh: bool = False) -> Sampler:
        programs = self.programs
        if language != "c":
            return functools.partial(programs.measure_script, language, pool, case,
                                     int(options["n"]))
        if fresh:
            return functools.partial(programs.measure_once, pool, case, options)
        return stack.enter_context(programs.warmed_up(pool, case, options))

    def options_of(self, row: Row) -> Options:
        options = dict(row.options, n=self.size(row.n))
        if "loops" in options:
            options["loops"] = self.size(int(options["loops"]))
        if row.task_us:
            options["spin"] = round(row.task_us * self.programs.steps_per_microsecond)
        return options

    def measure_row(self, row: Row) -> list[Entry]:
        """Returns tpool's entry, then those of the peers that are installed."""
        if row.language != "c":
            peers = self.programs.script_cases(row.language)[row.case][1:]
            row = replace(row, peers=dict.fromkeys(peers, row.peers.get(SCRIPT_PEER)))
        options = self.options_of(row)

        with row.machine(), contextlib.ExitStack() as stack:
            samplers = {}
            for pool in ["tpool", *row.peers]:
                try:
                    samplers[pool] = self.open_sampler(stack, row.language, pool, row.case,
                                                       options, row.fresh)
                except Missing:
                    self.missing.add(pool)
            samples = self.alternate(samplers, self.rounds)

        divisor = int(options[row.metric.per]) if row.metric.per else 1
        tpool, *others = (
            Entry(pool, [sample[row.metric.key] / divisor for sample in taken], taken,
                  target=row.peers.get(pool, row.limit))
            for pool, taken in samples.items())
        if row.limit is not None:
            tpool.verdict = "met" if tpool.median <= row.limit else "missed"
        for peer in others:
            judge(peer, tpool)
        return [tpool, *others]

    def measure_feature(self, feature: Feature) -> list[Entry]:
        """Returns an entry for each size. The last one has the growth as its ratio."""
        sizes = (4, 8, 80) if self.quick else feature.sizes
        with contextlib.ExitStack() as stack:
            samplers = {
                str(n): self.open_sampler(stack, feature.language, feature.program, feature.case,
                                          {"n": n})
                for n in sizes}
            samples = self.alternate(samplers, min(self.rounds, SCALING_ROUNDS))

        small, large, largest = (Entry(n, [sample["seconds"] / int(n) for sample in taken], taken)
                                 for n, taken in samples.items())
        largest.ratio = largest.median / large.median
        largest.target = LINEAR_GROWTH
        largest.verdict = "met" if largest.ratio <= LINEAR_GROWTH else "missed"
        return [small, large, largest]
