"""The command that takes a seat from another terminal, and handing out the tokens for it."""

from __future__ import annotations

import contextlib
import os
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pairlab.errors import HarnessError, InputError, PairlabError
from pairlab_tui.cli.output import has_terminal, say, say_json

if TYPE_CHECKING:
    from pairlab.config import Config


def join(
    token: Annotated[
        str | None,
        typer.Argument(
            metavar="[TOKEN]", help="A seat's or a participant's token. If left out, it is asked for."
        ),
    ] = None,
    ssh: Annotated[
        bool, typer.Option("--ssh", help="For sshd's forced command: nothing leads to this machine's files.")
    ] = False,
) -> None:
    """Take a seat, or your part in a study, with a token."""
    from pairlab.launch.serve import WRONG_TOKEN
    from pairlab.launch.tokens import redeem
    from pairlab_tui.cli.loop import run_until_signalled
    from pairlab_tui.cli.running import screen_config

    if not has_terminal():
        fix = "connect with: ssh -t" if ssh else "without one, read a session with: pairlab show"
        raise InputError(f"a person's seat needs a terminal; {fix}")
    token = token or (os.environ.get("SSH_ORIGINAL_COMMAND") if ssh else None) or typer.prompt("Your token")
    ticket = redeem(token)
    if ticket is None:
        raise InputError(WRONG_TOKEN)
    take = _take_part if ticket.kind == "participant" else _take_seat
    with _discreetly() if ssh else contextlib.nullcontext():
        say(run_until_signalled(take(token, screen_config(), remote=ssh)))


@contextlib.contextmanager
def _discreetly() -> Iterator[None]:
    """Someone on another machine is shown no path and no traceback."""
    from pairlab.launch.serve import without_paths

    try:
        yield
    except typer.Exit:
        raise
    except PairlabError as error:
        kind = InputError if isinstance(error, InputError) else HarnessError
        raise kind(without_paths(str(error))) from None
    except Exception:
        raise HarnessError("a fault on the other machine stopped this; tell whoever invited you") from None


async def _take_part(token: str, config: Config, *, remote: bool) -> str:
    from pairlab.study.participation import Participation
    from pairlab_tui.cli.screening import show_screen
    from pairlab_tui.screens.study import StudyScreen

    with contextlib.closing(Participation(token, remote=remote)) as person:
        screen = StudyScreen(person, config)
        try:
            await show_screen(screen, config, discreet=person.remote)
        finally:
            await screen.guide.close()
    return screen.farewell


async def _take_seat(token: str, config: Config, *, remote: bool) -> str:
    from pairlab.launch.serve import join_seat
    from pairlab_tui.cli.screening import show_screen
    from pairlab_tui.outcomes import HEADLINES
    from pairlab_tui.screens.play import PlayScreen

    connection = await join_seat(token, remote=remote)
    screen = PlayScreen(connection, config, hosted=False, remote=remote)
    try:
        await show_screen(screen, config, discreet=remote)
    finally:
        await connection.close()
    frame = screen.follower.frame
    if frame.state.verdict:
        return HEADLINES[frame.state.verdict.outcome][0]
    if frame.is_over:
        return "The seat was joined from another terminal, or its engine stopped. Your work is saved."
    return "You have left, and your work is saved. Join again with the same token."


def detach(folder: Path, *, as_json: bool) -> None:
    """Leave the session to an engine of its own, and print a new token for each person."""
    from pairlab.catalog.listing import read_state
    from pairlab.launch.serve import issue_seat_tokens, start_engine
    from pairlab.record.summary import summarise
    from pairlab_tui.cli.loop import run_until_signalled

    run_until_signalled(start_engine(folder))
    tokens = issue_seat_tokens(folder)
    if as_json:
        say_json(summarise(folder, read_state(folder)) | {"tokens": tokens})
        return
    say("The session runs on its own. In other terminals:\n")
    for seat, token in tokens.items():
        say(f"  seat {seat}:  pairlab join {token}")
    say(f"  watch:   pairlab watch {shlex.quote(str(folder))}")
