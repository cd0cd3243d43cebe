"""Blocks, the unit that panes scroll through, and the ways of fitting text into rows."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from rich.cells import cell_len
from rich.console import Console
from rich.style import Style
from rich.text import Text

from pairlab.text.clean import LONGEST_LINE, clean

_MEASURER = Console()


class Block(Protocol):
    """Something that takes up any number of rows. Equal blocks draw the same, so their rows are reused."""

    def draw(self, width: int) -> list[Text]: ...


class Blocks(Protocol):
    def __len__(self) -> int: ...

    def __getitem__(self, index: int, /) -> Block: ...


@dataclass(frozen=True)
class Lazy:
    """Blocks that are made only when they show."""

    count: int
    make: Callable[[int], Block]

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, index: int, /) -> Block:
        return self.make(index)


@dataclass(frozen=True)
class Prose:
    """One line of clean text, wrapped beneath its lead."""

    text: str = ""
    style: str = ""
    lead: str = ""
    has_code: bool = False
    """Whether words between backticks are picked out."""

    def draw(self, width: int) -> list[Text]:
        text = with_code(self.text, self.style) if self.has_code else Text.assemble((self.text, self.style))
        return hang(Text.assemble((self.lead, "muted")), text, width)


@dataclass(frozen=True)
class Rule:
    """A heading, with a line out to the note at its right."""

    title: str
    note: str = ""
    style: str = "strong"
    note_style: str = "muted"

    def draw(self, width: int) -> list[Text]:
        note = Text.assemble((f" {self.note}" if self.note else "", self.note_style))
        title = keep_end(self.title, width - note.cell_len - 1)
        return [spread(Text.assemble((title and f"{title} ", self.style)), note, width, "─", "edge")]


def verbatim(text: str, style: str = "", lead: str = "") -> list[Block]:
    """All of some outside text. A huge line becomes several blocks, so that no one block is slow."""
    pieces = [
        line[start : start + LONGEST_LINE]
        for line in clean(text).rstrip("\n").split("\n")
        for start in range(0, len(line) or 1, LONGEST_LINE)
    ]
    indent = " " * cell_len(lead)
    return [Prose(piece, style, indent if index else lead) for index, piece in enumerate(pieces)]


def with_code(text: str, style: str = "") -> Text:
    pieces = re.split(r"`([^`\n]+)`", text)
    return Text.assemble(
        *((piece, "code.name" if index % 2 else style) for index, piece in enumerate(pieces))
    )


def marked(text: Text, words: str) -> Text:
    """The text with these words picked out, in any case."""
    if words:
        text = text.copy()
        text.highlight_words([words], "warn.chip", case_sensitive=False)
    return text


def wrap(text: Text, width: int) -> list[Text]:
    if text.cell_len <= width and "\n" not in text.plain:
        return [text]
    return list(text.wrap(_MEASURER, max(2, width), overflow="fold"))


def hang(lead: Text, text: Text, width: int) -> list[Text]:
    """Wrap text to the right of its lead."""
    indent = " " * lead.cell_len
    rows = wrap(text, width - lead.cell_len)
    return [Text.assemble(indent if index else lead, row) for index, row in enumerate(rows)]


def cut(text: Text, width: int) -> Text:
    if width <= 0:
        return Text()
    text = text.copy()
    text.truncate(width, overflow="ellipsis")
    return text


def first_rows(rows: list[Text], limit: int, width: int) -> list[Text]:
    """At most `limit` rows, ending in an ellipsis if there were more."""
    if len(rows) <= limit:
        return rows
    last = rows[limit - 1].copy()
    last.rstrip()
    return [*rows[: limit - 1], cut(last.append(" …", "muted"), width)]


def keep_end(path: str, width: int) -> str:
    """A path that fits, cut at the front since its end says the most."""
    if cell_len(path) <= width:
        return path
    path = path[-width:] if width > 0 else ""
    while path and cell_len(path) >= width:
        path = path[1:]
    return f"…{path[max(0, path.find('/')) :]}"


def spread(left: Text, right: Text, width: int, fill: str = " ", style: str = "") -> Text:
    """One row with something at each end. The left is cut first."""
    right = cut(right, width)
    left = cut(left, width - right.cell_len)
    return Text.assemble(left, (fill * (width - left.cell_len - right.cell_len), style), right)


def flow(items: Sequence[Text], width: int, gap: int = 3) -> list[Text]:
    """Items side by side, on as many rows as they need."""
    rows: list[Text] = []
    for item in items:
        if rows and rows[-1].cell_len + gap + item.cell_len <= width:
            rows[-1] = Text.assemble(rows[-1], " " * gap, item)
        else:
            rows.append(cut(item, width))
    return rows


def key_notes(*pairs: tuple[str, str]) -> Text:
    return Text("  ").join(Text.assemble((key, "strong"), (f" {words}", "muted")) for key, words in pairs)


def key_row(hints: Sequence[Text], pinned: Sequence[Text], width: int, gap: int) -> Text:
    """As many of the hints as fit, and always the pinned ones at the right."""
    right = Text(" " * gap).join(pinned)
    left = flow(hints, width - 2 - gap - right.cell_len, gap)[0] if hints else Text()
    return Text.assemble(" ", spread(left, right, width - 2))


def clickable(text: Text, action: str) -> Text:
    """`action` is run as code, so it must hold no outside text."""
    text.stylize(Style(meta={"@click": action}))
    return text


def first_holding(blocks: Blocks, words: str) -> int:
    """The index of the first block that shows these words in any case, or else 0."""
    texts = (
        "".join(row.plain for row in blocks[index].draw(2 * LONGEST_LINE)) for index in range(len(blocks))
    )
    return next((index for index, text in enumerate(texts) if words.lower() in text.lower()), 0)


def joined(first: Blocks, second: Blocks) -> Blocks:
    split = len(first)
    return Lazy(split + len(second), lambda index: first[index] if index < split else second[index - split])
