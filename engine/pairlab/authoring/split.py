"""Moves changes onto one base, splits each into a solution and tests, and combines the solutions."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from pairlab.judge.file_roles import FileRoles
from pairlab.judge.set_aside import judged_work, with_settings_of
from pairlab.vcs.diffs import differences
from pairlab.vcs.merge import merge_trees
from pairlab.vcs.store import Store

_PROSE = re.compile(r"(?i).*\.(md|rst|adoc)|(.*/)?(changes|changelog|history|news|authors|readme)(\.txt)?")


@dataclass(frozen=True)
class Rebased:
    tree: str
    conflicts: tuple[str, ...]
    left_out: tuple[str, ...]
    """Documents that conflicted, and so are as on the base. Nearly every changelog does."""


@dataclass(frozen=True)
class Split:
    """Two trees: the base with the solution, and the base with the tests."""

    solution: str
    tests: str


def rebase(store: Store, start: str, end: str, base: str) -> Rebased:
    merged = merge_trees(store, start, [base, end])
    prose = tuple(filter(_PROSE.fullmatch, merged.conflicts))
    conflicts = tuple(path for path in merged.conflicts if path not in prose)
    return Rebased(_with_files_of(store, merged.tree, base, prose), conflicts, prose)


def split(store: Store, base: str, tree: str, roles: FileRoles) -> Split:
    """The tests are whatever the judge would set aside from a seat's work."""
    work = judged_work(store, base, tree, roles)
    tests = {
        path: with_settings_of(store, path, found.old, found.new) if path in work.partly else found.new
        for found in differences(store, base, tree)
        if (path := found.change.path) in work.set_aside
    }
    return Split(work.tree, store.with_entries(base, tests))


def combinations(
    store: Store, base: str, solutions: Sequence[str], later: str | None, roles: FileRoles
) -> list[str]:
    """Trees that may solve every feature, those with the least else in them first.

    `later` is a tree from the history that has all of the changes, and perhaps others.
    """
    merged = merge_trees(store, base, solutions)
    tree = merged.tree
    if prose := list(filter(_PROSE.fullmatch, merged.conflicts)):
        tree = _with_files_of(store, tree, merge_trees(store, base, solutions, "union").tree, prose)
    found = [tree] if len(prose) == len(merged.conflicts) else []
    if later:
        touched = {
            change.change.path for solution in solutions for change in differences(store, base, solution)
        }
        found += [
            _with_files_of(store, base, later, touched),
            judged_work(store, base, later, roles).tree,
        ]
    return list(dict.fromkeys(found))


def _with_files_of(store: Store, tree: str, source: str, paths: Collection[str]) -> str:
    entries = store.entries(source) if paths else {}
    return store.with_entries(tree, {path: entries.get(path) for path in paths})
