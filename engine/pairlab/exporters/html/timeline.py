"""Lays a session out along one axis, with a lane for each seat and one for the merge."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from pairlab.exporters import session_text
from pairlab.exporters.session import ExportSession
from pairlab.exporters.turns import Part, Turn
from pairlab.record import events as ev
from pairlab.text.clean import one_line
from pairlab.text.wording import clock

_TICK_SECONDS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600)
_MOST_TICKS = 6


@dataclass(frozen=True)
class Mark:
    """`kind` is message, edit, passed, failed, step or conflict. Places are percentages of the axis."""

    seq: int
    kind: str
    title: str
    place: float
    width: float = 0


@dataclass(frozen=True)
class PageTimeline:
    lanes: Mapping[str, Sequence[Mark]]
    conflicts: Sequence[Mark]
    ticks: Sequence[tuple[float, str]]
    """None at all where the marks are placed by their order alone."""
    has_forecasts: bool


def timeline_of(session: ExportSession, parts: Mapping[str, Sequence[Part]]) -> PageTimeline:
    found = {seat: list(_worth_a_mark(session, seat, own)) for seat, own in parts.items()}
    news = (line[0] for line in session_text.chat_lines(session) if isinstance(line, tuple))
    forecasts = [event for event in news if isinstance(event, ev.Forecast)]
    events = [*(event for lane in found.values() for event, _, _ in lane), *forecasts]
    places, ticks = _axis(sorted(events, key=lambda event: event.seq))

    def mark(event: ev.Event, kind: str, title: str, end: float = 0) -> Mark:
        title = one_line(f"{session_text.time_of(event)} {title}", 120)
        return Mark(event.seq, kind, title, places[event.seq], round(max(0, end - places[event.seq]), 2))

    ends = [*(places[event.seq] for event in forecasts[1:]), 100]
    return PageTimeline(
        lanes={seat: [mark(*item) for item in lane] for seat, lane in found.items()},
        conflicts=[
            mark(event, "conflict", session_text.team_news(event) or "", end)
            for event, end in zip(forecasts, ends, strict=False)
            if event.merge.files
        ],
        ticks=ticks,
        has_forecasts=session.state.forecast is not None,
    )


def _worth_a_mark(
    session: ExportSession, seat: str, parts: Sequence[Part]
) -> Iterator[tuple[ev.Event, str, str]]:
    messages = [message.event for message in session.messages if message.event.seat == seat]
    sending = {sent.action for sent in messages}
    for part in parts:
        if isinstance(part, ev.Snapshot) and not part.shared:
            yield part, "edit", f"changed {', '.join(change.path for change in part.changes)}"
        elif isinstance(part, Turn):
            if not part.activities:
                yield part.event, "step", (part.step and part.step.text) or "a step"
            for call, activity in part.calls():
                if activity and (activity.snapshot or activity.event.seq not in sending):
                    went_well, _ = session_text.outcome_of(activity)
                    kind = {True: "passed", False: "failed", None: "step"}[went_well]
                    title = f"{call.tool} {session_text.subject(call)}"
                    # An import may have no snapshots.
                    is_edit = activity.snapshot or (call.tool in ("edit", "write") and kind == "step")
                    yield activity.event, "edit" if is_edit else kind, title
    yield from ((sent, "message", f"to {', '.join(sent.to)}: {sent.text}") for sent in messages)


def _axis(events: Sequence[ev.Event]) -> tuple[dict[int, float], list[tuple[float, str]]]:
    """By time if every event has one, and otherwise in order: no time is ever guessed."""
    times = {
        event.seq: event.time for event in events if event.time is not None and 0 <= event.time < math.inf
    }
    length = max(times.values(), default=0)
    if len(times) < len(events) or length < 1:
        gaps = max(1, len(events))
        return {event.seq: round(100 * (index + 0.5) / gaps, 2) for index, event in enumerate(events)}, []
    whole_hours = 3600 * math.ceil(length / _MOST_TICKS / 3600)
    gap = next((gap for gap in _TICK_SECONDS if length / gap <= _MOST_TICKS), whole_hours)
    ticks = [(round(100 * at / length, 2), clock(at)) for at in range(0, int(length) + 1, gap)]
    return {seq: round(100 * time / length, 2) for seq, time in times.items()}, ticks
