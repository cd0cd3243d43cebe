"""After each edit, tells both seats where their work would clash, once, and when that clears."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from pairlab.judge.file_roles import FileRoles
from pairlab.judge.merge import judged_base, merge_work, work_of
from pairlab.protocols import Protocol, Row
from pairlab.record import events as ev
from pairlab.record.rules import Rules, rules_in
from pairlab.record.state import State
from pairlab.record.verdict import Clash
from pairlab.session.protocol import ProtocolRunner
from pairlab.symbols.changes import unreadable_files
from pairlab.symbols.clashes import BrokenUse, DuplicateDefinition, broken_uses, built_twice
from pairlab.symbols.outline import Definition
from pairlab.symbols.parse import outline_at
from pairlab.text.wording import first_few
from pairlab.threads import in_thread
from pairlab.vcs.store import Store

_MOST_PLACES = 4
_LONGEST_QUOTE = 240

MOST_OPEN = 12
"""For each seat. Further alerts wait for room, so that one sweeping edit does not flood a partner."""


@dataclass(frozen=True)
class Alert:
    """One seat's side of a clash between two. Every path and line in it is of the told seat's own copy."""

    seat: str
    partner: str
    kind: Literal["conflict", "changed", "relies", "twice"]
    """The seat `changed` what the partner uses, or it `relies` on what the partner changed."""
    subject: str
    """The file in conflict, or a file and a name, joined by a colon."""
    text: str
    when_cleared: str
    path: str
    line: int
    facts: frozenset[str]
    """The alert is worth saying again only when one of these is new. A line's number is never among them."""
    files: frozenset[str] = frozenset()
    """Both seats' files on which it rests. Never shown."""

    @property
    def key(self) -> str:
        return f"{self.kind} {self.partner} {self.subject}"


@dataclass(frozen=True)
class Scan:
    alerts: tuple[Alert, ...]
    unreadable: Mapping[str, frozenset[str]]
    """For each seat, the changed files that do not parse, in which a clash may be missed."""


def scan(store: Store, base: str, trees: Mapping[str, str], roles: FileRoles, rules: Rules) -> Scan:
    """Only the work that would be judged is read, so no test file is named or has any effect."""
    works = {seat: work_of(store, base, tree, roles, rules).tree for seat, tree in trees.items()}
    busy = [(seat, tree) for seat, tree in works.items() if tree != base]
    pairs = itertools.combinations(busy, 2)
    return Scan(
        tuple(alert for pair in pairs for alert in _between(store, base, pair, roles, rules)),
        {seat: unreadable_files(store, base, tree) for seat, tree in busy},
    )


@functools.lru_cache(maxsize=64)
def _between(
    store: Store, base: str, pair: tuple[tuple[str, str], ...], roles: FileRoles, rules: Rules
) -> tuple[Alert, ...]:
    trees = dict(pair)
    one, other = trees
    merge = merge_work(store, base, trees, roles, rules)
    alerts: list[Alert] = []
    for seat, partner in ((one, other), (other, one)):
        alerts += (_conflict(store, trees[seat], seat, partner, clash) for clash in merge.clashes)
    for changer, user in ((one, other), (other, one)):
        for broken in broken_uses(store, base, trees[changer], trees[user]):
            alerts += _both_sides(broken, changer, user)
    for twins in built_twice(store, base, trees[one], trees[other]):
        if not (merge.tree and _merge_into_one(store, merge.tree, twins)):
            alerts += _twice(twins, one, other)
    return tuple(alerts)


def _conflict(store: Store, tree: str, seat: str, partner: str, clash: Clash) -> Alert:
    path = _quote(clash.path) if clash.path != "." else "the layout of the folders"
    is_there = store.read(tree, clash.path) is not None
    spans = clash.lines.get(seat, ()) if is_there else ()
    outline = outline_at(store, tree, clash.path)
    places, names = [], set()
    for first, last in spans:
        inside = (outline.enclosing(line) for line in range(first, min(last, first + 20) + 1))
        name = next((found.name for found in inside if found), "")
        names.add(name)
        places.append(_within(f"line {first}" if first == last else f"lines {first}-{last}", name))
    absent = "" if is_there else ", which your copy does not have"
    where = f", at your {first_few(places, _MOST_PLACES)}" if places else absent
    return Alert(
        seat,
        partner,
        "conflict",
        clash.path,
        f"Your work and {partner}'s would conflict in {path}{where}.",
        f"Your work and {partner}'s no longer conflict in {path}.",
        clash.path,
        spans[0][0] if spans else 1,
        # While a file is half written, its functions cannot be told apart.
        frozenset(names if outline.is_whole else ()),
    )


