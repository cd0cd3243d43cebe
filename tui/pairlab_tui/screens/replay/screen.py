"""The replay screen: a saved session at any moment, from any seat."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from textual.app import ComposeResult

from pairlab.record import events as ev
from pairlab.record.playback import Landmark
from pairlab.record.view import Viewer
from pairlab.session.connection import Connection
from pairlab.text.verdicts import headline_of
from pairlab.text.wording import clock
from pairlab_tui.drawing.merges import has_a_merge
from pairlab_tui.follower import FRAME_SECONDS, FileCache, Frame
from pairlab_tui.keys import bindings
from pairlab_tui.narration import narrate
from pairlab_tui.screens.replay.player import Player
from pairlab_tui.screens.session.screen import position_at
from pairlab_tui.screens.session.search import entry_of
from pairlab_tui.screens.session.with_findings import FINDINGS_HELP, DiagnosedScreen
from pairlab_tui.widgets.bars import Hint, Standing, perspective_standing, verdict_standing
from pairlab_tui.widgets.footer_bars import Transport
from pairlab_tui.widgets.pane import Pane
from pairlab_tui.widgets.stage import Stage
from pairlab_tui.widgets.timeline import Timeline

_LANDMARKS: dict[Landmark, str] = {
    "message": "message",
    "edit": "edit",
    "test": "test run",
    "conflict": "new conflict",
}
HELP_ROWS: Sequence[str | tuple[str, str]] = (
    *("next_pane", "view", "zoom", ("up down", "pick an entry, or scroll"), "details", "back", "play"),
    ("previous_event next_event", "one event back or on"),
    ("rewind forward", "5 seconds back or on"),
    ("far_rewind far_forward", "30 seconds back or on"),
    ("beginning ending", "the start or the end"),
    *("go_to_moment", ("slower faster", "slower or faster"), "skip_idle"),
    ("previous_landmark next_landmark", "jump: any of the next kinds"),
    ("previous_message next_message", "previous or next message"),
    ("previous_edit next_edit", "previous or next edit"),
    ("previous_test next_test", "previous or next test run"),
    ("previous_conflict next_conflict", "previous or next conflict"),
    *FINDINGS_HELP,
    *("read", "browse"),
    *(
        "perspective",
        ("merge", "the merge, hunk by hunk"),
        "boards",
        ("verdict", "the verdict and its tests"),
    ),
    ("search next_match previous_match", "search, next, previous"),
    *(("bookmark annotate", "bookmark, write a note"), "bookmarks", "copy_link", "fork", "theme"),
    ("leave", "quit"),
)


class ReplayScreen(DiagnosedScreen):
    """`connect` gives a viewer's connection to the session that `player` plays, for its files."""

    BINDINGS = bindings(
        *("play", "next_event", "previous_event", "forward", "rewind", "far_forward", "far_rewind"),
        *("beginning", "ending", "go_to_moment", "faster", "slower", "skip_idle"),
        *(f"{way}_{kind}" for way in ("next", "previous") for kind in ("landmark", *_LANDMARKS)),
    )

    def __init__(self, player: Player, connect: Callable[[Viewer], Connection], folder: Path | None) -> None:
        super().__init__(FileCache(connect(player.viewer)), folder, is_observer=True)
        self.player = player
        self.stage = self._stage = Stage(self.files, player.frame)
        self._connect = connect
        self._transport = Transport(player)
        self._ticked = 0.0

    @property
    def frame(self) -> Frame:
        return self.player.frame

    @property
    def seq(self) -> int:
        return self.player.seq

    def compose(self) -> ComposeResult:
        yield from (self.header, self._stage, self.finding_bar, self.match_bar, self._transport, self.key_bar)

    def on_mount(self) -> None:
        self._timer = self.set_interval(FRAME_SECONDS, self._tick, pause=True)
        self.read_bookmarks()
        self.draw()

    def history(self) -> Sequence[ev.Event]:
        return self.player.history()

    def searchable(self) -> tuple[Sequence[ev.Event], Frame]:
        """The observer may search ahead, but a seat knew nothing of what was to come."""
        player = self.player
        return super().searchable() if player.viewer else (player.whole.events, player.frame_at(player.last))

    def record(self) -> tuple[Sequence[ev.Event], Frame]:
        return self.player.whole.events, self.player.frame_at(self.player.last)

    def place_of(self, seq: int) -> float:
        return self.player.moment_of(seq)

    def may_open_on_reason(self) -> bool:
        return self.is_active and not (self.player.is_placed or self.search_hints() or self._stage.is_in_use)

    def seat_names(self) -> list[str]:
        return list(self.player.whole.ending.seats)

    def look_as(self, viewer: Viewer) -> FileCache:
        self.player.look_as(viewer)
        return FileCache(self._connect(viewer))

    def jump(self, seq: int) -> None:
        self.player.is_playing = False
        self.player.seek(seq)
        self._moved()

    def tell(self, seq: int) -> tuple[str, str]:
        player = self.player
        if not player.first <= seq <= player.last:
            return f"#{seq}", "not an event of this log"
        place = f"#{seq}  {clock(player.moment_of(seq))}" if player.is_timed else f"#{seq}"
        event = player.playback.event_at(seq)
        if event is None or event.seq != seq or (player.viewer and seq > self.seq):
            return place, ""
        seat = f"{event.seat} " if isinstance(event, ev.SeatEvent) else ""
        return place, f"{seat}{narrate(event, player.frame_at(seq))}"

    def step_edit(self) -> Callable[[int], None]:
        return partial(self.action_landmark, kind="edit")

    def hold(self) -> None:
        self.player.is_playing = False
        self.draw()

    def draw(self) -> None:
        if not self.is_attached:
            return
        frame, notes = self.frame, self.bookmarks.notes if self.bookmarks else ()
        self.header.show(frame, self._standing(frame))
        hints = [hint for hint in self._hints() if self.offers(hint.binding)]
        self.key_bar.show(hints)
        self._stage.timeline.show_bookmarks([self.player.moment_of(note.event) for note in notes])
        self.draw_findings(self.player.last)
        self._stage.show(frame)
        self._transport.notes = [note for note in notes if note.event == self.seq]
        self._transport.redraw()
        if self.overlay:
            self.overlay.show(frame)

    def on_timeline_picked(self, message: Timeline.Picked) -> None:
        is_last_column = message.until + (message.until - message.seconds) / 2 > self.player.length
        self.player.seek_clock(self.player.length if is_last_column else message.until)
        self._moved()

    def action_play(self) -> None:
        self.player.play_or_pause()
        self._ticked = time.monotonic()
        self._timer.resume()
        self._moved()

    def action_step(self, direction: int) -> None:
        edge = self.player.last if direction > 0 else self.player.first
        self.jump(self.player.step(direction) or edge)

    def action_skip(self, seconds: int) -> None:
        self.player.seek_clock(self.player.clock + seconds)
        self._moved()

    def action_beginning(self) -> None:
        self.jump(self.player.first)

    def action_ending(self) -> None:
        self.jump(self.player.last)

    async def action_go_to(self) -> None:
        def go(place: str) -> None:
            self.player.go_to(place)
            self._moved()

        times = ", or a time such as 4:02 or 90s" if self.player.is_timed else ""
        await self.ask("Go to", f"an event from {self.player.first} to {self.player.last}{times}", go)

    def action_speed(self, step: int) -> None:
        self.player.change_speed(step)
        self.draw()

    def action_skip_idle(self) -> None:
        self.player.skips_idle = not self.player.skips_idle
        self.say("Idle time is skipped." if self.player.skips_idle else "Idle time is played in full.")
        self.draw()

    def action_landmark(self, direction: int, kind: Landmark | None = None) -> None:
        seq = self.player.playback.landmark(self.seq, direction, [kind] if kind else _LANDMARKS)
        if seq is not None:
            self.jump(seq)
            return
        what = _LANDMARKS.get(kind, "edit") if kind else "message, edit, test run or conflict"
        whose = f" that {self.player.viewer} saw" if self.player.viewer else ""
        self.say(f"There is no {'later' if direction > 0 else 'earlier'} {what}{whose}.")

    def action_details(self) -> None:
        if isinstance(self.focused, Pane) and self.focused.seat is None:
            self.action_open_event()
        else:
            super().action_details()

    def action_open_event(self) -> None:
        """Open the entry that the event at the playhead is part of, or else the event itself."""
        from pairlab_tui.widgets.sheets import EventSheet

        event, state = self.player.playback.event_at(self.seq), self.frame.state
        if event is None:
            return
        position = position_at(state, entry_of(event))
        if isinstance(event, ev.Judged):
            self.action_verdict()
        elif position >= 0 and state.story[position].event.seq == entry_of(event):
            self.open_entry(position)
        else:
            self.open(EventSheet(self.history()[-1]))

    def action_merge(self) -> None:
        from pairlab_tui.screens.overlay import SteppingOverlay
        from pairlab_tui.widgets.sheets import MergeSheet

        sheet = MergeSheet(self.files, by_hunk=True)
        step = partial(self.action_landmark, kind="forecast")
        self.push(SteppingOverlay(sheet, self.frame, "edit", step))

    def open_boards(self) -> None:
        from pairlab_tui.screens.overlay import SteppingOverlay
        from pairlab_tui.widgets.sheets import BoardSheet

        def step(direction: int) -> None:
            if seq := self.player.board_change(direction):
                self.jump(seq)
            else:
                self.say(f"There is no {'later' if direction > 0 else 'earlier'} change to these boards.")

        self.push(SteppingOverlay(BoardSheet(), self.frame, "change", step))

    def action_verdict(self) -> None:
        frame = self.frame if self.player.viewer else self.player.frame_at(self.player.last)
        if frame.state.verdict:
            self.open_verdict(frame)
        elif frame.perspective:
            self.say(f"{frame.perspective} knew of no verdict at this point.")
        else:
            self.say("This session has no verdict.")

    def action_help(self) -> None:
        self.open_help(HELP_ROWS)

    async def action_fork(self) -> None:
        from pairlab.launch.fork_imported import unknown_files
        from pairlab_tui.screens.session.fork_dialog import ForkDialog

        if problem := unknown_files(self.player.whole.state_at(self.seq)):
            self.say(f"This cannot be forked: {problem}.")
            return
        self.hold()
        dialog = ForkDialog(
            self.player.whole.state_at(self.seq), lambda result: self.call_later(self.apply_result, result)
        )
        await self.app.push_screen(dialog)

    def _moved(self) -> None:
        self._stage.follow()
        self.draw()

    def _tick(self) -> None:
        if not self.player.is_playing:
            self._timer.pause()
            return
        before, self._ticked = self._ticked, time.monotonic()
        self.player.advance(self._ticked - before)
        self.draw()

    def _standing(self, frame: Frame) -> Standing:
        verdict = self.player.whole.ending.verdict
        if frame.perspective:
            return perspective_standing(frame.perspective)
        if frame.state.is_of_worktrees:
            return Standing("REPLAY")
        if verdict is None:
            banner = "The log ends here, before a verdict." if frame.is_over else ""
            return Standing("REPLAY · UNFINISHED", "warn", banner)
        headline = headline_of(verdict)
        banner = verdict_standing(frame.state.verdict, frame.imported).banner if frame.state.verdict else ""
        return Standing(f"REPLAY {headline.banner.partition(':')[0]}", headline.tone, banner)

    def _hints(self) -> list[Hint]:
        hints = [*self.search_hints(), Hint("play", "pause" if self.player.is_playing else "play ")]
        if self.frame.state.verdict:
            hints.append(Hint("verdict", "verdict"))
        return [
            *hints,
            *self.board_hints(),
            *self.finding_hints(),
            Hint("read", "read"),
            Hint("previous_event next_event", "event"),
            Hint("perspective", "perspective"),
            Hint("previous_landmark next_landmark", "jump"),
            Hint("browse", "files"),
            *([Hint("merge", "merge")] if has_a_merge(self.player.whole.ending) else []),
            Hint("details", "details"),
            Hint("search", "search"),
            Hint("go_to_moment", "go to"),
            Hint("slower faster", "speed"),
            Hint("bookmark", "bookmark"),
            *(
                [Hint("fork", "fork")]
                if not self.player.imported or self.player.imported.files != "none"
                else []
            ),
            Hint("annotate", "note"),
            Hint("copy_link", "link"),
        ]
