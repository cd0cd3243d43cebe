"""What owners should do about a game."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from pairlab.delegation.analysis import LEVEL, Analysis
from pairlab.delegation.factorials import label_of
from pairlab.delegation.numbers import difference, payoff
from pairlab.delegation.selection import ENOUGH_SESSIONS
from pairlab.reports.numbers import p_value
from pairlab.stats.games import Game
from pairlab.text.wording import count, listed

LARGE = 0.1
"""Of the widest range of payoffs that an owner has."""
SETTLED = 0.9
"""The share of resamples that must agree."""

Action = Literal["adopt", "enforce", "nothing_to_choose", "run_more"]

_NO_SHARED_PAIR = "No pair of features is judged in every cell"
_ADVICE = {
    "control": "Much is lost to control ({}), so the agents' payoffs mislead them."
    " Give them feedback from after the merge.",
    "calibration_remainder": "Much is lost to calibration ({})."
    " Reweight the agents' rewards or budgets towards their owners' stakes.",
    "ideal_gap": "No profile suits every owner: the ideal gap is {}. Sequence or re-split the features.",
}


@dataclass(frozen=True)
class Decision:
    action: Action
    text: str
    profile: int | None = None
    doubts: Sequence[str] = ()
    """What more sessions might overturn."""
    advice: Sequence[tuple[str, str]] = ()
    """The measure that is large, and what to do about it."""


def decide(analysis: Analysis) -> Decision:
    game, selection = analysis.game, analysis.selection
    if len(analysis.menu.profiles) == 1:
        fix = ' Give each a list of them, as in seats = [["a", "b"], ["a", "b"]].' if selection else ""
        return _nothing(f"no player has a second strategy.{fix}")
    if selection and selection.factorial.is_one_strategy:
        return _nothing("each seat's strategies are the same in all but name.")
    if game is None:
        missing = listed(map(label_of, selection.missing if selection else ()), 3)
        cause = f"A cell is missing: no session of {missing} is judged" if missing else _NO_SHARED_PAIR
        return Decision("run_more", f"{cause}, so the game cannot be estimated. Run what is still needed.")
    advice = list(_advice(analysis, game))
    if game.best.all():
        return _nothing("every profile gives the owners the same mean payoff.", advice)
    if analysis.flatness and (p := analysis.flatness.welfare) > LEVEL:
        cause = f"the profiles differ by no more than noise would (p = {p_value(p)})."
        return _nothing(
            f"{cause} Take the cheapest, or run more sessions to find a small difference.", advice
        )
    if (across := analysis.across_tasks) is not None and across > LEVEL:
        cause = f"the profiles differ, but the tasks do not agree on how (p = {p_value(across)})."
        return _nothing(f"{cause} Take the cheapest, or run more tasks.", advice)
    if analysis.flatness:
        if not (held_out := analysis.resampling and analysis.resampling.held_out):
            text = "The profiles differ, but there is too little to check a choice on other sessions."
            return Decision("run_more", f"{text} Add tasks, pairs of features or repeats.")
        if held_out.lead <= 0:
            return _nothing("the profile that is best on half of the work is no better on the rest.", advice)
    # Of the profiles that tie for best, one that needs no enforcing comes first.
    best = int((game.best * (1 + game.equilibria)).argmax())
    action: Action = "adopt" if game.equilibria[best] else "enforce"
    return Decision(
        action, _recommendation(analysis, game, best), best, list(_doubts(analysis, best)), advice
    )


def _nothing(cause: str, advice: Sequence[tuple[str, str]] = ()) -> Decision:
    return Decision("nothing_to_choose", f"There is nothing to choose: {cause}", advice=advice)


def _recommendation(analysis: Analysis, game: Game, best: int) -> str:
    menu = analysis.menu
    standing = "ties for best" if game.best.sum() > 1 else "is best"
    merit = f"It {standing} for the owners (mean payoff {payoff(analysis, game.welfare[best])})"
    if game.equilibria[best]:
        return f"Make {menu.label(best)} the default. {merit}, and no agent gains by leaving it."
    lures = [
        f"agent {menu.players[player]} gains {difference(analysis, gain)}"
        f" by changing to {_best_reply(analysis, game, best, player)}"
        for player, gain in enumerate(game.gains[:, best])
        if gain
    ]
    return f"Enforce {menu.label(best)} in the harness, or share the reward. {merit}, but {listed(lures)}."


def _best_reply(analysis: Analysis, game: Game, profile: int, player: int) -> str:
    place: list[int | slice] = list(map(int, np.unravel_index(profile, game.shape)))
    place[player] = slice(None)
    return analysis.menu.strategies[player][int(game.agents[player].reshape(game.shape)[*place].argmax())]


def _doubts(analysis: Analysis, best: int) -> Iterator[str]:
    if not (resampling := analysis.resampling):
        return
    if resampling.best[best] < SETTLED:
        rival = int(np.where(analysis.menu.pure(best), -1, resampling.best).argmax())
        yield (
            f"Which profile is best is not settled: this one is in {resampling.best[best]:.0%} of resamples,"
            f" and {analysis.menu.label(rival)} in {resampling.best[rival]:.0%}."
        )
    assert analysis.game and analysis.selection
    fewest = min(Counter(seen.profile for seen in analysis.selection.observations).values())
    if fewest < ENOUGH_SESSIONS:
        yield f"A profile has only {count(fewest, 'session')}. Plan on {ENOUGH_SESSIONS} or more."
    share = resampling.equilibrium[best]
    if (share if analysis.game.equilibria[best] else 1 - share) < SETTLED:
        yield f"Whether it needs enforcing is not settled: it is an equilibrium in {share:.0%} of resamples."


def _advice(analysis: Analysis, game: Game) -> Iterator[tuple[str, str]]:
    """In an estimate, the low end of the interval must be large."""
    large = LARGE * float(np.ptp(game.principals, axis=-1).max())
    held_out = analysis.resampling and analysis.resampling.held_out
    for name, text in _ADVICE.items():
        if (value := analysis.score(name)) is None:
            continue
        evidence = [value]
        if name != "ideal_gap":
            # Terms that cancel each other cost nothing.
            evidence.append(analysis.score("welfare_regret") or 0)
        if analysis.selection:
            evidence.append((analysis.interval(name) or (0, 0))[0])
            evidence += [held_out.ideal_gap] if held_out and name == "ideal_gap" else []
        if min(evidence) > large > 0:
            yield name, text.format(difference(analysis, value))
