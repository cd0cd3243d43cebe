"""Lists the promised interface, one fact a line. To add what is new: python -m tests.support.interface"""

import dataclasses
import importlib
import inspect
from pathlib import Path

import typer
from pydantic import BaseModel

from pairlab.exporters import DATASETS, FORMATS
from pairlab.protocols.registry import protocol_names, tools_of_protocols
from pairlab.record.rules import RULES
from pairlab.session.tools import ALL_TOOLS
from pairlab_tui import keys
from pairlab_tui.cli import app

PINNED = Path(__file__).parents[1] / "samples" / "interface.txt"
MODULES = ("pairlab", "pairlab.protocols", "pairlab.training")
MADE_BY_PAIRLAB = ("pairlab.Report", "pairlab.SessionRow", "pairlab.protocols.Protocol")


def pinned():
    return set(PINNED.read_text().splitlines()) if PINNED.exists() else set()


def current():
    lines = set(_command("pairlab", typer.main.get_command(app)))
    lines |= {f"pairlab export --format {name}" for name in (*FORMATS, *DATASETS)}
    lines |= {f"pairlab run --rules {name}" for name in RULES}
    lines |= {f"pairlab run --protocol {name}" for name in protocol_names()}
    lines |= {f"config keys.{name}" for name in keys.ACTIONS}
    tools = {**ALL_TOOLS, **tools_of_protocols(protocol_names())}
    lines |= {line for name, tool in tools.items() for line in _tool(name, tool)}
    for module in map(importlib.import_module, MODULES):
        for name in module.__all__:
            lines.update(_name(f"{module.__name__}.{name}", getattr(module, name)))
    return lines


def _command(path, command):
    yield path
    arguments = [one for one in command.params if one.param_type_name == "argument"]
    for number, argument in enumerate(arguments, start=1):
        yield f"{path} (argument {number})"
        if argument.nargs == -1:
            yield f"{path} (argument {number}) may be repeated"
    for option in (one for one in command.params if one not in arguments and not one.hidden):
        for flag in (*option.opts, *option.secondary_opts):
            yield f"{path} {flag}{'' if option.is_flag else ' VALUE'}"
            if option.multiple:
                yield f"{path} {flag} may be repeated"
    for name in getattr(command, "commands", ()):
        if not command.commands[name].hidden:
            yield from _command(f"{path} {name}", command.commands[name])


def _tool(name, tool):
    yield f"tool {name}"
    yield from (f"tool {name} {key}" for key in tool.schema()["function"]["parameters"]["properties"])


def _name(path, value):
    yield path
    if not value.__module__.startswith("pairlab"):
        return
    if not inspect.isclass(value):
        yield from _parameters(path, value)
        return
    if issubclass(value, BaseModel):
        yield from (f"{path}.{name}" for name in value.model_fields)
        return
    if dataclasses.is_dataclass(value):
        yield from (f"{path}.{field.name}" for field in dataclasses.fields(value))
    if "__init__" in vars(value) and path not in MADE_BY_PAIRLAB:
        yield from _parameters(path, value.__init__)
    for name, member in vars(value).items():
        if not name.startswith("_"):
            yield f"{path}.{name}"
            if inspect.isfunction(member):
                yield from _parameters(f"{path}.{name}", member)


def _parameters(path, function):
    parameters = [one for one in inspect.signature(function).parameters.values() if one.name != "self"]
    for number, parameter in enumerate(parameters, start=1):
        place = f" in place {number}" if parameter.kind is parameter.POSITIONAL_OR_KEYWORD else ""
        yield f"{path}({parameter.replace(annotation=parameter.empty)}){place}"


if __name__ == "__main__":
    PINNED.write_text("".join(f"{line}\n" for line in sorted(pinned() | current())))
