"""The catalogue's SQLite file. It is only a cache: a failure to read or write it costs time and nothing else.

Each call opens its own connection, so any thread or process may call at any time, and `pairlab clean` may
delete the file between calls. It uses the default rollback journal, because WAL works neither on a network
file system nor in a read-only folder.
"""

from __future__ import annotations

import contextlib
import os
import sqlite3
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from pairlab.config import cache_folder
from pairlab.errors import HarnessError
from pairlab.record.log import LOG_NAME
from pairlab.scratch import remove_tree

LOCK_TIMEOUT_SECONDS = 5.0
SESSION_LOCK_TIMEOUT_SECONDS = 0.05
"""For calls that come once for each session. Reading the session itself is quicker than a longer wait."""

_SETUP = """
PRAGMA synchronous = OFF;  -- A power cut can then damage the file, and a damaged file is rebuilt.
PRAGMA secure_delete = ON;
CREATE TABLE IF NOT EXISTS readings (
    folder BLOB NOT NULL,  -- A path need not be valid UTF-8.
    kind TEXT NOT NULL,
    checksum BLOB NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (folder, kind)
);
"""
# SQLITE_ERROR is what a table with other columns gives.
_DAMAGE_CODES = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)
# The error message for a damaged schema quotes it, and so may not be valid UTF-8.
_FAILURES = (sqlite3.Error, OSError, UnicodeDecodeError)


class Row(NamedTuple):
    checksum: bytes
    body: bytes
    """JSON in ASCII, or compressed text for a search."""


def catalog_file() -> Path:
    return cache_folder() / "library" / "catalog.sqlite"


def read_rows(kind: str, root: str) -> dict[str, Row]:
    """The rows of one kind for `root` and every folder under it, by folder."""
    rows: dict[str, Row] = {}
    top = os.fsencode(root).rstrip(b"/")

    def select(database: sqlite3.Connection) -> None:
        # "0" is the character after "/", so this range holds exactly the paths under `top`.
        found = database.execute(
            "SELECT folder, checksum, body FROM readings"
            " WHERE (folder = ? OR (folder >= ? AND folder < ?)) AND kind = ?",
            (top, top + b"/", top + b"0", kind),
        )
        for folder, checksum, body in found:
            # A damaged row can hold a value of any type.
            if isinstance(folder, bytes) and isinstance(body, bytes):
                rows[os.fsdecode(folder)] = Row(checksum, body)

    if os.access(catalog_file(), os.R_OK):
        _run_or_rebuild(select)
    return rows


def write_rows(kind: str, rows: dict[str, Row], deleted: Collection[str]) -> None:
    """In one transaction, store `rows`, and drop the rows of every kind for the `deleted` sessions."""

    def write(database: sqlite3.Connection) -> None:
        database.execute("BEGIN IMMEDIATE")
        database.executemany(
            "DELETE FROM readings WHERE folder = ?", ((os.fsencode(folder),) for folder in deleted)
        )
        database.executemany(
            "INSERT OR REPLACE INTO readings VALUES (?, ?, ?, ?)",
            (
                (os.fsencode(folder), kind, row.checksum, row.body.decode())
                for folder, row in rows.items()
                # Checked under the lock, so that a slow reader cannot put back what `erase_catalog` removed.
                if has_log(folder)
            ),
        )
        database.execute("COMMIT")

    _run_or_rebuild(write)


def read_session_rows(folder: str, kinds: Collection[str]) -> dict[str, Row]:
    """One session's rows, by kind. This is for readings too large to load for a whole folder at once."""
    rows: dict[str, Row] = {}

    def select(database: sqlite3.Connection) -> None:
        marks = ", ".join("?" * len(kinds))
        found = database.execute(
            f"SELECT kind, checksum, body FROM readings WHERE folder = ? AND kind IN ({marks})",
            (os.fsencode(folder), *kinds),
        )
        for kind, checksum, body in found:
            if isinstance(kind, bytes) and isinstance(body, bytes):
                rows[kind.decode()] = Row(checksum, body)

    _run_or_rebuild(select, SESSION_LOCK_TIMEOUT_SECONDS)
    return rows


def write_session_rows(folder: str, rows: dict[str, Row]) -> None:
    """Store one session's rows, by kind. Their bodies may be any bytes."""

    def write(database: sqlite3.Connection) -> None:
        database.execute("BEGIN IMMEDIATE")
        # Checked under the lock, as in `write_rows`.
        if has_log(folder):
            database.executemany(
                "INSERT OR REPLACE INTO readings VALUES (?, ?, ?, ?)",
                ((os.fsencode(folder), kind, *row) for kind, row in rows.items()),
            )
        database.execute("COMMIT")

    _run_or_rebuild(write, SESSION_LOCK_TIMEOUT_SECONDS)


def has_log(folder: str) -> bool:
    return os.path.lexists(f"{folder}/{LOG_NAME}")


def erase_catalog() -> None:
    """Leave no trace of the sessions that have been deleted. The others are read again when needed.

    Deleting rows would not be enough: their text can remain in free pages, in the journal of a writer that
    was killed, in the damaged part of a file, and in the cache files of earlier versions.
    """
    file = catalog_file()
    if not file.parent.is_dir():
        return
    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(_connect()).execute("BEGIN EXCLUSIVE")
        except _FAILURES as error:
            # After any other failure, nobody else can be writing to it either.
            if _code_of(error) == sqlite3.SQLITE_BUSY:
                raise HarnessError(f"another pairlab is using {file}; try again when it has ended") from None
        try:
            # The database goes last, since the lock on it is what keeps other writers out.
            for path in sorted(file.parent.iterdir(), key=lambda path: path == file):
                remove_tree(path)
                path.unlink(missing_ok=True)
        except OSError as error:
            raise HarnessError(
                f"{file.parent} cannot be emptied: {error.strerror}; delete it by hand, and try again"
            ) from None


def _run_or_rebuild(action: Callable[[sqlite3.Connection], None], timeout: float | None = None) -> None:
    """If the file is damaged, delete it and retry once. Any other failure is ignored."""
    for _ in range(2):
        try:
            with _connect(timeout) as database:
                database.executescript(_SETUP)
                action(database)
            return
        except _FAILURES as error:
            if not _is_damage(error):
                return
        with contextlib.suppress(OSError):
            Path(f"{catalog_file()}-journal").unlink(missing_ok=True)
            catalog_file().unlink(missing_ok=True)


def _is_damage(error: Exception) -> bool:
    if getattr(error, "sqlite_errorcode", 0) == sqlite3.SQLITE_READONLY:
        # One wrong byte in the header makes SQLite refuse every write.
        return os.access(catalog_file(), os.W_OK)
    return isinstance(error, UnicodeDecodeError) or _code_of(error) in _DAMAGE_CODES


@contextlib.contextmanager
def _connect(timeout: float | None = None) -> Iterator[sqlite3.Connection]:
    file = catalog_file()
    file.parent.mkdir(parents=True, exist_ok=True)
    timeout = timeout or LOCK_TIMEOUT_SECONDS
    with contextlib.closing(sqlite3.connect(file, timeout, isolation_level=None)) as database:
        database.text_factory = bytes
        yield database


def _code_of(error: Exception) -> int:
    """SQLite's primary result code, which is the low byte of the extended one. 0 for any other error."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF
