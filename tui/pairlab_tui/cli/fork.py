"""`pairlab fork`: starts a new session from a moment of another."""

from __future__ import annotations

import shlex
from pathlib import Path
from typing import Annotated

import typer

from pairlab.errors import InputError
from pairlab.launch.fork import ForkOptions
from pairlab.sandbox_kinds import SANDBOX_HELP
from pairlab_tui.cli import completion, options
from pairlab_tui.cli.host import start_fork
from pairlab_tui.cli.session_names import find_moment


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
            help=f"{SANDBOX_HELP}  [default: the session's]",
            autocompletion=completion.sandboxes,
        ),
    ] = None,
    image: options.Image = None,
    trust: options.Trust = False,
    headless: options.Headless = False,
    out: options.Out = None,
    json: options.Json = False,
) -> None:
    """Start a new session from a moment of another. Its files, contexts and chat are restored."""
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
    start_fork(plan, headless=headless, as_json=json)


def _moment(link: str, at: int | None) -> tuple[Path, int]:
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
