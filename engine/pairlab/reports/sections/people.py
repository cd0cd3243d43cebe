"""A study's teams beside each other and beside agents, and how the participants rated them."""

from __future__ import annotations

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from pairlab.reports import ConditionSessions, Session
from pairlab.reports.comparisons import ReportInput, has_same_rules
from pairlab.reports.document import Bar, Bars, Block, Note, Section, Table, Unit
from pairlab.reports.numbers import (
    UNKNOWN,
    amount,
    interval_fields,
    interval_in,
    p_value,
    pass_fields,
    rate_cells,
    span,
)
from pairlab.reports.participants import HASH_FACTOR, clusters_of, participants, read_ratings, team_kind
from pairlab.stats.paired import Gap, Pair, cluster_t_interval, holm, paired_gap
from pairlab.stats.rates import Interval, Rate, by_cluster, clustered_rate, newcombe, wilson
from pairlab.text.wording import count, listed

Score = Callable[[Session, str], float | None]
"""Of one participant in one session."""

TITLE = "People"
FEW_CLUSTERS = 10
Rows = list[dict[str, Any]]


def success(session: Session, _: str) -> float | None:
    return session.passed if session.is_judged else None


@dataclass(frozen=True)
class Within:
    """The same participants under two conditions."""

    first: ConditionSessions
    second: ConditionSessions
    gap: Gap
    dropped: int
    """Those who have a session in either, and a score in only one or in neither."""


@dataclass(frozen=True)
class Beside:
    """People's success, and that of teams without people on the same mix of work."""

    people: ConditionSessions
    others: ConditionSessions
    rate: Rate
    works: int
    other_sessions: int
    other_rate: float
    gap: float
    interval: Interval | None


class People:
    def __init__(self, conditions: Sequence[ConditionSessions]) -> None:
        self.conditions = [one for one in conditions if any(participants(s.facts) for s in one.sessions)]
        self.sessions = [session for condition in self.conditions for session in condition.sessions]
        self.clusters = clusters_of(self.sessions)

    def rate(self, sessions: Sequence[Session]) -> Rate:
        """A session that two people shared counts once."""
        return clustered_rate(
            (self.clusters[codes[0]], session.passed)
            for session in sessions
            if (codes := participants(session.facts))
        )

    def mean(self, scores: Mapping[str, float]) -> tuple[float, Interval | None]:
        sums, sizes = by_cluster((self.clusters[code], score) for code, score in scores.items())
        return fmean(scores.values()), cluster_t_interval(sums, sizes)

    def within(self, score: Score) -> Iterator[Within]:
        scores = {condition: scores_in(condition, score) for condition in self.conditions}
        for first, second in itertools.combinations(self.conditions, 2):
            both = sorted(scores[first].keys() & scores[second].keys())
            if both and has_same_rules(first, second):
                pairs = [
                    Pair(self.clusters[code], scores[first][code], scores[second][code]) for code in both
                ]
                everyone = {
                    code for one in (*first.sessions, *second.sessions) for code in participants(one.facts)
                }
                yield Within(first, second, paired_gap(pairs), len(everyone) - len(both))

    def beside(self, people: ConditionSessions, others: ConditionSessions) -> Beside | None:
        means, runs = others.means(), Counter(session.work for session in others.judged)
        shared = [session for session in people.judged if session.work in means]
        if not shared or not has_same_rules(people, others):
            return None
        rate, times = self.rate(shared), Counter(session.work for session in shared)
        own, other = rate.hits / rate.trials, fmean(means[session.work] for session in shared)
        # A weighted mean is worth this many sessions.
        worth = 1 / math.fsum((count / len(shared)) ** 2 / runs[work] for work, count in times.items())
        interval = None
        if rate.interval and rate.clusters > 1:
            interval = newcombe(own, rate.interval, other, wilson(other, worth))
        return Beside(
            people, others, rate, len(times), sum(runs[work] for work in times), other, own - other, interval
        )


def scores_in(condition: ConditionSessions, score: Score) -> dict[str, float]:
    """By participant."""
    found = defaultdict(list)
    for session in condition.sessions:
        for code in participants(session.facts):
            if (value := score(session, code)) is not None:
                found[code].append(value)
    return {code: fmean(values) for code, values in found.items()}


