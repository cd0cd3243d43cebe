"""From what a user typed to one session or a folder of them, or to what they probably meant."""

from __future__ import annotations

import shlex
from pathlib import Path

from pairlab.config import data_folder
from pairlab.errors import InputError
from pairlab.files import typed_path
from pairlab.launch.judge_again import sessions_in
from pairlab.record.experiment import is_experiment
from pairlab.record.log import is_session
from pairlab_tui.cli.replay import find_moment


def is_folder_of_sessions(name: str) -> bool:
    path = typed_path(name)
    return bool(name) and path.is_dir() and not is_session(path)


def sessions_named(name: str) -> list[Path]:
    """At least one. SESSION#EVENT, as `diagnose` prints and replay copies, names its whole session."""
    if not is_folder_of_sessions(name):
        try:
            return [find_moment(name)[0]]
        except InputError:
            refuse_an_experiments_name(name)
            raise
    path = typed_path(name)
    if folders := sessions_in(path):
        return folders
    from pairlab.reports.load import load_corpus

    # It raises with the fix for logs that were not imported, and for an experiment that was not run.
    load_corpus([path])
    raise InputError(f"there is no session under {path}; name a folder that holds some")


def refuse_an_experiments_name(name: str) -> None:
    """An experiment is run by its file and shown by its name, but its sessions are in a folder."""
    path = typed_path(name)
    if not name or path.is_dir():
        return
    if path.suffix.lower() == ".toml" and path.is_file():
        raise InputError(
            f"{name} is a file; name the experiment's folder, which is its --out or else is under"
            f" {data_folder() / 'experiments'}"
        )
    from pairlab.experiments.design import folder_name

    folder = data_folder() / "experiments" / folder_name(name)
    if is_experiment(folder):
        raise InputError(f"{name} is an experiment's name; give its folder: {shlex.quote(str(folder))}")
