"""Deletes all that is kept of one participant, and empties their place."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass
from pathlib import Path

from pairlab.config import sessions_folder
from pairlab.errors import InputError
from pairlab.files import async_locked
from pairlab.launch.tokens import revoke_token
from pairlab.record.log import is_session
from pairlab.study.delete_session import erase_cached, erase_session, origins_in
from pairlab.study.folder import Study
from pairlab.study.participation import presence_file
from pairlab.study.records import Export, ParticipantRecord, Roster, SchedulePlace
from pairlab.study.start import known_code


@dataclass(frozen=True)
class ParticipantData:
    """What is kept of one participant."""

    code: str
    place: int
    has_consented: bool
    sessions: tuple[Path, ...]
    """With forks and copies among the saved sessions."""
    shared: tuple[tuple[str, int], ...]
    """The code of whoever else loses a session, and its position."""
    exports: tuple[Export, ...]
    """Those made since they consented, which a withdrawal does not reach."""


def holdings_of(study: Study, typed_code: str) -> ParticipantData:
    roster = study.roster()
    code = known_code(roster, typed_code)
    place = roster.place_of(code)
    assert place
    own, shared = [], []
    for folder in sorted(study.sessions_folder.glob("*")):
        names, _, position = folder.name.rpartition("-")
        if code in (codes := names.split("+")):
            own.append(folder)
            shared += [(other, int(position)) for other in codes if other != code and position.isdigit()]
    has_consented, since = study.record_file(code).path.exists(), ""
    # A damaged record must not stand in the way of its own deletion.
    with contextlib.suppress(InputError):
        since = record.consent.at if (record := study.record(code)) else ""
    exports = tuple(export for export in roster.exports if has_consented and export.at >= since)
    return ParticipantData(
        code, place.number, has_consented, (*own, *_forks(study, code)), tuple(shared), exports
    )


async def withdraw(study: Study, typed_code: str) -> ParticipantData:
    """What was deleted. The place is emptied last, so that trying again finishes a job that was cut short."""
    code = known_code(study.roster(), typed_code)
    revoke_token(study.folder, code)
    async with async_locked(study.sessions_folder):
        held = holdings_of(study, code)
        _change_places(study, held, empty=False)
        for other, position in held.shared:
            _tell_partner(study, other, position)
        for folder in held.sessions:
            await erase_session(folder)
        erase_cached()
        async with async_locked(study.records_folder):
            for file in study.records_folder.glob(f"*{code}.json*"):
                file.unlink()
        presence_file(code).unlink(missing_ok=True)
        _change_places(study, held, empty=True)
        # A `study run` in the meantime would have seen a holder with no token, and issued one.
        revoke_token(study.folder, code)
    return held


def _change_places(study: Study, held: ParticipantData, *, empty: bool) -> None:
    positions = {position for _, position in held.shared}

    def changed(place: SchedulePlace) -> SchedulePlace:
        is_own = place.number == held.place
        meetings = {one.position for one in place.assignments if is_own or one.partner_place == held.place}
        place = place.model_copy(update={"lost": tuple(sorted({*place.lost, *(positions & meetings)}))})
        if is_own and empty:
            # Someone who declined, or never came, was never in the study.
            withdrawals = place.withdrawals + held.has_consented
            return place.model_copy(update={"code": None, "withdrawals": withdrawals})
        return place

    def change(roster: Roster | None) -> Roster:
        assert roster
        places = {place.number: changed(place) for place in roster.places}
        own = places[held.place]
        for number in {one.partner_place for one in own.assignments if one.partner_place and empty}:
            # A task can be worked again once neither place is held by anyone who has met it.
            holder = places[number].code
            record = study.record(holder) if holder else None
            lost = tuple(position for position in own.lost if record and record.attempt(position))
            for freed in (number, held.place):
                places[freed] = places[freed].model_copy(update={"lost": lost})
        return roster.model_copy(update={"places": tuple(places.values())})

    study.change_roster(change)


def _tell_partner(study: Study, code: str, position: int) -> None:
    """Their answers about that task are their own, and stay."""

    def change(record: ParticipantRecord | None) -> ParticipantRecord:
        assert record
        attempt = record.attempt(position)
        # A fault may name the session's folder, and so the other's code.
        gone = {"session": None, "ending": "partner_withdrew", "fault": None}
        return record.having(attempt.model_copy(update=gone)) if attempt else record

    if study.record_file(code).path.exists():
        study.change_record(code, change)


def _forks(study: Study, code: str) -> list[Path]:
    """A fork begins with its parent's log, and so holds the person's work and code."""
    found = []
    for folder in sorted({path.resolve() for path in sessions_folder().glob("*")}):
        if is_session(folder) and folder.parent != study.sessions_folder:
            started = next(origins_in(folder), None)
            trial = started.settings.trial if started else None
            if trial and code in trial.participants.values():
                found.append(folder)
    return found
