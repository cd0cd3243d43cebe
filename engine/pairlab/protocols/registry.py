"""Finds protocols by name: the files beside this one, and the entry points of other packages."""

from __future__ import annotations

import importlib
import inspect
import pkgutil
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path
from typing import TypeGuard

from pairlab.errors import InputError, suggest
from pairlab.record.boards import Guide
from pairlab.session.protocol import Protocol, guide_to, tools_of
from pairlab.session.seat_context import SeatTool
from pairlab.session.tools import ALL_TOOLS

ENTRY_POINTS = "pairlab.protocols"
DEFAULT = "chat"


def protocol_names() -> list[str]:
    added = {point.name.lower() for point in metadata.entry_points(group=ENTRY_POINTS)}
    return [*_built_in(), *sorted(added.difference(_built_in()))]


def find_protocol(name: str) -> type[Protocol]:
    if name in _built_in():
        module = importlib.import_module(f"pairlab.protocols.{name.replace('-', '_')}")
        shapes = filter(_is_protocol, vars(module).values())
        return next(shape for shape in shapes if shape.__module__.startswith(module.__name__))
    points = [point for point in metadata.entry_points(group=ENTRY_POINTS) if point.name.lower() == name]
    if not points:
        raise InputError(f"there is no protocol named {name!r}; {suggest(name, protocol_names())}")
    try:
        shape: type[Protocol] = points[0].load()
        if not _is_protocol(shape):
            raise TypeError("it is not a subclass of Protocol")
        guide_to(name, shape)
    except Exception as error:
        raise InputError(
            f"the protocol {name} cannot be loaded from {points[0].value}: {error}; fix or uninstall it"
        ) from None
    return shape


def choose_protocols(names: Iterable[str]) -> tuple[str, ...]:
    """One spelling for each combination, however it was typed. Chat is on unless `no-chat` is named."""
    parts = (part.strip().lower().replace("_", "-") for name in names for part in name.split(","))
    chosen = sorted(set(filter(None, parts)))
    if {DEFAULT, "no-chat"} <= set(chosen):
        raise InputError("the protocols chat and no-chat cannot both hold; drop one")
    owners = dict.fromkeys(ALL_TOOLS, "pairlab itself")
    for name in chosen:
        for offered in tools_of(name, find_protocol(name)):
            if (owner := owners.setdefault(offered.name, name)) != name:
                raise InputError(f"{name} and {owner} both have a tool named {offered.name}; rename it")
    return tuple(name for name in chosen if name != DEFAULT) or (DEFAULT,)


def guides_to(names: Iterable[str]) -> tuple[Guide, ...]:
    return tuple(guide_to(name, find_protocol(name)) for name in names if name != DEFAULT)


def tools_of_protocols(names: Iterable[str]) -> dict[str, SeatTool]:
    return {offered.name: offered for name in names for offered in tools_of(name, find_protocol(name))}


def _built_in() -> list[str]:
    found = (module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)]))
    return [name.replace("_", "-") for name in found if name != "registry" and not name.startswith("_")]


def _is_protocol(shape: object) -> TypeGuard[type[Protocol]]:
    return inspect.isclass(shape) and issubclass(shape, Protocol)
