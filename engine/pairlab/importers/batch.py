"""Imports every session under a folder of logs, going on past those that cannot be read."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import re
import shutil
import uuid
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pairlab.errors import InputError, PairlabError, reason_of
from pairlab.files import locked, try_locked, typed_path, write_atomic
from pairlab.importers.importer import Conversion, Importer, SourceLog, has_files, own_version
from pairlab.importers.workers import map_on_cores
from pairlab.record import events as ev
from pairlab.record.log import DRAFT_NAME, LOG_NAME, STORE_NAME, is_session, open_store, read_events
from pairlab.record.notes import Notebook
from pairlab.record.verdict import Outcome
from pairlab.scratch import remove_tree
from pairlab.text.wording import listed
from pairlab.vcs.bulk_store import BulkStore
from pairlab.vcs.store import Store, refuse_links

_DRAFTS = ".importing"
_LONGEST_NAME = 120
_SKIPS = (PairlabError, OSError, ValueError, RecursionError)

Status = Literal["imported", "upgraded", "unchanged", "skipped"]
_Identity = tuple[str, str | None, int]


@dataclass(frozen=True)
class ImportResult:
    """What became of one session's log."""

    log: Path
    status: Status
    session: Path | None = None
    started: ev.Started | None = None
    outcome: Outcome | None = None
    reason: str | None = None
    """Why it was skipped."""


@dataclass(frozen=True)
class _Draft:
    """What a worker made of a log. Only the parent publishes, so nothing changes after it is killed."""

    result: ImportResult
    id: str = ""
    folder: Path | None = None
    """Its log and store, if they are to be published."""
    seqs: dict[int, int] | None = None
    """Where each event of an earlier import is now."""


class ImportFolder:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._by_id = {
            found: child for child in sorted(folder.iterdir()) if (found := _imported_id(child)) is not None
        }
        self.published: set[str] = set()

    def find(self, log: SourceLog) -> Path | None:
        """Where this log was imported before, even if the folder has been renamed."""
        return self._by_id.get(log.id)

    def new_store(self) -> BulkStore:
        drafts = self.folder / _DRAFTS
        return BulkStore(drafts / uuid.uuid4().hex / STORE_NAME, drafts / "commits")

    def publish(self, draft: _Draft) -> ImportResult:
        """Make the draft a session, or put it in place of the log that is there. One rename does either."""
        folder = draft.result.session
        if not (draft.folder and folder):
            return draft.result
        if draft.seqs is not None:
            _move_objects(draft.folder / STORE_NAME, folder / STORE_NAME)
            (draft.folder / DRAFT_NAME).replace(folder / LOG_NAME)
            _move_notes(folder, draft.seqs)
            remove_tree(draft.folder)
        elif folder.is_symlink() or (folder.exists() and not (folder.is_dir() and not any(folder.iterdir()))):
            raise InputError(f"{folder} is in the way, and is not this session; move it")
        else:
            (draft.folder / DRAFT_NAME).replace(draft.folder / LOG_NAME)
            self._by_id[draft.id] = draft.folder.replace(folder)
        self.published.add(draft.id)
        return draft.result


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


def import_with(
    kinds: Sequence[type[Importer[Any]]],
    logs: Path,
    out: Path,
    dataset: Path | None,
    tell: Callable[[str], None],
) -> Iterator[ImportResult]:
    logs, out = typed_path(logs).resolve(), typed_path(out).resolve()
    dataset = typed_path(dataset).resolve() if dataset else None
    harnesses = listed(dict.fromkeys(kind.harness for kind in kinds), None, conjunction="or")
    if not logs.is_dir():
        cause = "is not a folder" if logs.exists() else "does not exist"
        raise InputError(f"{logs} {cause}; name {harnesses}'s logs/, or any folder in it")
    if out.is_relative_to(logs):
        raise InputError(f"{out} is inside the logs, which are never written to; give --out another folder")
    found, unreadable = _find([kind(dataset) for kind in kinds], logs)
    if not found and not unreadable:
        markers = listed((kind.marker for kind in kinds), None, conjunction="or")
        raise InputError(f"{logs} holds no {harnesses} session; name a folder with {markers} under it")
    if dataset:
        for importer in dict.fromkeys(found.values()):
            importer.check_dataset(dataset)
    for path, error in unreadable.items():
        yield ImportResult(path, "skipped", reason=f"it cannot be read: {error.strerror}")
    with open_import_folder(out, tell) as target:

        def prepare(path: Path) -> _Draft:
            try:
                return _prepare(found[path], path, target)
            except _SKIPS as error:
                return _Draft(_skipped(path, error))

        with contextlib.closing(map_on_cores(prepare, list(found))) as drafts:
            for path, draft in zip(found, drafts, strict=True):
                try:
                    # A worker cannot know that another copy of the log has just been imported.
                    result = target.publish(prepare(path) if draft.id in target.published else draft)
                except _SKIPS as error:
                    result = _skipped(path, error)
                yield result


def _skipped(path: Path, error: Exception) -> ImportResult:
    return ImportResult(path, "skipped", reason=reason_of(error))


