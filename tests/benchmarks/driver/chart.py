# SPDX-License-Identifier: LGPL-2.1-or-later
"""The headline ratios as an SVG bar chart."""

import math
from collections.abc import Iterator
from html import escape

from .measure import Entry
from .rows import Row
from .tables import times

WIDTH, TOP, BOTTOM = 960, 84, 16
PEER_RIGHT, PLOT_LEFT, PLOT_RIGHT = 490, 550, 900
PITCH, BAR, GROUP_GAP = 20, 14, 10
AHEAD, BEHIND, INK, FAINT, GRID = "#1c71d8", "#e66100", "#241f31", "#5e5c64", "#deddda"


def text(x: float, y: float, words: str, anchor: str = "start", fill: str = INK,
         style: str = "") -> str:
    return (f'<text x="{x:.1f}" y="{y}" text-anchor="{anchor}" fill="{fill}" {style}>'
            f"{escape(words)}</text>")


def rect(x: float, y: float, width: float, height: float, fill: str) -> str:
    return f'<rect x="{x:.1f}" y="{y}" width="{width:.1f}" height="{height}" fill="{fill}"/>'


def draw(results: list[tuple[Row, list[Entry]]], machine: str) -> str:
    groups = [(row.headline, bars) for row, entries in results
              if row.headline and (bars := [(e.label, e.ratio) for e in entries if e.ratio])]
    powers = [math.log2(ratio) for _, bars in groups for _, ratio in bars]
    low, high = math.floor(min([-1, *powers])), math.ceil(max([1, *powers]))
    height = TOP + PITCH * len(powers) + GROUP_GAP * len(groups) + BOTTOM

    # On a logarithmic axis, a loss by some factor is as long as a win by the same factor.
    def x_of(ratio: float) -> float:
        return PLOT_LEFT + (math.log2(ratio) - low) / (high - low) * (PLOT_RIGHT - PLOT_LEFT)

    def shapes() -> Iterator[str]:
        yield rect(0, 0, WIDTH, height, "#fff")
        yield text(16, 28, "How many times better tpool does than each peer",
                   style='font-size="17" font-weight="bold"')
        yield text(16, 48, f"Blue: tpool is ahead. Orange: the peer is. Medians; {machine}.",
                   fill=FAINT)
        for power in range(low, high + 1):
            x = x_of(2.0 ** power)
            yield rect(x - 0.5, TOP - 4, 1, height - TOP - BOTTOM, GRID if power else INK)
            if high - low <= 8 or power % 2 == 0:
                label = f"{2 ** power}×" if power >= 0 else f"1/{2 ** -power}"
                yield text(x, TOP - 10, label, "middle", FAINT)

        y = TOP
        for title, bars in groups:
            yield text(16, y + 12, title)
            for peer, ratio in bars:
                left, right = sorted([x_of(1), x_of(ratio)])
                yield text(PEER_RIGHT, y + 12, peer, "end", FAINT)
                yield rect(left, y, right - left, BAR, AHEAD if ratio >= 1 else BEHIND)
                yield (text(right + 5, y + 12, times(ratio)) if ratio >= 1
                       else text(left - 5, y + 12, times(ratio), "end"))
                y += PITCH
            y += GROUP_GAP

    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
        f'viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="13">',
        *shapes(), "</svg>\n"])