def build(subject: ReportInput) -> Section | None:
    corpus = subject.corpus
    people = People(corpus.conditions)
    if not people.conditions:
        return None
    others = [condition for condition in corpus.conditions if condition.judged and not condition.human]
    besides = [found for one in people.conditions for other in others if (found := people.beside(one, other))]
    within = list(people.within(success))
    scales, scale_gaps, scale_blocks = _scales(people)
    disturbed, disturbed_blocks = _disturbed(people)
    tables = {
        "people": [_condition_row(people, condition) for condition in people.conditions],
        "people_disturbed": disturbed,
        "people_within": _within_rows(within),
        "people_beside": [_beside_row(found) for found in besides],
        "scales": scales,
        "scale_gaps": scale_gaps,
    }
    unit = (
        f"Here the unit is the participant, and two who paired are one cluster:"
        f" {count(len(people.clusters), 'participant')}"
        f" in {count(len(set(people.clusters.values())), 'cluster')}. The other sections' unit is the task."
    )
    if corpus.practice:
        unit += f" Practice is in no section ({count(len(corpus.practice), 'session')})."
    blocks: list[Block] = [Note(unit), *_success(people), *disturbed_blocks]
    if within:
        cells = [
            [_versus(found), *_gap_cells(row, "share", "points")]
            for found, row in zip(within, tables["people_within"], strict=True)
        ]
        caption = (
            "Success of the participants who were judged under both conditions, each set against themselves."
        )
        blocks.append(Table(["First − second", *_gap_columns(within)], cells, caption))
    blocks += [*_besides(besides, has_others=bool(others)), *scale_blocks, *_cautions(people)]
    return Section(TITLE, blocks, tables, tables)


def _team(condition: ConditionSessions) -> str:
    return listed(team_kind(session.facts) for session in condition.sessions)


def _condition_row(people: People, condition: ConditionSessions) -> dict[str, Any]:
    rate = people.rate(condition.judged)
    return {
        **condition.heading(),
        "team": _team(condition),
        "participants": len(scores_in(condition, success)),
        "clusters": rate.clusters,
        **pass_fields(rate),
    }


def _success(people: People) -> Iterator[Block]:
    cells, bars = [], []
    for condition in people.conditions:
        rate, heads = people.rate(condition.judged), len(scores_in(condition, success))
        cells.append([condition.label, _team(condition), str(heads), *rate_cells(rate)])
        bars.append(
            Bar(f"{condition.label}, n={heads}", rate.value, rate.interval, int(not condition.is_solo))
        )
    yield Table(["Condition", "Team", "People", "Passed", "Success", "95% interval"], cells, text_columns=2)
    caption = (
        "Participants' sessions in which every feature passed, with 95% intervals clustered by participant."
    )
    yield Bars(name="people", caption=caption, axis="Success", bars=bars)


def _disturbed(people: People) -> tuple[Rows, list[Block]]:
    """Verdicts that may be no fault of the team's. Whether to leave them out is the researcher's choice."""
    rows: Rows = []
    cells = []
    for condition in people.conditions:
        every = [session.facts for session in condition.judged]
        failed, stopped = sum(facts.seat_failed for facts in every), sum(facts.stopped for facts in every)
        if failed or stopped:
            rate = people.rate(
                [one for one in condition.judged if not (one.facts.seat_failed or one.facts.stopped)]
            )
            rows.append(condition.heading() | {"seat_failed": failed, "stopped": stopped} | pass_fields(rate))
            cells.append([condition.label, str(failed), str(stopped), *rate_cells(rate)])
    warning = (
        "Some sessions were carried on after a seat broke down, or were stopped and judged as they stood."
        " Their verdicts may be no fault of the team's. They count in every figure but the next table's."
    )
    columns = ["Condition", "Broke down", "Stopped", "Passed", "Success", "95% interval"]
    return rows, [
        Note(warning, "warning"),
        Table(columns, cells, "Success without those sessions."),
    ] if rows else []


def _versus(found: Within) -> str:
    return f"{found.first.label} − {found.second.label}"


def _within_rows(within: Sequence[Within]) -> Rows:
    return [
        {
            "first": found.first.name,
            "second": found.second.name,
            "participants": found.gap.pairs,
            "clusters": found.gap.clusters,
            "dropped": found.dropped,
            "first_mean": found.gap.first,
            "second_mean": found.gap.second,
            "gap": found.gap.difference,
            "se": found.gap.error,
            **interval_fields(found.gap.interval),
            "p": found.gap.p,
            "p_holm": corrected,
            "scripted": found.first.scripted or found.second.scripted,
        }
        for found, corrected in zip(within, holm([found.gap.p for found in within]), strict=True)
    ]


def _gap_columns(within: Sequence[Within]) -> list[str]:
    return ["People", "First", "Second", "Gap", "95% interval", "Holm p" if within[1:] else "p"]


