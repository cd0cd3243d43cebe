"""The timeline: a lane of blocks for each seat, and one for the merge."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from rich.text import Text
from textual import events
from textual.message import Message
from textual.strip import Strip

from pairlab.record.state import State
from pairlab.text.wording import clock
from pairlab_tui.drawing import lanes
from pairlab_tui.drawing.findings import FAULT, mark_of
from pairlab_tui.follower import Frame
from pairlab_tui.themes import seat_style
from pairlab_tui.widgets.canvas import Canvas
from pairlab_tui.widgets.pane import MARGIN, edge_row

if TYPE_CHECKING:
    from pairlab.diagnosis import Finding

LABEL = 6
PLAYHEAD, BOOKMARK = "▲", "⚑"

_TONES = {
    lanes.PASS: "good.bold",
    lanes.FAIL: "bad.bold",
    lanes.CLEAN: "good.edge",
    lanes.CONFLICT: "bad.bold",
    lanes.HELD: "warn",
    lanes.ADVICE: "warn.bold",
    lanes.DENIED: "bad.bold",
    lanes.TAKEN: "warn.bold",
}
_STEERING = {lanes.HELD: "held", lanes.DENIED: "denied", lanes.ADVICE: "told", lanes.TAKEN: "taken over"}
_LEGEND = {
    lanes.READ: "read",
    lanes.RUN: "run",
    lanes.EDIT: "edit",
    lanes.MESSAGE: "message",
    lanes.CONFLICT: "conflict",
    lanes.PASS + lanes.FAIL: "tests",
    lanes.WAIT: "wait",
    lanes.THINK: "think",
    lanes.DONE: "done",
}
_WORKTREES_LEGEND = {lanes.EDIT: "edit", lanes.RUN: "git", lanes.CONFLICT: "conflict"}
_TICKS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600)
_EVENT_TICKS = (1, 2, 5, 10, 20, 50, 100, 200, 500, 1000)


@dataclass(frozen=True)
class Flag:
    """A finding's mark. With no seat, it goes in the last lane, which is the merge's."""

    moment: float
    seat: str | None
    mark: str
    tone: str

    @classmethod
    def of(cls, finding: Finding, moment: float) -> Flag:
        return cls(moment, finding.seat, *mark_of(finding))


def timeline_height(seats: int, is_supervised: bool = False) -> int:
    return 2 + seats + is_supervised + (seats > 1)


class Timeline(Canvas):
    @dataclass
    class Picked(Message):
        seconds: float
        until: float = 0
        """Where the column that was picked ends."""

    frame = Frame()
    _bookmarks: Sequence[float] = ()
    _flags: Sequence[Flag] = ()

    def __init__(self, *, id: str | None = None) -> None:
        super().__init__(id=id)
        self._lanes = lanes.Lanes()
        self._whole: tuple[State, int, dict[str, str]] | None = None

    @property
    def span(self) -> float:
        """The seconds that the width stands for. It grows in large steps, so that marks rarely move."""
        if self.frame.length is not None:
            return max(self.frame.length, 0.001)
        if self.frame.is_over:
            return max(self.frame.clock, 0.001)
        span = 60.0
        while span <= self.frame.clock:
            span *= 1.5
        return span

    @property
    def _horizon(self) -> float:
        """The last moment that the lanes cover."""
        return self.span if self.frame.ending else self.frame.clock

    def show(self, frame: Frame) -> None:
        before, self.frame = self.frame, frame
        if before.state is not frame.state or (before.clock, before.link) != (frame.clock, frame.link):
            self.redraw()

    def show_bookmarks(self, moments: Sequence[float]) -> None:
        if moments != self._bookmarks:
            self._bookmarks = moments
            self.redraw()

    def show_flags(self, flags: Sequence[Flag]) -> None:
        """Of those that share a place, the first shows."""
        if flags != self._flags:
            self._flags = flags
            self.redraw()

    def paint(self, width: int, height: int) -> list[Strip]:
        state, columns = self.frame.ending or self.frame.state, max(1, width - MARGIN - LABEL)
        marks = self._marks(columns)
        is_forecast = state.forecast is not None or (state.started is not None and not self.frame.imported)
        is_gradual = self.frame.imported is None or self.frame.imported.files == "steps"
        if state.is_of_worktrees:
            # The merge comes first, since there may be more worktrees than rows.
            marks = {lane: marks[lane] for lane in (lanes.MERGE, *self.frame.state.present)}
        elif len(state.seats) < 2 or not (is_forecast and is_gradual):
            del marks[lanes.MERGE]
        if state.supervisor and state.supervisor.is_a_persons:
            del marks[state.supervisor.name]
        title = Text(" Timeline ", "strong")
        usual, room = _WORKTREES_LEGEND if state.is_of_worktrees else _LEGEND, width - 9 - title.cell_len
        legend = _legend(usual, room, "".join(marks.values()), has_flags=bool(self._flags))
        rows = [edge_row("╭╮", title, legend, width, "team.edge")]
        shown = [*marks, *[""] * height][: height - 2]
        shared = shown[-1] if shown else None
        for lane in shown:
            seat = lane if lane in state.all_seats else None
            label = (lane.ljust(LABEL), seat_style(seat, "bold" if seat else ""))
            drawn = self._lane(marks.get(lane, "").ljust(columns), seat)
            for takeover in state.all_seats[seat].takeovers if seat else ():
                end = (takeover.ended.time or 0) if takeover.ended else self._horizon
                first, last = (self._column_of(time, columns) for time in (takeover.began.time or 0, end))
                drawn.stylize_before("warn.wash", first, last + 1)
            for flag in reversed(self._flags):
                if lane == (flag.seat or shared) and flag.moment <= self._horizon:
                    column = self._column_of(flag.moment, columns)
                    drawn = Text.assemble(
                        drawn[:column], (flag.mark, f"{flag.tone}.chip"), drawn[column + 1 :]
                    )
            rows.append(Text.assemble(("│ ", "team.edge"), label, drawn, (" │", "team.edge")))
        return [self.strip(row, width) for row in (*rows, self._axis(columns))]

    def on_click(self, event: events.Click) -> None:
        self._pick(event.x)

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if event.button == 1 and self.frame.length is not None:
            self._pick(event.x)

    def _pick(self, x: int) -> None:
        column, share = x - 2 - LABEL, self.span / max(1, self.size.width - MARGIN - LABEL)
        if column >= 0:
            self.post_message(self.Picked(column * share, (column + 0.999) * share))

    def _marks(self, columns: int) -> dict[str, str]:
        frame = self.frame
        axis = lanes.by_time if frame.is_timed else lanes.by_order
        if frame.ending is None:
            return self._lanes.marks(frame.state, frame.clock, self.span, columns, axis)
        if self._whole is None or self._whole[0] is not frame.ending or self._whole[1] != columns:
            marks = self._lanes.marks(frame.ending, self.span, self.span, columns, axis)
            self._whole = (frame.ending, columns, marks)
        return dict(self._whole[2])

    def _column_of(self, time: float, columns: int) -> int:
        return min(columns - 1, int(time / self.span * columns))

    def _lane(self, marks: str, seat: str | None) -> Text:
        """In a replay, what is yet to come is faint."""
        if self.frame.length is None:
            return _coloured(marks, seat)
        playhead = self._column_of(self.frame.clock, len(marks))
        here = marks[playhead] if marks[playhead] != lanes.BLANK else "│"
        ahead = _coloured(marks[playhead + 1 :], seat, is_faint=True)
        return Text.assemble(_coloured(marks[:playhead], seat), (here, "playhead"), ahead)

    def _axis(self, columns: int) -> Text:
        least = self.span / columns * 14
        ticks, largest = (_TICKS, 3600) if self.frame.is_timed else (_EVENT_TICKS, 1000)
        step = next((tick for tick in ticks if tick >= least), largest * (int(least // largest) + 1))
        cells = [("─", "team.edge")] * columns

        def put(column: int, words: str, style: str) -> None:
            if column >= 0 and column + len(words) <= columns:
                cells[column : column + len(words)] = [(letter, style) for letter in words]

        taken = range(0)
        if self.frame.length is not None:
            playhead, label = self._column_of(self.frame.clock, columns), self._label(self.frame.clock)
            start = playhead + 1 if playhead + len(label) < columns else playhead - len(label)
            taken = range(min(start, playhead), max(start + len(label), playhead + 1))
            put(start, label, "strong")
        for time in range(0, int(self.span) + 1, step):
            column, label = int(time / self.span * columns), self._label(time)
            if column + len(label) < min(columns, taken.start) or taken.stop <= column < columns - len(label):
                put(column, "┴", "team.edge")
                put(column + 1, label, "muted")
        for moment in self._bookmarks:
            if (column := self._column_of(moment, columns)) not in taken:
                put(column, BOOKMARK, "warn")
        if taken:
            put(self._column_of(self.frame.clock, columns), PLAYHEAD, "strong")
        runs = itertools.groupby(cells, key=lambda cell: cell[1])
        pieces = [("".join(letter for letter, _ in run), style) for style, run in runs]
        return Text.assemble(("╰" + "─" * (LABEL + 1), "team.edge"), *pieces, ("─╯", "team.edge"))

    def _label(self, time: float) -> str:
        return f" {clock(time)} " if self.frame.is_timed else f" #{int(time)} "


def _coloured(marks: str, seat: str | None, *, is_faint: bool = False) -> Text:
    row = Text()
    for mark, run in itertools.groupby(marks):
        style = _TONES.get(mark) or seat_style(seat, "edge" if mark == lanes.THINK else "")
        row.append("".join(run), f"{style.partition('.')[0]}.edge" if is_faint else style)
    return row


def _legend(usual: dict[str, str], room: int, drawn: str, *, has_flags: bool) -> Text:
    meanings = {mark: meaning for mark, meaning in _STEERING.items() if mark in drawn} | usual
    items = [Text.assemble(marks, (f" {meaning}", "muted")) for marks, meaning in meanings.items()]
    if has_flags:
        items.insert(0, Text.assemble((FAULT, "warn.chip"), (" finding", "muted")))
    while items and Text("  ").join(items).cell_len > room:
        items.pop()
    return Text("  ").join(items)
