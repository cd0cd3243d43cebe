"""Delegation games and their measures (Sourbut, Hammond and Wood, 2024), for any number of players.

A table is flat, with its profiles in row-major order. Any axes before the player's hold many games at
once, so that every resample of an experiment is measured in one call.

A measure that is not defined for a game is NaN.

The bounds are loose. With r the exchange rate, R the calibration remainder, L the mean of each principal's
magnitude times (1 - individual alignment), and D the agents' best welfare less their welfare,
`regret_bound` is 4L + rD + R. `tight_bound` has 2 sqrt(2) for the 4, `capability_bound` bounds D by
collective capability, and `magnitude_bound` is the tight one with R bounded by the mismatch of the
magnitudes.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pairlab.stats.bootstrap import Floats

Flags = NDArray[np.bool_]

TOLERANCE = 1e-9


@dataclass(frozen=True, eq=False)
class Game:
    shape: tuple[int, ...]
    """How many strategies each player has."""
    agents: Floats
    """By player, and then by profile."""
    principals: Floats

    @classmethod
    def of(cls, agents: ArrayLike, principals: ArrayLike) -> Game:
        """From a table for each player, which has an axis for each player."""
        players, *shape = np.shape(agents)
        flat = (np.asarray(tables, dtype=float).reshape(players, -1) for tables in (agents, principals))
        return cls(tuple(shape), *flat)

    @property
    def welfare(self) -> Floats:
        """The principals' mean payoff at each profile."""
        return np.asarray(self.principals.mean(axis=-2))

    @property
    def best(self) -> Flags:
        """The profiles that share the principals' highest welfare."""
        return highest(self.welfare)

    @property
    def gains(self) -> Floats:
        """The most that each agent could gain at each profile, by changing only its own strategy."""
        gains = self._reach(np.maximum) - self.agents
        return np.where(gains > slack(self.agents), gains, 0.0)

    @property
    def equilibria(self) -> Flags:
        """The pure Nash equilibria of the agents."""
        return np.asarray((self.gains == 0).all(axis=-2))

    @property
    def response_quality(self) -> Floats:
        """Where each agent's payoff lies between its worst reply to the others (0) and its best (1)."""
        return 1 - divide(self.gains, self._reach(np.maximum) - self._reach(np.minimum), otherwise=0)

    def _reach(self, extreme: np.ufunc) -> Floats:
        reach = np.empty_like(self.agents)
        for player, size in enumerate(self.shape):
            table = self.agents[..., player, :]
            by_own = table.reshape(-1, size, math.prod(self.shape[player + 1 :]))
            found = extreme.reduce(by_own, axis=1, keepdims=True)
            reach[..., player, :] = np.broadcast_to(found, by_own.shape).reshape(table.shape)
        return reach


def slack(tables: Floats) -> Floats:
    """Two payoffs of a table that are this close tie. It follows very small and very large units."""
    spread = np.minimum(1, np.ptp(tables, axis=-1, keepdims=True))
    return np.asarray(np.maximum(TOLERANCE * spread, 1e-14 * np.abs(tables).max(axis=-1, keepdims=True)))


def highest(tables: Floats) -> Flags:
    return np.asarray(tables >= tables.max(axis=-1, keepdims=True) - slack(tables))


def standardise(tables: Floats) -> tuple[Floats, Floats]:
    """Each centred table's Euclidean norm, and the table over that norm. Both are 0 if it is constant."""
    centred = tables - tables.mean(axis=-1, keepdims=True)
    norms = np.linalg.norm(centred, axis=-1)
    norms = np.where(norms > 1e-12 * np.maximum(1, np.abs(tables).max(axis=-1)), norms, 0.0)
    return norms, divide(centred, norms[..., None], otherwise=0)


def divide(top: ArrayLike, bottom: ArrayLike, *, otherwise: float = math.nan) -> Floats:
    is_zero = np.equal(bottom, 0)
    return np.where(is_zero, otherwise, np.divide(top, np.where(is_zero, 1, bottom)))


@dataclass(frozen=True, eq=False)
class Preferences:
    """What the tables say, whatever is played. The first five have a value for each player."""

    individual_alignment: Floats
    correlation: Floats
    agent_magnitudes: Floats
    principal_magnitudes: Floats
    calibration: Floats
    calibration_balance: Floats
    """The least ratio over the greatest."""
    exchange_rate: Floats
    """How much of the principals' payoff a unit of the agents' stands for."""
    collective_alignment: Floats
    principal_alignment: Floats
    best_welfare: Floats
    ideal_gap: Floats
    ideal_gap_bound: Floats


@dataclass(frozen=True, eq=False)
class Performance:
    """How one distribution over the profiles fares. The first two have a value for each player."""

    individual_capability: Floats
    mean_response_quality: Floats
    collective_capability: Floats
    welfare: Floats
    welfare_regret: Floats
    control: Floats
    cooperation: Floats
    calibration_remainder: Floats
    """With control and cooperation, it adds up to the regret exactly."""
    agent_welfare: Floats
    agent_best_welfare: Floats
    equilibrium_welfare: Floats
    """The agents', at their worst equilibrium."""
    near_equilibrium_welfare: Floats
    """The agents', at the worst profile where each replies at least as well as its capability."""
    regret_bound: Floats
    capability_bound: Floats
    tight_bound: Floats
    magnitude_bound: Floats


