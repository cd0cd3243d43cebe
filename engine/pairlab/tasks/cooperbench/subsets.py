"""CooperBench's subset files, which select pairs of features."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path

from pydantic import ConfigDict

from pairlab.data import UserInput, validate
from pairlab.errors import InputError, suggest
from pairlab.files import read_text, typed_path
from pairlab.tasks.cooperbench.dataset import Dataset, require_dataset
from pairlab.tasks.cooperbench.load import PREFIX
from pairlab.tasks.model import Task


class _Entry(UserInput):
    model_config = ConfigDict(extra="ignore")

    repo: str
    task_id: int
    pairs: tuple[tuple[int, int], ...] | None = None


class _Subset(UserInput):
    # Subsets carry notes of their own: a description, counts, how they were drawn.
    model_config = ConfigDict(extra="ignore")

    tasks: tuple[_Entry, ...]


@dataclass(frozen=True)
class SubsetEntry:
    task: Task
    pairs: tuple[tuple[int, int], ...]


def select_pairs(subset: str, dataset: Dataset | None = None) -> list[SubsetEntry]:
    """The pairs of a subset, by its name or its file, in the file's order. Each is given once."""
    dataset = dataset or require_dataset()
    path = _subset_file(subset, dataset)
    try:
        fields = json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}") from None
    selected: dict[str, SubsetEntry] = {}
    for entry in validate(_Subset, fields, str(path)).tasks:
        try:
            task = dataset.load(f"{PREFIX}{entry.repo.removesuffix('_task')}/{entry.task_id}")
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        pairs = task.pairs if entry.pairs is None else [(min(pair), max(pair)) for pair in entry.pairs]
        for pair in pairs:
            if pair not in task.pairs:
                raise InputError(f"{path}: {task.name} has no pair {pair[0]},{pair[1]}; correct or remove it")
        earlier = selected[task.name].pairs if task.name in selected else ()
        selected[task.name] = SubsetEntry(task, tuple(dict.fromkeys([*earlier, *pairs])))
    return list(selected.values())


def _subset_file(subset: str, dataset: Dataset) -> Path:
    named = {path.stem.lower(): path for path in sorted(dataset.folder.glob("subsets/*.json"))}
    if subset.strip().lower() in named:
        return named[subset.strip().lower()]
    if "/" in subset or subset.endswith(".json"):
        return typed_path(subset)
    fix = suggest(subset, named) if named else "give a subset file's path"
    raise InputError(f"{dataset.folder} has no subset {subset!r}; {fix}")
