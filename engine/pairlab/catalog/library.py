"""Lists every session under a folder, at any depth, and caches the listings. It never writes there."""

from __future__ import annotations

import inspect
import os
import time
from collections.abc import Generator, Iterator
from pathlib import Path

from pairlab.catalog.cache import ReadingCache
from pairlab.catalog.find import Stamp, walk
from pairlab.catalog.listing import Listing, read_listing, unreadable
from pairlab.config import sessions_folder
from pairlab.errors import InputError
from pairlab.gc_pause import collector_paused
from pairlab.record.log import LOG_NAME, is_running

BATCH_SECONDS = 0.15


class Library:
    def __init__(self, root: Path | None = None) -> None:
        """With no root it is the user's own library, which need not exist yet."""
        self.root = Path(os.path.realpath(root or sessions_folder()))
        self.is_own = self.root == Path(os.path.realpath(sessions_folder()))
        if not self.is_own and not self.root.is_dir():
            raise InputError(f"{root} is not a folder; name one that holds sessions, or none for your own")
        self._cache = ReadingCache("listing", Listing, self.root, sources=[Path(inspect.getfile(Listing))])

    def listings(self) -> list[Listing]:
        with collector_paused():
            return [listing for batch in self.batches() for listing in batch]

    def batches(self) -> Generator[list[Listing]]:
        """One pass, in batches of about BATCH_SECONDS each. A batch may be empty."""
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
        """Cache what an unfinished pass has read. A complete pass does this itself."""
        self._cache.save()

    def _scan(self) -> Iterator[Listing | None]:
        """Cached listings first, then the rest from the newest. None lets the caller check its clock."""
        seen: set[str] = set()
        changed: list[tuple[Stamp, str]] = []
        for folder, found in walk(self.root):
            if found is None:
                yield None
                continue
            seen.add(folder)
            if isinstance(found, str):
                yield unreadable(Path(folder), found)
            elif cached := self._cache.get(folder, found):
                yield _with_live_status(cached)
            else:
                changed.append((found, folder))
        self._cache.prune(seen)
        for stamp, folder in sorted(changed, key=lambda item: item[0].log_modified_ns, reverse=True):
            yield self._read(folder, stamp)

    def _read(self, folder: str, stamp: Stamp) -> Listing:
        try:
            listing = read_listing(Path(folder))
        except OSError as error:
            # Not cached, since fixing the permissions would not change the stamp.
            return unreadable(Path(folder), f"its {LOG_NAME} cannot be read: {error.strerror}")
        live = _with_live_status(listing)
        # A running session's row would be out of date at once.
        self._cache.put(folder, stamp, listing, persist=live.status != "running")
        return live


def _with_live_status(listing: Listing) -> Listing:
    """Only its lock tells a running session from an interrupted one, so that is never cached."""
    if listing.status != "interrupted":
        return listing
    try:
        is_live = is_running(Path(listing.folder))
    except (InputError, OSError) as error:
        return unreadable(Path(listing.folder), str(error))
    return listing.model_copy(update={"status": "running"}) if is_live else listing
