"""The folder that sessions are imported into. A session appears there whole, and once."""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from pairlab.errors import InputError
from pairlab.importers.cooperbench.pair import PairLog
from pairlab.record import events as ev
from pairlab.record.log import LOG_NAME, STORE_NAME, is_session
from pairlab.scratch import remove_tree, try_lock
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

    def find(self, pair: PairLog) -> Path | None:
        """Where this log was imported before, even if the folder has been renamed."""
        return self._by_id.get(pair.id)

    def new_draft(self) -> Store:
        remove_tree(self._draft)
        return Store.create(self._draft / STORE_NAME)

    def publish(self, pair: PairLog, events: Sequence[ev.Event]) -> Path:
        """Make the draft a session, or put it in place of the log that is there. One rename does either."""
        log = self._draft / f".{LOG_NAME}"
        with log.open("w") as file:
            file.writelines(f"{ev.to_json(event)}\n" for event in events)
            file.flush()
            os.fsync(file.fileno())
        if folder := self.find(pair):
            _move_objects(self._draft / STORE_NAME, folder / STORE_NAME)
            log.replace(folder / LOG_NAME)
            return folder
        folder = self._folder / _name(pair)
        if folder.is_symlink() or (folder.exists() and not (folder.is_dir() and not any(folder.iterdir()))):
            raise InputError(f"{folder} is in the way, and is not this session; move it")
        log.replace(self._draft / LOG_NAME)
        self._by_id[pair.id] = self._draft.replace(folder)
        return folder


@contextlib.contextmanager
def open_shelf(folder: Path, tell: Callable[[str], None]) -> Iterator[ImportFolder]:
    """Imports into one folder take turns, so any draft that is there was left by a kill."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(folder, os.O_RDONLY)
    except OSError as error:
        raise InputError(f"{folder} cannot be made ({error.strerror}); give --out another folder") from None
    try:
        if not os.access(folder, os.W_OK) or (folder / _DRAFTS).is_symlink():
            raise InputError(f"{folder} cannot be written; give --out another folder")
        if not try_lock(descriptor):
            tell(f"Waiting for another import into {folder}.")
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        remove_tree(folder / _DRAFTS)
        try:
            yield ImportFolder(folder)
        finally:
            remove_tree(folder / _DRAFTS)
    finally:
        os.close(descriptor)


def _imported_id(folder: Path) -> str | None:
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError, RecursionError):
        if is_session(folder) and not folder.is_symlink():
            with (folder / LOG_NAME).open("rb") as file:
                started = json.loads(file.readline())
            return str(started["id"]) if started["imported"] else None
    return None


def _name(pair: PairLog) -> str:
    features = "_".join(f"f{feature}" for feature in pair.features)
    words = f"{pair.run_name[:40]}-{pair.repo.removesuffix('_task')}-{pair.task_id}-{features}"
    return f"{re.sub(r'[^A-Za-z0-9_]+', '-', words).strip('-')[:_LONGEST_NAME]}-{pair.id}"


def _move_objects(source: Path, target: Path) -> None:
    """Objects are only ever added, so the log that is there stays whole. git finds a pack by its index."""
    refuse_links(target)
    for path in sorted(source.glob("*/*"), key=lambda path: path.suffix == ".idx"):
        place = target / path.relative_to(source)
        place.parent.mkdir(parents=True, exist_ok=True)
        if not place.exists():
            path.replace(place)
