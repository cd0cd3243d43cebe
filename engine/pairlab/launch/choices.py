"""What a new session can be made of on this machine, and the limits that its seats would have."""

from __future__ import annotations

import math
import shlex
import shutil
from dataclasses import dataclass

from pairlab.config import Config
from pairlab.launch.options import SessionPlan, seat_name
from pairlab.launch.seating import settle_seat
from pairlab.llm.providers import found_providers
from pairlab.record.settings import SeatLimits, SeatSettings
from pairlab.seats.acp.program import presets
from pairlab.seats.bot.personas import PERSONAS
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
    """This never loads litellm."""
    return [
        FormChoice("A person", "human", "in an editor, with a shell and the chat"),
        *(
            FormChoice("Bots, which need no key and know the solution", f"bot:{name}", persona.description)
            for name, persona in PERSONAS.items()
        ),
        *(FormChoice("Named in your config file", name, seat.model) for name, seat in config.seats.items()),
        *(
            FormChoice("Pools in your config file", f"pool:{name}", "whichever candidate the pool picks")
            for name in config.pools
        ),
        *(
            FormChoice("Models", model, f"uses {provider.variable}")
            for provider in found_providers()
            for model in provider.models
        ),
        *(
            FormChoice("Agents installed here", f"acp:{name}", f"{preset.title}, with the network")
            for name, preset in presets().items()
            if shutil.which(shlex.split(preset.command)[0])
        ),
    ]


def foresee_seats(plan: SessionPlan, config: Config) -> list[SeatSettings]:
    """Raises what starting would raise for a seat. It blocks while litellm loads, if a seat is a model."""
    asked = SeatLimits(max_steps=plan.max_steps, max_cost=plan.max_cost)
    return [_foresee_seat(position, spec, asked, config) for position, spec in enumerate(plan.seats)]


def _foresee_seat(position: int, spec: str, asked: SeatLimits, config: Config) -> SeatSettings:
    """A pool has yet to choose, so the candidate that could cost the most stands for it."""
    if not spec.strip().lower().startswith("pool:"):
        return settle_seat(seat_name(position), spec, (), asked, config, lambda _: None)
    # It loads numpy, which other seats do without.
    from pairlab.teammates.pool_seat import load_pool

    return max(load_pool(spec, position, (), asked, config, lambda _: None).candidates, key=_most_cost)


def _most_cost(seat: SeatSettings) -> float:
    return 0 if seat.scripted or seat.kind == "human" else seat.allowance.max_cost or math.inf


def _group(name: str) -> str:
    return "Built in" if name in builtin_names() else "CooperBench"


def _size(task: Task) -> str:
    return f"{task.language} · {len(task.features)} features"
