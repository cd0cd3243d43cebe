"""Shows a running experiment's dashboard, and connects it to the sessions that it opens."""

from __future__ import annotations

import contextlib
from collections.abc import AsyncIterator
from functools import partial

from textual.screen import Screen

from pairlab.config import Config
from pairlab.experiments.progress import Run, TrialProgress
from pairlab.launch.serve import attach
from pairlab.record.log import is_running
from pairlab.session.local import LocalConnection, SavedSession
from pairlab.threads import in_thread
from pairlab_tui.cli.screen import show_screen
from pairlab_tui.screens.dashboard import DashboardScreen
from pairlab_tui.screens.dashboard.visits import TrialWatchScreen
from pairlab_tui.screens.replay.player import Player
from pairlab_tui.screens.replay.screen import ReplayScreen
from pairlab_tui.screens.results import ForkHere


async def show_dashboard(run: Run, config: Config) -> None:
    """Until the user leaves, which they can do only once the run has ended."""
    await show_screen(DashboardScreen(run, open_session), config)


@contextlib.asynccontextmanager
async def open_session(trial: TrialProgress) -> AsyncIterator[Screen[ForkHere | None]]:
    folder = trial.folder
    if trial.standing != "finished" and is_running(folder):
        async with contextlib.AsyncExitStack() as stack:
            connection = await attach(folder)
            stack.push_async_callback(connection.close)
            yield TrialWatchScreen(connection, hosted=False, folder=folder)
    else:
        saved = await in_thread(SavedSession, folder)
        player = await in_thread(Player, saved.events)
        yield ReplayScreen(player, partial(LocalConnection, saved), folder)
