# SPDX-License-Identifier: LGPL-2.1-or-later
"""Takes the samples of a row, in alternation, and judges them."""

import contextlib
import functools
import math
import statistics
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from .programs import JAVA, Failed, Missing, Options, Programs, Sample, Sampler, file_tree
from .rows import SCRIPT_PEER, Feature, Row

# Long enough for the threads of the pool before to have stopped spinning.
SETTLE_SECONDS = 0.02

# Ten times the size makes each item of a quadratic feature cost ten times as much. Outgrowing
# the caches explains some growth, but not more than this.
LINEAR_GROWTH = 2.0
SCALING_ROUNDS = 3

# The other build, and how much slower than it tpool may be, given the noise.
BASELINE = "baseline"
BASELINE_TARGET = 1 / 1.1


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
    baseline: Programs | None = None  # stands in for all peers
    missing: set[str] = field(default_factory=set)
    deadline: float = math.inf  # of the row under way
    min_rounds: int = 1  # it gets these even after the deadline

    def size(self, n: int) -> int:
        return max(n // 1000, 4) if self.quick else n

    def alternate(self, samplers: Mapping[str, Sampler], rounds: int) -> dict[str, list[Sample]]:
        samples: dict[str, list[Sample]] = {label: [] for label in samplers}
        began = time.monotonic()
        for done in range(1, rounds + 1):
            for label, sampler in samplers.items():
                time.sleep(SETTLE_SECONDS)
                samples[label].append(sampler())
            now = time.monotonic()
            if done >= self.min_rounds and now + (now - began) / done > self.deadline:
                break
        return samples

    def open_sampler(self, stack: contextlib.ExitStack, language: str, pool: str, case: str,
                     options: Options, fresh: bool = False,
                     programs: Programs | None = None) -> Sampler:
        programs = programs or self.programs
        if language != "c":
            programs.script_cases(language)  # raises Missing
            programs.script_command(language, pool)  # so does this
            return functools.partial(programs.measure_script, language, pool, case,
                                     int(options["n"]))
        if fresh and pool not in JAVA:
            programs.command(pool, case, options)  # raises Missing
            return functools.partial(programs.measure_once, pool, case, options)
        return stack.enter_context(programs.warmed_up(pool, case, options))

    def open_peers(self, stack: contextlib.ExitStack, row: Row,
                   options: Options) -> dict[str, Sampler]:
        samplers = {}
        for peer in row.peers:
            try:
                if peer == BASELINE:
                    samplers[peer] = self.open_baseline(stack, row, options)
                else:
                    samplers[peer] = self.open_sampler(stack, row.language, peer, row.case, options,
                                                       row.fresh)
            except Missing as missing:
                self.missing.add(str(missing))
        return samplers

    def open_baseline(self, stack: contextlib.ExitStack, row: Row, options: Options) -> Sampler:
        """An older build may lack what the row uses, which only trying it can tell."""
        try:
            sampler = self.open_sampler(stack, row.language, row.program, row.case, options,
                                        row.fresh, self.baseline)
            sampler()
        except Failed as failure:
            raise Missing(f"{row.name} in the baseline") from failure
        return sampler

    def peers_of(self, row: Row) -> Mapping[str, float | None]:
        if self.baseline:
            return {BASELINE: BASELINE_TARGET}
        if row.language == "c":
            return row.peers
        return {peer: row.peers.get(peer, row.peers.get(SCRIPT_PEER))
                for peer in self.programs.script_cases(row.language)[row.case][1:]}

    def options_of(self, stack: contextlib.ExitStack, row: Row) -> Options:
        options = dict(row.options, n=self.size(row.n))
        if "loops" in options:
            options["loops"] = self.size(int(options["loops"]))
        if row.task_us:
            options["spin"] = round(row.task_us * self.programs.steps_per_microsecond)
        if row.case.endswith("walk"):
            options["folder"] = stack.enter_context(file_tree(self.size(row.n)))
        return options

    def measure_row(self, row: Row) -> list[Entry]:
        """Returns tpool's entry, then those of the peers that are installed."""
        row = replace(row, peers=self.peers_of(row))

        with contextlib.ExitStack() as stack:
            options = self.options_of(stack, row)
            stack.enter_context(row.machine())
            own = self.open_sampler(stack, row.language, row.program, row.case, options, row.fresh)
            samples = self.alternate({"tpool": own} | self.open_peers(stack, row, options),
                                     self.rounds)

        def figure(sample: Sample) -> float:
            per = row.metric.per
            return sample[row.metric.key] / (float(sample.get(per) or options[per]) if per else 1)

        tpool, *others = (
            Entry(pool, list(map(figure, taken)), taken,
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
