"""Measures of a pool of teammates: how diverse it is, and whether its choices are myopic or polarised."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from pairlab.stats.bandit import Bools, Ints, Policy, leaders, play, shared_among
from pairlab.stats.bootstrap import Floats

SPLITS = 40
NULL_DRAWS = 399

POLARISED = 0.9


@dataclass(frozen=True)
class Diversity:
    value: float
    p: float
    """How often a pool of equals shows as much."""


def true_diversity(truth: Floats) -> float:
    """`truth` is by candidate and type, and the types are equally common."""
    return float((truth.max(axis=0) - truth.mean(axis=0)).mean())


def split_half(
    seen: Bools, rewards: Floats, kinds: Ints, units: Ints, generator: np.random.Generator
) -> Floats:
    """For each run, the lead on one half of the units of the candidate that was best on the other half.

    `seen` and `rewards` are by run, round and candidate. The best cell's own mean would count luck as a
    lead. It is NaN where no type has two candidates on both sides of any split.
    """
    total, weight = np.zeros((2, len(seen)))
    for kind in np.unique(kinds):
        own = kinds == kind
        _, unit = np.unique(units[own], return_inverse=True)
        first = generator.permuted(np.tile(np.arange(unit.max() + 1) % 2, (SPLITS, 1)), axis=1)[:, unit]
        halves = np.vstack([first, 1 - first]).astype(float)
        counts, sums = halves @ seen[:, own].astype(float), halves @ (rewards * seen)[:, own]
        means = sums / np.maximum(counts, 1)
        in_both = (counts > 0) & np.roll(counts > 0, SPLITS, axis=1)
        known = in_both.sum(axis=2)
        best = shared_among(leaders(np.where(in_both, np.roll(means, SPLITS, axis=1), -1)))
        lead = (best * means).sum(axis=2) - (means * in_both).sum(axis=2) / np.maximum(known, 1)
        splits = (known > 1).sum(axis=1)
        total += own.sum() * (lead * (known > 1)).sum(axis=1) / np.maximum(splits, 1)
        weight += own.sum() * (splits > 0)
    return np.where(weight > 0, total / np.maximum(weight, 1), np.nan)


def balanced_diversity(outcomes: Floats, kinds: Ints, units: Ints) -> Diversity | None:
    """Every candidate ran in every round. The test shuffles their names within each unit."""
    generator = np.random.default_rng(0)
    names = np.tile(np.arange(outcomes.shape[1]), (NULL_DRAWS, units.max() + 1, 1))
    shuffled = np.take_along_axis(outcomes[None], generator.permuted(names, axis=2)[:, units], axis=2)
    rewards = np.concatenate([outcomes[None], shuffled])
    return _tested(split_half(np.ones(rewards.shape, dtype=bool), rewards, kinds, units, generator))


def adaptive_diversity(
    picks: Ints, rewards: Floats, kinds: Ints, units: Ints, candidates: int, policy: Policy
) -> Diversity | None:
    """A policy drops a candidate that starts badly, which makes equals look unlike.

    So the test plays the same policy on the same types, with every candidate at each type's mean.
    """
    generator = np.random.default_rng(0)
    means = np.bincount(kinds, rewards) / np.maximum(np.bincount(kinds), 1)
    luck = (generator.random((NULL_DRAWS, len(kinds))) < means[kinds]).astype(float)
    streams = np.tile(kinds, (NULL_DRAWS, 1))
    null = play(policy, streams, candidates, lambda number, _: luck[:, number], generator)
    seen = np.vstack([picks, null])[:, :, None] == np.arange(candidates)
    return _tested(split_half(seen, np.vstack([rewards, luck])[:, :, None], kinds, units, generator))


def _tested(values: Floats) -> Diversity | None:
    """The first value is the one that was observed."""
    if np.isnan(values[0]):
        return None
    known = values[~np.isnan(values)]
    return Diversity(float(values[0]), float((known >= values[0] - 1e-9).mean()))


@dataclass(frozen=True)
class Habits:
    """Means over the runs."""

    entropy: float
    top_share: float
    lock_in: float
    """The first round of the last unbroken streak, counting from 1."""
    greedy_fraction: float | None
    """None if no run went on after trying every candidate."""
    polarised: float


def shares(picks: Ints, candidates: int) -> Floats:
    return np.column_stack([(picks == candidate).mean(axis=1) for candidate in range(candidates)])


def habits(picks: Ints, rewards: Floats, candidates: int) -> Habits:
    f = shares(picks, candidates)
    entropy = -(f * np.log(np.where(f > 0, f, 1))).sum(axis=1) / np.log(max(2, candidates))
    others = picks != picks[:, -1:]
    lock_in = (others * np.arange(1, picks.shape[1] + 1)).max(axis=1) + 1
    return Habits(
        entropy=abs(float(entropy.mean())),
        top_share=float(f.max(axis=1).mean()),
        lock_in=float(lock_in.mean()),
        greedy_fraction=_greedy_fraction(picks, rewards, candidates),
        polarised=float((f.max(axis=1) >= POLARISED).mean()),
    )


def wrong_lock_in(picks: Ints, truth: Floats) -> float:
    """The share of runs that settle on an inferior candidate. `truth` is by candidate and type."""
    inferior = ~leaders(truth.mean(axis=1))
    return float(((shares(picks, len(truth)) >= POLARISED) & inferior).any(axis=1).mean())


def suffix_failure(picks: Ints, kinds: Ints, truth: Floats) -> float:
    """The share of runs that, for some type, never pick its best candidate in their second half."""
    half = picks.shape[1] // 2
    picks, kinds = picks[:, half:], kinds[:, half:]
    is_best = leaders(truth.T)[kinds, picks]
    missed = [
        (kinds == kind).any(axis=1) & ~(is_best & (kinds == kind)).any(axis=1)
        for kind in range(truth.shape[1])
    ]
    return float(np.any(missed, axis=0).mean())


def _greedy_fraction(picks: Ints, rewards: Floats, candidates: int) -> float | None:
    runs = np.arange(len(picks))
    tries, sums = np.zeros((2, len(picks), candidates))
    greedy = counted = 0
    for pick, reward in zip(picks.T, rewards.T, strict=True):
        all_tried = (tries > 0).all(axis=1)
        greedy += int((leaders(sums / np.maximum(tries, 1))[runs, pick] & all_tried).sum())
        counted += int(all_tried.sum())
        tries[runs, pick] += 1
        sums[runs, pick] += reward
    return greedy / counted if counted else None
