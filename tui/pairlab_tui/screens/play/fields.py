"""A protocol's tool as its schema describes it, and how what is typed becomes its arguments."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import JsonValue

from pairlab.errors import InputError
from pairlab.text.clean import squeeze

_CODE_NAMES = ("old", "new", "code", "content", "patch", "diff")
_TRUTHS = {"yes": True, "no": False}
_NOUNS = {"integer": "a whole number", "number": "a number"}


@dataclass(frozen=True)
class Field:
    name: str
    description: str
    kind: str
    """The JSON type of its value, or of each item if it is a list."""
    is_list: bool
    is_required: bool
    options: Mapping[str, JsonValue]
    """The only values that it can have, if there are few, by the words that stand for them."""

    @classmethod
    def of(cls, name: str, schema: Mapping[str, Any], *, is_required: bool) -> Field:
        is_list = schema.get("type") == "array"
        shape = schema.get("items", {}) if is_list else schema
        kind = str(shape.get("type", "string"))
        options = _TRUTHS if kind == "boolean" else {str(value): value for value in shape.get("enum", ())}
        return cls(name, str(schema.get("description", "")), kind, is_list, is_required, options)

    @property
    def is_choice(self) -> bool:
        return bool(self.options) and not self.is_list

    @property
    def is_code(self) -> bool:
        """A schema does not say which texts are code, so their names have to."""
        return self.name in _CODE_NAMES and self.kind == "string" and not (self.is_list or self.options)

    @property
    def manner(self) -> str:
        """How to fill it in, if that is not obvious."""
        each = f"of {', '.join(self.options)}" if self.options else ""
        parts = [" ".join(filter(None, ("one", each, "on each line"))) if self.is_list else ""]
        parts += ["" if self.options else _NOUNS.get(self.kind, ""), "" if self.is_required else "optional"]
        return squeeze(", ".join(filter(None, parts)))

    def is_left_out(self, typed: str) -> bool:
        return not (self.is_required or (typed if self.is_code else typed.strip()))

    def value(self, typed: str) -> JsonValue:
        if self.is_list:
            return [self._item(line.strip()) for line in typed.split("\n") if line.strip()]
        return self._item(typed)

    def _item(self, typed: str) -> JsonValue:
        if self.options:
            words = typed if typed in self.options else typed.lower()
            known = {**{option.lower(): value for option, value in self.options.items()}, **self.options}
            if words not in known:
                raise InputError(f"{self.name} must be one of {', '.join(self.options)}.")
            return known[words]
        if self.kind not in _NOUNS:
            return typed
        try:
            if math.isfinite(float(typed)):
                return int(typed) if self.kind == "integer" else float(typed)
        except ValueError:
            pass
        raise InputError(f"{self.name} must be {_NOUNS[self.kind]}.")


@dataclass(frozen=True)
class TeamTool:
    protocol: str
    name: str
    description: str
    fields: tuple[Field, ...]

    @classmethod
    def of(cls, protocol: str, schema: Mapping[str, Any]) -> TeamTool:
        function = schema["function"]
        parameters = function.get("parameters", {})
        fields = (
            Field.of(name, shape, is_required=name in parameters.get("required", ()))
            for name, shape in parameters.get("properties", {}).items()
        )
        return cls(protocol, function["name"], function.get("description", ""), tuple(fields))

    @property
    def title(self) -> str:
        return squeeze(self.name.replace("_", " "), 60)

    @property
    def is_an_answer(self) -> bool:
        """It names something on a board, so its row is the place to use it."""
        return any(field.name == "id" and field.is_required for field in self.fields)
