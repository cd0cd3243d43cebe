"""The rows of an export's tables, whose columns come from the data dictionary."""

from __future__ import annotations

import functools
import tomllib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

from pairlab.diagnosis.history import is_taken_over
from pairlab.diagnosis.metrics import measure
from pairlab.record import events as ev
from pairlab.record.fold import fold_all
from pairlab.record.settings import REPAIRER, SUPERVISOR
from pairlab.record.state import SeatState, State
from pairlab.reports import team_kind
from pairlab.reports.corpus import Session
from pairlab.reports.document import Row
from pairlab.reports.facts import read_facts
from pairlab.reports.save import csv_of
from pairlab.reports.tidy import action_rows, message_rows
from pairlab.study.export.sessions import seconds_between
from pairlab.study.file import PRACTICE
from pairlab.study.folder import Study
from pairlab.study.records import HASH_FACTOR, POSITION_FACTOR, Assignment, ParticipantRecord, Roster

_ENDED_BY = {ev.Unpaused: "resumed", ev.Paused: "another_pause", ev.Reopened: "restart", ev.Judging: "end"}
_STEERERS = {"observer": "researcher", "supervisor": "supervisor"}

Tables = dict[str, list[Row]]

Clean = Callable[[str], str]
Doer = Callable[[ev.SeatEvent], Row]
"""The columns that say who did something."""

_OF_THE_SESSION = ("session", "team", "scripted", "outcome", "passed", "seat_failed", "seconds")
_OF_ITS_STEERING = ("supervisor", "interventions", "steered")


def version_fields(roster: Roster, digest: str, at: str) -> dict[str, int | bool]:
    """A file that was changed and then put back has one hash twice, so the time decides."""
    numbers = [number for number, one in enumerate(roster.versions, start=1) if one.hash == digest]
    begun = [number for number in numbers if roster.versions[number - 1].at <= at]
    number = max(begun or numbers[:1] or [len(roster.versions)])
    return {"version": number, "after_change": any(one.mid_study for one in roster.versions[:number])}


def version_rows(roster: Roster) -> Iterator[Row]:
    for number, one in enumerate(roster.versions, start=1):
        yield {
            "version": number,
            "hash": one.hash,
            "mid_study": one.mid_study,
            "changed": " ".join(one.changed),
        }


@dataclass(frozen=True)
class PauseSpan:
    event: int
    time: float | None
    cause: str
    seats: tuple[str, ...]
    seconds: float | None
    ended_by: str | None


def pauses_in(log: Sequence[ev.Event]) -> Iterator[PauseSpan]:
    """`log` has its dates."""
    marks = [event for event in log if type(event) in _ENDED_BY]
    for before, mark, after in zip([None, *marks], marks, [*marks[1:], None], strict=False):
        if isinstance(mark, ev.Paused):
            seats = mark.away or ((mark.by,) if mark.by else ())
            seconds = seconds_between(mark.at, getattr(after, "at", None))
            yield PauseSpan(
                mark.seq,
                mark.time,
                _cause_of(mark, log),
                seats,
                seconds,
                _ENDED_BY[type(after)] if after else None,
            )
        elif isinstance(mark, ev.Reopened) and not isinstance(before, ev.Paused):
            # An engine that is killed does not say when.
            yield PauseSpan(mark.seq, mark.time, "interruption", (), None, "restart")


def _cause_of(pause: ev.Paused, log: Sequence[ev.Event]) -> str:
    if pause.away or pause.on:
        return "disconnect" if pause.away else "break"
    if pause.by == SUPERVISOR:
        return "supervisor"
    changes = (one for one in log[: pause.seq] if isinstance(one, ev.TookOver | ev.HandedBack))
    holder = next((one for one in reversed(list(changes)) if one.seat == pause.by), None)
    return "participant" if pause.by and not isinstance(holder, ev.TookOver) else "researcher"


