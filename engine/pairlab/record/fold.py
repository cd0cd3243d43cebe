"""The one pure function that turns events into state."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from pairlab.record import events as ev
from pairlab.record.rules import rules_in
from pairlab.record.settings import REPAIRER, SUPERVISOR, Brief, Member
from pairlab.record.state import Activity, Entry, Message, Moment, Receipt, SeatState, State, TakeoverPeriod

_OBSERVER = "observer"
"""The label of the person in a seat that was taken over."""


def fold_all(events: Iterable[ev.Event]) -> State:
    return functools.reduce(fold, events, State())


def fold(state: State, event: ev.Event) -> State:
    """The state after one more event. It works on any viewer's share of the log."""
    state = replace(state, seq=event.seq, time=state.time if event.time is None else event.time)
    if isinstance(event, ev.Started):
        state = replace(state, started=event)
        for seat in event.settings.all_seats:
            state = _brief(state, seat.name, event.settings.brief(seat))
        terms = event.settings.terms
        return replace(state, terms=terms, base=terms.base)
    if isinstance(event, ev.WorktreeChanged):
        return _fold_worktree(state, event)
    if isinstance(event, ev.Briefed):
        if event.brief.conflict:
            return _call_repairer(state, event.brief)
        state = _brief(state, event.seat, event.brief)
        return _reset_seat(state, event.seat) if event.takeover == "workspace" else state
    if isinstance(event, ev.Forked):
        return _add_team_entry(replace(_reopen(state), forked=event), Moment(event))
    if isinstance(event, ev.SeatEvent):
        own = state.all_seats.get(event.seat)
        return _fold_seat(state, own, event) if own else state
    return _fold_team(state, event)


def _fold_team(state: State, event: ev.Event) -> State:
    match event:
        case ev.Began():
            return replace(state, phase="working")
        case ev.Paused() | ev.Unpaused():
            for name in state.seats:
                state = _update_seat(state, name, may_step=False)
            pause = event if isinstance(event, ev.Paused) else None
            state = _wake_supervisor(state, event) if pause and pause.on else state
            return _add_team_entry(replace(state, pause=pause), Moment(event))
        case ev.SteeringChanged():
            for name in state.seats if event.approve != state.approve else ():
                state = _update_seat(state, name, is_exempt=False)
            state = replace(state, approve=event.approve, break_on=event.break_on)
            return _add_team_entry(state, Moment(event))
        case ev.Found():
            return _add_team_entry(_wake_supervisor(state, event), Moment(event))
        case ev.Reopened():
            return _add_team_entry(_reopen(state), Moment(event))
        case ev.Notice(seat=str(seat)) if seat in state.all_seats:
            if event.left_out is not None:
                state = _update_seat(state, seat, left_out=event.left_out)
            if event.agent:
                state = _update_seat(state, seat, agent=event.agent)
            return _add_seat_entry(state, seat, Moment(event))
        case ev.Notice():
            return _add_team_entry(state, Moment(event))
        case ev.Advised():
            return _fold_protocol(_count_intervention(state, event.protocol), event)
        case ev.ProtocolEvent():
            return _fold_protocol(state, event)
        case ev.Forecast():
            is_news = event.merge.files != (state.forecast.files if state.forecast else ())
            state = _wake_supervisor(state, event) if state.new_conflicts(event.merge) else state
            state = replace(_with_late_mending(state, event), forecast=event.merge)
            return _add_team_entry(state, Moment(event)) if is_news else state
        case ev.BaseMoved():
            return _move_base(state, event)
        case ev.TrunkMoved():
            return _add_team_entry(replace(state, trunk=event.trunk, base=event.trunk.tree), Moment(event))
        case ev.Stopped() if state.is_of_worktrees:
            return replace(state, phase="finished")
        case ev.Judging():
            return replace(state, phase="judging", pause=None, tested=())
        case ev.Tested():
            return _add_team_entry(replace(state, tested=(*state.tested, event)), Moment(event))
        case ev.Judged():
            return replace(state, phase="finished", pause=None, verdict=event.verdict)
    return state