def _both_sides(broken: BrokenUse, changer: str, user: str) -> Iterator[Alert]:
    change, name = broken.change, _quote(broken.change.name)
    subject, path = f"{change.path}:{change.name}", _quote(change.path)
    files = frozenset({change.path, *(use.path for use in broken.uses)})
    facts = frozenset({change.new.label if change.new else "removed"})
    if change.old and change.new:
        deed = f"changed `{_label(change.old)}` to `{_label(change.new)}`"
        mine = f"You {deed} at {path}:{change.new.first}, and {user}'s new code relies on the old form."
        theirs = f"{changer} {deed} in {path}, and your new code relies on the old form"
    else:
        mine = f"You removed or renamed `{name}` in {path}, and {user}'s new code uses it."
        theirs = f"{changer} removed or renamed `{name}` in {path}, and your new code uses it"
    places = first_few(
        [_within(f"{_quote(use.path)}:{use.line}", use.within) for use in broken.uses], _MOST_PLACES
    )
    yield Alert(
        changer,
        user,
        "changed",
        subject,
        mine,
        f"Your change to `{name}` no longer clashes with {user}'s code.",
        change.path,
        change.new.first if change.new else 1,
        facts,
        files,
    )
    yield Alert(
        user,
        changer,
        "relies",
        subject,
        f"{theirs} at {places}.",
        f"Your code no longer clashes with {changer}'s over `{name}`.",
        broken.uses[0].path,
        broken.uses[0].line,
        facts,
        files,
    )


def _merge_into_one(store: Store, merged: str, twins: DuplicateDefinition) -> bool:
    """Putting the same code in the same place is how two seats share it."""
    if twins.likeness != "identical" or twins.one.path != twins.other.path:
        return False
    found = outline_at(store, merged, twins.one.path)
    count = sum(definition.name == twins.name for definition in found.definitions)
    # Python lets the second copy replace the first, and a file in conflict has an alert of its own.
    return count <= 1 or found.language == "python" or not found.is_whole


def _twice(twins: DuplicateDefinition, one: str, other: str) -> Iterator[Alert]:
    name = _quote(twins.name)
    effect = "Once merged, they collide." if twins.collides else "One of them may be enough."
    for seat, partner, own, theirs in (
        (one, other, twins.one, twins.other),
        (other, one, twins.other, twins.one),
    ):
        assert own.new and theirs.new
        place = f"{_quote(own.path)}:{own.new.first}"
        as_what = f" {partner}'s is `{_label(theirs.new)}`." if theirs.new.signature else ""
        yield Alert(
            seat,
            partner,
            "twice",
            f"{own.path}:{twins.name}",
            f"You and {partner} both define `{name}`, you at {place}.{as_what} {effect}",
            f"You and {partner} no longer have two definitions of `{name}`.",
            own.path,
            own.new.first,
            frozenset({effect}),
            frozenset({own.path, theirs.path}),
        )


def _within(place: str, name: str) -> str:
    return f"{place} (in `{_quote(name)}`)" if name else place


def _label(definition: Definition) -> str:
    return _quote(definition.label)


def _quote(text: str) -> str:
    """A seat chose this text, so it must not start a line of its own or fill its partner's context."""
    shown = "".join(character if character.isprintable() else "?" for character in text[:_LONGEST_QUOTE])
    return shown + ("…" if len(text) > _LONGEST_QUOTE else "")


