"""Success by difficulty, with the area under each curve and the share of it that a team retains."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pairlab.reports import ConditionSessions
from pairlab.reports.comparisons import ReportInput, paired, why_not_compared
from pairlab.reports.corpus import Work
from pairlab.reports.document import Block, Line, Lines, Note, Point, Section, Table
from pairlab.reports.numbers import (
    amount,
    fraction,
    interval_fields,
    interval_in,
    pass_fields,
    span,
)
from pairlab.stats.difficulty import areas, bucket_of, difficulties, midpoint
from pairlab.stats.rates import Rate, clustered_rate
from pairlab.text.wording import listed

MOST_LINES = 4


def build(subject: ReportInput) -> Section:
    teams_of: dict[ConditionSessions, list[ConditionSessions]] = {}
    for one, other in subject.matched():
        solo, team = (one, other) if one.is_solo else (other, one)
        if solo.is_solo and not team.is_solo and paired(solo, team):
            teams_of.setdefault(solo, []).append(team)
    figures: list[Block] = []
    rows: list[dict[str, Any]] = []
    points: list[dict[str, Any]] = []
    cells, withheld = [], {}
    for solo, teams in teams_of.items():
        judges = _other_solos(subject, solo)
        scale = difficulties([judge.means() for judge in judges])
        plotted = []
        for team in teams:
            row = _row(solo, team, scale, judges)
            rows.append(row)
            if row["withheld"]:
                withheld[solo, team] = row["withheld"]
                continue
            plotted.append(team)
            both = [f"{row[key]:.3f}" for key in ("solo_auc", "team_auc")]
            retention = [amount(row["retention"], "number"), span(interval_in(row), "number")]
            cells.append([f"{solo.label} − {team.label}", str(row["pairs"]), *both, *retention])
        for start in range(0, len(plotted), MOST_LINES - 1):
            curves = _curves([solo, *plotted[start : start + MOST_LINES - 1]], scale)
            figures.append(_figure(f"difficulty-{len(figures) + 1}", curves, judges))
            points += [
                {"figure": len(figures), **condition.heading(), "difficulty": midpoint(bucket)}
                | pass_fields(rate)
                for condition, curve in curves.items()
                for bucket, rate in curve.items()
            ]
    caption = "Retention is the team's AUC over solo's, with a 95% cluster bootstrap interval."
    columns = ["Solo − team", "Pairs", "Solo AUC", "Team AUC", "Retention", "95% interval"]
    blocks = [*([Table(columns, cells, caption)] if cells else []), *figures, *_in_their_place(withheld)]
    tables = {"difficulty": rows, "difficulty_curves": points}
    return Section("Success by difficulty", blocks, tables, tables)


def _other_solos(subject: ReportInput, solo: ConditionSessions) -> list[ConditionSessions]:
    """A run that helped to rank the work would slope down by construction, so it never ranks its own."""
    own = {(session.facts.id, session.facts.at) for session in solo.sessions}
    works = set(solo.means())
    return [
        other
        for other in (subject.difficulty_corpus or subject.corpus).conditions
        if other.is_solo
        and not (other.steered or other.supervisor)
        and (subject.difficulty_corpus or not why_not_compared(solo, other))
        and own.isdisjoint((session.facts.id, session.facts.at) for session in other.sessions)
        and not works.isdisjoint(other.means())
    ]


def _row(
    solo: ConditionSessions,
    team: ConditionSessions,
    scale: Mapping[Work, float],
    judges: Sequence[ConditionSessions],
) -> dict[str, Any]:
    pairs = [(bucket_of(scale[work]), pair) for work, pair in paired(solo, team).items() if work in scale]
    found = areas(pairs)
    reason = "the other solo runs found all of this work equally hard"
    if not judges:
        reason = "difficulty would come only from the runs being plotted"
    return {
        "solo": solo.name,
        "team": team.name,
        "pairs": len(pairs),
        "solo_auc": found.first if found else None,
        "team_auc": found.second if found else None,
        "retention": found.retention.value if found else None,
        **interval_fields(found.retention.interval if found else None),
        "undefined_draws": found.retention.undefined_draws if found else None,
        "withheld": None if found else reason,
        "scripted": any(condition.scripted for condition in (solo, team, *judges)),
        "human": solo.human or team.human,
    }


def _curves(
    conditions: Sequence[ConditionSessions], scale: Mapping[Work, float]
) -> dict[ConditionSessions, dict[int, Rate]]:
    """Each on the work that it shares with the solo run, which comes first, or that shares with any team."""
    solo, *teams = conditions
    shared = {team: set(paired(solo, team)) & scale.keys() for team in teams}
    curves = {}
    for condition, works in {solo: set().union(*shared.values()), **shared}.items():
        buckets: dict[int, list[tuple[str, bool]]] = {}
        for session in condition.judged:
            if session.work in works:
                trial = (session.facts.task, session.passed)
                buckets.setdefault(bucket_of(scale[session.work]), []).append(trial)
        curves[condition] = {bucket: clustered_rate(buckets[bucket]) for bucket in sorted(buckets)}
    return curves


def _figure(
    name: str, curves: Mapping[ConditionSessions, Mapping[int, Rate]], judges: Sequence[ConditionSessions]
) -> Lines:
    lines = [
        Line(
            condition.label,
            [
                Point(midpoint(bucket), rate.hits / rate.trials, rate.interval)
                for bucket, rate in curve.items()
            ],
        )
        for condition, curve in curves.items()
    ]
    source = listed(judge.label for judge in judges)
    caption = f"Success by difficulty, with 95% bands. Difficulty comes from {source}."
    return Lines(name=name, caption=caption, axis="Success", x_axis="Difficulty", lines=lines)


def _in_their_place(withheld: Mapping[tuple[ConditionSessions, ConditionSessions], str]) -> Iterator[Block]:
    for reason in dict.fromkeys(withheld.values()):
        yield Note(
            f"AUC and retention are withheld where {reason}. Add solo runs of another model on the same"
            " features, or name a folder of them with --difficulty DIR.",
            "warning",
        )
    cells = []
    for solo, team in withheld:
        means = solo.means()
        split = [
            clustered_rate(
                (session.facts.task, session.passed)
                for session in team.judged
                if session.work in means and (means[session.work] >= 0.5) == is_solved
            )
            for is_solved in (True, False)
        ]
        cells.append([f"{solo.label} − {team.label}", *map(fraction, split)])
    if cells:
        caption = "The team's passes, by whether solo passed the same features at least half of the time."
        yield Table(["Solo − team", "Where solo passed", "Where solo failed"], cells, caption)
