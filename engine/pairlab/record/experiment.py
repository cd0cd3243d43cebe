"""An experiment's folder, and the `experiment.json` in it that says what was planned.

DIR/experiment.json
DIR/sessions/CONDITION/TRIAL/     one session for each trial, labelled by its `Settings.trial`
DIR/retried/CONDITION/TRIAL.N/    attempts that the harness failed, and that were run again from scratch

What the retried attempts cost counts against the budget. They count in no pass rate.
"""

from __future__ import annotations

from pathlib import Path

from pydantic import JsonValue

from pairlab.data import Data
from pairlab.errors import InputError
from pairlab.record.log import is_session
from pairlab.record.side_file import SideFile

EXPERIMENT_NAME = "experiment.json"
SESSIONS_NAME = "sessions"
RETRIED_NAME = "retried"
FORMAT = 1
MAX_BYTES = 64 * 1024 * 1024


class Condition(Data):
    """One way of doing the work. Each cell of a factorial is a condition of its own."""

    name: str
    """As in each session's `Trial.condition`."""
    family: str
    """The name in the experiment file, which the cells of a factorial share."""
    seats: tuple[str, ...]
    """As written. One seat is solo."""
    size: int = 2
    """How many features each session has."""
    scripted: bool = False
    """Some seat is a script or a bot."""
    rules: str = "strict"
    also_judge: tuple[str, ...] = ()
    """Rules under which each session has a later verdict too."""
    protocols: tuple[str, ...] = ("chat",)
    factors: dict[str, str] = {}
    planned: int = 0
    """How many sessions it has when the experiment is complete."""
    settings: dict[str, JsonValue] = {}
    """Everything that must stay as it is, by name. Long texts are given as digests."""


class LeftOut(Data):
    """A feature whose own reference does not pass in the sandbox."""

    task: str
    feature: int
    reason: str


class Experiment(Data):
    format: int = FORMAT
    name: str
    version: str
    """The version of pairlab that last ran it."""
    seed: int = 0
    repeats: int = 1
    budget: float | None = None
    lost_cost: float = 0
    """The known cost of attempts whose session is not here: on a lost worker, or still on a live one."""
    conditions: tuple[Condition, ...] = ()
    """In the file's order, and then any that have sessions but are no longer in the file."""
    left_out: tuple[LeftOut, ...] = ()
    task_hashes: dict[str, dict[int, str]] = {}
    """By task and feature."""
    sandboxes: dict[str, str] = {}
    """By task."""

    @property
    def planned(self) -> int:
        return sum(condition.planned for condition in self.conditions)


def is_experiment(folder: Path) -> bool:
    return (folder / EXPERIMENT_NAME).is_file()


def read_experiment(folder: Path) -> Experiment:
    if not is_experiment(folder):
        raise InputError(f"{folder} is not an experiment: it has no {EXPERIMENT_NAME}")
    file = _file(folder)
    try:
        return Experiment.model_validate(file.read())
    except ValueError:
        raise file.damaged() from None


def write_experiment(folder: Path, experiment: Experiment) -> None:
    with _file(folder).changing() as fields:
        fields.update(experiment.model_dump(mode="json"))


def trial_folders(folder: Path) -> list[Path]:
    """The sessions that count. A trial that has not begun has none."""
    return _sessions_under(folder / SESSIONS_NAME)


def retried_folders(folder: Path) -> list[Path]:
    return _sessions_under(folder / RETRIED_NAME)


def _sessions_under(root: Path) -> list[Path]:
    return sorted(filter(is_session, root.glob("[!.]*/[!.]*")))


def _file(folder: Path) -> SideFile:
    return SideFile(folder / EXPERIMENT_NAME, FORMAT, MAX_BYTES)
