"""Finds and replaces plain text in a buffer."""

from __future__ import annotations

import bisect
import re

from pairlab_tui.widgets.editor.buffer import Buffer, Position
from pairlab_tui.widgets.editor.encoding import Line


class BufferSearch:
    """Case matters if the needle has a capital, or is to be a whole word, as for renaming."""

    def __init__(self, buffer: Buffer, needle: str, *, whole_word: bool = False) -> None:
        self.needle, self.whole_word = needle, whole_word
        self._buffer = buffer
        pattern = re.escape(needle) or "(?!)"
        if whole_word:
            self._pattern = re.compile(rf"(?<!\w){pattern}(?!\w)")
        else:
            self._pattern = re.compile(pattern, re.IGNORECASE if needle == needle.lower() else re.NOFLAG)
        self._found: tuple[int, list[Position]] = (-1, [])

    @property
    def matches(self) -> list[Position]:
        if self._found[0] != self._buffer.version:
            matches = [
                Position(row, match.start())
                for row, line in enumerate(self._buffer.lines)
                for match in self._pattern.finditer(line.text)
            ]
            self._found = (self._buffer.version, matches)
        return self._found[1]

    @property
    def current(self) -> int | None:
        """The index of the match that is selected."""
        start, end = self._buffer.selection
        index = bisect.bisect_left(self.matches, start)
        return index if self.matches[index : index + 1] == [start] and end == self._end(start) else None

    def spans(self, text: str) -> list[tuple[int, int]]:
        return [match.span() for match in self._pattern.finditer(text)]

    def select_from(self, place: Position, offset: int = 0) -> None:
        """Select the first match at or after a place, or the one so many beyond it, wrapping around."""
        if self.matches:
            start = self.matches[(bisect.bisect_left(self.matches, place) + offset) % len(self.matches)]
            self._buffer.select(start, self._end(start))

    def select_next(self) -> None:
        self.select_from(self._buffer.selection[1])

    def select_previous(self) -> None:
        self.select_from(self._buffer.selection[0], -1)

    def replace_one(self, replacement: str) -> None:
        """Replace the selected match, if one is, and select the next."""
        if self.current is not None:
            with self._buffer.step():
                self._buffer.select(self._buffer.replace(*self._buffer.selection, replacement))
        self.select_next()

    def replace_all(self, replacement: str) -> None:
        buffer = self._buffer
        buffer.encoding.check(replacement)
        with buffer.step():
            for row in sorted({match.row for match in self.matches}):
                text, ending = buffer.lines[row]
                line = Line(self._pattern.sub(lambda _: replacement, text), ending)
                buffer.splice(range(row, row + 1), [line])
            buffer.select(buffer.selection[0])

    def _end(self, start: Position) -> Position:
        return Position(start.row, start.column + len(self.needle))
