"""Expands the conditions of an experiment file, each with its seats and options."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pydantic import JsonValue

from pairlab.errors import InputError
from pairlab.experiments.file import ConditionEntry, ExperimentFile
from pairlab.launch.options import MOST_SEATS, SessionOptions, read_assignments, seat_name
from pairlab.protocols.registry import choose_protocols, guides_to
from pairlab.record.experiment import Condition
from pairlab.record.rules import find_rules
from pairlab.record.settings import (
    AUTO,
    REPAIRER,
    SUPERVISOR,
    Brief,
    ConflictBrief,
    Member,
    Role,
    SeatLimits,
    SeatSettings,
    Spec,
    Terms,
)
from pairlab.seat_kinds import DEFAULT_MAX_COST, DEFAULT_MAX_STEPS, POOL, kind_of, traits_of
from pairlab.seats.prompt_templates import render
from pairlab.seats.spec import SeatParser, SeatSpec, digest

MOST_CELLS = 1000
NO_SUPERVISOR = "none"
"""TOML has no null, and a condition may want to go without the one in [defaults]."""
_LIMITS = ("max_steps", "max_cost", "max_minutes")
# Any other option is stored only when it is set, so that a new one does not look like a change.
_ALWAYS_STORED = ("rules", "network", "command_timeout", "pace", *_LIMITS)


@dataclass(frozen=True)
class RunnableCondition:
    """A condition that is ready to run."""

    condition: Condition
    seats: tuple[SeatSpec, ...]
    resolver: SeatSpec | None
    swap: bool
    options: SessionOptions
    supervisor: SeatSpec | None = None
    shares: tuple[int, ...] = ()
    """How many features go to each place. It may be empty for one each, and for solo."""
    assigned: tuple[int, ...] = ()
    """The only features that it runs, in the order in which they are shared out."""
    seat_limits: Mapping[int, tuple[SeatLimits, ...]] = field(default_factory=dict)
    """By seating, where there are `shares` or a supervisor. The limits in `options` are then for that."""
    repairer: SeatSpec | None = None

    @property
    def name(self) -> str:
        return self.condition.name

    @property
    def all_seats(self) -> tuple[SeatSpec, ...]:
        """With the supervisor and the repairer."""
        return (*self.seats, *filter(None, (self.supervisor, self.repairer)))

    @functools.cached_property
    def most_cost(self) -> float:
        """The sum of its seats' caps, for one session in its dearest seating."""
        usual = self.options.limits
        supervising = _cap(self.supervisor, usual) if self.supervisor else 0
        repairing = (
            _cap(self.repairer, self.options.limits_of_repairer(self.repairer)) if self.repairer else 0
        )
        return (
            supervising
            + repairing
            + max(
                sum(map(_cap, self.seated(seating), self.seat_limits.get(seating) or itertools.repeat(usual)))
                for seating in self.seatings
            )
        )

    @functools.cached_property
    def providers(self) -> frozenset[str]:
        return frozenset(seat.provider for seat in self.all_seats if seat.provider)

    @property
    def unpriced(self) -> list[str]:
        return [one.text for one in (*self.all_seats, self.resolver) if one and not one.is_priced]

    def seated(self, seating: int) -> tuple[SeatSpec, ...]:
        """The seats, rotated by `seating` places."""
        return self.seats[-seating:] + self.seats[:-seating]

    @functools.cached_property
    def seatings(self) -> tuple[int, ...]:
        """The rotations of the seats that differ from each other."""
        turns = [self.seated(seating) for seating in range(len(self.seats) if self.swap else 1)]
        return tuple(seating for seating, turn in enumerate(turns) if turn not in turns[:seating])


def _cap(seat: SeatSpec, limits: SeatLimits) -> float:
    return float(limits.max_cost or DEFAULT_MAX_COST) if seat.is_priced and not seat.is_free else 0.0


