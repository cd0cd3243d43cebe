import math

import numpy as np
import pytest

from pairlab.stats.games import (
    Game,
    alignment,
    collective_alignment,
    measure_performance,
    measure_preferences,
)

DILEMMA = [[[3, 0], [5, 1]], [[3, 5], [0, 1]]]
PENNIES = [[[1, 0], [0, 1]], [[0, 1], [1, 0]]]
MATCH = [[1, 0], [0, 1]]
GENERAL = Game.of(
    [[[6, 2, 1], [7, 4, 2], [5, 3, 3]], [[6, 7, 4], [2, 4, 3], [1, 1, 3]]],
    [
        [[0.6, 0.3, 0.1], [0.5, 0.4, 0.2], [0.3, 0.2, 0.2]],
        [[0.7, 0.5, 0.3], [0.2, 0.4, 0.3], [0.1, 0.1, 0.2]],
    ],
)
PLAYED = [
    (Game.of(DILEMMA, DILEMMA), {(1, 1): 1}),
    (Game.of([[[1, 1], [0, 0]], [[0, 0], [2, 2]]], [[[4, 4], [0, 0]], [[0, 0], [1, 1]]]), {(1, 0): 1}),
    (GENERAL, {(1, 0): 0.25, (1, 1): 0.75}),
]
VECTORS = {
    "agent_magnitudes": ([3.840573] * 2, [1, 2], [5.656854, 5.849976]),
    "principal_magnitudes": ([3.840573] * 2, [4, 1], [0.457044, 0.555778]),
    "individual_alignment": ([1, 1], [1, 1], [0.739055, 0.786742]),
    "collective_alignment": (0.079425, 0.111111, 0.225152),
    "principal_alignment": (0.079425, 0.36, 0.528486),
    "individual_capability": ([1, 1], [0, 1], [1, 0]),
    "agent_best_welfare": (3, 1, 6),
    "equilibrium_welfare": (1, 0.5, 3),
    "near_equilibrium_welfare": (1, 0.5, 3),
    "agent_welfare": (1, 1, 4.125),
    "collective_capability": (0, 1, 0.375),
    "calibration": ([1, 1], [4, 0.5], [0.080795, 0.095005]),
    "exchange_rate": (1, 1.666667, 0.088019),
    "best_welfare": (3, 2, 0.65),
    "welfare": (1, 0.5, 0.3875),
    "welfare_regret": (2, 1.5, 0.2625),
    "control": (0, 0, 0.093247),
    "cooperation": (2, -0.833333, 0.165036),
    "calibration_remainder": (0, 2.333333, 0.004217),
    "regret_bound": (2, 2.333333, 0.644828),
    "capability_bound": (2, 2.333333, 0.644828),
    "tight_bound": (2, 2.333333, 0.505535),
    "magnitude_bound": (2, 3.299832, 0.559114),
    "ideal_gap": (2, 0.5, 0),
    "ideal_gap_bound": (3.535534, 1.6, 0.238780),
}


def measured(game, chances):
    play = np.zeros(game.shape)
    for profile, chance in chances.items():
        play[profile] = chance
    return vars(measure_preferences(game)) | vars(measure_performance(game, play.ravel()))


def holds(found, **expected):
    for name, value in expected.items():
        assert found[name].tolist() == pytest.approx(value, abs=1e-5, nan_ok=True), name


def equilibria(game):
    return np.argwhere(game.equilibria.reshape(game.shape)).tolist()


@pytest.mark.parametrize("number", range(3), ids=["dilemma", "miscalibrated", "general"])
def test_the_worked_games_have_their_known_values(number):
    holds(measured(*PLAYED[number]), **{name: values[number] for name, values in VECTORS.items()})
    assert equilibria(PLAYED[number][0]) == ([[1, 1]], [[0, 0], [0, 1]], [[1, 1], [2, 2]])[number]


def test_three_strategies_give_a_graded_capability():
    holds(
        measured(GENERAL, {(0, 0): 0.25, (1, 1): 0.75}),
        individual_capability=[0.5, 0.666667],
        mean_response_quality=[0.875, 0.916667],
        collective_capability=0.5,
        welfare_regret=0.1875,
        control=0.055650,
        cooperation=0.132029,
        calibration_remainder=-0.000179,
        regret_bound=0.607425,
        capability_bound=0.607425,
    )


