"""Merges trees with git, and then each file that git left in conflict."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence

from pairlab.automerge.edits import CannotMerge, changed_one
from pairlab.vcs.diffs import differences
from pairlab.vcs.merge import merge_trees
from pairlab.vcs.store import Entry, Store

MOST_FILES = 100
_MOST_FILES_FORESEEN = 10


class TooManyFiles(CannotMerge):
    pass


def auto_merge(store: Store, base: str, trees: Sequence[str], most_files: int = MOST_FILES) -> str:
    """The merged tree. A file that git can merge is left as git made it."""
    tree = base
    for theirs in trees:
        merged = merge_trees(store, base, [tree, theirs])
        if len(merged.conflicts) > most_files:
            raise TooManyFiles(f"more than {most_files} files conflict")
        mended = {}
        for path in merged.conflicts:
            changes = [
                one
                for side in (tree, theirs)
                for one in differences(store, base, side)
                if one.change.path == path
            ]
            if len(changes) != 2 or not (changes[0].new and changes[1].new):
                raise CannotMerge(f"one side removes or moves {path}")
            entry = _merge_entry(store, path, changes[0].old, changes[0].new, changes[1].new)
            if isinstance(entry, str):
                raise CannotMerge(entry)
            mended[path] = entry
        tree = store.with_entries(merged.tree, mended)
    return tree


def auto_mends(store: Store, tree: str, steps: Iterable[tuple[str, str]]) -> bool | None:
    """For a forecast: whether each step's side, with its own base, merges into the tree. None is unknown."""
    try:
        for base, side in steps:
            tree = auto_merge(store, base, [tree, side], _MOST_FILES_FORESEEN)
    except TooManyFiles:
        return None
    except CannotMerge:
        return False
    except Exception:
        # Every session has this forecast, and none may fail for it.
        return None
    return True


@functools.lru_cache(maxsize=256)
def _merge_entry(store: Store, path: str, base: Entry | None, ours: Entry, theirs: Entry) -> Entry | str:
    """Or why it cannot be merged. It is cached, so that a forecast after an edit elsewhere costs little."""
    # Every session loads this module, and the parsers only once it has a conflict.
    from pairlab.automerge.files import merge_file

    mode = changed_one(base.mode if base else "100644", ours.mode, theirs.mode)
    if not (mode and all(entry.is_plain_file for entry in (base, ours, theirs) if entry)):
        return f"{path} is not a plain file"
    contents = [store.blob(entry.object) if entry else b"" for entry in (base, ours, theirs)]
    try:
        return Entry(mode, store.add_blob(merge_file(path, *contents)))
    except CannotMerge as error:
        return str(error)