def parse_unattended(parser: SeatParser, spec: str, role: Role = "builder") -> SeatSpec:
    """A seat that needs no person, and is the same in every session. This needs no key."""
    if traits_of(spec).is_person:
        raise InputError("an experiment runs unattended, so it seats no person; use: pairlab study")
    if kind_of(spec) == POOL:
        raise InputError("a pool's choices would unbalance an experiment; use: pairlab teammates run")
    seat = parser.parse(spec, role)
    _try_prompts(seat, role)
    return seat.model_copy(update={"label": seat.text}) if seat.traits.uses_a_model else seat


def _try_prompts(seat: SeatSpec, role: Role) -> None:
    """Find a mistake in a template before any condition has spent money."""
    specs, limits = (Spec(feature=1, title="", text=""),), SeatLimits(max_steps=1, max_cost=1)
    team = tuple(Member(name=name, kind="model", label=seat.text) for name in "AB")
    terms = Terms(task="", language="", base="0" * 40, test_command="", sandbox="none")
    settings = SeatSettings(**dict(team[0]), specs=specs, model=seat.named, prompts=seat.prompts)
    brief = Brief(terms=terms, team=team, specs=specs, allowance=limits)
    if role == "supervisor":
        settings = settings.model_copy(update={"name": SUPERVISOR})
        brief = brief.model_copy(update={"owners": {1: "A"}})
    if role == "repairer":
        settings = settings.model_copy(update={"name": REPAIRER})
        brief = brief.model_copy(update={"conflict": ConflictBrief(tree=terms.base, owners={1: "A"})})
    for name in seat.prompts:
        render(name, settings, brief)


def expand_conditions(file: ExperimentFile, path: Path) -> list[RunnableCondition]:
    find = functools.cache(functools.partial(parse_unattended, SeatParser(path.parent, file.seats)))
    arms: dict[str, RunnableCondition] = {}
    for entry in file.conditions:
        try:
            for arm in _expand(entry, file, find):
                if arms.setdefault(arm.name.lower(), arm) is not arm:
                    raise InputError(f"the name {arm.name!r} comes twice; give each condition its own")
        except InputError as error:
            raise InputError(f"{path}, condition {entry.name}: {error}") from None
    return list(arms.values())


def _expand(
    own: ConditionEntry, file: ExperimentFile, find: Callable[..., SeatSpec]
) -> Iterator[RunnableCondition]:
    inherited = {key: value for key, value in file.defaults if key not in own.model_fields_set}
    entry = own.model_copy(update=inherited)
    if not 0 < len(entry.seats) <= MOST_SEATS or not all(entry.seats):
        raise InputError(f"seats must name from 1 to {MOST_SEATS} seats, and no list in it may be empty")
    if math.prod(map(len, entry.seats)) > MOST_CELLS:
        raise InputError(f"its seats make over {MOST_CELLS} teams; give them fewer alternatives")
    assigned = _assigned(entry)
    shares = _shares(entry, assigned)
    size, is_shared_out = sum(shares), len(shares) > 1 and max(shares) > 1
    supervisor = _supervisor(entry, find)
    repairer = find_repairer(entry, find)
    work: dict[str, JsonValue] = {"shares": list(shares)} if is_shared_out else {}
    if assigned:
        work["assign"] = [f"{seat_name(at)}={','.join(map(str, own))}" for at, own in enumerate(assigned)]
    is_factorial = any(len(alternatives) > 1 for alternatives in entry.seats)
    for specs in itertools.product(*entry.seats):
        choices = {seat_name(position): spec for position, spec in enumerate(specs) if is_factorial}
        if taken := sorted(choices.keys() & entry.factors.keys()):
            raise InputError(f"the factor {taken[0]} holds that seat's choice; give yours another name")
        seats = tuple(map(find, specs))
        resolver = _resolver(entry, find)
        limits = _limits(own, entry, seats, size if len(seats) == 1 else 1)
        if supervisor:
            limits = _limits(own, entry, (supervisor,), 1)
        # The team has one clock, which must suit its busiest seat.
        limits["max_minutes"] = _limits(own, entry, seats, max(shares))["max_minutes"]
        options = _options(entry, resolver, supervisor, repairer).model_copy(update=limits)
        also_judge = dict.fromkeys(find_rules(name).name for name in entry.also_judge)
        factors = entry.factors | choices
        condition = Condition(
            name=f"{entry.name}: {' + '.join(specs)}" if is_factorial else entry.name,
            family=entry.name,
            seats=specs,
            size=size,
            scripted=any(seat.traits.is_scripted for seat in (*seats, supervisor, repairer) if seat),
            rules=options.rules,
            also_judge=tuple(name for name in also_judge if name != options.rules),
            protocols=options.protocol,
            factors=factors,
            settings=_settings(seats, resolver, supervisor, repairer, options)
            | work
            | {"image": file.image, "size": size, "factors": dict(factors)},
        )
        arm = RunnableCondition(
            condition,
            seats,
            resolver,
            entry.swap,
            options,
            supervisor,
            assigned=sum(assigned, ()),
            repairer=repairer,
        )
        yield _with_seat_limits(arm, shares, own, entry) if is_shared_out or supervisor else arm


