"""Text that is being typed outside the editor: a message, a command or a search."""

from __future__ import annotations

import bisect
import re

from rich.cells import cell_len
from rich.text import Text

from pairlab_tui.widgets.editor.cells import glyph

_WORD_BEFORE = re.compile(r"(\w+|[^\w\s]+)?\s*\Z")
_WORD_AFTER = re.compile(r"\s*(\w+|[^\w\s]+)?")
_LONGEST_WORD = 200

_MOVES = {
    **dict.fromkeys(("home", "ctrl+a"), "start"),
    **dict.fromkeys(("end", "ctrl+e"), "end"),
    **dict.fromkeys(("ctrl+left", "alt+left"), "word_left"),
    **dict.fromkeys(("ctrl+right", "alt+right"), "word_right"),
    "left": "left",
    "right": "right",
}
_DELETIONS = {
    **dict.fromkeys(("backspace", "shift+backspace"), "left"),
    **dict.fromkeys(("delete", "ctrl+d"), "right"),
    **dict.fromkeys(("ctrl+w", "ctrl+backspace", "alt+backspace"), "word_left"),
    "ctrl+u": "start",
    "ctrl+k": "end",
}


class TextDraft:
    def __init__(self, text: str = "") -> None:
        self.text, self.cursor = text, len(text)
        self._before_cut = ""
        self._wrapped: tuple[str, int, list[int]] = ("", 0, [0])

    def replace(self, text: str) -> None:
        self.text, self.cursor = text, len(text)

    def insert(self, text: str) -> None:
        # Terminals send a pasted line break as CR.
        text = re.sub(r"\r\n?", "\n", text)
        self.text = self.text[: self.cursor] + text + self.text[self.cursor :]
        self.cursor += len(text)

    def press(self, key: str, character: str | None) -> bool:
        """Whether the key meant anything here."""
        if key in _MOVES:
            self.cursor = self._place(_MOVES[key])
        elif key in _DELETIONS:
            start, end = sorted((self.cursor, self._place(_DELETIONS[key])))
            if end - start > 1:
                self._before_cut = self.text
            self.text, self.cursor = self.text[:start] + self.text[end:], start
        elif key == "ctrl+z" and self._before_cut:
            restored, self._before_cut = self._before_cut, self.text
            self.replace(restored)
        elif character and character.isprintable() and not key.startswith(("alt+", "ctrl+", "super+")):
            self.insert(character)
        else:
            return False
        return True

    def move_by_rows(self, rows: int, width: int) -> bool:
        """False if there is no such row."""
        starts = self._row_starts(width)
        row = bisect.bisect_right(starts, self.cursor) - 1
        if not 0 <= row + rows < len(starts):
            return False
        end = [*starts, len(self.text) + 1][row + rows + 1] - 1
        self.cursor = min(end, starts[row + rows] + self.cursor - starts[row])
        return True

    def draw(self, width: int, most_rows: int, cursor_style: str) -> list[Text]:
        """The rows around the cursor."""
        starts = self._row_starts(width)
        ends = [*starts[1:], len(self.text)]
        row = bisect.bisect_right(starts, self.cursor) - 1
        first = max(0, min(row - most_rows // 2, len(starts) - most_rows))
        rows = []
        for index in range(first, min(len(starts), first + most_rows)):
            shown = [*map(_shown, self.text[starts[index] : ends[index]]), " "]
            at = self.cursor - starts[index] if index == row else len(shown)
            before, under, after = (
                "".join(part) for part in (shown[:at], shown[at : at + 1], shown[at + 1 :])
            )
            rows.append(Text.assemble(before, (under, cursor_style), after))
        return rows

    def _place(self, where: str) -> int:
        text, cursor = self.text, self.cursor
        if where == "word_left":
            word = _WORD_BEFORE.search(text, max(0, cursor - _LONGEST_WORD), cursor)
            return word.start() if word else cursor
        if where == "word_right":
            word = _WORD_AFTER.match(text, cursor)
            return word.end() if word else cursor
        return {
            "left": max(0, cursor - 1),
            "right": min(len(text), cursor + 1),
            "start": text.rfind("\n", 0, cursor) + 1,
            "end": f"{text}\n".index("\n", cursor),
        }[where]

    def _row_starts(self, width: int) -> list[int]:
        """A row breaks after a space where it can, and leaves a cell for the cursor."""
        if self._wrapped[:2] == (self.text, width):
            return self._wrapped[2]
        starts, used, after_space = [0], 0, 0
        for index, character in enumerate(self.text):
            cells = cell_len(_shown(character))
            if character != "\n" and used + cells >= width and index > starts[-1]:
                starts.append(after_space if after_space > starts[-1] else index)
                used = sum(cell_len(_shown(moved)) for moved in self.text[starts[-1] : index])
            used += cells
            if character == "\n":
                starts.append(index + 1)
                used = 0
            elif character == " ":
                after_space = index + 1
        self._wrapped = (self.text, width, starts)
        return starts


def _shown(character: str) -> str:
    return " " if character == "\n" else glyph(character)
