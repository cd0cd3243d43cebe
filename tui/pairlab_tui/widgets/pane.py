"""A framed, scrolling view of blocks, with tabs in its top edge."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from rich.text import Text
from textual import events
from textual.strip import Strip

from pairlab_tui.drawing.blocks import Block, clickable, cut, marked, spread, wrap
from pairlab_tui.follower import Frame
from pairlab_tui.keys import bindings
from pairlab_tui.themes import seat_style
from pairlab_tui.widgets.canvas import Canvas
from pairlab_tui.widgets.viewport import Position, Viewport

EDGE_MARGIN = 7
"""The columns of a frame's top or bottom that no words can take."""
MARGIN = 4
"""The columns that a pane's edges and padding take."""
WHEEL_ROWS = 3


@dataclass(frozen=True)
class Tab:
    title: str
    is_shown: bool = True
    action: str = ""


def edge_row(corners: str, left: Text, right: Text, width: int, style: str) -> Text:
    """The top or bottom of a frame, with something set into it at each end."""
    left = Text.assemble(" ", left, " ") if left else left
    right = cut(right, width - EDGE_MARGIN - left.cell_len)
    right = Text.assemble(" ", right, " ") if right else right
    middle = spread(left, right, max(0, width - 4), "─", style)
    return Text.assemble((f"{corners[0]}─", style), middle, (f"─{corners[1]}", style))


class Pane(Canvas, can_focus=True):
    BINDINGS = bindings("up", "down", "page_up", "page_down", "top")
    HEAD_ROWS = 1
    """The rows above the first block."""

    def __init__(self, seat: str | None = None, *, id: str | None = None) -> None:
        super().__init__(id=id)
        self.seat = seat
        self.tabs: Sequence[Tab] = ()
        self.placeholder = ""
        self.viewport = Viewport(self._draw_block)
        self.highlight = ""
        """Words to pick out wherever they show."""
        self.follow_key = "live"
        """The binding that goes back to following, after the user has scrolled."""
        self._drawn_for: tuple[int, str, str] | None = None

    def show(self, frame: Frame) -> None:
        """Draw this frame, whether it is later or earlier than the last."""
        self.redraw()

    def follow(self) -> None:
        self.viewport.held = None
        self.redraw()

    def note(self, room: int) -> Text:
        """What goes at the right of the top edge."""
        return Text()

    def footnote(self) -> Text:
        """What goes at the right of the bottom edge."""
        return self.hint(self.follow_key, "to follow") if self.viewport.held else Text()

    def more_below(self, style: str = "muted") -> Text:
        return Text("↓ more" if self.viewport.has_more else "", style)

    def block_under(self, event: events.MouseEvent) -> int | None:
        return self.viewport.block_at(event.screen_y - self.region.y - self.HEAD_ROWS)

    def is_selected(self, index: int) -> bool:
        return False

    def paint(self, width: int, height: int) -> list[Strip]:
        if self._drawn_for != (width, self.app.theme, self.highlight):
            self._drawn_for = (width, self.app.theme, self.highlight)
            self.viewport.forget()
        self.viewport.height = max(0, height - 2)
        edge = seat_style(self.seat, "" if self.has_focus else "edge")
        visible = self.viewport.visible()
        body = [strip for _, strip in visible] or self._placeholder(width - MARGIN)
        body += [self.strip(Text(), width - MARGIN)] * (self.viewport.height - len(body))
        thumb = self._thumb([position for position, _ in visible])
        left, right, selected, slider = (
            self.strip(Text.assemble(*pieces), 2)
            for pieces in (
                [("│ ", edge)],
                [(" │", edge)],
                [("│", edge), ("▌", seat_style(self.seat, "bold"))],
                [(" ┃", seat_style(self.seat))],
            )
        )
        title = self._title()
        rows = [self.strip(edge_row("╭╮", title, self.note(width - 9 - title.cell_len), width, edge), width)]
        for y, strip in enumerate(body[: self.viewport.height]):
            is_selected = y < len(visible) and self.is_selected(visible[y][0][0]) and strip.text.strip()
            rows.append(
                Strip.join([selected if is_selected else left, strip, slider if y in thumb else right])
            )
        return [*rows, self.strip(edge_row("╰╯", Text(), self.footnote(), width, edge), width)]

    def action_move(self, rows: int) -> None:
        self.scroll_rows(rows)

    def action_page(self, pages: int) -> None:
        self.scroll_rows(pages * max(1, self.viewport.height - 1))

    def action_top(self) -> None:
        self.viewport.held = (0, 0)
        self.redraw()

    def action_bottom(self) -> None:
        self.viewport.held = self.viewport.last_top
        self.redraw()

    def scroll_rows(self, rows: int) -> None:
        self.viewport.scroll(rows)
        self.redraw()

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        event.stop()
        self.scroll_rows(-WHEEL_ROWS)

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        event.stop()
        self.scroll_rows(WHEEL_ROWS)

    def watch_has_focus(self, _has_focus: bool) -> None:
        self.redraw()

    def _draw_block(self, block: Block) -> list[Strip]:
        width = max(1, self.size.width - MARGIN)
        return [self.strip(marked(row, self.highlight), width) for row in block.draw(width)]

    def _title(self) -> Text:
        parts = [Text(self.seat, seat_style(self.seat, "bold"))] if self.seat else []
        for tab in self.tabs:
            if not tab.is_shown:
                parts.append(clickable(Text.assemble((f" {tab.title} ", "muted")), tab.action))
            elif self.has_focus:
                parts.append(Text(f" {tab.title} ", seat_style(self.seat, "chip")))
            else:
                title = Text(tab.title, "strong")
                title.stylize("underline" if len(self.tabs) > 1 else "")
                parts.append(Text.assemble(" ", title, " "))
        return Text.assemble(*parts[:1], " " if self.seat and self.tabs else "", *parts[1:])

    def _placeholder(self, width: int) -> list[Strip]:
        rows = wrap(Text(self.placeholder), width)
        centred = [Text.assemble(" " * ((width - row.cell_len) // 2), row, style="muted") for row in rows]
        above = [Text()] * ((self.viewport.height - len(rows)) // 2)
        return [self.strip(row, width) for row in (*above, *centred)]

    def _thumb(self, shown: Sequence[Position]) -> range:
        """The rows of the right edge that stand for the part in view."""
        height, count = self.viewport.height, len(self.viewport.blocks)
        if not shown:
            return range(0)
        # The second move passes over any first blocks that draw nothing.
        at_start = self.viewport.moved(self.viewport.moved(shown[0], -1), 0) == shown[0]
        at_end = self.viewport.is_end(shown[-1])
        if at_start and at_end:
            return range(0)
        size = max(1, min(height - 1, height * (shown[-1][0] - shown[0][0] + 1) // count))
        start = (
            0 if at_start else height - size if at_end else min(height - size, height * shown[0][0] // count)
        )
        return range(start, start + size)
