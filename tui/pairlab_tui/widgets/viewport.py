"""Scrolls through blocks of any height, drawing only those near the view."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from textual.cache import LRUCache
from textual.strip import Strip

from pairlab_tui.drawing.blocks import Block, Blocks

Position = tuple[int, int]
"""A block, and a row of it. Counting rows from the start would mean drawing every block."""


class Viewport:
    def __init__(self, draw: Callable[[Block], list[Strip]]) -> None:
        self.blocks: Blocks = ()
        self.height = 0
        self.home: int | None = 0
        """The block to show first while following, or None to follow the end."""
        self.held: Position | None = None
        """Where the user has scrolled to, if anywhere."""
        self._draw = draw
        self._drawn: LRUCache[int, tuple[Block, list[Strip]]] = LRUCache(512)

    def forget(self) -> None:
        """Draw every block afresh, as after a change of width or theme."""
        self._drawn.clear()

    def rows(self, index: int) -> list[Strip]:
        block = self.blocks[index]
        drawn = self._drawn.get(index)
        if drawn is None or drawn[0] != block:
            self._drawn.discard(index)
            drawn = self._drawn[index] = (block, self._draw(block))
        return drawn[1]

    @property
    def top(self) -> Position:
        wanted = self.held or (None if self.home is None else (max(0, self.home), 0))
        if wanted is None or wanted[0] >= len(self.blocks):
            return self.last_top
        wanted = (wanted[0], min(wanted[1], max(0, len(self.rows(wanted[0])) - 1)))
        fills_the_view = sum(1 for _ in self._rows_from(wanted)) == self.height
        return wanted if fills_the_view else self.last_top

    @property
    def last_top(self) -> Position:
        return self.moved((len(self.blocks), 0), -self.height)

    def visible(self) -> list[tuple[Position, Strip]]:
        return list(self._rows_from(self.top))

    @property
    def has_more(self) -> bool:
        """Whether there are rows beneath those in view."""
        visible = self.visible()
        return bool(visible) and not self.is_end(visible[-1][0])

    def block_at(self, row: int) -> int | None:
        """The block that shows on this row of the view."""
        visible = self.visible()
        return visible[row][0][0] if 0 <= row < len(visible) else None

    def is_end(self, position: Position) -> bool:
        """Whether no row comes after this one."""
        return self.moved(position, 1)[0] >= len(self.blocks)

    def scroll(self, rows: int) -> None:
        top, last_top = self.top, self.last_top
        target = min(self.moved(top, rows), last_top)
        if self.home is None and target == last_top:
            self.held = None
        elif target != top:
            self.held = target

    def reveal(self, index: int) -> None:
        """Hold the view, having moved it as little as will show a block."""
        lowest = self.moved((index + 1, 0), -self.height)
        self.held = min(max(self.top, lowest), (index, 0))

    def moved(self, position: Position, rows: int) -> Position:
        index, row = position[0], position[1] + rows
        while row < 0 and index > 0:
            index -= 1
            row += len(self.rows(index))
        while index < len(self.blocks) and row >= len(self.rows(index)):
            row -= len(self.rows(index))
            index += 1
        return index, max(0, row)

    def _rows_from(self, position: Position) -> Iterator[tuple[Position, Strip]]:
        (index, first), room = position, self.height
        while room > 0 and index < len(self.blocks):
            strips = self.rows(index)[first : first + room]
            yield from (((index, row), strip) for row, strip in enumerate(strips, first))
            index, first, room = index + 1, 0, room - len(strips)
