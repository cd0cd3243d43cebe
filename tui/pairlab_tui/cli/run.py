"""The commands that start a session."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

from pairlab_tui.cli import options
from pairlab_tui.cli.output import has_terminal

DEMO_TASK = "ledger"
DEMO_PACE = 2.7


def demo(
    sandbox: options.Sandbox = None,
    image: options.Image = None,
    pace: Annotated[
        float | None,
        typer.Option(metavar="S", help=f"{options.PACE_HELP}  [default: {DEMO_PACE} on a screen, or 0]"),
    ] = None,
    headless: options.Headless = False,
    out: options.Out = None,
    json: options.Json = False,
) -> None:
    """Watch two scripted seats collide, talk and recover. Needs no key, network or Docker."""
    from pairlab.launch.options import SessionPlan
    from pairlab.tasks.find import BUILTIN_FOLDER
    from pairlab_tui.cli.running import start
    from pairlab_tui.cli.telling import what_next

    is_watched = has_terminal() and not (headless or json)
    plan = SessionPlan(
        task=DEMO_TASK,
        seats=[f"script:{BUILTIN_FOLDER / DEMO_TASK / 'demo' / seat}.jsonl" for seat in "AB"],
        sandbox=sandbox,
        image=image,
        pace=pace if pace is not None else DEMO_PACE if is_watched else 0,
        out=out,
    )
    start(plan, headless=headless, as_json=json, epilogue=what_next())


def run(
    task: options.Task,
    seat: Annotated[
        list[str],
        typer.Option(
            metavar="SPEC",
            help="A litellm model (anthropic/…, openai/…), human, bot:PERSONA, script:FILE,"
            " acp:COMMAND, pool:NAME, or a seat named in the config file."
            " Give one for each feature, or one for them all.",
        ),
    ],
    features: options.Features = "1,2",
    rules: options.Rules = "strict",
    resolver: options.Resolver = None,
    protocol: options.Protocol = "chat",
    sandbox: options.Sandbox = None,
    image: options.Image = None,
    network: options.Network = False,
    max_steps: options.MaxSteps = None,
    max_cost: options.MaxCost = None,
    max_minutes: options.MaxMinutes = None,
    command_timeout: options.CommandTimeout = 300,
    pace: options.Pace = None,
    reveal: options.Reveal = None,
    headless: options.Headless = False,
    detach: options.Detach = False,
    out: options.Out = None,
    json: options.Json = False,
) -> None:
    """Run a team on a task, watch it, and judge the merged work."""
    from pairlab.launch.options import SessionPlan
    from pairlab_tui.cli.running import start

    plan = SessionPlan(
        task=task,
        seats=seat,
        features=options.parse_features(features),
        rules=rules,
        resolver=resolver,
        protocols=[protocol],
        sandbox=sandbox,
        image=image,
        network=network,
        max_steps=max_steps,
        max_cost=max_cost,
        max_minutes=max_minutes,
        command_timeout=command_timeout,
        pace=pace,
        reveal=reveal or (),
        out=out,
    )
    start(plan, headless=headless, as_json=json, detached=detach)


def _with_the_options_of_run(command: Callable[..., None]) -> Callable[..., None]:
    """Typer reads a signature. This one keeps its first two parameters, and takes the rest from `run`."""
    own, runs = (list(inspect.signature(each, eval_str=True).parameters.values()) for each in (command, run))
    vars(command)["__signature__"] = inspect.Signature([*own[:2], *runs[2:]])
    return command


@_with_the_options_of_run
def play(
    task: options.Task,
    partner: Annotated[
        list[str],
        typer.Option(
            "--with",
            metavar="SPEC",
            help="Your teammate: a litellm model, a bot such as bot:careful, or any other seat of `run`.",
        ),
    ],
    **rest: Any,
) -> None:
    """Take seat A yourself, beside a teammate. The same as: run --seat human --seat SPEC"""
    run(task, ["human", *partner], **rest)


def resume(
    session: options.Session,
    trust: options.Trust = False,
    headless: options.Headless = False,
    detach: options.Detach = False,
    json: options.Json = False,
) -> None:
    """Carry on with a session that was interrupted. One that ended in a harness error can go on too."""
    from pairlab.catalog.find import find_session
    from pairlab.launch.resume import is_waiting
    from pairlab_tui.cli.running import carry_on

    carry_on(
        find_session(session, prefer=is_waiting),
        headless=headless,
        as_json=json,
        trust=trust,
        detached=detach,
    )
