"""Makes a new session that starts just after an event of another."""

from __future__ import annotations

import contextlib
import functools
import secrets
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pairlab.catalog.listing import read_attempt, read_state
from pairlab.config import NamedSeat
from pairlab.errors import InputError, suggest
from pairlab.launch.drop_message import find_message, without_message, written_at
from pairlab.launch.fork_imported import as_own_log, runnable_settings, unknown_files
from pairlab.launch.host import task_of
from pairlab.launch.judge_again import add_same_base, task_behind
from pairlab.launch.new_folder import vacant_folder, write_folder
from pairlab.launch.sandbox_choice import choose_sandbox, sandbox_asked_for
from pairlab.launch.seating import add_files, check_seats, default_pace, refuse_trainers
from pairlab.launch.trust import check_trust
from pairlab.llm.checks import check_model
from pairlab.record import events as ev
from pairlab.record.consent import read_consent, write_consent
from pairlab.record.fold import fold, fold_all
from pairlab.record.log import STORE_NAME, open_store, read_events
from pairlab.record.rules import rules_in
from pairlab.record.settings import REPAIRER, SUPERVISOR, SeatLimits, SeatSettings, Settings
from pairlab.record.state import State
from pairlab.sandbox.kinds import SANDBOXES
from pairlab.scratch import scratch_folder
from pairlab.seat_kinds import traits_of
from pairlab.seats.spec import SeatParser, is_trusted
from pairlab.session.chat import ENDINGS
from pairlab.session.journal import timestamp
from pairlab.session.takeover import handed_back
from pairlab.session.tool import cut_short
from pairlab.tasks.model import Task
from pairlab.text.wording import listed
from pairlab.threads import in_thread
from pairlab.vcs.store import Store

SAME = "same"


@dataclass(frozen=True, kw_only=True)
class ForkOptions:
    session: Path
    at: int | None = None
    """The new session starts just after the event with this seq, or else after the last."""
    seats: Sequence[str] = ()
    """A SPEC for each position, or `same`. Seats past the end stay the same."""
    message: str | None = None
    """Put into the chat as if `sender` had written it."""
    sender: str | None = None
    drop: int | None = None
    """The seq of a message to leave out."""
    sandbox: str | None = None
    image: str | None = None
    out: Path | None = None
    trust: bool = False
    named_seats: Mapping[str, NamedSeat] = field(default_factory=dict)
    """These come before the config file's."""


@dataclass(frozen=True)
class PreparedFork:
    """A fork that has passed every check, and can be written any number of times."""

    events: Sequence[ev.Event]
    """All that its log begins with."""
    forked: ev.Forked
    state: State
    store: Store
    refusals: Mapping[str, bool]

    def write(self, folder: Path, session_id: str, seed: int) -> None:
        settings = self.forked.settings.model_copy(update={"seed": seed})
        forked = self.forked.model_copy(update={"id": session_id, "at": timestamp(), "settings": settings})
        events = [forked if event is self.forked else event for event in self.events]
        write_folder(folder, self.store, events, forked)
        if self.refusals:
            write_consent(folder, self.refusals)

    def began(self, log: Sequence[ev.Event]) -> bool:
        """Whether a log is one that `write` could have begun."""
        own: dict[str, Any] = {"id": True, "at": True, "settings": {"seed"}}
        return len(log) >= len(self.events) and all(
            ours.model_dump(exclude=own) == theirs.model_dump(exclude=own)
            for ours, theirs in zip(self.events, log, strict=False)
        )


async def create_fork(plan: ForkOptions, tell: Callable[[str], None]) -> Path:
    session_id = secrets.token_hex(6)
    folder = vacant_folder(plan.out, session_id)
    refuse_inside_parent(folder, plan)
    async with prepare_fork(plan, tell) as fork:
        await in_thread(fork.write, folder, session_id, fork.forked.settings.seed)
    return folder


def refuse_inside_parent(folder: Path, plan: ForkOptions) -> None:
    if folder.is_relative_to(plan.session.resolve()):
        raise InputError(f"{folder} is inside the session being forked; give --out another folder")


