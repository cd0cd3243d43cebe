"""Success with and without the repairs of merges, and how much of the gap to solo they close."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from pairlab.reports import ConditionSessions, Session
from pairlab.reports.comparisons import ReportInput, paired
from pairlab.reports.corpus import JUDGED, judge_command, solo_family
from pairlab.reports.document import Bar, Bars, Block, Note, Section, Table
from pairlab.reports.facts import WITH_REPAIR
from pairlab.reports.numbers import (
    FEW_TASKS,
    amount,
    fraction,
    interval_fields,
    interval_in,
    span,
)
from pairlab.stats.bootstrap import share_of_gap_closed
from pairlab.stats.paired import paired_gap
from pairlab.stats.rates import Rate
from pairlab.text.wording import count, money

Row = dict[str, Any]


@dataclass(frozen=True)
class _Repaired:
    """A team's sessions that were judged with one list of repairs."""

    team: ConditionSessions
    """As the rest of the report counts it."""
    scoring: str
    label: str

    @cached_property
    def after(self) -> ConditionSessions:
        return self.team.under(self.scoring)

    @cached_property
    def before(self) -> ConditionSessions:
        return self.after.without_repair()

    @cached_property
    def rates(self) -> dict[str, Rate]:
        return {
            "without": self.before.rate(),
            "with": self.after.rate(),
            "finished": self.after.rate(_was_finished),
            "failed": self.after.rate(_then_failed),
            "wrong": self.after.rate(_failed_with_good_work),
        }

    @property
    def cost(self) -> float | None:
        costs = [session.verdict.repair_cost for session in self.after.judged]
        return None if None in costs else round(sum(filter(None, costs)), 6)

    def heading(self) -> Row:
        return {**self.after.heading(), "repair": self.scoring.partition(WITH_REPAIR)[2]}


def _was_finished(session: Session) -> bool | None:
    verdict = session.verdict
    return bool(verdict.repaired_by) if verdict.repaired_by or verdict.outcome == "conflict" else None


def _then_failed(session: Session) -> bool | None:
    return not session.passed if session.verdict.repaired_by else None


def _failed_with_good_work(session: Session) -> bool | None:
    return _then_failed(session) if all(result.alone for result in session.verdict.features) else None


def build(subject: ReportInput) -> Section:
    found = [one for team in subject.corpus.teams for one in _repaired(team)]
    gaps = [(one, solo) for one in found for solo in _solos(subject, one)]
    tables = {"repairs": list(map(_row, found)), "repair_gaps": [_gap_row(*gap) for gap in gaps]}
    blocks: list[Block] = []
    if found:
        blocks += [_success(found, tables["repairs"]), _figure(found), _attempts(found)]
        blocks += _closed(gaps, tables["repair_gaps"])
        blocks += _notes(subject, found, gaps)
    return Section("Repairs", blocks, tables, tables)


def _repaired(team: ConditionSessions) -> list[_Repaired]:
    verdicts = (verdict for session in team.judged for verdict in session.facts.verdicts)
    scorings = sorted({one.scoring for one in verdicts if one.repair and one.outcome in JUDGED})
    own = team.rules.partition(WITH_REPAIR)[0]
    name = replace(team, rules=own, name=team.name.replace(team.rules, own)).label
    found = []
    for scoring in scorings:
        rules, _, repairs = scoring.partition(WITH_REPAIR)
        found.append(_Repaired(team, scoring, f"{name}, by {repairs}{f' under {rules}' * (rules != own)}"))
    return [one for one in found if one.after.judged]


def _solos(subject: ReportInput, one: _Repaired) -> list[ConditionSessions]:
    """Those that the team is compared with. One that lacks the repair's rules serves under its own."""
    pairs = (pair for pair in subject.matched() if one.team in pair)
    solos = [side for pair in pairs for side in pair if side.is_solo]
    versions = [
        again if len((again := solo.under(one.scoring)).judged) == len(solo.judged) else solo
        for solo in solos
    ]
    return [solo for solo in versions if paired(solo, one.after)]


def _row(one: _Repaired) -> Row:
    gain = paired_gap(list(paired(one.after, one.before).values()))
    row = {**one.heading(), "judged": one.rates["with"].trials, "conflicts": one.rates["finished"].trials}
    row |= {"finished_with_good_work": one.rates["wrong"].trials, "cost": one.cost}
    for name, rate in one.rates.items():
        row |= {f"passed_{name}" if name.startswith("with") else name: rate.hits, f"{name}_rate": rate.value}
        row |= interval_fields(rate.interval, f"{name}_")
    return row | {"gain": gain.difference, **interval_fields(gain.interval, "gain_")}


