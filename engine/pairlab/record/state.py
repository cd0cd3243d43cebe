"""A session at one moment, as one viewer knows it. States are immutable and share their parts."""

from __future__ import annotations

import bisect
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Literal

from pyrsistent import pvector
from pyrsistent.typing import PVector

from pairlab.record import events as ev
from pairlab.record.boards import Board
from pairlab.record.settings import (
    REPAIRER,
    SUPERVISOR,
    ActionKind,
    Break,
    ConflictBrief,
    Member,
    SeatLimits,
    Spec,
    Terms,
)
from pairlab.record.verdict import LeftOutFile, Merge, Verdict

Phase = Literal["preparing", "working", "judging", "finished"]


@dataclass(frozen=True, slots=True)
class Activity:
    """One use of a tool. It has no result while it runs."""

    event: ev.Acted
    step: int
    before: str
    """The seat's tree when the tool started."""
    snapshot: ev.Snapshot | None = None
    result: ev.Result | None = None
    held: ev.Held | None = None
    decision: ev.Decided | None = None

    @property
    def is_pending(self) -> bool:
        return self.held is not None and self.decision is None and self.result is None

    @property
    def is_denied(self) -> bool:
        return self.decision is not None and not self.decision.approved


@dataclass(frozen=True, slots=True)
class Receipt:
    status: Literal["sent", "read", "undelivered"]
    time: float | None


@dataclass(frozen=True, slots=True)
class Message:
    event: ev.Sent
    number: int
    """Counts from 1 among the messages that the viewer can see."""
    receipts: Mapping[str, Receipt]
    """By recipient."""


@dataclass(frozen=True, slots=True)
class Moment:
    """Any other event that is worth a line.

    These are steps, notices, pauses, protocol events, runs of hidden tests, a seat submitting or ending, a
    change made without a tool, a forecast in which the set of conflicting files changed, and steering.
    """

    event: ev.Event


Entry = Activity | Message | Moment

_SEQ = attrgetter("event.seq")


class _Positions(Mapping[int, int]):
    """A story is in order of seq, so it is searched. A table would cost memory in every kept state."""

    def __init__(self, story: PVector[Entry]) -> None:
        self._story = story

    def __getitem__(self, seq: int) -> int:
        # The fold nearly always asks for one of the last few, which must not cost more in a long story.
        recent = max(0, len(self._story) - 8)
        start = recent if recent and self._story[recent].event.seq <= seq else 0
        position = bisect.bisect_left(self._story, seq, start, key=_SEQ)
        if position == len(self._story) or self._story[position].event.seq != seq:
            raise KeyError(seq)
        return position

    def __iter__(self) -> Iterator[int]:
        return map(_SEQ, self._story)

    def __len__(self) -> int:
        return len(self._story)


@dataclass(frozen=True, slots=True)
class TakeoverPeriod:
    """A time for which the observer held a seat."""

    began: ev.TookOver
    ended: ev.HandedBack | None = None


@dataclass(frozen=True, slots=True)
class SeatState:
    member: Member
    """Whoever holds it now."""
    tree: str
    """The latest snapshot that the viewer can see, or else the base."""
    specs: tuple[Spec, ...] = ()
    allowance: SeatLimits = field(default_factory=SeatLimits)
    status: ev.SeatStatus = "preparing"
    end: ev.End | None = None
    submitted: bool = False
    """Whether it has ever submitted. A message can put it back to work."""
    steps: int = 0
    malformed: int = 0
    cost: float | None = 0.0
    """None once any step's cost is unknown."""
    input_tokens: int = 0
    output_tokens: int = 0
    patch: str | None = None
    """An imported seat's final patch."""
    left_out: tuple[LeftOutFile, ...] = ()
    agent: ev.AgentIdentity | None = None
    place: ev.Place | None = None
    """What it last viewed or changed."""
    unread: tuple[int, ...] = ()
    """The seq of each message that it has yet to read."""
    alerts: tuple[int, ...] = ()
    """The seq of each protocol event that woke it, and that it has yet to read."""
    running: int | None = None
    """The seq of its action that has no result yet. A person can do more while a command runs."""
    entries: PVector[int] = field(default_factory=pvector)
    """The positions in the story of its own steps, activities and notices."""
    held: int | None = None
    """The seq of its action that waits for a decision."""
    held_since: float = 0
    held_seconds: float = 0
    """For how long its earlier actions waited, which does not count against the time limit."""
    is_exempt: bool = False
    """Whether the rest of its actions have been approved."""
    may_step: bool = False
    displaced: Member | None = None
    """Its own occupant, while the observer holds it."""
    takeovers: tuple[TakeoverPeriod, ...] = ()
    worktree: ev.Worktree | None = None
    """The watched worktree that it stands for. The seat has ended if that has gone."""

    @property
    def name(self) -> str:
        return self.member.name

    @property
    def is_a_persons(self) -> bool:
        """Whether a person is its own occupant, and has not merely taken it over."""
        return self.member.traits.is_person and self.displaced is None

    @property
    def is_called(self) -> bool:
        return bool(self.unread or self.alerts)


