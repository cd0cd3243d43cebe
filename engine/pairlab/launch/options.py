"""A session's options, declared once. Flags, keys of experiments and studies, and Python keywords follow."""

from __future__ import annotations

import inspect
import itertools
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_args

from pydantic import AfterValidator, BeforeValidator, Field, ValidationError

from pairlab.config import NamedSeat
from pairlab.data import Amount, Count, UserInput, Word, Words, as_list, describe
from pairlab.errors import InputError, suggest
from pairlab.record.settings import (
    AUTO,
    ActionKind,
    Aid,
    Break,
    Hide,
    RepositorySettings,
    Reveal,
    SeatLimits,
    Trial,
)
from pairlab.seat_kinds import traits_of
from pairlab.seats.spec import SeatSpec
from pairlab.text.wording import listed

MOST_SEATS = 26

Item = TypeVar("Item")
Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class Flag:
    """An option on the command line."""

    type: Any
    """What is typed there. A list may be repeated."""
    value: str
    help: str
    default: str = ""
    """What holds if it is not given, where that is not the field's default."""


def _without_blanks(value: object) -> object:
    names = as_list(value)
    return [name for name in names if str(name).strip()] if isinstance(names, list | tuple) else names


Names = Annotated[Words, BeforeValidator(_without_blanks)]


def _among(choices: object) -> AfterValidator:
    """For an option that takes any of a `Literal`'s words, with commas between them or one at a time."""
    known = get_args(choices)

    def check(names: tuple[str, ...]) -> tuple[str, ...]:
        wanted = [part.strip().lower() for name in names for part in name.split(",") if part.strip()]
        for name in wanted:
            if name not in known:
                raise ValueError(f"it does not take {name!r}; {suggest(name, known)}")
        return tuple(choice for choice in known if choice in wanted)

    return AfterValidator(check)


def _one_spelling(given: Iterable[str]) -> tuple[str, ...]:
    names = (name.strip() for name in given)
    repairs = tuple(dict.fromkeys(AUTO if name.lower() == AUTO else name for name in names))
    if len(specs := [name for name in repairs if name != AUTO]) > 1:
        raise ValueError(
            f"it names {listed(specs)}, but a session has one repairer; give one SPEC beside auto"
        )
    return repairs


