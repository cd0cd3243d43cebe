"""The rows beneath a session's panes: the replay's playhead, search matches and the current finding."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from rich.text import Text
from textual.strip import Strip

from pairlab.record import events as ev
from pairlab.record.notes import Bookmark
from pairlab.text.clean import squeeze
from pairlab_tui.drawing.blocks import clickable, cut, first_rows, marked, spread, wrap
from pairlab_tui.drawing.findings import headline, mark_of, sentence
from pairlab_tui.narration import narrate
from pairlab_tui.screens.replay.player import Player
from pairlab_tui.screens.session.search import Match
from pairlab_tui.themes import seat_style
from pairlab_tui.widgets.canvas import Canvas, FittedBar
from pairlab_tui.widgets.pane_layout import WIDE
from pairlab_tui.widgets.timeline import BOOKMARK

if TYPE_CHECKING:
    from pairlab.diagnosis import Finding


ROWS_OF_TEXT = 2


class Transport(Canvas):
    DEFAULT_CSS = "Transport { height: 1; }"

    notes: Sequence[Bookmark] = ()
    """Those on the event at the playhead."""

    def __init__(self, player: Player) -> None:
        super().__init__()
        self._player = player

    def paint(self, width: int, height: int) -> list[Strip]:
        player, is_roomy = self._player, width >= WIDE
        state = ("▶ playing" if player.is_playing else "‖ paused ")[: None if is_roomy else 1]
        controls = [
            clickable(Text(f" {state} ", "good.chip" if player.is_playing else "team.chip"), "screen.play"),
            clickable(Text(f"{player.speed:g}×", "strong"), "screen.speed(1)"),
        ]
        if is_roomy and player.is_timed:
            idle = "skipping idle" if player.skips_idle else "in real time "
            controls.append(clickable(Text(idle, "muted"), "screen.skip_idle"))
        number = f"{'event ' * is_roomy}{player.seq:>{len(str(player.last))}}"
        controls.append(
            clickable(Text.assemble((number, "strong"), (f"/{player.last}", "muted")), "screen.go_to")
        )
        left, right = Text("  " if is_roomy else " ").join(controls), self._viewers(is_roomy)
        event = clickable(self._event(width - left.cell_len - right.cell_len - 7), "screen.open_event")
        return [
            self.strip(Text.assemble(" ", spread(Text.assemble(left, "  ", event), right, width - 2)), width)
        ]

    def _event(self, room: int) -> Text:
        if texts := [note.text for note in self.notes if note.text]:
            return cut(Text(f"{BOOKMARK} {squeeze(' | '.join(texts))}", "warn"), room)
        player = self._player
        text = Text.assemble((f"{BOOKMARK} " if self.notes else "", "warn"))
        event = player.playback.event_at(player.seq)
        if event is None or event.seq != player.seq:
            return cut(text.append(f"{player.viewer} did not see this event", "thought"), room)
        said = narrate(event, player.frame)
        seat = event.seat if isinstance(event, ev.SeatEvent) else None
        text.append(f"{seat} " if seat else "", seat_style(seat, "bold"))
        text.append(f"{said.mark} ", seat_style(seat) if seat else said.tone)
        text.append(said.text, "plain" if said.result else said.tone)
        result = Text.assemble((f"  {said.result}" if said.result else "", said.tone))
        return cut(Text.assemble(cut(text, max(room // 2, room - result.cell_len)), result), room)

    def _viewers(self, is_roomy: bool) -> Text:
        player = self._player
        if player.whole.ending.is_of_worktrees:
            return Text()
        if not is_roomy:
            chip = Text(f" as {player.viewer} " if player.viewer else "", seat_style(player.viewer, "chip"))
            return clickable(chip, "screen.perspective")
        row = Text.assemble(("seen as ", "muted"))
        for number, seat in enumerate([None, *player.whole.ending.seats]):
            is_shown = seat == player.viewer
            name = f"[{seat or 'Observer'}]" if is_shown else f" {seat or 'Observer'} "
            style = seat_style(seat, "chip" if is_shown else "")
            row.append_text(clickable(Text(name, style), f"screen.look_as({number})"))
        return row


class MatchBar(Canvas):
    DEFAULT_CSS = "MatchBar { height: 1; display: none; }"

    _row = Text()

    def say(self, words: str, status: str, match: Match | None = None) -> None:
        self._row = Text.assemble((f" /{squeeze(words, 24)} ", "warn.chip"), (f" {status}", "strong"))
        if match:
            self._row.append(f" in {match.where}: ", "muted").append_text(marked(Text(match.excerpt), words))
        self.display = True
        self.redraw()

    def paint(self, width: int, height: int) -> list[Strip]:
        return [self.strip(Text.assemble(" ", cut(self._row, width - 2)), width, "warn.wash")]


class FindingBar(FittedBar):
    DEFAULT_CSS = "FindingBar { display: none; }"

    _told: tuple[Finding, str, int | None, str, int] | None = None

    def tell(
        self,
        finding: Finding | None,
        label: str = "",
        event: int | None = None,
        aside: str = "",
        most_rows: int = ROWS_OF_TEXT,
    ) -> None:
        """`event` is the one of its events that the user is on, if they have gone there."""
        told = (finding, label, event, aside, most_rows) if finding else None
        if told != self._told:
            self._told, self.display = told, told is not None
            self.remeasure()
            self.redraw()

    def rows(self, width: int) -> list[Text]:
        return [Text.assemble(" ", row) for row in self._rows(width - 2)]

    def _rows(self, width: int) -> list[Text]:
        if self._told is None:
            return []
        finding, label, event, aside, most_rows = self._told
        mark, tone = mark_of(finding)
        chip = clickable(Text(f" {mark} {label} ", f"{tone}.chip"), "screen.findings")
        left = Text.assemble(chip, " ", headline(finding))
        if event is None:
            hint = self.hint("next_finding", "go there")
        else:
            place = f"evidence {finding.events.index(event) + 1}/{len(finding.events)}"
            hint = self.hint("previous_evidence next_evidence", place)
        # If both do not fit, keep the key hint and drop the aside.
        if left.cell_len + len(aside) + hint.cell_len < width:
            left.append(aside, "muted")
        top = spread(left, hint if left.cell_len + hint.cell_len < width else Text(), width)
        return [top, *first_rows(wrap(sentence(finding), width), most_rows, width)]
