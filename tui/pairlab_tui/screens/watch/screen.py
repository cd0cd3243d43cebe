"""The watch screen: a session as it happens, or as it ended."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from textual.app import ComposeResult

from pairlab.record import events as ev
from pairlab.record.settings import SUPERVISOR
from pairlab.record.verdict import Merge
from pairlab.record.view import Viewer, view
from pairlab.session.commands import Stop
from pairlab.session.connection import Connection
from pairlab.text.clean import squeeze
from pairlab.text.events import describe, when
from pairlab.text.wording import clock, count
from pairlab_tui.drawing.merges import has_a_merge
from pairlab_tui.follower import FileCache, Frame
from pairlab_tui.keys import bindings, key_label, keymap_of
from pairlab_tui.screens.overlay import QuestionOverlay
from pairlab_tui.screens.results import ForkHere, OverlayResult
from pairlab_tui.screens.session.screen import position_at
from pairlab_tui.screens.session.with_findings import FINDINGS_HELP
from pairlab_tui.screens.watch.steering import SteeringScreen
from pairlab_tui.widgets.bars import Hint, Standing, perspective_standing, verdict_standing
from pairlab_tui.widgets.stage import Stage
from pairlab_tui.widgets.story import EntryPane
from pairlab_tui.widgets.timeline import Timeline

if TYPE_CHECKING:
    from pairlab_tui.screens.watch.rewind import Rewind

_TAKE_OVER = ("fork", "take over a seat")
_BOOKMARKS = (("bookmark annotate", "bookmark, write a note"), "bookmarks", "copy_link")
_FOR_THE_OBSERVER = (_TAKE_OVER, "verdict", *FINDINGS_HELP, *_BOOKMARKS)
_HELP: Sequence[str | tuple[str, str]] = (
    *(_TAKE_OVER, "stop", "next_pane", "view", "zoom"),
    *(("up down", "pick an entry, or scroll"), ("page_up page_down", "by pages")),
    *(("rewind forward", "5 seconds back or on"), ("previous_event next_event", "an event back or on")),
    *("top", "live", "details", "merge", "boards", "verdict", "back", "freeze", "perspective"),
    *FINDINGS_HELP,
    *("read", "browse"),
    ("search next_match previous_match", "search, next, previous"),
    *(*_BOOKMARKS, "theme", "help", "leave"),
)
_INVITATION = {
    "say": "says something",
    "hold": "holds their actions",
    "fork": "takes a seat",
    "rewind": "rewinds",
}


def _conflicts_in(merge: Merge) -> set[tuple[str, str]]:
    return {(clash.path, side) for clash in merge.clashes for side in ("", *clash.lines)}


def _standing_of_worktrees(frame: Frame) -> Standing:
    state = frame.state
    if frame.is_over:
        return Standing("ENDED", "muted", "These worktrees are no longer followed.")
    if state.forecast is None:
        return Standing("READING", "muted", "Reading the worktrees.")
    advice = "" if len(state.present) > 1 else "A worktree shows here as soon as `git worktree add` makes it."
    return Standing("● LIVE", "good" if not advice else "muted", advice)


class WatchScreen(SteeringScreen):
    """`hosted` says that the runner lives in this process, so that leaving interrupts it."""

    BINDINGS = bindings(
        *("live", "freeze", "stop"),
        *("rewind", "forward", "far_rewind", "far_forward", "previous_event", "next_event"),
    )

    def __init__(self, connection: Connection, *, hosted: bool, folder: Path | None = None) -> None:
        super().__init__(connection, folder)
        self._hosted = hosted
        self._frozen: Frame | None = None
        self._rewind: Rewind | None = None
        self._is_stopping = False
        self._has_shown_verdict = False
        self._events_heard: int | None = None
        self._conflicts: set[tuple[str, str]] = set()
        self._may_return_to_a_seat = hosted
        """Until a resumed session has begun, in case it was interrupted in a take-over."""

    @property
    def frame(self) -> Frame:
        return self._rewind.frame if self._rewind else self._frozen or self.follower.seen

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
        moment, self._frozen = self._rewind.frame.clock if self._rewind else None, None
        self._rewind = None
        self.follower.look_as(viewer)
        if moment is not None:
            self._move(lambda rewind: rewind.go_to_clock(moment))
        return self.files

    def jump(self, seq: int) -> None:
        """The screen stays live, and the entry is picked where it lies."""
        if seq > self.frame.state.seq:
            self._frozen = self._rewind = None

    def tell(self, seq: int) -> tuple[str, str]:
        state = self.frame.state
        if (position := position_at(state, seq)) < 0:
            return f"#{seq}", ""
        entry = state.story[position]
        return f"#{seq}", f"{when(entry.event)} {describe(entry)}"

    def on_timeline_picked(self, message: Timeline.Picked) -> None:
        self._move(lambda rewind: rewind.go_to_clock(message.until))

    def action_skip(self, seconds: float) -> None:
        moment = self.frame.clock + seconds
        self._move(lambda rewind: rewind.go_to_clock(moment))

    def action_step(self, direction: int) -> None:
        self._move(lambda rewind: rewind.step(direction))

    def _move(self, go: Callable[[Rewind], bool]) -> None:
        from pairlab_tui.screens.watch.rewind import Rewind

        if not (self.stage and self.follower.frame.is_timed):
            self.say("This session has no times. Step through it with: pairlab replay")
            return
        rewind = self._rewind or Rewind(self.follower)
        self._rewind, self._frozen = rewind if go(rewind) else None, None
        self.stage.follow()
        self.draw()

    def action_live(self) -> None:
        self._frozen = self._rewind = None
        if self.stage:
            self.stage.follow()
        self.draw()

    def action_freeze(self) -> None:
        is_held = self._frozen or self._rewind or self.frame.is_over
        self._frozen, self._rewind = None if is_held else self.follower.seen, None
        self.draw()

    def action_details(self) -> None:
        if self._rewind and not (isinstance(self.focused, EntryPane) and self.focused.viewport.held):
            self.open_entry(max(0, len(self.frame.state.story) - 1))
        else:
            super().action_details()

    def action_verdict(self) -> None:
        if (frame := self.follower.seen).state.verdict:
            self._has_shown_verdict = True
            self._frozen = self._rewind = None
            self.open_verdict(frame)
        else:
            self.notify("There is no verdict yet.")

    def action_help(self) -> None:
        from pairlab_tui.screens.watch.dialogs import STEERING_HELP

        rows = [row for row in _HELP if not (self.connection.viewer and row in _FOR_THE_OBSERVER)]
        if self.latest.is_of_worktrees:
            rows[-1] = ("leave", "quit")
        self.open_help([*(STEERING_HELP if self.can_steer() else ()), *rows])

    async def action_fork(self) -> None:
        from pairlab_tui.screens.session.fork_dialog import ForkDialog, takeover_question

        latest = self.follower.frame
        if self.connection.viewer:
            self.say("Only the observer can take a seat.")
        elif latest.imported or not latest.state.seats:
            self.say("This session cannot be forked: its log does not hold all that a seat needs.")
        elif latest.is_over:
            state = self.frame.state if self._rewind and not self.frame.perspective else latest.state
            await self.app.push_screen(
                ForkDialog(state, lambda fork: self.call_later(self.apply_result, fork))
            )
        elif latest.state.phase == "judging" or latest.state.repairer:
            self.say("The seats have ended. Wait for the verdict, and fork from any event in a replay.")
        elif self.can_steer():
            self._frozen = self._rewind = None
            await self.take_over()
        else:
            self.push(takeover_question(latest.state))

    def action_stop(self) -> None:
        from pairlab_tui.screens.watch.dialogs import stop_question

        if self.can_steer():
            self.push(stop_question())
        else:
            self.explain_why_not()

    def action_leave(self) -> None:
        from pairlab_tui.screens.watch.dialogs import leave_question

        if self.follower.frame.is_over or self.latest.is_of_worktrees:
            self.apply_result("abandon")
        else:
            can_stop = self.can_steer() and self.latest.phase == "working"
            self.push(leave_question(self.latest, hosted=self._hosted, can_stop=can_stop))

    def draw(self) -> None:
        if not self.is_attached:
            return
        frame = self.frame
        self.header.show(frame, self._standing())
        self.key_bar.show(
            [hint for hint in self._hints() if self.offers(hint.binding)],
            [Hint("help", "help"), Hint("leave", "quit" if self._hosted or frame.is_over else "detach")],
        )
        if self.stage:
            self.stage.show(frame)
        elif frame.state.seats or frame.state.is_of_worktrees:
            self.stage = Stage(self.files, frame)
            self.mount(self.stage, after=self.header)
        self.draw_findings(self.follower.frame.state.seq)
        self.draw_steering()
        self._return_to_a_seat()
        if self.latest.is_of_worktrees:
            self._ring_for_new_conflicts()
        if self._has_nothing_more():
            (self.overlay.close if self.overlay else self.apply_result)("abandon")
        elif isinstance(self.overlay, QuestionOverlay) and self.follower.frame.is_over:
            self.overlay.close()
        elif self.overlay:
            self.overlay.show(self.follower.frame if self.overlay.is_live else frame)
        elif frame.state.verdict and not self._has_shown_verdict and self.is_active:
            self.action_verdict()

    def _ring_for_new_conflicts(self) -> None:
        """A new file or a new side rings. What conflicted when the screen opened does not."""
        forecast, events = self.latest.forecast, self.follower.events
        if forecast is None or self.follower.frame.link != "open":
            return
        if self._events_heard is None:
            self._conflicts, self._events_heard = _conflicts_in(forecast), len(events)
        is_new = False
        for event in events[self._events_heard :]:
            if isinstance(event, ev.Forecast) and event.merge.tree:
                before, self._conflicts = self._conflicts, _conflicts_in(event.merge)
                is_new |= bool(self._conflicts - before)
        self._events_heard = len(events)
        if is_new:
            self.app.bell()

    def _return_to_a_seat(self) -> None:
        is_open = self.follower.frame.link == "open" and self.latest.phase == "working"
        if self._may_return_to_a_seat and is_open and self.is_active:
            self._may_return_to_a_seat = False
            if self.connection.viewer is None and any(seat.displaced for seat in self.latest.seats.values()):
                self.call_later(self.take_over)

    def _has_nothing_more(self) -> bool:
        """In a study, a supervisor is not shown the verdict."""
        state, is_guest = self.latest, self.connection.viewer == SUPERVISOR and not self._hosted
        is_withheld = state.terms is not None and "verdict" in state.terms.hide
        return is_guest and (self.follower.frame.is_abandoned or (is_withheld and state.phase == "judging"))

    def _standing(self) -> Standing:
        frame, state = self.follower.frame, self.follower.frame.state
        if self._frozen or self._rewind:
            news = count(state.seq - self.frame.state.seq, "later event" if self._rewind else "new event")
            run = "has ended" if frame.is_over else "is paused" if state.paused else "goes on"
            badge, how = ("REWOUND", "is at") if self._rewind else ("FROZEN", "is frozen at")
            seen_as = f", as {self.frame.perspective} knew it" if self.frame.perspective else ""
            return Standing(
                badge, "warn", f"The view {how} {clock(self.frame.clock)}{seen_as}. The run {run}: {news}."
            )
        if seat := self.frame.perspective:
            return perspective_standing(seat)
        if state.is_of_worktrees:
            return _standing_of_worktrees(frame)
        if state.verdict:
            return verdict_standing(state.verdict, frame.imported)
        if self._has_nothing_more() and state.phase == "judging":
            return Standing("ENDED", "muted", "The seats have ended.")
        if frame.is_abandoned:
            banner = f"The runner has gone, and the session is unfinished. {squeeze(frame.problem)}"
            return Standing("UNFINISHED", "warn", banner)
        if state.phase == "judging":
            done = count(len(state.tested), "run")
            return Standing("JUDGING", "warn", f"Running the tests of each feature: {done} done.")
        if self._is_stopping:
            return Standing("STOPPING", "warn", "Ending every seat. The work will be judged as it stands.")
        taken = [seat.name for seat in state.seats.values() if seat.displaced]
        if taken and not self.connection.viewer:
            banner = f"Seat {taken[0]} is yours: {key_label('fork', keymap_of(self))} goes to it."
            return Standing("PAUSED" if state.paused else "● LIVE", "warn", banner)
        if state.pause and state.pause.on:
            return Standing(
                "BREAK", "warn", f"{squeeze(state.pause.text)} The seats and the clock are paused."
            )
        if state.paused:
            return Standing(
                "PAUSED", "warn", "The seats and the clock are paused. What was running finishes first."
            )
        if state.supervisor and state.supervisor.end == "failed" and not state.repairer:
            return Standing("● LIVE", "warn", "The supervisor has failed, and the seats go on without it.")
        if state.is_repairing:
            return Standing("REPAIRING", "warn", "The merge conflicts, and the repairer is finishing it.")
        if frame.link == "opening" and state.phase != "preparing":
            return Standing("OPENING")
        if state.phase == "preparing":
            return Standing(
                "PREPARING", "muted", "Setting up the workspaces. The clock starts when all are ready."
            )
        return Standing("● LIVE", "good", self._invitation())

    def _invitation(self) -> str:
        """Scripts are slowed down only to be watched, as in the demo."""
        state, keymap = self.latest, keymap_of(self)
        is_scripted = all(seat.member.kind == "script" for seat in state.seats.values())
        is_a_show = is_scripted and state.terms and state.terms.pace
        has_stepped_in = state.interventions or state.approve
        if not is_a_show or has_stepped_in or self.connection.viewer or not self.can_steer():
            return ""
        ways = (f"{key_label(name, keymap)} {does}" for name, does in _INVITATION.items())
        return f"Step in: {', '.join(ways)}."

    def _hints(self) -> list[Hint]:
        latest = self.follower.frame
        is_zoomed = self.stage is not None and self.stage.is_zoomed
        hints = [*self.search_hints(), *([Hint("verdict", "verdict")] if latest.state.verdict else [])]
        if self.can_steer() and latest.state.pending:
            hints += [Hint("approve", "approve"), Hint("deny", "deny")]
        if self._frozen or self._rewind:
            hints.append(Hint("live", "go to the end" if latest.is_over else "go live"))
        if latest.state.paused and not latest.is_over:
            hints += [Hint("pause", "resume"), *[Hint("step_seat", "step")] * (not latest.state.repairer)]
        if self.can_steer() and not latest.state.repairer:
            hints += [Hint("say", "say"), Hint("hold", "hold")]
            is_seated = any(seat.displaced for seat in latest.state.seats.values())
            hints += (
                [] if self.connection.viewer else [Hint("fork", "your seat" if is_seated else "take over")]
            )
        if self.can_steer() and not latest.state.paused:
            hints.append(Hint("pause", "pause"))
        hints += self.board_hints()
        hints += self.finding_hints() if self.trail.findings else []
        hints += [Hint("next_pane", "pane"), Hint("view", "view")]
        hints += [Hint("details", "details"), Hint("zoom", "zoom out" if is_zoomed else "zoom")]
        if has_a_merge(latest.state):
            hints.append(Hint("merge", "merge"))
        hints.append(Hint("rewind", "rewind"))
        hints += [Hint("stop", "stop")] if self.can_steer() else []
        hints += [Hint("search", "search"), Hint("perspective", "perspective")]
        hints += [Hint("read", "read")] if latest.is_over else []
        hints += [Hint("browse", "files")] if latest.is_over or latest.state.is_of_worktrees else []
        hints += [Hint("fork", "fork")] if latest.is_over else [Hint("freeze", "freeze")]
        return [*hints, Hint("theme", "theme")]

    def apply_result(self, result: OverlayResult) -> None:
        if result == "stop":
            self._frozen = self._rewind = None
            self.run_worker(self._stop())
        elif isinstance(result, ForkHere) and not self.follower.frame.is_over:
            # The run went on while the question was open.
            super().apply_result(replace(result, at=self.latest.seq))
        else:
            super().apply_result(result)

    async def _stop(self) -> None:
        self._is_stopping = await self.request(Stop(), "Could not stop")
        self.draw()
