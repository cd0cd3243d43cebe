"""The options of the commands that run or read many sessions."""

from __future__ import annotations

from typing import Annotated

from typer import Option

from pairlab_tui.cli import completing, options

Budget = Annotated[
    float | None,
    Option(
        metavar="USD", help="The most that all runs in the folder may spend.  [default: the file's, or none]"
    ),
]
Sandbox = Annotated[
    str | None,
    Option(
        metavar="KIND",
        help=f"{options.SANDBOX_HELP}  [default: the file's, $PAIRLAB_SANDBOX, or auto]",
        autocompletion=completing.sandboxes,
    ),
]
Verdicts = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="Use the verdict that was given under these rules.  [default: each session's first]",
        autocompletion=completing.rules,
    ),
]
