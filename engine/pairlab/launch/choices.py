"""What a new session can be made of on this machine, and the limits that its seats would have."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass

from pairlab.config import Config
from pairlab.launch.options import SessionPlan
from pairlab.launch.seating import prepare_seats
from pairlab.record.settings import SeatSettings
from pairlab.seat_kinds import POOL, SEAT_KINDS
from pairlab.seats.spec import is_trusted, loader_of
from pairlab.tasks.find import builtin_names, named_tasks
from pairlab.tasks.model import Task


@dataclass(frozen=True)
class FormChoice:
    group: str
    value: str
    """A TASK or a SPEC, as the commands take it."""
    description: str
    note: str = ""


def offered_tasks() -> list[FormChoice]:
    """Every task that can be named without a folder."""
    catalog = named_tasks()
    offers = [
        FormChoice(_group(task.source), task.source, task.description, _size(task)) for task in catalog.tasks
    ]
    offers += [
        FormChoice(_group(name), name, problem, "unreadable") for name, problem in catalog.problems.items()
    ]
    return sorted(offers, key=lambda offer: offer.group)


def offered_seats(config: Config) -> list[FormChoice]:
    """Those that need no key come first. This never loads litellm."""

    def of_kinds(*, uses_a_model: bool) -> list[FormChoice]:
        kinds = (
            kind
            for kind, traits in SEAT_KINDS.items()
            if traits.loader and traits.uses_a_model == uses_a_model
        )
        choices = (choice for kind in kinds for choice in loader_of(kind).choices())
        return [FormChoice(choice.group, choice.spec, choice.description) for choice in choices]

    pooled = "whichever candidate the pool picks"
    return [
        *of_kinds(uses_a_model=False),
        *(FormChoice("Named in your config file", name, seat.model) for name, seat in config.seats.items()),
        *(FormChoice("Pools in your config file", f"{POOL}:{name}", pooled) for name in config.pools),
        *of_kinds(uses_a_model=True),
    ]


def are_trusted(specs: Iterable[str]) -> bool:
    """Whether these seats may work on a built-in task with no sandbox, unasked."""
    return all(map(is_trusted, specs))


def foresee_seats(plan: SessionPlan) -> list[SeatSettings]:
    """Raises what starting would raise for a seat. It blocks while litellm loads."""
    prepared = prepare_seats(plan, [()] * len(plan.seats), lambda _: None)
    if pool := prepared.pool:
        # It has yet to choose, so the candidate that could cost the most stands for it.
        prepared.seats[pool.position] = max(pool.candidates, key=_most_cost)
    return prepared.seats


def _most_cost(seat: SeatSettings) -> float:
    return seat.allowance.max_cost or math.inf if seat.traits.uses_a_model else 0


def _group(name: str) -> str:
    return "Built in" if name in builtin_names() else "CooperBench"


def _size(task: Task) -> str:
    return f"{task.language} · {len(task.features)} features"
