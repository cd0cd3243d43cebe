"""The one layout of every --help."""

from __future__ import annotations

import inspect
import re
import shutil
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from typer.core import TyperArgument, TyperCommand, TyperGroup, TyperOption

from pairlab.errors import InputError, suggest

Row = tuple[str, str]

NARROWEST, WIDEST = 50, 100
UNBROKEN = "\N{NO-BREAK SPACE}"
FEW_OPTIONS = 9
"""A command with more has them under headings."""
COMMAND_HEADINGS = {
    "Run a session": ("demo", "run", "play", "join", "resume", "fork"),
    "Look at sessions": ("sessions", "watch", "replay", "show", "diagnose", "judge"),
    "Run many, and compare": ("experiment", "report", "study", "teammates", "delegation"),
    "Tasks and data": ("tasks", "import", "export"),
    "This machine": ("doctor", "clean"),
}
OPTION_HEADINGS = {
    "Limits": ("--max-steps", "--max-cost", "--max-minutes", "--command-timeout", "--budget"),
    "Sandbox": ("--sandbox", "--image", "--network", "--trust"),
    "Output": ("--out", "--output", "--force", "--headless", "--detach", "--json", "--help"),
}


class Command(TyperCommand):
    def get_help(self, ctx: Any) -> str:
        return _page(self, ctx, {})


class Group(TyperGroup):
    def get_help(self, ctx: Any) -> str:
        commands = {name: self.get_command(ctx, name) for name in self.list_commands(ctx)}
        rows = {name: (name, _summary(command.help)) for name, command in commands.items() if command}
        headings = COMMAND_HEADINGS if ctx.parent is None else {}
        return _page(self, ctx, _under(headings, rows, rest="Commands"))

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if ctx.resilient_parsing:
            return super().parse_args(ctx, args)
        if not args and ctx.parent:
            raise InputError(f"{ctx.info_name} needs a command; use one of: {', '.join(self.commands)}")
        return super().parse_args(ctx, [*args[1:], "--help"] if args[:1] == ["help"] else args)

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if args[0] in self.commands or args[0].startswith("-") or ctx.resilient_parsing:
            return super().resolve_command(ctx, args)
        groups = [name for name, group in self.commands.items() if args[0] in getattr(group, "commands", ())]
        fix = f"did you mean {groups[0]} {args[0]}?" if groups else suggest(args[0], self.commands)
        raise InputError(f"there is no command {args[0]!r}; {fix}")


def _page(command: Command | Group, context: Any, commands: Mapping[str, Sequence[Row]]) -> str:
    width = max(NARROWEST, min(WIDEST, shutil.get_terminal_size().columns - 1))
    parameters = command.get_params(context)
    arguments = [parameter for parameter in parameters if isinstance(parameter, TyperArgument)]
    options = [parameter for parameter in parameters if isinstance(parameter, TyperOption)]
    usage = [
        f"Usage: {context.command_path}",
        *(argument.metavar or "" for argument in arguments),
        *(_spelling(option).replace(" ", UNBROKEN) for option in options if option.required),
        "COMMAND" if commands else "[OPTIONS]",
    ]
    rows = {max(option.opts, key=len): (_spelling(option), _meaning(option)) for option in options}
    has_headings = len(rows) > FEW_OPTIONS and "--sandbox" in rows
    sections = {
        "Arguments": [(argument.metavar or "", _meaning(argument)) for argument in arguments],
        **commands,
        **_under(OPTION_HEADINGS if has_headings else {}, rows, rest="Options"),
    }
    blocks = [_wrap(" ".join(usage), width, "", " " * len("Usage: "))]
    blocks += [_wrap(paragraph, width, "  ", "  ") for paragraph in _paragraphs(command.help)]
    for heading, section in sections.items():
        if section:
            alike = commands.values() if heading in commands else [section, list(rows.values())]
            column = max(len(name) for group in alike for name, _ in group) + 4
            lines = [_wrap(text, width, f"  {name}".ljust(column), " " * column) for name, text in section]
            blocks.append("\n".join([f"{heading}:", *lines]))
    blocks += [_wrap(paragraph, width, "", "") for paragraph in _paragraphs(command.epilog)]
    return "\n\n".join(blocks)


def _under(headings: Mapping[str, Iterable[str]], rows: Mapping[str, Row], rest: str) -> dict[str, list[Row]]:
    placed = {name for names in headings.values() for name in names}
    return {
        rest: [row for name, row in rows.items() if name not in placed],
        **{heading: [rows[name] for name in names if name in rows] for heading, names in headings.items()},
    }


def _spelling(option: TyperOption) -> str:
    flags = ", ".join([*sorted(option.opts, key=len), *option.secondary_opts])
    return flags if option.is_flag else f"{flags} {option.metavar}"


def _meaning(parameter: TyperArgument | TyperOption) -> str:
    text = parameter.help or ""
    if parameter.default not in (None, "") and not isinstance(parameter.default, bool):
        text += f" [default: {parameter.default}]"
    return re.sub(r"\s*\[default: ", f" [default:{UNBROKEN}", text)


def _paragraphs(text: str | None) -> list[str]:
    return [" ".join(paragraph.split()) for paragraph in inspect.cleandoc(text or "").split("\n\n") if text]


def _summary(text: str | None) -> str:
    return _paragraphs(text)[0].partition(". ")[0].rstrip(".") + "."


def _wrap(text: str, width: int, first: str, later: str) -> str:
    """A name such as cooperbench-union stays whole, so that it can be copied."""
    wrapper = textwrap.TextWrapper(width, first, later, break_on_hyphens=False, break_long_words=False)
    return wrapper.fill(text.strip()).replace(UNBROKEN, " ")
