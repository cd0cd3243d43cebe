"""Draws a game's tables as heat maps, with its equilibria and its best profiles marked."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import numpy as np

from pairlab.delegation.analysis import Analysis
from pairlab.delegation.numbers import in_units, payoffs, shown_interval
from pairlab.reports.document import Block, HeatMap, Note, Table, Unit
from pairlab.reports.numbers import span
from pairlab.stats.bootstrap import Floats
from pairlab.stats.games import Game
from pairlab.text.wording import count

MOST_ROWS = 32
MOST_STRATEGIES_IN_A_GRID = 8


def payoff_blocks(analysis: Analysis, game: Game) -> Iterator[Block]:
    menu = analysis.menu
    stable = [menu.label(number) for number in np.flatnonzero(game.equilibria)]
    if len(stable) == len(menu.profiles):
        yield Note("Every profile is an equilibrium: no agent's own choice changes its payoff.")
    elif stable:
        named = "; ".join(stable[:4]) + (f"; and {len(stable) - 4} more" if stable[4:] else "")
        yield Note(f"No agent gains by a change of its own at: {named}.")
    else:
        yield Note("There is no pure equilibrium: at every profile, some agent gains by a change of its own.")
    yield Note("E marks an equilibrium of the agents, and * a profile that is best for the owners.")
    rows = _rows_shown(game)
    if len(rows) < len(menu.profiles):
        total = count(len(menu.profiles), "profile")
        yield Note(
            f"Of {total}, these are the equilibria and the best, up to {MOST_ROWS}. JSON has them all."
        )
    is_grid = len(game.shape) == 2 and max(game.shape) <= MOST_STRATEGIES_IN_A_GRID and len(rows) > 1
    yield from _grids(analysis, game) if is_grid else _lists(analysis, game, rows)
    yield from _standings(analysis, game, rows)


def _rows_shown(game: Game) -> list[int]:
    """The best for the owners come first. Equilibria are the last to be cut, but for the very best."""
    ranked = list(map(int, np.argsort(-game.welfare, kind="stable")))
    equilibria = game.equilibria
    kept = {ranked[0], *sorted(ranked[1:], key=lambda number: not equilibria[number])[: MOST_ROWS - 1]}
    return [number for number in ranked if number in kept]


def _marks(game: Game) -> list[str]:
    return [
        "*" * int(best) + "E" * int(stable) for best, stable in zip(game.best, game.equilibria, strict=True)
    ]


def _unit(analysis: Analysis) -> Unit:
    return "share" if analysis.selection else "number"


def _caption(analysis: Analysis, text: str, *, of_agents: bool) -> str:
    """A figure may be used alone, so it carries its own labels."""
    if not (selection := analysis.selection):
        return text
    meaning = f", by the proxy: {selection.proxy.meaning}" if of_agents else ": passing after the merge"
    return f"{text.removesuffix('.')}{meaning}."


def _axis(analysis: Analysis, name: str) -> str:
    return f"{name}\n(scripted)" if analysis.selection and analysis.selection.factorial.scripted else name


def _grids(analysis: Analysis, game: Game) -> Iterator[HeatMap]:
    menu, marks = analysis.menu, _marks(game)
    rows, columns = (
        [f"{player}: {name}" for name in own]
        for player, own in zip(menu.players, menu.strategies, strict=True)
    )
    for side, tables in (("Owner", game.principals), ("Agent", game.agents)):
        for number, (player, table) in enumerate(zip(menu.players, tables, strict=True)):
            texts = [" ".join(cell).strip() for cell in zip(marks, payoffs(analysis, table), strict=True)]
            yield HeatMap(
                name=f"{side.lower()}-{number + 1}",
                caption=_caption(analysis, f"{side} {player}'s payoffs.", of_agents=side == "Agent"),
                axis=_axis(analysis, f"{side} {player}"),
                rows=rows,
                columns=columns,
                values=table.reshape(game.shape).tolist(),
                texts=[texts[start : start + len(columns)] for start in range(0, len(texts), len(columns))],
                unit=_unit(analysis),
            )


def _lists(analysis: Analysis, game: Game, rows: list[int]) -> Iterator[HeatMap]:
    """A row for each profile, since a page has only two axes."""
    menu, marks = analysis.menu, _marks(game)
    sides: Mapping[str, Floats] = {"Owner": game.principals, "Agent": game.agents}
    for side, tables in sides.items():
        text = f"The {side.lower()}s' payoffs for the strategies of {' + '.join(menu.players)}."
        yield HeatMap(
            name=f"{side.lower()}s",
            caption=_caption(analysis, text, of_agents=side == "Agent"),
            axis=_axis(analysis, f"{side}s"),
            rows=[f"{menu.label(number)} {marks[number]}".strip() for number in rows],
            columns=[f"{side} {player}" for player in menu.players],
            values=tables.T[rows].tolist(),
            texts=list(zip(*(payoffs(analysis, table[rows]) for table in tables), strict=True)),
            unit=_unit(analysis),
        )


def _standings(analysis: Analysis, game: Game, rows: list[int]) -> Iterator[Table]:
    menu, resampling, marks = analysis.menu, analysis.resampling, _marks(game)
    heading = " + ".join(menu.players)
    means, gains = [], []
    for number, welfare in zip(rows, payoffs(analysis, game.welfare[rows]), strict=True):
        label = f"{menu.label(number)} {marks[number]}".strip()
        means.append([label, welfare])
        gains.append([label, *(in_units(analysis, "gains", own, number) for own in range(len(game.shape)))])
        if resampling:
            shares = (f"{found[number]:.0%}" for found in (resampling.best, resampling.equilibrium))
            means[-1] += [span(shown_interval(analysis, "welfares", number)), *shares]
    if resampling:
        columns = [heading, "Owners' mean", "95% interval", "Best in", "Equilibrium in"]
        yield Table(columns, means, "The last two are shares of the resamples.")
    else:
        yield Table([heading, "Owners' mean"], means)
    caption = "The most that each agent gains by changing only its own strategy"
    caption += ", in points." if analysis.selection else "."
    yield Table([heading, *(f"Agent {player}" for player in menu.players)], gains, caption)
