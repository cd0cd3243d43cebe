"""The story's entries as blocks: compact in a list of steps, and in full in the chat."""

from __future__ import annotations

import bisect
from collections.abc import Sequence
from dataclasses import dataclass

from rich.text import Text

from pairlab.record import events as ev
from pairlab.record.state import Activity, Entry, Message, State
from pairlab.text.clean import last_lines, squeeze
from pairlab.text.events import INSERTED, Description, describe, receipts, seat_of, told_of, when
from pairlab.text.wording import clock
from pairlab_tui.drawing.blocks import cut, first_rows, hang, spread, with_code
from pairlab_tui.drawing.boards import NewsBlock
from pairlab_tui.drawing.doing import drafting
from pairlab_tui.drawing.drafts import CURSOR, WRITING_TOOLS
from pairlab_tui.drawing.markdown import has_fence, inline, last_markdown_rows, markdown_rows
from pairlab_tui.follower import Frame, LiveText
from pairlab_tui.themes import seat_style

THOUGHT_ROWS = 3
MESSAGE_ROWS = 14
STREAMED_OUTPUT_ROWS = 4
OUTPUT_ROWS = 2
CODE_ROWS = 8


@dataclass(frozen=True)
class Caveat:
    """What is shown in place of a message's receipts where they would mislead."""

    words: str
    is_unknown: bool = False

    @classmethod
    def on(cls, entry: Entry, frame: Frame) -> Caveat | None:
        if not isinstance(entry, Message):
            return None
        if frame.is_unknown(entry):
            is_lost = entry.receipts[frame.perspective or ""].status == "undelivered"
            return cls(f"{'never' if is_lost else 'not yet'} known to {frame.perspective}", is_unknown=True)
        return cls("reading not recorded") if frame.is_unrecorded(entry) else None

    @property
    def text(self) -> Text:
        return Text.assemble((self.words, "warn.bold" if self.is_unknown else "muted"))


@dataclass(frozen=True)
class StepBlock:
    entry: Entry
    is_named: bool
    """Whether to say whose it is, as in a list that mixes seats."""
    progress: str = ""
    """The placeholder for a tool that has no result yet."""
    output: str = ""
    caveat: Caveat | None = None
    saves: int = 1
    """How many saves of one file in a row it stands for. Zero if a later one stands for it."""
    stand_in: str = ""

    def draw(self, width: int) -> list[Text]:
        entry, event, seat = self.entry, self.entry.event, seat_of(self.entry)
        if not self.saves or is_told_elsewhere(entry, has_chat=self.is_named):
            return []
        if isinstance(event, ev.Stepped):
            return self._step(event, width)
        said = describe(entry)
        lead = lead_of(when(event), seat, self.is_named, said.mark, seat_style(seat) if seat else said.tone)
        result = Text.assemble((self.progress, "warn") if self.progress else (said.result, said.tone))
        if self.saves > 1:
            result = Text.assemble((f"{self.saves} saves", "muted"))
        if isinstance(entry, Message):
            is_unknown = self.caveat and self.caveat.is_unknown
            style = "thought" if is_unknown else seat_style(seat)
            aside = Text.assemble((f"({self.stand_in})", "warn")) if self.stand_in else None
            rows = _message(lead, aside, entry.event.text, style, width)
            return beside(rows, self.caveat.text if self.caveat else result, width)
        if isinstance(event, ev.Advised):
            return _message(lead, heading_of(event), event.text, "", width)
        is_plain = isinstance(entry, Activity) or said.result
        text = Text.assemble((said.text, "" if is_plain else said.tone))
        if said.mark == "»":
            # The message itself is in the chat, and code is of no use on one row.
            words, fence, _ = said.text.partition("```")
            text = inline(f"{words}…" if fence else words)
        elif isinstance(event, ev.ProtocolEvent):
            text = with_code(said.text, "" if is_plain else said.tone)
        rows = hang(lead, text, width)
        limit = 1 if said.mark == "»" else 2 if is_plain else 4
        rows = beside(first_rows(rows, limit, width), result, width)
        margin = (" " * (lead.cell_len - 2) + "│ ", "edge")
        if isinstance(entry, Activity) and entry.decision and entry.is_denied:
            # A list that mixes seats has the decision as an entry of its own.
            why = Text.assemble((squeeze(decision_words(entry.decision), 600), "bad"))
            reason = hang(Text.assemble(margin), why, width)
            return rows + ([] if self.is_named else first_rows(reason, THOUGHT_ROWS, width))
        return rows + [cut(Text.assemble(margin, (line, "muted")), width) for line in self._output()]

    def _step(self, step: ev.Stepped, width: int) -> list[Text]:
        rows: list[Text] = []
        problem = describe(self.entry).text if step.malformed is not None else ""
        for words, mark, style in (
            (step.reasoning, "·", "thought"),
            (step.text, "·", ""),
            (problem, "!", "warn"),
        ):
            if words.strip():
                lead = lead_of(when(step), step.seat, self.is_named, mark, style or "muted")
                limit = MESSAGE_ROWS if has_fence(words) else THOUGHT_ROWS
                rows += beneath(
                    lead, markdown_rows(words, width - lead.cell_len, limit, style, is_dense=True)
                )
        return rows

    def _output(self) -> list[str]:
        if not isinstance(self.entry, Activity):
            return []
        result = self.entry.result
        if result is None:
            return last_lines(self.output, STREAMED_OUTPUT_ROWS)
        is_worth_showing = not result.ok or ("command" in self.entry.event.args and not result.tests)
        return last_lines(result.output, OUTPUT_ROWS) if is_worth_showing else []


