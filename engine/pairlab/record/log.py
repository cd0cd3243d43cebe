"""A session's folder: an append-only log of events beside a store of git objects."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from pairlab.errors import HarnessError, InputError
from pairlab.files import flock
from pairlab.gc_pause import collector_paused
from pairlab.record import events as ev
from pairlab.vcs.store import Store, refuse_links

LOG_NAME = "events.jsonl"
DRAFT_NAME = f".{LOG_NAME}"
STORE_NAME = "objects"
MAX_LINE_BYTES = 256 * 1024 * 1024


def is_session(folder: Path) -> bool:
    return (folder / LOG_NAME).is_file()


def open_store(folder: Path) -> Store:
    refuse_links(folder / STORE_NAME)
    return Store(folder / STORE_NAME)


def is_running(folder: Path) -> bool:
    """Whether a runner holds the log now."""
    with _log_path(folder).open("rb") as file:
        is_free = flock(file.fileno(), "shared")
        flock(file.fileno(), "unlock")
        return not is_free


def read_events(folder: Path) -> list[ev.Event]:
    """Every event of a kind that this version knows. A torn last line is skipped."""
    with collector_paused():
        events = _parse(_log_path(folder))
        return [_started(folder, events), *events]


def read_started(folder: Path) -> ev.Started:
    """The first event, without reading the rest."""
    return _started(folder, _parse(_log_path(folder)))


def _started(folder: Path, events: Iterator[ev.Event]) -> ev.Started:
    first = next(events, None)
    if not isinstance(first, ev.Started):
        raise InputError(
            f"{folder / LOG_NAME} does not begin with a session's settings; it is not a pairlab log"
        )
    return first


def _log_path(folder: Path) -> Path:
    path = folder / LOG_NAME
    if path.is_symlink() or not path.is_file():
        raise InputError(f"{folder} is not a session: it has no {LOG_NAME}")
    return path


def _parse(path: Path) -> Iterator[ev.Event]:
    last_seq = 0
    with path.open("rb") as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_BYTES + 1), b""), start=1):
            if len(line) > MAX_LINE_BYTES:
                raise InputError(f"{path} has over {MAX_LINE_BYTES >> 20} MB in line {number}; restore it")
            if not line.strip():
                continue
            try:
                fields = json.loads(line)
                if fields["kind"] == "started" and fields["format"] > ev.FORMAT:
                    raise InputError(f"{path} is in format {fields['format']}; upgrade pairlab to read it")
                event = ev.from_fields(fields)
                _check_figures(event)
            except (ValueError, TypeError, KeyError, RecursionError):
                if not line.endswith(b"\n"):
                    return
                raise InputError(f"{path} is damaged at line {number}; restore it from a copy") from None
            if event is not None:
                # A line that came twice would count a message, or a step's cost, twice.
                if 0 < event.seq <= last_seq:
                    raise InputError(f"{path} is out of order at line {number}; restore it from a copy")
                last_seq = event.seq
                yield event


def _check_figures(event: ev.Event | None) -> None:
    """Python reads NaN and 1e999, and one of them would spoil every sum and report that it went into."""
    if not all(math.isfinite(getattr(event, name, None) or 0) for name in ("time", "cost")):
        raise ValueError("a figure is not finite")


def write_log(folder: Path, events: Iterable[ev.Event]) -> None:
    """Write the log of a new session. It appears whole or not at all."""
    draft = folder / DRAFT_NAME
    draft.write_text("".join(f"{ev.to_json(event)}\n" for event in events))
    draft.replace(folder / LOG_NAME)


class LogWriter:
    """The one writer of a log. It holds the lock for as long as it is open."""

    def __init__(self, folder: Path) -> None:
        self._path = _log_path(folder)
        try:
            self._file = self._path.open("r+b", buffering=0)
        except OSError as error:
            raise InputError(f"{self._path} cannot be written: {error.strerror}") from None
        # Someone asking `is_running` holds the lock for an instant.
        if not flock(self._file.fileno(), "exclusive", timeout=0.2):
            self._file.close()
            raise InputError(f"{folder} is already running; see it with: pairlab watch {folder}")
        self.last_seq = self._repair_tail()

    def append(self, event: ev.Event) -> None:
        """Write one line unbuffered, so that it outlives this process."""
        line = memoryview(f"{ev.to_json(event)}\n".encode())
        start = self._file.tell()
        try:
            while line:
                line = line[self._file.write(line) :]
        except OSError as error:
            self._file.truncate(start)
            self._file.seek(start)
            raise HarnessError(f"{self._path} cannot be written: {error.strerror}") from None
        self.last_seq = event.seq

    def close(self) -> None:
        if not self._file.closed:
            with self._file:
                os.fsync(self._file.fileno())
                flock(self._file.fileno(), "unlock")

    def _repair_tail(self) -> int:
        """Drop a torn last line, and find the last seq, which may belong to an unknown kind."""
        content = self._file.readall()
        whole, newline, tail = content.rpartition(b"\n")
        try:
            json.loads(tail)
        except (ValueError, RecursionError):
            self._file.truncate(len(whole + newline))
            self._file.seek(0, os.SEEK_END)
            content = whole
        else:
            self._file.write(b"\n")
        try:
            return int(json.loads(content.rstrip().rpartition(b"\n")[2])["seq"])
        except (ValueError, TypeError, KeyError, OverflowError, RecursionError):
            self._file.close()
            raise InputError(f"{self._path} is damaged at its end; restore it from a copy") from None