def _fold_seat(state: State, seat: SeatState, event: ev.Event) -> State:
    match event:
        case ev.StatusChanged():
            submitted = seat.submitted or event.status == "on_call" or event.end == "submitted"
            state = _update_seat(state, seat.name, status=event.status, end=event.end, submitted=submitted)
            if seat.name == REPAIRER and event.end:
                state = replace(state, phase="judging", pause=None)
            is_news = event.status == "on_call" or (event.status == "ended" and seat.status != "on_call")
            state = _wake_supervisor(state, event) if is_news and seat.name != SUPERVISOR else state
            return _add_seat_entry(state, seat.name, Moment(event)) if is_news else state
        case ev.Stepped():
            return _add_seat_entry(_count_step(state, seat, event), seat.name, Moment(event))
        case ev.Compacted():
            return _add_seat_entry(state, seat.name, Moment(event))
        case ev.Acted():
            state = _update_seat(state, seat.name, running=seat.running or event.seq, may_step=False)
            return _add_seat_entry(state, seat.name, Activity(event, step=seat.steps, before=seat.tree))
        case ev.Snapshot():
            state = _update_seat(state, seat.name, tree=event.tree, place=event.place or seat.place)
            if activity := state.activity(event.action or 0):
                return _replace_entry(state, replace(activity, snapshot=event))
            return _add_seat_entry(state, seat.name, Moment(event))
        case ev.Result():
            state = _release(state, seat, event.action)
            running = None if seat.running == event.action else seat.running
            state = _update_seat(state, seat.name, place=event.place or seat.place, running=running)
            activity = state.activity(event.action)
            return _replace_entry(state, replace(activity, result=event)) if activity else state
        case ev.Patched():
            return _update_seat(state, seat.name, patch=event.text)
        case ev.Totalled():
            counts = event.model_dump(include={"steps", "input_tokens", "output_tokens"}, exclude_none=True)
            return _update_seat(state, seat.name, cost=event.cost, **counts)
        case ev.Sent():
            return _send(state, event)
        case ev.Read() | ev.Undelivered():
            return _record_receipt(state, seat, event)
        case ev.Noted():
            return _update_seat(
                state, seat.name, alerts=tuple(seq for seq in seat.alerts if seq > event.up_to)
            )
    return _fold_steering(state, seat, event)


def _fold_steering(state: State, seat: SeatState, event: ev.Event) -> State:
    match event:
        case ev.StepAllowed():
            return _update_seat(state, seat.name, may_step=True)
        case ev.Held() if activity := state.activity(event.action):
            if seat.held != event.action:
                state = _update_seat(state, seat.name, held=event.action, held_since=state.time)
            return _replace_entry(_wake_supervisor(state, event), replace(activity, held=event))
        case ev.Decided() if activity := state.activity(event.action):
            state = _replace_entry(_release(state, seat, event.action), replace(activity, decision=event))
            state = _update_seat(state, seat.name, is_exempt=seat.is_exempt or event.rest)
            state = state if event.approved else _count_intervention(state, event.by)
            return _add_team_entry(state, Moment(event)) if event.rest or not event.approved else state
        case ev.TookOver() if seat.displaced:
            began = seat.takeovers[-1].began.model_copy(update={"seen_up_to": event.seen_up_to})
            return _update_seat(state, seat.name, takeovers=(*seat.takeovers[:-1], TakeoverPeriod(began)))
        case ev.TookOver():
            state = _update_seat(
                _count_intervention(state, "observer"),
                seat.name,
                member=Member(name=seat.name, kind="human", label=_OBSERVER),
                displaced=seat.member,
                takeovers=(*seat.takeovers, TakeoverPeriod(event)),
            )
            return _add_team_entry(state, Moment(event))
        case ev.HandedBack() if seat.displaced:
            takeovers = (*seat.takeovers[:-1], replace(seat.takeovers[-1], ended=event))
            state = _update_seat(state, seat.name, member=seat.displaced, displaced=None, takeovers=takeovers)
            return _add_team_entry(state, Moment(event))
    return state


