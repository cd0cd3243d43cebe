"""Compares the policies on an experiment in which every candidate ran on every task."""

from __future__ import annotations

import asyncio
import shlex
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from statistics import fmean
from typing import Any

import numpy as np

from pairlab.catalog.listing import read_state
from pairlab.config import ModelOptions
from pairlab.errors import InputError
from pairlab.files import typed_path
from pairlab.record import experiment as plan
from pairlab.reports import ConditionSessions, Corpus, Session, load_corpus
from pairlab.reports.corpus import Work
from pairlab.reports.document import Bar, Bars, Block, Lines, Note, Section, Table
from pairlab.reports.numbers import (
    FEW_TASKS,
    amount,
    interval_fields,
    interval_in,
    pass_fields,
    span,
)
from pairlab.stats.bandit import UNIFORM, Ints, Policy, replay, resampled_orders, shuffled_orders
from pairlab.stats.bootstrap import Floats, numbered
from pairlab.stats.diversity import balanced_diversity, habits
from pairlab.stats.rates import Interval, clustered_rate
from pairlab.teammates.choice import PoolOptions
from pairlab.teammates.choose import Lesson, ask
from pairlab.teammates.figures import (
    SCRIPTED,
    SELECTOR,
    advise,
    compared_policies,
    curve,
    diversity_fields,
    diversity_note,
    habits_table,
    halving,
    picks_over_time,
)
from pairlab.teammates.pool import has_choice_log
from pairlab.text.wording import count, listed

Round = tuple[Work, int, int]
"""The work, the repeat and the seating."""

ORDERS = 500
DRAWS = 200
ORDERS_A_DRAW = 10
MODEL_ORDERS = 3
MOST_MISSING_SHOWN = 12
_IMPOSED = ("resolver's name", "supervisor's name", "repair", "approve", "break_on", "assign", "shares")
"""Settings of the whole team. Teammates are compared only where these are the same."""


@dataclass(frozen=True)
class Contest:
    beside: str
    labels: Sequence[str]
    conditions: Sequence[ConditionSessions]
    rounds: Mapping[Round, Sequence[Session]]
    """Those in which every candidate was judged."""
    missing: Sequence[tuple[str, Round]]
    """Each candidate that lacks a verdict in a round that some candidate began."""
    not_begun: int


def find_contests(corpus: Corpus) -> list[Contest]:
    """The teammate's seat is the last one that varies."""
    contests = []
    for folder, experiment in corpus.experiments.items():
        found: dict[str, ConditionSessions] = {}
        for condition in corpus.conditions:
            first = condition.sessions[0] if condition.sessions else None
            if first and first.experiment == folder and first.facts.trial and not condition.steered:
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
            imposed = str([condition.settings.get(key) for key in _IMPOSED])
            groups[others, condition.rules, imposed, condition.protocols].append(condition)
    return [group for group in groups.values() if len({one.seats[position] for one in group}) > 1]


def _contest(
    planned: Sequence[plan.Condition], position: int, found: Mapping[str, ConditionSessions]
) -> Contest:
    specs = [one.seats[position] for one in planned]
    labels = specs if len(set(specs)) == len(specs) else [one.name for one in planned]
    conditions = [
        found.get(one.name) or ConditionSessions(one.name, (), one.rules, one.seats) for one in planned
    ]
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
    if folder and has_choice_log(typed_path(folder)):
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


@dataclass(frozen=True)
class _Played:
    orders: Ints
    picks: Ints
    rewards: Floats
    resampled: Floats | None = None
    """Its success in each draw of base tasks."""