@contextlib.asynccontextmanager
async def prepare_fork(plan: ForkOptions, tell: Callable[[str], None]) -> AsyncIterator[PreparedFork]:
    """The parent is only read."""
    log = read_events(plan.session)
    at = _event_number(plan, log)
    events = _inherited(plan, log, at)
    state, parent = read_state(plan.session, events), read_attempt(plan.session, log).origin
    if problem := unknown_files(state):
        raise InputError(f"this session cannot be forked at event {at}: {problem}")
    old = state.origin.settings
    is_imported = old.terms.sandbox is None
    message = _message(plan, state)
    replacements = _replacements(plan, old)
    task = task_behind(state) if is_imported else task_of(old)
    if is_imported:
        old, events = runnable_settings(old, task), list(as_own_log(events))
        state = fold_all(events)
    with scratch_folder() as scratch:
        settings = await _settings(plan, state, old, task, tell)
        store = await in_thread(open_store(plan.session).copy_to, scratch / STORE_NAME)
        if is_imported:
            await in_thread(add_same_base, task, state, store, tell)
        seats = await in_thread(add_files, settings.seats, task, store, old.terms.base)
        settings = settings.model_copy(update={"seats": seats})
        await check_seats(task, settings, filter(None, (*seats, settings.repairer)), tell)
        takeovers = {
            seat.name: _takeover(state, seat, is_imported) for seat in seats if seat.name in replacements
        }
        forked = ev.Forked(
            id="",
            at="",
            parent=parent.id,
            parent_event=at,
            settings=settings,
            replaced=tuple(replacements),
            dropped=plan.drop,
        )
        notices = _provenance(state)
        if plan.drop is not None:
            events, rewritten = _drop(plan.drop, events, state, takeovers, tell)
            state, takeovers = fold_all(events), rewritten | takeovers
        # The person who had taken a seat over does not come along.
        taken_over = [name for name, seat in state.seats.items() if seat.displaced]
        returns = [await in_thread(handed_back, store, events, state, name) for name in taken_over]
        closed = [result for name in taken_over for result in _closing(state, name)]
        handover = _back_to_the_repair(state) if state.repairer else _handover(state, settings, takeovers)
        added = [forked, *notices, *closed, *returns, *handover, *filter(None, [message])]
        added = [
            event.model_copy(update={"seq": seq, "time": state.time})
            for seq, event in enumerate(added, start=at + 1)
        ]
        start = functools.reduce(fold, added, state)
        for warning in _warnings(state, start, message, takeovers):
            tell(warning)
        # A refusal must outlive the parent's folder. An agreement is not copied, since it may be withdrawn.
        refusals = {seat: False for seat, agreed in read_consent(plan.session).items() if not agreed}
        assert start.forked
        yield PreparedFork([*events, *added], start.forked, start, store, refusals)


async def _settings(
    plan: ForkOptions, state: State, old: Settings, task: Task, tell: Callable[[str], None]
) -> Settings:
    replacements = _replacements(plan, old)
    kept = [seat for seat in old.possible_seats if seat.name not in replacements]
    refuse_trainers(kept)
    taken = old.terms.model_copy(update={"sandbox": None}) if plan.sandbox else old.terms
    await in_thread(check_trust, plan.session, state.origin, taken, kept, trust=plan.trust)
    seats = [
        await in_thread(_seat_in_fork, seat, replacements.get(seat.name), plan, tell) for seat in old.seats
    ]
    for model in filter(
        None, (old.resolver, *(seat.model for seat in (old.supervisor, old.repairer) if seat))
    ):
        await in_thread(check_model, model)
    # The parent ran with no sandbox only because its seats were trusted, so decide again.
    asked = plan.sandbox or ("auto" if old.unisolated_unasked else old.terms.sandbox)
    image = plan.image or (
        old.image if asked and asked in SANDBOXES and SANDBOXES[asked].uses_image else None
    )
    sandbox = await choose_sandbox(asked, task, image, trusted=all(map(is_trusted, replacements.values())))
    terms = old.terms.model_copy(update={"sandbox": sandbox, "pace": old.terms.pace or default_pace(seats)})
    return old.model_copy(
        update={
            "terms": terms,
            "seats": tuple(seats),
            "image": (image or task.image) if SANDBOXES[sandbox].uses_image else None,
            "unisolated_unasked": sandbox == "none" and sandbox_asked_for(asked) != "none",
        }
    )


