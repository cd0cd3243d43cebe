"""What starting, resuming and forking all do with a session's seats."""

from __future__ import annotations

import contextlib
import difflib
import pkgutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from pairlab.errors import InputError
from pairlab.launch.options import SessionOptions, SessionPlan, seat_name
from pairlab.launch.sandbox_choice import recipe_for
from pairlab.llm.checks import MissingKey
from pairlab.record.settings import AUTO, REPAIRER, SUPERVISOR, SeatSettings, Settings, Spec, repair_label
from pairlab.seat_kinds import POOL, kind_of
from pairlab.seats.prompt_templates import render
from pairlab.seats.spec import SeatParser, SeatSpec, Warn, loader_of
from pairlab.session.seat_context import Seat, SeatContext
from pairlab.session.supervisor import SupervisorContext
from pairlab.tasks.model import Task
from pairlab.threads import in_thread
from pairlab.vcs.store import Store

BOT_PACE_BESIDE_A_PERSON = 6.0


class PoolSeat(Protocol):
    """A `pool:NAME` seat, from `teammates/pool_seat.py`."""

    name: str
    position: int
    candidates: Sequence[SeatSettings]
    is_trusted: bool
    """Whether every candidate is, since the sandbox is chosen before the teammate."""

    def choosing(
        self, task: Task, settings: Settings, folder: Path
    ) -> contextlib.AbstractAsyncContextManager[Settings]:
        """The settings with the teammate in its seat. The block must write the session, or raise."""


@dataclass(frozen=True)
class PreparedSeats:
    seats: list[SeatSettings]
    """A pool's first candidate holds its place until it has chosen."""
    pool: PoolSeat | None
    are_trusted: bool


def prepare_seats(plan: SessionPlan, shares: Sequence[tuple[Spec, ...]], warn: Warn) -> PreparedSeats:
    """This blocks while litellm loads."""
    parser = SeatParser(plan.folder, plan.named_seats)
    seats, pool, missing_keys, are_trusted = [], None, [], True
    for position, (given, share) in enumerate(zip(plan.seats, shares, strict=True)):
        limits = plan.seat_limits[position] if plan.seat_limits else plan.limits
        if isinstance(given, str) and kind_of(given) == POOL:
            if pool:
                raise InputError("a verdict can be credited to only one pool's choice; give one pool: seat")
            # Pools are built on this package, and load numpy.
            load_pool = pkgutil.resolve_name("pairlab.teammates.pool_seat:load_pool")
            pool = load_pool(given, position, share, limits, warn)
            seats.append(pool.candidates[0])
            are_trusted &= pool.is_trusted
            continue
        spec = parser.parse(given) if isinstance(given, str) else given
        are_trusted &= spec.is_trusted
        try:
            seats.append(spec.prepare(seat_name(position), share, limits, warn))
        except MissingKey as error:
            missing_keys.append(str(error))
    if missing_keys:
        raise MissingKey(f"{'. '.join(dict.fromkeys(missing_keys))}. A seat such as bot:careful needs none")
    return PreparedSeats(seats, pool, are_trusted)


def prepare_supervisor(plan: SessionPlan, warn: Warn) -> SeatSettings | None:
    """It has the limits of any other seat. This blocks while litellm loads."""
    if plan.supervisor is None:
        return None
    parser = SeatParser(plan.folder, plan.named_seats)
    spec = plan.supervisor_seat or parser.parse(plan.supervisor, role="supervisor")
    return spec.prepare(SUPERVISOR, (), plan.limits, warn)


def parse_repairer(options: SessionOptions, parser: SeatParser) -> SeatSpec | None:
    """This blocks while litellm loads."""
    if (spec := options.repairer) is None:
        if given := [name for name in ("steps", "cost", "minutes") if getattr(options, f"repair_{name}")]:
            raise InputError(f"--repair-{given[0]} limits a repairer; give --repair SPEC, or drop it")
        return None
    try:
        return parser.parse(spec, role="repairer")
    except InputError as error:
        hint = f"; or did you mean {AUTO}?" * bool(difflib.get_close_matches(spec.lower(), [AUTO]))
        raise InputError(f"--repair: {error}{hint}") from None


def prepare_repairer(spec: SeatSpec, options: SessionOptions, warn: Warn) -> SeatSettings:
    if options.repair_cost and not spec.is_priced:
        raise InputError(
            f"{spec.text} has no known price, so --repair-cost could not be kept;"
            " drop it, or give a named seat a price"
        )
    return spec.prepare(REPAIRER, (), options.limits_of_repairer(spec), warn)


def repair_labels(options: SessionOptions, repairer: SeatSettings | None) -> tuple[str, ...]:
    return tuple(repair_label(repairer) if repairer and spec != AUTO else spec for spec in options.repair)


def add_files(seats: Sequence[SeatSettings], task: Task, store: Store, base: str) -> tuple[SeatSettings, ...]:
    return tuple(
        loader_of(seat.kind).add_files(seat, task, store, base, is_solo=len(seats) == 1) for seat in seats
    )


def make_seat(context: SeatContext) -> Seat:
    return loader_of(context.state.member.kind).make_seat(context)


def make_supervisor(context: SupervisorContext) -> Seat:
    # A session imports only the kinds of seat that it has.
    from pairlab.seats.supervisor import seat_for

    return seat_for(context)


def refuse_trainers(seats: Sequence[SeatSettings]) -> None:
    if names := [seat.name for seat in seats if seat.is_trainer]:
        raise InputError(
            f"seat {' and '.join(names)} took its replies from a trainer, and none is here; go on with"
            " the training environment's reset, or fork the session with a --seat in the trainer's place"
        )


def default_pace(seats: Sequence[SeatSettings]) -> float:
    return BOT_PACE_BESIDE_A_PERSON if {"human", "bot"} <= {seat.kind for seat in seats} else 0


async def check_seats(task: Task, settings: Settings, seats: Iterable[SeatSettings], tell: Warn) -> None:
    """The checks that have to wait until the sandbox and the team are known."""
    assert settings.terms.sandbox
    recipe = recipe_for(task, settings.terms.sandbox, settings.image, network=False)
    for seat in seats:
        try:
            await loader_of(seat.kind).check(seat, recipe, tell)
        except InputError as error:
            raise InputError(f"seat {seat.name}: {error}") from None
        for prompt in seat.prompts:
            await in_thread(render, prompt, seat, settings.brief(seat))
