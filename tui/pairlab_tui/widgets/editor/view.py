"""Shows a buffer: paints the rows in view, follows the cursor, and does slow work in the pauses."""

from __future__ import annotations

from collections.abc import Sequence

from rich.cells import cell_len
from textual import events
from textual.geometry import Offset, Region, Size
from textual.strip import Strip
from textual.timer import Timer

from pairlab.vcs.search import Hit
from pairlab_tui.keys import key_label, keymap_of
from pairlab_tui.textual_internals import PlainScrollView, ready_to_show
from pairlab_tui.themes import stylesheet
from pairlab_tui.widgets.canvas import refresh_changed_rows
from pairlab_tui.widgets.editor.buffer import Buffer, Position
from pairlab_tui.widgets.editor.cells import cell_starts, column_at
from pairlab_tui.widgets.editor.changes import Claim
from pairlab_tui.widgets.editor.completion import Completions
from pairlab_tui.widgets.editor.motions import bracket_pair
from pairlab_tui.widgets.editor.rows import (
    CLASHING,
    FAULTY,
    Gutter,
    Highlight,
    draw_blank,
    draw_offered,
    draw_row,
)
from pairlab_tui.widgets.editor.search import BufferSearch

ROW_MARGIN = 3
CELL_MARGIN = 6
PAUSE_SECONDS = 0.2
SLICE_SECONDS = 0.006


