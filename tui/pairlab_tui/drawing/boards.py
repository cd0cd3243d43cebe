"""What protocols show: the rows of their boards, their news and their guides. None needs the protocol."""

from __future__ import annotations

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass

from rich.text import Text

from pairlab.record import events as ev
from pairlab.record.boards import Board, Guide, Row
from pairlab.record.state import State
from pairlab.record.view import Viewer
from pairlab.text.clean import clean, squeeze
from pairlab.text.events import PROTOCOL_TONES, when
from pairlab_tui.drawing.blocks import Block, Prose, Rule, first_rows, hang, spread, with_code, wrap

DEEPEST_INDENT = 16

_SIGNS = {"+": ("good", "added"), "-": ("bad", "removed")}
_BULLET = re.compile(r"- \S")


@dataclass(frozen=True)
class Passage:
    """A protocol's text. A diff at its end is coloured."""

    text: str
    indent: int = 0

    def draw(self, width: int) -> list[Text]:
        rows = (row for line in passages(self.text) for row in line.draw(max(4, width - self.indent)))
        return [Text.assemble(" " * self.indent, row) for row in rows]


def passages(text: str) -> list[Block]:
    """The same, as a block for each line."""
    lines = clean(text).strip("\n").split("\n") if text.strip() else []
    tail = list(itertools.takewhile(lambda line: line.startswith((" ", "+", "-", "@@")), reversed(lines)))
    changed = [line for line in tail if line[0] in _SIGNS]
    start = len(lines) if all(map(_BULLET.match, changed)) else len(lines) - len(tail)
    return [*map(_prose, lines[:start]), *map(_DiffLine, lines[start:])]


def _prose(line: str) -> Prose:
    words = line.lstrip()
    return Prose(words, lead=" " * min(len(line) - len(words), DEEPEST_INDENT), has_code=True)


@dataclass(frozen=True)
class _DiffLine:
    line: str

    def draw(self, width: int) -> list[Text]:
        sign, code = (" ", self.line) if self.line[0] == "@" else (self.line[0], self.line[1:])
        tone, wash = _SIGNS.get(sign, ("muted", ""))
        rows = wrap(Text.assemble((code, tone)), width - 2)
        signed = (Text.assemble(("↪ " if y else f"{sign} ", tone), row) for y, row in enumerate(rows))
        return [Text.assemble(spread(row, Text(), width), style=wash) for row in signed]


@dataclass(frozen=True)
class RowBlock:
    row: Row

    def draw(self, width: int) -> list[Text]:
        mark, tone = PROTOCOL_TONES[self.row.tone]
        heading = hang(Text.assemble((f"{mark} ", tone)), with_code(clean(self.row.text), tone), width)
        return [*heading, *Passage(self.row.detail, 2).draw(width)]


@dataclass(frozen=True)
class NewsBlock:
    """A protocol's event among the messages."""

    event: ev.ProtocolEvent
    is_spaced: bool = False
    is_new: bool = False
    note: str = ""
    most_rows: int | None = None

    def draw(self, width: int) -> list[Text]:
        event, (mark, tone) = self.event, PROTOCOL_TONES[self.event.tone]
        name = (f"{mark} {squeeze(event.protocol, 40)}", "strong" if tone == "plain" else f"{tone}.bold")
        heading = Text.assemble(("┆", tone), name, (f"  {when(event)}", "muted"))
        note = Text.assemble((" new ", "warn.chip") if self.is_new else (self.note, "muted"))
        body = Passage(event.text).draw(width - 1)
        body = first_rows(body, self.most_rows or len(body), width - 1)
        rows = [spread(heading, note, width), *(Text.assemble(("┆", tone), row) for row in body)]
        return [Text(), *rows] if self.is_spaced else rows


def guides_in(state: State) -> list[Guide]:
    """Those that give a seat anything to read or to use."""
    return [guide for guide in (state.terms.guides if state.terms else ()) if guide.text or guide.tools]


def boards_for(state: State, viewer: Viewer) -> dict[str, Board]:
    """By protocol. One that has a guide has a board, if only an empty one."""
    boards = {guide.name: Board() for guide in guides_in(state)}
    return boards | {name: board for (name, seat), board in state.boards.items() if seat == viewer}


def guide_blocks(guides: Sequence[Guide]) -> list[Block]:
    blocks: list[Block] = []
    for guide in guides:
        if guide.text:
            blocks += [Prose(), Rule(f"Protocol: {squeeze(guide.name, 40)}"), Passage(_reflowed(guide.text))]
    return blocks


def _reflowed(text: str) -> str:
    """Without the line breaks that only kept its source narrow. Lists and indented lines keep theirs."""
    return re.sub(r"(?m)^(\S.*(?:\n(?![-*•] |\d+[.)] )\S.*)+)", lambda run: run[0].replace("\n", " "), text)


def lock_words(reason: str) -> str:
    words = squeeze(reason, 1000)
    return words if "read-only" in words else f"Files are read-only. {words}"
