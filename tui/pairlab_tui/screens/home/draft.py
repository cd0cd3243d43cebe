"""The run that the form describes, and its plan and command line."""

from __future__ import annotations

import contextlib
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pairlab.authoring.own_repository import OwnRepository, read_goal
from pairlab.errors import InputError
from pairlab.launch.choices import are_trusted
from pairlab.launch.options import MOST_SEATS, SessionOptions, SessionPlan, seat_name
from pairlab.protocols.registry import DEFAULT, choose_protocols
from pairlab.record.settings import AUTO, Spec
from pairlab.seat_kinds import kind_of, traits_of
from pairlab.tasks.find import find_task
from pairlab.tasks.model import Task, title_of
from pairlab.tasks.own import own_task

PERSON = "human"
PRACTICE_TASK = "practice"
PRACTICE_FEATURES = (1, 3)
"""They need the same lines."""
PRACTICE_PARTNER = "bot:agreeable"
WATCHED_PACE = 1.5


def is_scripted(spec: str) -> bool:
    return traits_of(spec).is_scripted


@contextlib.contextmanager
def _readable(typed: str) -> Iterator[None]:
    """pathlib raises RuntimeError for a loop of links."""
    try:
        yield
    except (OSError, RuntimeError) as error:
        raise InputError(f"{typed} cannot be read: {getattr(error, 'strerror', error)}") from None


