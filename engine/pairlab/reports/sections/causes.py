"""The reasons and causes that the diagnosis finds, and the social metrics, by condition."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from statistics import fmean, median
from typing import Any

from pairlab.diagnosis import CAUSES, KINDS, WHY_TITLES, Cause, WhyKind
from pairlab.diagnosis.cache import Digest, Digests
from pairlab.diagnosis.metrics import METRICS, metric_named
from pairlab.record.rules import RULES, STRICT
from pairlab.reports import ConditionSessions, Corpus, Session
from pairlab.reports.comparisons import ReportInput
from pairlab.reports.document import Bar, Bars, Block, Note, Section, Table
from pairlab.reports.numbers import (
    UNKNOWN,
    amount,
    found_fields,
    fraction,
)
from pairlab.reports.selection import read_digests
from pairlab.stats.rates import Rate, clustered_rate
from pairlab.text.wording import count, listed

Digested = Sequence[tuple[Session, Digest]]
Teams = Mapping[ConditionSessions, Digested]

_AMONG = {"failed": False, "passed": True}


def build(subject: ReportInput) -> Section | None:
    teams = _digest(subject.corpus, subject.tell)
    if not teams:
        return None
    causes = [
        {**team.heading(), "cause": cause, "among": among, "sessions": len(part)}
        | found_fields(_cause_rate(part, cause))
        for team, found in teams.items()
        for among, passed in _AMONG.items()
        for part in [_where(found, passed=passed)]
        for cause in CAUSES
    ]
    kinds = [
        {**team.heading(), "kind": kind, "sessions": len(found), **found_fields(_kind_rate(found, kind))}
        | {
            f"{among}_{name}": value
            for among, passed in _AMONG.items()
            for name, value in found_fields(_kind_rate(_where(found, passed=passed), kind)).items()
            if name in ("checked", "found", "rate")
        }
        for team, found in teams.items()
        for kind in KINDS
    ]
    reasons = [
        {**team.heading(), "why": kind, **found_fields(_reason_rate(found, kind))}
        for team, found in teams.items()
        for kind in WHY_TITLES
    ]
    metrics = [
        row for team, found in teams.items() for row in _metric_rows(team, found, _metric_names(teams))
    ]
    parts = (_unlike_rules, _reason_blocks, _cause_table, _kind_table, _metric_table, _problems)
    blocks = [block for part in parts for block in part(teams)]
    tables = {"reasons": reasons, "causes": causes, "finding_kinds": kinds, "social_metrics": metrics}
    return Section("Causes and social metrics", blocks, tables, tables)


def _digest(corpus: Corpus, tell: Callable[[str], None]) -> Teams:
    """An error that counts as a failure has no work to diagnose."""
    played = {team: [one for one in team.judged if one.verdict.outcome != "error"] for team in corpus.teams}
    folders = [str(session.folder) for sessions in played.values() for session in sessions]
    read = read_digests(Digests(corpus.roots[0]), folders, tell)
    return {team: [(one, read[str(one.folder)]) for one in own] for team, own in played.items() if own}


def _where(found: Digested, *, passed: bool) -> Digested:
    return [(session, digest) for session, digest in found if session.passed == passed]


def _reason_rate(found: Digested, kind: WhyKind) -> Rate:
    return clustered_rate((session.facts.task, digest.why == kind) for session, digest in found if digest.why)


def _cause_rate(found: Digested, cause: Cause) -> Rate:
    return clustered_rate(
        (session.facts.task, cause in digest.causes)
        for session, digest in found
        if cause in (*digest.checked_causes, *digest.causes)
    )


def _kind_rate(found: Digested, kind: str) -> Rate:
    return clustered_rate(
        (session.facts.task, kind in digest.kinds)
        for session, digest in found
        if kind in (*digest.checked, *digest.kinds)
    )


def _unlike_rules(teams: Teams) -> Iterator[Block]:
    """A session's first verdict has the rules that it was played under."""
    leaving = [
        team.label
        for team, found in teams.items()
        if not all(RULES.get(session.facts.first.rules, STRICT).on_call for session, _ in found)
    ]
    if 0 < len(leaving) < len(teams):
        yield Note(
            f"In {listed(leaving)}, a seat leaves once it submits, and in the others it stays on call."
            " That alone gives more unread messages and unanswered questions.",
            "warning",
        )