@dataclass(frozen=True)
class StreamBlock:
    """The end of the reply that a seat is still writing."""

    seat: str
    stream: LiveText
    time: int
    is_named: bool

    def draw(self, width: int) -> list[Text]:
        lead = lead_of(clock(self.time), self.seat, self.is_named, "·", seat_style(self.seat))
        stream, room = self.stream, width - lead.cell_len
        words, style = (stream.text, "") if stream.text.strip() else (stream.reasoning, "thought")
        draft, rows = stream.draft, []
        if words.strip() or not draft:
            limit = CODE_ROWS if has_fence(words) and not draft else THOUGHT_ROWS
            rows = beneath(lead, last_markdown_rows(words.strip() or "thinking", room - 1, limit, style))
        if draft:
            lead = lead_of(clock(self.time), self.seat, self.is_named, "▹", seat_style(self.seat))
            # Above a seat's own steps, its file shows the code.
            is_above = draft.tool in WRITING_TOOLS and not self.is_named
            written = [] if is_above else last_lines(draft.text, THOUGHT_ROWS)
            lines = [Text(drafting(draft)), *(Text.assemble((line, "muted")) for line in written)]
            rows += beneath(lead, [cut(line, room - 1) for line in lines])
        return [*rows[:-1], Text.assemble(rows[-1], (CURSOR, seat_style(self.seat)))]


@dataclass(frozen=True)
class ChatBlock:
    entry: Entry
    is_spaced: bool
    """Whether a blank row sets it off from the entry before."""
    caveat: Caveat | None = None
    team: tuple[str, ...] = ()
    stand_in: str = ""

    def draw(self, width: int) -> list[Text]:
        if isinstance(self.entry, Message):
            note = self.caveat.text if self.caveat else Text.assemble(receipts(self.entry))
            rows = self._bubble(self.entry.event, note, width)
        elif isinstance(self.entry.event, ev.Advised):
            rows = self._bubble(self.entry.event, Text(), width)
        elif isinstance(event := self.entry.event, ev.ProtocolEvent):
            rows = NewsBlock(event, note=told_of(event, self.team), most_rows=MESSAGE_ROWS).draw(width)
        else:
            rows = _aside(when(self.entry.event), describe(self.entry), width)
        return [Text(), *rows] if self.is_spaced else rows

    def _bubble(self, event: ev.Sent | ev.Advised, note: Text, width: int) -> list[Text]:
        bar = ("▎", seat_style(event.seat)) if isinstance(event, ev.Sent) else ("▌", "warn")
        heading = Text.assemble(bar, heading_of(event), (f"  {when(event)}", "muted"))
        body = markdown_rows(event.text, width - 1, MESSAGE_ROWS)
        if self.caveat and self.caveat.is_unknown:
            body = [Text.assemble((row.plain, "thought")) for row in body]
        if self.stand_in:
            body.insert(0, cut(Text.assemble((f"({self.stand_in})", "warn")), width - 1))
        return [*beside([heading], note, width), *(Text.assemble(bar, row) for row in body)]


