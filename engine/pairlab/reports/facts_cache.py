"""Finds the sessions under a folder, and reads again only those that have changed."""

from __future__ import annotations

import contextlib
import hashlib
import json
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from pydantic import TypeAdapter

from pairlab.catalog.library import Library, Stamp, index_file, stamp_of
from pairlab.errors import PairlabError
from pairlab.record.later_verdicts import VERDICTS_NAME
from pairlab.reports import facts
from pairlab.reports.facts import Facts, read_facts

PROGRESS_SECONDS = 2.0

Stamps = tuple[Stamp, Stamp | None]
"""Of the log, and of the later verdicts."""
Index = dict[str, tuple[Stamps, Facts]]


class _Folders(Library):
    """The library's walk, without the reading of every log that a listing costs."""

    def stamped(self) -> Iterator[tuple[str, Stamp | str]]:
        for folder, found in self.walk():
            # An import or an experiment builds a session in a hidden folder.
            is_draft = folder.startswith(str(self.root)) and "/." in folder[len(str(self.root)) :]
            if found is not None and not is_draft:
                yield folder, found


def read_folder(root: Path, tell: Callable[[str], None]) -> dict[Path, Facts | str]:
    """Each session's facts, or why it cannot be read."""
    folders = _Folders(root)
    cache = index_file(folders.root).with_suffix(".facts")
    kept, found = _load(cache), dict(sorted(folders.stamped()))
    index: Index = {}
    read: dict[Path, Facts | str] = {}
    told = time.monotonic()
    try:
        for folder, stamp in found.items():
            if time.monotonic() - told > PROGRESS_SECONDS:
                tell(f"Reading {root}: {len(read):,} of {len(found):,} sessions")
                told = time.monotonic()
            read[Path(folder)] = stamp if isinstance(stamp, str) else _read(folder, stamp, kept, index)
    finally:
        # What was read before an interruption is kept too.
        if any(kept.get(folder) is not entry for folder, entry in index.items()):
            _save(cache, {folder: entry for folder, entry in (kept | index).items() if folder in found})
    return read


def _read(folder: str, stamp: Stamp, kept: Index, index: Index) -> Facts | str:
    verdicts = None
    with contextlib.suppress(OSError):
        verdicts = stamp_of(Path(folder, VERDICTS_NAME).lstat())
    if folder in kept and kept[folder][0] == (stamp, verdicts):
        return kept[folder][1]
    try:
        found = read_facts(Path(folder))
    except (PairlabError, OSError) as error:
        return str(error)
    if not found.problem:
        index[folder] = ((stamp, verdicts), found)
    return found


def _load(cache: Path) -> Index:
    try:
        seal, _, body = cache.read_bytes().partition(b"\n")
        return TypeAdapter(Index).validate_python(json.loads(body)) if seal == _seal(body) else {}
    except (OSError, ValueError):
        return {}


def _save(cache: Path, index: Index) -> None:
    fields = {folder: (stamps, found.model_dump()) for folder, (stamps, found) in index.items()}
    body = json.dumps(fields, separators=(",", ":")).encode()
    with contextlib.suppress(OSError):
        cache.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache.parent) as folder:
            draft = Path(folder, cache.name)
            draft.write_bytes(_seal(body) + b"\n" + body)
            draft.replace(cache)


def _seal(body: bytes) -> bytes:
    """Facts that other code made are read again, even within one version."""
    code = b"".join(Path(str(module.__file__)).read_bytes() for module in (facts, facts))
    return hashlib.sha256(code + body).hexdigest().encode()
