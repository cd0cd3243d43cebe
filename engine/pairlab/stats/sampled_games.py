"""Estimates a game from sessions, and says how much of it is noise."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from pairlab.stats.bootstrap import Floats, numbered
from pairlab.stats.games import Game, alignment, divide, highest, standardise
from pairlab.stats.paired import SEED

RESAMPLES = 2000
SHUFFLES = 1999
SPLITS = 100
_NUMBERS_AT_ONCE = 2_000_000
_FEWEST_RESAMPLES = 200


@dataclass(frozen=True)
class Observation:
    """One session."""

    block: Hashable
    """The work that it did. Every profile is run on every block, in every seating."""
    cluster: tuple[Hashable, ...]
    """What is resampled whole."""
    profile: int
    seatings: tuple[int, ...]
    """In seating k, player i sat at place i + k. A session stands for each seating that looks like it."""
    agents: tuple[float, ...]
    """By place, and not by player."""
    principals: tuple[float, ...]


@dataclass(frozen=True, eq=False)
class Flatness:
    """The chance of tables as uneven as these, if no strategy made any difference."""

    agents: Floats
    principals: Floats
    any_agent: float
    any_principal: float
    welfare: float


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Choices made on one half of the clusters, and scored on the other."""

    welfare: float
    lead: float
    """Over the mean of all profiles."""
    ideal_gap: float
    agent_agreement: Floats
    """Each table's alignment with itself, from one half to the other."""
    principal_agreement: Floats