def heading_of(event: ev.Sent | ev.Advised) -> Text:
    if isinstance(event, ev.Sent):
        sender, to = (event.seat, seat_style(event.seat, "bold")), event.to
    else:
        sender, to = (event.protocol.capitalize(), "warn.bold"), event.audience
    return Text.assemble(
        sender, (" → ", "muted"), Text(", ").join(Text(name, seat_style(name)) for name in to)
    )


def is_told_elsewhere(entry: Entry, *, has_chat: bool) -> bool:
    """A message or a submission that went through has an entry of its own."""
    if not isinstance(entry, Activity) or (entry.result and not entry.result.ok):
        return False
    if entry.is_pending or entry.is_denied:
        return False
    return entry.event.tool == "submit" or (has_chat and entry.event.tool in ("send_message", "say"))


def decision_words(decision: ev.Decided) -> str:
    why = f": {decision.why}" if decision.why else ""
    return f"{'approved' if decision.approved else 'denied'} by the {decision.by}{why}"


def is_the_observers(state: State, event: ev.Event) -> bool:
    """Whether the observer did this, in a seat that they had taken over."""
    seat = state.seats.get(event.seat) if isinstance(event, ev.Acted | ev.Sent) else None
    return any(
        one.began.seq < event.seq and (one.ended is None or event.seq < one.ended.seq)
        for one in (seat.takeovers if seat else ())
    )


def stand_in(state: State, entry: Entry) -> str:
    """Who wrote a message, if the seat's own occupant did not."""
    if not isinstance(entry, Message):
        return ""
    if entry.event.inserted:
        return INSERTED
    return "written by the observer" if is_the_observers(state, entry.event) else ""


def _message(lead: Text, heading: Text | None, text: str, style: str, width: int) -> list[Text]:
    room = width - lead.cell_len
    rows = markdown_rows(text, room, MESSAGE_ROWS, style, is_dense=True)
    if heading and heading.cell_len + 2 + rows[0].cell_len <= room and not has_fence(text):
        return beneath(lead, [Text.assemble(heading, "  ", rows[0]), *rows[1:]])
    return beneath(lead, [cut(heading, room), *rows] if heading else rows)


def beneath(lead: Text, rows: list[Text]) -> list[Text]:
    return [Text.assemble(" " * lead.cell_len if index else lead, row) for index, row in enumerate(rows)]


def _aside(time: str, said: Description, width: int) -> list[Text]:
    lead = lead_of(time, None, False, said.mark, said.tone)
    text = Text.assemble((said.text, "" if said.result else said.tone))
    return beside(hang(lead, text, width), Text.assemble((said.result, said.tone)), width)


def lead_of(time: str, seat: str | None, is_named: bool, mark: str, style: str) -> Text:
    name = (f"{seat or ' '} " if is_named else "", seat_style(seat, "bold"))
    return Text.assemble((f"{time:>5} ", "muted"), name, (f"{mark} ", style))


def beside(rows: list[Text], result: Text, width: int) -> list[Text]:
    """Put a result at the right of the last row, or beneath it if there is no room."""
    if not result:
        return rows
    if rows[-1].cell_len + 2 + result.cell_len <= width:
        return [*rows[:-1], spread(rows[-1], result, width)]
    return [*rows, spread(Text(), result, width)]


def is_saved_again(state: State, position: int) -> bool:
    """Whether this entry is a save, and the seat's next one saves the same file."""
    own, index = _among_own(state, position)
    return index + 1 < len(own) and _saved(state.story[own[index + 1]]) == _saved(state.story[position])


def run_of_saves(state: State, position: int) -> list[Entry]:
    """This entry, after any saves of the same file that lead straight up to it."""
    own, index = _among_own(state, position)
    run = [state.story[position]]
    while index > 0 and _saved(earlier := state.story[own[index - 1]]) == _saved(run[0]):
        run.append(earlier)
        index -= 1
    return run[::-1]


def _among_own(state: State, position: int) -> tuple[Sequence[int], int]:
    entry = state.story[position]
    if not isinstance(entry, Activity) or _saved(entry) is None:
        return (), 0
    own = state.all_seats[entry.event.seat].entries
    return own, bisect.bisect_left(own, position)


def _saved(entry: Entry) -> object:
    is_save = isinstance(entry, Activity) and entry.event.tool == "save" and entry.result and entry.result.ok
    return entry.event.args.get("path") if is_save and isinstance(entry, Activity) else None
