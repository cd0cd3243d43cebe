"""Chooses the groups of features that an experiment runs, and their order."""

from __future__ import annotations

import hashlib
import itertools
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from pairlab.errors import InputError
from pairlab.experiments.file import ExperimentFile, TaskEntry
from pairlab.files import typed_path
from pairlab.tasks.cooperbench.dataset import require_dataset
from pairlab.tasks.cooperbench.load import PREFIX
from pairlab.tasks.cooperbench.subsets import select_pairs
from pairlab.tasks.find import builtin_names, find_task
from pairlab.tasks.model import Task

Features = tuple[int, ...]


def seeded_number(*parts: object) -> int:
    """A hash of its parts, so that adding to an experiment does not change its other random choices."""
    return int.from_bytes(hashlib.sha256(json.dumps(parts).encode()).digest()[:8])


def session_seed(*parts: object) -> int:
    return seeded_number(*parts) % 2**31


@dataclass
class TaskSelection:
    """What was chosen of one task."""

    task: Task
    free: list[Features] = field(default_factory=list)
    """Any features of one of these may go together."""
    exact: set[Features] = field(default_factory=set)

    def groups(self, size: int, only: Features = ()) -> set[Features]:
        if only:
            return {only} if set(only) <= self.task.features.keys() else set()
        combined = {group for features in self.free for group in itertools.combinations(features, size)}
        return combined | {group for group in self.exact if len(group) == size}


def select_tasks(file: ExperimentFile, folder: Path) -> list[TaskSelection]:
    pools: dict[str, TaskSelection] = {}

    def pool_of(task: Task) -> TaskSelection:
        pool = pools.setdefault(task.name.lower().replace("/", "-"), TaskSelection(task))
        if pool.task.folder != task.folder:
            raise InputError(f"{task.folder} and {pool.task.folder} are both named {task.name}; rename one")
        return pool

    for entry in file.tasks:
        for task in _tasks_named(entry.task, folder):
            _add_entry(pool_of(task), entry)
    for subset in file.subsets:
        is_file = "/" in subset or subset.endswith(".json")
        for selection in select_pairs(str(folder / typed_path(subset)) if is_file else subset):
            pool_of(selection.task).exact.update(selection.pairs)
    return list(pools.values())


def choose_groups(
    pools: list[TaskSelection], size: int, seed: int, sample: int | None, only: Features = ()
) -> list[tuple[Task, Features]]:
    """In their seeded order. A larger sample begins with the smaller one."""
    groups = [(pool.task, features) for pool in pools for features in pool.groups(size, only)]
    return sorted(groups, key=lambda group: seeded_number(seed, group[0].name, group[1]))[:sample]


def _tasks_named(name: str, folder: Path) -> Iterator[Task]:
    start = f"{name.lower().rstrip('/')}/"
    if name.lower() in builtin_names():
        yield find_task(name)
    elif start.startswith(PREFIX) and not ((folder / name).exists() and start != PREFIX):
        dataset = require_dataset()
        under = [known for known in dataset.task_folders() if known.lower().startswith(start)]
        yield from map(dataset.load, under or [name])
    else:
        path = folder / typed_path(name)
        # For a word that is no folder here, find_task knows the nearest name.
        yield find_task(str(path) if path.exists() or "/" in name or Path(name).exists() else name)


def _add_entry(pool: TaskSelection, entry: TaskEntry) -> None:
    task = pool.task
    for features in (entry.features or (), *(entry.groups or ())):
        if unknown := [feature for feature in features if feature not in task.features]:
            known = ", ".join(map(str, task.features))
            raise InputError(f"{task.name} has no feature {unknown[0]}; choose from {known}")
        task.choose(features)
    if entry.features is not None or entry.groups is None:
        pool.free.append(tuple(sorted(task.features if entry.features is None else entry.features)))
    pool.exact.update(tuple(sorted(group)) for group in entry.groups or ())
