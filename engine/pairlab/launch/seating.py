"""Turns a seat's SPEC into its settings, and settings into a seat."""

from __future__ import annotations

import pkgutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from pairlab.config import Config, ModelOptions, NamedSeat, config_file
from pairlab.errors import InputError
from pairlab.files import typed_path
from pairlab.launch.options import BOT_PACE_BESIDE_A_PERSON, DEFAULT_MAX_COST, DEFAULT_MAX_STEPS
from pairlab.launch.sandbox_choice import recipe_for
from pairlab.llm.checks import check_model, has_price
from pairlab.record.settings import SeatKind, SeatLimits, SeatSettings, Settings, Spec
from pairlab.seats.acp.program import agent_settings, find_program, variables_for
from pairlab.seats.bot.personas import PERSONAS, read_bot
from pairlab.seats.prompt_templates import load_prompts, render
from pairlab.seats.script import read_script
from pairlab.session.seat_context import Seat, SeatContext
from pairlab.tasks.find import BUILTIN_FOLDER, find_task
from pairlab.tasks.model import Task
from pairlab.tasks.trees import solution_tree
from pairlab.vcs.store import Store

_SEATS: Mapping[SeatKind, str] = {
    "model": "pairlab.seats.model:ModelSeat",
    "script": "pairlab.seats.script:ScriptSeat",
    "human": "pairlab.seats.person:PersonSeat",
    "bot": "pairlab.seats.bot.seat:BotSeat",
    "acp": "pairlab.seats.acp.seat:AgentSeat",
}
"""A session imports only the kinds that it seats."""

TRAINER = "trainer"


def seat_agent(
    seat: SeatSettings, named: NamedSeat, origin: Path, warn: Callable[[str], None]
) -> SeatSettings:
    """Fills in a seat that has only its name, specs and the limits asked for. Paths start from `origin`."""
    agent, asked = agent_settings(named, origin), seat.allowance
    given = [*["the network"] * agent.network, *(f"${name}" for name in agent.variables)]
    if given:
        warn(f"Seat {seat.name}'s agent gets {', '.join(given)}.")
    if asked.max_cost is not None:
        warn(f"The cost limit holds for seat {seat.name} only if its agent reports what it spends.")
    filled = {
        "agent": agent,
        "allowance": SeatLimits(
            max_steps=asked.max_steps or DEFAULT_MAX_STEPS, max_cost=asked.max_cost or DEFAULT_MAX_COST
        ),
        "prompts": load_prompts(origin / typed_path(named.prompt) if named.prompt else None),
        "instructions": named.instructions.strip(),
    }
    return seat.model_copy(update=filled)


def check_agents(settings: Settings, seats: Iterable[SeatSettings]) -> None:
    sandbox = settings.terms.sandbox
    for seat in seats:
        if seat.agent and sandbox:
            hidden = recipe_for(find_task(settings.task_source), sandbox, None, network=False).hidden
            try:
                variables_for(seat.agent)
                find_program(seat.agent, sandbox, hidden)
            except InputError as error:
                raise InputError(f"seat {seat.name}: {error}") from None


class TrainerSeat(NamedSeat):
    """A model's seat whose replies come from the training environment. No config file can name one."""

    max_steps: int | None = None


def is_trainers(seat: SeatSettings) -> bool:
    """It is recorded with no model, so that nothing can take it for a named one."""
    return seat.kind == "model" and seat.model is None and seat.label.partition(":")[0] == TRAINER


def refuse_trainers(seats: Sequence[SeatSettings]) -> None:
    if names := [seat.name for seat in seats if is_trainers(seat)]:
        raise InputError(
            f"seat {' and '.join(names)} took its replies from a trainer, and none is here; go on with"
            " the training environment's reset, or fork the session with a --seat in the trainer's place"
        )


def make_seat(context: SeatContext) -> Seat:
    shape: type[Seat] = pkgutil.resolve_name(_SEATS[context.settings.kind])
    return shape(context)


def is_trusted(spec: str) -> bool:
    """Whether a seat may work on a built-in task with no sandbox, without anyone being asked."""
    kind, _, rest = spec.strip().partition(":")
    if kind.lower() == "script":
        return typed_path(rest).resolve().is_relative_to(BUILTIN_FOLDER)
    return kind.lower() in ("human", "bot")


