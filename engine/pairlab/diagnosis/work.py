"""What each seat's work holds and where it clashes with another's, from trees or else from patches."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from pairlab.diagnosis.history import Edit, History
from pairlab.judge.set_aside import is_test_file
from pairlab.vcs.diffs import MAX_FILES_SHOWN, DiffLine, Hunk, differences, hunks, hunks_of
from pairlab.vcs.store import Store

_SHORTEST_DISTINCTIVE_LINE = 4


@dataclass(frozen=True)
class ChangedLines:
    """A run of changed lines. It replaces the old file's lines from `start` up to `end`."""

    start: int
    end: int
    new_start: int
    removed: tuple[str, ...]
    added: tuple[str, ...]

    def clashes_with(self, other: ChangedLines) -> bool:
        is_same = (self.start, self.end, self.added) == (other.start, other.end, other.added)
        return self.start <= other.end and other.start <= self.end and not is_same

    @property
    def new_end(self) -> int:
        return self.new_start + len(self.added)

    def touches(self, start: int, end: int) -> bool:
        """Whether it is at these lines of the new file, or next to them."""
        return self.new_start <= end and start <= self.new_end

    @property
    def marks(self) -> frozenset[str]:
        """Lines that identify this change in another diff."""
        return _marks(self.removed, self.added)


Work = dict[str, tuple[ChangedLines, ...]]
"""By path."""


@dataclass(frozen=True)
class Overlap:
    """The part of a seat's work on a file that does not merge with a partner's."""

    path: str
    seat: str
    partner: str
    changes: tuple[ChangedLines, ...]


def work_of(history: History, seat: str) -> Work | None:
    """The seat's current changes, or None if they are not known."""
    own = history.state.seats[seat]
    if history.store and (history.files == "steps" or own.tree != history.state.base or not own.patch):
        return work_between(history.store, history.state.base, own.tree)
    return None if own.patch is None else _work_in_patch(own.patch)


@functools.lru_cache(maxsize=256)
def work_between(store: Store, old: str, new: str) -> Work:
    found = differences(store, old, new)
    shown = {
        item.change.path: tuple(_changed_lines(hunks(store, item, 0))) for item in found[:MAX_FILES_SHOWN]
    }
    return {item.change.path: shown.get(item.change.path, ()) for item in found}


@functools.lru_cache(maxsize=4096)
def changes_between(store: Store, old: str, new: str, path: str) -> tuple[ChangedLines, ...]:
    found = (item for item in differences(store, old, new) if item.change.path == path)
    return tuple(change for item in found for change in _changed_lines(hunks(store, item, 0)))


def own_changes(history: History, edit: Edit, path: str) -> tuple[ChangedLines, ...]:
    """What an edit changed in a file, without what it merely took from a base that had moved."""
    if not (history.store and edit.trees):
        return ()
    made = changes_between(history.store, *edit.trees, path)
    if edit.base == history.first_base:
        return made
    beyond_base = changes_between(history.store, edit.base, edit.trees[1], path)
    return tuple(
        change
        for change in made
        if any(
            change.touches(other.new_start, other.new_end) and change.marks & other.marks
            for other in beyond_base
        )
    )


def paths_of(history: History, edit: Edit) -> tuple[str, ...]:
    if edit.base in ("", history.first_base):
        return edit.paths
    return tuple(path for path in edit.paths if own_changes(history, edit, path))


def overlaps(history: History) -> list[Overlap]:
    """Empty unless the work conflicts as it stands. Each clash is listed from both sides."""
    merge = history.verdict.merge
    if merge.status != "conflict":
        return []
    works = {seat: work for seat in history.state.seats if (work := work_of(history, seat))}
    found = []
    for (seat, own), (partner, other) in itertools.permutations(works.items(), 2):
        for path in own:
            if path in other and (path in merge.files if merge.files else not is_test_file(path)):
                clashing = [mine for mine in own[path] if any(map(mine.clashes_with, other[path]))]
                # git also refuses changes that are not lines, such as a binary file's.
                if clashing or (merge.files and len(works) == 2):
                    found.append(Overlap(path, seat, partner, tuple(clashing or own[path])))
    return found


