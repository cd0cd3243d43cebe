"""Finds a session from what a user calls it."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from pairlab.config import sessions_folder
from pairlab.errors import InputError
from pairlab.files import typed_path
from pairlab.record.log import LOG_NAME, is_session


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
