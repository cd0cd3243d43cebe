"""Lists every session under a folder, at any depth, and caches the listings. It never writes there."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import tempfile
import time
from collections.abc import Generator, Iterator, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import TypeVar

from pydantic import TypeAdapter

from pairlab.catalog.listing import Listing, read_listing, unreadable
from pairlab.config import cache_folder, sessions_folder
from pairlab.errors import InputError
from pairlab.gc_pause import collector_paused
from pairlab.record.log import LOG_NAME, STORE_NAME, is_running

Kept = TypeVar("Kept")
Stamp = tuple[int, int, int, int]
Index = dict[str, tuple[Stamp, Listing]]
"""By the path of each session's folder."""

BATCH_SECONDS = 0.15


def stamp_of(log: os.stat_result) -> Stamp:
    return (log.st_dev, log.st_ino, log.st_size, log.st_mtime_ns)


def index_file(root: Path) -> Path:
    return cache_folder() / "library" / f"{hashlib.sha256(os.fsencode(root)).hexdigest()[:16]}.index"


def load_index(root: Path) -> Index:
    """One that is missing, damaged or from another version is empty."""
    return load_sealed(index_file(root), Index, str(list(Listing.model_fields))) or {}


def save_index(root: Path, index: Mapping[str, tuple[Stamp, Listing]]) -> None:
    fields = {folder: (stamp, listing.model_dump()) for folder, (stamp, listing) in index.items()}
    save_sealed(index_file(root), fields, str(list(Listing.model_fields)))


def load_sealed(path: Path, shape: type[Kept], maker: str) -> Kept | None:
    """None unless this version saved it whole, with the same `maker`."""
    try:
        seal, _, body = path.read_bytes().partition(b"\n")
        if seal != _seal(body, maker):
            return None
        with collector_paused():
            return TypeAdapter(shape).validate_python(json.loads(body))
    except (OSError, ValueError):
        return None


def save_sealed(path: Path, fields: object, maker: str) -> None:
    """A cache that cannot be written only makes the next reading slower."""
    body = json.dumps(fields, separators=(",", ":"), default=str).encode()
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            draft = Path(folder, path.name)
            draft.write_bytes(_seal(body, maker) + b"\n" + body)
            draft.replace(path)


def _seal(body: bytes, maker: str) -> bytes:
    return hashlib.sha256(f"{version('pairlab')} {maker}".encode() + body).hexdigest().encode()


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
