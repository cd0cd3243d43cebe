"""Checks a plan and writes the session folder for it: a log of one event beside the base tree."""

from __future__ import annotations

import contextlib
import secrets
from collections.abc import Callable, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar, get_args

from pairlab.config import Config, load_config
from pairlab.errors import InputError, suggest
from pairlab.judge.suites import Suites
from pairlab.launch.judge_patches import load_resolver
from pairlab.launch.new_folder import vacant_folder, write_folder
from pairlab.launch.options import SessionPlan, seat_name, share_out
from pairlab.launch.sandbox_choice import choose_sandbox, sandbox_asked_for
from pairlab.launch.seating import check_prompts, default_pace, give_solution, is_trusted, settle_seat
from pairlab.llm.checks import MissingKey
from pairlab.protocols.registry import choose_protocols, guides_to
from pairlab.record.events import Started
from pairlab.record.log import STORE_NAME
from pairlab.record.rules import find_rules
from pairlab.record.settings import Reveal, SeatLimits, SeatSettings, Settings, Spec, Terms
from pairlab.scratch import scratch_folder
from pairlab.session.journal import timestamp
from pairlab.tasks.find import find_task
from pairlab.tasks.trees import add_base
from pairlab.threads import in_thread
from pairlab.vcs.store import Store

if TYPE_CHECKING:
    from pairlab.teammates.pool_seat import PoolSeat

Name = TypeVar("Name", bound=str)


async def create_session(plan: SessionPlan, tell: Callable[[str], None]) -> Path:
    """Everything that can be wrong with a plan is found here, before a folder is made or a model is asked."""
    task = find_task(plan.task)
    features = task.choose(plan.features)
    shares = share_out([feature.spec() for feature in features], len(plan.seats), "seat")
    rules = find_rules(plan.rules)
    config = load_config().with_seats(plan.named_seats)
    resolver = await in_thread(load_resolver, plan.resolver, rules, config)
    protocols = choose_protocols(plan.protocols)
    reveal: tuple[Reveal, ...] = _known(plan.reveal, get_args(Reveal), "--reveal")
    session_id = secrets.token_hex(6)
    folder = vacant_folder(plan.out, session_id)
    asked = SeatLimits(max_steps=plan.max_steps, max_cost=plan.max_cost)
    seats, pooled = await in_thread(_settle_seats, plan.seats, shares, asked, config, tell)
    trusted = all(
        pooled.is_trusted if pooled and position == pooled.position else is_trusted(spec)
        for position, spec in enumerate(plan.seats)
    )
    sandbox = await choose_sandbox(plan.sandbox, task, plan.image, trusted=trusted)
    with scratch_folder() as scratch:
        store = Store.create(scratch / STORE_NAME)
        base = await in_thread(add_base, task, store, tell)
        await in_thread(Suites.load, task, features, store, base)
        terms = Terms(
            task=task.name,
            language=task.language,
            base=base,
            test_command=task.visible_test_command,
            rules=rules.name,
            resolver=resolver.label if resolver else None,
            protocols=protocols,
            guides=guides_to(protocols) if len(seats) > 1 else (),
            sandbox=sandbox,
            network=plan.network or task.network,
            tests_network=task.tests_network,
            max_minutes=plan.max_minutes,
            command_timeout=plan.command_timeout,
            reveal=reveal,
            hide=tuple(plan.hide),
        )
        settings = Settings(
            terms=terms,
            seats=tuple(seats),
            task_source=task.source,
            dataset_revision=task.revision,
            task_hash=task.fingerprint(base, features),
            image=(plan.image or task.image) if sandbox == "docker" else None,
            resolver=resolver.model if resolver else None,
            unisolated_unasked=sandbox == "none" and sandbox_asked_for(plan.sandbox) != "none",
            trial=plan.trial,
            seed=plan.seed,
        )
        async with _with_teammate(pooled, settings, folder) as team:
            seats = [await in_thread(give_solution, seat, task, store, base) for seat in team.seats]
            pace = default_pace(seats) if plan.pace is None else plan.pace
            terms = terms.model_copy(update={"pace": float(pace)})
            settings = team.model_copy(update={"seats": tuple(seats), "terms": terms})
            check_prompts(settings)
            started = Started(
                seq=1, version=version("pairlab"), id=session_id, at=timestamp(), settings=settings
            )
            await in_thread(write_folder, folder, store, [started], started)
    if pooled and "partner" not in plan.hide:
        chosen = seats[pooled.position]
        tell(f"The pool {pooled.pool.name} chose {chosen.label} for seat {chosen.name}.")
    return folder


def _settle_seats(
    specs: Sequence[str],
    shares: Sequence[tuple[Spec, ...]],
    asked: SeatLimits,
    config: Config,
    tell: Callable[[str], None],
) -> tuple[list[SeatSettings], PoolSeat | None]:
    """A pool's first candidate holds its place until it has chosen."""
    seats, pooled, keyless = [], None, []
    for position, (spec, share) in enumerate(zip(specs, shares, strict=True)):
        if not spec.strip().lower().startswith("pool:"):
            try:
                seats.append(settle_seat(seat_name(position), spec, share, asked, config, tell))
            except MissingKey as error:
                keyless.append(str(error))
            continue
        if pooled:
            raise InputError("a verdict can be credited to only one pool's choice; give one pool: seat")
        # It loads numpy, which other sessions do without.
        from pairlab.teammates.pool_seat import load_pool

        pooled = load_pool(spec, position, share, asked, config, tell)
        seats.append(pooled.candidates[0])
    if keyless:
        raise MissingKey(f"{'. '.join(dict.fromkeys(keyless))}. A seat such as bot:careful needs none")
    return seats, pooled


def _with_teammate(
    pooled: PoolSeat | None, settings: Settings, folder: Path
) -> contextlib.AbstractAsyncContextManager[Settings]:
    if pooled is None:
        return contextlib.nullcontext(settings)
    from pairlab.teammates.pool_seat import choosing

    return choosing(pooled, settings, folder)


def _known(names: Sequence[str], choices: Sequence[Name], option: str) -> tuple[Name, ...]:
    wanted = [part.strip().lower() for name in names for part in name.split(",") if part.strip()]
    for name in wanted:
        if name not in choices:
            raise InputError(f"{option} does not take {name!r}; {suggest(name, choices)}")
    return tuple(choice for choice in choices if choice in wanted)
