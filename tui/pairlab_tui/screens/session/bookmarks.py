"""A session's bookmarks and notes, and the list from which to jump to them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from rich.text import Text
from textual import events

from pairlab.config import sessions_folder
from pairlab.errors import InputError
from pairlab.record.notes import Bookmark, Notebook
from pairlab.text.clean import squeeze
from pairlab_tui.drawing.blocks import Prose, cut, hang
from pairlab_tui.follower import Frame
from pairlab_tui.keys import bindings
from pairlab_tui.screens.overlay import Overlay
from pairlab_tui.screens.results import Jump
from pairlab_tui.widgets.bars import Hint
from pairlab_tui.widgets.dialog import Sheet
from pairlab_tui.widgets.pane import Tab
from pairlab_tui.widgets.timeline import BOOKMARK


class Bookmarks:
    """Any method may raise an InputError, which says why the file cannot be used."""

    def __init__(self, folder: Path) -> None:
        self.notes: tuple[Bookmark, ...] = ()
        self._notebook = Notebook(folder)

    def link(self, seq: int) -> str:
        folder = self._notebook.folder.resolve()
        return f"{folder.name if folder.parent == sessions_folder().resolve() else folder}#{seq}"

    def on(self, seq: int) -> list[Bookmark]:
        return [note for note in self.notes if note.event == seq]

    def reload(self) -> None:
        self.notes = self._notebook.read()

    def toggle(self, seq: int) -> bool:
        """Whether the event is bookmarked afterwards."""
        here = self.on(seq)
        if any(note.text for note in here):
            raise InputError(f"event {seq} has a note; delete it from the list of bookmarks")
        self.notes = self._notebook.remove(here[0]) if here else self._notebook.add(Bookmark(event=seq))
        return not here

    def write(self, seq: int, text: str, replacing: Bookmark | None) -> None:
        self.notes = self._notebook.add(Bookmark(event=seq, text=text.strip()), replacing)

    def remove(self, note: Bookmark) -> None:
        self.notes = self._notebook.remove(note)


@dataclass(frozen=True)
class _BookmarkRow:
    note: Bookmark
    place: str
    summary: str

    def draw(self, width: int) -> list[Text]:
        lead = Text.assemble((f"{BOOKMARK} ", "warn"), (f"{self.place}  ", "strong"))
        rows = [cut(Text.assemble(lead, (self.summary, "muted")), width)]
        return rows + hang(Text("  "), Text(squeeze(self.note.text, 2000)), width) * bool(self.note.text)


class _BookmarkSheet(Sheet):
    DEFAULT_CSS = "_BookmarkSheet { max-width: 100; }"

    hints = (Hint("details", "go there"), Hint("delete_note", "delete"), Hint("back", "close"))
    cursor = 0

    def is_selected(self, index: int) -> bool:
        return index - 1 == self.cursor

    def action_move(self, rows: int) -> None:
        self.cursor = max(0, min(self.cursor + rows, len(self.viewport.blocks) - 3))
        self.viewport.reveal(self.cursor + 1)
        self.redraw()


class BookmarkList(Overlay):
    """`tell` gives where an event is and what it was, as far as the viewer knows."""

    BINDINGS = bindings("details", "delete_note")

    def __init__(self, bookmarks: Bookmarks, seq: int, tell: Callable[[int], tuple[str, str]]) -> None:
        self._list = _BookmarkSheet()
        self._list.tabs = [Tab("Bookmarks and notes")]
        self._list.cursor = max(0, sum(note.event <= seq for note in bookmarks.notes) - 1)
        self._bookmarks, self._tell = bookmarks, tell
        super().__init__(self._list, Frame())

    def on_mount(self) -> None:
        self._fill()

    def on_click(self, event: events.Click) -> None:
        if event.widget is self._list and (index := self._list.block_under(event)) is not None:
            self._go_to(index - 1)

    def action_details(self) -> None:
        self._go_to(self._list.cursor)

    def action_delete_note(self) -> None:
        for note in self._bookmarks.notes[self._list.cursor :][:1]:
            try:
                self._bookmarks.remove(note)
            except InputError as error:
                self.notify(squeeze(str(error), 600), severity="error", markup=False)
            else:
                self.notify(f"Deleted from event {note.event}. {squeeze(note.text)}", markup=False)
        self._fill()

    def _go_to(self, index: int) -> None:
        if 0 <= index < len(self._bookmarks.notes):
            self.close(Jump(self._bookmarks.notes[index].event))

    def _fill(self) -> None:
        rows = [_BookmarkRow(note, *self._tell(note.event)) for note in self._bookmarks.notes]
        mark, note = self._list.key("bookmark"), self._list.key("annotate")
        advice = Prose(f"None yet: {mark} bookmarks an event, and {note} writes a note.", "muted")
        self._list.fill([*rows, Prose()] if rows else [advice, Prose()])
        self._list.cursor = max(0, min(self._list.cursor, len(rows) - 1))
        self._list.call_after_refresh(self._list.action_move, 0)