def _gap_cells(row: dict[str, Any], level: Unit, gap: Unit) -> list[str]:
    means = [amount(row[key], level) for key in ("first_mean", "second_mean")]
    return [
        str(row["participants"]),
        *means,
        amount(row["gap"], gap),
        span(interval_in(row), gap),
        p_value(row["p_holm"]),
    ]


def _beside_row(found: Beside) -> dict[str, Any]:
    return {
        "first": found.people.name,
        "first_team": _team(found.people),
        "second": found.others.name,
        "second_team": _team(found.others),
        "feature_sets": found.works,
        "first_sessions": found.rate.trials,
        "second_sessions": found.other_sessions,
        "clusters": found.rate.clusters,
        "first_rate": found.rate.value,
        "second_rate": found.other_rate,
        "gap": found.gap,
        **interval_fields(found.interval),
        "scripted": found.people.scripted or found.others.scripted,
    }


def _besides(besides: Sequence[Beside], *, has_others: bool) -> Iterator[Block]:
    if not besides:
        yield Note(
            "No session without people was judged on the same features under the same rules."
            if has_others
            else "To set these beside agents, also name an experiment on the same features and rules."
        )
        return
    cells = [
        [
            found.people.label,
            f"{found.others.label} ({_team(found.others)})",
            f"{amount(found.rate.value)} of {found.rate.trials}",
            f"{amount(found.other_rate)} of {found.other_sessions}",
            amount(found.gap, "points"),
            span(found.interval, "points"),
        ]
        for found in besides
    ]
    caption = (
        "Success on the features that both were judged on, under the same rules. The second is weighted to"
        " the people's mix of features. The interval is Newcombe's, is not corrected for the others, and"
        " speaks for these features alone."
    )
    yield Table(["With people", "Without", "First", "Second", "Gap", "95% interval"], cells, caption, 2)


def _scales(people: People) -> tuple[Rows, Rows, list[Block]]:
    ratings, problems = read_ratings(people.sessions)
    rows: Rows = []
    within: list[tuple[str, Within]] = []
    cells = []
    for scale in dict.fromkeys(scale for own in ratings.values() for scale in own):

        def point(session: Session, code: str, scale: str = scale) -> float | None:
            return ratings.get((session.folder, code), {}).get(scale)

        within += [(scale, found) for found in people.within(point)]
        for condition in people.conditions:
            if scores := scores_in(condition, point):
                mean, interval = people.mean(scores)
                fields = {
                    "scale": scale,
                    "participants": len(scores),
                    "mean": mean,
                    **interval_fields(interval),
                }
                rows.append(condition.heading() | fields)
                cells.append(
                    [
                        scale,
                        condition.label,
                        str(len(scores)),
                        amount(mean, "number"),
                        span(interval, "number"),
                    ]
                )
    paired = [found for _, found in within]
    gaps = [{"scale": scale, **row} for (scale, _), row in zip(within, _within_rows(paired), strict=True)]
    blocks: list[Block] = []
    if cells:
        caption = "The scales that were answered after each task, in points from 1."
        blocks.append(Table(["Scale", "Condition", "People", "Mean", "95% interval"], cells, caption, 2))
    if gaps:
        cells = [
            [row["scale"], _versus(found), str(row["participants"]), *_gap_cells(row, "number", "number")[3:]]
            for found, row in zip(paired, gaps, strict=True)
        ]
        columns = ["Scale", "First − second", "People", *_gap_columns(paired)[3:]]
        blocks.append(
            Table(columns, cells, "The same scales, with each participant set against themselves.", 2)
        )
    if problems:
        blocks.append(
            Note(f"The answers in {listed(problems, 3)} cannot be read, and are left out.", "warning")
        )
    return rows, gaps, blocks


def _cautions(people: People) -> Iterator[Note]:
    clusters, cautions = len(set(people.clusters.values())), []
    if any(condition.scripted for condition in people.conditions):
        cautions.append(
            "A scripted partner is not a model, so its rows do not show how people work with one."
        )
    if clusters < FEW_CLUSTERS:
        cautions.append(f"With fewer than {FEW_CLUSTERS} clusters, an interval is rough.")
    if clusters <= 5:
        cautions.append("With five or fewer, p cannot reach 0.05.")
    trials = [session.facts.trial for session in people.sessions if participants(session.facts)]
    versions = {(trial.experiment, trial.factors.get(HASH_FACTOR, UNKNOWN)) for trial in trials if trial}
    if len(versions) > len({study for study, _ in versions}):
        cautions.append("The study file was changed in mid-study, and its versions are pooled here.")
    if cautions:
        yield Note(" ".join(cautions), "warning")
