"""What a user asks for when starting a session."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from pairlab.config import NamedSeat
from pairlab.errors import InputError
from pairlab.record.settings import Hide, Trial

DEFAULT_MAX_STEPS = 100
DEFAULT_MAX_COST = 3.0
BOT_PACE_BESIDE_A_PERSON = 6.0

Item = TypeVar("Item")


@dataclass(frozen=True, kw_only=True)
class SessionPlan:
    task: str
    seats: Sequence[str]
    features: Sequence[int] = (1, 2)
    rules: str = "strict"
    resolver: str | None = None
    protocols: Sequence[str] = ("chat",)
    sandbox: str | None = None
    """None is PAIRLAB_SANDBOX, or else auto."""
    image: str | None = None
    network: bool = False
    max_steps: int | None = None
    max_cost: float | None = None
    max_minutes: float | None = None
    command_timeout: float = 300
    pace: float | None = None
    """None is no delay, unless a bot works beside a person."""
    reveal: Sequence[str] = ()
    hide: Sequence[Hide] = ()
    out: Path | None = None
    named_seats: Mapping[str, NamedSeat] = field(default_factory=dict)
    """These come before the config file's. A prompt's path must be absolute."""
    trial: Trial | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        for name in ("max_steps", "max_cost", "max_minutes", "command_timeout"):
            value = getattr(self, name)
            if value is not None and not 0 < value < math.inf:
                raise InputError(f"--{name.replace('_', '-')} is {value:g}; give a number above 0")
        if self.pace is not None and not 0 <= self.pace < math.inf:
            raise InputError(f"--pace is {self.pace:g}; give a number of seconds, or 0")


def seat_name(position: int) -> str:
    return chr(ord("A") + position)


def share_out(features: Sequence[Item], takers: int, what: str) -> list[tuple[Item, ...]]:
    """One feature for each taker, or all of them for one."""
    if takers == 0 or not features:
        raise InputError(f"name at least one feature and one --{what}")
    if takers > 26:
        raise InputError(f"a team has at most 26 seats; give --{what} fewer times")
    if takers == 1:
        return [tuple(features)]
    if takers != len(features):
        raise InputError(
            f"--{what} is given {takers} times and --features names {len(features)};"
            f" give one {what} for each feature, or one for them all"
        )
    return [(feature,) for feature in features]
