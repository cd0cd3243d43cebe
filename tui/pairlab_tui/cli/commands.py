"""The table of commands. One is imported and built only when it is asked for."""

from __future__ import annotations

import importlib
from collections import UserDict
from typing import Any

import typer
from typer.main import get_group

from pairlab_tui.cli import helping

PLACES = {
    "demo": "run:demo",
    "run": "run:run",
    "play": "run:play",
    "join": "joining:join",
    "resume": "run:resume",
    "fork": "forking:fork",
    "watch": "sessions:watch",
    "replay": "replay:replay",
    "show": "sessions:show",
    "sessions": "library:sessions",
    "export": "exporting:export",
    "judge": "judge:judge",
    "experiment": "experiment:experiment",
    "report": "report:report",
    "diagnose": "diagnose:diagnose",
    "delegation": "delegation:delegation",
    "doctor": "doctor:doctor",
    "clean": "cleaning:clean",
    "import": "importing:import_logs",
    "tasks": "tasks:app",
    "teammates": "teammates:app",
    "study": "study:app",
}
"""Each command's module in this package, and there its function or its group."""


class Root(helping.Group):
    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.commands = _Commands(PLACES)


class _Commands(UserDict[str, Any]):
    def __getitem__(self, name: str) -> Any:
        if isinstance(place := self.data[name], str):
            self.data[name] = _build(name, place)
        return self.data[name]


def _build(name: str, place: str) -> Any:
    module, _, attribute = place.partition(":")
    found = getattr(importlib.import_module(f"pairlab_tui.cli.{module}"), attribute)
    holder = typer.Typer(rich_markup_mode=None, pretty_exceptions_enable=False)
    if isinstance(found, typer.Typer):
        holder.add_typer(found)
    else:
        holder.command(name, cls=helping.Command)(found)
    return get_group(holder).commands[name]
