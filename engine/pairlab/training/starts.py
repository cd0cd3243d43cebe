"""Makes the session of each episode: a new one on a task, or a fork of a saved one.

In a fork the trainer takes its seats, with the context if a model or a trainer held them. The other seats
keep their occupants, except that a person or a trainer gives way to the one named in `seats`.
"""

from __future__ import annotations

import logging
import random
import secrets
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pairlab.catalog.find import find_session
from pairlab.catalog.listing import read_state
from pairlab.data import UserInput, validate
from pairlab.errors import InputError
from pairlab.launch.fork import SAME, ForkOptions, create_fork
from pairlab.launch.options import SessionPlan
from pairlab.launch.start import create_session
from pairlab.record.log import read_events
from pairlab.tasks.find import find_task

_tell = logging.getLogger("pairlab.training").info


class _Options(UserInput):
    task: str | Path | None = None
    features: tuple[int, ...] | None = None
    session: str | Path | None = None
    at: int | None = None
    trust: bool = False
    options: Any = None
    """PettingZoo's own test passes this."""


class Starts:
    def __init__(self, tasks: Sequence[str], plan: SessionPlan) -> None:
        """`plan` holds for every episode, but its `out` is the folder of all their folders."""
        self._plan = plan
        self._tasks = list(tasks)
        self._random = random.Random()
        for task in tasks:
            self._pool(task)

    def choose(self, seed: int | None, options: Mapping[str, Any]) -> SessionPlan | ForkOptions:
        asked = validate(_Options, dict(options), "options")
        if seed is not None:
            self._random.seed(int(seed))
        out = self._plan.out / secrets.token_hex(8) if self._plan.out else None
        if asked.session is not None or asked.at is not None:
            return self._fork(asked, out)
        if asked.task is None and not self._tasks:
            raise InputError("this environment has no tasks; give reset's options a task or a session")
        task = self._random.choice(self._tasks) if asked.task is None else str(asked.task)
        features = asked.features or self._random.sample(self._pool(task), self._features_needed)
        return self._plan.model_copy(
            update={
                "task": task,
                "features": tuple(features),
                "out": out,
                "seed": self._random.getrandbits(31),
            }
        )

    @property
    def _features_needed(self) -> int:
        return max(2, len(self._plan.seats))

    def _pool(self, task: str) -> list[int]:
        pool = sorted(find_task(task).features)
        if len(pool) < self._features_needed:
            raise InputError(f"{task} has fewer than the {self._features_needed} features needed; drop it")
        return pool

    def _fork(self, asked: _Options, out: Path | None) -> ForkOptions:
        plan = self._plan
        if asked.session is None or asked.at is None:
            raise InputError("options: session and at go together; give the session and an event's seq")
        if asked.task is not None or asked.features:
            raise InputError("options: a saved session has its own task and features; drop them")
        folder = find_session(str(asked.session))
        events = (event for event in read_events(folder) if event.seq <= max(1, asked.at or 1))
        state = read_state(folder, events)
        if state.supervisor or state.approve or state.break_on or state.pending:
            raise InputError(
                f"{folder} has a supervisor, holds or breaks at that event, and nothing may hold a round up;"
                " start from another session or event"
            )
        if (repairer := state.origin.settings.repairer) and repairer.traits.is_person:
            raise InputError(f"{folder} has a person as its repairer; start from another session")
        if not state.origin.settings.terms.hidden_tests:
            raise InputError(f"{folder} has no hidden tests to give a reward; start from a task's session")
        held = state.origin.settings.seats
        if len(held) != len(plan.seats):
            raise InputError(
                f"{folder} has {len(held)} seats and this environment {len(plan.seats)}; make them match"
            )
        seats = [
            spec if spec in plan.named_seats or old.traits.is_person or old.is_trainer else SAME
            for spec, old in zip(plan.typed_seats, held, strict=True)
        ]
        return ForkOptions(
            session=folder,
            at=asked.at,
            seats=seats,
            sandbox=plan.sandbox,
            image=plan.image,
            out=out,
            trust=asked.trust,
            named_seats=plan.named_seats,
        )


async def create(plan: SessionPlan | ForkOptions) -> Path:
    return await (create_session(plan, _tell) if isinstance(plan, SessionPlan) else create_fork(plan, _tell))
