"""A transcript: its items in order, each drawn in full or folded, alone or beside other seats'."""

from __future__ import annotations

import enum
import functools
import itertools
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rich.text import Text

from pairlab.record import events as ev
from pairlab.record.state import Activity, Entry, Message, Moment
from pairlab.text.clean import clean_line, squeeze
from pairlab.text.events import Description, describe, seat_of, when
from pairlab.text.verdicts import explain, headline_of
from pairlab.text.wording import count
from pairlab_tui.drawing.blocks import Block, Blocks, Lazy, Prose, cut, hang, spread, verbatim
from pairlab_tui.drawing.boards import passages
from pairlab_tui.drawing.code import DiffBlocks
from pairlab_tui.drawing.details import suite_blocks
from pairlab_tui.drawing.entries import (
    Caveat,
    beneath,
    beside,
    decision_words,
    heading_of,
    is_told_elsewhere,
    lead_of,
    stand_in,
)
from pairlab_tui.drawing.findings import FAULT
from pairlab_tui.drawing.markdown import code_blocks, markdown_blocks, spec_blocks
from pairlab_tui.follower import Frame
from pairlab_tui.themes import seat_style

CODE_ROWS = 20
OUTPUT_ROWS = 4
GUTTER = 1
"""The columns before an item, for the cursor."""
DIVIDER = " │"

_HEREDOC = re.compile(r"""(?<!<)<<-? *['"]?(\w+)""")
_REDIRECTED_TO = re.compile(r"""(?:> *|tee )['"]?([\w./-]+\.\w+)""")
_SHOWN_BY_A_DIFF = ("old", "new", "content")


class Fold(enum.Enum):
    BRIEF = "long output folded"
    FULL = "all in full"
    LINE = "a line each"


@dataclass(frozen=True, eq=False)
class Item:
    event: ev.Event
    """What gives it its place: for a message that a seat reads, the reading."""
    entry: Entry
    seat: str | None
    caveat: Caveat | None = None
    stand_in: str = ""

    @property
    def is_reading(self) -> bool:
        return isinstance(self.event, ev.Read)

    @property
    def seqs(self) -> list[int]:
        """Its events, in order."""
        later = (self.entry.snapshot, self.entry.result) if isinstance(self.entry, Activity) else ()
        return [self.event.seq, *sorted(event.seq for event in later if event)]

    @property
    def other_words(self) -> str:
        """What it shows that the search of a session does not look in."""
        match self.event:
            case ev.Prompted() | ev.Patched() | ev.Compacted() | ev.HandedBack() | ev.Found():
                return self.event.text
            case ev.Briefed(brief=brief):
                return "\n".join(f"{spec.title}\n{spec.text}" for spec in brief.specs)
        is_told_whole = isinstance(self.entry, Moment) and not isinstance(self.event, ev.Stepped)
        return _described(self).text if is_told_whole else ""

    @property
    def trees(self) -> tuple[str, str] | None:
        """The seat's files before and after, if it changed them."""
        entry = self.entry
        return (entry.before, entry.snapshot.tree) if isinstance(entry, Activity) and entry.snapshot else None


def items_in(events: Sequence[ev.Event], frame: Frame) -> list[Item]:
    """`frame` is that of the last of the viewer's events."""
    state, items = frame.state, []
    entries = {entry.event.seq: entry for entry in state.story}
    prompted = {event.seat for event in events if isinstance(event, ev.Prompted)}
    for event in events:
        entry = entries.get(event.message if isinstance(event, ev.Read) else event.seq)
        match event:
            case ev.Prompted() | ev.Patched() | ev.Judged():
                entry = Moment(event)
            case ev.Briefed() if event.seat not in prompted:
                entry = Moment(event)
            case ev.Stepped() if not (event.text.strip() or event.reasoning.strip() or event.malformed):
                continue
        if entry is None or is_told_elsewhere(entry, has_chat=True):
            continue
        if not (isinstance(entry, Message) and frame.is_unknown(entry)):
            seat = event.seat if isinstance(event, ev.Read) else seat_of(entry)
            items.append(Item(event, entry, seat, Caveat.on(entry, frame), stand_in(state, entry)))
    return items


def is_in_transcript(item: Item, seat: str) -> bool:
    """A message to the seat stands where the seat read it, or if it never did, where it was sent."""
    if isinstance(item.entry, Message) and not item.is_reading and item.seat != seat:
        receipt = item.entry.receipts.get(seat)
        return receipt is not None and receipt.status != "read"
    return item.seat == seat or (item.seat is None and seat in item.event.audience)