class Radar(Protocol):
    summary = "warns of conflicts and changed symbols after each edit"
    prompt = """
    A radar compares your work with your teammates' after every edit. It tells both of you, once, when your
    changes would conflict in the merge, when one of you removed a name or changed a signature that the
    other's new code uses, or when both of you define the same name. It tells you again when that clears.
    Its line numbers are those of your own copy. Agree on who gives way, since you both get the warning.
    It reads names and lines, not behaviour, so its silence does not prove that the merged code works.
    """

    def __init__(self, name: str, team: ProtocolRunner) -> None:
        super().__init__(name, team)
        self._scanned: tuple[str, ...] = ()
        self._alerts: dict[str, dict[str, Alert]] = {}
        self._rows: dict[str, list[Row]] = {}
        # Whoever takes only a workspace over in a fork has heard none of the earlier warnings.
        self._taken_over = {
            event.seat: event.seq
            for event in team.journal.events
            if isinstance(event, ev.Briefed) and event.takeover == "workspace"
        }

    async def react(self, event: ev.Event) -> None:
        state = self.state
        trees = (state.base, *(seat.tree for seat in state.seats.values()))
        if isinstance(event, ev.Snapshot | ev.BaseMoved | ev.Began) and trees != self._scanned:
            found = await in_thread(self._scan, state)
            self._scanned = trees
            for seat in self.seats:
                self._tell(seat, found)

    def board(self, seat: str | None) -> Sequence[Row]:
        if not self._scanned:
            # Until the first scan after a resume, what was shown still stands.
            shown = self.state.boards.get((self.name, seat))
            return shown.rows if shown else ()
        if seat:
            return self._rows[seat] or [
                Row(text="No clash with your teammates' work is in sight.", tone="good")
            ]
        rows = [
            Row(text=f"To {name}: {row.text}", tone=row.tone)
            for name in self.seats
            for row in self._rows[name]
        ]
        return rows or [Row(text="No clash is in sight.", tone="good")]

    def _scan(self, state: State) -> Scan:
        roles = self._team.tracker.roles
        trees = {name: seat.tree for name, seat in state.seats.items()}
        base = judged_base(self.store, state, roles)
        return scan(self.store, base, trees, roles, rules_in(state.terms))

    def _tell(self, seat: str, found: Scan) -> None:
        alerts = {alert.key: alert for alert in found.alerts if alert.seat == seat}
        told, rows = self._told(seat), []
        for key in [key for key in told if key not in alerts]:
            latest = told[key][-1]
            if self._may_be_hidden(latest, found):
                rows.append(Row(text=latest.text, tone="bad"))
            else:
                del told[key]
                self.record(
                    "cleared", str(latest.data["when_cleared"]), seat=seat, to=[seat], tone="good", key=key
                )
        waiting = 0
        for key, alert in alerts.items():
            if key not in told and len(told) >= MOST_OPEN:
                waiting += 1
                continue
            rows.append(Row(text=alert.text, tone="bad"))
            known = {str(fact) for event in told.get(key, ()) for fact in _listed(event, "facts")}
            if key not in told or not alert.facts <= known:
                told.setdefault(key, []).append(self._warn(alert))
        if waiting:
            rows.append(Row(text=f"{waiting} more will be named as these clear.", tone="open"))
        self._rows[seat] = rows
        self._alerts[seat] = self._alerts.get(seat, {}) | alerts

    def _warn(self, alert: Alert) -> ev.ProtocolEvent:
        return self.record(
            "warning",
            alert.text,
            seat=alert.seat,
            to=[alert.seat],
            wakes=[alert.seat],
            tone="bad",
            key=alert.key,
            kind=alert.kind,
            partner=alert.partner,
            path=alert.path,
            line=alert.line,
            facts=[*sorted(alert.facts)],
            when_cleared=alert.when_cleared,
        )

    def _told(self, seat: str) -> dict[str, list[ev.ProtocolEvent]]:
        """The warnings that the seat's present holder has had and that still stand, by key."""
        since = self._taken_over.get(seat, 0)
        told: dict[str, list[ev.ProtocolEvent]] = {}
        for event in self.records("warning", "cleared"):
            if event.seat != seat or event.seq < since:
                continue
            if event.label == "warning":
                told.setdefault(str(event.data["key"]), []).append(event)
            else:
                told.pop(str(event.data["key"]), None)
        return told

    def _may_be_hidden(self, warning: ev.ProtocolEvent, found: Scan) -> bool:
        """A half-written file hides a clash, and has not fixed it."""
        assert warning.seat
        if warning.data["kind"] == "conflict":
            return False
        seats = (warning.seat, str(warning.data["partner"]))
        unreadable = {path for seat in seats for path in found.unreadable.get(seat, ())}
        alert = self._alerts.get(warning.seat, {}).get(str(warning.data["key"]))
        # The log may not name the partner's files, so after a resume any of them could be the one.
        return bool(unreadable & alert.files if alert else unreadable)


def _listed(event: ev.ProtocolEvent, key: str) -> Sequence[object]:
    value = event.data.get(key)
    return value if isinstance(value, list) else ()