class Sample:
    """Blocks weigh the same, as do the seatings of a block, however often each was repeated."""

    def __init__(self, shape: tuple[int, ...], observations: Sequence[Observation]) -> None:
        self._shape, self._players, self._profiles = shape, len(shape), math.prod(shape)
        self._blocks = numbered([seen.block for seen in observations])
        clusters = numbered([seen.cluster for seen in observations])
        self.clusters = int(clusters.max()) + 1
        self._results = np.array([(seen.agents, seen.principals) for seen in observations], dtype=float)
        self._credit = self._credits(observations)
        members = csr_array((np.ones(len(clusters)), (clusters, np.arange(len(clusters)))))
        self._sums, self._weights = (
            np.stack([self._totals(members, values[:, kind]) for kind in (0, 1)], axis=1)
            for values in (self._results, np.ones_like(self._results))
        )

    @property
    def game(self) -> Game:
        return self._game(self._sums.sum(axis=0) / self._weights.sum(axis=0))

    def resampled(self) -> Game:
        """Many games, each from clusters drawn with replacement."""
        draws = min(RESAMPLES, max(_FEWEST_RESAMPLES, _NUMBERS_AT_ONCE // self._sums[0].size))
        chances = np.full(self.clusters, 1 / self.clusters)
        tables = self._means(np.random.default_rng(SEED).multinomial(self.clusters, chances, size=draws))
        return self._game(tables[_is_whole(tables)])

    def held_out(self) -> HeldOut | None:
        """The mean over many splits, each used both ways. There is none if no split has two whole halves."""
        half = np.tile(np.arange(self.clusters) % 2, (SPLITS, 1))
        half = np.random.default_rng(SEED).permuted(half, axis=1)
        first, second = self._means(np.vstack([half, 1 - half])), self._means(np.vstack([1 - half, half]))
        if not (kept := _is_whole(first) & _is_whole(second)).any():
            return None
        choosing, scoring = self._game(first[kept]), self._game(second[kept])
        welfare = _score(choosing.welfare, scoring.welfare)
        return HeldOut(
            welfare=welfare,
            lead=welfare - float(scoring.welfare.mean()),
            ideal_gap=_score(choosing.principals, scoring.principals) - welfare,
            agent_agreement=alignment(choosing.agents, scoring.agents).mean(axis=0),
            principal_agreement=alignment(choosing.principals, scoring.principals).mean(axis=0),
        )

    def flatness(self, shuffles: int = SHUFFLES) -> Flatness:
        """Whole sessions are shuffled within each block.

        Shuffling cell means would not be exact, since cells differ in how many sessions they have.
        """
        chance, sessions = np.random.default_rng(SEED), len(self._blocks)
        by_block = np.argsort(self._blocks, kind="stable")
        observed = self._unevenness(np.arange(sessions)[None])
        hits = np.ones(observed.shape[1])
        step = max(1, _NUMBERS_AT_ONCE // self._results.size)
        for start in range(0, shuffles, step):
            keys = self._blocks + chance.random((min(step, shuffles - start), sessions))
            orders = np.empty(keys.shape, dtype=np.intp)
            orders[:, by_block] = keys.argsort(axis=1)
            hits += (self._unevenness(orders) >= observed - 1e-9).sum(axis=0)
        p, players = hits / (shuffles + 1), self._players
        return Flatness(p[:players], p[players : 2 * players], *map(float, p[2 * players :]))

    def inconsistency(self) -> float:
        """The chance of a welfare table as uneven as this, if each cluster had favourites of its own.

        Profiles are shuffled for a whole cluster at once, so each cluster must hold whole blocks.
        """
        chance, welfare = np.random.default_rng(SEED), self._sums[:, 1].mean(axis=1)
        totals = np.zeros((SHUFFLES, self._profiles))
        for own in welfare:
            totals += chance.permuted(np.tile(own, (SHUFFLES, 1)), axis=1)
        hits = np.count_nonzero(standardise(totals)[0] >= standardise(welfare.sum(axis=0))[0] - 1e-9)
        return (int(hits) + 1) / (SHUFFLES + 1)

    def _credits(self, observations: Sequence[Observation]) -> csr_array:
        """The weight of each session's result at each place, in each player's payoff at each profile."""
        runs = Counter((seen.block, seen.profile, turn) for seen in observations for turn in seen.seatings)
        players, rows, columns, weights = self._players, [], [], []
        for number, seen in enumerate(observations):
            for turn in seen.seatings:
                rows += [number * players + (player + turn) % players for player in range(players)]
                columns += [player * self._profiles + seen.profile for player in range(players)]
                weights += [1 / runs[seen.block, seen.profile, turn]] * players
        size = (len(observations) * players, players * self._profiles)
        return csr_array((weights, (rows, columns)), shape=size)

    def _totals(self, members: csr_array, values: Floats) -> Floats:
        by_place = (
            (members * values[:, place]) @ self._credit[place :: self._players]
            for place in range(self._players)
        )
        totals: Floats = np.sum([part.toarray() for part in by_place], axis=0)
        return totals.reshape(self.clusters, self._players, -1)

    def _means(self, times: NDArray[np.int64]) -> Floats:
        return divide(np.tensordot(times, self._sums, 1), np.tensordot(times, self._weights, 1))

    def _game(self, tables: Floats) -> Game:
        return Game(self._shape, tables[..., 0, :, :], tables[..., 1, :, :])

    def _unevenness(self, orders: NDArray[np.intp]) -> Floats:
        results = self._results[orders].swapaxes(1, 2).reshape(2 * len(orders), -1)
        sums = (results @ self._credit).reshape(len(orders), 2, self._players, -1)
        game = self._game(sums / self._weights.sum(axis=0))
        agents, principals = standardise(game.agents)[0], standardise(game.principals)[0]
        overall = (agents.sum(axis=1), principals.sum(axis=1), standardise(game.welfare)[0])
        return np.column_stack([agents, principals, *overall])


def _is_whole(tables: Floats) -> NDArray[np.bool_]:
    return np.asarray(np.isfinite(tables).all(axis=(1, 2, 3)))


def _score(choosing: Floats, scoring: Floats) -> float:
    """The mean of one set of tables at the other's best profiles. Profiles that tie share the choice."""
    chosen = highest(choosing)
    return float(((scoring * chosen).sum(axis=-1) / chosen.sum(axis=-1)).mean())