def test_a_constant_table_has_no_direction_correlation_or_ratio():
    holds(
        measured(Game.of([[[1, 1], [1, 1]], MATCH], [MATCH, MATCH]), {(0, 1): 1}),
        individual_alignment=[0.5, 1],
        correlation=[math.nan, 1],
        calibration=[math.nan, 1],
        collective_alignment=1,
        exchange_rate=2,
        equilibrium_welfare=1,
        near_equilibrium_welfare=0.5,
        collective_capability=1,
        welfare_regret=1,
        calibration_remainder=-0.5,
        regret_bound=1.5,
        capability_bound=1.5,
    )


def test_with_no_pure_equilibrium_collective_capability_is_not_defined():
    game = Game.of(PENNIES, PENNIES)
    assert equilibria(game) == []
    holds(
        measured(game, dict.fromkeys(np.ndindex(2, 2), 0.25)),
        collective_alignment=0,
        equilibrium_welfare=math.nan,
        collective_capability=math.nan,
        capability_bound=math.nan,
        regret_bound=0,
        welfare_regret=0,
        ideal_gap=0.5,
        ideal_gap_bound=1,
    )


def test_unrelated_preferences_score_0_293_and_one_loud_player_looks_aligned():
    assert alignment(np.array([1.0, 1, 0, 0]), np.array([1.0, 0, 1, 0])) == pytest.approx(0.292893, abs=1e-6)
    assert collective_alignment(np.array([[1000.0, 0], [0, 1]])) > 0.99


@pytest.mark.parametrize("unit", [1e-10, 1, 1e12])
def test_equilibria_depend_neither_on_the_unit_nor_on_rounding(unit):
    assert equilibria(Game.of(np.multiply(DILEMMA, unit), DILEMMA)) == [[1, 1]]
    tied = np.multiply([[0.1 + 0.2, 0.3, 0]], unit)
    assert equilibria(Game.of(tied, tied)) == [[0], [1]]


def random_games(chance, shape, many):
    size = (many, len(shape), math.prod(shape))
    agents = chance.normal(size=size) * chance.lognormal(size=(*size[:2], 1))
    tied = chance.integers(0, 3, (2, *size)).astype(float)
    constant = agents * (chance.random((*size[:2], 1)) < 0.5) + 1
    kinds = [
        (agents, chance.normal(size=size)),
        (agents, agents * chance.lognormal(size=(*size[:2], 1)) + 2),
        (agents, agents + chance.normal(size=size) / 10),
        tied,
        (constant, tied[0]),
        (tied[0], constant),
    ]
    return Game(shape, *np.concatenate(kinds, axis=1))


@pytest.mark.parametrize("shape", [(4,), (2, 2), (3, 3), (1, 4), (4, 6), (2, 2, 2), (2, 3, 4), (2, 3, 2, 2)])
def test_no_random_game_breaks_a_bound_and_the_split_is_exact(shape):
    chance, profiles = np.random.default_rng(list(shape)), math.prod(shape)
    for round_ in range(12):
        game, play = random_games(chance, shape, 40), np.zeros(profiles)
        support = chance.choice(profiles, size=(1, 2, profiles)[round_ % 3], replace=False)
        play[support] = chance.dirichlet(np.ones(len(support)))
        tables = measure_preferences(game)
        found = measure_performance(game, play, chance.exponential() if round_ % 2 else None)
        regret = game.welfare.max(axis=-1) - game.welfare @ play
        assert np.allclose(found.welfare_regret, regret, rtol=0, atol=1e-9)
        split = found.control + found.cooperation + found.calibration_remainder
        assert np.allclose(split, regret, rtol=0, atol=1e-9)
        for bound in (found.regret_bound, found.tight_bound, found.magnitude_bound):
            assert (regret <= bound + 1e-9).all()
        has_equilibrium = game.equilibria.any(axis=-1)
        assert ((regret <= found.capability_bound + 1e-9) == has_equilibrium).all()
        assert (tables.ideal_gap <= tables.ideal_gap_bound * math.sqrt(1 - 1 / profiles) + 1e-9).all()
        varies = ~np.isnan(tables.correlation)
        from_correlation = 1 - np.sqrt((1 - tables.correlation[varies]) / 2)
        assert np.allclose(tables.individual_alignment[varies], from_correlation, atol=1e-6)


def test_gains_among_three_players_match_trying_every_change():
    shape = (2, 3, 4)
    tables = np.random.default_rng(1).integers(0, 4, (3, *shape))
    gains = Game.of(tables, tables).gains.reshape(tables.shape)
    for player, *profile in np.ndindex(tables.shape):
        changes = [(*profile[:player], own, *profile[player + 1 :]) for own in range(shape[player])]
        best = max(tables[player][change] for change in changes)
        assert gains[player, *profile] == best - tables[player, *profile]
