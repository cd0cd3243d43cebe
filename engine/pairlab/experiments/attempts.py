"""Reads where one attempt at a trial stands, and sets a failed one aside."""

from __future__ import annotations

import contextlib
import itertools
from dataclasses import dataclass
from pathlib import Path

from pairlab.config import sessions_folder
from pairlab.launch.listing import read_state
from pairlab.record.experiment import RETRIED_NAME
from pairlab.record.later_verdicts import read_later_verdicts
from pairlab.record.log import is_session
from pairlab.record.settings import Trial
from pairlab.record.state import State
from pairlab.record.verdict import Outcome
from pairlab.session.workspaces import remove_workspaces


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
    judged_by: frozenset[str]
    """The rules of its later verdicts."""

    @property
    def is_finished(self) -> bool:
        return self.outcome not in (None, "error")


def read_attempt(folder: Path) -> Attempt | None:
    if not is_session(folder):
        return None
    state = read_state(folder)
    outcome, reason = (state.verdict.outcome, state.verdict.reason) if state.verdict else (None, "")
    # Once a seat has failed, its partners have worked without it, whatever happens next.
    if outcome is None and has_failed_seat(state):
        outcome, reason = "error", "a seat failed before the session was interrupted"
    elif outcome != "error" and any(seat.end == "stopped" for seat in state.seats.values()):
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
        steps=sum(seat.steps for seat in state.seats.values()),
        judged_by=frozenset(
            kept.verdict.rules for kept in later if kept.verdict.outcome != "error" and not kept.merge_only
        ),
    )


def has_failed_seat(state: State) -> bool:
    return any(seat.end == "failed" for seat in state.seats.values())


def cost_of(state: State) -> float:
    """What the budget is charged. An experiment with a budget has no model without a price."""
    rescues = state.verdict.rescues if state.verdict else ()
    seats = sum(seat.cost or 0 for seat in state.seats.values())
    return seats + sum(rescue.cost or 0 for rescue in rescues)


def set_aside(folder: Path, attempt: Attempt) -> None:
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
