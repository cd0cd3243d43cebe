"""From the file or the folder that a user names to its analysis."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path

from pairlab.delegation.analysis import Analysis, analyse_estimated, analyse_given
from pairlab.delegation.factorials import Factorial, find_factorials, find_proxy
from pairlab.delegation.game_file import read_game
from pairlab.delegation.selection import select
from pairlab.errors import InputError, suggest
from pairlab.files import typed_path
from pairlab.reports import load_corpus

_HOW = 'give each seat of a condition its strategies, as in seats = [["a", "b"], ["a", "b"]]'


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