class SessionOptions(UserInput):
    """How a team works and is judged. A field that `Terms` also has is recorded there under its name."""

    rules: Annotated[
        Word,
        Flag(
            str, "NAME", "How the work is merged and scored: strict, cooperbench-union or cooperbench-0.0.29."
        ),
    ] = "strict"
    resolver: Annotated[
        Word | None,
        Flag(str, "MODEL", "Under cooperbench-union, a model that resolves conflicts if the union fails."),
    ] = None
    repair: Annotated[
        Names,
        AfterValidator(_one_spelling),
        Flag(
            list[str],
            "auto|SPEC",
            "On a conflict, finish the merge: auto needs no model, and SPEC is a seat. Repeat for both.",
        ),
    ] = ()
    repair_steps: Annotated[
        Count | None, Flag(int, "N", "The most steps for a repairer.", "as for each seat")
    ] = None
    repair_cost: Annotated[
        Amount | None, Flag(float, "USD", "The most that a repairer may spend.", "as for each seat")
    ] = None
    repair_minutes: Annotated[
        Amount | None, Flag(float, "N", "A repairer's time limit, from when it starts.", "as for the team")
    ] = None
    protocol: Annotated[
        Names, Flag(str, "NAME", "How the team may coordinate: chat, no-chat, radar… Commas combine them.")
    ] = Field(default="chat", validate_default=True)
    network: Annotated[bool, Flag(bool, "", "Give the sandboxes the network.")] = False
    max_steps: Annotated[Count | None, Flag(int, "N", "The most steps for each seat.", "100 for a model")] = (
        None
    )
    max_cost: Annotated[
        Amount | None, Flag(float, "USD", "The most that each model seat may spend.", "3")
    ] = None
    max_minutes: Annotated[Amount | None, Flag(float, "N", "The time limit of the session.", "none")] = None
    command_timeout: Annotated[Amount, Flag(float, "S", "The time limit of one command, in seconds.")] = 300
    pace: Annotated[
        Annotated[float, Field(ge=0)] | None,
        Flag(
            float,
            "S",
            "The least number of seconds between an agent's steps.",
            "0, or 6 for a bot beside a person",
        ),
    ] = None
    reveal: Annotated[
        Names,
        _among(Reveal),
        Flag(
            list[str],
            "WHAT",
            "Show every seat more: diff (the partners' changes) or forecast (the merge). Repeat it for both.",
        ),
    ] = ()
    aids_off: Annotated[
        Names,
        _among(Aid),
        Flag(list[str], "WHAT", f"Switch off aids in a person's editor: any of {', '.join(get_args(Aid))}."),
    ] = ()
    supervisor: Annotated[
        Word | None,
        Flag(str, "SPEC", "A model, script or person that sees every seat's work, and can steer as you can."),
    ] = None
    approve: Annotated[
        Names,
        _among(ActionKind),
        Flag(
            list[str], "WHAT", "Hold these until an observer answers: any of edits,commands,messages,submit."
        ),
    ] = ()
    break_on: Annotated[
        Names, _among(Break), Flag(list[str], "WHAT", "Pause at these: any of conflict,finding,submit.")
    ] = ()

    @property
    def limits(self) -> SeatLimits:
        return SeatLimits(max_steps=self.max_steps, max_cost=self.max_cost)

    @property
    def repairer(self) -> str | None:
        """The SPEC among the repairs."""
        return next((spec for spec in self.repair if spec != AUTO), None)

    def limits_of_repairer(self, spec: SeatSpec) -> SeatLimits:
        max_cost = self.repair_cost or (self.max_cost if spec.is_priced else None)
        return SeatLimits(max_steps=self.repair_steps or self.max_steps, max_cost=max_cost)

    @property
    def aids(self) -> tuple[Aid, ...]:
        return tuple(aid for aid in get_args(Aid) if aid not in self.aids_off)

    def options(self) -> dict[str, Any]:
        """These fields alone, without a subclass's."""
        return {name: getattr(self, name) for name in SessionOptions.model_fields}


def read_options(**given: Any) -> SessionOptions:
    """For a command that takes only some of the flags. One that is None was not given."""
    try:
        return SessionOptions(**{name: value for name, value in given.items() if value is not None})
    except ValidationError as error:
        raise InputError(describe(SessionOptions, error, _as_a_flag)) from None


class SessionPlan(SessionOptions):
    """All that is asked for when one session starts."""

    task: str
    repository: RepositorySettings | None = None
    """With this, `task` is its folder, and the features are the `goals`, counted from 1."""
    goals: tuple[str, ...] = ()
    seats: tuple[str | SeatSpec, ...]
    features: tuple[int, ...] = (1, 2)
    shares: tuple[Count, ...] = ()
    """How many of the features each seat takes, in order. By default one, or all for a solo seat."""
    seat_limits: tuple[SeatLimits, ...] = ()
    """Each seat's own. With these, `max_steps` and `max_cost` are the supervisor's alone."""
    supervisor_seat: SeatSpec | None = None
    """`supervisor`, if it has been parsed already."""
    repairer_seat: SeatSpec | None = None
    """`repairer`, if it has been parsed already."""
    sandbox: str | None = None
    """None is PAIRLAB_SANDBOX, or else auto."""
    image: str | None = None
    out: Path | None = None
    hide: tuple[Hide, ...] = ()
    folder: Path = Path()
    """Where the paths in `seats` and `named_seats` start."""
    named_seats: dict[str, NamedSeat] = {}
    """These come before the config file's."""
    trial: Trial | None = None
    seed: int = 0

    @property
    def typed_seats(self) -> tuple[str, ...]:
        return tuple(seat if isinstance(seat, str) else seat.text for seat in self.seats)

    @property
    def people(self) -> int:
        specs = (*self.typed_seats, self.supervisor, self.repairer)
        return sum(traits_of(spec).is_person for spec in specs if spec)

    def __init__(self, **given: Any) -> None:
        try:
            super().__init__(**given)
        except ValidationError as error:
            raise InputError(describe(type(self), error, _as_a_flag)) from None


