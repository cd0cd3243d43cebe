"""Highlights a file that is being edited, at a cost per keystroke that does not grow with the file.

A pygments lexer is only sure to be right when it starts at the top. So a row that is needed now is
lexed from a nearby row that is outside any string or comment, and `refine` lexes from the top, a
slice at a time, when the typing pauses.
"""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterator

from pygments.lexer import Lexer
from pygments.token import Comment

from pairlab_tui.drawing.source import DEFINITION, style_of
from pairlab_tui.widgets.editor.encoding import Line

LOOK_BACK = 200
STRETCH = 60
LOOK_AHEAD = 400
LONGEST_LEXED = 2000

STRING, COMMENT = "code.string", "code.comment"

Styles = tuple[str, ...]
"""A style's name for each character of a row, and one more for its ending."""


class Colours:
    def __init__(self, lexer: Lexer | None, lines: list[Line]) -> None:
        self._lexer = lexer
        self._lines = lines
        self._rows: list[Styles | None] = [None] * len(lines)
        self._from_top: Iterator[tuple[int, Styles]] | None = None
        self._exact_rows = 0

    def __getitem__(self, row: int) -> Styles:
        return self._rows[row] or self._lex_near(row)

    def is_code(self, row: int, column: int) -> bool:
        return self[row][column] not in (STRING, COMMENT)

    def spliced(self, row: int, removed: int, added: int) -> None:
        self._rows[row : row + removed] = [None] * added
        self._from_top, self._exact_rows = None, 0

    def is_exact(self, stop: int) -> bool:
        return self._lexer is None or self._exact_rows >= min(stop, len(self._lines))

    def refine(self, stop: int, seconds: float) -> None:
        """Work for about this long towards exact colours in the rows before `stop`."""
        deadline = time.monotonic() + seconds
        self._from_top = self._from_top or self._lex(0, len(self._lines))
        while not self.is_exact(stop) and time.monotonic() < deadline:
            row, self._rows[row] = next(self._from_top)
            self._exact_rows = row + 1

    def _lex_near(self, wanted: int) -> Styles:
        start = self._start_before(wanted)
        if start is None:
            above = self._rows[wanted - 1]
            self._rows[wanted] = self._uniform(wanted, above[-1] if above else "")
            return self[wanted]
        for row, styles in self._lex(start, self._stop_after(wanted)):
            is_back_in_step = styles == self._rows[row] and len(styles) > 1 and not styles[-1]
            if row > wanted and (is_back_in_step or row > wanted + STRETCH):
                break
            if row >= wanted or self._rows[row] is None:
                self._rows[row] = styles
        return self[wanted]

    def _start_before(self, wanted: int) -> int | None:
        """A row from which to lex, or None deep inside a string or a comment."""
        for row in range(wanted, max(0, wanted - LOOK_BACK), -1):
            above = self._rows[row - 1]
            if above is not None and above[-1] not in (STRING, COMMENT):
                return row
            if above is None and DEFINITION.match(self._lines[row].text[:200].rstrip()):
                return row
        if wanted <= LOOK_BACK:
            return 0
        return None if self._rows[wanted - 1] else wanted

    def _stop_after(self, wanted: int) -> int:
        """A lexer may need to see a string's end to recognise it."""
        for row in range(wanted + LOOK_AHEAD, len(self._lines)):
            styles = self._rows[row]
            if styles is None or styles[-1] not in (STRING, COMMENT):
                return row + 1
        return len(self._lines)

    def _lex(self, start: int, stop: int) -> Iterator[tuple[int, Styles]]:
        texts = [text if len(text) <= LONGEST_LEXED else "" for text, _ in self._lines[start:stop]]
        rows = _styles_by_row(self._lexer, "\n".join(texts) + "\n")
        for row in range(start, start + len(texts)):
            styles = next(rows, ())
            # A few lexers drop or rewrite text.
            yield row, styles if len(styles) == len(self._lines[row].text) + 1 else self._uniform(row, "")

    def _uniform(self, row: int, style: str) -> Styles:
        return (style,) * (len(self._lines[row].text) + 1)


def _styles_by_row(lexer: Lexer | None, text: str) -> Iterator[Styles]:
    if lexer is None:
        return
    styles: list[str] = []
    # A lexer that fails on half-written code must cost the colours, and not the unsaved work.
    with contextlib.suppress(Exception):
        for _, token, value in lexer.get_tokens_unprocessed(text):
            style = style_of(token)
            *ended, rest = value.split("\n")
            for piece in ended:
                yield (*styles, *[style] * len(piece), "" if token is Comment.Single else style)
                styles = []
            styles += [style] * len(rest)
