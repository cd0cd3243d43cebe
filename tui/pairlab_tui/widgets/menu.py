"""A pane with a cursor on one of its blocks, and the row that forms and lists are made of."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from rich.text import Text
from textual import events
from textual.geometry import Size
from textual.message import Message
from textual.strip import Strip

from pairlab_tui.drawing.blocks import Block, Blocks, Lazy, cut, first_rows, hang, spread
from pairlab_tui.widgets.pane import MARGIN, Pane, Tab

Pieces = Sequence[tuple[str, str]]
"""Clean text, each piece with its style."""


@dataclass(frozen=True)
class MenuRow:
    lead: Pieces
    body: Pieces
    note: Pieces = ()
    """At the right of a body that may not wrap."""
    detail: str = ""
    most_rows: int = 1

    def draw(self, width: int) -> list[Text]:
        lead, body = Text.assemble(*self.lead), Text.assemble(*self.body)
        if self.most_rows > 1:
            rows = first_rows(hang(lead, body, width), self.most_rows, width)
        else:
            note = cut(Text.assemble("  " * bool(self.note), *self.note), width // 2)
            rows = [spread(Text.assemble(lead, body), note, width)]
        if self.detail:
            indent = Text(" " * lead.cell_len)
            rows += first_rows(hang(indent, Text.assemble((self.detail, "muted")), width), 2, width)
        return rows


@dataclass(frozen=True)
class _Lit:
    block: Block

    def draw(self, width: int) -> list[Text]:
        return [Text.assemble(row, style="raised") for row in self.block.draw(width)]


class Panel(Pane):
    """A pane that a style of `height: auto` makes as tall as what it holds."""

    FOCUS_ON_CLICK = False

    def fill(self, title: str, blocks: Blocks) -> None:
        self.tabs, self.viewport.blocks = [Tab(title)], blocks
        if self.styles.is_auto_height:
            self.remeasure()
        self.redraw()

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        blocks = self.viewport.blocks
        return 2 + sum(len(blocks[index].draw(max(1, width - MARGIN))) for index in range(len(blocks)))

    def footnote(self) -> Text:
        return self.more_below()


class Menu(Panel):
    """With nowhere for the cursor to stop, it only scrolls."""

    @dataclass
    class Clicked(Message):
        menu: Menu
        cursor: int | None
        is_double: bool

    def __init__(self, *, id: str) -> None:
        super().__init__(id=id)
        self.stops: Sequence[int] = ()
        """The blocks that the cursor can be on."""
        self.cursor = 0
        """Counts stops."""
        self.shows_cursor = True
        self.wraps = False
        self._seeks_cursor = True

    def offer(self, title: str, blocks: Blocks, stops: Sequence[int], cursor: int) -> None:
        def block(index: int) -> Block:
            return _Lit(blocks[index]) if self.is_selected(index) else blocks[index]

        self.stops, self.cursor = stops, max(0, min(cursor, len(stops) - 1))
        self.fill(title, Lazy(len(blocks), block))

    def is_selected(self, index: int) -> bool:
        return self.shows_cursor and bool(self.stops) and self.stops[self.cursor] == index

    def go_to(self, stop: int) -> None:
        self.cursor = max(0, min(stop, len(self.stops) - 1))
        # Rows are measured when they are painted, since a pane that is hidden has no width.
        self._seeks_cursor = True
        self.redraw()

    def paint(self, width: int, height: int) -> list[Strip]:
        rows = super().paint(width, height)
        if not (self._seeks_cursor and self.stops and self.shows_cursor):
            return rows
        self._seeks_cursor = False
        if self.cursor in (0, len(self.stops) - 1):
            self.viewport.held = (len(self.viewport.blocks) if self.cursor else 0, 0)
        self.viewport.reveal(self.stops[self.cursor])
        return super().paint(width, height)

    def action_move(self, rows: int) -> None:
        if self.stops and self.wraps and abs(rows) == 1:
            self.go_to((self.cursor + rows) % len(self.stops))
        elif self.stops:
            self.go_to(self.cursor + rows)
        elif self.size:
            self.scroll_rows(rows)

    def action_page(self, pages: int) -> None:
        self.action_move(pages * max(1, self.viewport.height - 1))

    def action_top(self) -> None:
        self.viewport.held = (0, 0)
        self.go_to(0)

    def action_bottom(self) -> None:
        self.viewport.held = (len(self.viewport.blocks), 0)
        self.go_to(len(self.stops))

    def on_resize(self) -> None:
        self.go_to(self.cursor)

    def on_click(self, event: events.Click) -> None:
        index = self.block_under(event)
        stop = self.stops.index(index) if index is not None and index in self.stops else None
        self.post_message(self.Clicked(self, stop, event.chain > 1))
