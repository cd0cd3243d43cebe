"""Clones CooperBench into the data folder, or registers a copy that is already here."""

from __future__ import annotations

import functools
import tempfile
from collections.abc import Callable
from pathlib import Path

from pairlab.errors import InputError
from pairlab.files import typed_path
from pairlab.tasks.cooperbench.dataset import Dataset, dataset_in, datasets_folder, register
from pairlab.vcs.remote import RemoteError, run_users_git

COOPERBENCH = "https://github.com/cooperbench/CooperBench"
_TIME_LIMIT = 1800


def fetch_dataset(source: str | None, revision: str | None, tell: Callable[[str], None]) -> Dataset:
    """A folder is used where it is, unless a revision is asked for. A failure changes nothing."""
    source = (source or "").strip() or COOPERBENCH
    is_url = ":" in source.partition("/")[0]
    folder = None if is_url else typed_path(source).resolve()
    if folder and not folder.is_dir():
        raise InputError(f"{folder} is not a folder; give --from a clone of CooperBench, or its URL")
    if folder and not revision:
        dataset = _dataset_in(folder, source)
    else:
        if folder and folder.name == "dataset" and not (folder / ".git").exists():
            folder = folder.parent
        tell(f"Cloning {folder or source}.")
        dataset = _clone(str(folder or source), (revision or "HEAD").strip())
    register(dataset)
    return dataset


def _dataset_in(folder: Path, source: str) -> Dataset:
    if dataset := dataset_in(folder):
        return dataset
    raise InputError(f"{source} holds no NAME_task/taskID folders; give --from a copy of CooperBench")


def _clone(source: str, revision: str) -> Dataset:
    """Each revision has a folder of its own, so a fetch never changes the files of a running session."""
    datasets_folder().mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=datasets_folder(), prefix=".fetching-") as scratch:
        draft = Path(scratch, "clone")
        commit = _check_out(source, revision, draft)
        _dataset_in(draft, f"{source} at {commit[:12]}")
        home = datasets_folder() / f"cooperbench-{commit[:12]}"
        if home.exists() and dataset_in(home) is None:
            home.rename(Path(scratch, "damaged"))
        if not home.exists():
            draft.rename(home)
    return _dataset_in(home, str(home))


def _check_out(source: str, revision: str, folder: Path) -> str:
    run = functools.partial(run_users_git, seconds=_TIME_LIMIT)
    try:
        run("clone", "--quiet", "--no-checkout", "--config=core.autocrlf=false", "--", source, str(folder))
        for name in (revision, f"origin/{revision}"):
            try:
                commit = run("rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}", cwd=folder)
            except RemoteError:
                continue
            run("checkout", "--quiet", "--detach", commit, cwd=folder)
            return commit
    except RemoteError as cause:
        raise InputError(
            f"{source} could not be cloned ({cause}); check the address and the network,"
            " or register a copy with --from FOLDER"
        ) from None
    raise InputError(f"{source} has no revision {revision!r}; give --revision a commit, branch or tag")
