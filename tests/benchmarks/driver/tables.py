# SPDX-License-Identifier: LGPL-2.1-or-later
"""The results as Markdown."""

import os
import platform
import subprocess
from collections.abc import Iterator
from pathlib import Path

from .measure import LINEAR_GROWTH, Entry
from .rows import Feature, Row

PREFIXES = {
    "s": [(1.0, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns")],
    "B": [(1e9, "GB"), (1e6, "MB"), (1e3, "kB"), (1.0, "B")],
    "%": [(0.01, "%")],
    "": [(1.0, "")],
}
VERDICTS = {"met": "met", "level": "level", "missed": "**missed**", "": ""}


def digits(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:.3g}"


def scale_for(value: float, unit: str) -> tuple[float, str]:
    return next((prefix for prefix in PREFIXES[unit] if value >= prefix[0]), PREFIXES[unit][-1])


def quantity(value: float, unit: str) -> str:
    factor, name = scale_for(value, unit)
    return f"{digits(value / factor)} {name}".strip()


def with_spread(entry: Entry, unit: str) -> str:
    factor, _ = scale_for(entry.median, unit)
    low, high = (digits(value / factor) for value in (min(entry.values), max(entry.values)))
    return f"{quantity(entry.median, unit)} ({low}–{high})"


def times(ratio: float | None) -> str:
    if ratio is None:
        return ""
    return f"{ratio:.{2 if ratio < 10 else 1 if ratio < 100 else 0}f}×"


def line(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def heading(legend: str, *titles: str) -> str:
    return f"\n{legend}\n\n{line(*titles)}\n{line(*['---'] * len(titles))}"


ROW_HEADING = heading(
    "The figure is the median (least–most), per task or per loop unless it is a stall, a count\n"
    "or a share. The ratio is the peer's figure over tpool's: above 1, tpool is ahead. \"Level\"\n"
    "means behind, but within the peer's own spread. Wall and CPU time are those of one round;\n"
    "for Python and GJS the CPU time includes the interpreter's start.",
    "Row", "Pool", "Figure", "Wall", "CPU", "Peak memory", "Ratio", "Target", "Verdict")

FEATURE_HEADING = heading(
    "Time per item at three sizes. Growth is that of the last step, to ten times the size; up\n"
    f"to {LINEAR_GROWTH:g}× counts as linear, and a quadratic feature would show 10×.",
    "Feature", "Sizes", "Small", "Large", "Ten times that", "Peak memory", "Growth", "Linear")


def row_lines(row: Row, entries: list[Entry]) -> Iterator[str]:
    for entry in entries:
        is_tpool = entry is entries[0]
        target = ""
        if entry.target is not None:
            target = (f"≤ {quantity(entry.target, row.metric.unit)}" if is_tpool
                      else f"≥ {entry.target:.3g}×")
        dropped = entry.median_of("dropped")
        yield line(row.name if is_tpool else "",
                   entry.label + (f" (dropped {dropped:,.0f})" if dropped else ""),
                   with_spread(entry, row.metric.unit),
                   quantity(entry.median_of("seconds"), "s"),
                   quantity(entry.median_of("cpu"), "s"),
                   quantity(entry.median_of("peak"), "B"),
                   times(entry.ratio), target, VERDICTS[entry.verdict])


def feature_line(feature: Feature, entries: list[Entry]) -> str:
    largest = entries[-1]
    return line(feature.name, " / ".join(f"{int(entry.label):,}" for entry in entries),
                *(with_spread(entry, "s") for entry in entries),
                quantity(largest.median_of("peak"), "B"), times(largest.ratio),
                VERDICTS[largest.verdict])


def describe_machine() -> str:
    cpuinfo = Path("/proc/cpuinfo").read_text()
    model = cpuinfo.partition("model name")[2].partition("\n")[0].strip("\t :")
    glib = subprocess.check_output(["pkg-config", "--modversion", "glib-2.0"], text=True).strip()
    return f"{model or platform.machine()}, {len(os.sched_getaffinity(0))} cores, GLib {glib}"