class Replay:
    """The contest must have a round. `types` is as a pool's option."""

    def __init__(self, contest: Contest, types: str = "language", alpha: float = 1) -> None:
        self._contest, self._labels = contest, contest.labels
        self._works = [work for work, _, _ in contest.rounds]
        folders = {work[0]: sessions[0].folder for (work, _, _), sessions in contest.rounds.items()}
        options = PoolOptions(candidates=("a", "b"), types=types)
        kind_of = {
            task: options.type_of(task, read_state(folder).origin.settings.terms.language)
            for task, folder in folders.items()
        }
        self._types = sorted(set(kind_of.values()))
        self._kinds = np.array([self._types.index(kind_of[task]) for task, _ in self._works])
        self._tasks = numbered([task for task, _ in self._works])
        self._outcomes = np.array([[float(one.passed) for one in own] for own in contest.rounds.values()])
        self._generator = np.random.default_rng(0)
        self._orders = shuffled_orders(len(self._works), ORDERS, self._generator)
        self._draws = resampled_orders(self._tasks, DRAWS, ORDERS_A_DRAW, self._generator)
        self._played = {name: self._play(policy) for name, policy in compared_policies(alpha).items()}
        self._notes: list[Note] = []
        self._chooser_cost = 0.0

    @property
    def questions(self) -> int:
        """How many choices `let_choose` asks for."""
        return MODEL_ORDERS * len(self._works)

    async def let_choose(self, model: ModelOptions) -> None:
        """Adds the model's own choice as a policy. Each choice is a request, so it gets few orders."""
        orders, unanswered = self._orders[:MODEL_ORDERS], 0

        async def follow(order: Ints, seed: int) -> list[int]:
            nonlocal unanswered
            generator, size = np.random.default_rng(seed), len(self._labels)
            lessons: list[Lesson] = []
            for place in order:
                kind = self._types[self._kinds[place]]
                answer = await ask(model, lessons, kind, size, generator)
                pick = int(generator.integers(size)) if answer.candidate is None else answer.candidate
                unanswered += answer.candidate is None
                self._chooser_cost += answer.cost
                lessons.append(Lesson(kind, pick, self._outcomes[place, pick]))
            return [lesson.candidate for lesson in lessons]

        picks = np.array(await asyncio.gather(*(follow(order, seed) for seed, order in enumerate(orders))))
        self._played["model"] = _Played(orders, picks, self._outcomes[orders, picks])
        text = f"The model, {model.model}, chose in {len(orders)} orders, too few for an interval."
        lapses = f" It named nobody {count(unanswered, 'time')}, and a uniform pick was made."
        self._notes.append(Note(text + lapses * bool(unanswered)))

    def _play(self, policy: Policy) -> _Played:
        outcomes, kinds, generator = self._outcomes, self._kinds, self._generator
        picks, rewards = replay(policy, outcomes, kinds, self._orders, generator)
        _, redrawn = replay(policy, outcomes, kinds, self._draws, generator)
        if policy == UNIFORM:
            # Its expected reward is known exactly, and noise in it would widen every lead.
            rewards, redrawn = (outcomes.mean(axis=1)[orders] for orders in (self._orders, self._draws))
        return _Played(self._orders, picks, rewards, redrawn.reshape(DRAWS, -1).mean(axis=1))

    def section(self, name: str = "teammates") -> Section:
        contest, labels, outcomes = self._contest, self._labels, self._outcomes
        scripted = any(condition.scripted for condition in contest.conditions)
        halves = halving(self._works, self._kinds)
        diversity = balanced_diversity(outcomes, self._kinds, halves.units)
        means = {
            kind: outcomes[self._kinds == number].mean(axis=0) for number, kind in enumerate(self._types)
        }
        leaders = {
            kind: [label for label, mean in zip(labels, own, strict=True) if mean == own.max()]
            for kind, own in means.items()
        }
        advice = advise(diversity, outcomes.size, leaders, self._costs())
        best = int(outcomes.mean(axis=0).argmax())
        policies, (estimates, bars) = list(self._policies()), self._estimates()
        found = {
            policy: habits(own.picks, outcomes[own.orders, own.picks], len(labels))
            for policy, own in self._played.items()
        }
        selector = self._played[SELECTOR]
        tasks = len(set(self._tasks))
        blocks: list[Block] = [
            Note(advice.sentence, "finding"),
            *[SCRIPTED] * scripted,
            Note(
                f"MACE-style selection and its baselines, replayed on {count(len(outcomes), 'round')} from"
                f" {count(tasks, 'base task')} in {ORDERS} shuffled orders. A policy sees only the outcome"
                " of the candidate that it picks."
            ),
            *_missing(contest),
            _policies_table(policies, labels[best]),
            *self._notes,
            *_caution(tasks),
            self._regret_chart(f"{name}-regret", best),
            Bars(
                name=f"{name}-estimates",
                caption="Each candidate's success by type, with 95% intervals clustered by task.",
                axis="Success",
                bars=bars,
            ),
            picks_over_time(
                f"{name}-picks", selector.picks, self._kinds[selector.orders], labels, self._types
            ),
            diversity_note(diversity, halves),
            habits_table("Policy", found, is_repeated=True),
        ]
        data = {
            "mode": "replay",
            "beside": contest.beside,
            "rules": contest.conditions[0].rules,
            "scripted": scripted,
            "rounds": len(outcomes),
            "tasks": tasks,
            "missing": missing_rows(contest),
            "best_fixed": labels[best],
            "policies": policies,
            "chooser_cost": round(self._chooser_cost, 6),
            "estimates": estimates,
            "leaders": leaders,
            **diversity_fields(diversity, halves),
            "habits": {policy: asdict(own) for policy, own in found.items()},
            **advice.fields(),
        }
        rows = [{"beside": contest.beside, **row, "scripted": scripted} for row in policies]
        return Section(f"Teammates for {contest.beside}, replayed", blocks, data, {"teammate_policies": rows})

    def _policies(self) -> Iterator[dict[str, Any]]:
        outcomes = self._outcomes
        redrawn = outcomes[self._draws].reshape(DRAWS, -1, outcomes.shape[1]).mean(axis=1)
        marks = {
            "success": (0.0, 0.0),
            "over_uniform": (outcomes.mean(), redrawn.mean(axis=1)),
            "over_best_fixed": (outcomes.mean(axis=0).max(), redrawn.max(axis=1)),
        }
        for policy, own in self._played.items():
            row: dict[str, Any] = {"policy": policy}
            for key, (mark, marks_drawn) in marks.items():
                drawn = own.resampled if self._tasks.any() else None
                interval = None if drawn is None else _middle(drawn - marks_drawn)
                row |= {
                    key: round(float(own.rewards.mean() - mark), 9),
                    **interval_fields(interval, f"{key}_"),
                }
            yield row

    def _estimates(self) -> tuple[list[dict[str, Any]], list[Bar]]:
        rows, bars = [], []
        for number, kind in enumerate(self._types):
            own = self._kinds == number
            for place, label in enumerate(self._labels):
                rate = clustered_rate(
                    zip(self._tasks[own], map(bool, self._outcomes[own, place]), strict=True)
                )
                rows.append({"type": kind, "candidate": label, **pass_fields(rate)})
                bars.append(Bar(f"{kind}: {label}, n={rate.trials}", rate.value, rate.interval, place))
        return rows, bars

    def _costs(self) -> dict[str, float | None]:
        """Of the whole team, since a teammate can make its lead work longer."""
        costs = [[one.facts.cost for one in own] for own in zip(*self._contest.rounds.values(), strict=True)]
        means = (None if None in own else fmean(cost or 0 for cost in own) for own in costs)
        return dict(zip(self._labels, means, strict=True))

    def _regret_chart(self, name: str, best: int) -> Lines:
        lines = [
            curve(policy, (self._outcomes[own.orders, best] - own.rewards).mean(axis=0).cumsum())
            for policy, own in self._played.items()
        ]
        caption = (
            f"Regret against the best fixed candidate, {self._labels[best]}, which is picked in hindsight and"
            " so is flattered. Below 0, a policy is ahead of it."
        )
        return Lines(
            name=name, caption=caption, axis="Passes lost", x_axis="Round", lines=lines, unit="number"
        )