def _fold_worktree(state: State, event: ev.WorktreeChanged) -> State:
    seat, worktree = state.seats.get(event.seat), event.worktree
    if worktree:
        member = Member(name=event.seat, kind="worktree", label=worktree.label)
        seat = seat or SeatState(member, tree=worktree.base, cost=None)
        tree = event.tree or seat.tree
        seat = replace(seat, member=member, worktree=worktree, tree=tree, status="working")
    elif seat:
        seat = replace(seat, status="ended", left_out=())
    else:
        return state
    return _add_seat_entry(replace(state, seats={**state.seats, seat.name: seat}), seat.name, Moment(event))


def _release(state: State, seat: SeatState, action: int) -> State:
    if seat.held != action:
        return state
    seconds = round(seat.held_seconds + state.time - seat.held_since, 3)
    return _update_seat(state, seat.name, held=None, held_seconds=seconds)


def _count_intervention(state: State, by: ev.Steerer) -> State:
    is_steered = state.is_steered or by == "observer"
    return replace(state, interventions=state.interventions + 1, is_steered=is_steered)


def _wake_supervisor(state: State, event: ev.Event) -> State:
    supervisor = state.supervisor
    if supervisor is None or supervisor.member.traits.is_person or supervisor.status == "ended":
        return state
    return _update_seat(state, SUPERVISOR, alerts=(*supervisor.alerts, event.seq))


def _fold_protocol(state: State, event: ev.ProtocolEvent) -> State:
    if event.board is not None:
        return replace(state, boards={**state.boards, (event.protocol, event.seat): event.board})
    for name in set(event.wakes).intersection(state.seats):
        state = _update_seat(state, name, alerts=(*state.seats[name].alerts, event.seq))
    return _add_team_entry(state, Moment(event)) if event.text else state


def _move_base(state: State, event: ev.BaseMoved) -> State:
    for name, seat in state.seats.items():
        # A seat whose work the viewer cannot see stays at the base.
        tree = event.trees.get(name, event.tree if seat.tree == state.base else seat.tree)
        state = _update_seat(state, name, tree=tree)
        if activity := state.activity(seat.running or 0):
            # If it has to be repeated, that must not undo the move.
            state = _replace_entry(state, replace(activity, before=tree))
    return replace(state, base=event.tree, base_moved_at=event.seq)


def _brief(state: State, name: str, brief: Brief) -> State:
    terms = brief.terms
    if state.started and (repair := state.origin.settings.terms.repair):
        terms = terms.model_copy(update={"repair": repair})
    if state.terms is None:
        state = replace(
            state,
            terms=terms,
            base=terms.base,
            seats={member.name: SeatState(member, tree=terms.base) for member in brief.team},
            supervisor=SeatState(terms.supervisor, tree=terms.base) if terms.supervisor else None,
            approve=terms.approve,
            break_on=terms.break_on,
        )
    if name not in state.all_seats:
        return state
    for member in brief.team:
        if member.name in state.seats and member.kind != "hidden":
            state = _update_seat(state, member.name, member=member)
    specs = () if brief.supervises else brief.specs
    return _update_seat(replace(state, terms=terms), name, specs=specs, allowance=brief.allowance)


def _call_repairer(state: State, brief: Brief) -> State:
    """The clock stands still until it is ready, as it did for the team."""
    conflict = brief.conflict
    assert conflict
    if state.terms is None:
        state = _brief(state, REPAIRER, brief)
    elif REPAIRER not in state.seats:
        state = replace(state, repairer=SeatState(brief.team[0], conflict.tree, brief.specs, brief.allowance))
    places = (ev.Place(path=path, line=line) for path, line in conflict.files.items() if line)
    state = _update_seat(state, REPAIRER, tree=conflict.tree, place=next(places, None))
    return replace(state, phase="preparing", conflict=conflict, repair_began=state.time)


def _reset_seat(state: State, name: str) -> State:
    """A seat's totals are those of whoever holds it now."""
    totals = dict.fromkeys(("steps", "malformed", "input_tokens", "output_tokens"), 0)
    return (
        _update_seat(state, name, cost=0.0, submitted=False, agent=None, **totals)
        if name in state.seats
        else state
    )


