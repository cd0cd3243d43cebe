"""Finds the session, the moment or the folder of sessions that a user named."""

from __future__ import annotations

import shlex
from pathlib import Path
from typing import NoReturn

from pairlab.catalog.find import find_session
from pairlab.config import data_folder
from pairlab.errors import InputError
from pairlab.files import typed_path
from pairlab.record.log import is_session


def find_moment(link: str) -> tuple[Path, int | None]:
    """The session and the event of SESSION[#EVENT]. A folder's own name may contain #."""
    name, mark, event = link.rpartition("#")
    try:
        return find_session(link), None
    except InputError:
        if not mark or "/" in event or typed_path(link).is_dir():
            raise
    folder = find_session(name)
    if not (event.isascii() and event.isdigit() and len(event) <= 12):
        raise InputError(f"{event!r} is not an event; give its number after the #, as in {name}#12")
    return folder, int(event)


def is_folder_of_sessions(name: str) -> bool:
    path = typed_path(name)
    return bool(name) and path.is_dir() and not is_session(path)


def sessions_named(name: str) -> list[Path]:
    """At least one session. SESSION#EVENT names its whole session."""
    if not is_folder_of_sessions(name):
        try:
            return [find_moment(name)[0]]
        except InputError:
            refuse_an_experiments_name(name)
            raise
    # Imported late, since `replay` uses this file and needs none of the launcher.
    from pairlab.launch.judge_again import sessions_in

    path = typed_path(name)
    if not (folders := sessions_in(path)):
        refuse_an_empty_folder(path)
    return folders


def refuse_an_empty_folder(path: Path) -> NoReturn:
    from pairlab.reports.load import load_corpus

    # This raises a better error for logs that were not imported, or an experiment that was not run.
    load_corpus([path])
    raise InputError(f"there is no session under {path}; name a folder that holds some")


def refuse_an_experiments_name(name: str) -> None:
    """If this is an experiment's file or name, raise an error that says where its sessions are."""
    path = typed_path(name)
    if not name or path.is_dir():
        return
    if path.suffix.lower() == ".toml" and path.is_file():
        raise InputError(
            f"{name} is a file; name the experiment's folder, which is its --out or else is under"
            f" {data_folder() / 'experiments'}"
        )
    from pairlab.experiments.design import folder_name
    from pairlab.record.experiment import is_experiment

    folder = data_folder() / "experiments" / folder_name(name)
    if is_experiment(folder):
        raise InputError(f"{name} is an experiment's name; give its folder: {shlex.quote(str(folder))}")