def banded(items: Sequence[Item], columns: Sequence[str]) -> list[range]:
    """Items that follow one another share a band, if each has a column of its own."""
    starts, free = [], set[str | None]()
    for index, item in enumerate(items):
        if item.seat not in free:
            starts.append(index)
            free = set(columns if item.seat in columns else ())
        free.discard(item.seat)
    return [range(*ends) for ends in itertools.pairwise([*starts, len(items)])]


@dataclass(frozen=True)
class _Part:
    blocks: Blocks
    brief_rows: int | None = None
    margin: tuple[str, str] = ("", "")


@dataclass(frozen=True)
class Card:
    """An item as it is shown."""

    item: Item
    fold: Fold
    diff: DiffBlocks | None = None
    is_evidence: bool = False

    def draw(self, width: int) -> list[Text]:
        return _drawn(self, width)[0]

    def hides_rows(self, width: int) -> bool:
        return _drawn(self, width)[1]


@dataclass(frozen=True)
class Band:
    """A card or a gap for each column, or one card across them all."""

    cards: tuple[Card | None, ...]
    is_spaced: bool

    def card_width(self, width: int) -> int:
        return (width + len(DIVIDER)) // len(self.cards) - len(DIVIDER) - GUTTER

    def draw(self, width: int) -> list[Text]:
        room, divider = self.card_width(width), Text.assemble((DIVIDER, "edge"))
        columns = [[*card.draw(room), *[Text()] * self.is_spaced] if card else [] for card in self.cards]
        return [
            divider.join(Text.assemble(" " * GUTTER, cell, " " * (room - cell.cell_len)) for cell in cells)
            for cells in itertools.zip_longest(*columns, fillvalue=Text())
        ]