def edits_behind(history: History, overlap: Overlap) -> list[Edit]:
    """The seat's edits whose lines are still in the clash."""
    return edits_making(history, overlap.seat, overlap.path, overlap.changes)


def edits_making(history: History, seat: str, path: str, changes: Sequence[ChangedLines]) -> list[Edit]:
    """The edits behind some changes in a seat's file as it is now, matched by position and by text."""
    edits = [edit for edit in history.edits if edit.seat == seat and path in edit.paths]
    if not (history.store and history.files == "steps"):
        return _calls_making(edits, changes, (work_of(history, seat) or {}).get(path, ()))
    found = []
    spans = [(change.new_start, change.new_end, change.marks) for change in changes]
    for edit in reversed(edits):
        assert edit.trees
        own = own_changes(history, edit, path) if edit.is_own else ()
        if any(
            made.touches(start, end) and made.marks & marks for made in own for start, end, marks in spans
        ):
            found.append(edit)
        every = changes_between(history.store, *edit.trees, path)
        spans = [(*_before(every, start, end), marks) for start, end, marks in spans]
    return found[::-1]


def _before(changes: Sequence[ChangedLines], start: int, end: int) -> tuple[int, int]:
    """Where some lines were before the changes, with all that a change among them replaced."""
    first, last = start, end
    for change in changes:
        if change.new_start <= start:
            first = (
                change.start
                if start < change.new_end or start == change.new_start
                else start + change.end - change.new_end
            )
        if change.new_start <= end:
            last = change.end + max(0, end - change.new_end)
    return first, last


def _calls_making(
    edits: Sequence[Edit], changes: Sequence[ChangedLines], work: Sequence[ChangedLines]
) -> list[Edit]:
    """A tool call has no line numbers, so only text that the seat changed nowhere else can place it."""
    marks = frozenset().union(*(change.marks for change in changes))
    unique = marks.difference(*(change.marks for change in work if change not in changes))
    alike = [edit for edit in edits if _marks_of_call(edit) & marks]
    return alike if len(alike) == 1 else [edit for edit in alike if _marks_of_call(edit) & unique]


def _marks_of_call(edit: Edit) -> frozenset[str]:
    args = edit.action.args if edit.action else {}
    old = str(args.get("old", args.get("old_string", ""))).splitlines()
    new = str(args.get("new", args.get("new_string", args.get("content", "")))).splitlines()
    return _marks(set(old) - set(new), set(new) - set(old))


def _marks(removed: Iterable[str], added: Iterable[str]) -> frozenset[str]:
    signed = [*(f"-{line.strip()}" for line in removed), *(f"+{line.strip()}" for line in added)]
    return frozenset([line for line in signed if len(line) > _SHORTEST_DISTINCTIVE_LINE] or signed)


def _work_in_patch(text: str) -> Work | None:
    from unidiff.errors import UnidiffParseError
    from unidiff.patch import PatchSet

    try:
        return {file.path: tuple(_changed_lines(hunks_of(file))) for file in PatchSet(text)}
    except (UnidiffParseError, ValueError, LookupError, UnboundLocalError):
        return None


def _changed_lines(found: Sequence[Hunk]) -> Iterator[ChangedLines]:
    for hunk in found:
        old, new = hunk.old_start + (not hunk.old_count), hunk.new_start + (not hunk.new_count)
        for is_context, run in itertools.groupby(hunk.lines, key=lambda line: line.sign == " "):
            lines: list[DiffLine] = list(run)
            removed = tuple(line.text for line in lines if line.sign != "+")
            added = tuple(line.text for line in lines if line.sign != "-")
            if not is_context:
                yield ChangedLines(old, old + len(removed), new, removed, added)
            old, new = old + len(removed), new + len(added)
