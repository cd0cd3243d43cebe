"""The screens that the dashboard opens over itself."""

from __future__ import annotations

import shlex
from pathlib import Path

from pairlab_tui.drawing.blocks import Prose
from pairlab_tui.keys import Keymap
from pairlab_tui.screens.overlay import Overlay, QuestionOverlay
from pairlab_tui.screens.results import ForkHere
from pairlab_tui.screens.watch.screen import WatchScreen
from pairlab_tui.widgets.dialog import Choice
from pairlab_tui.widgets.help_sheet import HelpSheet, KeyTable

_KEYS = {
    "details": "watch a running session, or replay a finished one",
    "up down": "pick a session, or scroll",
    "top home_bottom": "the start or the end",
    "next_pane": "next pane: sessions, notices, conditions",
    "home_outcome": "show one outcome, and then the next",
    "home_filter": "filter by condition, task or outcome",
    "back": "clear the filter",
    "stop": "stop the experiment; asks first",
    "theme": "light or dark",
    "leave": "quit; asks if running",
}
_ABOUT_RATES = (
    "A rate counts judged sessions only, never harness errors. Its 95% interval is the report's, and does"
    " not allow for stopping because of what it shows."
)


def dashboard_help(keymap: Keymap) -> Overlay:
    return Overlay(
        HelpSheet({"": [KeyTable.of(_KEYS.items(), keymap), Prose(), Prose(_ABOUT_RATES, "muted")]})
    )


class TrialWatchScreen(WatchScreen):
    """It only looks, since a session that was steered or stopped is no longer the team's result."""

    def action_leave(self) -> None:
        self.apply_result("abandon")

    def explain_why_not(self) -> None:
        self.say("A session of an experiment runs to its end. Stop the experiment from its dashboard.")

    def can_steer(self) -> bool:
        return False


def stop_question(*, is_leaving: bool, may_finish: bool) -> QuestionOverlay:
    sequel = ", and quit" * is_leaving
    finish = Choice(
        "f",
        f"Finish what has begun{sequel}",
        "Nothing new starts, and the table stays paired. Run the same command to carry on.",
        result="stop",
    )
    now = Choice(
        "n",
        f"Stop now{sequel}",
        "Running sessions are interrupted, and finished ones are kept. Run the same command to carry on.",
        result="abandon",
    )
    title = "The experiment is still running" if is_leaving else "Stop the experiment?"
    return QuestionOverlay(title, [*[finish] * may_finish, now, Choice("c", "Cancel", "Keep watching.")])


def fork_command(folder: Path, fork: ForkHere) -> str:
    words = ["pairlab", "fork", str(folder), "--at", str(fork.at)]
    options = [
        *(("--seat", seat) for seat in fork.seats),
        ("--message", fork.message),
        ("--from", fork.sender),
    ]
    for option, value in options:
        words += [option, value] if value else []
    return shlex.join(words)
