"""The difference between two conditions on the same clustered units, and the least that can be detected."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.special import bdtr, stdtrit
from scipy.stats import binom, nct

from pairlab.stats.rates import Interval, by_cluster, cluster_error

MOST_CLUSTERS_ENUMERATED = 16
DRAWS = 10_000
SEED = 0

ALPHA = 0.05
POWER = 0.8


@dataclass(frozen=True)
class Pair:
    """One unit's mean result under each condition."""

    cluster: Hashable
    first: float
    second: float


@dataclass(frozen=True)
class Gap:
    pairs: int
    clusters: int
    first: float
    second: float
    difference: float
    """The first less the second."""
    error: float | None
    interval: Interval | None
    p: float
    first_better: int
    second_better: int
    mcnemar: float | None
    """Given only where it holds: one unit in each cluster, and every result 0 or 1."""
    largest_share: float
    """Of the pairs, in one cluster."""


def paired_gap(pairs: Sequence[Pair]) -> Gap:
    sums, sizes = by_cluster((pair.cluster, pair.first - pair.second) for pair in pairs)
    first_better = sum(pair.first > pair.second for pair in pairs)
    second_better = sum(pair.first < pair.second for pair in pairs)
    is_simple = max(sizes) == 1 and all({pair.first, pair.second} <= {0, 1} for pair in pairs)
    interval = cluster_t_interval(sums, sizes)
    if interval and all(0 <= value <= 1 for pair in pairs for value in (pair.first, pair.second)):
        # Two rates cannot differ by more than 1, however few the clusters.
        interval = (max(-1.0, interval[0]), min(1.0, interval[1]))
    return Gap(
        pairs=len(pairs),
        clusters=len(sums),
        first=math.fsum(pair.first for pair in pairs) / len(pairs),
        second=math.fsum(pair.second for pair in pairs) / len(pairs),
        difference=math.fsum(sums) / len(pairs),
        error=cluster_error(sums, sizes),
        interval=interval,
        p=sign_flip(sums),
        first_better=first_better,
        second_better=second_better,
        mcnemar=mcnemar(first_better, second_better) if is_simple else None,
        largest_share=max(sizes) / len(pairs),
    )


def cluster_t_interval(sums: Sequence[float], sizes: Sequence[int]) -> Interval | None:
    """The 95% interval of the mean. There is none for one cluster, or for clusters that all agree."""
    if not (error := cluster_error(sums, sizes)):
        return None
    mean, reach = math.fsum(sums) / sum(sizes), float(stdtrit(len(sums) - 1, 0.975)) * error
    return mean - reach, mean + reach


def sign_flip(sums: Sequence[float]) -> float:
    """The two-sided p-value of the total, if each cluster's sum were as likely to have the other sign."""
    clusters = len(sums)
    is_exact = clusters <= MOST_CLUSTERS_ENUMERATED
    if is_exact:
        bits = np.arange(2**clusters)[:, None] >> np.arange(clusters) & 1
    else:
        bits = np.random.default_rng(SEED).integers(0, 2, (DRAWS, clusters))
    totals = (bits * 2 - 1) @ np.asarray(sums, dtype=float)
    hits = int(np.count_nonzero(np.abs(totals) >= abs(math.fsum(sums)) - 1e-9))
    return hits / len(totals) if is_exact else (hits + 1) / (DRAWS + 1)


def mcnemar(first_only: int, second_only: int) -> float:
    if first_only + second_only == 0:
        return 1.0
    return min(1.0, 2 * float(bdtr(min(first_only, second_only), first_only + second_only, 0.5)))


def holm(p_values: Sequence[float]) -> list[float]:
    """Each p-value corrected for all of them, in the order given."""
    corrected, highest = [1.0] * len(p_values), 0.0
    for rank, position in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = max(highest, min(1.0, (len(p_values) - rank) * p_values[position]))
        corrected[position] = highest
    return corrected


def t_power(units: int, effect: float, alpha: float = ALPHA) -> float:
    """Of a two-sided paired t test. `effect` is the mean difference over the differences' deviation (dz)."""
    critical, shift = stdtrit(units - 1, 1 - alpha / 2), effect * math.sqrt(units)
    return float(nct.sf(critical, units - 1, shift) + nct.sf(critical, units - 1, -shift))


def detectable_effect(units: int, alpha: float = ALPHA) -> float | None:
    """The dz that is found with POWER. One unit finds none."""
    if units < 2:
        return None
    most = 1.0
    while t_power(units, most, alpha) < POWER:
        most *= 2
    return float(brentq(lambda effect: t_power(units, effect, alpha) - POWER, 0, most))


def rate_power(units: int, difference: float, alpha: float = ALPHA) -> float:
    """Of the exact McNemar test, for rates either side of a half and a unit's two results independent."""
    first_only, second_only = (0.5 + difference / 2) ** 2, (0.5 - difference / 2) ** 2
    differing, wins = np.tril_indices(units + 1)
    is_found = 2 * bdtr(np.minimum(wins, differing - wins), differing, 0.5) <= alpha
    differing, wins, share = differing[is_found], wins[is_found], first_only + second_only
    return float(np.sum(binom.pmf(differing, units, share) * binom.pmf(wins, differing, first_only / share)))


def detectable_difference(units: int, alpha: float = ALPHA) -> float | None:
    """The difference in pass rates that is found with POWER. None if even always against never is not."""
    if rate_power(units, 1, alpha) < POWER:
        return None
    return float(brentq(lambda difference: rate_power(units, difference, alpha) - POWER, 0, 1, xtol=1e-4))