def people_in_fork(plan: ForkOptions) -> int:
    """How many seats of the fork need a person at a terminal."""
    log = read_events(plan.session)
    at = _event_number(plan, log)
    state = read_state(plan.session, [*_inherited(plan, log, at), ev.Reopened(at="")])
    if unknown_files(state):
        return 0
    replacements = _replacements(plan, state.origin.settings)
    staying = [seat for name, seat in state.possible_seats.items() if name not in replacements]
    people = [seat for seat in staying if seat.is_a_persons and seat.end in (None, "stopped")]
    return len(people) + sum(traits_of(spec).is_person for spec in replacements.values())


def _inherited(plan: ForkOptions, log: Sequence[ev.Event], at: int) -> list[ev.Event]:
    """A repair goes with the work that it was handed, so a fork that changes the team leaves it behind."""
    events = [event for event in log if event.seq <= at]
    is_changed = plan.message or plan.drop or any(spec.strip().lower() != SAME for spec in plan.seats)
    return [event for event in events if not (is_changed and _is_of_the_repair(event))]


def _is_of_the_repair(event: ev.Event) -> bool:
    return event.audience == (REPAIRER,) or getattr(event, "seat", None) == REPAIRER


def _back_to_the_repair(state: State) -> Iterator[ev.Event]:
    if state.all_seats[REPAIRER].end == "stopped":
        yield ev.StatusChanged(seat=REPAIRER, status="preparing", audience=(REPAIRER,))


def _event_number(plan: ForkOptions, log: Sequence[ev.Event]) -> int:
    last = log[-1].seq
    if plan.at is not None and not 1 <= plan.at <= last:
        raise InputError(f"--at is {plan.at}, but this session's events are 1 to {last}; give one of those")
    return plan.at or last


def _replacements(plan: ForkOptions, old: Settings) -> dict[str, str]:
    if len(plan.seats) > len(old.seats):
        raise InputError(
            f"--seat is given {len(plan.seats)} times, but this session has {len(old.seats)}; drop some"
        )
    pairs = zip(old.seats, plan.seats, strict=False)
    replacements = {seat.name: spec for seat, spec in pairs if spec.strip().lower() != SAME}
    unfilled = [seat.name for seat in old.seats if seat.name not in replacements]
    if old.terms.sandbox is None and unfilled:
        raise InputError(
            f"an imported session's agents cannot be carried on, so nobody holds seat {listed(unfilled)};"
            f" name every seat in order, as in: {' '.join(['--seat MODEL'] * len(old.seats))}"
        )
    return replacements


def _seat_in_fork(
    old: SeatSettings, spec: str | None, plan: ForkOptions, tell: Callable[[str], None]
) -> SeatSettings:
    if spec is None:
        if old.model:
            check_model(old.model)
        return old
    asked = old.allowance if old.traits.uses_a_model else SeatLimits()
    parsed = SeatParser(named=plan.named_seats).parse(spec)
    new = parsed.prepare(old.name, old.specs, SeatLimits(max_steps=asked.max_steps), tell)
    if not new.traits.uses_a_model:
        return new.model_copy(update={"allowance": SeatLimits()})
    return new.model_copy(update={"allowance": asked}) if new.allowance.max_cost and asked.max_cost else new


def _closing(state: State, seat: str) -> Iterator[ev.Result]:
    for action, done in cut_short(state, seat, "Cut short: the seat changed hands."):
        yield ev.Result(seat=seat, action=action, ok=False, output=done.output, audience=(seat,))


def _takeover(state: State, new: SeatSettings, is_imported: bool) -> ev.Takeover:
    seat = state.seats[new.name]
    is_model_to_model = new.kind == (seat.displaced or seat.member).kind == "model"
    return "context" if is_model_to_model and not is_imported else "workspace"


