"""This machine's copy of CooperBench's dataset: where it is, and its tasks by their short names."""

from __future__ import annotations

import json
from dataclasses import dataclass, replace
from pathlib import Path

from pairlab.config import data_folder, path_from_variable
from pairlab.errors import InputError, suggest
from pairlab.files import read_text, write_atomic
from pairlab.tasks.cooperbench.load import PREFIX, load_cooperbench, short_name
from pairlab.tasks.model import Task
from pairlab.vcs.git import run_git

FETCH = "pairlab tasks fetch"
TESTED_REVISIONS = ("11423498fab76def46875c368b0b560b0ef189a8", "44b4a7a79e7229a1baf0360aeb74648b79b7540a")
"""The newest first. docs/reference/measurements.md says what was tried on each."""


@dataclass(frozen=True)
class Dataset:
    folder: Path
    """It holds the REPOSITORY_task folders."""
    revision: str | None
    """The commit that is checked out, if the copy is in git."""

    def task_folders(self) -> dict[str, Path]:
        return _task_folders(self.folder)

    @property
    def warning(self) -> str | None:
        """Why its tasks may not load or be judged as they were in pairlab's own tests."""
        if self.revision in TESTED_REVISIONS:
            return None
        newest = TESTED_REVISIONS[0][:12]
        if self.revision is None:
            standing = f"is not in git, so it may differ from {newest}"
        elif earlier := next((one for one in TESTED_REVISIONS if _in_history(self.folder, one)), None):
            standing = f"is newer than {earlier[:12]}"
        else:
            standing = f"is not {newest}"
        return (
            f"This revision {standing}, which pairlab was tested with. Try a task with `pairlab tasks check`"
            f" before you rely on it, or get a tested revision with: {FETCH} --revision {newest}"
        )

    def load(self, name: str) -> Task:
        folders = self.task_folders()
        known = {short.lower(): short for short in folders}
        found = known.get(name.lower().rstrip("/"))
        if found is None:
            raise InputError(f"CooperBench has no task {name!r}; {suggest_task(name, list(folders))}")
        return replace(load_cooperbench(folders[found]), registered=True, revision=self.revision)


def suggest_task(name: str, names: list[str]) -> str:
    """All the names start alike, so only the rest is compared."""
    rest = name.lower().removeprefix(PREFIX).strip("/")
    shorts = [known.removeprefix(PREFIX) for known in names]
    holding = [short for short in shorts if rest and rest in short]
    if 0 < len(holding) <= 4:
        return f"did you mean {' or '.join(PREFIX + short for short in holding)}?"
    nearest = suggest(rest, shorts)
    if nearest.startswith("did you mean "):
        return nearest.replace("did you mean ", f"did you mean {PREFIX}")
    return "see them all with: pairlab tasks list"


def dataset_in(folder: Path) -> Dataset | None:
    """The dataset in a clone of CooperBench, or in that clone's dataset folder."""
    for candidate in (folder, folder / "dataset"):
        if _task_folders(candidate):
            return Dataset(candidate, _revision(candidate))
    return None


def registered_dataset() -> Dataset | None:
    """The copy that $PAIRLAB_DATASET names, or else the one that was fetched or registered."""
    if folder := path_from_variable("PAIRLAB_DATASET"):
        fix = "correct PAIRLAB_DATASET, or unset it"
    elif folder := registered_folder():
        fix = f"put it back, or run: {FETCH}"
    else:
        return None
    if dataset := dataset_in(folder):
        return dataset
    raise InputError(f"CooperBench's dataset is not in {folder}; {fix}")


def require_dataset() -> Dataset:
    if dataset := registered_dataset():
        return dataset
    raise InputError(f"CooperBench's tasks are not on this machine yet; get them with: {FETCH}")


def datasets_folder() -> Path:
    return data_folder() / "datasets"


def registered_folder() -> Path | None:
    record = datasets_folder() / "cooperbench.json"
    if not record.exists():
        return None
    try:
        return Path(json.loads(read_text(record))["folder"])
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{record} is damaged; write it again with: {FETCH}") from None


def register(dataset: Dataset) -> None:
    datasets_folder().mkdir(parents=True, exist_ok=True)
    fields = {"folder": str(dataset.folder), "revision": dataset.revision}
    write_atomic(datasets_folder() / "cooperbench.json", json.dumps(fields) + "\n")


def _task_folders(folder: Path) -> dict[str, Path]:
    named = [(name, path) for path in folder.glob("*_task/task*/") if (name := short_name(path))]
    return dict(sorted(named, key=lambda item: (item[1].parent.name, int(item[0].rpartition("/")[2]))))


def _revision(folder: Path) -> str | None:
    """Not cached, since the owner of a registered copy may pull it."""
    return _ask_git(folder, "rev-parse", "--verify", "-q", "HEAD")


def _in_history(folder: Path, commit: str) -> bool:
    return _ask_git(folder, "merge-base", commit, "HEAD") == commit


def _ask_git(folder: Path, *arguments: str) -> str | None:
    for root in (folder, folder.parent) if folder.name == "dataset" else (folder,):
        if (root / ".git").exists():
            done = run_git(*arguments, variables={"GIT_DIR": str(root / ".git")}, accept=(0, 1, 128))
            return done.stdout.decode().strip() or None
    return None
