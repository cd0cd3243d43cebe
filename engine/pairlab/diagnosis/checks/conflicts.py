"""Work that does not fit together: a merge conflict, a changed signature, or one thing built twice."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

from pairlab.diagnosis.edit_places import definitions_at
from pairlab.diagnosis.evidence import Evidence
from pairlab.diagnosis.findings import Finding, found, located, short_list
from pairlab.diagnosis.history import Edit, History
from pairlab.diagnosis.work import ChangedLines, edits_behind, edits_making
from pairlab.judge.set_aside import is_test_file
from pairlab.record import events as ev
from pairlab.record.verdict import Clash
from pairlab.symbols.changes import SymbolChange, changed_definitions
from pairlab.symbols.clashes import DuplicateDefinition, Location, broken_uses, built_twice
from pairlab.symbols.parse import outline_at
from pairlab.vcs.store import Store

_MOST_LINES_NAMED = 400
_MOST_FILES_NAMED = 3

_MOST_FOR_A_PAIR = 5


def conflict(evidence: Evidence) -> Iterator[Finding]:
    history = evidence.history
    if history.verdict.merge.status != "conflict":
        return
    onsets: dict[int, tuple[ev.Forecast, list[Clash]]] = {}
    for forecast, clash in _lasting(history) if history.files == "steps" else ():
        onsets.setdefault(forecast.seq, (forecast, []))[1].append(clash)
    for forecast, clashes in onsets.values():
        yield _after_an_edit(evidence, forecast, clashes)
    if not onsets:
        yield _in_the_end(evidence)


def _lasting(history: History) -> list[tuple[ev.Forecast, Clash]]:
    """For each file that still conflicts, the first forecast of its unbroken run."""
    since: dict[str, tuple[ev.Forecast, Clash]] = {}
    for event in history.events:
        if isinstance(event, ev.Forecast):
            since = {clash.path: since.get(clash.path, (event, clash)) for clash in event.merge.clashes}
    return [onset for path, onset in since.items() if path in history.verdict.merge.files]


def _after_an_edit(evidence: Evidence, forecast: ev.Forecast, clashes: list[Clash]) -> Finding:
    history, paths = evidence.history, tuple(clash.path for clash in clashes)
    earlier = [edit for edit in history.edits if edit.seq < forecast.seq]
    trees = {edit.seat: edit.trees[1] for edit in earlier if edit.trees}
    where = short_list(
        [
            located(clash.path, _definitions(history, clash, trees))
            if position < _MOST_FILES_NAMED
            else clash.path
            for position, clash in enumerate(clashes)
        ],
        _MOST_FILES_NAMED,
    )
    lasted = "for good" if history.state.verdict or history.imported else "and still does"
    lasted = "until it was repaired" if history.verdict.repaired else lasted
    cause = next(
        event
        for event in reversed(history.events)
        if event.seq < forecast.seq and isinstance(event, ev.Snapshot | ev.BaseMoved | ev.Started)
    )
    if not isinstance(cause, ev.Snapshot) or cause.shared:
        text = f"After the base moved, the merge conflicted {lasted}, at {where}."
        return found("conflict", None, text, forecast.seq, cause.seq, paths=paths, decisive=True)
    theirs = [
        edit
        for overlap in evidence.overlaps
        if overlap.partner == cause.seat and overlap.path in paths
        for edit in [edit for edit in edits_behind(history, overlap) if edit.seq < cause.seq][:1]
    ]
    partners = short_list(
        seat for clash in clashes for seat, lines in clash.lines.items() if lines and seat != cause.seat
    )
    against = f" with {partners}'s work" if partners else ""
    text = f"After {cause.seat}'s edit the merge conflicted {lasted}: it first clashed{against} at {where}."
    others = (cause.action, forecast.seq, *(edit.seq for edit in theirs))
    finding = found("conflict", cause.seat, text, cause.seq, *others, paths=paths, decisive=True)
    # With no times, the clash is certain, but not which of the two edits came second.
    return finding if history.is_order_known else finding.model_copy(update={"sure": "likely"})


def _in_the_end(evidence: Evidence) -> Finding:
    history = evidence.history
    trees = {name: seat.tree for name, seat in history.state.seats.items()}
    clashes = {clash.path: clash for clash in history.verdict.merge.clashes}
    paths = tuple(sorted(evidence.contested))
    where = short_list(
        located(path, _definitions(history, clashes.get(path, Clash(path=path)), trees)) for path in paths
    )
    text = (
        f"The final patches conflict{f' at {where}' if where else ''}; the log cannot tell since which edit."
    )
    edits = [edit.seq for overlap in evidence.overlaps for edit in edits_behind(history, overlap)[:1]]
    at = max(edits, default=history.state.seq)
    return found("conflict", None, text, at, *edits, history.state.seq, paths=paths, decisive=True)


def _definitions(history: History, clash: Clash, trees: dict[str, str]) -> list[str]:
    """Those in which every side clashes, or else all that any side has there."""
    if history.store is None:
        return []
    sides = []
    for seat, spans in clash.lines.items():
        lines = [line for first, last in spans for line in range(first, last + 1)[:_MOST_LINES_NAMED]]
        sides += (
            [definitions_at(history.store, trees[seat], clash.path, lines)] if seat in trees and lines else []
        )
    every = [name for side in sides for name in side]
    return [name for name in every if all(name in side for side in sides)] or every


def broken_interface(evidence: Evidence) -> Iterator[Finding]:
    history = evidence.history
    store, seats = history.store, history.state.seats
    assert store
    for changer, user in itertools.permutations(seats, 2):
        for broken in broken_uses(store, history.state.base, seats[changer].tree, seats[user].tree)[
            :_MOST_FOR_A_PAIR
        ]:
            change, uses = broken.change, [use for use in broken.uses if not is_test_file(use.path)]
            if not uses or is_test_file(change.path):
                continue
            what = f"removed {change.name} from {change.path}"
            if change.old and change.new:
                what = f"changed {change.old.label} in {change.path} to {change.new.label}"
            where = short_list((located(use.path, filter(None, [use.within])) for use in uses), 2)
            text = f"{changer} {what}, and {user}'s new code at {where} relies on it as it was."
            changed = _last_edit_making(history, changer, change)
            used = _last_edit_writing(history, user, uses[0])
            paths = tuple(dict.fromkeys((change.path, *(use.path for use in uses))))
            finding = found(
                "broken_interface", changer, text, changed, used, paths=paths, decisive=_fails(history)
            )
            yield _if_told(evidence, finding, changer, user, change.name, used)


def duplicate_work(evidence: Evidence) -> Iterator[Finding]:
    history = evidence.history
    store, seats = history.store, history.state.seats
    assert store
    for one, other in itertools.combinations(seats, 2):
        both = built_twice(store, history.state.base, seats[one].tree, seats[other].tree)
        for twins in [twins for twins in both if _is_wasted(history, store, twins)][:_MOST_FOR_A_PAIR]:
            if _was_taken_in(history, one, twins.one) or _was_taken_in(history, other, twins.other):
                continue
            (early, first), (late, second) = sorted(
                [
                    (_last_edit_making(history, one, twins.one), one),
                    (_last_edit_making(history, other, twins.other), other),
                ]
            )
            paths = tuple(dict.fromkeys((twins.one.path, twins.other.path)))
            text = f"{one} and {other} each built their own {twins.name}, in {short_list(paths)}."
            is_decisive = twins.collides and (_fails(history) or not evidence.contested.isdisjoint(paths))
            seat = second if history.is_order_known and history.files == "steps" else None
            finding = found("built_twice", seat, text, late, early, paths=paths, decisive=is_decisive)
            finding = _if_told(evidence, finding, first, second, twins.name, late)
            yield finding if finding.cause else _if_told(evidence, finding, second, first, twins.name, early)


def _is_wasted(history: History, store: Store, twins: DuplicateDefinition) -> bool:
    """Teams write the same text in the same place on purpose, since git makes one of it."""
    if is_test_file(twins.one.path) or is_test_file(twins.other.path):
        return False
    merged = history.verdict.merge.tree
    if twins.one.path != twins.other.path or not merged:
        return True
    if twins.one.path in history.verdict.merge.files:
        return twins.likeness != "identical"
    return len(outline_at(store, merged, twins.one.path).named(twins.name)) > 1


def _fails(history: History) -> bool:
    return any(result.merged is False and result.alone is not False for result in history.verdict.features)


def _if_told(evidence: Evidence, finding: Finding, teller: str, doer: str, name: str, done: int) -> Finding:
    """The seat that had been told of the name, and ignored it, is at fault."""
    history = evidence.history
    began = next((edit.began for edit in history.edits if edit.seq == done), 0)
    for claim in evidence.chat.claims:
        read = history.reads.get((claim.message.seq, doer), began)
        is_named = any(f".{name}".endswith(f".{symbol}") for symbol in claim.statement.named.symbols)
        if claim.seat == teller and read < began and is_named:
            text = f"{finding.text.removesuffix('.')}, though {doer} had read {teller}'s word on it."
            events = tuple(sorted({*finding.events, claim.message.seq, read}))
            changes = {"cause": "expectation", "seat": doer, "text": text, "events": events, "at": done}
            return finding.model_copy(update=changes)
    return finding


def _last_edit_making(history: History, seat: str, change: SymbolChange) -> int:
    """The seat's last edit that did this to the definition."""
    edits = [edit for edit in history.edits_by(seat) if change.path in edit.paths]
    for edit in reversed(edits):
        if _makes(history, edit, change):
            return edit.seq
    return edits[-1].seq if edits else _last_snapshot(history, seat)


def _was_taken_in(history: History, seat: str, change: SymbolChange) -> bool:
    merges = (edit for edit in history.edits if edit.seat == seat and not edit.is_own)
    return any(_makes(history, edit, change) for edit in merges)


def _makes(history: History, edit: Edit, change: SymbolChange) -> bool:
    made = changed_definitions(history.store, *edit.trees) if history.store and edit.trees else ()
    return any(
        (item.path, item.name, item.status) == (change.path, change.name, change.status) for item in made
    )


def _last_edit_writing(history: History, seat: str, use: Location) -> int:
    """The seat's last edit that wrote the line."""
    assert history.store
    content = history.store.read(history.state.seats[seat].tree, use.path) or b""
    line = "".join(content.decode(errors="replace").split("\n")[use.line - 1 : use.line]).strip()
    edits = [edit for edit in history.edits_by(seat) if use.path in edit.paths]
    edits = edits_making(history, seat, use.path, [ChangedLines(0, 0, use.line, (), (line,))]) or edits
    return edits[-1].seq if edits else _last_snapshot(history, seat)


def _last_snapshot(history: History, seat: str) -> int:
    own = [event.seq for event in history.events if isinstance(event, ev.Snapshot) and event.seat == seat]
    return own[-1] if own else history.state.seq
