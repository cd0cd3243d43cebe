"""Opening, closing, making, renaming and deleting files, and choosing between two versions of one."""

from __future__ import annotations

import posixpath
from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial

from pairlab.session.commands import DeleteFile, MoveFile, OpenFile, SaveFile
from pairlab.session.connection import ReadFile
from pairlab.text.clean import clean_line
from pairlab_tui.drawing.blocks import Prose
from pairlab_tui.screens.play.code_pane import CodePane
from pairlab_tui.screens.play.documents import Document, Documents
from pairlab_tui.screens.play.seat_client import SeatClient
from pairlab_tui.widgets.dialog import Callback, Choice, Dialog, Question
from pairlab_tui.widgets.editor import CodeEditor, EditorPane, why_not_editable
from pairlab_tui.widgets.picker import LinePicker

Show = Callable[[Dialog], Awaitable[None]]


MOST_STOPS = 100


@dataclass(frozen=True)
class Stop:
    path: str
    line: int
    column: int = field(compare=False)
    text: str = field(compare=False)

    @classmethod
    def of(cls, editor: CodeEditor) -> Stop:
        row, column = editor.buffer.cursor
        return cls(editor.path, row + 1, column, editor.buffer.text(row))

    def line_in(self, editor: CodeEditor) -> int:
        """Edits may have moved the line, so it is the nearest that reads the same."""
        lines = enumerate(editor.buffer.lines, start=1)
        same = (number for number, line in lines if line.text == self.text)
        return min(same, key=lambda number: abs(number - self.line), default=self.line)


class JumpHistory:
    """The places that jumps began at. A step is -1 for back, and 1 for forward."""

    def __init__(self) -> None:
        self._stops = {step: deque[Stop](maxlen=MOST_STOPS) for step in (-1, 1)}

    def leave(self, stop: Stop) -> None:
        """A new jump begins here."""
        self._stops[1].clear()
        self.turn(1, stop)

    def take(self, step: int) -> Stop | None:
        return self._stops[step].pop() if self._stops[step] else None

    def turn(self, step: int, stop: Stop | None) -> None:
        """A step is taken from here, which the opposite step will return to."""
        behind = self._stops[-step]
        if stop and not (behind and behind[-1] == stop):
            behind.append(stop)


