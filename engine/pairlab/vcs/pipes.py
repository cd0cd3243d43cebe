"""Removes named pipes that stand where git expects a file, since git would block on them for ever."""

from __future__ import annotations

import contextlib
import os
import stat
import threading
from collections.abc import Iterator
from pathlib import Path

PATIENCE = 1.0
_READ_BY_GIT = (".gitignore", ".gitattributes", "HEAD", "commondir")


@contextlib.contextmanager
def remove_blocking_pipes(workspace: Path) -> Iterator[list[str]]:
    """Yields the paths of the pipes that it removed. It walks the folder only if the block is slow."""
    removed: list[str] = []
    is_over = threading.Event()

    def watch() -> None:
        seconds = PATIENCE
        while not is_over.wait(seconds):
            _clear(workspace, removed, is_over)
            seconds *= 2

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield removed
    finally:
        is_over.set()
        watcher.join()


def _clear(workspace: Path, removed: list[str], is_over: threading.Event) -> None:
    folders = [str(workspace)]
    while folders and not is_over.is_set():
        folder = folders.pop()
        with contextlib.suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    folders.append(entry.path)
                elif entry.name in _READ_BY_GIT and _remove_if_pipe(folder, entry.name):
                    removed.append(os.path.relpath(entry.path, workspace))


def _remove_if_pipe(folder: str, name: str) -> bool:
    with contextlib.suppress(OSError), contextlib.ExitStack() as opened:
        parent = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        opened.callback(os.close, parent)
        # A folder that was swapped for a link since the walk passed it may lie outside the workspace.
        if os.path.realpath(folder) != folder or not os.path.samestat(os.fstat(parent), os.lstat(folder)):
            return False
        if stat.S_ISFIFO(os.lstat(name, dir_fd=parent).st_mode):
            # A writer that comes and goes lets git's `open` return, with nothing to read.
            with contextlib.suppress(OSError):
                opened.callback(
                    os.close, os.open(name, os.O_RDWR | os.O_NONBLOCK | os.O_NOFOLLOW, dir_fd=parent)
                )
            os.unlink(name, dir_fd=parent)
            return True
    return False
