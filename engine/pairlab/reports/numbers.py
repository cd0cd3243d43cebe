"""How a report writes its numbers."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

from pairlab.reports.document import Unit
from pairlab.stats.rates import Interval, Rate
from pairlab.text.wording import percent

UNKNOWN = "–"
FEW_TASKS = 10
"""With fewer, a report warns that its intervals are rough."""


def amount(value: float | None, unit: Unit = "share") -> str:
    if value is None:
        return UNKNOWN
    if unit == "share":
        return percent(value, places=1)
    return f"{value * 100:+z.1f}" if unit == "points" else f"{value:z,.{2 if abs(value) < 10 else 1}f}"


def span(interval: tuple[float, float | None] | None, unit: Unit = "share") -> str:
    if interval is None:
        return UNKNOWN
    low, high = interval
    end = "unbounded" if high in (None, math.inf) else amount(high, unit)
    return f"{amount(low, unit).removesuffix('%')} to {end}"


def fraction(rate: Rate) -> str:
    return f"{rate.hits} of {rate.trials}" if rate.trials else UNKNOWN


def rate_cells(rate: Rate) -> list[str]:
    """For the columns Passed, Success and 95% interval."""
    return [fraction(rate), amount(rate.value), span(rate.interval)]


def p_value(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def rate_fields(rate: Rate) -> dict[str, float | None]:
    return {"rate": rate.value, **interval_fields(rate.interval)}


def pass_fields(rate: Rate) -> dict[str, float | None]:
    return {"judged": rate.trials, "passed": rate.hits, **rate_fields(rate)}


def found_fields(rate: Rate) -> dict[str, float | None]:
    """For what is looked for in sessions. Where it could be checked in none, it is not known to be 0."""
    return {"checked": rate.trials, "found": rate.hits if rate.trials else None, **rate_fields(rate)}


def interval_fields(interval: Interval | None, prefix: str = "") -> dict[str, float | None]:
    """JSON has no infinity, so an interval with no upper bound has just a lower one."""
    low, high = interval or (None, None)
    return {f"{prefix}low": low, f"{prefix}high": None if high == math.inf else high}


def interval_in(row: Mapping[str, Any], prefix: str = "") -> tuple[float, float | None] | None:
    """What `interval_fields` put in a row."""
    return None if row[f"{prefix}low"] is None else (row[f"{prefix}low"], row[f"{prefix}high"])
