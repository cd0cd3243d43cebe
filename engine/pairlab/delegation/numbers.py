"""How a game's numbers are written: an experiment's payoffs are rates, and a given game's have any unit."""

from __future__ import annotations

import math

import numpy as np

from pairlab.delegation.analysis import Analysis
from pairlab.reports.numbers import UNKNOWN, amount
from pairlab.stats.bootstrap import Floats


def payoff(analysis: Analysis, value: float) -> str:
    return amount(value) if analysis.selection else _rounded(analysis, value)


def payoffs(analysis: Analysis, table: Floats) -> list[str]:
    """A table's cells, all with as many decimals, so that they line up."""
    texts = [payoff(analysis, cell) for cell in table]
    if analysis.selection or any("e" in text for text in texts):
        return texts
    decimals = max(len(text.partition(".")[2]) for text in texts)
    # Four figures of the range are enough, and fewer could make cells that differ look alike.
    if spread := float(np.ptp(table)):
        enough = min(12, max(0, 3 - math.floor(math.log10(spread))))
        decimals = next(
            (n for n in range(enough) if abs(table.round(n) - table).max() < 1e-9 * spread), enough
        )
    return [f"{cell:z,.{decimals}f}" for cell in table]


def difference(analysis: Analysis, value: float) -> str:
    return f"{value * 100:z.1f} points" if analysis.selection else _rounded(analysis, value)


def in_units(analysis: Analysis, name: str, *index: int) -> str:
    """A difference of payoffs, with its interval."""
    if (value := analysis.score(name, *index)) is None:
        return _absent(analysis, name)
    if not analysis.selection:
        return _rounded(analysis, value)
    interval = shown_interval(analysis, name, *index)
    ends = f" ({interval[0] * 100:z.1f} to {interval[1] * 100:z.1f})" if interval else ""
    return f"{value * 100:z.1f}{ends}"


def unitless(analysis: Analysis, name: str, *index: int) -> str:
    if (value := analysis.score(name, *index)) is None:
        return _absent(analysis, name)
    text = f"{value:z.3f}" if 0.001 <= abs(value) < 1000 or abs(value) < 1e-12 else f"{value:.3g}"
    interval = shown_interval(analysis, name, *index)
    return f"{text} ({interval[0]:z.2f} to {interval[1]:z.2f})" if interval else text


def shown_interval(analysis: Analysis, name: str, *index: int) -> tuple[float, float] | None:
    """Resamples that all agree give no interval, and must not read as certainty."""
    interval = analysis.interval(name, *index)
    return interval if interval and interval[1] - interval[0] > 1e-9 else None


def _absent(analysis: Analysis, name: str) -> str:
    return "withheld" if name in analysis.withheld else UNKNOWN


def _rounded(analysis: Analysis, value: float) -> str:
    """What is left of a sum that cancels reads as 0."""
    assert analysis.game
    largest = min(abs(tables).max() for tables in (analysis.game.agents, analysis.game.principals))
    if abs(value) <= 1e-13 * largest:
        return "0"
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.4g}"
