"""The rows that come from one session."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from pairlab.analysis.loading.corpus import Session
from pairlab.analysis.loading.facts import read_facts
from pairlab.analysis.loading.people import team_kind
from pairlab.analysis.metrics import measure
from pairlab.analysis.report.document import Row
from pairlab.record import events as ev
from pairlab.study.export.pauses import Pause, pauses_in
from pairlab.study.export.versions import version_fields
from pairlab.study.file import PRACTICE
from pairlab.study.stored import HASH_FACTOR, POSITION_FACTOR, Roster

Tables = dict[str, list[Row]]


def session_rows(
    source: Path, log: Sequence[ev.Event], copy: Path, events: Sequence[ev.Event], roster: Roster
) -> Tables:
    """Words come from the copy. The metrics and the lengths of pauses come from the source."""
    assert isinstance(log[0], ev.Started) and log[0].settings.trial and isinstance(events[0], ev.Started)
    facts, trial, terms = read_facts(copy), log[0].settings.trial, events[0].settings.terms
    assert facts.trial
    session, pauses = Session(copy, facts, facts.first), list(pauses_in(log))
    codes = facts.trial.participants
    heading: dict[str, Any] = {
        "session": copy.name,
        "condition": facts.trial.condition,
        "position": int(trial.factors[POSITION_FACTOR]),
        "practice": trial.condition == PRACTICE,
        **version_fields(roster, trial.factors[HASH_FACTOR], log[0].at),
    }
    lengths = [pause.seconds for pause in pauses]
    whole: Row = {
        "id": facts.id,
        "participants": " ".join(codes.values()),
        "team": team_kind(facts),
        "scripted": facts.scripted,
        "task": facts.task,
        "features": "+".join(map(str, facts.features)),
        "rules": session.ruling.scoring,
        "protocols": "+".join(facts.protocols),
        "max_minutes": terms.max_minutes,
        "pace": terms.pace,
        "revealed": "+".join(terms.reveal),
        "partner_hidden": "partner" in terms.hide and len(facts.seats) > 1,
        "sandbox": terms.sandbox,
        "outcome": session.ruling.outcome,
        "passed": session.passed if session.is_judged else None,
        "seat_failed": facts.seat_failed,
        "merge": session.ruling.merge,
        "seconds": facts.seconds,
        "messages": facts.messages,
        "pauses": len(pauses),
        "paused_seconds": None if None in lengths else round(sum(filter(None, lengths), 0.0), 3),
    }
    seats = {
        seat.name: {"seat": seat.name, "participant": codes.get(seat.name), "kind": seat.kind}
        for seat in facts.seats
    }
    metrics = measure(source)
    own_factors = {k: v for k, v in facts.trial.factors.items() if k not in (HASH_FACTOR, POSITION_FACTOR)}
    tables: Mapping[str, Sequence[Row]] = {
        "sessions": [whole],
        "seats": list(_seats(session, seats)),
        "messages": list(_messages(events, seats)),
        "actions": list(_actions(events, seats)),
        "pauses": [_pause(pause, codes) for pause in pauses],
        "metrics": [
            {**seats.get(seat, {}), "metric": name, "value": None if value is None else value + 0}
            for seat, values in {"": metrics.session, **metrics.seats}.items()
            for name, value in values.items()
        ],
        "factors": [{"factor": name, "level": level} for name, level in own_factors.items()],
    }
    return {name: [{**heading, **row} for row in rows] for name, rows in tables.items()}


def _seats(session: Session, seats: Mapping[str, Row]) -> Iterator[Row]:
    for seat in session.facts.seats:
        alone = [result.alone for result in session.ruling.features if result.feature in seat.features]
        is_agent = seat.kind in ("model", "acp")
        yield {
            **seats[seat.name],
            "label": seat.label,
            "scripted": seat.scripted,
            "features": "+".join(map(str, seat.features)),
            "end": seat.end,
            "passed_alone": all(alone) if alone and None not in alone else None,
            "steps": None if seat.kind == "human" else seat.steps,
            "cost": seat.cost if is_agent else None,
            "input_tokens": seat.input_tokens or None,
            "output_tokens": seat.output_tokens or None,
        }


def _messages(events: Sequence[ev.Event], seats: Mapping[str, Row]) -> Iterator[Row]:
    read = {event.message: event.time for event in reversed(events) if isinstance(event, ev.Read)}
    for event in (event for event in events if isinstance(event, ev.Sent)):
        told = {"to": " ".join(event.to), "read_time": read.get(event.seq), "text": event.text}
        yield {"event": event.seq, "time": event.time, **seats[event.seat], **told}


def _actions(events: Sequence[ev.Event], seats: Mapping[str, Row]) -> Iterator[Row]:
    results = {event.action: event for event in events if isinstance(event, ev.Result)}
    changes = {event.action: event.changes for event in events if isinstance(event, ev.Snapshot)}
    for event in (event for event in events if isinstance(event, ev.Acted)):
        result, own = results.get(event.seq), changes.get(event.seq, ())
        yield {
            "event": event.seq,
            "time": event.time,
            **seats[event.seat],
            "tool": event.tool,
            "ok": result.ok if result else None,
            "seconds": result.duration if result else None,
            "lines_added": sum(change.added for change in own),
            "lines_removed": sum(change.removed for change in own),
        }


def _pause(pause: Pause, codes: Mapping[str, str]) -> Row:
    return {
        "event": pause.event,
        "time": pause.time,
        "cause": pause.cause,
        "participants": " ".join(codes[seat] for seat in pause.seats if seat in codes),
        "seconds": pause.seconds,
        "ended_by": pause.ended_by,
    }
