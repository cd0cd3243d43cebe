"""The reference solution for some of a task's features, as a tree."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from pairlab.errors import InputError
from pairlab.tasks.model import Task
from pairlab.textfile import read_bytes
from pairlab.vcs.merge import merge_trees
from pairlab.vcs.store import PatchRejected, Store

_PATCHES_AT_ONCE = 4


def apply_patch_file(store: Store, base: str, path: Path) -> str:
    """One of a task's own patches. If it does not apply, the task is at fault."""
    return _apply_file(functools.partial(store.apply, base), path)


def apply_patch_files(store: Store, base: str, paths: Iterable[Path]) -> list[str]:
    """Each of them alone on the base."""
    with store.applying(base) as apply, ThreadPoolExecutor(_PATCHES_AT_ONCE) as threads:
        return list(threads.map(functools.partial(_apply_file, apply), paths))


def _apply_file(apply: Callable[[bytes], str], path: Path) -> str:
    try:
        return apply(read_bytes(path))
    except PatchRejected as error:
        raise InputError(
            f"{path} does not apply to the base ({error}); make it again with git diff"
        ) from None


def solution_tree(task: Task, feature_ids: Sequence[int], store: Store, base: str) -> str:
    """Several features get the solution for the whole pool, or without one, their references merged."""
    combined = task.folder / "combined.patch"
    if len(feature_ids) > 1 and combined.is_file():
        return apply_patch_file(store, base, combined)
    references = apply_patch_files(
        store, base, (feature.reference_file for feature in task.choose(feature_ids))
    )
    merged = merge_trees(store, base, references)
    if merged.conflicts:
        raise InputError(f"these features' references conflict, and there is no {combined}; add one")
    return merged.tree
