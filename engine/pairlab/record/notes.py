"""Bookmarks and notes on a session's events, kept in a file beside its log."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, StrictInt, ValidationError

from pairlab.data import Data
from pairlab.record.side_file import SideFile

NOTES_NAME = "notes.json"
FORMAT = 1
MAX_BYTES = 8 * 1024 * 1024


class Bookmark(Data):
    """With no text, it is a bookmark."""

    # The file is rewritten whole, and what a later version added must come through.
    model_config = ConfigDict(extra="allow")

    event: StrictInt
    text: str = ""

    def is_same(self, other: Bookmark | None) -> bool:
        return other is not None and (self.event, self.text) == (other.event, other.text)


class _NotesFile(Data):
    model_config = ConfigDict(extra="allow")

    format: StrictInt
    notes: tuple[Bookmark, ...] = ()


class Notebook:
    """Each change is made to the file as it is then, under a lock, so that no writer undoes another's.

    Every method returns the notes in order of event, or raises an InputError and changes nothing.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.path = folder / NOTES_NAME
        self._file = SideFile(self.path, FORMAT, MAX_BYTES)

    def read(self) -> tuple[Bookmark, ...]:
        return _in_order(self._notes_in(self._file.read()))

    def add(self, note: Bookmark, replacing: Bookmark | None = None) -> tuple[Bookmark, ...]:
        """If someone else has changed `replacing` since it was read, theirs is kept as well."""

        def change(notes: tuple[Bookmark, ...]) -> tuple[Bookmark, ...]:
            old = next((other for other in notes if other.is_same(replacing) or other.is_same(note)), note)
            others = (other for other in notes if not (other.is_same(replacing) or other.is_same(note)))
            return (*others, old.model_copy(update={"event": note.event, "text": note.text}))

        return self._change(change)

    def remove(self, note: Bookmark) -> tuple[Bookmark, ...]:
        return self._change(lambda notes: tuple(other for other in notes if not other.is_same(note)))

    def move(self, seqs: dict[int, int]) -> tuple[Bookmark, ...]:
        """Follow events that have new numbers."""

        def moved(note: Bookmark) -> Bookmark:
            return note.model_copy(update={"event": seqs.get(note.event, note.event)})

        return self._change(lambda notes: tuple(map(moved, notes)))

    def _change(self, change: Callable[[tuple[Bookmark, ...]], tuple[Bookmark, ...]]) -> tuple[Bookmark, ...]:
        with self._file.changing() as fields:
            notes = _in_order(change(self._notes_in(fields)))
            fields["notes"] = [note.model_dump() for note in notes]
        return notes

    def _notes_in(self, fields: dict[str, Any]) -> tuple[Bookmark, ...]:
        try:
            return _NotesFile.model_validate(fields).notes
        except ValidationError:
            raise self._file.damaged() from None


def _in_order(notes: tuple[Bookmark, ...]) -> tuple[Bookmark, ...]:
    return tuple(sorted(notes, key=lambda note: note.event))