def _find(
    importers: Sequence[Importer[Any]], logs: Path
) -> tuple[dict[Path, Importer[Any]], dict[Path, OSError]]:
    """Each log with the first importer that finds it, and the folders that could not be read."""
    found: dict[Path, Importer[Any]] = {}
    errors: list[OSError] = []
    for importer in importers:
        for path in importer.find(logs, errors.append):
            found.setdefault(path, importer)
    return found, {Path(error.filename): error for error in errors}


def _prepare(importer: Importer[Any], path: Path, target: ImportFolder) -> _Draft:
    """Import a log, or upgrade its earlier import. What that one knew is never lost."""
    log = importer.read(path)
    folder = target.find(log)
    earlier = read_events(folder) if folder else []
    with contextlib.closing(target.new_store()) as store:
        events = _news(importer, log, store, folder, earlier)
    draft = store.folder.parent
    if events is None:
        remove_tree(draft)
        return _Draft(_result(path, "unchanged", folder, earlier), log.id)
    # Under its own name, the log would make the draft look like a session.
    write_atomic(draft / DRAFT_NAME, "".join(f"{ev.to_json(event)}\n" for event in events), sync=True)
    if folder:
        return _Draft(_result(path, "upgraded", folder, events), log.id, draft, _new_seqs(earlier, events))
    return _Draft(_result(path, "imported", target.folder / _folder_name(log), events), log.id, draft)


def _news(
    importer: Importer[Any], log: SourceLog, store: Store, folder: Path | None, earlier: list[ev.Event]
) -> list[ev.Event] | None:
    """The session's events, or None if the earlier ones are as good."""
    started = _start_of(earlier)
    conversion = importer.convert(log, store, started)
    digest = hashlib.sha256(ascii((own_version(), *conversion.inputs)).encode()).hexdigest()[:16]
    if started and started.imported and started.imported.digest == digest:
        return None
    if folder and has_files(started):
        shutil.copytree(open_store(folder).folder, store.folder, dirs_exist_ok=True)
    events = _stamped(conversion.events(), log.id, digest)
    return events if folder is None or _improves(events, earlier, conversion) else None


def _start_of(events: Sequence[ev.Event]) -> ev.Started | None:
    return events[0] if events and isinstance(events[0], ev.Started) else None


def _stamped(events: Sequence[ev.Event], session_id: str, digest: str) -> list[ev.Event]:
    """Numbered, and with the id and digest by which the next import recognises the session."""
    started = _start_of(events)
    if not (started and started.imported):
        raise TypeError("an importer's first event must be a Started with `imported`")
    imported = started.imported.model_copy(update={"digest": digest})
    started = started.model_copy(update={"id": session_id, "imported": imported})
    numbered = enumerate((started, *events[1:]), 1)
    return [event if event.seq == seq else event.model_copy(update={"seq": seq}) for seq, event in numbered]


def _improves(events: list[ev.Event], earlier: list[ev.Event], conversion: Conversion) -> bool:
    """Whether there is news, and not merely another copy of the log from which some files are gone."""

    def content(log: list[ev.Event]) -> list[object]:
        kept = (event for event in log[1:] if conversion.notices_are_news or not isinstance(event, ev.Notice))
        return [event.model_dump() for event in kept]

    return _worth_keeping(events) >= _worth_keeping(earlier) and content(events) != content(earlier)


def _worth_keeping(events: Sequence[ev.Event]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for event in events:
        if isinstance(event, ev.Stepped | ev.Patched | ev.Judged) or (
            isinstance(event, ev.Sent) and event.text
        ):
            counts[event.kind] += 1
        if isinstance(event, ev.Judged):
            counts["alone"] += sum(result.alone is not None for result in event.verdict.features)
    return counts


def _result(path: Path, status: Status, folder: Path | None, events: list[ev.Event]) -> ImportResult:
    verdicts = [event.verdict for event in events if isinstance(event, ev.Judged)]
    outcome = verdicts[-1].outcome if verdicts else "unfinished"
    return ImportResult(path, status, folder, _start_of(events), outcome)


def _new_seqs(earlier: Sequence[ev.Event], events: Sequence[ev.Event]) -> dict[int, int]:
    """A note on an event that is gone moves to the one before it."""
    now = _by_identity(events)
    seqs, latest = {}, 1
    for identity, seq in _by_identity(earlier).items():
        seqs[seq] = latest = now.get(identity, latest)
    return seqs


def _move_notes(folder: Path, seqs: dict[int, int]) -> None:
    notebook = Notebook(folder)
    # A notes file that cannot be read is left as it is, and replay says what is wrong with it.
    with contextlib.suppress(InputError):
        if any(seqs.get(note.event, note.event) != note.event for note in notebook.read()):
            notebook.move(seqs)


def _by_identity(events: Sequence[ev.Event]) -> dict[_Identity, int]:
    """Seat A's third step is its third step in every import."""
    counts: Counter[tuple[str, str | None]] = Counter()
    seqs: dict[_Identity, int] = {}
    for event in events:
        key = (event.kind, getattr(event, "seat", None))
        counts[key] += 1
        seqs[*key, counts[key]] = event.seq
    return seqs
