"""Percentile intervals from drawing whole clusters with replacement."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pairlab.stats.paired import DRAWS, SEED, Pair
from pairlab.stats.rates import Interval, by_cluster

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Estimate:
    value: float | None
    interval: Interval | None
    """Its upper end is infinite where there is no upper bound."""
    undefined_draws: int = 0
    """Draws that had no value, such as a ratio over 0. Each counts as above any bound."""


def numbered(labels: Sequence[Hashable]) -> NDArray[np.int64]:
    """Each label as a number from 0, in the order in which they first come."""
    numbers = {label: number for number, label in enumerate(dict.fromkeys(labels))}
    return np.array([numbers[label] for label in labels], dtype=np.int64)


def cluster_bootstrap(sums: ArrayLike, statistic: Callable[[Floats], Floats], draws: int = DRAWS) -> Estimate:
    """`sums` has a row for each cluster. `statistic` turns each row of column totals into one number."""
    table = np.asarray(sums, dtype=float)
    clusters = len(table)
    times_drawn = np.random.default_rng(SEED).multinomial(clusters, [1 / clusters] * clusters, size=draws)
    with np.errstate(divide="ignore", invalid="ignore"):
        value = float(statistic(table.sum(axis=0, keepdims=True))[0])
        drawn = statistic(times_drawn @ table)
    is_defined = np.isfinite(drawn)
    undefined = draws - int(is_defined.sum())
    if not np.isfinite(value):
        return Estimate(None, None, undefined)
    # Dropping the draws with a divisor of 0 would drop the very ones in which the ratio is largest.
    largest = drawn[is_defined].max(initial=value)
    low, high = np.percentile(np.where(is_defined, drawn, largest), [2.5, 97.5])
    high = np.inf if undefined >= 0.025 * draws else high
    return Estimate(value, (float(low), float(high)) if high - low > 1e-12 else None, undefined)


def share_of_gap_closed(before: Sequence[Pair], after: Sequence[Pair]) -> Estimate:
    """How much of the first condition's lead is gone after. It has no value where there was no lead."""
    leads = [by_cluster((one.cluster, one.first - one.second) for one in own)[0] for own in (before, after)]
    return cluster_bootstrap(
        np.column_stack(leads),
        lambda totals: np.where(totals[:, 0] > 1e-9, 1 - totals[:, 1] / totals[:, 0], np.nan),
    )


def paired_ratio(pairs: Sequence[Pair]) -> Estimate:
    """The second condition's mean over the first's."""
    firsts, _ = by_cluster((pair.cluster, pair.first) for pair in pairs)
    seconds, _ = by_cluster((pair.cluster, pair.second) for pair in pairs)
    return cluster_bootstrap(np.column_stack([firsts, seconds]), lambda totals: totals[:, 1] / totals[:, 0])
