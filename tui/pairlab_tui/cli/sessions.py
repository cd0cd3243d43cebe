"""The commands that open a session."""

from __future__ import annotations

from typing import Annotated

import typer

from pairlab.errors import InputError, suggest
from pairlab_tui.cli import batch_options, options
from pairlab_tui.cli.output import has_terminal, say, say_json
from pairlab_tui.screens.results import ScreenResult


def watch(session: options.Session) -> None:
    """Watch a session that runs elsewhere. One that has ended opens at its end."""
    if not has_terminal():
        raise InputError(f"watch needs a terminal; print the session with: pairlab show {session}")
    from pairlab.catalog.find import find_session
    from pairlab.launch.serve import attach
    from pairlab_tui.cli.forking import fork_if_asked
    from pairlab_tui.cli.loop import run_until_signalled
    from pairlab_tui.cli.running import screen_config
    from pairlab_tui.cli.screening import show_screen
    from pairlab_tui.screens.watch.screen import WatchScreen

    folder, config = find_session(session), screen_config()

    async def follow() -> ScreenResult | None:
        connection = await attach(folder)
        try:
            return await show_screen(WatchScreen(connection, hosted=False, folder=folder), config)
        finally:
            await connection.close()

    fork_if_asked(folder, run_until_signalled(follow()))


def show(
    session: options.Session,
    events: Annotated[bool, typer.Option("--events", help="Print the events as JSON Lines.")] = False,
    viewer: Annotated[
        str | None,
        typer.Option("--as", metavar="SEAT", help="Print only what this seat could see, such as A."),
    ] = None,
    rules: batch_options.Verdicts = None,
    resolver: Annotated[
        str | None,
        typer.Option(metavar="MODEL", help="With --rules, use the verdict that had this resolver."),
    ] = None,
    json: options.Json = False,
) -> None:
    """Print a session's summary, or its events."""
    from pairlab.catalog.find import find_session
    from pairlab.catalog.listing import read_state
    from pairlab.record.events import to_json
    from pairlab.record.later_verdicts import read_later_verdicts
    from pairlab.record.log import is_running, read_events
    from pairlab.record.summary import summarise
    from pairlab.record.view import view
    from pairlab_tui.cli.later_verdicts import choose_later, list_later, readable_later, show_later
    from pairlab_tui.cli.telling import session_report

    folder = find_session(session)
    log = read_events(folder)
    seats = read_state(folder, log[:1]).seats
    seat = None if viewer is None or viewer.lower() == "observer" else viewer.upper()
    if seat is not None and seat not in seats:
        raise InputError(f"this session has no seat {viewer!r}; {suggest(seat, seats)}")
    seen = view(log, seat)
    if rules is None and resolver is not None:
        raise InputError("--resolver picks among the verdicts under one set of rules; give --rules too")
    if rules is not None and (events or seat):
        raise InputError(
            "a later verdict is no event, and no seat saw it; drop --rules, or --events and --as"
        )
    if events:
        for event in seen:
            print(to_json(event))
        return
    state = read_state(folder, seen)
    if rules is not None and (
        chosen := choose_later(session, state, read_later_verdicts(folder, state), rules, resolver)
    ):
        show_later(folder, state, chosen, as_json=json)
        return
    verdicts = [] if seat else readable_later(folder, state)
    if json:
        say_json(
            summarise(folder, state)
            | ({"later_verdicts": [item.heading() for item in verdicts]} if verdicts else {})
        )
    elif state.terms is None:
        say(f"Seat {seat} had not been told anything yet.")
    else:
        say(session_report(folder, state))
        if verdicts:
            say(f"\n{list_later(verdicts)}")
        if is_running(folder):
            say(f"It is still running. See it with: pairlab watch {session}")
