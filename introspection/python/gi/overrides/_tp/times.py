# SPDX-License-Identifier: LGPL-2.1-or-later

"""Times on their way to C, which counts in microseconds."""

import math
import operator
from datetime import timedelta
from typing import Any

FOREVER = -1

Seconds = float | timedelta

_LONGEST = 2**62
_MICROSECOND = timedelta(microseconds=1)


def to_seconds(time: Seconds) -> float:
    return time.total_seconds() if isinstance(time, timedelta) else time


def from_seconds(time: Seconds, what: str) -> int:
    seconds = time.total_seconds() if isinstance(time, timedelta) else time
    if not seconds >= 0:
        raise ValueError(f"{what} must be 0 or more seconds, not {time!r}")
    return math.ceil(min(seconds * 1e6, _LONGEST))


def from_microseconds(time: Any, what: str) -> int:
    """Refuses the numbers that were almost certainly meant as seconds."""
    if isinstance(time, timedelta):
        return max(0, min(time // _MICROSECOND, _LONGEST))

    if isinstance(time, float) or 1 <= operator.index(time) <= 999:
        kind = TypeError if isinstance(time, float) else ValueError
        raise kind(f"{what} is in microseconds, and {time!r} looks like seconds: "
                   f"pass datetime.timedelta(seconds={time!r})")
    return operator.index(time)
