"""After each edit, tells both seats where their work would clash, once, and when that clears."""

from __future__ import annotations

from collections.abc import Sequence

from pairlab.judge.merging import judged_base
from pairlab.protocols import Protocol, Row
from pairlab.protocols._radar_scan import Alert, Scan, scan
from pairlab.record import events as ev
from pairlab.record.rulebook import rules_in
from pairlab.record.state import State
from pairlab.session.team import Team
from pairlab.threads import in_thread

MOST_OPEN = 12
"""For each seat. Further alerts wait for room, so that one sweeping edit does not flood a partner."""


class Radar(Protocol):
    summary = "warns of conflicts and changed symbols after each edit"
    prompt = """
    A radar compares your work with your teammates' after every edit. It tells both of you, once, when your
    changes would conflict in the merge, when one of you removed a name or changed a signature that the
    other's new code uses, or when both of you define the same name. It tells you again when that clears.
    Its line numbers are those of your own copy. Agree on who gives way, since you both get the warning.
    It reads names and lines, not behaviour, so its silence does not prove that the merged code works.
    """

    def __init__(self, name: str, team: Team) -> None:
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
        """A file that is half written hides a trouble, and has not mended it."""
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
