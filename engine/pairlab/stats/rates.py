"""One success rate and its 95% interval, where trials come in clusters."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass

Z = 1.959964

Interval = tuple[float, float]


@dataclass(frozen=True)
class Rate:
    hits: int
    trials: int
    clusters: int
    interval: Interval | None
    """With one cluster, it treats the trials as independent and speaks for that cluster alone."""

    @property
    def value(self) -> float | None:
        return self.hits / self.trials if self.trials else None


def wilson(p: float, n: float) -> Interval:
    centre = p + Z**2 / (2 * n)
    reach = Z * math.sqrt(p * (1 - p) / n + Z**2 / (4 * n**2))
    scale = 1 + Z**2 / n
    return (0.0 if p == 0 else (centre - reach) / scale, 1.0 if p == 1 else (centre + reach) / scale)


def by_cluster(values: Iterable[tuple[Hashable, float]]) -> tuple[list[float], list[int]]:
    """Each cluster's sum and size, in an order that does not depend on that of the values."""
    clusters: dict[Hashable, list[float]] = defaultdict(list)
    for cluster, value in values:
        clusters[cluster].append(value)
    ordered = [clusters[cluster] for cluster in sorted(clusters, key=str)]
    return [math.fsum(found) for found in ordered], [len(found) for found in ordered]


def cluster_error(sums: Sequence[float], sizes: Sequence[int]) -> float | None:
    """The cluster-robust standard error of the mean. One cluster has none."""
    if (clusters := len(sums)) < 2:
        return None
    mean = math.fsum(sums) / sum(sizes)
    spread = math.fsum((total - mean * size) ** 2 for total, size in zip(sums, sizes, strict=True))
    error = math.sqrt(clusters / (clusters - 1) * spread) / sum(sizes)
    # Clusters that agree exactly must not be told apart by rounding.
    return 0.0 if error < 1e-12 else error


def clustered_rate(trials: Iterable[tuple[Hashable, bool]]) -> Rate:
    """Wilson's interval, on the number of independent trials that these are worth."""
    sums, sizes = by_cluster(trials)
    hits, n = round(sum(sums)), sum(sizes)
    if not n:
        return Rate(0, 0, 0, None)
    p, error = hits / n, cluster_error(sums, sizes)
    worth: float = n
    if error is not None and hits in (0, n):
        worth = len(sums)
    elif error:
        worth = min(n, p * (1 - p) / error**2)
    return Rate(hits, n, len(sums), wilson(p, worth))


def rate_difference(first: Rate, second: Rate) -> tuple[float, Interval] | None:
    """The first less the second, for independent trials, with Newcombe's interval from their own two."""
    if first.value is None or second.value is None or not (first.interval and second.interval):
        return None
    return first.value - second.value, newcombe(first.value, first.interval, second.value, second.interval)


def newcombe(first: float, first_interval: Interval, second: float, second_interval: Interval) -> Interval:
    """Of the first rate less the second. It keeps the uncertainty of both."""
    below = math.hypot(first - first_interval[0], second_interval[1] - second)
    above = math.hypot(first_interval[1] - first, second - second_interval[0])
    return first - second - below, first - second + above
