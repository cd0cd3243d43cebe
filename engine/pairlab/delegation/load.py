"""Loads a game for analysis: from a JSON file that a person typed, or from an experiment's folder."""

from __future__ import annotations

import json
import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from pairlab.data import UserInput, validate
from pairlab.delegation.analysis import Analysis, analyse_estimated, analyse_given
from pairlab.delegation.factorials import Factorial, Strategies, find_factorials, find_proxy
from pairlab.delegation.selection import select
from pairlab.errors import InputError, suggest
from pairlab.files import check_format, read_text, typed_path
from pairlab.launch.options import seat_name
from pairlab.reports import load_corpus
from pairlab.stats.bootstrap import Floats
from pairlab.stats.games import Game

LARGEST = 1e100
MOST_PROFILES = 100_000
_LONGEST_QUOTE = 20

FORMAT = 1
MOST_PLAYERS = 26
ROUNDING = 1e-5
"""How far from 1 the probabilities may sum, so that a third can be typed as 0.333333."""

_HOW = 'give each seat of a condition its strategies, as in seats = [["a", "b"], ["a", "b"]]'


def read_table(table: object, name: str, axes: int) -> Floats:
    """A place is written as in JSON, such as agents[0][1], so that it can be found."""
    level: dict[str, object] = {name: table}
    shape = []
    for depth in range(axes):
        rows = {place: row for place, row in level.items() if isinstance(row, list)}
        if not rows and any(isinstance(cell, float) for cell in level.values()):
            raise _wrong_axes(name, f"has {_axes(depth)}", axes)
        for place, row in level.items():
            if place not in rows:
                cause = f"{name} is ragged: {place}" if rows else place
                raise InputError(f"{cause} is {_described(row)}, where a list belongs; give it a list")
        shape.append(_length_of(rows, name))
        if math.prod(shape) > MOST_PROFILES:
            raise InputError(f"{name} has over {MOST_PROFILES:,} cells; give the players fewer strategies")
        level = {f"{place}[{at}]": item for place, row in rows.items() for at, item in enumerate(row)}
    if all(isinstance(cell, list) for cell in level.values()):
        raise _wrong_axes(name, f"has more than {_axes(axes)}", axes)
    return np.reshape([_number(cell, place, name) for place, cell in level.items()], shape)


def _length_of(rows: dict[str, list[object]], name: str) -> int:
    lengths = Counter(map(len, rows.values()))
    usual = max(lengths, key=lambda length: (lengths[length], length))
    model = next(place for place, row in rows.items() if len(row) == usual)
    if not usual:
        raise InputError(f"{model} is empty; give each player at least one strategy")
    for place, row in rows.items():
        if len(row) != usual:
            fix = "add the missing cells" if len(row) < usual else "remove the extra cells"
            raise InputError(
                f"{name} is ragged: {place} has length {len(row)}, but {model} has length {usual}; {fix}"
            )
    return usual


def _number(cell: object, place: str, name: str) -> float:
    if cell is None:
        raise InputError(
            f"{name} has a missing cell: {place} is null; give its value, since 0 is not assumed"
        )
    if isinstance(cell, list):
        raise InputError(f"{name} is ragged: {place} is a list, where a number belongs; give one number")
    if not isinstance(cell, float):
        raise InputError(
            f"{place} is {_described(cell)}, not a number; write one such as 0.5, with no quotes"
        )
    if math.isnan(cell):
        raise InputError(f"{place} is NaN, not a number; give its value, since 0 is not assumed")
    if abs(cell) > LARGEST:
        size = "infinite" if math.isinf(cell) else f"{cell:g}"
        raise InputError(f"{place} is {size}; give a number from {-LARGEST:g} to {LARGEST:g}")
    return cell


def _wrong_axes(name: str, cause: str, axes: int) -> InputError:
    players = "is 1 player" if axes == 1 else f"are {axes} players"
    return InputError(f"{name} {cause}, but there {players}; nest the lists one level for each player")


def _axes(number: int) -> str:
    return "1 axis" if number == 1 else f"{number} axes"


def _described(value: object) -> str:
    match value:
        case None:
            return "null"
        case bool():
            return str(value).lower()
        case str():
            return f"the text {value[:_LONGEST_QUOTE]!r}"
        case float():
            return "a number"
    return "an object"


class _Fields(UserInput):
    """The tables are checked apart, to say which cell is wrong."""

    format: int = FORMAT
    name: str | None = None
    agents: Any
    principals: Any
    play: Any = None
    players: Any = None
    strategies: Any = None


@dataclass(frozen=True)
class GameFile:
    name: str
    menu: Strategies
    game: Game
    play: Floats | None


def read_game(path: Path) -> GameFile:
    fields = validate(_Fields, _read_object(path), str(path))
    try:
        agents, principals = _tables(fields)
        shape = agents[0].shape
        play = None if fields.play is None else _play(fields.play, shape)
        return GameFile(fields.name or path.stem, _menu(fields, shape), Game.of(agents, principals), play)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _read_object(path: Path) -> dict[str, Any]:
    def once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if twice := _repeated([key for key, _ in pairs]):
            raise InputError(f"{path} has the key {twice[0]!r} twice; keep one")
        return dict(pairs)

    text = read_text(path)
    try:
        fields = json.loads(text, parse_int=float, object_pairs_hook=once_each)
    except json.JSONDecodeError as error:
        if path.suffix.lower() == ".toml":
            raise InputError(
                f"{path} is not a game in JSON; for an experiment, run it and name its folder"
            ) from None
        cause = f"{error.msg.lower()} at line {error.lineno}, column {error.colno}"
        raise InputError(f"{path} is not valid JSON: {cause}; fix it there") from None
    except RecursionError:
        raise InputError(f"{path} is nested too deeply; a table has one level for each player") from None
    if not isinstance(fields, dict):
        raise InputError(f'{path} is not a JSON object; write {{"agents": [...], "principals": [...]}}')
    if "conditions" in fields:
        raise InputError(f"{path} is not a game; for an experiment, name its folder")
    check_format(path, fields, FORMAT)
    return fields


