"""Decides which conditions are compared, and pairs their results. It also holds every section's input."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from pairlab.reports import ConditionSessions, Corpus
from pairlab.reports.corpus import Measure, Work, passing, solo_family
from pairlab.reports.settings import ReportSettings
from pairlab.stats.paired import Gap, Pair, holm, paired_gap
from pairlab.stats.rates import Interval

MOST_COMPARED_ALL_WAYS = 3

Matched = tuple[ConditionSessions, ConditionSessions]


@dataclass(frozen=True)
class Comparison:
    first: ConditionSessions
    second: ConditionSessions
    pairs: Mapping[Work, Pair]
    dropped: int
    """Sets of features that either condition tried, and that were not judged under both."""
    gap: Gap
    corrected_p: float

    @property
    def label(self) -> str:
        return f"{self.second.label} − {self.first.label}"

    @property
    def gain(self) -> float:
        """The second less the first, which is its baseline. `gap` runs the other way."""
        return 0.0 - self.gap.difference

    @property
    def gain_interval(self) -> Interval | None:
        return self.gap.interval and (0.0 - self.gap.interval[1], 0.0 - self.gap.interval[0])


def why_not_compared(one: ConditionSessions, other: ConditionSessions) -> str | None:
    """Why two conditions are not compared unless someone asks."""
    if one.steered or other.steered:
        return "steering"
    if (one.scripted, one.human) != (other.scripted, other.human):
        return "kinds of seat"
    if one.is_adaptive != other.is_adaptive:
        return "way of choosing seats"
    return None if has_same_rules(one, other) else "rules"


def has_same_rules(one: ConditionSessions, other: ConditionSessions) -> bool:
    if one.is_solo or other.is_solo:
        return solo_family(one.rules) == solo_family(other.rules)
    return one.rules == other.rules


def _adds_a_supervisor(one: ConditionSessions, other: ConditionSessions) -> bool:
    """Whether they have the same seats and protocols, and just one of them is supervised."""
    teams = {(*sorted(found.seats), found.sessions[0].facts.protocols) for found in (one, other)}
    return len(teams) == 1 and (one.supervisor is None) != (other.supervisor is None)


def pairs_to_compare(
    conditions: Sequence[ConditionSessions], baseline: ConditionSessions | None
) -> list[tuple[ConditionSessions, ConditionSessions]]:
    """Solo against teams with its seat, the same seats in other settings, and then any that is left over."""
    if baseline:
        return [(baseline, other) for other in conditions if other is not baseline]
    works = {condition: set(condition.means()) for condition in conditions}
    ordered = sorted(conditions, key=lambda condition: not condition.is_solo)
    possible = [
        (one, other)
        for one, other in itertools.combinations(ordered, 2)
        if not why_not_compared(one, other) and not works[one].isdisjoint(works[other])
    ]
    chosen = [
        (one, other)
        for one, other in possible
        if one.is_solo and not other.is_solo and one.seats[0] in other.seats
    ]
    chosen += [pair for pair in _of_the_same_seats(ordered) if pair in possible]
    chosen += [pair for pair in possible if _adds_a_supervisor(*pair)]
    # Solo runs that are there to rank difficulty must not weaken the teams' corrected p-values.
    has_teams = any(not other.is_solo for _, other in possible)
    for condition in reversed(ordered):
        if not any(condition in pair for pair in chosen) and not (condition.is_solo and has_teams):
            chosen += [pair for pair in possible if condition in pair][:1]
    return [pair for pair in possible if pair in chosen]


def compare(
    matched: Sequence[tuple[ConditionSessions, ConditionSessions]], measure: Measure = passing
) -> list[Comparison]:
    """Those that have any work in common, with p-values corrected for one another."""
    found = [(one, other, pairs) for one, other in matched if (pairs := paired(one, other, measure))]
    gaps = [paired_gap(list(pairs.values())) for _, _, pairs in found]
    return [
        Comparison(one, other, pairs, _tried(one, other) - len(pairs), gap, corrected)
        for (one, other, pairs), gap, corrected in zip(
            found, gaps, holm([gap.p for gap in gaps]), strict=True
        )
    ]


def paired(one: ConditionSessions, other: ConditionSessions, measure: Measure = passing) -> dict[Work, Pair]:
    first, second = one.means(measure), other.means(measure)
    return {work: Pair(work[0], first[work], second[work]) for work in sorted(first.keys() & second.keys())}


def _tried(one: ConditionSessions, other: ConditionSessions) -> int:
    return len({session.work for session in (*one.sessions, *other.sessions)})


def _of_the_same_seats(
    conditions: Sequence[ConditionSessions],
) -> Iterator[tuple[ConditionSessions, ConditionSessions]]:
    alike: dict[object, list[ConditionSessions]] = {}
    for team in conditions:
        if not (team.is_solo or team.steered):
            alike.setdefault((*sorted(team.seats), team.rules), []).append(team)
    for teams in alike.values():
        if len(teams) <= MOST_COMPARED_ALL_WAYS:
            yield from itertools.combinations(teams, 2)
        else:
            yield from ((teams[0], other) for other in teams[1:])


@dataclass(frozen=True)
class ReportInput:
    """What each section is built from."""

    corpus: Corpus
    baseline: ConditionSessions | None = None
    """Every other condition is compared with this one, however unlike it they are."""
    difficulty_corpus: Corpus | None = None
    """Other solo sessions, which say how hard each set of features is."""
    tell: Callable[[str], None] = lambda _: None
    """Shows the progress of a slow section."""
    settings: ReportSettings = field(default_factory=ReportSettings)
    contrasts: Sequence[Matched] = ()
    """If there are any, just these are compared."""

    def matched(self, among: Sequence[ConditionSessions] | None = None) -> list[Matched]:
        """The family of comparisons. `among` are some of the conditions, or versions under the same names."""
        named = {found.name: found for found in (self.corpus.conditions if among is None else among)}
        if self.contrasts:
            names = [(first.name, second.name) for first, second in self.contrasts]
            return [(named[one], named[other]) for one, other in names if one in named and other in named]
        return pairs_to_compare(list(named.values()), self.baseline and named.get(self.baseline.name))