def session_rows(
    source: Path, log: Sequence[ev.Event], copy: Path, events: Sequence[ev.Event], roster: Roster
) -> Tables:
    """Words come from the copy. The metrics and the lengths of pauses come from the source."""
    assert isinstance(log[0], ev.Started) and log[0].settings.trial and isinstance(events[0], ev.Started)
    facts, trial, terms = read_facts(copy), log[0].settings.trial, events[0].settings.terms
    assert facts.trial
    session, pauses = Session(copy, facts, facts.first), list(pauses_in(log))
    codes, state = facts.trial.participants, fold_all(events)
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
        "rules": session.verdict.scoring,
        "protocols": "+".join(facts.protocols),
        "max_minutes": terms.max_minutes,
        "pace": terms.pace,
        "revealed": "+".join(terms.reveal),
        "aids": "+".join(terms.aids),
        "partner_hidden": "partner" in terms.hide and len(facts.seats) > 1,
        "supervisor": codes.get(SUPERVISOR) or (terms.supervisor.label if terms.supervisor else None),
        "approve": "+".join(terms.approve),
        "break_on": "+".join(terms.break_on),
        "sandbox": terms.sandbox,
        "outcome": session.verdict.outcome,
        "passed": session.passed if session.is_judged else None,
        "seat_failed": facts.seat_failed,
        "merge": session.verdict.merge,
        "seconds": facts.seconds,
        "messages": facts.messages,
        "interventions": state.interventions,
        "steered": state.is_steered,
        "pauses": len(pauses),
        "paused_seconds": None if None in lengths else round(sum(filter(None, lengths), 0.0), 3),
    }
    seats = {
        seat.name: {"seat": seat.name, "participant": codes.get(seat.name), "kind": seat.kind}
        for seat in events[0].settings.possible_seats
    }

    def doer(event: ev.SeatEvent) -> Row:
        """The researcher's turns in a seat that they took over are a person's, and no participant's."""
        is_taken = is_taken_over(state.all_seats[event.seat], event.seq)
        return {**seats[event.seat], **({"kind": "human"} if is_taken else {})}

    metrics = measure(source)
    own_factors = {k: v for k, v in facts.trial.factors.items() if k not in (HASH_FACTOR, POSITION_FACTOR)}
    tables: Mapping[str, Sequence[Row]] = {
        "sessions": [whole],
        "seats": [
            *_seats(session, seats),
            *(_other_seat(seat, seats) for seat in (state.supervisor, state.repairer) if seat),
        ],
        "messages": list(message_rows(events, doer)),
        "actions": list(_actions(events, doer)),
        "interventions": list(_interventions(events, state, seats)),
        "pauses": [_pause(pause, codes) for pause in pauses],
        "metrics": [
            {**seats.get(seat, {}), "metric": name, "value": None if value is None else value + 0}
            for seat, values in {"": metrics.session, **metrics.seats}.items()
            for name, value in values.items()
        ],
        "factors": [{"factor": name, "level": level} for name, level in own_factors.items()],
    }
    return {name: [{**heading, **row} for row in rows] for name, rows in tables.items()}


def _role(seat: str) -> str:
    return {SUPERVISOR: "supervisor", REPAIRER: "repairer"}.get(seat, "builder")


def _seats(session: Session, seats: Mapping[str, Row]) -> Iterator[Row]:
    for seat in session.facts.seats:
        alone = [result.alone for result in session.verdict.features if result.feature in seat.features]
        is_agent = seat.traits.uses_a_model
        yield {
            **seats[seat.name],
            "role": _role(seat.name),
            "label": seat.label,
            "scripted": seat.scripted,
            "features": "+".join(map(str, seat.features)),
            "end": seat.end,
            "passed_alone": all(alone) if alone and None not in alone else None,
            "steps": None if seat.traits.is_person else seat.steps,
            "cost": seat.cost if is_agent else None,
            "input_tokens": seat.input_tokens or None,
            "output_tokens": seat.output_tokens or None,
        }


def _other_seat(seat: SeatState, seats: Mapping[str, Row]) -> Row:
    member = seat.member
    return {
        **seats[seat.name],
        "role": _role(seat.name),
        "label": member.label,
        "scripted": member.scripted,
        "end": seat.end,
        "passed_alone": None,
        "steps": None if member.traits.is_person else seat.steps,
        "cost": seat.cost if member.traits.uses_a_model else None,
        "input_tokens": seat.input_tokens or None,
        "output_tokens": seat.output_tokens or None,
    }