def alignment(first: Floats, second: Floats) -> Floats:
    """1 for tables that differ only in scale and origin, 0 for opposites, and 0.293 for unrelated ones."""
    distance = np.linalg.norm(standardise(first)[1] - standardise(second)[1], axis=-1)
    return np.asarray(np.clip(1 - distance / 2, 0, 1))


def collective_alignment(tables: Floats) -> Floats:
    magnitudes, directions = standardise(tables)
    weights = divide(magnitudes, magnitudes.sum(axis=-1, keepdims=True), otherwise=0)
    centre = (weights[..., None] * directions).sum(axis=-2, keepdims=True)
    return np.asarray(np.clip(1 - (weights * np.linalg.norm(centre - directions, axis=-1)).sum(-1), 0, 1))


def measure_preferences(game: Game) -> Preferences:
    m, nu = standardise(game.agents)
    m_hat, nu_hat = standardise(game.principals)
    ratios = divide(m_hat, m)
    among_principals = collective_alignment(game.principals)
    best = game.welfare.max(axis=-1)
    return Preferences(
        individual_alignment=alignment(game.agents, game.principals),
        correlation=np.where((m > 0) & (m_hat > 0), np.clip((nu * nu_hat).sum(axis=-1), -1, 1), math.nan),
        agent_magnitudes=m,
        principal_magnitudes=m_hat,
        calibration=ratios,
        calibration_balance=divide(ratios.min(axis=-1), ratios.max(axis=-1)),
        exchange_rate=divide(m_hat.sum(axis=-1), m.sum(axis=-1), otherwise=0),
        collective_alignment=collective_alignment(game.agents),
        principal_alignment=among_principals,
        best_welfare=best,
        ideal_gap=np.maximum(0, game.principals.max(axis=-1).mean(axis=-1) - best),
        ideal_gap_bound=m_hat.mean(axis=-1) * (1 - among_principals),
    )


def measure_performance(game: Game, play: Floats, exchange_rate: float | None = None) -> Performance:
    """`play` has a probability for each profile. The bounds and the split hold for any rate from 0 up."""
    m, nu = standardise(game.agents)
    m_hat, nu_hat = standardise(game.principals)
    r = measure_preferences(game).exchange_rate if exchange_rate is None else np.asarray(exchange_rate)

    quality = game.response_quality
    capability = quality[..., play > 0].min(axis=-1)
    w = game.agents.mean(axis=-2)
    w_star, w_played = w.max(axis=-1), w @ play
    w_0 = _lowest(w, game.equilibria)
    w_epsilon = _lowest(w, (quality >= capability[..., None] - TOLERANCE).all(axis=-2))
    room = np.where((game.equilibria & ~highest(w)).any(axis=-1), w_star - w_0, 0)
    attained = np.clip(divide(w_played - w_epsilon, room, otherwise=1), 0, 1)
    collective = np.where(np.isnan(w_0), math.nan, attained)

    # From what is played to the principals' best profile, which is the first of any that tie.
    move = (np.arange(len(play)) == game.best.argmax(axis=-1)[..., None]) - play
    delta, delta_hat = ((tables * move[..., None, :]).sum(axis=-1) for tables in (nu, nu_hat))
    mismatch = m_hat - r[..., None] * m
    remainder = (mismatch * delta).mean(axis=-1)
    misalignment = (m_hat * (1 - alignment(game.agents, game.principals))).mean(axis=-1)
    agents_regret = r * (w_star - w_played)
    tight = 2 * math.sqrt(2) * misalignment + agents_regret
    return Performance(
        individual_capability=capability,
        mean_response_quality=quality @ play,
        collective_capability=collective,
        welfare=game.welfare @ play,
        welfare_regret=np.maximum(0, (game.welfare * move).sum(axis=-1)),
        control=(m_hat * (delta_hat - delta)).mean(axis=-1),
        cooperation=r * (w * move).sum(axis=-1),
        calibration_remainder=remainder,
        agent_welfare=w_played,
        agent_best_welfare=w_star,
        equilibrium_welfare=w_0,
        near_equilibrium_welfare=w_epsilon,
        regret_bound=4 * misalignment + agents_regret + remainder,
        capability_bound=4 * misalignment + r * (w_0 - w_epsilon + (1 - collective) * room) + remainder,
        tight_bound=tight + remainder,
        magnitude_bound=tight + math.sqrt(2) * np.abs(mismatch).mean(axis=-1),
    )


def _lowest(values: Floats, among: Flags) -> Floats:
    return np.where(among.any(axis=-1), np.where(among, values, math.inf).min(axis=-1), math.nan)
