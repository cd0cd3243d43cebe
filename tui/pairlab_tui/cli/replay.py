"""The command that replays a saved session."""

from __future__ import annotations

import shlex
from pathlib import Path
from typing import Annotated

import typer

from pairlab.errors import InputError
from pairlab.files import typed_path
from pairlab_tui.cli import options
from pairlab_tui.cli.output import has_terminal


def replay(
    session: Annotated[
        str,
        typer.Argument(
            metavar="SESSION[#EVENT]",
            help=f"{options.SESSION_HELP} With #EVENT it opens at that event.",
        ),
    ],
) -> None:
    """Replay a saved session, from any seat. It needs no key, sandbox or task, and runs nothing again."""
    folder, at = find_moment(session)
    if not has_terminal():
        raise InputError(
            f"replay needs a terminal; print the session with: pairlab show {shlex.quote(str(folder))}"
        )
    replay_session(folder, at)


def find_moment(link: str) -> tuple[Path, int | None]:
    """A folder whose own name holds # is taken whole."""
    from pairlab.catalog.find import find_session

    name, mark, event = link.rpartition("#")
    try:
        return find_session(link), None
    except InputError:
        if not mark or "/" in event or typed_path(link).is_dir():
            raise
    folder = find_session(name)
    if not (event.isascii() and event.isdigit() and len(event) <= 12):
        raise InputError(f"{event!r} is not an event; give its number after the #, as in {name}#12")
    return folder, int(event)


def replay_session(folder: Path, at: int | None = None) -> None:
    """Show the session until the user leaves, and then run the fork that they asked for, if any."""
    from functools import partial

    from pairlab.config import load_config
    from pairlab.session.local import LocalConnection, SavedSession
    from pairlab_tui.cli.forking import fork_if_asked
    from pairlab_tui.cli.loop import run_until_signalled
    from pairlab_tui.cli.screening import show_screen
    from pairlab_tui.screens.replay.player import Player
    from pairlab_tui.screens.replay.screen import ReplayScreen
    from pairlab_tui.screens.results import ScreenResult

    config, saved = load_config(), SavedSession(folder)
    player = Player(saved.events)
    if at is not None:
        player.seek(player.checked(at))

    async def show() -> ScreenResult | None:
        return await show_screen(ReplayScreen(player, partial(LocalConnection, saved), folder), config)

    fork_if_asked(folder, run_until_signalled(show()))