@dataclass(frozen=True)
class RunDraft:
    task: Task
    pool: tuple[Spec, ...]
    features: tuple[int, ...]
    """In the order of the seats."""
    chosen: tuple[str, ...] = (PERSON, PRACTICE_PARTNER)
    """A SPEC for each position. Those beyond the team are kept in case it grows again."""
    is_solo: bool = False
    protocols: tuple[str, ...] = (DEFAULT,)
    """They are kept in solo, where none applies, in case the team grows again."""
    max_steps: int | None = None
    max_cost: float | None = None
    max_minutes: float | None = None
    repository: OwnRepository | None = None
    """With this the run is `pairlab pair`, and the pool holds its goals."""
    repairs: bool = False
    """Whether `auto` finishes a merge that conflicts. It is offered for a team on a repository."""

    @classmethod
    def of(cls, source: str) -> RunDraft:
        with _readable(source):
            task = find_task(source)
            pool = tuple(feature.spec() for feature in task.features.values())
        return cls(task, pool, tuple(task.features)[:2])

    @property
    def seats(self) -> tuple[str, ...]:
        size = 1 if self.is_solo else max(1, len(self.features))
        return (*self.chosen, *[PRACTICE_PARTNER] * size)[:size]

    @property
    def unit(self) -> str:
        """What each seat is given."""
        return "goal" if self.repository else "feature"

    @property
    def has_person(self) -> bool:
        return PERSON in self.seats

    @property
    def may_repair(self) -> bool:
        return self.repository is not None and len(self.seats) > 1

    def is_vacant(self, position: int) -> bool:
        """A bot has no solution for a goal, so it only holds the place until a seat is chosen."""
        return self.repository is not None and kind_of(self.seats[position]) == "bot"

    def title(self, feature: int) -> str:
        return next(spec.title for spec in self.pool if spec.feature == feature)

    def share(self, position: int) -> tuple[int, ...]:
        return self.features if self.is_solo else self.features[position : position + 1]

    def owner(self, feature: int) -> int | None:
        """The position of the seat that has a feature."""
        if feature not in self.features:
            return None
        return 0 if self.is_solo else self.features.index(feature)

    def is_partners(self, feature: int) -> bool:
        """Whether a person is seated, and another seat has this feature."""
        owner = self.owner(feature)
        return self.has_person and owner is not None and self.seats[owner] != PERSON

    def with_task(self, source: str) -> RunDraft:
        fresh = RunDraft.of(source)
        if self.repository:
            return replace(self, task=fresh.task, pool=fresh.pool, features=fresh.features, repository=None)
        if fresh.task.source == self.task.source and set(self.features) <= set(fresh.task.features):
            return replace(self, task=fresh.task, pool=fresh.pool)
        return replace(self, task=fresh.task, pool=fresh.pool, features=fresh.features)

    def with_repository(self, place: str, partner: str = PRACTICE_PARTNER) -> RunDraft:
        """`partner` takes the place of each bot, which would have no solution to work from."""
        with _readable(place):
            repository = OwnRepository.read(place)
        if self.repository and self.repository.folder == repository.folder:
            given = self.repository
            repository = replace(repository, given_setup=given.given_setup, given_test=given.given_test)
        task = own_task(str(repository.folder), repository.recorded(), {}, SessionOptions().command_timeout)
        chosen = tuple(partner if kind_of(spec) == "bot" else spec for spec in self.chosen)
        return replace(self, task=task, repository=repository, chosen=chosen)._with_goals(
            self.goals or ["", ""]
        )

    @property
    def goals(self) -> list[str]:
        """As they were typed. One that is still to be typed is empty."""
        return [spec.text for spec in self.pool] if self.repository else []

    def with_goal(self, position: int, typed: str) -> RunDraft:
        """An empty one is taken away."""
        goals = self.goals
        if typed and len(goals) == position == MOST_SEATS:
            raise InputError(f"a run takes at most {MOST_SEATS} goals")
        goals[position : position + 1] = [typed] if typed else []
        return self._with_goals(goals or [""])

    def _with_goals(self, goals: Sequence[str]) -> RunDraft:
        pool = tuple(
            Spec(
                feature=number, title=title_of(read_goal(number, goal)) if goal else "no goal yet", text=goal
            )
            for number, goal in enumerate(goals, start=1)
        )
        return replace(self, pool=pool, features=tuple(spec.feature for spec in pool))

    def with_command(self, name: str, command: str | None) -> RunDraft:
        """`name` is setup or test. None goes back to the guess."""
        assert self.repository
        change: dict[str, Any] = {f"given_{name}": command}
        return replace(self, repository=replace(self.repository, **change))

    def toggle(self, feature: int) -> RunDraft:
        if feature in self.features:
            return replace(self, features=tuple(other for other in self.features if other != feature))
        if len(self.features) == MOST_SEATS:
            raise InputError(f"a run takes at most {MOST_SEATS} features; untick another first")
        return replace(self, features=(*self.features, feature))

    @property
    def protocols_in_force(self) -> tuple[str, ...]:
        """Besides the free chat."""
        return tuple(name for name in self.protocols if name != DEFAULT and len(self.seats) > 1)

    def toggle_protocol(self, name: str) -> RunDraft:
        return replace(self, protocols=choose_protocols(sorted(({*self.protocols} - {DEFAULT}) ^ {name})))

    def with_seat(self, position: int, spec: str) -> RunDraft:
        """One terminal seats one person, so a person who takes another seat swaps places."""
        spec = PERSON if spec.strip().lower() == PERSON else spec.strip()
        if not spec:
            raise InputError("type a seat, such as openai/MODEL, bot:careful or script:FILE")
        with _readable(spec):
            are_trusted([spec])
        chosen = [*self.seats, *self.chosen[len(self.seats) :]]
        if spec == PERSON and PERSON in chosen:
            chosen[chosen.index(PERSON)] = chosen[position]
        chosen[position] = spec
        return replace(self, chosen=tuple(chosen))

    def plan(self) -> SessionPlan:
        if not self.features:
            raise InputError("no feature is ticked; pick at least one")
        is_too_quick = not self.has_person and any(map(is_scripted, self.seats))
        options: dict[str, Any] = {
            "protocol": self.protocols_in_force or (DEFAULT,),
            "max_steps": self.max_steps,
            "max_cost": self.max_cost,
            "max_minutes": self.max_minutes,
            "pace": WATCHED_PACE if is_too_quick else None,
        }
        if self.repository is None:
            return SessionPlan(task=self.task.source, seats=self.seats, features=self.features, **options)
        if "" in self.goals:
            raise InputError(f"goal {self.goals.index('') + 1} is empty; type it under Goals")
        if vacant := [*filter(self.is_vacant, range(len(self.seats)))]:
            raise InputError(
                f"give seat {seat_name(vacant[0])} a model or an agent; a bot cannot work from a goal"
            )
        if self.repairs and self.may_repair:
            options["repair"] = (AUTO,)
        return self.repository.plan(self.goals, self.seats, **options)


def command_line(plan: SessionPlan) -> str:
    repository = plan.repository
    is_play = len(plan.seats) > 1 and plan.seats[0] == PERSON and not repository
    words = ["pairlab", "pair" if repository else "play" if is_play else "run", plan.task]
    words += [word for goal in plan.goals for word in ("--goal", goal)]
    for spec in plan.typed_seats[is_play:]:
        words += ["--with" if is_play else "--seat", spec]
    if repository:
        words += ["--setup", repository.setup or "", "--test", repository.test_command or ""]
    elif tuple(plan.features) != (1, 2):
        words += ["--features", ",".join(map(str, plan.features))]
    usual = SessionOptions().options()
    for name, value in plan.options().items():
        if value != usual[name]:
            text = ",".join(value) if isinstance(value, tuple) else str(value).removesuffix(".0")
            words += [f"--{name.replace('_', '-')}", *([] if value is True else [text])]
    return shlex.join(words)
