"""The code pane: an editor for each open file, in a frame that holds their tabs."""

from __future__ import annotations

import asyncio
import functools
import posixpath

from rich.cells import cell_len
from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.strip import Strip
from textual.widget import Widget

from pairlab.text.clean import clean_line
from pairlab_tui.drawing.blocks import clickable, cut, keep_end
from pairlab_tui.drawing.code import clashes_of
from pairlab_tui.screens.play.aids import mark_announcements
from pairlab_tui.screens.play.documents import Document, Documents
from pairlab_tui.screens.play.panes import button, hint
from pairlab_tui.screens.play.seat_client import SeatClient
from pairlab_tui.themes import console_for, seat_style
from pairlab_tui.widgets.canvas import Canvas, DrawnRow
from pairlab_tui.widgets.editor import EditorPane
from pairlab_tui.widgets.pane import edge_row

LONGEST_TAB = 28
ROOM_FOR_TWO = 100
"""In fewer columns, two files go one above the other."""
_HINTS = (("definition", "definition"), ("go_back", "back"), ("outline", "outline"))


class _Blank(Canvas, can_focus=True):
    def on_hide(self, event: events.Hide) -> None:
        event.prevent_default()

    def paint(self, width: int, height: int) -> list[Strip]:
        offers = (("open", "open a file"), ("files", "file tree"), ("search", "search the project"))
        rows = [Text("No file is open"), Text(), *(hint(name, words, self) for name, words in offers)]
        indent = " " * max(0, (width - 24) // 2)
        above = [Text()] * ((height - len(rows)) // 2)
        return [self.strip(Text.assemble(indent, row), width) for row in (*above, *rows)]


class CodePane(Vertical):
    def __init__(self, client: SeatClient, documents: Documents) -> None:
        super().__init__()
        self.recent: list[Document] = []
        """The open files, with the one in view first."""
        self.is_split = False
        self._sides: list[Document] = []
        """The files in view, in the order of their tabs."""
        self._in_view: Document | None = None
        """The current file as of the last update."""
        self.stirred = asyncio.Event()
        """Set whenever the file in view, its text or the workspace may have changed."""
        self._client, self._documents = client, documents
        self._top, self._bottom = DrawnRow(self._draw_top), DrawnRow(self._draw_bottom)
        self._blank = _Blank()
        self._body = Vertical(self._blank)
        self._edge: tuple[str, str] | None = None

    @property
    def current(self) -> Document | None:
        return self.recent[0] if self.recent else None

    @property
    def beside(self) -> Document | None:
        return next((document for document in self._sides if document is not self.current), None)

    @property
    def target(self) -> Widget:
        """What takes the focus."""
        return self.current.editor if self.current else self._blank

    def compose(self) -> ComposeResult:
        yield from (self._top, self._body, self._bottom)

    async def add(self, document: Document) -> None:
        document.pane.display = False
        await self._body.mount(document.pane)
        self._documents.open.append(document)

    def turn_to(self, document: Document) -> None:
        """Beside another file, it takes the side that has the cursor."""
        if len(self._sides) > 1 and document not in self._sides:
            self._sides = [side for side in self._sides if side is not self.current]
        self.recent = [document, *(other for other in self.recent if other is not document)]
        self.update()

    def on_resize(self) -> None:
        self.set_class(self.size.width >= ROOM_FOR_TWO, "-wide")

    def on_descendant_focus(self) -> None:
        if self._clicked_side():
            self.update()

    def _clicked_side(self) -> Document | None:
        """The other side, if a click has moved the cursor there since the last update."""
        focused, side = self.screen.focused, self.beside
        has_moved = side and side is not self._in_view and focused and side.pane in focused.ancestors
        return side if has_moved else None

    def update(self) -> None:
        if clicked := self._clicked_side():
            self.recent = [clicked, *(other for other in self.recent if other is not clicked)]
        had_focus = self._has_focus()
        self.recent = [document for document in self.recent if document in self._documents.open]
        self._blank.display = not self.recent
        panes = {document.pane for document in self._documents.open}
        leaving = [
            pane for pane in self._body.query_children(EditorPane) if pane.display and pane not in panes
        ]
        self._arrange()
        self._in_view = self.current
        clashes = clashes_of(self._client.status.state.forecast, self._client.seat)
        for document in self._documents.open:
            document.pane.display = document in self._sides
            document.pane.set_class(document in self._sides[1:], "-second")
            mark_announcements(self._client, document)
            document.editor.buffer.lock = self._client.status.lock
            document.editor.mark_clashes(clashes.get(document.path, ()))
        focused = self.screen.focused
        if had_focus and not (self.current and focused and self.current.pane in focused.ancestors):
            self.screen.set_focus(self.target)
        for pane in leaving:
            pane.display = False
            pane.remove()
        self.redraw_frame()

    def redraw_frame(self) -> None:
        self.stirred.set()
        edge = (self._edge_style(), self.app.theme)
        if edge != self._edge:
            self._edge = edge
            colour = console_for(self.app.theme).get_style(edge[0]).color
            assert colour
            self._body.styles.border_left = self._body.styles.border_right = ("round", colour.name)
        self._top.redraw()
        self._bottom.redraw()

    def follow_cursor(self) -> None:
        self.stirred.set()
        self._bottom.redraw()

    def _arrange(self) -> None:
        kept = [side for side in self._sides if side in self.recent] if self.is_split else []
        shown = list(dict.fromkeys([*self.recent[:1], *kept, *self.recent]))[: 1 + self.is_split]
        self._sides = [document for document in self._documents.open if document in shown]

    def _has_focus(self) -> bool:
        return self.screen.focused is not None and self in self.screen.focused.ancestors

    def _edge_style(self) -> str:
        return seat_style(self._client.seat) if self._has_focus() else seat_style(None, "edge")

    def _title_style(self) -> str:
        return seat_style(self._client.seat, "chip") if self._has_focus() else "strong"

    def _draw_top(self, width: int) -> Text:
        documents = self._documents.open
        tabs = [self._tab(index, document) for index, document in enumerate(documents)]
        here = documents.index(self.current) if self.current in documents else 0
        first, last = 0, len(tabs)
        while last - first > 1 and sum(tab.cell_len for tab in tabs[first:last]) > width - 14:
            first, last = (first + 1, last) if here - first > last - 1 - here else (first, last - 1)
        before = button(Text(f"‹{first} " if first else "", "muted"), "previous_tab")
        after = button(Text(f" {len(tabs) - last}›" if last < len(tabs) else "", "muted"), "next_tab")
        title = Text(" Code ", self._title_style())
        left = Text().join([before, *tabs[first:last], after]) if tabs else title
        hints = self._hints[:] if self.current and self.current.editor.symbols and self._can_navigate else []
        hints = (
            [hint("other_side", "other side", self), hint("split", "unsplit", self)] if self.beside else hints
        )
        while hints and left.cell_len + sum(each.cell_len + 2 for each in hints) > width - 8:
            hints.pop()
        return edge_row("╭╮", left, Text("  ").join(hints), width, self._edge_style())

    @property
    def _can_navigate(self) -> bool:
        return self._client.status.has_aid("navigation")

    @functools.cached_property
    def _hints(self) -> list[Text]:
        return [hint(name, words, self) for name, words in _HINTS]

    def _tab(self, index: int, document: Document) -> Text:
        name = posixpath.basename(document.path)
        if sum(posixpath.basename(other.path) == name for other in self._documents.open) > 1:
            name = document.path
        is_in_trouble = document.is_contested or document.failure
        label = f" {'! ' if is_in_trouble else ''}{keep_end(clean_line(name), LONGEST_TAB)} "
        if document is not self.current:
            style = "bad" if is_in_trouble else "strong" if document is self.beside else "muted"
            return clickable(Text(label, style), f"screen.tab({index})")
        style = "bad.chip" if is_in_trouble else self._title_style()
        return Text.assemble((label, style), button(Text("× ", style), "close_tab"))

    def _draw_bottom(self, width: int) -> Text:
        left = right = Text()
        if document := self.current:
            right = button(Text(document.editor.status, "muted"), "line")
            room = width - right.cell_len - 12
            note = cut(self._note_on(document), max(0, room - 10))
            room -= note.cell_len
            enclosing = clean_line(document.editor.enclosing) if self._can_navigate and not note else ""
            around = keep_end(enclosing, max(0, room - 15))
            around = f" › {around}" if around.strip("…") else ""
            path = keep_end(clean_line(document.path), max(8, room - cell_len(around)))
            left = Text.assemble((path, "muted"), button(Text(around, "code.name"), "outline"), note)
        return edge_row("╰╯", left, right, width, self._edge_style())

    def _note_on(self, document: Document) -> Text:
        """What matters more than where the cursor is."""
        buffer = document.editor.buffer
        if document.saved is None:
            return Text("  deleted outside; typing brings it back", "warn")
        if buffer.errors:
            row = min(buffer.errors, key=lambda row: abs(row - buffer.cursor.row))
            words = f"  ✗ line {row + 1}: {clean_line(buffer.errors[row].text)}"
            return button(Text(words, "bad"), "editor_next_error")
        if seat := buffer.marks.claimed[buffer.cursor.row]:
            return button(Text(f"  {seat} announced this line", seat_style(seat)), "chat")
        return Text()
