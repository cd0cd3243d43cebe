"""Expands the conditions of an experiment file, and settles each one's seats, rules and limits."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import JsonValue

from pairlab.errors import InputError
from pairlab.experiments.file import ConditionEntry, ExperimentFile
from pairlab.experiments.occupants import Occupant, Occupants, digest
from pairlab.launch.options import DEFAULT_MAX_COST, DEFAULT_MAX_STEPS, seat_name
from pairlab.protocols.registry import choose_protocols, guides_to
from pairlab.record.experiment import Condition
from pairlab.record.rules import find_rules

MOST_SEATS = 26
MOST_CELLS = 1000
_LIMITS = ("max_steps", "max_cost", "max_minutes")


@dataclass(frozen=True)
class Arm:
    """A condition that is ready to run."""

    condition: Condition
    occupants: tuple[Occupant, ...]
    resolver: Occupant | None
    swap: bool
    terms: dict[str, Any]
    """The fields that its jobs share."""

    @property
    def name(self) -> str:
        return self.condition.name

    @functools.cached_property
    def most_cost(self) -> float:
        """The sum of its seats' caps, for one session."""
        paid = [seat for seat in self.occupants if seat.is_priced and not seat.is_free]
        return len(paid) * float(self.terms["max_cost"] or DEFAULT_MAX_COST)

    @functools.cached_property
    def providers(self) -> frozenset[str]:
        return frozenset(seat.provider for seat in self.occupants if seat.provider)

    @property
    def unpriced(self) -> list[str]:
        return [one.seat.spec for one in (*self.occupants, self.resolver) if one and not one.is_priced]

    def seated(self, seating: int) -> tuple[Occupant, ...]:
        """The seat that was written first has moved on by `seating` places."""
        return self.occupants[-seating:] + self.occupants[:-seating]

    @functools.cached_property
    def seatings(self) -> tuple[int, ...]:
        """A turn that puts the same seats in the same places is no second session."""
        turns = [self.seated(seating) for seating in range(len(self.occupants) if self.swap else 1)]
        return tuple(seating for seating, turn in enumerate(turns) if turn not in turns[:seating])


def expand_conditions(file: ExperimentFile, path: Path) -> list[Arm]:
    find = functools.cache(Occupants(file.seats, path.parent).find)
    arms: dict[str, Arm] = {}
    for entry in file.conditions:
        try:
            for arm in _expand(entry, file, find):
                if arms.setdefault(arm.name.lower(), arm) is not arm:
                    raise InputError(f"the name {arm.name!r} comes twice; give each condition its own")
        except InputError as error:
            raise InputError(f"{path}, condition {entry.name}: {error}") from None
    return list(arms.values())


def _expand(own: ConditionEntry, file: ExperimentFile, find: Callable[[str], Occupant]) -> Iterator[Arm]:
    inherited = {key: value for key, value in file.defaults if key not in own.model_fields_set}
    entry = own.model_copy(update=inherited)
    if not 0 < len(entry.seats) <= MOST_SEATS or not all(entry.seats):
        raise InputError(f"seats must name from 1 to {MOST_SEATS} seats, and no list in it may be empty")
    if math.prod(map(len, entry.seats)) > MOST_CELLS:
        raise InputError(f"its seats make over {MOST_CELLS} teams; give them fewer alternatives")
    size = entry.size or max(2, len(entry.seats))
    if len(entry.seats) not in (1, size):
        raise InputError(f"size is {size}, but it has {len(entry.seats)} seats; size is for solo, so drop it")
    is_factorial = any(len(alternatives) > 1 for alternatives in entry.seats)
    for specs in itertools.product(*entry.seats):
        choices = {seat_name(position): spec for position, spec in enumerate(specs) if is_factorial}
        if taken := sorted(choices.keys() & entry.factors.keys()):
            raise InputError(f"the factor {taken[0]} holds that seat's choice; give yours another name")
        occupants = tuple(map(find, specs))
        resolver = _resolver(entry, find)
        terms = _terms(entry, file.image) | _limits(own, entry, occupants, size)
        factors = entry.factors | choices
        condition = Condition(
            name=f"{entry.name}: {' + '.join(specs)}" if is_factorial else entry.name,
            family=entry.name,
            seats=specs,
            size=size,
            scripted=any(occupant.scripted for occupant in occupants),
            rules=terms["rules"],
            also_judge=terms["also_judge"],
            protocols=terms["protocols"],
            factors=factors,
            settings=_settings(occupants, resolver, terms | {"size": size, "factors": factors}),
        )
        yield Arm(condition, occupants, resolver, entry.swap, terms)


def _terms(entry: ConditionEntry, image: str | None) -> dict[str, Any]:
    rules = find_rules(entry.rules).name
    others = dict.fromkeys(find_rules(name).name for name in entry.also_judge)
    return {
        "rules": rules,
        "also_judge": tuple(name for name in others if name != rules),
        "protocols": choose_protocols(entry.protocol),
        "image": image,
        "network": entry.network,
        "command_timeout": entry.command_timeout,
        "pace": entry.pace,
    }


def _resolver(entry: ConditionEntry, find: Callable[[str], Occupant]) -> Occupant | None:
    if entry.resolver is None:
        return None
    if "resolver" not in find_rules(entry.rules).rescues:
        raise InputError(f"the {entry.rules} rules have no resolver; drop it, or use cooperbench-union")
    if (resolver := find(entry.resolver)).kind != "model":
        raise InputError(f"resolver is {entry.resolver!r}; give a model")
    return resolver


def _limits(
    own: ConditionEntry, entry: ConditionEntry, occupants: tuple[Occupant, ...], size: int
) -> dict[str, Any]:
    """Solo gets a whole team's limits, except for those that its own table gives."""
    limits = {name: getattr(entry, name) for name in _LIMITS}
    models = [occupant for occupant in occupants if occupant.kind == "model"]
    if entry.max_cost and (unpriced := [model.seat.spec for model in models if not model.is_priced]):
        raise InputError(
            f"{unpriced[0]} has no known price, so max_cost could not be kept; give it one under [seats]"
        )
    if len(models) == len(occupants):
        limits["max_steps"] = entry.max_steps or DEFAULT_MAX_STEPS
    if models and all(model.is_priced for model in models):
        limits["max_cost"] = entry.max_cost or DEFAULT_MAX_COST
    shares = size if len(occupants) == 1 else 1
    return {
        name: value * shares if value and name not in own.model_fields_set else value
        for name, value in limits.items()
    }


def _settings(
    occupants: tuple[Occupant, ...], resolver: Occupant | None, terms: dict[str, Any]
) -> dict[str, JsonValue]:
    settings = {name: value for name, value in terms.items() if name != "also_judge"}
    settings["protocols"] = list(terms["protocols"])
    if len(occupants) > 1 and (guides := guides_to(terms["protocols"])):
        # Without defaults, so that a field added by a later version does not look like a change.
        told = "".join(guide.model_dump_json(exclude_defaults=True) for guide in guides)
        settings["the protocols' guide"] = f"sha256:{digest(told)}"
    for position, occupant in enumerate(occupants):
        settings |= {f"seat {seat_name(position)}'s {key}": item for key, item in occupant.settings().items()}
    if resolver:
        options = resolver.settings().items()
        settings |= {f"resolver's {key}": item for key, item in options if not key.endswith(" prompt")}
    return settings
