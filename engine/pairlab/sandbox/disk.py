"""Notices a full disk, which would otherwise pass for a seat's mistake or a failing test."""

from __future__ import annotations

import asyncio
import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

from pairlab.errors import HarnessError

NO_SPACE = re.compile("no space left on device|disk quota exceeded", re.IGNORECASE)
RESERVE = 16 * 1024**2
"""More than the largest file that a tool writes, and enough to record how the session stands."""
_PLAUSIBLE = 1024**3
"""A program that finds no space often deletes what it wrote. With more than this free, it is not believed."""
_LOOK_EVERY = 0.1


class DiskFull(HarnessError):
    """The disk is full, which does not mean that a sandbox is broken."""


def require_disk_space(folder: Path, output: str = "") -> None:
    """`output` is what was printed by whatever has just run there."""
    free = _free_bytes(folder)
    if free < RESERVE:
        raise _full(folder)
    if free < _PLAUSIBLE and NO_SPACE.search(output):
        raise DiskFull(
            f"a command said that the disk is full, and the one that holds {folder} has only"
            f" {free >> 20} MB free; free at least {_PLAUSIBLE >> 30} GB, as with: pairlab clean"
        )


@contextlib.contextmanager
def watch_disk_space(folder: Path) -> Iterator[None]:
    """Raises HarnessError when the block ends, if the disk was seen to be full at any time in it."""
    loop, was_full = asyncio.get_running_loop(), False
    timer: asyncio.TimerHandle

    def look() -> None:
        nonlocal was_full, timer
        was_full = was_full or _free_bytes(folder) < RESERVE
        timer = loop.call_later(_LOOK_EVERY, look)

    require_disk_space(folder)
    timer = loop.call_later(_LOOK_EVERY, look)
    try:
        yield
    finally:
        timer.cancel()
    if was_full:
        raise _full(folder)


def _free_bytes(folder: Path) -> int:
    try:
        found = os.statvfs(folder)
    except OSError:
        return _PLAUSIBLE
    # Some file systems give 0 for a total that they do not keep.
    if found.f_files and not found.f_favail:
        return 0
    return found.f_bavail * found.f_frsize if found.f_blocks else _PLAUSIBLE


def _full(folder: Path) -> DiskFull:
    return DiskFull(f"the disk that holds {folder} is full; make room, as with: pairlab clean")