def _actions(events: Sequence[ev.Event], doer: Doer) -> Iterator[Row]:
    holds = {event.action: event for event in reversed(events) if isinstance(event, ev.Held)}
    decisions = {event.action: event for event in events if isinstance(event, ev.Decided)}

    def more(event: ev.Acted) -> Row:
        decision = decisions.get(event.seq)
        return {
            **doer(event),
            "decision": ("approved" if decision.approved else "denied") if decision else None,
            "decided_by": _STEERERS[decision.by] if decision else None,
            "held_seconds": _on_the_clock(holds.get(event.seq), decision),
        }

    return action_rows(events, more)


def _interventions(events: Sequence[ev.Event], state: State, seats: Mapping[str, Row]) -> Iterator[Row]:
    def row(event: ev.Event, by: ev.Steerer, kind: str, to: Sequence[str]) -> Row:
        who = seats[SUPERVISOR] if by == "supervisor" else {"kind": "human"}
        what = {"by": _STEERERS[by], "intervention": kind, "to": " ".join(to)}
        return {"event": event.seq, "time": event.time, **who, **what}

    notes = [event for event in events if isinstance(event, ev.Noted)]
    returns = {one.began.seq: one.ended for seat in state.seats.values() for one in seat.takeovers}
    for event in events:
        match event:
            case ev.Advised():
                read = next(
                    (one.time for one in notes if one.seat in event.wakes and one.up_to >= event.seq), None
                )
                yield {
                    **row(event, event.protocol, "message", event.wakes),
                    "read_time": read,
                    "text": event.text,
                }
            case ev.Decided(approved=False):
                yield {
                    **row(event, event.by, "denial", [event.seat]),
                    "action": event.action,
                    "text": event.why,
                }
            case ev.TookOver():
                seconds = _on_the_clock(event, returns[event.seq])
                yield {**row(event, "observer", "take_over", [event.seat]), "seconds": seconds}


def _on_the_clock(start: ev.Event | None, end: ev.Event | None) -> float | None:
    if start is None or end is None or start.time is None or end.time is None:
        return None
    return round(end.time - start.time, 3)


def _pause(pause: PauseSpan, codes: Mapping[str, str]) -> Row:
    return {
        "event": pause.event,
        "time": pause.time,
        "cause": pause.cause,
        "participants": " ".join(codes[seat] for seat in pause.seats if seat in codes),
        "seconds": pause.seconds,
        "ended_by": pause.ended_by,
    }


