"""Decides whether a session that a person took part in may be exported."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

from pairlab.config import sessions_folder
from pairlab.exporters.session import ExportSession, slug
from pairlab.record import events as ev
from pairlab.record.consent import read_consent
from pairlab.record.log import read_events


def refusal(session: ExportSession, folders: Mapping[str, Sequence[Path]]) -> str | None:
    """Why no format may hold the session, if none may. A partner's view holds the person's messages too.

    A fork holds its ancestors' turns, so their answers count. `folders` has the known sessions, by id.
    """
    answers = [_answers(origin.id, folders) for origin in session.origins]
    for seat in (one.name for one in session.started.settings.seats if not one.traits.is_person):
        if answers[0].get(seat) is False:
            return f"seat {seat} holds a copy of a person's work; export the session that it came from"
    if not (sittings := _sittings(session)):
        return None
    for _, seat in sittings:
        if any(answer.get(seat) is False for answer in answers):
            return f"the person in seat {seat} refused publication"
    trial = session.started.settings.trial
    for seat in trial.participants if trial else ():
        if not answers[0].get(seat):
            return f"the participant in seat {seat} has no consent on record"
    return None


def withheld(session: ExportSession, folders: Mapping[str, Sequence[Path]], *, affirmed: bool) -> str | None:
    """Why the whole session must stay out of training data, if it must."""
    if reason := refusal(session, folders):
        return reason
    # Whoever sits down in a fork may be someone else, so each sitting needs an answer of its own.
    for position, seat in _sittings(session):
        if _answers(session.origins[position].id, folders).get(seat):
            continue
        if _is_study(session.origins[position]):
            return f"the participant in seat {seat} has no consent on record"
        if not affirmed:
            return f"the person in seat {seat} has no consent on record; if they agreed, pass --consented"
    return None


def copies_by_id(folders: Sequence[Path]) -> dict[str, list[Path]]:
    copies: dict[str, list[Path]] = {}
    for folder in folders:
        origins = [event for event in read_events(folder) if isinstance(event, ev.Started | ev.Forked)]
        copies.setdefault(origins[-1].id, []).append(folder.resolve())
    return copies


def _sittings(session: ExportSession) -> list[tuple[int, str]]:
    return [
        (position, seat.name)
        for position, origin in enumerate(session.origins)
        for seat in origin.settings.possible_seats
        if seat.traits.is_person and seat.name in session.state.all_seats
    ]


def _answers(session_id: str, folders: Mapping[str, Sequence[Path]]) -> dict[str, bool]:
    """A refusal in any copy of the session holds, since the others may be from before it."""
    answers: dict[str, bool] = {}
    for folder in (*folders.get(session_id, ()), sessions_folder() / slug(session_id)):
        for seat, agreed in read_consent(folder).items():
            answers[seat] = agreed and answers.get(seat, True)
    return answers


def _is_study(origin: ev.Started | ev.Forked) -> bool:
    return origin.settings.trial is not None
