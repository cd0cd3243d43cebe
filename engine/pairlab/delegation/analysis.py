"""Measures a game, whether it was given or estimated, and withholds what is only noise."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from pairlab.delegation.factorials import Strategies
from pairlab.delegation.selection import GameSessions
from pairlab.stats.bootstrap import Floats
from pairlab.stats.games import (
    Flags,
    Game,
    Performance,
    Preferences,
    highest,
    measure_performance,
    measure_preferences,
)
from pairlab.stats.sampled_games import Flatness, HeldOut, Sample

LEVEL = 0.05
MEASURES = tuple(found.name for kind in (Preferences, Performance) for found in dataclasses.fields(kind))
OF_EACH_PLAYER = (
    *("individual_alignment", "correlation", "agent_magnitudes", "principal_magnitudes", "calibration"),
    *("individual_capability", "mean_response_quality"),
)
SPLIT = ("control", "cooperation", "calibration_remainder")
BOUNDS = ("regret_bound", "capability_bound", "tight_bound", "magnitude_bound")

Scores = Mapping[str, Floats]
"""By name. NaN is what is not defined, not known, or withheld."""


@dataclass(frozen=True, eq=False)
class Resampling:
    intervals: Scores
    """The first axis holds the low end and the high. It also has the tables and the gains."""
    best: Floats
    """For each profile, the share of resamples in which it is best."""
    equilibrium: Floats
    held_out: HeldOut | None


@dataclass(frozen=True, eq=False)
class Analysis:
    name: str
    menu: Strategies
    scores: Scores
    game: Game | None = None
    """None if cells are missing."""
    play: Floats | None = None
    is_play_chosen: bool = False
    """Nobody named the play, so it is the agents' equilibrium that is worst for their owners."""
    selection: GameSessions | None = None
    """None for a game that was given, which is taken to be exact."""
    flatness: Flatness | None = None
    across_tasks: float | None = None
    """The p of no profile being better than another over tasks in general. Few tasks cannot tell."""
    resampling: Resampling | None = None
    withheld: Sequence[str] = ()

    def score(self, name: str, *index: int) -> float | None:
        value = float(self.scores[name][index])
        return None if math.isnan(value) else value

    def interval(self, name: str, *index: int) -> tuple[float, float] | None:
        if self.resampling is None:
            return None
        low, high = (float(end[index]) for end in self.resampling.intervals[name])
        return None if math.isnan(low) else (low, high)


def analyse_given(name: str, menu: Strategies, game: Game, play: Floats | None) -> Analysis:
    return Analysis(name, menu, _unknown(menu) | _measured(game, play), game, play)


def analyse_estimated(selection: GameSessions, played: Sequence[str] = ()) -> Analysis:
    name, menu = selection.factorial.name, selection.menu
    named = menu.always(played) if played else None
    if not selection.observations:
        return Analysis(name, menu, _unknown(menu), selection=selection)
    sample = Sample(menu.shape, selection.observations)
    game, flatness = sample.game, sample.flatness()
    play = _worst_equilibrium(menu, game) if named is None else named
    noise = _noise(game, flatness, is_one_strategy=selection.factorial.is_one_strategy)
    scores = _measured(game, play)
    withheld = [measure for measure in MEASURES if measure in scores and np.any(noise.get(measure, False))]
    scores |= {measure: np.where(noise[measure], math.nan, scores[measure]) for measure in withheld}
    return Analysis(
        name=name,
        menu=menu,
        scores=_unknown(menu) | scores,
        game=game,
        play=play,
        is_play_chosen=named is None,
        selection=selection,
        flatness=flatness,
        across_tasks=sample.inconsistency() if selection.unit == "task" else None,
        resampling=_resample(sample, play, scores) if selection.unit else None,
        withheld=withheld,
    )


def _unknown(menu: Strategies) -> dict[str, Floats]:
    return {name: np.full(len(menu.players) if name in OF_EACH_PLAYER else (), math.nan) for name in MEASURES}


def _measured(game: Game, play: Floats | None) -> dict[str, Floats]:
    scores = vars(measure_preferences(game)) | ({} if play is None else vars(measure_performance(game, play)))
    tables = {"agents": game.agents, "principals": game.principals, "welfares": game.welfare}
    return scores | tables | {"gains": game.gains}


def _worst_equilibrium(menu: Strategies, game: Game) -> Floats:
    """The agents' equilibrium that is worst for the owners. With none, every profile equally."""
    if not len(stable := np.flatnonzero(game.equilibria)):
        return np.full(len(menu.profiles), 1 / len(menu.profiles))
    return menu.pure(int(stable[highest(-game.welfare[stable]).argmax()]))


def _noise(game: Game, flatness: Flatness, *, is_one_strategy: bool) -> dict[str, Flags | bool]:
    """Which measures rest on a table that might be flat. Such a table has a direction by chance alone."""
    level = 0 if is_one_strategy else LEVEL
    each_agent, each_owner = flatness.agents > level, flatness.principals > level
    agents, owners = flatness.any_agent > level, min(flatness.any_principal, flatness.welfare) > level
    # A proxy that is exactly constant is no noise: all the regret is then lost to control.
    split = owners or (agents and bool(np.ptp(game.agents, axis=-1).any()))
    return {
        **dict.fromkeys(("individual_alignment", "correlation", "calibration"), each_agent | each_owner),
        **dict.fromkeys(("individual_capability", "mean_response_quality"), each_agent),
        **dict.fromkeys(("ideal_gap", "ideal_gap_bound", "welfare_regret"), owners),
        **dict.fromkeys((*SPLIT, *BOUNDS, "exchange_rate"), split),
        "calibration_balance": bool((each_agent | each_owner).any()),
        "collective_alignment": bool(each_agent.any()),
        "principal_alignment": bool(each_owner.any()),
        "collective_capability": agents,
    }


def _resample(sample: Sample, play: Floats, scores: Scores) -> Resampling:
    games = sample.resampled()
    intervals = {}
    for name, drawn in _measured(games, play).items():
        # A measure that most resamples lack has no interval worth giving.
        is_unknown = np.isnan(scores[name]) | (np.isnan(drawn).mean(axis=0) > 0.5)
        ends = np.nanpercentile(np.where(is_unknown, 0, drawn), [2.5, 97.5], axis=0)
        intervals[name] = np.where(is_unknown, math.nan, ends)
    best = games.best / games.best.sum(axis=-1, keepdims=True)
    return Resampling(intervals, best.mean(axis=0), games.equilibria.mean(axis=0), sample.held_out())