class Person:
    """`sessions` has the rows of every session that was exported, by name."""

    def __init__(
        self,
        study: Study,
        roster: Roster,
        record: ParticipantRecord,
        sessions: Mapping[str, Tables],
        clean: Clean,
    ) -> None:
        self._study, self._roster, self._record, self._clean = study, roster, record, clean
        place = roster.place_of(record.code)
        assert place
        self._place = place
        self._assignments = {
            one.position: one for one in (roster.version.practice, *place.assignments) if one
        }
        self._sessions = {
            row["position"]: tables
            for tables in sessions.values()
            for row in tables["seats"]
            if row["participant"] == record.code
        }
        self._answers = list(self._answer_rows())

    def rows(self, is_shown: Callable[[str], bool]) -> Tables:
        """Of a session that is not shown, nothing is told but that it took place."""
        record = self._record
        tasks = [self._task(one, is_shown) for one in self._assignments.values()]
        sessions = {row["position"]: row["session"] for row in tasks}
        answers: list[Row] = [{**row, "session": sessions.get(row["position"])} for row in self._answers]
        version = version_fields(self._roster, record.consent.version, record.consent.at)
        whole: Row = {
            "participant": record.code,
            "place": record.place,
            "publish": record.consent.publish,
            "finished": bool(record.debriefed_at),
            "tasks_done": sum(row["ending"] == "done" and not row["practice"] for row in tasks),
            "seconds": self._since_consent(record.debriefed_at),
            "version": version["version"],
            "after_change": any(row.get("after_change") for row in (version, *tasks, *answers)),
        }
        return {"participants": [whole], "tasks": tasks, "answers": answers}

    def _task(self, one: Assignment, is_shown: Callable[[str], bool]) -> Row:
        attempt, tables = self._record.attempt(one.position), self._sessions.get(one.position)
        is_solo = self._study.file(self._roster.version.hash).settings[one.condition].solo
        row: dict[str, Any] = {
            "participant": self._record.code,
            "position": one.position,
            "condition": self._clean(one.condition),
            "practice": not one.position,
            "task": self._clean(one.task),
            "features": "+".join(map(str, sorted(one.features))),
            "own_feature": None if is_solo or one.seat == SUPERVISOR else one.feature,
            "seat": one.seat,
            "role": _role(one.seat),
            "ending": attempt.ending if attempt else None,
            "started_after": self._since_consent(attempt.started_at if attempt else None),
            "session": None,
            "withheld": False,
        }
        if tables is None:
            return row | {"ending": "partner_withdrew"} if one.position in self._place.lost else row
        session = tables["sessions"][0]
        row |= {key: session[key] for key in ("version", "after_change")}
        # An ending is noted when the participant next comes, and they may not have.
        row["ending"] = row["ending"] or (None if session["passed"] is None else "done")
        if not is_shown(str(session["session"])):
            return row | {"withheld": True}
        own = next(seat for seat in tables["seats"] if seat["participant"] == self._record.code)
        partner = next(
            (seat for seat in tables["seats"] if seat["seat"] not in (own["seat"], SUPERVISOR, REPAIRER)), {}
        )
        row |= {key: session[key] for key in (*_OF_THE_SESSION, *_OF_ITS_STEERING)}
        return row | {
            "passed_alone": own["passed_alone"],
            "partner": partner.get("participant") or partner.get("label"),
        }

    def _answer_rows(self) -> Iterator[Row]:
        for sitting in sorted(self._record.sittings, key=lambda sitting: sitting.started_at):
            file = self._study.file(sitting.version)
            form = next(one for one in file.questionnaires if one.name == sitting.questionnaire)
            task = None if sitting.position is None else self._assignments[sitting.position]
            heading: Row = {
                "participant": self._record.code,
                "questionnaire": self._clean(form.name),
                "when": form.when,
                "position": sitting.position,
                "condition": self._clean(task.condition) if task else None,
                "task": self._clean(task.task) if task else None,
                "handed_in": bool(sitting.finished_at),
                "started_after": self._since_consent(sitting.started_at),
                "seconds": seconds_between(sitting.started_at, sitting.finished_at),
                **version_fields(self._roster, sitting.version, sitting.started_at),
            }
            for question in form.asked(file.settings[task.condition] if task else None):
                answer = sitting.answers.get(question.id)
                yield {
                    **heading,
                    "question": self._clean(question.id),
                    "kind": question.kind,
                    "value": question.choices.index(answer) + 1 if answer in question.choices else None,
                    "text": self._clean(answer) if isinstance(answer, str) else None,
                }

    def _since_consent(self, at: str | None) -> float | None:
        return seconds_between(self._record.consent.at, at)


def question_rows(study: Study, roster: Roster, clean: Clean) -> Iterator[Row]:
    for number, version in enumerate(roster.versions, start=1):
        for form in study.file(version.hash).questionnaires:
            for question in form.questions:
                yield {
                    "version": number,
                    "questionnaire": clean(form.name),
                    "when": form.when,
                    "question": clean(question.id),
                    "kind": question.kind,
                    "text": clean(question.text),
                    "points": len(question.choices) or None,
                    "low": clean(question.low),
                    "high": clean(question.high),
                    "options": clean(" | ".join(question.options)),
                    "optional": question.optional,
                }


@functools.cache
def entries() -> list[Row]:
    book = tomllib.loads(files(__package__).joinpath("dictionary.toml").read_text(encoding="utf-8"))
    return [
        {"file": f"{name}.csv", "row": table["row"], "column": column, "type": kind, "meaning": meaning}
        for name, table in book["tables"].items()
        for column, entry in table["columns"].items()
        for kind, meaning in [book["shared"][column] if entry == "*" else entry]
    ]


def table_names() -> list[str]:
    return list(dict.fromkeys(str(entry["file"]).removesuffix(".csv") for entry in entries()))


def table_text(name: str, rows: Sequence[Row]) -> str:
    """A table with no rows still has its heading."""
    columns = [str(entry["column"]) for entry in entries() if entry["file"] == f"{name}.csv"]
    if not rows:
        return ",".join(columns) + "\n"
    return csv_of([{column: row.get(column) for column in columns} for row in rows])