def _gap_row(one: _Repaired, solo: ConditionSessions) -> Row:
    before, after = (list(paired(solo, team).values()) for team in (one.before, one.after))
    old, new, closed = paired_gap(before), paired_gap(after), share_of_gap_closed(before, after)
    return {
        **one.heading(),
        "solo": solo.name,
        "solo_rules": solo.rules,
        "pairs": old.pairs,
        "tasks": old.clusters,
        "solo_rate": old.first,
        "without_rate": old.second,
        "with_rate": new.second,
        "gap_without": old.difference,
        **interval_fields(old.interval, "gap_without_"),
        "gap_with": new.difference,
        **interval_fields(new.interval, "gap_with_"),
        "closed": closed.value,
        **interval_fields(closed.interval, "closed_"),
        "closed_undefined_draws": closed.undefined_draws,
    }


def _share(rate: Rate) -> str:
    return f"{fraction(rate)} ({amount(rate.value)})" if rate.trials else fraction(rate)


def _success(found: Sequence[_Repaired], rows: Sequence[Row]) -> Table:
    cells = [
        [
            one.label,
            _share(one.rates["without"]),
            _share(one.rates["with"]),
            amount(row["gain"], "points"),
            span(interval_in(row, "gain_"), "points"),
        ]
        for one, row in zip(found, rows, strict=True)
    ]
    caption = "The same sessions, before and after their conflicts were repaired. The gain is in points."
    return Table(["Team", "Without repair", "With repair", "Gain", "95% interval"], cells, caption)


def _figure(found: Sequence[_Repaired]) -> Bars:
    bars = [
        Bar(f"{one.label}: {side}", one.rates[side].value, one.rates[side].interval, colour)
        for one in found
        for colour, side in enumerate(("without", "with"), start=1)
    ]
    caption = "Success without and with the repair, with 95% intervals clustered by task."
    return Bars(name="repairs", caption=caption, axis="Success", bars=bars)


def _attempts(found: Sequence[_Repaired]) -> Table:
    cells = [
        [
            one.label,
            *(_share(one.rates[name]) for name in ("finished", "failed", "wrong")),
            span(one.rates["wrong"].interval),
        ]
        for one in found
    ]
    caption = (
        "Finished: of the conflicts, those that a repair merged. Then failed: of those, the merges that"
        " failed the tests. Wrong: the same, counting only work whose features all passed alone."
    )
    return Table(["Team", "Finished", "Then failed", "Wrong", "95% interval"], cells, caption, name="mended")


def _closed(gaps: Sequence[tuple[_Repaired, ConditionSessions]], rows: Sequence[Row]) -> Iterator[Block]:
    if not gaps:
        yield Note("No solo condition is compared with these teams, so there is no gap to solo to close.")
        return
    cells = [
        [
            f"{one.label} − {solo.label}",
            str(row["pairs"]),
            *(amount(row[key]) for key in ("solo_rate", "without_rate", "with_rate", "closed")),
            span(interval_in(row, "closed_")),
        ]
        for (one, solo), row in zip(gaps, rows, strict=True)
    ]
    yield Table(
        ["Team − solo", "Pairs", "Solo", "Without", "With", "Gap closed", "95% interval"],
        cells,
        "Success on the sets of features judged under both, and the share of solo's lead that the repair"
        " takes away, with a cluster bootstrap interval. Over 100%, the repaired team leads. Where solo had"
        " no lead there is no share, and where it may have had none there is no upper bound.",
        name="gap_closed",
    )
    if any(row["tasks"] < FEW_TASKS for row in rows):
        yield Note(
            f"With fewer than {FEW_TASKS} tasks an interval is rough, and one task gives none.", "warning"
        )


def _notes(
    subject: ReportInput, found: Sequence[_Repaired], gaps: Sequence[tuple[_Repaired, ConditionSessions]]
) -> Iterator[Note]:
    for one, solo in gaps:
        if solo_family(solo.rules) != solo_family(one.scoring):
            yield Note(f"{solo.label} is scored under {solo.rules}, unlike {one.label}.", "warning")
    for one in found:
        if one.cost != 0:
            yield Note(
                f"Cost of the repairs of {one.label}, beside the team's own: {money(one.cost, 'unknown')}."
            )
        counted = {session.folder for session in one.after.judged}
        if lacking := [session for session in one.team.judged if session.folder not in counted]:
            text = (
                f"{one.label} leaves out {count(len(lacking), 'session')} with no such verdict. Judge them:"
            )
            yield Note(
                text, "warning", judge_command(subject.corpus.folders_holding(lacking)[0], one.scoring)
            )
    first = found[0]
    if first.team.rules == first.scoring:
        rules = first.scoring.partition(WITH_REPAIR)[0]
        yield Note(f"For the whole report without the repair, give --rules {rules}.")
    else:
        yield Note(f"For the whole report with the repair, give --rules {first.scoring}.")