def _reason_blocks(teams: Teams) -> Iterator[Block]:
    rates = [
        (team.label, title, colour, rate)
        for team, found in teams.items()
        for colour, (kind, title) in enumerate(WHY_TITLES.items())
        if (rate := _reason_rate(found, kind)).hits
    ]
    if rates:
        yield Table(
            ["Team", "Why it failed", "Failed sessions"],
            [[team, title.capitalize(), fraction(rate)] for team, title, _, rate in rates],
            "One reason for each failed session, from git and from patterns in the chat, with no model.",
            text_columns=2,
        )
        bars = [
            Bar(f"{team}: {title}", rate.value, rate.interval, colour) for team, title, colour, rate in rates
        ]
        caption = "Failed sessions with each reason, with 95% intervals clustered by task."
        yield Bars(name="causes", caption=caption, axis="Share of the failed sessions", bars=bars)


def _cause_table(teams: Teams) -> Iterator[Block]:
    cells = [
        [team.label, str(len(failed)), *(fraction(_cause_rate(failed, cause)) for cause in CAUSES)]
        for team, found in teams.items()
        if (failed := _where(found, passed=False))
    ]
    if cells:
        yield Table(
            ["Team", "Failed", *(cause.capitalize() for cause in CAUSES)],
            cells,
            "Failed sessions in which a finding of each cause bears on the failure, of those in which it"
            " could be checked. A session can have several causes or none. The names are the CooperBench"
            " paper's, but the shares come from other rules and cannot be compared with its own.",
        )


def _kind_table(teams: Teams) -> Iterator[Block]:
    cells = [
        [
            KINDS[kind].title.capitalize(),
            team.label,
            *(fraction(_kind_rate(_where(found, passed=passed), kind)) for passed in _AMONG.values()),
        ]
        for kind in KINDS
        for team, found in teams.items()
        if _kind_rate(found, kind).hits
    ]
    if cells:
        caption = (
            "Sessions with each kind of finding, of those in which it could be checked. Some kinds are raised"
            " only where the work clashes, so a gap between failures and passes does not show an effect."
        )
        yield Table(["Finding", "Team", "Failures", "Passes"], cells, caption, text_columns=2)


def _metric_names(teams: Teams) -> list[str]:
    given = (name for found in teams.values() for _, digest in found for name in digest.metrics)
    return list(dict.fromkeys((*METRICS, *given)))


def _metric_rows(team: ConditionSessions, found: Digested, names: Sequence[str]) -> Iterator[dict[str, Any]]:
    for name in names:
        known = [float(value) for _, digest in found if (value := digest.metrics.get(name)) is not None]
        yield team.heading() | {
            "metric": name,
            "sessions": len(found),
            "checked": len(known),
            "mean": fmean(known) if known else None,
            "median": median(known) if known else None,
        }


def _metric_table(teams: Teams) -> Iterator[Block]:
    """A few teams to a table, since each is a column."""
    names, every = _metric_names(teams), list(teams)
    for start in range(0, len(every), 4):
        shown = every[start : start + 4]
        columns = [list(_metric_rows(team, teams[team], names)) for team in shown]
        yield Table(
            ["Metric", *(team.label for team in shown)],
            [[_title(rows[0]["metric"]), *map(_mean, rows)] for rows in zip(*columns, strict=True)],
            "Means over the judged sessions, and in brackets the number in which each could be measured.",
        )


def _title(name: str) -> str:
    metric = metric_named(name)
    return f"{metric.title}, seconds" if metric.unit == "seconds" else metric.title


def _mean(row: Mapping[str, Any]) -> str:
    is_share = metric_named(row["metric"]).unit in ("share", "yes_or_no")
    figure = amount(row["mean"], "share" if is_share else "number")
    return f"{figure} ({row['checked']})" if row["checked"] else UNKNOWN


def _problems(teams: Teams) -> Iterator[Block]:
    if problems := [digest.problem for found in teams.values() for _, digest in found if digest.problem]:
        yield Note(f"{count(len(problems), 'session')} could not be diagnosed: {problems[0]}", "warning")
