"""What is logged when the observer takes a seat over, and what its occupant is told on its return."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence

from pairlab.record import events as ev
from pairlab.record.state import Activity, State
from pairlab.record.view import tree_before
from pairlab.sandbox.base import OUTPUT_LIMIT, shorten
from pairlab.session.seat_context import SeatContext
from pairlab.session.tool import Done
from pairlab.text.events import result_of
from pairlab.threads import in_thread
from pairlab.vcs.diffs import patch
from pairlab.vcs.store import Store

TAKEN_OVER = "Cut short: a person took over the seat, so the call was not completed."
_MOST_COMMANDS = 20
_TOLD_OTHERWISE = ("view", "save", "move", "delete", "bash", "terminal", "send_message", "submit")


def is_at_a_safe_point(state: State, seat: str) -> bool:
    """Whether the seat is in nothing that is about to end, such as an edit, and would be left in doubt."""
    activity = state.activity(state.seats[seat].running or 0)
    return activity is None or activity.is_pending or activity.event.tool in ("bash", "wait", "submit")


async def take_over(context: SeatContext) -> None:
    """The occupant has been stopped. Its calls are answered first, since a provider wants each answered."""
    await context.close_unfinished(TAKEN_OVER)
    for call, result in () if context.settings.traits.acts_outside else context.last_calls():
        if result is None:
            await context.conclude(context.begin_action(call), Done(TAKEN_OVER, ok=False))
    await context.snapshot()
    context.journal.log(took_over(context.journal.state, context.name))


def took_over(state: State, seat: str) -> ev.TookOver:
    return ev.TookOver(seat=seat, seen_up_to=state.seq, audience=_audience(state, seat))


async def hand_back(context: SeatContext) -> None:
    await context.snapshot()
    journal = context.journal
    journal.log(await in_thread(handed_back, context.store, journal.events[:], journal.state, context.name))


def handed_back(store: Store, events: Sequence[ev.Event], state: State, name: str) -> ev.HandedBack:
    """`state` is the observer's, after `events`."""
    seat = state.seats[name]
    began = seat.takeovers[-1].began.seq
    before = tree_before(events, name, began) or state.origin.settings.terms.base
    changes = patch(store, before, seat.tree).decode(errors="replace")
    actions = [activity for activity in state.activities_of(name) if activity.event.seq > began]
    sent = (event for event in events if isinstance(event, ev.Sent) and event.seq > began)
    parts = [
        "[A person held your seat for a while, and has handed it back. Carry on from the files as they are.]",
        f"They changed:\n{shorten(changes, OUTPUT_LIMIT).rstrip()}" if changes else "They changed no file.",
        *_deeds(actions),
        *(f"They wrote to {', '.join(one.to)} in your name:\n{one.text}" for one in sent if one.seat == name),
    ]
    return ev.HandedBack(seat=name, text="\n\n".join(parts), audience=_audience(state, name))


def _deeds(actions: Sequence[Activity]) -> Iterator[str]:
    commands = [
        f"$ {shorten(str(one.event.args['command']), 500)}  ({result_of(one)[0] or 'done'})"
        for one in actions
        if one.event.tool == "bash"
    ]
    if commands:
        yield "\n".join(["They ran:", *commands[-_MOST_COMMANDS:]])
    if any(one.event.tool == "terminal" for one in actions):
        yield "They used a terminal."
    for one in actions:
        if one.event.tool not in _TOLD_OTHERWISE and one.result and one.result.ok:
            call = f"{one.event.tool} {json.dumps(one.event.args, ensure_ascii=False)}"
            yield shorten(
                f"They called {call} in your name, which returned:\n{one.result.output}", OUTPUT_LIMIT
            )
    if any(one.event.tool == "submit" for one in actions):
        yield "They submitted. Submit again when you have finished."


def _audience(state: State, seat: str) -> tuple[str, ...]:

    return (seat,) if state.terms and "partner" in state.terms.hide else tuple(state.seats)
