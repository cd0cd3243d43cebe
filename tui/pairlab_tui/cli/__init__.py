"""The `pairlab` command. Its subcommands are listed in commands.py, and each has a file of its name."""

from __future__ import annotations

import os
import sys
from typing import Annotated

import typer

from pairlab.errors import InputError, PairlabError
from pairlab_tui.cli.commands import Root
from pairlab_tui.cli.output import INTERRUPTED, complain, has_terminal
from pairlab_tui.startup import hurry

app = typer.Typer(
    name="pairlab",
    help="Watch, join and replay coding agents as they work together. Start with: pairlab demo",
    epilog="Each command has its own --help.",
    cls=Root,
    add_completion=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


@app.callback(invoke_without_command=True)
def _root(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    if version:
        from importlib import metadata

        print(f"pairlab {metadata.version('pairlab')}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        if not has_terminal():
            print(context.get_help())
            raise InputError("the home screen needs a terminal; print a session with: pairlab show")
        from pairlab_tui.cli.home import open_home

        open_home()


def main() -> None:
    hurry()
    sys.exit(_exit_code())


def _exit_code() -> int:
    try:
        code = app(standalone_mode=False, prog_name="pairlab")
        sys.stdout.flush()
        return code if isinstance(code, int) else 0
    except typer.TyperException as error:
        message = error.format_message().rstrip(".")
        complain(message if message.endswith("?") else f"{message}; see --help")
        return 2
    except PairlabError as error:
        complain(str(error))
        return 2 if isinstance(error, InputError) else 1
    except (KeyboardInterrupt, typer.Abort):
        return INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except OSError as error:
        complain(
            f"{error.filename or 'a file'}: {error.strerror or error}; see what is wrong with: pairlab doctor"
        )
        return 1