class BufferView(PlainScrollView, can_focus=True, inherit_bindings=False):
    DEFAULT_CSS = stylesheet(__file__)
    ALLOW_SELECT = False

    def __init__(self, buffer: Buffer, *, id: str | None = None) -> None:
        super().__init__(id=id)
        self.auto_links = False
        self.buffer = buffer
        self.search: BufferSearch | None = None
        self.offer: Completions | None = None
        self._strips: list[Strip] = []
        self._painted_for: tuple[object, ...] = ()
        self._widest = 0
        self._clashes: Sequence[tuple[int, int]] = ()
        self._owes_reveal = True
        self._shows_cursor = True
        self._known_height = 0
        self._catch_up_timer: Timer | None = None

    @property
    def rows_in_view(self) -> range:
        top = self.scroll_offset.y
        return range(top, min(top + self.size.height, len(self.buffer.lines)))

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, lambda _: self.refresh())

    def on_resize(self) -> None:
        self._measure()
        self._known_height = self.size.height
        if self._owes_reveal or self._shows_cursor:
            self.reveal_cursor(margin=0, centre=self._owes_reveal)

    def on_show(self) -> None:
        self.on_resize()

    def on_hide(self, event: events.Hide) -> None:
        """Textual would take the focus away, even if the editor has been shown again since."""
        if all(node.display for node in self.ancestors_with_self):
            event.prevent_default()

    def mark_clashes(self, spans: Sequence[tuple[int, int]]) -> None:
        """The first and last line of each stretch that clashes in the merge, counting from 1."""
        if spans != self._clashes:
            self._clashes = spans
            self.redraw()

    def mark_errors(self, errors: Sequence[Hit]) -> None:
        self.buffer.errors = {error.line - 1: error for error in reversed(errors)}
        self.redraw()

    def mark_claims(self, claims: Sequence[Claim]) -> None:
        self.buffer.marks.claim(claims)
        self.redraw()

    def render_lines(self, crop: Region) -> list[Strip]:
        if self._painted_for != self._circumstances():
            self._paint()
        blanks = [draw_blank(self.app.theme, self.size.width)] * (crop.bottom - len(self._strips))
        return ready_to_show(self, self._strips + blanks, crop)

    def redraw(self) -> None:
        """Paint again, and send the terminal only the rows that changed."""
        if not self._is_showing():
            self._painted_for = ()
            return
        self._measure()
        before = self._strips
        self._paint()
        refresh_changed_rows(self, before, self._strips)

    def reveal_cursor(self, *, margin: int = ROW_MARGIN, centre: bool = False) -> None:
        """Scroll as little as shows the cursor, or with `centre` to the middle if it is out of view."""
        self._owes_reveal = not self._is_showing()
        if self._owes_reveal:
            return
        self._measure()
        (left, top), (cell, row) = self.scroll_offset, self._cursor_offset()
        width, height = self._code_width(), self.size.height
        if centre and not top <= row < top + height:
            top = row - height // 2
        margin, cell_margin = min(margin, (height - 1) // 2), min(CELL_MARGIN, (width - 1) // 2)
        top = max(min(top, row - margin), row + margin + 1 - height)
        if cell + cell_margin < width:
            left = 0
        left = max(min(left, cell - cell_margin), cell + cell_margin + 1 - width)
        self.scroll_to(max(0, left), max(0, top), animate=False, force=True)

    def position_at(self, screen_offset: Offset) -> Position:
        x, y = screen_offset - self.content_region.offset + self.scroll_offset
        row = self.buffer.clamp(y, 0).row
        return Position(row, column_at(self.buffer.text(row), x - self._gutter_width()))

    def _is_showing(self) -> bool:
        return self.is_mounted and bool(self.size)

    def _circumstances(self) -> tuple[object, ...]:
        return self.outer_size, self.scroll_offset, self.app.theme, self.has_focus

    def _gutter_width(self) -> int:
        return max(3, len(str(len(self.buffer.lines)))) + 4

    def _code_width(self) -> int:
        return max(1, self.size.width - self._gutter_width() - self.styles.scrollbar_size_vertical)

    def _cursor_offset(self) -> Offset:
        row, column = self.buffer.cursor
        return Offset(cell_starts(self.buffer.text(row))[column], row)

    def _measure(self) -> None:
        for row in (*self.rows_in_view, self.buffer.cursor.row):
            self._widest = max(self._widest, cell_starts(self.buffer.text(row))[-1])
        # A new size lays the screen out again, so the width grows in large steps.
        width = self._gutter_width() + (self._widest + CELL_MARGIN) // 32 * 32 + 32
        self.virtual_size = Size(width, len(self.buffer.lines) + ROW_MARGIN)

    def _paint(self) -> None:
        self._painted_for = self._circumstances()
        buffer, theme, rows = self.buffer, self.app.theme, self.rows_in_view
        cells = range(self.scroll_offset.x, self.scroll_offset.x + self._code_width())
        shows_cursor = buffer.cursor.row in rows
        # It may be painted at a new size before it is told of it, and must then still follow the cursor.
        if self.size.height == self._known_height:
            self._shows_cursor = shows_cursor
        styles = [buffer.colours[row] for row in rows]
        lights_brackets = shows_cursor and not buffer.has_selection
        brackets = (lights_brackets and bracket_pair(buffer, len(rows))) or ()
        self._strips, gutter_width = [], self._gutter_width()
        for row, row_styles in zip(rows, styles, strict=True):
            is_current = row == buffer.cursor.row
            is_clashing = any(first <= row + 1 <= last for first, last in self._clashes)
            mark = FAULTY if row in buffer.errors else CLASHING if is_clashing else buffer.marks.rows[row]
            gutter = Gutter(row + 1, mark, buffer.marks.claimed[row], gutter_width)
            lights = self._lights(row, brackets)
            self._strips.append(
                draw_row(theme, gutter, buffer.text(row), row_styles, lights, cells, is_current)
            )
        if self.offer and shows_cursor:
            self._paint_offer(self.offer)
        if self.has_focus and shows_cursor:
            # An input method opens its window at the terminal's own cursor.
            origin = self.content_region.offset + Offset(self._gutter_width(), 0)
            self.app.cursor_position = origin + self._cursor_offset() - self.scroll_offset
        if not self._is_settled():
            self._catch_up_in(PAUSE_SECONDS)

    def _paint_offer(self, offer: Completions) -> None:
        """Beneath the cursor, or above it where there is more room."""
        theme, (left, top), row = self.app.theme, self.scroll_offset, offer.start.row
        above, below = row - top, self.size.height - 1 - (row - top)
        height = min(len(offer.names), max(above, below))
        first_y = above + 1 if height <= below else above - height
        first = max(0, offer.picked + 1 - height)
        key, room = (
            f"{key_label('editor_indent', keymap_of(self))} ",
            self._gutter_width() + self._code_width(),
        )
        width = min(room, max(map(cell_len, offer.names)) + len(key) + 3)
        cell = self._gutter_width() + cell_starts(self.buffer.text(row))[offer.start.column] - left
        x = max(0, min(cell - 1, room - width))
        self._strips += [draw_blank(theme, room)] * (first_y + height - len(self._strips))
        for y, index in enumerate(range(first, first + height), start=first_y):
            is_picked, under = index == offer.picked, self._strips[y]
            entry = draw_offered(theme, offer.names[index], key * is_picked, width, is_picked=is_picked)
            self._strips[y] = Strip.join([under.crop(0, x), entry, under.crop(x + width, room)])

    def _lights(self, row: int, brackets: tuple[Position, ...]) -> tuple[Highlight, ...]:
        text, (start, end) = self.buffer.text(row), self.buffer.selection
        matches = self.search.spans(text) if self.search else []
        lights = [Highlight(*span, "match") for span in matches]
        lights += [
            Highlight(place.column, place.column + 1, "bracket") for place in brackets if place.row == row
        ]
        if error := self.buffer.errors.get(row):
            column = min(error.column, len(text))
            lights.append(Highlight(column, column + 1, "faulty"))
        if start.row <= row <= end.row:
            span = (start.column if row == start.row else 0, end.column if row == end.row else len(text) + 1)
            lights.append(Highlight(*span, "current_match" if span in matches else "selection"))
        if row == self.buffer.cursor.row and self.has_focus:
            column = self.buffer.cursor.column
            past_accents = column_at(text, cell_starts(text)[min(column + 1, len(text))])
            lights.append(Highlight(column, max(column + 1, past_accents), "cursor"))
        return tuple(lights)

    def _is_settled(self) -> bool:
        return self.buffer.marks.is_exact and self.buffer.colours.is_exact(self.rows_in_view.stop)

    def _catch_up_in(self, seconds: float) -> None:
        if self._catch_up_timer:
            self._catch_up_timer.stop()
        self._catch_up_timer = self.set_timer(seconds, self._catch_up)

    def _catch_up(self) -> None:
        self.buffer.marks.recompute()
        self.buffer.colours.refine(self.rows_in_view.stop, SLICE_SECONDS)
        if self._is_settled():
            self.redraw()
        else:
            self._catch_up_in(SLICE_SECONDS / 3)
