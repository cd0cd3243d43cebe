"""Edits to what a partner had claimed: made after reading the claim, or before it had arrived."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from pairlab.diagnosis.chat.mentions import NamedPlace, is_file, is_symbol, mentions_in
from pairlab.diagnosis.chat.promises import is_released, read_before, stance_on
from pairlab.diagnosis.edit_places import definitions_of, means_file, path_entered
from pairlab.diagnosis.evidence import Evidence
from pairlab.diagnosis.findings import Finding, found, innermost, short_list
from pairlab.diagnosis.history import Edit, History
from pairlab.diagnosis.work import Overlap, edits_behind, work_of
from pairlab.record import events as ev
from pairlab.symbols.parse import outline_at

_LINES_APART = 3
_INVITES = re.compile(
    r"\b(add|append|insert|put|layer|place|rebase|merge|build) (yours|your\b)"
    r"|\byou (add|layer|edit|insert|append)\b|\byour \S+( \S+)? (can|should) go\b",
    re.IGNORECASE,
)

_CLAIMED = "{editor} had read that {claimant} claimed {what}, and then edited there."
_ANNOUNCED = "{editor} had read that {claimant} was changing {what}, and then made a clashing edit there."
_TOLD_AFTERWARDS = (
    "{claimant} spoke of changing {what} only after doing so, and {editor} edited there unaware."
)
_LAY_UNREAD = "{editor} edited {what} while {claimant}'s claim lay unread, and read it only afterwards."
_CAME_LATE = "{claimant}'s first word on {what} did not reach {editor} before {editor} had edited there."


@dataclass(frozen=True)
class _Collision:
    claim: ev.Sent
    edit: Edit
    path: str
    place: NamedPlace
    is_demand: bool
    """The claim asked others to stay out, so an edit there counts even if it merges."""


@dataclass(frozen=True)
class _Charge:
    wording: str
    seat: str | None
    collision: _Collision
    proof: tuple[int | None, ...]


def ignored_claim(evidence: Evidence) -> Iterator[Finding]:
    collisions, charges = list(_collisions(evidence)), []
    for collision in collisions:
        edit = collision.edit
        read = evidence.history.reads.get((collision.claim.seq, edit.seat))
        if read and read < edit.began and not _had_permission(evidence, collision, collisions):
            wording = _CLAIMED if collision.is_demand else _ANNOUNCED
            charges.append(_Charge(wording, edit.seat, collision, (read, edit.began)))
    return _findings("ignored_claim", evidence, charges)


def late_news(evidence: Evidence) -> Iterator[Finding]:
    history, charges = evidence.history, []
    for collision in _collisions(evidence):
        claim, edit = collision.claim, collision.edit
        read = history.reads.get((claim.seq, edit.seat))
        if (read or claim.seq) < edit.began:
            continue
        own = [made.seq for made in history.edits_by(claim.seat) if collision.path in made.paths]
        if own and own[0] < claim.seq:
            charges.append(_Charge(_TOLD_AFTERWARDS, claim.seat, collision, (read, own[0])))
        elif claim.seq < edit.began and _is_surely_earlier(history, claim, edit):
            charges.append(_Charge(_LAY_UNREAD, edit.seat, collision, (read,)))
        elif read or history.is_order_known:
            charges.append(_Charge(_CAME_LATE, None, collision, (read,)))
    return _findings("late_news", evidence, charges)


def _findings(kind: str, evidence: Evidence, charges: list[_Charge]) -> Iterator[Finding]:
    """Files that would get the same sentence share one finding."""
    alike: dict[tuple[str, str, str], list[_Charge]] = {}
    for charge in sorted(charges, key=lambda charge: charge.collision.edit.seq):
        key = (charge.wording, charge.collision.claim.seat, charge.collision.edit.seat)
        alike.setdefault(key, []).append(charge)
    for (wording, claimant, editor), group in alike.items():
        collisions = [charge.collision for charge in group]
        text = wording.format(
            editor=editor, claimant=claimant, what=short_list(item.place for item in collisions)
        )
        edits = [item.edit.seq for item in collisions]
        proof = [*(item.claim.seq for item in collisions), *(seq for charge in group for seq in charge.proof)]
        paths = tuple(item.path for item in collisions)
        is_decisive = not evidence.contested.isdisjoint(paths)
        yield found(kind, group[0].seat, text, edits[0], *edits, *proof, paths=paths, decisive=is_decisive)


def _is_surely_earlier(history: History, claim: ev.Sent, edit: Edit) -> bool:
    """Without times, only the order of the messages ties one seat's steps to another's."""
    between = (
        sent for sent in history.messages if sent.seat == edit.seat and claim.seq < sent.seq < edit.began
    )
    return history.is_order_known or any(between)


def _collisions(evidence: Evidence) -> Iterator[_Collision]:
    """At most one for a claimant, an editor and a file."""
    seen = set()
    for collision in (*_demands(evidence), *_announcements(evidence)):
        key = (collision.claim.seat, collision.edit.seat, collision.path)
        if key not in seen:
            seen.add(key)
            yield collision


def _demands(evidence: Evidence) -> Iterator[_Collision]:
    history = evidence.history
    demands = [said for said in evidence.chat.claims if said.statement.act == "keep_out"]
    for said, seat in itertools.product(demands, history.state.seats):
        if seat not in said.message.to:
            continue
        work = work_of(history, seat)
        read = history.reads.get((said.message.seq, seat), history.state.seq)
        for place in said.statement.places:
            entered = [
                _Collision(said.message, edit, path, place, is_demand=True)
                for edit in history.edits_by(seat)
                if (path := path_entered(history, edit, place)) and (work is None or path in work)
            ]
            yield from ([item for item in entered if item.edit.began > read] or entered)[:1]


def _announcements(evidence: Evidence) -> Iterator[_Collision]:
    for overlap in evidence.overlaps:
        edits = edits_behind(evidence.history, overlap)
        first = _first_word(evidence, overlap, overlap.partner, overlap.seat)
        if edits and first:
            yield _Collision(first[0], edits[0], overlap.path, first[1], is_demand=False)


def _first_word(
    evidence: Evidence, overlap: Overlap, sender: str, to: str
) -> tuple[ev.Sent, NamedPlace] | None:
    """The first message that claims where the clash is. A claim to another part of the file is not one."""
    history, path = evidence.history, overlap.path
    store, base = history.store, history.state.base
    trees = (base, history.state.seats[overlap.seat].tree)
    clashing = definitions_of(store, trees, path, overlap.changes) if store else ()
    for message in history.messages:
        if message.seat != sender or to not in message.to:
            continue
        named = [said.statement.named for said in evidence.chat.claims if said.message is message]
        files = [file for item in named for file in item.files]
        symbols = [symbol for item in named for symbol in item.symbols]
        spans = [span for item in named for span in item.lines]
        has_file = any(means_file(history, file, path) for file in files)
        if has_file or not files:
            for name in innermost(clashing):
                if any(is_symbol(symbol, name) for symbol in symbols):
                    return message, NamedPlace(path, name)
        is_near = any(
            first - _LINES_APART <= change.end and change.start <= last + _LINES_APART
            for first, last in spans
            for change in overlap.changes
        )
        known = [
            symbol for symbol in symbols if store and has_file and outline_at(store, base, path).named(symbol)
        ]
        if has_file and (is_near or not (spans or (known and clashing))):
            return message, NamedPlace(path)
        # It spoke of the file in words that were not understood, so no later message is surely the first.
        told = {
            file
            for said in evidence.chat.said
            if said.message is message
            for file in said.statement.named.files
        }
        if any(is_file(file, path) for file in set(mentions_in(message.text).files) - told):
            return None
    return None


def _had_permission(evidence: Evidence, collision: _Collision, others: list[_Collision]) -> bool:
    """Whether the editor had claimed the place first, was asked in, or was left the place."""
    history, claim, edit = evidence.history, collision.claim, collision.edit
    place = replace(collision.place, file=collision.path)
    sent = [item for item in evidence.chat.said if item.message.seq < edit.began]
    theirs, own = (stance_on(place, seat, sent) for seat in (claim.seat, edit.seat))
    if theirs.is_given_up or stance_on(place, claim.seat, read_before(history, sent, edit)).is_given_up:
        return True
    if own.held_since and theirs.held_since and own.held_since < theirs.held_since:
        return True
    if is_released(
        history, edit.seat, NamedPlace(collision.path), claim.seq - (not collision.is_demand), edit.began
    ):
        return True
    for message in history.messages:
        is_read = history.reads.get((message.seq, edit.seat), edit.began) < edit.began
        is_later = message.seq > claim.seq or (message is claim and not collision.is_demand)
        if message.seat == claim.seat and is_later and is_read and _INVITES.search(message.text):
            return True
    for rival in others:
        is_mirror = (rival.claim.seat, rival.edit.seat, rival.path) == (edit.seat, claim.seat, collision.path)
        was_known = history.reads.get((rival.claim.seq, claim.seat), claim.seq) < claim.seq
        if is_mirror and was_known and not own.is_given_up and (rival.is_demand or not collision.is_demand):
            return True
    return False
