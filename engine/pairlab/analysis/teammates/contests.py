"""Finds an experiment's conditions that differ in one seat alone, and lays their results side by side."""

from __future__ import annotations

import shlex
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass

from pairlab.analysis.loading import Condition, Corpus, Session, load_corpus
from pairlab.analysis.loading.corpus import Work
from pairlab.errors import InputError
from pairlab.pools.ledger import has_ledger
from pairlab.record import experiment as plan
from pairlab.record.wording import listed
from pairlab.textfile import typed_path

Round = tuple[Work, int, int]
"""The work, the repeat and the seating."""


@dataclass(frozen=True)
class Contest:
    beside: str
    labels: Sequence[str]
    conditions: Sequence[Condition]
    rounds: Mapping[Round, Sequence[Session]]
    """Those in which every candidate was judged."""
    missing: Sequence[tuple[str, Round]]
    """Each candidate that lacks a verdict in a round that some candidate began."""
    not_begun: int


def find_contests(corpus: Corpus) -> list[Contest]:
    """The teammate's seat is the last one that varies."""
    contests = []
    for folder, experiment in corpus.experiments.items():
        found: dict[str, Condition] = {}
        for condition in corpus.conditions:
            first = condition.sessions[0] if condition.sessions else None
            if first and first.experiment == folder and first.facts.trial:
                found.setdefault(first.facts.trial.condition, condition)
        for position in reversed(range(max((len(one.seats) for one in experiment.conditions), default=0))):
            if groups := _varying(experiment.conditions, position):
                contests += [_contest(group, position, found) for group in groups]
                break
    return contests


def _varying(conditions: Sequence[plan.Condition], position: int) -> list[list[plan.Condition]]:
    groups: dict[Hashable, list[plan.Condition]] = defaultdict(list)
    for condition in conditions:
        if len(condition.seats) > max(1, position):
            others = (*condition.seats[:position], *condition.seats[position + 1 :])
            resolver = str(condition.settings.get("resolver's name"))
            groups[others, condition.rules, resolver, condition.protocols].append(condition)
    return [group for group in groups.values() if len({one.seats[position] for one in group}) > 1]


def _contest(planned: Sequence[plan.Condition], position: int, found: Mapping[str, Condition]) -> Contest:
    specs = [one.seats[position] for one in planned]
    labels = specs if len(set(specs)) == len(specs) else [one.name for one in planned]
    conditions = [found.get(one.name) or Condition(one.name, (), one.rules, one.seats) for one in planned]
    tables = [{_round(session): session for session in condition.sessions} for condition in conditions]
    # A team of twins has no second seating, so only the seatings that all have can be compared.
    seatings = set.intersection(*({key[2] for key in table} | {0} for table in tables))
    begun = sorted({key for table in tables for key in table if key[2] in seatings})
    missing = [
        (label, key)
        for key in begun
        for label, table in zip(labels, tables, strict=True)
        if key not in table or not table[key].is_judged
    ]
    broken = {key for _, key in missing}
    return Contest(
        beside=" + ".join(spec for place, spec in enumerate(planned[0].seats) if place != position),
        labels=labels,
        conditions=conditions,
        rounds={key: [table[key] for table in tables] for key in begun if key not in broken},
        missing=missing,
        not_begun=max(0, min(one.planned for one in planned) - len(begun)),
    )


def _round(session: Session) -> Round:
    trial = session.facts.trial
    assert trial
    return session.work, trial.repeat, trial.seating


def contests_to_replay(folder: str, tell: Callable[[str], None]) -> list[Contest]:
    """Those that have a round. With none, the error says what is missing."""
    if folder and has_ledger(typed_path(folder)):
        raise InputError(
            f"{folder} is a live run, in which only the chosen teammate ran;"
            f" see it with: pairlab teammates show {shlex.quote(folder)}"
        )
    contests = find_contests(load_corpus([folder], tell=tell))
    if not contests:
        raise InputError(
            f"{folder} has no experiment whose conditions differ in one seat alone;"
            ' run one with seats = ["LEAD", ["ONE", "OTHER"]]'
        )
    lacking = [
        f"no task has a verdict for every teammate of {contest.beside}"
        f" ({listed(label for label, _ in contest.missing) or 'every one'} is missing); finish the experiment"
        for contest in contests
        if not contest.rounds
    ]
    if len(lacking) == len(contests):
        raise InputError(f"in {folder}, {lacking[0]}")
    for line in lacking:
        tell(f"Not replayed: {line}.")
    return [contest for contest in contests if contest.rounds]
