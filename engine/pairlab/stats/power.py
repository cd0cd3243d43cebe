"""How many clusters and repeats a paired comparison needs, from the variance that an earlier one showed.

`within` is the pooled variance among a unit's repeats, added over both conditions, over the mean number of
units in a cluster. `between` is the cluster-robust variance of a cluster's gap, less the part that its
repeats explain, and at least 0.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from statistics import fmean

from scipy.special import ndtri

from pairlab.stats.paired import POWER, t_power
from pairlab.stats.rates import Z, by_cluster, cluster_error

FEWEST_CLUSTERS = 6
"""With fewer, flipping signs cannot give a p below 0.05."""
FEWEST_EXTRA_RESULTS = 10
"""Beyond each unit's first, under each condition. With fewer, the variance of repeats is not estimated."""


@dataclass(frozen=True)
class Repeats:
    """One unit's passes and failures under each condition."""

    cluster: Hashable
    first: Sequence[bool]
    second: Sequence[bool]


@dataclass(frozen=True)
class Spread:
    """The variance of one cluster's gap is `between + within / repeats`."""

    between: float
    within: float | None
    """None if there were too few repeats. `between` then holds both parts, for one repeat."""
    units: float
    """In a cluster, on average."""


def spread_of(units: Sequence[Repeats]) -> Spread | None:
    """None if the clusters are too few, or all show the same gap."""
    sides = [unit.first for unit in units], [unit.second for unit in units]
    can_split = all(_extra(side) >= FEWEST_EXTRA_RESULTS for side in sides)
    used = slice(None if can_split else 1)
    sums, sizes = by_cluster(
        (unit.cluster, fmean(unit.second[used]) - fmean(unit.first[used])) for unit in units
    )
    if len(sums) < FEWEST_CLUSTERS or not (error := cluster_error(sums, sizes)):
        return None
    total, size = len(sums) * error**2, len(units) / len(sums)
    if not can_split:
        return Spread(total, None, size)
    within = noise = 0.0
    for side in sides:
        pooled = math.fsum(sum(results) * (1 - fmean(results)) for results in side) / _extra(side)
        within += pooled / size
        noise += pooled / size * fmean(1 / len(results) for results in side)
    return Spread(max(0.0, total - noise), within, size)


def _extra(side: Sequence[Sequence[bool]]) -> int:
    return sum(len(results) - 1 for results in side)


def clusters_needed(spread: Spread, gap: float, repeats: int) -> int | None:
    """To find a true gap, between 0 and 1, with POWER. None if it cannot be told."""
    if spread.within is None and repeats > 1:
        return None
    # Two rates near 0 vary little, but single results that differ by the gap must vary at least this much.
    least = gap * (1 - gap) / spread.units
    within = max(spread.within or 0.0, least - spread.between)
    effect = gap / math.sqrt(spread.between + within / repeats)
    # A normal test needs fewer, and only a few fewer, than the t test.
    fewest = max(FEWEST_CLUSTERS, math.floor(((Z + ndtri(POWER)) / effect) ** 2))
    # Far into its tails SciPy returns NaN, where the power is ample.
    return next(clusters for clusters in itertools.count(fewest) if not t_power(clusters, effect) < POWER)
