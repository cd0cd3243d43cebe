"""The watch screen: a session as it happens, or as it ended."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from textual.app import ComposeResult

from pairlab.errors import PairlabError
from pairlab.record import events as ev
from pairlab.record.view import Viewer, view
from pairlab.session.commands import Command, Pause, Stop, Unpause
from pairlab.session.connection import Connection
from pairlab.text.clean import squeeze
from pairlab.text.events import describe, when
from pairlab.text.wording import clock, count
from pairlab_tui.follower import FileCache, Follower, Frame
from pairlab_tui.keys import bindings
from pairlab_tui.screens.overlay import QuestionOverlay
from pairlab_tui.screens.results import ForkHere, OverlayResult
from pairlab_tui.screens.session.screen import position_at
from pairlab_tui.screens.session.with_findings import HELP, DiagnosedScreen
from pairlab_tui.widgets.bars import Hint, Standing, perspective_standing, verdict_standing
from pairlab_tui.widgets.dialog import Choice
from pairlab_tui.widgets.stage import Stage
from pairlab_tui.widgets.story import EntryPane
from pairlab_tui.widgets.timeline import Timeline

_HELP: Sequence[str | tuple[str, str]] = (
    *(
        "next_pane",
        "view",
        "zoom",
        ("up down", "pick an entry, or scroll"),
        ("page_up page_down", "by pages"),
    ),
    *("top", "live", "details", "merge", "boards", "verdict", "back"),
    *("freeze", "pause", "stop", "perspective"),
    *HELP,
    ("search next_match previous_match", "search, next, previous"),
    *(
        ("bookmark annotate", "bookmark, write a note"),
        "bookmarks",
        "copy_link",
        ("fork", "take over a seat"),
    ),
    *("theme", "help", "leave"),
)

_STOP = Choice("s", "Stop and judge now", "Every seat ends, and you stay for the verdict.", result="stop")
_ABANDON = Choice(
    "l", "Leave it unfinished", "The run is interrupted. Its record so far is kept.", result="abandon"
)
_DETACH = Choice("d", "Detach", "The run goes on without you.", result="abandon")
_CANCEL = Choice("c", "Cancel", "Keep watching.")


class WatchScreen(DiagnosedScreen):
    """`hosted` says that the runner lives in this process, so that leaving interrupts it."""

    BINDINGS = bindings("live", "freeze", "pause", "stop")

    def __init__(self, connection: Connection, *, hosted: bool, folder: Path | None = None) -> None:
        super().__init__(FileCache(connection), folder, is_observer=connection.viewer is None)
        self.follower = Follower(connection, lambda _: self.draw())
        self._connection = connection
        self._hosted = hosted
        self._frozen: Frame | None = None
        self._is_stopping = False
        self._has_shown_verdict = False

    @property
    def frame(self) -> Frame:
        return self._frozen or self.follower.seen

    @property
    def seq(self) -> int:
        picked = self.focused.picked if isinstance(self.focused, EntryPane) else None
        return self.frame.state.seq if picked is None else self.frame.state.story[picked].event.seq

    def compose(self) -> ComposeResult:
        yield from (self.header, self.finding_bar, self.match_bar, self.key_bar)

    def on_mount(self) -> None:
        self.read_bookmarks()
        self.draw()
        self.run_worker(self.follower.run())

    def history(self) -> Sequence[ev.Event]:
        frame = self.frame
        return [
            event for event in view(self.follower.events, frame.perspective) if event.seq <= frame.state.seq
        ]

    def record(self) -> tuple[Sequence[ev.Event], Frame]:
        return self.follower.events, self.follower.frame

    def place_of(self, seq: int) -> float:
        event = self.event_at(seq)
        return (event.time or 0) if event and self.follower.frame.is_timed else seq

    def seat_names(self) -> list[str]:
        return list(self.follower.frame.state.seats)

    def look_as(self, viewer: Viewer) -> FileCache:
        self._frozen = None
        self.follower.look_as(viewer)
        return self.files

    def jump(self, seq: int) -> None:
        """The screen stays live, and the entry is picked where it lies."""
        if self._frozen and seq > self._frozen.state.seq:
            self._frozen = None

    def tell(self, seq: int) -> tuple[str, str]:
        state = self.frame.state
        if (position := position_at(state, seq)) < 0:
            return f"#{seq}", ""
        entry = state.story[position]
        return f"#{seq}", f"{when(entry.event)} {describe(entry)}"

    def on_timeline_picked(self, message: Timeline.Picked) -> None:
        if self.stage:
            self.stage.go_to_time(message.seconds)

    def action_live(self) -> None:
        self._frozen = None
        if self.stage:
            self.stage.follow()
        self.draw()

    def action_freeze(self) -> None:
        self._frozen = None if self._frozen or self.frame.is_over else self.follower.seen
        self.draw()

    def action_verdict(self) -> None:
        if (frame := self.follower.seen).state.verdict:
            self._has_shown_verdict = True
            self._frozen = None
            self.open_verdict(frame)
        else:
            self.notify("There is no verdict yet.")

    def action_help(self) -> None:
        self.open_help(_HELP)

    async def action_fork(self) -> None:
        from pairlab_tui.screens.session.fork_dialog import ForkDialog, takeover_question

        latest = self.follower.frame
        if latest.imported or not latest.state.seats:
            self.say("This session cannot be forked: its log does not hold all that a seat needs.")
        elif latest.is_over:
            await self.app.push_screen(
                ForkDialog(latest.state, lambda result: self.call_later(self.apply_result, result))
            )
        elif latest.state.phase == "judging":
            self.say("The seats have ended. Wait for the verdict, and fork from any event in a replay.")
        else:
            self.push(takeover_question(latest.state, hosted=self._hosted))

    def action_pause(self) -> None:
        if self.can_steer():
            self._send(Unpause() if self.follower.frame.state.paused else Pause())

    def action_stop(self) -> None:
        if self.can_steer():
            self.push(stop_question())

    def action_leave(self) -> None:
        if self.follower.frame.is_over:
            self.apply_result("abandon")
        else:
            self.push(leave_question(hosted=self._hosted, can_stop=self.can_steer()))

    def can_steer(self) -> bool:
        """Whether the run can be paused or stopped from here. A screen that only looks says no."""
        latest = self.follower.frame
        return not latest.is_over and latest.state.phase != "judging"

    def draw(self) -> None:
        if not self.is_attached:
            return
        frame = self.frame
        self.header.show(frame, self._standing())
        self.key_bar.show(
            self._hints(),
            [Hint("help", "help"), Hint("leave", "quit" if self._hosted or frame.is_over else "detach")],
        )
        if self.stage:
            self.stage.show(frame)
        elif frame.state.seats:
            self.stage = Stage(self.files, frame)
            self.mount(self.stage, after=self.header)
        self.draw_findings(self.follower.frame.state.seq)
        if isinstance(self.overlay, QuestionOverlay) and self.follower.frame.is_over:
            self.overlay.close()
        elif self.overlay:
            self.overlay.show(frame)
        elif frame.state.verdict and not self._has_shown_verdict and self.is_active:
            self.action_verdict()

    def _standing(self) -> Standing:
        frame, state = self.follower.frame, self.follower.frame.state
        if self._frozen:
            news = count(state.seq - self._frozen.state.seq, "new event")
            run = (
                "The run has ended"
                if frame.is_over
                else "The run is paused"
                if state.paused
                else "The run goes on"
            )
            return Standing(
                "FROZEN", "warn", f"The view is frozen at {clock(self._frozen.clock)}. {run}: {news}."
            )
        if seat := self.frame.perspective:
            return perspective_standing(seat)
        if state.verdict:
            return verdict_standing(state.verdict, frame.imported)
        if frame.is_abandoned:
            banner = f"The runner has gone, and the session is unfinished. {squeeze(frame.problem)}"
            return Standing("UNFINISHED", "warn", banner)
        if state.phase == "judging":
            done = count(len(state.tested), "run")
            return Standing("JUDGING", "warn", f"Running the hidden tests of each feature: {done} done.")
        if self._is_stopping:
            return Standing("STOPPING", "warn", "Ending every seat. The work will be judged as it stands.")
        if state.paused:
            return Standing(
                "PAUSED", "warn", "The seats and the clock are paused. What was running finishes first."
            )
        if frame.link == "opening" and state.phase != "preparing":
            return Standing("OPENING")
        if state.phase == "preparing":
            return Standing(
                "PREPARING", "muted", "Setting up the workspaces. The clock starts when all are ready."
            )
        return Standing("● LIVE", "good")

    def _hints(self) -> list[Hint]:
        latest = self.follower.frame
        is_zoomed = self.stage is not None and self.stage.is_zoomed
        hints = [*self.search_hints(), *([Hint("verdict", "verdict")] if latest.state.verdict else [])]
        if self._frozen:
            hints.append(Hint("live", "go live"))
        if latest.state.paused and not latest.is_over:
            hints.append(Hint("pause", "resume"))
        hints += self.board_hints()
        hints += self.finding_hints() if self.trail.findings else []
        hints += [Hint("next_pane", "pane", "next_pane(1)"), Hint("view", "view", "next_view")]
        hints += [Hint("details", "details"), Hint("zoom", "zoom out" if is_zoomed else "zoom")]
        if len(latest.state.seats) > 1:
            hints.append(Hint("merge", "merge"))
        if not (latest.is_over or self._frozen):
            hints.append(Hint("freeze", "freeze"))
        if self.can_steer():
            hints += (
                [Hint("stop", "stop")]
                if latest.state.paused
                else [Hint("pause", "pause"), Hint("stop", "stop")]
            )
        hints += [Hint("search", "search"), Hint("perspective", "perspective")]
        return [
            *hints,
            Hint("theme", "theme", "app.switch_theme"),
            Hint("fork", "fork" if latest.is_over else "take over"),
        ]

    def apply_result(self, result: OverlayResult) -> None:
        if result == "stop":
            self._frozen = None
            self._send(Stop())
        elif isinstance(result, ForkHere):
            # The run went on while the question was open.
            super().apply_result(replace(result, at=self.follower.frame.state.seq))
        else:
            super().apply_result(result)

    def _send(self, command: Command) -> None:
        async def send() -> None:
            try:
                await self._connection.send(command)
            except (PairlabError, OSError) as error:
                self.notify(
                    squeeze(str(error)), title=f"Could not {command.op}", severity="error", markup=False
                )
            else:
                self._is_stopping = self._is_stopping or isinstance(command, Stop)
                self.draw()

        self.run_worker(send())


def stop_question() -> QuestionOverlay:
    return QuestionOverlay("Stop the run?", [_STOP, _CANCEL])


def leave_question(*, hosted: bool, can_stop: bool) -> QuestionOverlay:
    stop = [_STOP] if can_stop else []
    choices = [*stop, _ABANDON] if hosted else [_DETACH, *stop]
    return QuestionOverlay("The session is still running", [*choices, _CANCEL])
