"""The diagnose command."""

from __future__ import annotations

from typing import Annotated

from typer import Argument, Option

from pairlab_tui.cli import options


def diagnose(
    session: Annotated[
        str,
        Argument(metavar="SESSION|DIR", help=f"{options.SESSION_HELP} Or a folder of sessions."),
    ],
    bisect: Annotated[
        bool | None,
        Option(
            "--bisect/--no-bisect",
            help="Run the hidden tests on snapshots, to find the edit that broke a clean merge."
            "  [default: on for one session, off for a folder]",
            show_default=False,
        ),
    ] = None,
    again: Annotated[bool, Option("--again", help="Bisect again, even where a result is saved.")] = False,
    sandbox: options.Sandbox = None,
    image: options.Image = None,
    model: Annotated[
        str | None,
        Option(
            metavar="MODEL",
            help="Add this model's reading: a litellm model, or a seat named in the config file.",
        ),
    ] = None,
    max_cost: Annotated[
        float | None, Option(metavar="USD", help="The most that --model may spend.  [default: no limit]")
    ] = None,
    all_kinds: Annotated[
        bool, Option("--all-kinds", help="Also look for the kinds of finding that are less reliable.")
    ] = False,
    json: options.Json = False,
) -> None:
    """Say why a team failed, and show the moment. For a folder, rank the causes. It needs no model."""
    from pairlab_tui.cli.diagnosing import DiagnoseOptions, diagnose_named

    request = DiagnoseOptions(bisect=bisect, again=again, sandbox=sandbox, image=image, every_kind=all_kinds)
    diagnose_named(session, request, model, max_cost, as_json=json)