def _provenance(state: State) -> list[ev.Notice]:
    if not (imported := state.started.imported if state.started else None):
        return []
    return [ev.Notice(text=f"All before this fork was imported from {imported.source}: {imported.run_name}.")]


def _drop(
    seq: int,
    events: Sequence[ev.Event],
    state: State,
    takeovers: Mapping[str, ev.Takeover],
    tell: Callable[[str], None],
) -> tuple[list[ev.Event], dict[str, ev.Takeover]]:
    """The events that are left, and the models that must take their own rewritten contexts over."""
    sent = find_message(events, seq)
    carried = [name for name in state.all_seats if takeovers.get(name) != "workspace"]
    left = without_message(events, state, sent, carried)
    steps = [event for event in left if isinstance(event, ev.Stepped)]
    reads = [event for event in events if isinstance(event, ev.Read) and event.message == seq]
    if reads and any(step.seat == read.seat and step.seq > read.seq for step in steps for read in reads):
        tell(
            f"Message {seq} had been read, and all that was done after that stays."
            f" To fork from before it was read, give --at {reads[0].seq - 1}."
        )
    # A provider signs a model's reasoning for all that came before it, and may keep the message in it.
    knew_from = {read.seat: read.seq for read in reads} | {sent.seat: written_at(events, sent)}
    later = (step for step in steps if step.seat in knew_from and step.seq >= knew_from[step.seat])
    signed = (step for step in later if step.extra or any(call.extra for call in step.calls))
    return left, {step.seat: "context" for step in signed if step.seat in carried}


def _warnings(
    before: State, start: State, message: ev.Sent | None, takeovers: Mapping[str, ev.Takeover]
) -> Iterator[str]:
    for name in message.to if message else ():
        has_left = before.seats[name].end == "submitted" and takeovers.get(name) != "workspace"
        if has_left and not rules_in(start.terms).on_call:
            yield f"Seat {name} has submitted, and these rules call no seat back. Give an earlier --at."
        elif end := start.seats[name].end:
            yield f"Seat {name} {ENDINGS[end]}, so it will not read the message. Give an earlier --at."
    has_finished = all(seat.end not in (None, "stopped", "failed") for seat in before.seats.values())
    if has_finished and not (message or takeovers or start.is_repairing):
        yield "Every seat had finished by this event, so the same work is judged again."


def _handover(state: State, settings: Settings, takeovers: Mapping[str, ev.Takeover]) -> Iterator[ev.Event]:
    everyone = tuple(state.seats)
    for new in settings.seats:
        seat, own = state.seats[new.name], (new.name,)
        takeover = takeovers.get(new.name)
        if takeover == "workspace" and not seat.displaced:
            yield from _closing(state, new.name)
        yield ev.Briefed(seat=new.name, brief=settings.brief(new), takeover=takeover, audience=own)
        # A seat that left only because the whole team had finished is on call again.
        was_on_call = (
            seat.end == "submitted"
            and new.traits.stays_on_call
            and not new.traits.is_person
            and rules_in(state.terms).on_call
        )
        if takeover or seat.displaced or was_on_call or seat.end == "stopped":
            yield ev.StatusChanged(seat=new.name, status="preparing", audience=everyone)
    if state.supervisor and state.supervisor.end in ("submitted", "stopped"):
        yield ev.StatusChanged(seat=SUPERVISOR, status="preparing", audience=(SUPERVISOR,))


def _message(plan: ForkOptions, state: State) -> ev.Sent | None:
    if plan.message is None:
        return None
    if len(state.seats) == 1:
        raise InputError("a solo session has no chat; drop --message")
    if not plan.message.strip():
        raise InputError("--message is empty; give its text")
    sender = (plan.sender or "").strip().upper()
    if sender not in state.seats:
        raise InputError(
            f"--message needs --from, to say which seat it is from; {suggest(sender, state.seats)}"
        )
    others = tuple(name for name in state.seats if name != sender)
    return ev.Sent(seat=sender, to=others, text=plan.message, inserted=True, audience=(sender, *others))
