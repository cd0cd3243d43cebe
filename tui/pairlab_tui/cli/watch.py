"""`pairlab watch`: follows a session that runs in another process."""

from __future__ import annotations

from pairlab.catalog.find import find_session
from pairlab.errors import InputError
from pairlab.launch.serve import attach
from pairlab_tui.cli import options
from pairlab_tui.cli.host import fork_if_asked
from pairlab_tui.cli.output import has_terminal
from pairlab_tui.cli.screen import screen_config, show_screen
from pairlab_tui.cli.signals import run_until_signalled
from pairlab_tui.screens.results import ScreenResult


def watch(session: options.Session) -> None:
    """Watch a session that runs elsewhere. One that has ended opens at its end."""
    if not has_terminal():
        raise InputError(f"watch needs a terminal; print the session with: pairlab show {session}")
    from pairlab_tui.screens.watch.screen import WatchScreen

    folder, config = find_session(session), screen_config()

    async def follow() -> ScreenResult | None:
        connection = await attach(folder)
        try:
            return await show_screen(WatchScreen(connection, hosted=False, folder=folder), config)
        finally:
            await connection.close()

    fork_if_asked(folder, run_until_signalled(follow()))