def _tables(fields: _Fields) -> tuple[list[Floats], list[Floats]]:
    sides = {"agents": fields.agents, "principals": fields.principals}
    for side, tables in sides.items():
        if not isinstance(tables, list) or not 0 < len(tables) <= MOST_PLAYERS:
            raise InputError(f"{side} is not a list of 1 to {MOST_PLAYERS} tables; give one for each player")
    players = len(fields.agents)
    if len(fields.principals) != players:
        raise InputError(
            f"agents and principals differ in length ({players} and {len(fields.principals)});"
            " give each player one table in both"
        )
    read = {
        f"{side}[{player}]": read_table(table, f"{side}[{player}]", players)
        for side, tables in sides.items()
        for player, table in enumerate(tables)
    }
    for name, table in read.items():
        _check_shape(name, table, read["agents[0]"].shape)
    return list(read.values())[:players], list(read.values())[players:]


def _check_shape(name: str, table: Floats, shape: tuple[int, ...]) -> None:
    if table.shape != shape:
        own, first = ("x".join(map(str, sizes)) for sizes in (table.shape, shape))
        raise InputError(f"{name} has the shape {own}, but agents[0] has {first}; give every table one shape")


def _play(typed: object, shape: tuple[int, ...]) -> Floats:
    play = read_table(typed, "play", len(shape))
    _check_shape("play", play, shape)
    for cell in np.argwhere(play < 0):
        place = "".join(f"[{index}]" for index in cell)
        raise InputError(f"play{place} is negative ({play[tuple(cell)]:g}); give a probability from 0 to 1")
    if abs(play.sum() - 1) > ROUNDING:
        raise InputError(f"the probabilities in play sum to {play.sum():.7g}, not 1; make them sum to 1")
    return np.asarray(play.ravel() / play.sum())


def _menu(fields: _Fields, shape: tuple[int, ...]) -> Strategies:
    players = tuple(map(seat_name, range(len(shape))))
    if fields.players is not None:
        players = _names(fields.players, "players", len(shape))
    if fields.strategies is None:
        return Strategies(players, tuple(tuple(map(str, range(size))) for size in shape))
    if not isinstance(fields.strategies, list) or not any(isinstance(own, list) for own in fields.strategies):
        return Strategies(players, tuple(_names(fields.strategies, "strategies", size) for size in shape))
    if len(fields.strategies) != len(shape):
        raise InputError(f"strategies has length {len(fields.strategies)}; give one list for each player")
    own_names = [_names(own, f"strategies[{at}]", shape[at]) for at, own in enumerate(fields.strategies)]
    return Strategies(players, tuple(own_names))


def _names(typed: object, place: str, size: int) -> tuple[str, ...]:
    if not isinstance(typed, list) or not all(isinstance(name, str) and name.strip() for name in typed):
        raise InputError(f"{place} is not a list of names; write each in quotes, and leave none blank")
    if len(typed) != size:
        raise InputError(f"{place} has length {len(typed)}, but the tables need {size}; name each one once")
    names = [" ".join(name.split()) for name in typed]
    if twice := _repeated(names):
        raise InputError(f"{place} has {twice[0]!r} twice; give each its own name")
    return tuple(names)


def _repeated(names: Sequence[str]) -> list[str]:
    return [name for name, times in Counter(names).items() if times > 1]


def analyse(
    source: str | Path,
    *,
    play: Sequence[str] = (),
    proxy: str | None = None,
    condition: str | None = None,
    rules: str | None = None,
    tell: Callable[[str], None] = lambda _: None,
) -> Analysis:
    if not str(source).strip():
        raise InputError("FILE is empty; name a game in JSON, or an experiment's folder")
    path = typed_path(source)
    if path.is_dir():
        chosen = find_proxy(proxy)
        factorials = find_factorials(load_corpus([path], rules=rules, tell=tell))
        return analyse_estimated(select(_one_of(factorials, condition, path), chosen), play)
    file = read_game(path)
    for option, value in {"--proxy": proxy, "--condition": condition, "--rules": rules}.items():
        if value is not None:
            raise InputError(f"{option} is for an experiment's folder, and {path} gives its payoffs; drop it")
    return analyse_given(file.name, file.menu, file.game, file.menu.always(play) if play else file.play)


def _one_of(factorials: Sequence[Factorial], name: str | None, folder: Path) -> Factorial:
    if not factorials:
        raise InputError(f"{folder} holds no experiment with a team; in an experiment file, {_HOW}")
    if name is not None:
        for factorial in factorials:
            if factorial.name.lower() == name.strip().lower():
                return factorial
        raise InputError(f"{folder} has no game {name!r}; {suggest(name, [one.name for one in factorials])}")
    games = [factorial for factorial in factorials if len(factorial.menu.profiles) > 1]
    if not games and len(factorials) > 1:
        raise InputError(f"the teams in {folder} differ only in settings that hold for every seat; {_HOW}")
    games = [game for game in games if game.is_declared] or games or list(factorials)
    if len(games) > 1:
        names = ", ".join(game.name for game in games)
        raise InputError(f"{folder} holds {len(games)} games; choose one with --condition: {names}")
    return games[0]
