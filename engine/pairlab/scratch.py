"""Temporary folders that are removed even after a kill."""

from __future__ import annotations

import contextlib
import math
import os
import shutil
import stat
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from pairlab.config import cache_folder
from pairlab.errors import HarnessError
from pairlab.files import flock


def private_folder() -> Path:
    """A folder for this user alone, with a path short enough for sockets and the same in every terminal."""
    folder = Path("/tmp", f"pairlab-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.getuid() or found.st_mode & 0o077:
        raise HarnessError(f"{folder} is not private to you; remove it and try again")
    return folder


def make_writable(folder: Path) -> None:
    """A sandbox may have closed parts of it to their owner."""
    _run_on(folder, "chmod", "-R", "u+rwX")


def remove_tree(folder: Path) -> None:
    """Remove a folder, even one in which a sandbox left read-only parts, or more levels than Python walks."""
    with contextlib.suppress(RecursionError):
        shutil.rmtree(folder, ignore_errors=True)
    make_writable(folder)
    _run_on(folder, "rm", "-rf")


def _run_on(folder: Path, *command: str) -> None:
    if folder.is_dir() and not folder.is_symlink():
        subprocess.run([*command, folder.absolute()], stdin=subprocess.DEVNULL, capture_output=True)


def scratch_folder() -> contextlib.AbstractContextManager[Path]:
    """A new folder, removed on exit. Those that a killed process left are removed on entry."""
    return _held_folder(cache_folder() / "scratch")


def brief_folder() -> contextlib.AbstractContextManager[Path]:
    """The same for a few small files, away from the cache, which a reader may not be able to write."""
    return _held_folder(private_folder() / "brief")


@contextlib.contextmanager
def _held_folder(root: Path) -> Iterator[Path]:
    with _gate(root):
        for other in root.iterdir():
            if _is_abandoned(other):
                remove_tree(other)
        folder = Path(tempfile.mkdtemp(dir=root, prefix=f"{os.getpid()}-")).resolve()
        held = os.open(folder, os.O_RDONLY)
        flock(held, "exclusive")
    try:
        yield folder
    finally:
        remove_tree(folder)
        os.close(held)


@contextlib.contextmanager
def only_user() -> Iterator[list[Path] | None]:
    """The abandoned scratch folders, or None if one is in use. Nobody gets a new one meanwhile.

    Whatever relies on a cache holds a scratch folder, so without None the caches may be deleted.
    """
    with _gate(root := cache_folder() / "scratch"):
        folders = [path for path in root.iterdir() if path.is_dir()]
        yield folders if all(map(_is_abandoned, folders)) else None


@contextlib.contextmanager
def _gate(root: Path) -> Iterator[None]:
    """Without it, a folder that is made but not yet locked would look abandoned."""
    root.mkdir(parents=True, exist_ok=True)
    with _opened(root) as gate:
        flock(gate, "exclusive", timeout=math.inf)
        try:
            yield
        finally:
            flock(gate, "unlock")


def _is_abandoned(folder: Path) -> bool:
    with contextlib.suppress(OSError), _opened(folder) as descriptor:
        return flock(descriptor, "exclusive")
    return False


@contextlib.contextmanager
def _opened(folder: Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
