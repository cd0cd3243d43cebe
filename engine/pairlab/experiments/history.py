"""What earlier runs left in an experiment's folder, and whether a design may carry on from it."""

from __future__ import annotations

import contextlib
import itertools
import json
import shlex
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path

from pydantic import JsonValue

from pairlab.catalog.listing import read_state
from pairlab.config import sessions_folder
from pairlab.errors import InputError
from pairlab.experiments.design import ExperimentDesign, PlannedTrial, folder_name
from pairlab.files import try_locked
from pairlab.record import experiment as stored
from pairlab.record.experiment import RETRIED_NAME, Condition, Experiment, LeftOut
from pairlab.record.later_verdicts import read_later_verdicts
from pairlab.record.log import is_running, is_session
from pairlab.record.settings import Trial
from pairlab.record.state import State
from pairlab.record.verdict import Outcome
from pairlab.session.workspaces import remove_workspaces

LOCK_NAME = ".lock"
_START_ANEW = "or start anew with another --out"


@dataclass(frozen=True, slots=True, kw_only=True)
class Attempt:
    id: str
    trial: Trial | None
    task: str
    features: tuple[int, ...]
    is_fork: bool
    outcome: Outcome | None
    """None if it was interrupted, and can go on as if it had not been."""
    reason: str
    cost: float
    steps: int
    steered: bool
    judged_by: frozenset[str]
    """The rules of its later verdicts."""
    repaired: bool = False

    @property
    def is_finished(self) -> bool:
        return self.outcome not in (None, "error")


def attempt_in(folder: Path) -> Attempt | None:
    if not is_session(folder):
        return None
    state = read_state(folder)
    outcome, reason = (state.verdict.outcome, state.verdict.reason) if state.verdict else (None, "")
    # Once a seat has failed, its partners have worked without it, whatever happens next.
    if outcome is None and has_failed_seat(state):
        outcome, reason = "error", "a seat failed before the session was interrupted"
    elif outcome != "error" and any(
        seat and seat.end == "stopped" for seat in (*state.seats.values(), state.repairer)
    ):
        # Its verdict would count the work that a watcher cut short as the team's failure.
        outcome, reason = "error", "someone stopped it before its seats had finished"
    settings, later = state.origin.settings, read_later_verdicts(folder, state)
    return Attempt(
        id=state.origin.id,
        trial=settings.trial,
        task=settings.terms.task,
        features=settings.features,
        is_fork=state.forked is not None,
        outcome=outcome,
        reason=reason if outcome == "error" else "",
        cost=cost_of(state),
        steps=steps_of(state),
        steered=state.is_steered,
        repaired=bool(state.verdict and state.verdict.repaired_by),
        judged_by=frozenset(
            kept.verdict.rules for kept in later if kept.verdict.outcome != "error" and not kept.merge_only
        ),
    )


def has_failed_seat(state: State) -> bool:
    return any(seat.end == "failed" for seat in state.all_seats.values())


def steps_of(state: State) -> int:
    return sum(seat.steps for seat in state.all_seats.values())


def cost_of(state: State) -> float:
    """What the budget is charged. An experiment with a budget has no model without a price."""
    rescues = state.verdict.rescues if state.verdict else ()
    seats = sum(seat.cost or 0 for seat in state.all_seats.values())
    return seats + sum(rescue.cost or 0 for rescue in rescues)


def move_to_retried(folder: Path, attempt: Attempt) -> None:
    """Move DIR/sessions/CONDITION/TRIAL to DIR/retried/CONDITION/TRIAL.N."""
    remove_workspaces(folder, read_state(folder).origin)
    shelf = folder.parents[2] / RETRIED_NAME / folder.parent.name
    shelf.mkdir(parents=True, exist_ok=True)
    places = (shelf / f"{folder.name}.{number}" for number in itertools.count(1))
    place = folder.rename(next(place for place in places if not place.exists()))
    # Or else its id would find the attempt that takes its place.
    link = sessions_folder() / attempt.id
    with contextlib.suppress(OSError):
        if link.readlink() == folder:
            link.unlink()
            link.symlink_to(place)


@dataclass(frozen=True)
class EarlierRuns:
    record: Experiment | None = None
    attempts: Mapping[Path, Attempt] = field(default_factory=dict)
    retried: Mapping[tuple[str, str], int] = field(default_factory=dict)
    """By the names of a trial's two folders."""
    spent: float = 0

    def is_finished(self, trial: PlannedTrial) -> bool:
        return trial.folder in self.attempts and self.attempts[trial.folder].is_finished

    def has_condition(self, name: str) -> bool:
        return any(attempt.trial and attempt.trial.condition == name for attempt in self.attempts.values())

    def features_run(self) -> set[tuple[str, int]]:
        return {(one.task, feature) for one in self.attempts.values() for feature in one.features}


def _check_is_ours(folder: Path) -> None:
    if not folder.exists() or stored.is_experiment(folder):
        return
    if not folder.is_dir() or any(not path.name.startswith(".") for path in folder.iterdir()):
        raise InputError(f"{folder} holds something that is no experiment; give --out a new or empty folder")