def _as_a_flag(key: str) -> str:
    return f"--{key.partition('.')[0].replace('_', '-')}"


def with_option_keywords(*, without: Collection[str] = ()) -> Callable[[Function], Function]:
    """For a function that takes `**options`: its signature shows each option in their place."""

    def decorate(function: Function) -> Function:
        own = [one for one in inspect.signature(function).parameters.values() if one.kind != one.VAR_KEYWORD]
        options = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=field.default)
            for name, field in SessionOptions.model_fields.items()
            if name not in without
        ]
        vars(function)["__signature__"] = inspect.Signature([*own, *options])
        return function

    return decorate


def seat_name(position: int) -> str:
    return chr(ord("A") + position)


def read_assignments(given: Iterable[str], seats: int) -> list[tuple[int, ...]]:
    """Each seat's features, from texts such as `A=1,3`."""
    names, assigned = [seat_name(position) for position in range(seats)], dict[str, tuple[int, ...]]()
    for text in given:
        found = re.fullmatch(r"\s*(\w+)\s*=([,\s]*[0-9]{1,9}(?:[,\s]+[0-9]{1,9})*)[,\s]*", text)
        if not found:
            raise InputError(f"--assign is {text!r}; give a seat and its features, such as A=1,3")
        if (name := found[1].upper()) not in names:
            raise InputError(
                f"--assign names seat {name}, but the seats are {listed(names, None)}; give a --seat for each"
            )
        assigned[name] = (*assigned.get(name, ()), *map(int, re.findall(r"[0-9]+", found[2])))
    if idle := [name for name in names if name not in assigned]:
        raise InputError(f"--assign gives seat {idle[0]} no feature; add --assign {idle[0]}=FEATURES")
    features = Counter(feature for share in assigned.values() for feature in share)
    if twice := [feature for feature, times in features.items() if times > 1]:
        raise InputError(f"--assign gives out feature {twice[0]} twice; give it to one seat")
    return [assigned[name] for name in names]


def work_asked_for(features: Sequence[int] | None, assign: Sequence[str], seats: int) -> dict[str, Any]:
    """A plan's `features` and `shares`, from whichever of the two options was given."""
    if not assign:
        return {} if features is None else {"features": features}
    if features is not None:
        raise InputError("--assign takes the place of --features; drop one")
    shares = read_assignments(assign, seats)
    return {"features": [feature for share in shares for feature in share], "shares": list(map(len, shares))}


def share_out(
    features: Sequence[Item], takers: int, what: str, shares: Sequence[int] = ()
) -> list[tuple[Item, ...]]:
    """So many features for each taker, or else one each, or all of them for one."""
    if takers == 0 or not features:
        raise InputError(f"name at least one feature and one --{what}")
    if takers > MOST_SEATS:
        raise InputError(f"a team has at most {MOST_SEATS} seats; give --{what} fewer times")
    if shares:
        assert (len(shares), sum(shares)) == (takers, len(features))
        left = iter(features)
        return [tuple(itertools.islice(left, share)) for share in shares]
    if takers == 1:
        return [tuple(features)]
    if takers != len(features):
        raise InputError(
            f"--{what} is given {takers} times and --features names {len(features)};"
            f" give one {what} for each feature, or one for them all"
        )
    return [(feature,) for feature in features]
