"""A session's record, indexed for the questions that a diagnosis asks of it."""

from __future__ import annotations

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from pairlab.catalog.listing import read_attempt
from pairlab.record import events as ev
from pairlab.record.log import STORE_NAME, open_store, read_events
from pairlab.record.state import Activity, SeatState, State
from pairlab.record.summary import verdict_so_far
from pairlab.record.verdict import Verdict
from pairlab.vcs.store import Store

_TAKES_IN_WORK = re.compile(r"\bgit\s+(-\S+\s+)*(merge|pull|rebase|cherry-pick)\b(?!-)")
_EDITING_TOOLS = ("edit", "write", "Edit", "MultiEdit")


@dataclass(frozen=True)
class Edit:
    """A change to a seat's files: a snapshot or, where an import has none, a call of a file tool."""

    seat: str
    seq: int
    paths: tuple[str, ...]
    action: ev.Acted | None
    trees: tuple[str, str] | None = None
    """Before and after."""
    base: str = ""
    """The merge base at the time."""
    shared: bool = False
    """It came with a move of the base."""

    @property
    def began(self) -> int:
        """A message that was read after this could not have stopped it."""
        return self.action.seq if self.action else self.seq

    @property
    def is_own(self) -> bool:
        """False where it may only have brought in a partner's work, or the team's."""
        command = self.action.args.get("command", "") if self.action else ""
        return not (self.shared or _TAKES_IN_WORK.search(str(command)))


@dataclass
class History:
    events: Sequence[ev.Event]
    state: State
    store: Store | None
    """None where the session has no files."""
    messages: list[ev.Sent] = field(default_factory=list)
    """Without those that a fork inserted."""
    reads: dict[tuple[int, str], int] = field(default_factory=dict)
    """For a message and a recipient, the event at which it was read."""
    moves: list[ev.ProtocolEvent] = field(default_factory=list)
    """What seats told each other with a protocol's tools."""
    edits: list[Edit] = field(default_factory=list)
    endings: dict[str, int] = field(default_factory=dict)
    """For each seat that can do no more, the event at which it ended."""

    @property
    def imported(self) -> ev.Imported | None:
        return self.state.started.imported if self.state.started else None

    @functools.cached_property
    def imported_until(self) -> int:
        """In a fork of an import, the last event that came from there. Otherwise 0."""
        is_from_elsewhere = self.state.started and self.state.started.settings.terms.sandbox is None
        forks = (event.parent_event for event in self.events if isinstance(event, ev.Forked))
        return next(forks, 0) if is_from_elsewhere else 0

    @property
    def files(self) -> Literal["steps", "final", "none"]:
        return "none" if self.store is None else self.imported.files if self.imported else "steps"

    @functools.cached_property
    def verdict(self) -> Verdict:
        return verdict_so_far(self.state)

    @property
    def first_base(self) -> str:
        return self.state.origin.settings.terms.base

    @functools.cached_property
    def is_order_known(self) -> bool:
        """Whether two seats' edits are logged in the order in which they were made."""
        timed = {event.seq for event in self.events if event.time is not None}
        return not self.imported or all(edit.seq in timed for edit in self.edits)

    @functools.cached_property
    def has_actions(self) -> bool:
        """Whether the log shows what each seat did and was shown."""
        acted = {event.seat for event in self.events if isinstance(event, ev.Acted)}
        return not self.imported or acted >= self.state.seats.keys()

    @property
    def failed_seats(self) -> set[str]:
        """Those with a feature that fails, alone or merged."""
        return {result.seat for result in self.verdict.features if False in (result.alone, result.merged)}

    def edits_by(self, seat: str) -> list[Edit]:
        return [edit for edit in self.edits if edit.seat == seat and edit.is_own]

    def actions_run_by(self, seat: str) -> list[ev.Acted]:
        """Without any that was held and never approved."""
        own = (self.state.story[position] for position in self.state.seats[seat].entries)
        return [entry.event for entry in own if isinstance(entry, Activity) and was_run(entry)]

    def merges_by(self, seat: str) -> list[int]:
        """The seq of each command with which it took a partner's branch in."""
        actions = self.actions_run_by(seat)
        return [one.seq for one in actions if _TAKES_IN_WORK.search(str(one.args.get("command", "")))]

    def has_moved(self, seat: str, since: int | None = 0) -> bool:
        return since is not None and any(move.seat == seat and move.seq > since for move in self.moves)

    def has_finished(self, seat: str) -> bool:
        """Whether the seat will do no more work. False for a seat that crashed."""
        return seat in self.endings and self.state.seats[seat].end != "failed"


def was_run(activity: Activity) -> bool:
    return activity.decision.approved if activity.decision else activity.held is None


def is_taken_over(seat: SeatState, seq: int) -> bool:
    """Whether the observer held the seat at an event."""
    return any(one.began.seq < seq and not (one.ended and one.ended.seq < seq) for one in seat.takeovers)


def read_history(folder: Path) -> History:
    events = read_events(folder)
    state = read_attempt(folder, events)
    imported = state.started.imported if state.started else None
    has_files = (folder / STORE_NAME).is_dir() and not (imported and imported.files == "none")
    return index(events, state, _same_store(open_store(folder).folder) if has_files else None)


@functools.lru_cache(maxsize=16)
def _same_store(objects: Path) -> Store:
    """What is read from git is cached by store, so a running session is diagnosed again at little cost."""
    return Store(objects)


def index(events: Sequence[ev.Event], state: State, store: Store | None) -> History:
    history = History(events, state, store)
    has_snapshots = not history.imported or history.imported.files == "steps"
    base = history.first_base
    trees = dict.fromkeys(state.seats, base)
    actions: dict[int | None, ev.Acted] = {}
    for event in events:
        if isinstance(event, ev.SeatEvent) and event.seat not in state.seats:
            continue
        match event:
            case ev.Sent(inserted=False):
                history.messages.append(event)
            case ev.Read():
                history.reads.setdefault((event.message, event.seat), event.seq)
            case ev.Acted():
                actions[event.seq] = event
            case ev.ProtocolEvent() if event.action and set(event.audience) - {event.seat}:
                history.moves.append(event)
            case ev.BaseMoved():
                base = event.tree
            case ev.Snapshot() if has_snapshots:
                paths = tuple(change.path for change in event.changes)
                change = (trees[event.seat], event.tree)
                history.edits.append(
                    Edit(event.seat, event.seq, paths, actions.get(event.action), change, base, event.shared)
                )
                trees[event.seat] = event.tree
            case ev.Result(ok=True) if not has_snapshots and (action := actions.get(event.action)):
                path = action.args.get("path", action.args.get("file_path"))
                if action.tool in _EDITING_TOOLS and isinstance(path, str):
                    path = path.removeprefix("/workspace/repo/")
                    history.edits += [Edit(event.seat, action.seq, (path,), action)] * (
                        not path.startswith("/")
                    )
            case ev.StatusChanged(status="ended") if state.seats[event.seat].end:
                history.endings[event.seat] = event.seq
    return history
