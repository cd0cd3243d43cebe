"""What one source file defines, imports and uses."""

from __future__ import annotations

import re
from collections.abc import Container
from dataclasses import dataclass, field
from typing import Literal

Passing = Literal["position", "either", "keyword", "rest", "keywords"]
"""How an argument reaches a parameter. `rest` and `keywords` take any number."""


Language = Literal["python", "go", "rust", "typescript"]
Kind = Literal["function", "method", "class", "type", "module", "variable", "field"]
"""A struct is a `class`. An interface, trait, enum or alias is a `type`, and an enum's variant a `field`."""


@dataclass(frozen=True)
class Parameter:
    name: str
    passing: Passing = "position"
    type: str = ""
    is_optional: bool = False
    default: str = ""


@dataclass(frozen=True)
class CallSite:
    positional: int = 0
    keywords: tuple[str, ...] = ()
    is_open: bool = False
    """It spreads a collection, so it may pass more than can be counted."""
    uses_result: bool = True


@dataclass(frozen=True)
class Signature:
    """The receiver (`self`, `cls`, `this`) is not among the parameters."""

    parameters: tuple[Parameter, ...]
    returns: str = ""
    is_async: bool = False
    text: str = field(default="", compare=False)
    """On one line, without comments, as in `get(key: str, default=None) -> int`."""

    @property
    def positional(self) -> tuple[Parameter, ...]:
        return tuple(found for found in self.parameters if found.passing in ("position", "either"))

    def takes(self, passing: Passing) -> bool:
        return any(found.passing == passing for found in self.parameters)

    def bind(self, call: CallSite) -> list[Parameter | None] | None:
        """The parameter that takes each argument (None for a catch-all), or None if the call does not fit."""
        bound: list[Parameter | None] = [*self.positional[: call.positional]]
        if call.positional > len(bound) and not self.takes("rest"):
            return None
        bound += [None] * (call.positional - len(bound))
        named = {found.name: found for found in self.parameters if found.passing in ("either", "keyword")}
        for keyword in call.keywords:
            parameter = named.get(keyword)
            if (parameter in bound) if parameter else not self.takes("keywords"):
                return None
            bound.append(parameter)
        needed = (found for found in self.parameters if not found.is_optional)
        return bound if call.is_open or all(found in bound for found in needed) else None


def tidy(text: str) -> str:
    """Code on one line, spaced the same way however it was wrapped."""
    text = re.sub(r"\s+", " ", text).strip()
    text = re.sub(r"(?<=[(\[<]) |,? ?(?=[)\]])| (?=[,:])", "", text)
    return re.sub(r",(?! )", ", ", text)


def alternatives(annotation: str) -> frozenset[str]:
    """The members of a type, spelled one way: `t.Optional["List[int]"]` gives `list[int]` and `None`."""
    text = re.sub(r"(?<=&)'\w+|[\s\"']|\b(\w+(\.|::))+(?=\w)", "", annotation)
    text = re.sub(r"\b(List|Dict|Set|FrozenSet|Tuple|Type)\b", lambda found: found[0].lower(), text)
    members = _split(text, "|")
    if len(members) > 1:
        return frozenset().union(*map(alternatives, members))
    if wrapped := re.fullmatch(r"(Optional|Union)\[(.*)\]", text):
        inner = [*_split(wrapped[2], ","), *(["None"] if wrapped[1] == "Optional" else [])]
        return frozenset().union(*map(alternatives, inner))
    return frozenset([text] if text else [])


def _split(text: str, separator: str) -> list[str]:
    parts, depth = [""], 0
    for character in text:
        depth += (character in "([{<") - (character in ")]}>")
        if character == separator and depth == 0:
            parts.append("")
        else:
            parts[-1] += character
    return parts


@dataclass(frozen=True)
class Definition:
    name: str
    """With the names that enclose it, joined by dots in every language: `Store.get`."""
    kind: Kind
    first: int
    last: int
    """Lines count from 1, and include decorators."""
    signature: Signature | None = None
    """A class has the signature of its constructor."""
    digest: str = ""
    """Differs when the definition's own code does, leaving out its members, comments and spacing."""
    bases: tuple[str, ...] = ()
    """What a class inherits or embeds, or the trait for which a method is written."""
    is_wrapped: bool = False
    """A decorator or a `cfg` attribute may make it something other than it reads."""
    holds: str = ""
    """The name of a field's type, where it is declared or constructed."""

    @property
    def short_name(self) -> str:
        return self.name.rpartition(".")[2]

    @property
    def owner(self) -> str:
        return self.name.rpartition(".")[0]

    @property
    def label(self) -> str:
        """The name with its signature, for a person or a model to read."""
        if not self.signature:
            return self.name
        prefix = "async " if self.signature.is_async else ""
        return prefix + self.name + self.signature.text.removeprefix(self.short_name)


@dataclass(frozen=True)
class Import:
    alias: str
    """The name that the file uses."""
    module: str
    name: str
    """Empty when the module itself is imported, and `*` for all that it holds."""
    line: int

    @property
    def as_module(self) -> str:
        """What is imported, if that is itself a module."""
        joint = "" if self.module.endswith(".") else "."
        return f"{self.module}{joint}{self.name}" if self.name else self.module


@dataclass(frozen=True, slots=True)
class Use:
    name: str
    line: int
    receiver: str = ""
    """What stands before the dot: empty for a bare name, and `?` for anything but a chain of names."""
    receiver_type: str = ""
    """The receiver's type, where the function declares or constructs it."""
    call: CallSite | None = None


@dataclass(frozen=True)
class Outline:
    language: Language | None = None
    """None for another language, or for a file that is binary or too large."""
    definitions: tuple[Definition, ...] = ()
    imports: tuple[Import, ...] = ()
    uses: tuple[Use, ...] = ()
    """Without a function's own variables, or words in strings and comments."""
    is_whole: bool = False
    """It parsed without an error. Otherwise, what is missing here may still be in the file."""

    def named(self, name: str) -> tuple[Definition, ...]:
        """The definitions with this qualified name, or else those whose name ends with it."""
        name = name.replace("::", ".")
        exact = tuple(found for found in self.definitions if found.name == name)
        return exact or tuple(found for found in self.definitions if found.name.endswith(f".{name}"))

    def enclosing(self, line: int) -> Definition | None:
        """The innermost definition that holds a line. A field counts as part of its class."""
        around = [
            found for found in self.definitions if found.first <= line <= found.last and found.kind != "field"
        ]
        return max(around, key=lambda found: (found.first, found.name.count(".")), default=None)

    def uses_on(self, lines: Container[int]) -> tuple[Use, ...]:
        return tuple(use for use in self.uses if use.line in lines)