def _reopen(state: State) -> State:
    """A seat that the harness failed gets another chance, with those who could be called back on call."""
    if repairer := state.all_seats.get(REPAIRER):
        # The team's work is what it was handed, so the team stays as it ended.
        if repairer.end == "failed":
            state = _update_seat(state, REPAIRER, status="preparing", end=None)
    elif any(seat.end == "failed" for seat in state.all_seats.values()):
        state = replace(state, resumed_after_error=True)
        for seat in state.seats.values():
            is_on_call = rules_in(state.terms).on_call and seat.member.traits.stays_on_call
            if seat.end == "failed" or (seat.end == "submitted" and is_on_call):
                state = _update_seat(state, seat.name, status="preparing", end=None)
        if state.supervisor and state.supervisor.end in ("failed", "submitted"):
            state = _update_seat(state, SUPERVISOR, status="preparing", end=None)
    # Nobody may be offered a start before their seat is there again to hear the answer.
    for seat in state.all_seats.values():
        if seat.status in ("reading", "ready"):
            state = _update_seat(state, seat.name, status="preparing")
    return replace(state, phase="preparing", pause=None, verdict=None, tested=())


def _count_step(state: State, seat: SeatState, step: ev.Stepped) -> State:
    usage = step.usage or ev.Usage()
    return _update_seat(
        state,
        seat.name,
        steps=step.number,
        malformed=seat.malformed + (step.malformed is not None),
        cost=None if seat.cost is None or step.cost is None else seat.cost + step.cost,
        input_tokens=seat.input_tokens + (usage.input_tokens or 0),
        output_tokens=seat.output_tokens + (usage.output_tokens or 0),
    )


def _send(state: State, event: ev.Sent) -> State:
    recipients = [name for name in event.to if name in state.seats]
    for name in recipients:
        state = _update_seat(state, name, unread=(*state.seats[name].unread, event.seq))
    message = Message(event, state.messages + 1, dict.fromkeys(recipients, Receipt("sent", event.time)))
    return _add_team_entry(replace(state, messages=message.number), message)


def _record_receipt(state: State, seat: SeatState, event: ev.Read | ev.Undelivered) -> State:
    state = _update_seat(state, seat.name, unread=tuple(seq for seq in seat.unread if seq != event.message))
    message = state.message(event.message)
    if message is None:
        return state
    receipt = Receipt("read" if isinstance(event, ev.Read) else "undelivered", event.time)
    return _replace_entry(state, replace(message, receipts={**message.receipts, seat.name: receipt}))


def _update_seat(state: State, name: str, **changes: Any) -> State:
    if name == SUPERVISOR and state.supervisor:
        return replace(state, supervisor=replace(state.supervisor, **changes))
    if name == REPAIRER and state.repairer:
        return replace(state, repairer=replace(state.repairer, **changes))
    return replace(state, seats={**state.seats, name: replace(state.seats[name], **changes)})


def _add_entry(state: State, entry: Entry) -> State:
    return replace(state, story=state.story.append(entry))


def _add_seat_entry(state: State, name: str, entry: Entry) -> State:
    return _add_entry(
        _update_seat(state, name, entries=state.all_seats[name].entries.append(len(state.story))), entry
    )


def _add_team_entry(state: State, entry: Entry) -> State:
    return _add_entry(replace(state, chat=state.chat.append(len(state.story))), entry)


def _with_late_mending(state: State, event: ev.Forecast) -> State:
    """Worktrees log a conflict at once, and again with `auto`'s answer, which joins the first one's entry."""
    if state.is_of_worktrees and event.merge.auto_mends and state.chat:
        told = state.story[state.chat[-1]].event
        if isinstance(told, ev.Forecast) and told.merge.tree == event.merge.tree:
            return _replace_entry(state, Moment(told.model_copy(update={"merge": event.merge})))
    return state


def _replace_entry(state: State, entry: Entry) -> State:
    return replace(state, story=state.story.set(state.positions[entry.event.seq], entry))
