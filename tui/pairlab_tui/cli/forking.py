"""The command that forks a session, and the same from a key on a screen."""

from __future__ import annotations

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pairlab.errors import InputError
from pairlab_tui.cli import completing, options
from pairlab_tui.screens.results import ForkHere, ScreenResult

if TYPE_CHECKING:
    from pairlab.launch.fork import ForkOptions


def fork(
    session: Annotated[
        str,
        typer.Argument(metavar="SESSION[#EVENT]", help=f"{options.SESSION_HELP} #EVENT stands for --at."),
    ],
    at: Annotated[
        int | None,
        typer.Option(metavar="EVENT", help="Start just after the event with this number."),
    ] = None,
    seat: Annotated[
        list[str] | None,
        typer.Option(
            metavar="SPEC", help="A new seat, as for `run`, or `same`. Repeat it for each seat, in order."
        ),
    ] = None,
    message: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Put this message into the chat.")
    ] = None,
    sender: Annotated[
        str | None, typer.Option("--from", metavar="SEAT", help="The seat that sends --message, such as A.")
    ] = None,
    sandbox: Annotated[
        str | None,
        typer.Option(
            metavar="KIND",
            help=f"{options.SANDBOX_HELP}  [default: the session's]",
            autocompletion=completing.sandboxes,
        ),
    ] = None,
    image: options.Image = None,
    trust: options.Trust = False,
    headless: options.Headless = False,
    out: options.Out = None,
    json: options.Json = False,
) -> None:
    """Start a new session from a moment of another. Its files, contexts and chat are restored."""
    from pairlab.launch.fork import ForkOptions

    folder, at = _moment(session, at)
    plan = ForkOptions(
        session=folder,
        at=at,
        seats=seat or (),
        message=message,
        sender=sender,
        sandbox=sandbox,
        image=image,
        out=out,
        trust=trust,
    )
    _run(plan, headless=headless, as_json=json)


def fork_if_asked(folder: Path, errand: ScreenResult | None) -> None:
    if isinstance(errand, ForkHere):
        from pairlab.launch.fork import ForkOptions

        _run(ForkOptions(session=folder, **vars(errand)), headless=False, as_json=False)


def _moment(link: str, at: int | None) -> tuple[Path, int]:
    from pairlab_tui.cli.replay import find_moment

    folder, linked = find_moment(link)
    if at is None:
        at = linked
    if at is None:
        raise InputError(
            f"a fork needs a moment; add --at EVENT, and find one with: pairlab replay {shlex.quote(link)}"
        )
    if linked not in (None, at):
        raise InputError(f"#{linked} and --at {at} are different events; drop one")
    return folder, at


def _run(plan: ForkOptions, *, headless: bool, as_json: bool) -> None:
    from dataclasses import replace

    from pairlab.launch.fork import create_fork, people_in_fork
    from pairlab_tui.cli.consent import with_a_sandbox, with_trust
    from pairlab_tui.cli.loop import run_until_signalled
    from pairlab_tui.cli.output import progress
    from pairlab_tui.cli.running import config_if_shown, run_session

    config = config_if_shown(people_in_fork(plan), headless=headless, as_json=as_json)

    def create(trust: bool) -> Path:
        return with_a_sandbox(
            lambda sandbox: run_until_signalled(
                create_fork(replace(plan, sandbox=sandbox, trust=trust), progress)
            ),
            plan.sandbox,
        )

    run_session(with_trust(create, plan.trust), config, as_json=as_json)