class FileActions:
    def __init__(
        self,
        client: SeatClient,
        documents: Documents,
        code_pane: CodePane,
        *,
        show: Show,
        go_to_code: Callable[[], None],
        edit_outside: Callable[[str], Awaitable[None]],
    ) -> None:
        self._client, self._documents, self._code_pane = client, documents, code_pane
        self._show, self._go_to_code, self._edit_outside = show, go_to_code, edit_outside
        self._jumps = JumpHistory()

    async def open(
        self, path: str, line: int | None = None, column: int = 0, *, quietly: bool = False
    ) -> None:
        path = posixpath.normpath(path)
        document = self._documents.find(path) or await self._load(path, line or 1, quietly=quietly)
        if document:
            left = self._here()
            if line:
                document.editor.go_to(line, column)
            self.turn_to(document)
            if left and left != self._here():
                self._jumps.leave(left)

    async def open_unasked(self, path: str, line: int = 1) -> None:
        """Show a file if none is open, and leave the focus in the pane that has it."""
        is_blank = self._code_pane.is_attached and not self._documents.open
        if is_blank and (document := await self._load(path, line, quietly=True)):
            document.editor.go_to(line)
            self._code_pane.turn_to(document)

    async def retrace(self, step: int) -> None:
        """Go back to where the last jump began, or forward again. Files that have gone are passed over."""
        while stop := self._jumps.take(step):
            document = self._documents.find(stop.path) or await self._load(stop.path, stop.line, quietly=True)
            if document:
                self._jumps.turn(step, self._here())
                document.editor.go_to(stop.line_in(document.editor), stop.column)
                self.turn_to(document)
                return
        self._client.notify(f"There is nowhere to go {'back' if step < 0 else 'forward'} to.")

    def turn_to(self, document: Document) -> None:
        if document is self._code_pane.current and self._client.screen.focused is document.editor:
            return
        self._code_pane.turn_to(document)
        if self._client.status.mode == "working":
            self._go_to_code()

    def next_tab(self, step: int) -> None:
        documents, current = self._documents.open, self._code_pane.current
        if current:
            self.turn_to(documents[(documents.index(current) + step) % len(documents)])

    async def close_tab(self) -> None:
        if (document := self._code_pane.current) and await self.save():
            self._forget(document)

    async def save(self) -> bool:
        """Save everything now. If that cannot be done, the person is told why or asked what to do."""
        if await self._documents.save():
            return True
        if contested := self._documents.contested:
            await self._ask_whose(contested)
        for document in self._documents.open:
            if document.failure:
                self._client.notify(f"{document.path}: {document.failure}", "error", title="Not saved")
        return False

    async def new(self, beside: str | None) -> None:
        def read(path: str) -> tuple[str, Callback | None]:
            if not posixpath.basename(path):
                return "Type its path. Folders are made as needed.", None
            return f"Create {clean_line(path)}", partial(self._create, path)

        folder = posixpath.dirname(beside or "")
        await self._show(LinePicker("New file", read, folder and f"{folder}/"))

    async def rename(self, path: str) -> None:
        def read(to: str) -> tuple[str, Callback | None]:
            if to == path or not posixpath.basename(to):
                return "Type its new path.", None
            return f"Rename it to {clean_line(to)}", partial(self._move, path, posixpath.normpath(to))

        await self._show(LinePicker(f"Rename {clean_line(posixpath.basename(path), 50)}", read, path))

    async def delete(self, path: str) -> None:
        choices = [
            Choice("y", "Delete it", "It is no longer part of your work.", partial(self._delete, path)),
            Choice("n", "Keep it", "Nothing changes."),
        ]
        await self._show(Question("Delete this file?", choices, [Prose(clean_line(path), "strong")]))

    def _here(self) -> Stop | None:
        return Stop.of(self._code_pane.current.editor) if self._code_pane.current else None

    async def _load(self, path: str, line: int, *, quietly: bool) -> Document | None:
        client, tree = self._client, self._client.status.state.base
        answer = await client.request(OpenFile(path=path, line=line, quietly=quietly), "Could not open it")
        if answer is None:
            return None
        content = answer.data
        if content is None or (reason := why_not_editable(content)):
            if not quietly and content is None:
                client.notify(f"{path} does not exist.", "warning")
            elif not quietly:
                own = Choice("x", "Your own editor", run=partial(self._edit_outside, path))
                await self._show(Dialog(clean_line(path, 60), [Prose(reason or ""), Prose()], [own]))
            return None
        answer = await client.request(ReadFile(tree=tree, path=path), "Could not mark its changes")
        base = answer.data if answer else None
        document = Document(
            EditorPane(CodeEditor(path, content, base, aids=client.status.aids)), content, tree, base
        )
        await self._code_pane.add(document)
        if client.status.state.base != tree:
            await self._documents.take_in_outside_changes()
        return document

    async def _create(self, path: str) -> None:
        """A file that is already there is opened, and left as it is."""
        if await self._client.request(SaveFile(path=path, content="", replaces=None), "Could not create it"):
            await self._documents.take_in_outside_changes()
            await self.open(path)

    async def _move(self, path: str, to: str) -> None:
        if not await self.save():
            return
        async with self._documents.turn:
            if not await self._client.request(MoveFile(path=path, to=to), "Could not rename it"):
                return
            if document := self._documents.find(path):
                self._forget(document)
        if document:
            await self._documents.take_in_outside_changes()
            await self.open(to, document.editor.cursor_line, document.editor.buffer.cursor.column)

    async def _delete(self, path: str) -> None:
        # What was typed is then in the record, so it can be recovered.
        await self._documents.save()
        async with self._documents.turn:
            is_deleted = await self._client.request(DeleteFile(path=path), "Could not delete it")
            if is_deleted and (document := self._documents.find(path)):
                self._forget(document)

    def _forget(self, document: Document) -> None:
        if document in self._documents.open:
            self._documents.open.remove(document)
        self._code_pane.update()

    async def _ask_whose(self, document: Document) -> None:
        self.turn_to(document)
        resolve = partial(self._documents.resolve, document)
        choices = [
            Choice("m", "Keep mine", "What you typed here replaces it.", partial(resolve, keep_mine=True)),
            Choice("t", "Take theirs", "Undo brings yours back.", partial(resolve, keep_mine=False)),
            Choice("l", "Decide later", "Until then your version is kept beside it, as .unsaved~."),
        ]
        news = Prose(
            f"{clean_line(document.path)} was changed outside this editor while you were typing in it."
        )
        await self._show(Question("Two versions of a file", choices, [news]))