def missing_rows(contest: Contest) -> list[dict[str, Any]]:
    return [
        {"candidate": label, "task": task, "features": list(features), "repeat": repeat, "seating": seating}
        for label, ((task, features), repeat, seating) in contest.missing
    ]


def _middle(values: Floats) -> Interval | None:
    low, high = np.percentile(values, [2.5, 97.5])
    return (float(low), float(high)) if high - low > 1e-9 else None


def _missing(contest: Contest) -> Iterator[Note]:
    runs = [
        f"{label} on {task} {','.join(map(str, features))} (repeat {repeat})"
        for label, ((task, features), repeat, _) in contest.missing
    ]
    if runs:
        rounds = count(len({key for _, key in contest.missing}), "round")
        yield Note(f"Left out: {rounds}, with no verdict for {listed(runs, MOST_MISSING_SHOWN)}.", "warning")
    if contest.not_begun:
        yield Note(f"The experiment has {count(contest.not_begun, 'round')} yet to begin.", "warning")


def _caution(tasks: int) -> Iterator[Note]:
    if tasks == 1:
        yield Note("With one base task there is no interval.", "warning")
    elif tasks < FEW_TASKS:
        yield Note(f"With fewer than {FEW_TASKS} base tasks, these intervals are rough.", "warning")


def _policies_table(policies: Sequence[Mapping[str, Any]], best: str) -> Table:
    def cells(row: Mapping[str, Any]) -> Iterator[str]:
        yield from (row["policy"], amount(row["success"]))
        for key in ("over_uniform", "over_best_fixed"):
            yield from (amount(row[key], "points"), span(interval_in(row, f"{key}_"), "points"))

    columns = ["Policy", "Success", "Over uniform", "95% interval", "Over best fixed", "95% interval"]
    caption = f"Leads are in points. The best fixed candidate is {best}. Intervals resample whole base tasks."
    return Table(columns, [list(cells(row)) for row in policies], caption)
