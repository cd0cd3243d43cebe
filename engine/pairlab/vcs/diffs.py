"""What differs between two trees: files, counts and hunks."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple

from pairlab.data import Data
from pairlab.vcs.git import split_paths
from pairlab.vcs.objects import NO_OBJECT, SUBMODULE_MODE, Entry
from pairlab.vcs.store import Store

if TYPE_CHECKING:
    from unidiff.patch import PatchedFile

MAX_FILES_SHOWN = 200
MAX_BYTES_SHOWN = 2 * 1024 * 1024
MAX_LINES_SHOWN = 50_000
_HUNK_HEADER = re.compile(r"\n@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@ ?([^\n]*)")

ChangeStatus = Literal["added", "modified", "deleted"]


class FileChange(Data):
    path: str
    status: ChangeStatus
    added: int = 0
    removed: int = 0
    binary: bool = False


class DiffLine(NamedTuple):
    """Not a model, since a screen waits for thousands of them after each edit."""

    sign: Literal[" ", "+", "-"]
    text: str
    old: int | None = None
    new: int | None = None


class Hunk(Data):
    """Lines count from 1. A side with no lines starts at the line before it, as in git."""

    old_start: int
    old_count: int
    new_start: int
    new_count: int
    section: str = ""
    lines: tuple[DiffLine, ...]


class FileDiff(FileChange):
    """A file has no hunks if it is binary, too large to show, or changed in mode alone."""

    hunks: tuple[Hunk, ...] = ()


@dataclass(frozen=True)
class Difference:
    change: FileChange
    old: Entry | None
    new: Entry | None


@functools.lru_cache(maxsize=64)
def differences(store: Store, old: str, new: str) -> tuple[Difference, ...]:
    if old == new:
        return ()
    fields = split_paths(store.changes(old, new))
    count = len(fields) // 3
    found = []
    for position, counts in enumerate(fields[2 * count :]):
        old_mode, new_mode, old_name, new_name, _ = fields[2 * position][1:].split()
        before = None if old_name == NO_OBJECT else Entry(old_mode, old_name)
        after = None if new_name == NO_OBJECT else Entry(new_mode, new_name)
        added, removed, path = counts.split("\t", 2)
        binary = added == "-"
        change = FileChange(
            path=path,
            status="modified" if before and after else "added" if after else "deleted",
            added=0 if binary else int(added),
            removed=0 if binary else int(removed),
            binary=binary,
        )
        found.append(Difference(change, before, after))
    return tuple(found)


def diff(store: Store, old: str, new: str, path: str | None = None) -> tuple[FileDiff, ...]:
    """The changed files with their hunks, or just the one at `path`."""
    wanted = [found for found in differences(store, old, new) if path in (None, found.change.path)]
    return tuple(
        FileDiff(**dict(found.change), hunks=hunks(store, found) if position < MAX_FILES_SHOWN else ())
        for position, found in enumerate(wanted)
    )


def patch(store: Store, old: str, new: str) -> bytes:
    """A patch that `git apply` turns from one tree into the other, byte for byte."""
    return store.git("diff-tree", "-r", "-p", "--binary", "--full-index", old, new).stdout


@functools.lru_cache(maxsize=256)
def hunks(store: Store, difference: Difference, context: int = 3) -> tuple[Hunk, ...]:
    old, new = difference.old, difference.new
    if difference.change.binary or any(entry and entry.mode == SUBMODULE_MODE for entry in (old, new)):
        return ()
    if old and new:
        output = store.compare_blobs(old.object, new.object, context)
        return _parse(output) if _can_be_shown(output) else ()
    only = old or new
    content = store.blob(only.object) if only else b""
    return _whole_file(content, is_new=new is not None) if content and _can_be_shown(content) else ()


def first_changed_line(store: Store, difference: Difference) -> int:
    found = hunks(store, difference, 0) if difference.old and difference.new else ()
    return max(1, found[0].new_start) if found else 1


def _can_be_shown(text: bytes) -> bool:
    return len(text) <= MAX_BYTES_SHOWN and text.count(b"\n") <= MAX_LINES_SHOWN


def _parse(output: bytes) -> tuple[Hunk, ...]:
    """git's own diff of one file. unidiff, which reads everyone else's patches, is too slow for a screen."""
    _, *pieces = _HUNK_HEADER.split("\n".join(_lines(output)))
    return tuple(
        Hunk.model_construct(
            old_start=int(old),
            old_count=int(old_count or 1),
            new_start=int(new),
            new_count=int(new_count or 1),
            section=section,
            lines=tuple(numbered_lines(int(old), int(new), body[1:])),
        )
        for old, old_count, new, new_count, section, body in zip(*[iter(pieces)] * 6, strict=True)
    )


def numbered_lines(old: int, new: int, body: str) -> Iterator[DiffLine]:
    """The lines of a hunk that starts at these line numbers."""
    for line in body.split("\n"):
        if line.startswith("+"):
            yield DiffLine("+", line[1:], None, new)
            new += 1
        elif line.startswith("-"):
            yield DiffLine("-", line[1:], old, None)
            old += 1
        elif not line.startswith("\\"):
            yield DiffLine(" ", line.removeprefix(" "), old, new)
            old, new = old + 1, new + 1


def hunks_of(file: PatchedFile) -> tuple[Hunk, ...]:
    return tuple(
        Hunk(
            old_start=hunk.source_start,
            old_count=hunk.source_length,
            new_start=hunk.target_start,
            new_count=hunk.target_length,
            section=hunk.section_header,
            lines=tuple(
                DiffLine(
                    sign="+" if line.is_added else "-" if line.is_removed else " ",
                    text=line.value.removesuffix("\n"),
                    old=line.source_line_no,
                    new=line.target_line_no,
                )
                for line in hunk
                if line.is_added or line.is_removed or line.is_context
            ),
        )
        for hunk in file
    )


def _whole_file(content: bytes, *, is_new: bool) -> tuple[Hunk, ...]:
    numbered = list(enumerate(_lines(content), start=1))
    if is_new:
        added = tuple(DiffLine(sign="+", text=text, new=number) for number, text in numbered)
        return (Hunk(old_start=0, old_count=0, new_start=1, new_count=len(added), lines=added),)
    removed = tuple(DiffLine(sign="-", text=text, old=number) for number, text in numbered)
    return (Hunk(old_start=1, old_count=len(removed), new_start=0, new_count=0, lines=removed),)


def _lines(content: bytes) -> list[str]:
    text = content.decode(errors="replace").removesuffix("\n")
    return [line.removesuffix("\r") for line in text.split("\n")]