def settle_seat(
    name: str,
    spec: str,
    specs: tuple[Spec, ...],
    asked: SeatLimits,
    config: Config,
    warn: Callable[[str], None],
) -> SeatSettings:
    """This blocks while litellm loads."""
    spec = spec.strip()
    kind, colon, rest = spec.partition(":")
    if colon and kind.lower() == "script":
        if not rest:
            raise InputError("script: needs a file; write script:FILE")
        path = typed_path(rest)
        allowance = SeatLimits(max_steps=asked.max_steps)
        return SeatSettings(
            name=name,
            kind="script",
            label=path.name,
            specs=specs,
            allowance=allowance,
            script=read_script(path),
        )
    if spec.lower() == "human":
        return SeatSettings(name=name, kind="human", label="human", specs=specs)
    if colon and kind.lower() == "pool":
        raise InputError(f"{spec} is a seat only for run and play; name one of its candidates here")
    if kind.lower() == "bot":
        persona = str(read_bot(rest))
        allowance = SeatLimits(max_steps=asked.max_steps)
        return SeatSettings(
            name=name, kind="bot", label=f"bot:{persona}", specs=specs, allowance=allowance, persona=persona
        )
    outside = SeatSettings(name=name, kind="acp", label=spec, specs=specs, allowance=asked)
    if kind.lower() == "acp":
        return seat_agent(outside, NamedSeat(model=f"acp:{rest}"), Path.cwd(), warn)
    if not spec or kind.lower() == "human":
        raise InputError(
            f"{spec!r} is not a seat; give PROVIDER/MODEL, human, bot:PERSONA, script:FILE or acp:COMMAND"
        )
    named = config.seat(spec)
    if named.command is not None:
        return seat_agent(outside, named, config_file().parent, warn)
    if named.model.lower() in PERSONAS:
        raise InputError(f"{spec!r} is not a model; did you mean bot:{spec.lower()}?")
    if isinstance(named, TrainerSeat):
        model, allowance = None, SeatLimits(max_steps=named.max_steps or asked.max_steps or DEFAULT_MAX_STEPS)
    elif named.model.partition(":")[0].lower() == TRAINER:
        raise InputError(
            f"{spec!r} is a seat only in pairlab.training; give a model, bot:PERSONA or script:FILE"
        )
    else:
        model = named.model_options()
        check_model(model)
        allowance = _allowance(name, model, asked, warn)
    return SeatSettings(
        name=name,
        kind="model",
        label=spec,
        specs=specs,
        allowance=allowance,
        model=model,
        prompts=load_prompts(config_file().parent / typed_path(named.prompt) if named.prompt else None),
        instructions=named.instructions.strip(),
    )


def give_solution(seat: SeatSettings, task: Task, store: Store, base: str) -> SeatSettings:
    """A bot needs the reference for its features in the session's store."""
    if seat.kind != "bot" or seat.solution:
        return seat
    solution = solution_tree(task, [spec.feature for spec in seat.specs], store, base)
    return seat.model_copy(update={"solution": solution})


def default_pace(seats: Sequence[SeatSettings]) -> float:
    return BOT_PACE_BESIDE_A_PERSON if {"human", "bot"} <= {seat.kind for seat in seats} else 0


def check_prompts(settings: Settings) -> None:
    """Also checks outside agents, since that too has to wait until the sandbox is chosen."""
    check_agents(settings, settings.seats)
    for seat in settings.seats:
        for prompt in seat.prompts:
            render(prompt, seat, settings.brief(seat))


def _allowance(
    name: str, options: ModelOptions, asked: SeatLimits, warn: Callable[[str], None]
) -> SeatLimits:
    max_steps = asked.max_steps or DEFAULT_MAX_STEPS
    if has_price(options):
        return SeatLimits(max_steps=max_steps, max_cost=asked.max_cost or DEFAULT_MAX_COST)
    if asked.max_cost is not None:
        raise InputError(
            f"{options.model} has no known price, so --max-cost could not be kept;"
            f" drop it, or give a named seat a price in {config_file()}"
        )
    warn(f"{options.model} has no known price, so only the step limit ({max_steps}) holds for seat {name}.")
    return SeatLimits(max_steps=max_steps)
