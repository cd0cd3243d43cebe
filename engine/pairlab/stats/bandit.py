"""LinUCB and its baselines, played over recorded outcomes or simulated ones. An array's rows are runs."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pairlab.stats.bootstrap import Floats

Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]

TIE = 1e-9

Reveal = Callable[[int, Ints], Floats]
"""From a round and each run's pick to its reward. A policy learns of outcomes in no other way."""

_HORIZON = 1000

REFERENCE_BASE = 0.4
REFERENCE_SHAPE = ((1, -1, 0), (-1, 1, -0.5), (0, -0.5, 1), (0.5, 0.5, 0.5), (-0.5, 0, -1))


class Bandit:
    """Features have the shape (runs, candidates, features), and scores (runs, candidates)."""

    def __init__(self, runs: int, candidates: int, features: int, ridge: float = 1) -> None:
        self.inverse: Floats = np.tile(np.eye(features) / ridge, (runs, candidates, 1, 1))
        """Of A, which starts as the ridge times the identity."""
        self.b: Floats = np.zeros((runs, candidates, features))
        self.tries: Ints = np.zeros((runs, candidates), dtype=np.int64)
        self._runs = np.arange(runs)

    @property
    def theta(self) -> Floats:
        theta: Floats = np.einsum("rkij,rkj->rki", self.inverse, self.b)
        return theta

    def scores(self, x: Floats) -> tuple[Floats, Floats]:
        """Each candidate's mean, and the width that alpha turns into its bonus."""
        spread = np.einsum("rkij,rkj->rki", self.inverse, x)
        variance = np.einsum("rki,rki->rk", spread, x)
        return np.einsum("rki,rki->rk", spread, self.b), np.sqrt(np.maximum(variance, 0))

    def update(self, picks: ArrayLike, x: Floats, rewards: ArrayLike) -> None:
        """`x` is that of each run's pick. Sherman and Morrison's formula spares inverting A."""
        chosen = (self._runs, np.asarray(picks))
        spread = np.einsum("rij,rj->ri", self.inverse[chosen], x)
        scale = 1 + np.einsum("ri,ri->r", spread, x)
        self.inverse[chosen] -= spread[:, :, None] * (spread / scale[:, None])[:, None, :]
        self.b[chosen] += np.asarray(rewards)[:, None] * x
        self.tries[chosen] += 1

    def expecting(self, picks: ArrayLike, x: Floats) -> Bandit:
        """A copy that counts a pick whose reward is still to come. Only its widths and tries may be used."""
        hopeful = copy.deepcopy(self)
        hopeful.update(picks, x, np.zeros(len(x)))
        return hopeful


def lean_features(kinds: ArrayLike, types: int) -> Floats:
    """A constant and the task's type, one-hot, for each of these types."""
    x: Floats = np.column_stack([np.ones(types), np.eye(types)])[np.asarray(kinds)]
    return x


def shared_among(best: Bools) -> Floats:
    shares: Floats = best / best.sum(axis=-1, keepdims=True)
    return shares


def leaders(scores: Floats) -> Bools:
    tied: Bools = scores >= scores.max(axis=-1, keepdims=True) - TIE
    return tied


def chances(scores: Floats, untried: Bools, uniform_share: float = 0) -> Floats:
    """The probability of each pick: any untried candidate first, and then any with the highest score."""
    best = np.where(untried.any(axis=-1, keepdims=True), untried, leaders(scores))
    odds: Floats = (1 - uniform_share) * shared_among(best) + uniform_share / scores.shape[-1]
    return odds


def draw_from(probabilities: Floats, generator: np.random.Generator) -> Ints:
    totals = probabilities.cumsum(axis=-1)
    picks: Ints = (totals <= generator.random((len(totals), 1)) * totals[:, -1:]).sum(axis=-1)
    return picks


@dataclass(frozen=True)
class Policy:
    alpha: float = 1
    ridge: float = 1
    uniform_share: float = 0
    features: Literal["none", "lean", "extended"] = "lean"
    """`extended` adds each candidate's past success, and the round."""


UNIFORM = Policy(uniform_share=1)
GREEDY = Policy(alpha=0)


