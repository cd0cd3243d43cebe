"""Arranges the dashboard's panes, keeps them up to date, and opens a session over them."""

from __future__ import annotations

import shlex
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager

from textual import events
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.screen import Screen

from pairlab.errors import PairlabError
from pairlab.experiments.progress import Progress, Run, TrialProgress
from pairlab_tui.keys import ACTIONS, bindings, keymap_of
from pairlab_tui.screens.dashboard.conditions import Conditions
from pairlab_tui.screens.dashboard.header import DashboardHeader
from pairlab_tui.screens.dashboard.trials import Trials, kind_of, notice_blocks, trial_blocks, why_not_open
from pairlab_tui.screens.dashboard.visits import dashboard_help, fork_command, stop_question
from pairlab_tui.screens.overlay import QuestionOverlay
from pairlab_tui.screens.results import ForkHere, OverlayResult
from pairlab_tui.themes import stylesheet
from pairlab_tui.widgets.bars import Banner, Hint, KeyBar
from pairlab_tui.widgets.canvas import copy_text
from pairlab_tui.widgets.menu import Menu, Panel
from pairlab_tui.widgets.pane_layout import WIDE
from pairlab_tui.widgets.prompt import PromptRequest, PromptScreen

Opener = Callable[[TrialProgress], AbstractAsyncContextManager[Screen[ForkHere | None]]]
"""Gives the screen for a session, whose connection lasts as long as the block."""

_KEYS = (
    *("up", "down", "page_up", "page_down", "top", "home_bottom", "next_pane", "previous_pane"),
    *("details", "back", "stop", "theme", "help", "leave"),
)
_NOTE_SECONDS = 15