@functools.lru_cache(maxsize=256)
def _drawn(card: Card, width: int) -> tuple[list[Text], bool]:
    """Its rows, and whether it has more."""
    item, said = card.item, _described(card.item)
    style = seat_style(item.seat) if item.seat else said.tone
    lead = lead_of(when(item.event), item.seat, True, said.mark, style)
    flag = Text.assemble((FAULT, "bad.chip") if card.is_evidence else " ")
    room = max(8, width - lead.cell_len - 1)
    result = item.caveat.text if item.caveat else Text.assemble((said.result, said.tone))
    if item.stand_in:
        result = Text.assemble((f"({item.stand_in})  ", "warn"), result)
    if card.fold is Fold.LINE:
        words = Text.assemble((said.text, style if said.mark == "»" else "muted" if item.is_reading else ""))
        result = cut(Text.assemble("  " * bool(result), result), room // 2)
        rows, has_more = [spread(cut(words, room - result.cell_len), result, room)], True
    else:
        rows, has_more = [], False
        for index, part in enumerate(_parts(card, said)):
            drawn, is_cut = _part_rows(part, room, card.fold)
            rows += drawn if index else beside(drawn or [Text()], result, room)
            has_more |= is_cut
    if isinstance(item.entry, Message) and card.fold is not Fold.LINE:
        wash = seat_style(item.entry.event.seat, "wash")
        rows = [_filled(Text.assemble(row, style=wash), room) for row in rows]
    return [cut(row, width) for row in beneath(Text.assemble(flag, lead), rows)], has_more


def _part_rows(part: _Part, width: int, fold: Fold) -> tuple[list[Text], bool]:
    room, total = width - len(part.margin[0]), len(part.blocks)
    limit = part.brief_rows if fold is Fold.BRIEF else None
    rows: list[Text] = []
    starts = []
    for index in range(total):
        starts.append(len(rows))
        rows += (_filled(row, room) for row in part.blocks[index].draw(room))
        # The row that says what is folded is never put in the place of just one.
        if limit is not None and len(rows) > limit + 1:
            shown = sum(start <= limit for start in starts) - 1
            more = Text.assemble((f"▸ {count(total - shown, 'more line' if limit else 'line')}", "thought"))
            return [Text.assemble(part.margin, row) for row in (*rows[:limit], more)], True
    return [Text.assemble(part.margin, row) for row in rows], False


def _filled(row: Text, width: int) -> Text:
    """A row's background reaches to the edge of its column."""
    return Text.assemble(row, " " * (width - row.cell_len), style=row.style) if row.style else row


def _described(item: Item) -> Description:
    match item.event:
        case ev.Read() if isinstance(item.entry, Message):
            return Description("«", f"reads {item.entry.event.seat}: {squeeze(item.entry.event.text)}")
        case ev.Prompted(role=role):
            return Description("«", "system prompt" if role == "system" else "prompt")
        case ev.Briefed():
            return Description("«", "spec")
        case ev.Patched():
            return Description("±", "final patch")
        case ev.Judged(verdict=verdict):
            return Description("■", squeeze(explain(verdict), 1000), tone=headline_of(verdict).tone)
    return describe(item.entry)


@dataclass(frozen=True)
class _Line:
    text: Text

    def draw(self, width: int) -> list[Text]:
        return hang(Text(), self.text, width)


def _parts(card: Card, said: Description) -> Iterator[_Part]:
    """The first has the result beside it."""
    entry, event = card.item.entry, card.item.entry.event
    title = _Part([Prose(said.text, "" if said.result else said.tone)])
    match event:
        case _ if isinstance(entry, Activity):
            yield from _activity(entry, said, card.diff)
        case ev.Sent() | ev.Advised():
            yield _Part([_Line(heading_of(event))])
            yield _Part(list(markdown_blocks(event.text)))
        case ev.Stepped():
            for text, style in ((event.reasoning, "thought"), (event.text, ""), (event.malformed, "warn")):
                if text and text.strip():
                    yield _Part(list(markdown_blocks(text, style)))
        case ev.Notice() | ev.Found():
            yield _Part(verbatim(event.text, said.tone), CODE_ROWS)
        case ev.ProtocolEvent():
            yield _Part([Prose(squeeze(f"{event.protocol}: {event.label}"), said.tone)])
            yield _Part(passages(event.text), CODE_ROWS)
        case ev.Prompted() | ev.Compacted() | ev.HandedBack():
            yield from (title, _aside(list(markdown_blocks(event.text))))
        case ev.Briefed():
            yield from (title, _aside(spec_blocks(event.brief.specs, "strong")))
        case ev.Patched():
            from pairlab_tui.drawing.patches import patch_blocks

            yield from (title, _aside(patch_blocks(event.text)))
        case ev.Tested():
            yield from (title, _aside(suite_blocks(event.run)[1:], 0 if event.run.passed else OUTPUT_ROWS))
        case _:
            yield title


def _aside(blocks: Blocks, brief_rows: int = OUTPUT_ROWS) -> _Part:
    return _Part(blocks, brief_rows, ("│ ", "edge"))


def _activity(activity: Activity, said: Description, diff: DiffBlocks | None) -> Iterator[_Part]:
    arguments = dict(activity.event.args)
    if isinstance(command := arguments.get("command"), str):
        del arguments["command"]
        yield _Part(list(_script(command)), CODE_ROWS)
    else:
        yield _Part([Prose(said.text)])
    path = str(arguments.get("path", ""))
    for name, value in arguments.items():
        text = value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)
        is_code = name in _SHOWN_BY_A_DIFF
        if is_code and not diff:
            yield _Part([Prose(name, "muted"), *code_blocks(_lines(text), path=path)], CODE_ROWS)
        elif not is_code and text not in said.text:
            yield _Part(verbatim(text, lead=f"{clean_line(name, 20)}  "), CODE_ROWS)
    if activity.decision:
        yield _Part(verbatim(decision_words(activity.decision), "bad" if activity.is_denied else "muted"))
    if diff:
        is_named = [file.path for file in diff.diffs] == [path]
        yield _Part(Lazy(len(diff) - is_named, lambda index: diff[index + is_named]), CODE_ROWS)
    if (result := activity.result) and result.output.strip():
        # The start of a file that was viewed, or the news that it was saved, says little.
        yield _aside(verbatim(result.output, "muted"), 0 if path and result.ok else OUTPUT_ROWS)


def _lines(text: str) -> list[str]:
    return [block.text for block in verbatim(text) if isinstance(block, Prose)]


def _script(command: str) -> Iterator[Block]:
    """A here-document has the colours of what it holds, and not those of one long string."""
    lines = iter(_lines(command))
    shell: list[str] = []
    for line in lines:
        shell.append(line)
        if not (opening := _HEREDOC.search(line)):
            continue
        yield from code_blocks(shell, "bash")
        inside, shell = [], []
        for inner in lines:
            if inner.strip() == opening[1]:
                shell = [inner]
                break
            inside.append(inner)
        target = _REDIRECTED_TO.search(line)
        yield from code_blocks(inside, path=target[1] if target else "a.py" if "python" in line else "a.txt")
    yield from code_blocks(shell, "bash")
