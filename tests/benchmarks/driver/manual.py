# SPDX-License-Identifier: LGPL-2.1-or-later
"""Rewrites the measured parts of the manual's performance page."""

import re
from collections.abc import Iterator

from .measure import Entry
from .rows import Row
from .tables import line, quantity, times

Results = list[tuple[Row, list[Entry]]]

# Nearer than this to a peer, two runs disagree about which is ahead.
LOST_BELOW = 0.95


def figure(row: Row, entry: Entry) -> str:
    text = quantity(entry.median, row.metric.unit)
    if entry.verdict == "missed":
        return f"**{text}** (≤ {quantity(entry.target or 0, row.metric.unit)})"
    return text


def ratio(peer: Entry) -> str:
    text = f"{peer.label} {times(peer.ratio)}"
    return f"**{text}** ({peer.target:.3g})" if peer.verdict == "missed" else text


def headline_table(results: Results) -> Iterator[str]:
    yield line("Work", "Row", "tpool", "Beside")
    yield line(*["---"] * 4)
    for row, (own, *peers) in results:
        if row.headline:
            yield line(row.headline, f"`{row.name}`", figure(row, own),
                       ", ".join(map(ratio, peers)))


def is_lost(peer: Entry) -> bool:
    if peer.ratio is None:
        return False
    return peer.ratio < LOST_BELOW or (peer.verdict == "missed" and peer.target != 1)


def lost_table(results: Results) -> Iterator[str]:
    yield line("Row", "tpool", "Beside")
    yield line(*["---"] * 3)
    for row, (own, *peers) in results:
        lost = list(filter(is_lost, peers))
        if not row.headline and (lost or own.verdict == "missed"):
            yield line(f"`{row.name}`", figure(row, own), ", ".join(map(ratio, lost)))


def conditions(results: Results, machine: str) -> Iterator[str]:
    rounds = [len(entries[0].values) for _, entries in results]
    span = f"{min(rounds)} to {max(rounds)}" if min(rounds) < max(rounds) else str(rounds[0])
    yield f"Measured on {machine}: {len(results)} rows, with {span} rounds each."


def update(page: str, results: Results, machine: str) -> str:
    """Replaces what is between each `<!-- measured: NAME -->` and the next `<!-- end -->`."""
    parts = {"headlines": headline_table(results), "lost": lost_table(results),
             "conditions": conditions(results, machine)}
    return re.sub(r"(<!-- measured: (\w+) -->\n).*?(<!-- end -->)",
                  lambda found: "\n".join([found[1], *parts[found[2]], "", found[3]]),
                  page, flags=re.DOTALL)
