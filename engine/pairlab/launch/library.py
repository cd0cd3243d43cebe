"""Lists every session under a folder, at any depth. It never writes there."""

from __future__ import annotations

import os
import time
from collections.abc import Generator, Iterator
from pathlib import Path

from pairlab.collector import collector_paused
from pairlab.config import sessions_folder
from pairlab.errors import InputError
from pairlab.launch.library_index import Index, Stamp, load_index, save_index, stamp_of
from pairlab.launch.listing import Listing, read_listing, unreadable
from pairlab.record.log import LOG_NAME, STORE_NAME, is_running

BATCH_SECONDS = 0.15


class Library:
    def __init__(self, root: Path | None = None) -> None:
        """With no root it is the user's own, which need not exist yet."""
        self.root = Path(os.path.realpath(root or sessions_folder()))
        self.is_own = self.root == Path(os.path.realpath(sessions_folder()))
        if not self.is_own and not self.root.is_dir():
            raise InputError(f"{root} is not a folder; name one that holds sessions, or none for your own")
        self._index: Index | None = None
        self._is_saved = True

    def listings(self) -> list[Listing]:
        with collector_paused():
            return [listing for batch in self.batches() for listing in batch]

    def batches(self) -> Generator[list[Listing]]:
        """One pass, in batches that each take a moment at most, and so may be empty."""
        batch: list[Listing] = []
        began = time.monotonic()
        for listing in self._scan():
            batch += [listing] if listing else []
            if time.monotonic() - began > BATCH_SECONDS:
                yield batch
                batch, began = [], time.monotonic()
        self.save()
        yield batch

    def save(self) -> None:
        """A whole pass does this itself. After one that was cut short, it keeps what was read."""
        if self._index is not None and not self._is_saved:
            save_index(self.root, self._index)
            self._is_saved = True

    def _scan(self) -> Iterator[Listing | None]:
        """What the index has comes first, and then the rest from the newest. None is only a sign of life."""
        if self._index is None:
            self._index = load_index(self.root)
        index, seen, changed = self._index, set(), []
        for folder, found in self.walk():
            if found is None or folder in seen:
                yield None
                continue
            seen.add(folder)
            if isinstance(found, str):
                yield unreadable(Path(folder), found)
            elif folder in index and index[folder][0] == found:
                yield _as_it_stands(index[folder][1])
            else:
                changed.append((folder, found))
        for gone in index.keys() - seen:
            del index[gone]
            self._is_saved = False
        for folder, stamp in sorted(changed, key=lambda item: item[1][-1], reverse=True):
            try:
                index[folder] = (stamp, read_listing(Path(folder)))
            except OSError as error:
                # Mending this changes no stamp, so it is not kept.
                yield unreadable(Path(folder), f"its {LOG_NAME} cannot be read: {error.strerror}")
                continue
            listing = _as_it_stands(index[folder][1])
            self._is_saved = self._is_saved and listing.status == "running"
            yield listing

    def walk(self) -> Iterator[tuple[str, Stamp | str | None]]:
        """Each folder, with the stamp of its log, or what is wrong with it, or None if it is no session."""
        waiting = [str(self.root)]
        followed: set[str] = set()
        while waiting:
            folder = waiting.pop()
            try:
                with os.scandir(folder) as found:
                    entries = {entry.name: entry for entry in found}
                log = entries.get(LOG_NAME)
                stamp = log and stamp_of(log.stat(follow_symlinks=False))
            except FileNotFoundError:
                continue
            except OSError as error:
                yield folder, f"the folder cannot be read: {error.strerror}"
                continue
            if stamp is None and self.is_own and entries.keys() == {STORE_NAME}:
                yield folder, f"its {LOG_NAME} is missing"
                continue
            yield folder, stamp
            for name, entry in entries.items():
                if name == ".git" or (log and name == STORE_NAME):
                    continue
                if entry.is_dir(follow_symlinks=False):
                    waiting.append(entry.path)
                elif entry.is_symlink() and os.path.lexists(f"{entry.path}/{LOG_NAME}"):
                    # Only a link to a session is followed, so that the search stays where it was sent.
                    target = os.path.realpath(entry.path)
                    if target not in followed:
                        followed.add(target)
                        waiting.append(target)


def _as_it_stands(listing: Listing) -> Listing:
    if listing.status != "interrupted":
        return listing
    try:
        is_live = is_running(Path(listing.folder))
    except (InputError, OSError) as error:
        return unreadable(Path(listing.folder), str(error))
    return listing.model_copy(update={"status": "running"}) if is_live else listing
