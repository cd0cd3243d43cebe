"""A session's bookmarks and notes, as a screen keeps them."""

from __future__ import annotations

from pathlib import Path

from pairlab.config import sessions_folder
from pairlab.errors import InputError
from pairlab.record.notes import Note, Notebook


class Bookmarks:
    """Any method may raise an InputError, which says why the file cannot be used."""

    def __init__(self, folder: Path) -> None:
        self.notes: tuple[Note, ...] = ()
        self._notebook = Notebook(folder)

    def link(self, seq: int) -> str:
        folder = self._notebook.folder.resolve()
        return f"{folder.name if folder.parent == sessions_folder().resolve() else folder}#{seq}"

    def on(self, seq: int) -> list[Note]:
        return [note for note in self.notes if note.event == seq]

    def reload(self) -> None:
        self.notes = self._notebook.read()

    def toggle(self, seq: int) -> bool:
        """Whether the event is bookmarked afterwards."""
        here = self.on(seq)
        if any(note.text for note in here):
            raise InputError(f"event {seq} has a note; delete it from the list of bookmarks")
        self.notes = self._notebook.remove(here[0]) if here else self._notebook.add(Note(event=seq))
        return not here

    def write(self, seq: int, text: str, replacing: Note | None) -> None:
        self.notes = self._notebook.add(Note(event=seq, text=text.strip()), replacing)

    def remove(self, note: Note) -> None:
        self.notes = self._notebook.remove(note)
