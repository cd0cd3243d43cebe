"""Merges each worktree in turn into the trunk, as git would if all that they hold were committed now."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from pairlab.automerge import auto_mends
from pairlab.record.settings import TRUNK
from pairlab.record.verdict import Clash, Merge, MergeStatus
from pairlab.vcs.diffs import differences
from pairlab.vcs.merge import Span, clashing_lines, merge_trees
from pairlab.vcs.tree_editor import EMPTY_TREE
from pairlab.worktrees.repository import CommitGraph

_MOST_FILES_LOCATED = 50


@dataclass(frozen=True)
class Side:
    """A commit that does not exist yet."""

    name: str
    tree: str
    parents: tuple[str, ...]
    unresolved: Mapping[str, tuple[Span, ...]] = field(default_factory=dict)


def base_of(history: CommitGraph, ours: tuple[str, ...], theirs: tuple[str, ...]) -> str:
    """The tree from which two commits with these parents would be merged. Like git, it merges several."""
    bases = history.bases(ours, theirs)
    tree = history.tree_of(bases[0]) if bases else EMPTY_TREE
    for count, other in enumerate(bases[1:], start=1):
        earlier = base_of(history, bases[:count], (other,))
        tree = merge_trees(history.store, earlier, [tree, history.tree_of(other)]).tree
    return tree


def forecast(history: CommitGraph, trunk: Side, sides: Sequence[Side]) -> Merge:
    tree, conflicts = trunk.tree, {path for side in sides for path in side.unresolved}
    for base, side in _steps(history, trunk, sides):
        merged = merge_trees(history.store, base, [tree, side.tree])
        tree = merged.tree
        conflicts.update(merged.conflicts)
    if conflicts:
        paths = sorted(conflicts)
        lines = _locate(history, trunk, sides, set(paths[:_MOST_FILES_LOCATED]))
        clashes = tuple(Clash(path=path, lines=lines.get(path, {})) for path in paths)
        return Merge(status="conflict", clashes=clashes, tree=tree)
    status: MergeStatus = "clean"
    if len(sides) < 2 and all(side.tree == tree for side in sides):
        status = "none"
    elif len(sides) > 1 and len({side.tree for side in sides}) == 1 and tree != trunk.tree:
        status = "identical"
    return Merge(status=status, tree=tree)


def is_mendable(history: CommitGraph, trunk: Side, sides: Sequence[Side]) -> bool | None:
    """After `forecast`, it asks the history only what that has cached, so it may run beside the next."""
    steps = ((base, side.tree) for base, side in _steps(history, trunk, sides))
    return not any(side.unresolved for side in sides) and auto_mends(history.store, trunk.tree, steps)


def _steps(history: CommitGraph, trunk: Side, sides: Sequence[Side]) -> Iterator[tuple[str, Side]]:
    """Commits that a side shares with an earlier one, as in a stack of branches, are in its base."""
    merged = trunk.parents
    for side in sides:
        yield base_of(history, merged, side.parents), side
        merged = tuple(dict.fromkeys((*merged, *side.parents)))


def _locate(
    history: CommitGraph, trunk: Side, sides: Sequence[Side], paths: set[str]
) -> dict[str, dict[str, tuple[Span, ...]]]:
    """By path and by side, the lines that clash with the trunk, or with another side's own work."""
    store = history.store
    found: dict[str, dict[str, set[Span]]] = {path: {} for path in paths}
    touched = {TRUNK: paths}
    for side in sides:
        own = differences(store, base_of(history, trunk.parents, side.parents), side.tree)
        touched[side.name] = paths.intersection(one.change.path for one in own)
        for path in paths.intersection(side.unresolved):
            found[path][side.name] = set(side.unresolved[path])
    for one, other in itertools.combinations((trunk, *sides), 2):
        if shared := touched[one.name] & touched[other.name]:
            base = base_of(history, one.parents, other.parents)
            for path in shared.intersection(merge_trees(store, base, [one.tree, other.tree]).conflicts):
                trees = {one.name: one.tree, other.name: other.tree}
                for name, spans in clashing_lines(store, base, trees, path).items():
                    found[path].setdefault(name, set()).update(spans)
    return {
        path: {side.name: tuple(sorted(own[side.name])) for side in (*sides, trunk) if side.name in own}
        for path, own in found.items()
    }
