"""The editor widget, which turns keys, pastes and the mouse into edits of one buffer."""

from __future__ import annotations

import contextlib
import functools
import re
import time
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import ClassVar

from textual import events
from textual.message import Message

from pairlab.errors import InputError
from pairlab.record.settings import Aid
from pairlab.session.connection import Symbol
from pairlab_tui.keys import AID_OF_ACTION, CURSOR_ACTIONS, EDIT_ACTIONS, bindings
from pairlab_tui.textual_internals import run_own_binding
from pairlab_tui.widgets.editor import edits, motions
from pairlab_tui.widgets.editor.brackets import PairedBrackets
from pairlab_tui.widgets.editor.buffer import Buffer, Locked, Position
from pairlab_tui.widgets.editor.changes import row_after
from pairlab_tui.widgets.editor.completion import Vocabulary, completions_at_cursor
from pairlab_tui.widgets.editor.encoding import without_stray_bytes
from pairlab_tui.widgets.editor.view import ROW_MARGIN, BufferView

_PROSE = ("", "Text only", "Markdown", "reStructuredText")
_TARGETS: dict[str, Callable[[Buffer], Position]] = {
    "left": motions.left,
    "right": motions.right,
    "word_left": motions.word_left,
    "word_right": motions.word_right,
    "line_start": motions.line_start,
    "line_end": motions.line_end,
    "file_start": motions.file_start,
    "file_end": motions.file_end,
}
_COMMANDS: dict[str, Callable[[Buffer], None]] = {
    "undo": Buffer.undo,
    "redo": Buffer.redo,
    "select_all": motions.select_all,
    "select_line": motions.select_line,
    "bracket": motions.go_to_bracket,
    "next_error": motions.go_to_error,
    "revert": edits.revert,
    "new_line": edits.new_line,
    "delete_right": edits.delete_right,
    "delete_word_left": edits.delete_word_left,
    "delete_word_right": edits.delete_word_right,
    "delete_to_line_start": edits.delete_to_line_start,
    "indent": edits.indent,
    "outdent": edits.outdent,
    "toggle_comment": edits.toggle_comment,
    "duplicate_lines": edits.duplicate_lines,
    "delete_lines": edits.delete_lines,
    "move_lines_up": functools.partial(edits.move_lines, way=-1),
    "move_lines_down": functools.partial(edits.move_lines, way=1),
}


@dataclass(frozen=True)
class _Copied:
    """What the app's clipboard cannot hold: stray bytes, and that a whole line was taken."""

    text: str
    is_line: bool


@dataclass
class _EditorMessage(Message):
    editor: CodeEditor

    @property
    def control(self) -> CodeEditor:
        return self.editor


