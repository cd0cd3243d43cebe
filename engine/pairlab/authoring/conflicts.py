"""Whether each pair of a task's reference solutions merges. It needs no sandbox and runs no test."""

from __future__ import annotations

import contextlib
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Literal

from pydantic import TypeAdapter

from pairlab.config import cache_folder
from pairlab.data import Data
from pairlab.files import read_bytes, write_cache
from pairlab.scratch import scratch_folder
from pairlab.tasks.model import Task, Upstream
from pairlab.tasks.trees import add_base, add_local_base, apply_patch_files
from pairlab.vcs.git import git_version
from pairlab.vcs.merge import merge_pairs
from pairlab.vcs.store import Store

_CACHE_VERSION = 1


class PairMerge(Data):
    features: tuple[int, int]
    status: Literal["clean", "conflict", "identical"]
    files: tuple[str, ...] = ()


_MERGES = TypeAdapter(list[PairMerge])


def reference_merges(task: Task, tell: Callable[[str], None]) -> list[PairMerge]:
    """Every pair, in order. The repository is fetched if it is not at hand."""
    return _merges(task, lambda store: add_base(task, store, tell)) or []


def local_reference_merges(task: Task) -> list[PairMerge] | None:
    """The same, or None where that would take the network."""
    return _merges(
        task, lambda store: add_local_base(task.repo, store) if isinstance(task.repo, Upstream) else None
    )


def _merges(task: Task, add_upstream: Callable[[Store], str | None]) -> list[PairMerge] | None:
    with scratch_folder() as scratch:
        store = Store.create(scratch / "objects")
        origin = task.repo.commit if isinstance(task.repo, Upstream) else store.add_folder(task.repo)
        cache = _cache_file(task, origin)
        with contextlib.suppress(OSError, ValueError):
            return _MERGES.validate_json(cache.read_bytes())
        base = add_upstream(store) if isinstance(task.repo, Upstream) else origin
        if base is None:
            return None
        merges = _merge_references(task, store, base)
    write_cache(cache, _MERGES.dump_json(merges))
    return merges


def _merge_references(task: Task, store: Store, base: str) -> list[PairMerge]:
    references = apply_patch_files(
        store, base, (feature.reference_file for feature in task.features.values())
    )
    trees = dict(zip(task.features, references, strict=True))
    merges = merge_pairs(store, base, [(trees[first], trees[second]) for first, second in task.pairs])
    return [
        PairMerge(features=(first, second), status="identical")
        if trees[first] == trees[second] != base
        else _outcome((first, second), merged.conflicts)
        for (first, second), merged in zip(task.pairs, merges, strict=True)
    ]


def _outcome(features: tuple[int, int], files: tuple[str, ...]) -> PairMerge:
    return PairMerge(features=features, status="conflict" if files else "clean", files=files)


def _cache_file(task: Task, origin: str) -> Path:
    patches = [
        (feature.id, hashlib.sha256(read_bytes(feature.reference_file)).hexdigest())
        for feature in task.features.values()
    ]
    key = hashlib.sha256(repr((_CACHE_VERSION, git_version(), origin, patches)).encode()).hexdigest()
    return cache_folder() / "conflicts" / f"{key[:32]}.json"