def _assigned(entry: ConditionEntry) -> list[tuple[int, ...]]:
    try:
        return read_assignments(entry.assign, len(entry.seats)) if entry.assign else []
    except InputError as error:
        raise InputError(str(error).replace("add --assign", "add").replace("--assign", "assign")) from None


def _shares(entry: ConditionEntry, assigned: list[tuple[int, ...]]) -> tuple[int, ...]:
    """How many features each seat gets."""
    seats = len(entry.seats)
    if assigned and entry.shares:
        raise InputError("assign already says how many features each seat gets; drop shares")
    if entry.shares and len(entry.shares) != seats:
        raise InputError(f"shares is {list(entry.shares)}; give one number for each seat, and it has {seats}")
    usual = (entry.size or 2,) if seats == 1 else (1,) * seats
    shares = tuple(map(len, assigned)) or entry.shares or usual
    if entry.size in (None, sum(shares)):
        return shares
    if assigned or entry.shares:
        raise InputError(f"size is {entry.size}, but its seats get {sum(shares)} features; drop size")
    raise InputError(
        f"size is {entry.size}, but it has {seats} seats; size is for solo, so drop it, or give shares"
    )


def _with_seat_limits(
    arm: RunnableCondition, shares: tuple[int, ...], own: ConditionEntry, entry: ConditionEntry
) -> RunnableCondition:
    """A seat gets the limits that it would have solo with as many features."""

    def limits_of(seat: SeatSpec, share: int) -> SeatLimits:
        limits = _limits(own, entry, (seat,), share)
        return SeatLimits(max_steps=limits["max_steps"], max_cost=limits["max_cost"])

    by_seating = {seating: tuple(map(limits_of, arm.seated(seating), shares)) for seating in arm.seatings}
    # Moving a limit between [defaults] and the condition changes these, and no other setting.
    stored: dict[str, JsonValue] = {"seat limits": [limits.model_dump() for limits in by_seating[0]]}
    condition = arm.condition.model_copy(update={"settings": arm.condition.settings | stored})
    return replace(arm, condition=condition, shares=shares, seat_limits=by_seating)


def _supervisor(entry: ConditionEntry, find: Callable[..., SeatSpec]) -> SeatSpec | None:
    if entry.supervisor is None or entry.supervisor.lower() == NO_SUPERVISOR:
        for name in ("approve", "break_on"):
            if getattr(entry, name):
                raise InputError(
                    f"{name} waits for an answer, and an experiment runs unattended;"
                    f" give it a supervisor, or set {name} = []"
                )
        return None
    return find(entry.supervisor, role="supervisor")


def find_repairer(options: SessionOptions, find: Callable[..., SeatSpec]) -> SeatSpec | None:
    if options.repairer is None:
        return None
    if traits_of(options.repairer).is_person:
        raise InputError("a repairer here must need no person; give auto, a model, an agent or script:FILE")
    repairer = find(options.repairer, role="repairer")
    if options.repair_cost and not repairer.is_priced:
        raise InputError(
            f"{repairer.text} has no known price, so repair_cost could not be kept; give it one under [seats]"
        )
    return repairer


