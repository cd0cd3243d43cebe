"""Which definitions a change added, removed, edited or gave another signature."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from pairlab.symbols.outline import Definition, Outline
from pairlab.symbols.parse import language_of, outline_of
from pairlab.vcs.diffs import Difference, differences, hunks
from pairlab.vcs.store import Store

MOST_FILES = 200
"""In a larger change, such as a vendored library, only this many files are read, existing ones first."""

Status = Literal["added", "removed", "edited", "re-signed"]


@dataclass(frozen=True)
class SymbolChange:
    path: str
    name: str
    status: Status
    old: Definition | None
    new: Definition | None


@dataclass(frozen=True)
class ChangedFile:
    difference: Difference
    old: Outline
    new: Outline

    @property
    def path(self) -> str:
        return self.difference.change.path

    @property
    def is_readable(self) -> bool:
        """Whether what it lacks is truly absent, before and after."""
        return (self.old.is_whole or not self.difference.old) and (
            self.new.is_whole or not self.difference.new
        )


def changed_files(store: Store, old: str, new: str) -> list[ChangedFile]:
    sources = [found for found in differences(store, old, new) if language_of(found.change.path)]
    return [
        ChangedFile(found, *(outline_of(store, found.change.path, entry) for entry in (found.old, found.new)))
        for found in sorted(sources, key=lambda found: found.old is None)[:MOST_FILES]
    ]


def unreadable_files(store: Store, old: str, new: str) -> frozenset[str]:
    """The changed source files about which nothing is reported, since they do not parse or are too large."""
    return frozenset(file.path for file in changed_files(store, old, new) if not file.is_readable)


@functools.lru_cache(maxsize=64)
def changed_definitions(store: Store, old: str, new: str) -> tuple[SymbolChange, ...]:
    """A class is not edited by an edit to its methods, and nothing is by comments or spacing."""
    files = [file for file in changed_files(store, old, new) if file.is_readable]
    return tuple(change for file in files for change in _compare(file))


def new_lines(store: Store, file: ChangedFile) -> frozenset[int]:
    """The lines of the new file that the change wrote."""
    return frozenset(
        number
        for hunk in hunks(store, file.difference, 0)
        for number in range(hunk.new_start, hunk.new_start + hunk.new_count)
    )


def _compare(file: ChangedFile) -> Iterator[SymbolChange]:
    before, after = _by_name(file.old), _by_name(file.new)
    for name in before | after:
        olds, news = before.get(name, []), after.get(name, [])
        status: Status
        if not olds or not news:
            status = "added" if news else "removed"
        elif [found.signature for found in olds] != [found.signature for found in news]:
            status = "re-signed"
        elif [found.digest for found in olds] != [found.digest for found in news]:
            status = "edited"
        else:
            continue
        yield SymbolChange(file.path, name, status, _differing(olds, news), _differing(news, olds))


def _differing(these: list[Definition], those: list[Definition]) -> Definition | None:
    """Of overloads, or a getter and its setter, the one that changed."""
    digests = {found.digest for found in those}
    return next((found for found in these if found.digest not in digests), these[-1] if these else None)


def _by_name(found: Outline) -> dict[str, list[Definition]]:
    grouped: dict[str, list[Definition]] = {}
    for definition in found.definitions:
        grouped.setdefault(definition.name, []).append(definition)
    return grouped
