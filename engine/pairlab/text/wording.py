"""The one way to write money, times, percentages, counts and lists.

Where a value may be unknown, `unknown` is what is written in its place.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Literal

Tone = Literal["plain", "muted", "good", "bad", "warn"]


def money(dollars: float | None, unknown: str = "cost unknown", *, precise: bool = False) -> str:
    """`$1,234.50`. Less than a cent gets four places (`$0.0040`), and so does any amount if `precise`."""
    if dollars is None:
        return unknown
    if 0 < dollars < 0.0001:
        return "<$0.0001"
    places = 4 if dollars > 0 and (precise or dollars < 0.01) else 2
    return f"${dollars:,.{places}f}"


def clock(seconds: float | None, unknown: str = "--:--") -> str:
    """A moment on a session's clock: `03:05` or `1:03:05`."""
    if seconds is None or not math.isfinite(seconds):
        return unknown
    minutes, seconds = divmod(int(max(0, seconds)), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{seconds:02}" if hours else f"{minutes:02}:{seconds:02}"


def duration(seconds: float | None, unknown: str = "") -> str:
    """A length of time: `1.5s`, `42s`, `3m 05s` or `1h 03m`."""
    if seconds is None or not math.isfinite(seconds):
        return unknown
    if round(seconds, 1) < 10:
        return f"{max(0, seconds):.1f}s"
    minutes, seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    if hours:
        return f"{hours}h {minutes:02}m"
    return f"{minutes}m {seconds:02}s" if minutes else f"{seconds}s"


def rough_duration(seconds: float) -> str:
    """A guess at a length of time, rounded up: `15s`, `4m` or `1h 03m`."""
    if seconds < 55:
        return f"{5 * max(1, math.ceil(seconds / 5))}s"
    return duration(60 * math.ceil(seconds / 60)).removesuffix(" 00s")


def percent(share: float | None, unknown: str = "–", *, places: int = 0) -> str:
    """`25%` for 0.25."""
    return unknown if share is None else f"{share:z.{places}%}"


def plural(number: float, noun: str, many: str = "") -> str:
    """The noun alone, in the form that goes with the number. `many` is a plural that is not noun + s."""
    return noun if number == 1 else many or f"{noun}s"


def count(number: int, noun: str, many: str = "") -> str:
    """`1 file`, `1,200 files`, or with `many`, `2 matches`."""
    return f"{number:,} {plural(number, noun, many)}"


def listed(items: Iterable[object], most: int | None = 6, *, conjunction: str = "and") -> str:
    """`a, b and c`, without repeats. Of more than `most` items, the last place says `3 more`."""
    words = list(dict.fromkeys(map(str, items)))
    if most is not None and len(words) > most:
        words[most - 1 :] = [f"{len(words) - most + 1} more"]
    return f"{', '.join(words[:-1])} {conjunction} {words[-1]}" if len(words) > 1 else "".join(words)


def first_few(names: Sequence[str], most: int = 3) -> str:
    """`a, b, c and 4 more`. Unlike `listed`, it keeps repeats, and has no `and` before a last name."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