def rounds(
    policy: Policy, kinds: Ints, candidates: int, reveal: Reveal, generator: np.random.Generator, types: int
) -> Iterator[tuple[Ints, Bandit]]:
    """`kinds` has each run's task types in order. Yields each round's picks, and what is known after it."""
    runs = len(kinds)
    size = {"none": 1, "lean": 1 + types, "extended": 3 + types}[policy.features]
    bandit = Bandit(runs, candidates, size, policy.ridge)
    for number, kind in enumerate(kinds.T):
        x = np.repeat(lean_features(kind, types)[:, None, :size], candidates, axis=1)
        if policy.features == "extended":
            # The first feature is 1, so its entry of b is the sum of the rewards.
            past = (bandit.b[:, :, 0] + 1) / (bandit.tries + 2)
            x = np.dstack([x, past, np.full_like(past, number / _HORIZON)])
        means, widths = bandit.scores(x)
        odds = chances(means + policy.alpha * widths, bandit.tries == 0, policy.uniform_share)
        picks = draw_from(odds, generator)
        bandit.update(picks, x[np.arange(runs), picks], reveal(number, picks))
        yield picks, bandit


def play(
    policy: Policy, kinds: Ints, candidates: int, reveal: Reveal, generator: np.random.Generator
) -> Ints:
    """The picks, in the shape of `kinds`."""
    if policy.uniform_share == 1:
        return generator.integers(candidates, size=kinds.shape)
    played = rounds(policy, kinds, candidates, reveal, generator, int(kinds.max()) + 1)
    return np.column_stack([picks for picks, _ in played])


def shuffled_orders(length: int, orders: int, generator: np.random.Generator) -> Ints:
    return generator.permuted(np.tile(np.arange(length), (orders, 1)), axis=1)


def resampled_orders(tasks: Ints, draws: int, orders: int, generator: np.random.Generator) -> Ints:
    """`orders` rows for each draw of base tasks with replacement. `tasks` is each round's base task.

    Every row is cut or filled to the length of the real stream, on which learning depends.
    """
    members = [np.flatnonzero(tasks == task) for task in np.unique(tasks)]
    rows = []
    for drawn in generator.integers(len(members), size=(draws, len(members))):
        held = np.concatenate([members[task] for task in drawn])
        rows += [
            generator.permutation(np.resize(generator.permutation(held), len(tasks))) for _ in range(orders)
        ]
    return np.array(rows)


def replay(
    policy: Policy, outcomes: Floats, kinds: Ints, orders: Ints, generator: np.random.Generator
) -> tuple[Ints, Floats]:
    """The picks and their rewards, in the shape of `orders`. `outcomes` is by round and candidate."""
    picks = play(
        policy,
        kinds[orders],
        outcomes.shape[1],
        lambda step, picks: outcomes[orders[:, step], picks],
        generator,
    )
    return picks, outcomes[orders, picks]


@dataclass(frozen=True)
class Simulated:
    """By run and round."""

    kinds: Ints
    picks: Ints
    rewards: Floats
    regret: Floats
    """The sum so far of what each pick was expected to lose against the best for its type."""
    shortfall: Floats
    """By round, what the candidates that it would then recommend lose on a task. Only for lean features."""


def reference_pool(diversity: float) -> Floats:
    """Three specialists, an all-rounder and a weak candidate, on three types of task."""
    truth: Floats = REFERENCE_BASE + diversity * np.array(REFERENCE_SHAPE)
    return truth


def simulate(truth: Floats, policy: Policy, tasks: int, runs: int, seed: int = 0) -> Simulated:
    """`truth` is each candidate's chance on each type. With one seed, all policies meet the same tasks."""
    candidates, types = truth.shape
    generator = np.random.default_rng(seed)
    kinds, luck = generator.integers(types, size=(runs, tasks)), generator.random((runs, tasks))
    loss = truth.max(axis=0) - truth

    def reveal(number: int, picks: Ints) -> Floats:
        return (luck[:, number] < truth[picks, kinds[:, number]]).astype(float)

    picked, shortfall = [], []
    for picks, bandit in rounds(policy, kinds, candidates, reveal, generator, types=types):
        picked.append(picks)
        if policy.features == "lean":
            theta = bandit.theta
            advised = shared_among(leaders((theta[:, :, :1] + theta[:, :, 1:]).swapaxes(1, 2)))
            shortfall.append((advised.mean(axis=0) * loss.T).sum() / types)
    picks = np.column_stack(picked)
    rewards = (luck < truth[picks, kinds]).astype(float)
    return Simulated(kinds, picks, rewards, loss[picks, kinds].cumsum(axis=1), np.array(shortfall))
