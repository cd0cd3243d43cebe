"""A session in words, for a model that supervises it: the news, the merge and what waits for a decision."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence

from pairlab.record import events as ev
from pairlab.record.state import Activity, SeatState, State
from pairlab.record.verdict import Merge
from pairlab.sandbox.base import OUTPUT_LIMIT, shorten
from pairlab.session.chat import describe_status
from pairlab.text.conflicts import conflicts_in
from pairlab.text.events import line_counts, merge_effect
from pairlab.vcs.diffs import differences, patch
from pairlab.vcs.store import Store

_MOST_FILES = 20


def overview(store: Store, state: State, events: Sequence[ev.Event]) -> str:
    """`events` are those of the supervisor's view that it has not been told of."""
    parts = [*_news(events), "\n".join(_standing(store, state, seat) for seat in state.seats.values())]
    if len(state.seats) > 1:
        parts.append(describe_merge(store, state.forecast))
    if state.pause:
        parts.append(f"The seats are paused. {state.pause.text}".strip())
    return "\n\n".join([*parts, *(_held(store, state, activity) for activity in state.pending)])


def describe_merge(store: Store, merge: Merge | None) -> str:
    if merge is None or merge.status != "conflict":
        return "The work merges cleanly so far."
    parts = []
    for clash in merge.clashes[:_MOST_FILES]:
        text = store.read_text(merge.tree, clash.path) if merge.tree else ""
        parts.append(
            "\n".join([f"The merge conflicts in {clash.path}:", *conflicts_in(text, clash)]).rstrip()
        )
    return shorten("\n\n".join(parts), OUTPUT_LIMIT)


def describe_changes(store: Store, old: str, new: str) -> str:
    return shorten(patch(store, old, new).decode(errors="replace"), 2 * OUTPUT_LIMIT).rstrip()


def _news(events: Sequence[ev.Event]) -> Iterator[str]:
    for event in events:
        match event:
            case ev.Sent():
                yield f"{event.seat} wrote to {', '.join(event.to)}:\n{event.text}"
            case ev.Advised(protocol="observer"):
                yield f"The observer wrote to {', '.join(event.audience)}:\n{event.text}"
            case ev.ProtocolEvent(kind="protocol") if event.text and event.audience:
                yield f"To {', '.join(event.audience)}: {event}"
            case ev.Found():
                yield f"[Finding, which may be wrong: {event.text}]"
            case ev.Decided(by="observer"):
                yield f"[The observer {'approved' if event.approved else 'denied'} {event.seat}'s action.]"
            case ev.TookOver():
                yield f"[A person has taken over {event.seat}.]"


def _standing(store: Store, state: State, seat: SeatState) -> str:
    changes = [found.change for found in differences(store, state.base, seat.tree)]
    files = ", ".join(f"{change.path} ({line_counts([change])})" for change in changes[:_MOST_FILES])

    return f"{describe_status(seat)} It has changed {files or 'nothing'}."


def _held(store: Store, state: State, activity: Activity) -> str:
    action, held = activity.event, activity.held
    heading = f"{action.seat}'s {action.tool} call is held until you approve or deny it."
    if held and held.tree:
        effect, _ = merge_effect(state, held)
        return f"{heading} {effect}\n{describe_changes(store, activity.before, held.tree)}"
    return f"{heading}\n{shorten(json.dumps(action.args, ensure_ascii=False), OUTPUT_LIMIT)}"