def without_idle_limits(options: SessionOptions) -> dict[str, Any]:
    """Changes for a condition with no repairer, to which [defaults] may have given a repairer's limits."""
    return {} if options.repairer else dict.fromkeys(("repair_steps", "repair_cost", "repair_minutes"))


def _options(
    entry: ConditionEntry, resolver: SeatSpec | None, supervisor: SeatSpec | None, repairer: SeatSpec | None
) -> SessionOptions:
    """With one spelling for each."""
    spelt = {
        "rules": find_rules(entry.rules).name,
        "protocol": choose_protocols(entry.protocol),
        "resolver": resolver and resolver.text,
        "supervisor": supervisor and supervisor.text,
        "repair": [repairer.text if repairer and spec != AUTO else spec for spec in entry.repair],
        "pace": entry.pace or 0,
        **without_idle_limits(entry),
    }
    return SessionOptions.model_validate(entry.options() | spelt)


def _resolver(entry: ConditionEntry, find: Callable[[str], SeatSpec]) -> SeatSpec | None:
    if entry.resolver is None:
        return None
    if "resolver" not in find_rules(entry.rules).rescues:
        raise InputError(f"the {entry.rules} rules have no resolver; drop it, or use cooperbench-union")
    if (resolver := find(entry.resolver)).kind != "model":
        raise InputError(f"resolver is {entry.resolver!r}; give a model")
    return resolver


def _limits(
    own: ConditionEntry, entry: ConditionEntry, seats: tuple[SeatSpec, ...], features: int
) -> dict[str, Any]:
    """For seats with so many features each. A limit is per feature, unless the condition's table gives it."""
    limits = {name: getattr(entry, name) for name in _LIMITS}
    models = [seat for seat in seats if seat.traits.steps_are_replies]
    unpriced = [model.text for model in models if not model.is_priced]
    if entry.max_cost and unpriced:
        raise InputError(
            f"{unpriced[0]} has no known price, so max_cost could not be kept; give it one under [seats]"
        )
    if len(models) == len(seats):
        limits["max_steps"] = entry.max_steps or DEFAULT_MAX_STEPS
    if models and not unpriced:
        limits["max_cost"] = entry.max_cost or DEFAULT_MAX_COST
    return {
        name: value * features if value and name not in own.model_fields_set else value
        for name, value in limits.items()
    }


def _settings(
    seats: tuple[SeatSpec, ...],
    resolver: SeatSpec | None,
    supervisor: SeatSpec | None,
    repairer: SeatSpec | None,
    options: SessionOptions,
) -> dict[str, JsonValue]:
    """What experiment.json keeps of a condition, to notice a change."""
    settings = options.model_dump(mode="json", include=set(_ALWAYS_STORED))
    settings |= options.model_dump(
        mode="json", exclude={"protocol", "resolver", "supervisor"}, exclude_defaults=True
    )
    settings["protocols"] = list(options.protocol)
    if len(seats) > 1 and (guides := guides_to(options.protocol)):
        # Without defaults, so that a field added by a later version does not look like a change.
        told = "".join(guide.model_dump_json(exclude_defaults=True) for guide in guides)
        settings["the protocols' guide"] = f"sha256:{digest(told)}"
    for position, seat in enumerate(seats):
        settings |= {f"seat {seat_name(position)}'s {key}": item for key, item in seat.behaviour().items()}
    if resolver:
        behaviour = resolver.behaviour().items()
        settings |= {f"resolver's {key}": item for key, item in behaviour if not key.endswith(" prompt")}
    if supervisor:
        settings |= {f"supervisor's {key}": item for key, item in supervisor.behaviour().items()}
    if repairer:
        settings |= {f"repairer's {key}": item for key, item in repairer.behaviour().items()}
    return settings
