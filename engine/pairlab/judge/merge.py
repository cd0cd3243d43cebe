"""The one merge of the seats' work, which the forecast and the judge share."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence

from pairlab.judge.file_roles import FileRoles
from pairlab.judge.rust.inline_tests import without_own_tests
from pairlab.judge.set_aside import JudgedWork, judged_work
from pairlab.record.rules import STRICT, Rules, rules_in
from pairlab.record.state import State
from pairlab.record.verdict import Clash, Merge
from pairlab.vcs.diffs import differences
from pairlab.vcs.merge import Merged, clashing_lines, merge_pairs, merge_trees
from pairlab.vcs.store import Store

_MOST_FILES_LOCATED = 50


@functools.lru_cache(maxsize=128)
def work_of(store: Store, base: str, tree: str, roles: FileRoles, rules: Rules = STRICT) -> JudgedWork:
    return judged_work(store, base, tree, roles, rules)


def judged_base(store: Store, state: State, roles: FileRoles, rules: Rules | None = None) -> str:
    """The merge base, without any changes to tests that the seats moved into it."""
    assert state.terms
    if state.base == state.terms.base:
        return state.base
    return work_of(store, state.terms.base, state.base, roles, rules or rules_in(state.terms)).tree


def merge_each(
    store: Store, base: str, teams: Sequence[Mapping[str, str]], roles: FileRoles, rules: Rules
) -> list[Merge]:
    """`merge_work` for each set of trees. Pairs are merged by one git process."""
    if any(len(trees) != 2 for trees in teams):
        return [merge_work(store, base, trees, roles, rules) for trees in teams]
    judged = ([work_of(store, base, tree, roles, rules).tree for tree in trees.values()] for trees in teams)
    merges = merge_pairs(store, base, [(ours, theirs) for ours, theirs in judged])
    return [
        merge_work(store, base, trees, roles, rules, merged)
        for trees, merged in zip(teams, merges, strict=True)
    ]


def merge_work(
    store: Store,
    base: str,
    trees: Mapping[str, str],
    roles: FileRoles,
    rules: Rules = STRICT,
    merged: Merged | None = None,
) -> Merge:
    """Merge each seat's tree, in seat order, without its changes to tests. git may have `merged` those."""
    works = {seat: work_of(store, base, tree, roles, rules) for seat, tree in trees.items()}
    judged = {seat: work.tree for seat, work in works.items()}
    set_aside = {seat: work.set_aside for seat, work in works.items() if work.set_aside}
    merged = merged or merge_trees(store, base, list(judged.values()))
    if rules.guards_runner and (in_rust := {path for path in merged.conflicts if path.endswith(".rs")}):
        # A clash of inline tests is no clash, as it would be none in a file of tests.
        bare = [without_own_tests(store, base, tree, in_rust) for tree in judged.values()]
        spared = in_rust.difference(merge_trees(store, base, bare).conflicts)
        for seat, tree in judged.items():
            judged[seat] = without_own_tests(store, base, tree, spared)
            if dropped := [found.change.path for found in differences(store, tree, judged[seat])]:
                set_aside[seat] = (*set_aside.get(seat, ()), *dropped)
        merged = merge_trees(store, base, list(judged.values()))
    if len(judged) == 1:
        return Merge(status="none", tree=merged.tree, set_aside=set_aside)
    if merged.conflicts:
        clashes = tuple(
            Clash(
                path=path,
                lines=clashing_lines(store, base, judged, path) if position < _MOST_FILES_LOCATED else {},
            )
            for position, path in enumerate(merged.conflicts)
        )
        return Merge(status="conflict", clashes=clashes, tree=merged.tree, set_aside=set_aside)
    is_identical = len(set(judged.values())) == 1 and merged.tree != base
    return Merge(status="identical" if is_identical else "clean", tree=merged.tree, set_aside=set_aside)