class CodeEditor(BufferView):
    """One open file. `base` is what the gutter compares it with, and None for a new file."""

    BINDINGS = bindings(*CURSOR_ACTIONS, *EDIT_ACTIONS)

    _copied: ClassVar[_Copied] = _Copied("", is_line=False)

    class Edited(_EditorMessage):
        """The person changed the content. `reload` does not send this."""

    class Moved(_EditorMessage):
        """The cursor, the selection or the status may have changed."""

    def __init__(
        self,
        path: str,
        content: bytes,
        base: bytes | None,
        *,
        aids: Collection[Aid] = (),
        id: str | None = None,
    ) -> None:
        super().__init__(Buffer(path, content, base), id=id)
        self.path = path
        self.vocabulary = Vocabulary()
        self.symbols: tuple[Symbol, ...] = ()
        """What the file defined at the last pause in the typing."""
        self._aids = aids
        is_prose = self.buffer.language in _PROSE
        self._brackets = PairedBrackets(self.buffer) if "brackets" in aids and not is_prose else None
        self._text = (-1, "")
        self._is_dragging = False
        self._quiet_until = 0.0

    @property
    def content(self) -> bytes:
        return self.buffer.content

    @property
    def text(self) -> str:
        """Valid Unicode with LF line ends."""
        if self._text[0] != self.buffer.version:
            lines = (line.text for line in self.buffer.lines)
            self._text = (self.buffer.version, without_stray_bytes("\n".join(lines)))
        return self._text[1]

    @property
    def cursor_line(self) -> int:
        """Lines count from 1, here and in `go_to` and `selected_lines`."""
        return self.buffer.cursor.row + 1

    @property
    def selected_lines(self) -> tuple[int, int]:
        """The first and the last line of the selection, or the cursor's line twice."""
        rows = self.buffer.selected_rows
        return rows.start + 1, rows.stop

    @property
    def selected_text(self) -> str:
        """Valid Unicode with LF line ends. It may hold controls, so clean it before showing it."""
        return without_stray_bytes(self.buffer.selected_text)

    @property
    def enclosing(self) -> str:
        """The class and the function that the cursor is in."""
        around = [
            symbol.name
            for symbol in self.symbols
            if symbol.first <= self.cursor_line <= symbol.last and symbol.kind not in ("field", "variable")
        ]
        return around[-1] if around else ""

    @property
    def status(self) -> str:
        """Such as "line 43, spaces:4, CRLF, Latin-1". LF and plain UTF-8 are left out."""
        buffer = self.buffer
        parts = [
            f"line {self.cursor_line}",
            "tabs" if buffer.indent == "\t" else f"spaces:{len(buffer.indent)}",
        ]
        if buffer.lock:
            parts.insert(0, "read-only")
        if buffer.ending_near(buffer.cursor.row) == "\r\n":
            parts.append("CRLF")
        if buffer.encoding.label != "UTF-8":
            parts.append(buffer.encoding.label)
        return ", ".join(parts)

    def go_to(self, line: int, column: int = 0) -> None:
        """Go to the nearest place that exists. This works before the editor is mounted or shown."""
        with self.acting(centre=True):
            self.buffer.select(Position(line - 1, column))

    def reload(self, content: bytes) -> None:
        """Take in a change that was made elsewhere, as one step that can be undone."""
        self.offer = None
        top = row_after(self.buffer.reload(content), self.scroll_offset.y)
        if self._is_showing():
            self._measure()
            self.scroll_to(y=top, animate=False, force=True)
        else:
            self.reveal_cursor()
        self.redraw()
        self.post_message(self.Moved(self))

    @contextlib.contextmanager
    def acting(self, *, margin: int = ROW_MARGIN, centre: bool = False) -> Iterator[None]:
        """Around any use of the buffer: shows the outcome, and tells the screen."""
        buffer = self.buffer
        version, selection = buffer.version, (buffer.anchor, buffer.cursor)
        self.offer = None
        try:
            yield
        except Locked as error:
            # Once for a burst of typing, and not for each key of it.
            if time.monotonic() >= self._quiet_until:
                self._quiet_until = time.monotonic() + self.app.NOTIFICATION_TIMEOUT
                self.notify(str(error), severity="warning", markup=False)
        except InputError as error:
            self.notify(str(error), severity="warning", markup=False)
        self.reveal_cursor(margin=margin, centre=centre)
        self.redraw()
        if buffer.version != version:
            self.post_message(self.Edited(self))
        if buffer.version != version or (buffer.anchor, buffer.cursor) != selection:
            self.post_message(self.Moved(self))

    def action_perform(self, name: str) -> None:
        command = name.removeprefix("editor_")
        verb, _, where = command.partition("_")
        if name in AID_OF_ACTION and AID_OF_ACTION[name] not in self._aids:
            return
        if verb == "scroll":
            self.scroll_to(y=self.scroll_offset.y + (1 if where == "down" else -1), animate=False)
            return
        offer = self.offer
        with self.acting(centre=verb in ("undo", "redo", "bracket", "next")):
            if offer and len(offer.names) > 1 and command in ("go_up", "go_down"):
                offer.picked = (offer.picked + (1 if where == "down" else -1)) % len(offer.names)
                offer.was_moved, self.offer = True, offer
            elif offer and (command == "indent" or (command == "new_line" and offer.was_moved)):
                self.buffer.select(offer.start, self.buffer.cursor)
                edits.insert(self.buffer, offer.names[offer.picked])
            elif verb in ("go", "extend"):
                self._move(where, extend=verb == "extend")
            elif verb in ("copy", "cut"):
                self._copy(cut=verb == "cut")
            elif verb == "paste":
                self._paste()
            elif verb == "complete":
                self._offer_names(asked=True)
            elif command != "delete_left":
                _COMMANDS[command](self.buffer)
            elif not (self._brackets and self._brackets.delete_left()):
                edits.delete_left(self.buffer)
                if offer:
                    self._offer_names(asked=False)

    def check_consume_key(self, key: str, character: str | None) -> bool:
        is_chord = key.startswith(("alt+", "ctrl+", "super+", "meta+"))
        return character is not None and not is_chord and (character.isprintable() or character >= "\xa0")

    async def on_key(self, event: events.Key) -> None:
        if event.character and self.check_consume_key(event.key, event.character):
            event.stop().prevent_default()
            with self.acting():
                if not (self._brackets and self._brackets.type_character(event.character)):
                    edits.type_character(self.buffer, event.character)
                    self._offer_names(asked=False)
        elif event.key == "escape" and self.offer:
            event.stop().prevent_default()
            self.on_blur()
        else:
            await run_own_binding(self, event)

    def on_blur(self) -> None:
        self.offer = None
        self.redraw()

    def on_paste(self, event: events.Paste) -> None:
        event.stop()
        if event.text:
            with self.acting():
                # Terminals send a pasted line break as CR.
                edits.insert(self.buffer, re.sub(r"\r\n?", "\n", event.text))

    def on_mouse_down(self, event: events.MouseDown) -> None:
        if event.button == 1:
            self._is_dragging = True
            self.capture_mouse()
            self._point(event, extend=event.shift)

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if self._is_dragging and not event.button:
            # The button came up outside the terminal.
            self.on_mouse_up()
        elif self._is_dragging:
            self._point(event, extend=True)

    def on_mouse_up(self) -> None:
        self._is_dragging = False
        self.release_mouse()

    def on_click(self, event: events.Click) -> None:
        if event.chain > 1 and event.button == 1:
            with self.acting(margin=0):
                (motions.select_word if event.chain == 2 else motions.select_line)(self.buffer)

    def _offer_names(self, *, asked: bool) -> None:
        """Unasked, only in a file whose names are known, and so never in prose."""
        if "completion" in self._aids and (asked or self.vocabulary):
            owner = self.enclosing.rpartition(".")[0].rpartition(".")[2]
            self.offer = completions_at_cursor(self.buffer, self.vocabulary, owner, asked=asked)

    def _point(self, event: events.MouseEvent, *, extend: bool) -> None:
        place = self.position_at(event.screen_offset)
        with self.acting(margin=int(extend)):
            self.buffer.select(self.buffer.anchor if extend else place, place)

    def _move(self, where: str, *, extend: bool) -> None:
        buffer = self.buffer
        if where in ("left", "right") and buffer.has_selection and not extend:
            buffer.select(buffer.selection[where == "right"])
        elif where in _TARGETS:
            target = _TARGETS[where](buffer)
            buffer.select(buffer.anchor if extend else target, target)
        else:
            rows = -1 if where.endswith("up") else 1
            if where.startswith("page"):
                rows *= max(1, self.size.height - 2)
                self.scroll_to(y=self.scroll_offset.y + rows, animate=False)
            motions.move_by_rows(buffer, rows, extend=extend)

    def _copy(self, *, cut: bool) -> None:
        buffer = self.buffer
        is_line = not buffer.has_selection
        text = buffer.text(buffer.cursor.row) + "\n" if is_line else buffer.selected_text
        CodeEditor._copied = _Copied(text, is_line)
        self.app.copy_to_clipboard(without_stray_bytes(text))
        if cut:
            (edits.delete_lines if is_line else edits.delete_left)(buffer)

    def _paste(self) -> None:
        copied = self._copied
        if without_stray_bytes(copied.text) != self.app.clipboard:
            copied = _Copied(self.app.clipboard.replace("\r\n", "\n"), is_line=False)
        if not copied.text:
            self.notify(
                "Nothing has been copied here. For text from elsewhere, use the terminal's paste key."
            )
        elif copied.is_line and not self.buffer.has_selection:
            edits.paste_lines(self.buffer, copied.text)
        else:
            edits.insert(self.buffer, copied.text)
