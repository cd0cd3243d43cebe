"""Finds sessions: one by its name, or all those under a folder, each with a stamp that shows a change."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from pairlab.config import sessions_folder
from pairlab.errors import InputError
from pairlab.files import typed_path
from pairlab.record.log import LOG_NAME, STORE_NAME, is_session


class Stamp(NamedTuple):
    """Changes whenever a session's log or a file beside it does, such as its later verdicts."""

    log_modified_ns: int
    files: str
    """Each file's name, device, inode, size and modification time."""


def find_session(name: str, *, prefer: Callable[[Path], bool] = lambda _: True) -> Path:
    """`name` is a folder, an id or a unique start of one, or `last`: the latest that is preferred, if any."""
    path = typed_path(name)
    if name and is_session(path):
        return path.resolve()
    if path.name == LOG_NAME and path.is_file():
        return path.parent.resolve()
    if name.lower() == "last":
        if not (saved := latest_first()):
            raise InputError(f"there is no session in {sessions_folder()} yet; make one with: pairlab demo")
        return next(filter(prefer, saved), saved[0]).resolve()
    matches = sorted(folder for folder in _saved() if name and folder.name.startswith(name.lower()))
    if len(matches) > 1:
        raise InputError(
            f"{name} starts several ids ({', '.join(folder.name for folder in matches[:5])}); give more of it"
        )
    if matches:
        return matches[0].resolve()
    if name and path.is_dir():
        raise InputError(f"{path} is not a session, since it has no {LOG_NAME}; name a session's own folder")
    raise InputError(f"there is no session {name!r}; give its id, `last`, or (for an import) its folder")


def latest_first() -> list[Path]:
    return sorted(_saved(), key=lambda folder: (folder / LOG_NAME).stat().st_mtime_ns, reverse=True)


def _saved() -> list[Path]:
    library = sessions_folder()
    return [folder for folder in library.iterdir() if is_session(folder)] if library.is_dir() else []


def sessions_under(root: Path) -> dict[str, Stamp | str]:
    """Each session's stamp, or why it cannot be read, sorted by folder. `root` is a real path.

    Hidden folders are left out, since that is where an import or an experiment builds a session.
    """
    top = str(root)
    sessions = {
        folder: found
        for folder, found in walk(root)
        if found is not None and not (folder.startswith(top) and "/." in folder[len(top) :])
    }
    return dict(sorted(sessions.items()))


def walk(root: Path) -> Iterator[tuple[str, Stamp | str | None]]:
    """Every folder, once, with its stamp, or why it cannot be read, or None if it is not a session."""
    is_own_library = str(root) == os.path.realpath(sessions_folder())
    waiting = [str(root)]
    visited: set[str] = set()
    while waiting:
        if (folder := waiting.pop()) in visited:
            continue
        visited.add(folder)
        try:
            entries = _entries(folder)
            stamp = _stamp(entries) if LOG_NAME in entries else None
        except FileNotFoundError:
            continue
        except OSError as error:
            yield folder, f"the folder cannot be read: {error.strerror}"
            continue
        if is_own_library and entries.keys() == {STORE_NAME}:
            yield folder, f"its {LOG_NAME} is missing"
            continue
        yield folder, stamp
        for name, entry in entries.items():
            if name == ".git" or (stamp and name == STORE_NAME):
                continue
            if entry.is_dir(follow_symlinks=False):
                waiting.append(entry.path)
            elif entry.is_symlink() and os.path.lexists(f"{entry.path}/{LOG_NAME}"):
                # Following any other link could lead the search across the whole disk.
                waiting.append(os.path.realpath(entry.path))


def stamp_of(folder: str) -> Stamp:
    """Raises OSError if the folder or its log is missing or cannot be read."""
    os.lstat(f"{folder}/{LOG_NAME}")
    return _stamp(_entries(folder))


def _entries(folder: str) -> dict[str, os.DirEntry[str]]:
    with os.scandir(folder) as entries:
        return {entry.name: entry for entry in entries}


def _stamp(entries: Mapping[str, os.DirEntry[str]]) -> Stamp:
    files, log_modified_ns = [], 0
    for name in sorted(entries):
        if entries[name].is_dir(follow_symlinks=False):
            continue
        # A writer's temporary file may be gone by now.
        with contextlib.suppress(FileNotFoundError):
            stat = entries[name].stat(follow_symlinks=False)
            files.append(f"{name} {stat.st_dev} {stat.st_ino} {stat.st_size} {stat.st_mtime_ns}")
            if name == LOG_NAME:
                log_modified_ns = stat.st_mtime_ns
    return Stamp(log_modified_ns, "/".join(files))