@dataclass(frozen=True, slots=True)
class State:
    seq: int = 0
    time: float = 0
    """The latest time that is known."""
    started: ev.Started | None = None
    """Only the observer has this, and `forked`."""
    forked: ev.Forked | None = None
    terms: Terms | None = None
    base: str = ""
    base_moved_at: int = 0
    """The seq of the latest shared edit."""
    phase: Phase = "preparing"
    pause: ev.Paused | None = None
    resumed_after_error: bool = False
    """A seat once failed and was given another chance, so its partners may have worked without it."""
    seats: Mapping[str, SeatState] = field(default_factory=dict)
    """Those that build features."""
    supervisor: SeatState | None = None
    repairer: SeatState | None = None
    """Once it has been called in. In its own view it is the one seat in `seats` instead."""
    conflict: ConflictBrief | None = None
    """What the repairer was handed."""
    repair_began: float = 0
    """When that was. Its time limit counts from here."""
    approve: tuple[ActionKind, ...] = ()
    break_on: tuple[Break, ...] = ()
    interventions: int = 0
    """The messages, denials and take-overs of the observer and the supervisor."""
    is_steered: bool = False
    """Whether any of those was the observer's. A supervisor is one of the session's settings."""
    story: PVector[Entry] = field(default_factory=pvector)
    """Everything worth a line, in order. An entry is replaced in place when a later event updates it."""
    chat: PVector[int] = field(default_factory=pvector)
    """The positions in the story of messages, and of what concerns the whole team."""
    messages: int = 0
    forecast: Merge | None = None
    boards: Mapping[tuple[str, str | None], Board] = field(default_factory=dict)
    """By protocol and by the seat that it is for, which is None for the observer."""
    tested: tuple[ev.Tested, ...] = ()
    verdict: Verdict | None = None
    trunk: ev.Trunk | None = None
    """Where worktrees are watched. The base is then its tree."""

    @property
    def origin(self) -> ev.Started | ev.Forked:
        """The event that holds the session's id, date and settings. Only the observer has one."""
        origin = self.forked or self.started
        assert origin
        return origin

    @property
    def is_of_worktrees(self) -> bool:
        return self.started is not None and self.started.settings.worktrees_of is not None

    @property
    def present(self) -> Mapping[str, SeatState]:
        """The seats, less the worktrees that have gone."""
        if not self.is_of_worktrees:
            return self.seats
        return {name: seat for name, seat in self.seats.items() if seat.status != "ended"}

    def base_of(self, seat: SeatState) -> str:
        """The tree from which a seat's diff starts."""
        return seat.worktree.base if seat.worktree else self.base

    @property
    def counted_messages(self) -> int | None:
        """None where 0 would pass for silence, though the seats could talk through a protocol."""
        return None if self.terms and self.terms.talk_is_uncounted and not self.messages else self.messages

    @property
    def paused(self) -> bool:
        return self.pause is not None

    @property
    def away(self) -> tuple[str, ...]:
        """The people for whom the pause is waiting."""
        return self.pause.away if self.pause else ()

    @property
    def all_seats(self) -> Mapping[str, SeatState]:
        """With the supervisor, and the repairer if it has been called in."""
        seats = {**self.seats, SUPERVISOR: self.supervisor} if self.supervisor else self.seats
        return {**seats, REPAIRER: self.repairer} if self.repairer else seats

    @property
    def possible_seats(self) -> Mapping[str, SeatState]:
        """With a repairer that may yet be called in, of which only the observer knows."""
        waiting = self.origin.settings.repairer if self.started else None
        if waiting is None or self.repairer or (self.verdict and self.verdict.outcome != "error"):
            return self.all_seats
        return {**self.all_seats, REPAIRER: SeatState(waiting, tree=self.base)}

    @property
    def is_repairing(self) -> bool:
        return self.repairer is not None and self.repairer.end is None

    @property
    def pending(self) -> list[Activity]:
        """The actions that wait for a decision, oldest first."""
        held = sorted(seat.held for seat in self.seats.values() if seat.held)
        return list(filter(None, map(self.activity, held)))

    @property
    def left_out(self) -> dict[str, tuple[LeftOutFile, ...]]:
        """By seat, for those that have any."""
        return {name: seat.left_out for name, seat in self.seats.items() if seat.left_out}

    @property
    def positions(self) -> Mapping[int, int]:
        """Where in the story each entry is, by its event's seq."""
        return _Positions(self.story)

    def new_conflicts(self, merge: Merge) -> list[str]:
        """The files that conflict in this merge, and not in the forecast."""
        return [path for path in merge.files if not self.forecast or path not in self.forecast.files]

    def activity(self, seq: int) -> Activity | None:
        entry = self._entry(seq)
        return entry if isinstance(entry, Activity) else None

    def activities_of(self, seat: str) -> list[Activity]:
        """Oldest first."""
        own = (self.story[position] for position in self.all_seats[seat].entries)
        return [entry for entry in own if isinstance(entry, Activity)]

    def message(self, seq: int) -> Message | None:
        entry = self._entry(seq)
        return entry if isinstance(entry, Message) else None

    def _entry(self, seq: int) -> Entry | None:
        position = self.positions.get(seq)
        return None if position is None else self.story[position]
