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
"""A command with more options than this lists them under headings."""
OPTION_HEADINGS = {
    "Limits": ("--max-steps", "--max-cost", "--max-minutes", "--command-timeout", "--budget"),
    "Sandbox": ("--sandbox", "--image", "--network", "--trust"),
    "Output": ("--out", "--output", "--force", "--headless", "--detach", "--json", "--help"),
}


class Command(TyperCommand):
    def get_help(self, ctx: Any) -> str:
        return _page(self, ctx, {})


class Group(TyperGroup):
    def headings(self) -> Mapping[str, Iterable[str]]:
        """The commands to list under each heading. The rest are listed under "Commands"."""
        return {}

    def subgroups(self) -> Mapping[str, TyperGroup]:
        """Where to look for a command that was typed without its group's name."""
        return {}

    def get_help(self, ctx: Any) -> str:
        commands = {name: self.get_command(ctx, name) for name in self.list_commands(ctx)}
        rows = {name: (name, first_sentence(command.help)) for name, command in commands.items() if command}
        return _page(self, ctx, _by_heading(self.headings(), rows, rest="Commands"))

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if ctx.resilient_parsing:
            return super().parse_args(ctx, args)
        if not args and ctx.parent:
            raise InputError(f"{ctx.info_name} needs a command; use one of: {', '.join(self.commands)}")
        return super().parse_args(ctx, [*args[1:], "--help"] if args[:1] == ["help"] else args)

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if args[0] in self.commands or args[0].startswith("-") or ctx.resilient_parsing:
            return super().resolve_command(ctx, args)
        groups = [name for name, group in self.subgroups().items() if args[0] in group.commands]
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
        *(_flags(option).replace(" ", UNBROKEN) for option in options if option.required),
        "COMMAND" if commands else "[OPTIONS]",
    ]
    rows = {max(option.opts, key=len): (_flags(option), _description(option)) for option in options}
    has_headings = len(rows) > FEW_OPTIONS and "--sandbox" in rows
    sections = {
        "Arguments": [(argument.metavar or "", _description(argument)) for argument in arguments],
        **commands,
        **_by_heading(OPTION_HEADINGS if has_headings else {}, rows, rest="Options"),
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


def _by_heading(
    headings: Mapping[str, Iterable[str]], rows: Mapping[str, Row], rest: str
) -> dict[str, list[Row]]:
    placed = {name for names in headings.values() for name in names}
    return {
        rest: [row for name, row in rows.items() if name not in placed],
        **{heading: [rows[name] for name in names if name in rows] for heading, names in headings.items()},
    }


def _flags(option: TyperOption) -> str:
    flags = ", ".join([*sorted(option.opts, key=len), *option.secondary_opts])
    return flags if option.is_flag else f"{flags} {option.metavar}"


def _description(parameter: TyperArgument | TyperOption) -> str:
    text = parameter.help or ""
    if parameter.default not in (None, "") and not isinstance(parameter.default, bool):
        text += f" [default: {parameter.default}]"
    return re.sub(r"\s*\[default: ", f" [default:{UNBROKEN}", text)


def _paragraphs(text: str | None) -> list[str]:
    return [" ".join(paragraph.split()) for paragraph in inspect.cleandoc(text or "").split("\n\n") if text]


def first_sentence(text: str | None) -> str:
    return _paragraphs(text)[0].partition(". ")[0].rstrip(".") + "."


def _wrap(text: str, width: int, first: str, later: str) -> str:
    """A name such as cooperbench-union stays whole, so that it can be copied."""
    wrapper = textwrap.TextWrapper(width, first, later, break_on_hyphens=False, break_long_words=False)
    return wrapper.fill(text.strip()).replace(UNBROKEN, " ")