@contextlib.contextmanager
def lock_run_folder(
    folder: Path, what: str = "an experiment", check: Callable[[Path], None] = _check_is_ours
) -> Iterator[None]:
    """Keeps any other run out of the folder, until this process ends at the latest."""
    with contextlib.ExitStack() as stack:
        try:
            check(folder)
            folder.mkdir(parents=True, exist_ok=True)
            is_ours = stack.enter_context(try_locked(folder / LOCK_NAME))
        except OSError as error:
            raise InputError(f"{folder} cannot be written ({error.strerror}); give --out another") from None
        if not is_ours:
            raise InputError(f"{what} is already running in {folder}; wait for it, or stop it")
        yield


def refuse_if_running(session: Path) -> None:
    if is_running(session):
        raise InputError(f"{session} is running in another terminal; wait for it, or stop it")


def read_earlier_runs(design: ExperimentDesign) -> EarlierRuns:
    """Raises InputError if the design's sessions would not be like those that are there."""
    folder = design.folder
    _check_is_ours(folder)
    if not stored.is_experiment(folder):
        return EarlierRuns()
    record = stored.read_experiment(folder)
    attempts = {place: found for place in stored.trial_folders(folder) if (found := _read(place))}
    retried = {place: found for place in stored.retried_folders(folder) if (found := _read(place))}
    for place, attempt in attempts.items():
        if attempt.is_fork or not attempt.trial or folder_name(attempt.trial.condition) != place.parent.name:
            what = "a fork" if attempt.is_fork else "not one of this experiment's trials"
            raise InputError(f"{place} is {what}, and would be counted as a trial; move it elsewhere")
    history = EarlierRuns(
        record,
        attempts,
        Counter((place.parent.name, place.stem) for place in retried),
        record.lost_cost + sum(attempt.cost for attempt in (*attempts.values(), *retried.values())),
    )
    if attempts:
        _check_unchanged(design, history, record)
    return history


def check_sandboxes(design: ExperimentDesign, history: EarlierRuns, sandboxes: Mapping[str, str]) -> None:
    begun = {task for task, _ in history.features_run()}
    for task, before in history.record.sandboxes.items() if history.record else ():
        if task in begun and sandboxes.get(task, before) != before:
            raise InputError(
                f"{task} ran in the {before} sandbox in {design.folder}, and would now run in"
                f" {sandboxes[task]}; give --sandbox {before}, {_START_ANEW}"
            )


def make_record(
    design: ExperimentDesign,
    history: EarlierRuns,
    trials: Sequence[PlannedTrial],
    left_out: Sequence[LeftOut],
    sandboxes: Mapping[str, str],
) -> Experiment:
    """A condition that has sessions stays in the record, even if the file no longer names it."""
    before = history.record or Experiment(name=design.name, version="")
    places = {trial.folder for trial in trials} | history.attempts.keys()
    counts = Counter(place.parent.name for place in places)
    conditions = {arm.name: arm.condition for arm in design.arms}
    for condition in before.conditions:
        if history.has_condition(condition.name):
            conditions.setdefault(condition.name, condition)
    return Experiment(
        name=design.name,
        version=version("pairlab"),
        seed=design.file.seed,
        repeats=design.file.repeats,
        budget=design.file.budget,
        lost_cost=before.lost_cost,
        conditions=tuple(
            condition.model_copy(update={"planned": counts[folder_name(name)]})
            for name, condition in conditions.items()
        ),
        left_out=tuple(left_out),
        task_hashes={
            task: before.task_hashes.get(task, {}) | design.task_hashes.get(task, {})
            for task in (*before.task_hashes, *design.task_hashes)
        },
        sandboxes={**before.sandboxes, **sandboxes},
    )


def _read(folder: Path) -> Attempt | None:
    try:
        return attempt_in(folder)
    except InputError as error:
        raise InputError(f"{error}, or have it run again with: rm -r {shlex.quote(str(folder))}") from None


def _check_unchanged(design: ExperimentDesign, history: EarlierRuns, record: Experiment) -> None:
    where = f"the sessions in {design.folder}"
    for key, before, now in (("name", record.name, design.name), ("seed", record.seed, design.file.seed)):
        if before != now:
            fix = f"set {key} = {_show(before)}, {_START_ANEW}"
            raise InputError(f"{key} is {now}, but was {before} for {where}; {fix}")
    earlier = {condition.name.lower(): condition for condition in record.conditions}
    for arm in design.arms:
        old = earlier.get(arm.name.lower())
        if old and history.has_condition(old.name) and (changes := _changes(old, arm.condition)):
            raise InputError(
                f"condition {arm.name} differs from {where}: {', '.join(changes[:4])};"
                f" put that back, give the condition a new name, {_START_ANEW}"
            )
    for task, feature in sorted(history.features_run()):
        was = record.task_hashes.get(task, {}).get(feature)
        current = design.task_hashes.get(task, {}).get(feature, was)
        if was not in (current, design.first_hashes.get(task, {}).get(feature, current)):
            raise InputError(
                f"{task} has changed since {where} ran (its base, its commands, or feature {feature}'s spec"
                f" or tests); put it back as it was, {_START_ANEW}"
            )


def _changes(old: Condition, new: Condition) -> list[str]:
    before, now = old.settings | {"name": old.name}, new.settings | {"name": new.name}
    names = [name for name in {**now, **before} if before.get(name) != now.get(name)]
    return [
        f"{name} has changed"
        if str(now.get(name) or before.get(name)).startswith("sha256:")
        else f"{name} was {_show(before.get(name))} and is {_show(now.get(name))}"
        for name in names
    ]


def _show(value: JsonValue) -> str:
    return "not set" if value is None else json.dumps(value, ensure_ascii=False)