class DashboardScreen(Screen[None], inherit_bindings=False):
    DEFAULT_CSS = stylesheet(__file__)
    AUTO_FOCUS = ""
    # All are handled as they arrive, so that keys typed ahead keep their order.
    BINDINGS = bindings(
        *_KEYS,
        ACTIONS["home_outcome"]._replace(runs="next_kind"),
        ACTIONS["home_filter"]._replace(runs="filter"),
        priority=True,
    )

    def __init__(self, run: Run, open_session: Opener) -> None:
        super().__init__()
        self._run, self._open_session = run, open_session
        self._progress = run.progress
        self._drawn: Progress | None = None
        self._header, self._key_bar = DashboardHeader(self._progress), KeyBar()
        self._conditions, self._trials = Conditions(id="conditions"), Trials(self._progress)
        self._picked, self._notices = Panel(id="picked"), Menu(id="notices")
        self._notices.placeholder = "No errors, and nothing is left out."
        self._side = Vertical(self._picked, self._notices, id="side")
        self._pane: Menu = self._trials
        self._answer = Banner()
        self._noted_at = 0.0
        self._is_visiting = self._leaves_at_the_end = self._is_interrupted = False

    def compose(self) -> ComposeResult:
        yield from (self._header, self._conditions)
        yield from (Horizontal(self._trials, self._side, id="lower"), self._key_bar)

    def on_mount(self) -> None:
        self._go_to(self._trials)
        self.run_worker(self._follow())

    def on_resize(self, event: events.Resize) -> None:
        self._go_to(self._pane)

    def on_screen_resume(self) -> None:
        self._draw()

    def on_menu_clicked(self, message: Menu.Clicked) -> None:
        if message.cursor is not None:
            message.menu.go_to(message.cursor)
        self._go_to(message.menu)
        self._moved()
        if message.is_double and message.cursor is not None:
            self.action_details()

    def action_next_pane(self, step: int) -> None:
        panes = [self._trials, self._notices, self._conditions]
        self._go_to(panes[(panes.index(self._pane) + step) % len(panes)])

    def action_move(self, rows: int) -> None:
        self._pane.action_move(rows)
        self._moved()

    def action_page(self, pages: int) -> None:
        self._pane.action_page(pages)
        self._moved()

    def action_top(self) -> None:
        self._pane.action_top()
        self._trials.is_pinned = self._trials.is_pinned and self._pane is not self._trials
        self._say(Banner())

    def action_bottom(self) -> None:
        self._pane.action_bottom()
        self._moved()

    def action_next_kind(self) -> None:
        self._narrow(self._trials.next_kind(), self._trials.words)

    async def action_filter(self) -> None:
        def accept(words: str) -> None:
            self._narrow(self._trials.kind, words)

        ask = PromptRequest("Filter", "a condition, a task or an outcome", accept, self._trials.words)
        await self.app.push_screen(PromptScreen(ask))

    def action_back(self) -> None:
        if self._answer.text or self._pane is not self._trials:
            self._answer = Banner()
            self._go_to(self._trials)
        else:
            self._narrow("", "")

    def action_details(self) -> None:
        trial = self._trials.picked
        if trial is None or self._is_visiting or not self._trials.display:
            return
        obstacle = why_not_open(trial)
        self._say(Banner(obstacle))
        if not obstacle:
            self._trials.is_pinned = self._is_visiting = True
            self.run_worker(self._visit(trial))

    def action_help(self) -> None:
        self.app.push_screen(dashboard_help(keymap_of(self)))

    async def action_stop(self) -> None:
        if self._progress.phase != "ended":
            await self._ask(is_leaving=False)

    async def action_leave(self) -> None:
        if self._progress.phase == "ended":
            self._close()
        else:
            await self._ask(is_leaving=True)

    async def _ask(self, *, is_leaving: bool) -> None:
        def on_answer(result: OverlayResult) -> None:
            if result in ("stop", "abandon"):
                self._leaves_at_the_end = is_leaving
                self._is_interrupted = self._is_interrupted or result == "abandon"
                self._run.stop(now=result == "abandon")
                self._progress = self._run.progress
            self._say(Banner())

        may_finish = self._progress.phase == "running"
        await self.app.push_screen(stop_question(is_leaving=is_leaving, may_finish=may_finish), on_answer)

    async def _follow(self) -> None:
        async for progress in self._run.updates():
            if progress.notes[-1:] != self._progress.notes[-1:]:
                self._noted_at = progress.seconds
            self._progress = progress
            self._draw()
        try:
            await self._run.finished()
        except Exception:
            # It never ran, so there is nothing to look at. The command gets the same error and prints it.
            self._leaves_at_the_end = True
        front = self.app.screen
        if isinstance(front, QuestionOverlay) and not self._is_visiting:
            front.close()
        self._draw()

    async def _visit(self, trial: TrialProgress) -> None:
        try:
            async with self._open_session(trial) as screen:
                fork = await self.app.push_screen_wait(screen)
        except (PairlabError, OSError) as error:
            self._answer = Banner.failure(error)
        else:
            if fork:
                command = fork_command(trial.folder, fork)
                copy_text(self, command)
                self._answer = Banner(f"Copied, to run in another terminal: {command}")
        self._is_visiting = False
        self._draw()

    def _close(self) -> None:
        if self.is_active:
            self.dismiss()

    def _go_to(self, pane: Menu) -> None:
        """A small screen has room for the sessions or the notices, not both."""
        self._pane, is_wide = pane, self.app.size.width >= WIDE
        self._trials.display = is_wide or pane is not self._notices
        self._side.display = is_wide or pane is self._notices
        self._picked.display = is_wide
        self.set_focus(pane)
        self._draw()

    def _moved(self) -> None:
        self._trials.is_pinned = self._trials.is_pinned or self._pane is self._trials
        self._say(Banner())

    def _narrow(self, kind: str, words: str) -> None:
        self._trials.narrow(kind, words)
        self._answer = Banner()
        self._go_to(self._trials)

    def _say(self, answer: Banner) -> None:
        self._answer = answer
        self._draw()

    def _draw(self) -> None:
        # While a session covers it, nothing of it shows.
        if not (self.is_attached and self.is_current):
            return
        progress, drawn = self._progress, self._drawn
        has_moved = drawn is None or progress.trials is not drawn.trials
        if has_moved:
            self._conditions.show_progress(progress)
            self._trials.show_progress(progress)
        if has_moved or (drawn and (progress.notes, progress.left_out) != (drawn.notes, drawn.left_out)):
            self._notices.offer("Notices", notice_blocks(progress), (), 0)
        self._drawn = progress
        self._picked.fill("Session", trial_blocks(self._trials.picked))
        self._header.show(progress, self._answer if self._answer.text else self._banner())
        self._key_bar.show(self._hints())
        if self._leaves_at_the_end and progress.phase == "ended":
            self._leaves_at_the_end = not self.is_active
            self._close()

    def _banner(self) -> Banner:
        progress = self._progress
        if progress.ending == "complete":
            return Banner(f"See the results with: pairlab report {shlex.quote(str(progress.folder))}", "good")
        if progress.ending:
            return Banner(f"Not complete: {progress.reason.removesuffix('.')}.", "warn")
        if progress.phase == "stopping":
            what = "Interrupting the sessions" if self._is_interrupted else "Finishing what has begun"
            return Banner(f"{what}. Run the same command to carry on.", "warn")
        is_fresh = progress.phase == "checking" or progress.seconds < self._noted_at + _NOTE_SECONDS
        return Banner(progress.notes[-1] if progress.notes and is_fresh and not self._side.display else "")

    def _hints(self) -> list[Hint]:
        trials, trial = self._trials, self._trials.picked
        hints = []
        if trial and trial.has_session and trials.display:
            hints.append(Hint("details", "watch" if kind_of(trial) == "running" else "replay"))
        if trials.kind or trials.words:
            hints.append(Hint("back", "show all"))
        hints.append(Hint("next_pane", "pane" if self._side.display else "notices"))
        hints += [Hint("stop", "stop")] * (self._progress.phase != "ended")
        hints += [Hint("home_outcome", "outcome", "next_kind"), Hint("home_filter", "filter", "filter")]
        return [*hints, Hint("theme", "theme")]
