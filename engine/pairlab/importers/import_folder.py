"""The folder that sessions are imported into. A session appears there whole, and once."""

from __future__ import annotations

import contextlib
import json
import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from pairlab.errors import InputError
from pairlab.files import locked, try_locked, write_atomic
from pairlab.importers.importer import SourceLog
from pairlab.record import events as ev
from pairlab.record.log import LOG_NAME, STORE_NAME, is_session
from pairlab.scratch import remove_tree
from pairlab.vcs.store import Store, refuse_links

_DRAFTS = ".importing"
_LONGEST_NAME = 120


class ImportFolder:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._draft = folder / _DRAFTS / "session"
        self._by_id = {
            found: child for child in sorted(folder.iterdir()) if (found := _imported_id(child)) is not None
        }

    def find(self, log: SourceLog) -> Path | None:
        """Where this log was imported before, even if the folder has been renamed."""
        return self._by_id.get(log.id)

    def new_draft(self) -> Store:
        remove_tree(self._draft)
        return Store.create(self._draft / STORE_NAME)

    def publish(self, log: SourceLog, events: Sequence[ev.Event]) -> Path:
        """Make the draft a session, or put it in place of the log that is there. One rename does either."""
        # Under its own name, a log would make the draft look like a session.
        written = self._draft / f".{LOG_NAME}"
        write_atomic(written, "".join(f"{ev.to_json(event)}\n" for event in events), sync=True)
        if folder := self.find(log):
            _move_objects(self._draft / STORE_NAME, folder / STORE_NAME)
            written.replace(folder / LOG_NAME)
            return folder
        folder = self._folder / _folder_name(log)
        if folder.is_symlink() or (folder.exists() and not (folder.is_dir() and not any(folder.iterdir()))):
            raise InputError(f"{folder} is in the way, and is not this session; move it")
        written.replace(self._draft / LOG_NAME)
        self._by_id[log.id] = self._draft.replace(folder)
        return folder


@contextlib.contextmanager
def open_import_folder(folder: Path, tell: Callable[[str], None]) -> Iterator[ImportFolder]:
    """Imports into one folder take turns, so any draft that is there was left by a killed process."""
    with contextlib.ExitStack() as stack:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            is_held = stack.enter_context(try_locked(folder))
        except OSError as error:
            raise InputError(
                f"{folder} cannot be made ({error.strerror}); give --out another folder"
            ) from None
        if not os.access(folder, os.W_OK) or (folder / _DRAFTS).is_symlink():
            raise InputError(f"{folder} cannot be written; give --out another folder")
        if not is_held:
            tell(f"Waiting for another import into {folder}.")
            stack.enter_context(locked(folder))
        remove_tree(folder / _DRAFTS)
        stack.callback(remove_tree, folder / _DRAFTS)
        yield ImportFolder(folder)


def _imported_id(folder: Path) -> str | None:
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError, RecursionError):
        if is_session(folder) and not folder.is_symlink():
            with (folder / LOG_NAME).open("rb") as file:
                started = json.loads(file.readline())
            return str(started["id"]) if started["imported"] else None
    return None


def _folder_name(log: SourceLog) -> str:
    name, session_id = (re.sub(r"[^A-Za-z0-9_]+", "-", words).strip("-") for words in (log.name, log.id))
    return f"{name[:_LONGEST_NAME]}-{session_id}"


def _move_objects(source: Path, target: Path) -> None:
    """Objects are only ever added, so the log that is there stays whole. git finds a pack by its index."""
    refuse_links(target)
    for path in sorted(source.glob("*/*"), key=lambda path: path.suffix == ".idx"):
        place = target / path.relative_to(source)
        place.parent.mkdir(parents=True, exist_ok=True)
        if not place.exists():
            path.replace(place)
