"""Finds a task by its name or its folder, and lists tasks."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import pairlab_tasks
from pairlab.errors import InputError, suggest
from pairlab.files import typed_path
from pairlab.tasks.cooperbench.dataset import registered_dataset, require_dataset, suggest_task
from pairlab.tasks.cooperbench.load import PREFIX, is_cooperbench, load_cooperbench, short_name
from pairlab.tasks.manifest import MANIFEST, load_manifest
from pairlab.tasks.model import Task

BUILTIN_FOLDER = Path(pairlab_tasks.__file__).resolve().parent

_DEEPEST = 4


def builtin_names() -> list[str]:
    return sorted(manifest.parent.name for manifest in BUILTIN_FOLDER.glob(f"*/{MANIFEST}"))


def find_task(name: str) -> Task:
    """A built-in name wins over a folder of that name, which `./name` reaches."""
    if name.lower() in builtin_names():
        return replace(load_manifest(BUILTIN_FOLDER / name.lower()), builtin=True)
    # A clone is called CooperBench too, so a path through one is not taken for a short name.
    if f"{name.lower()}/".startswith(PREFIX) and not os.access(name, os.F_OK):
        return require_dataset().load(name)
    folder = typed_path(name).resolve()
    if folder.name == MANIFEST and folder.is_file():
        folder = folder.parent
    if not name or not folder.is_dir():
        raise InputError(f"{name!r} is neither a built-in task nor a folder; {_suggestion(name)}")
    if (folder / MANIFEST).is_file():
        return load_manifest(folder)
    if is_cooperbench(folder):
        return load_cooperbench(folder)
    raise InputError(
        f"{folder} is not a task; it needs a {MANIFEST}, or CooperBench's Dockerfile and runner.sh"
    )


def _suggestion(name: str) -> str:
    among_builtin = suggest(name, builtin_names())
    with contextlib.suppress(InputError):
        if not among_builtin.endswith("?") and (dataset := registered_dataset()):
            return suggest_task(name, list(dataset.task_folders()))
    return among_builtin


@dataclass
class TaskList:
    tasks: list[Task] = field(default_factory=list)
    problems: dict[str, str] = field(default_factory=dict)
    """Why each of the others does not load, by its name or folder."""

    def add(self, name: str, load: Callable[[str], Task]) -> None:
        try:
            self.tasks.append(load(name))
        except InputError as error:
            self.problems[name] = str(error)
        except OSError as error:
            self.problems[name] = f"{error.filename} cannot be read: {error.strerror}"


def named_tasks() -> TaskList:
    """The built-in tasks, and CooperBench's if they have been fetched."""
    listing = TaskList()
    for name in builtin_names():
        listing.add(name, find_task)
    try:
        dataset = registered_dataset()
    except InputError as error:
        listing.problems["cooperbench"] = str(error)
        return listing
    if dataset:
        for name in dataset.task_folders():
            listing.add(name, dataset.load)
    return listing


def tasks_in(folder: Path) -> TaskList:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder; name one that holds tasks")
    listing = TaskList()
    for found in _task_folders(folder.resolve(), _DEEPEST):
        listing.add(str(found), find_task)
    return listing


def _task_folders(folder: Path, depth: int) -> Iterator[Path]:
    has = partial(_has_file, folder)
    if has(MANIFEST) or has("runner.sh") or has("feature1/feature.md") or short_name(folder):
        yield folder
    elif depth and os.access(folder, os.R_OK | os.X_OK):
        children = [path for path in folder.iterdir() if path.is_dir() and not path.name.startswith(".")]
        for child in sorted(children, key=_in_natural_order):
            yield from _task_folders(child, depth - 1)


def _has_file(folder: Path, name: str) -> bool:
    return os.access(folder / name, os.F_OK)


def _in_natural_order(path: Path) -> tuple[str, int, str]:
    """task68 comes before task290."""
    return path.name.rstrip("0123456789"), len(path.name), path.name
