"""Keeps the values of the variables that outside agents are given out of the record."""

from __future__ import annotations

import functools
import json
import os
import re
from collections.abc import Iterable
from typing import Any, Literal, TypeVar, cast, get_args, get_origin

from pydantic import BaseModel

SHORTEST_SECRET = 8
"""A shorter value turns up in ordinary text, which masking it would ruin."""

Value = TypeVar("Value")


class Mask:
    def __init__(self, variables: Iterable[str]) -> None:
        values = {name: os.environ.get(name, "").strip() for name in variables}
        self._names = {
            form: name
            for name, value in values.items()
            if len(value) >= SHORTEST_SECRET
            for form in (value, json.dumps(value)[1:-1])
        }
        longest_first = sorted(self._names, key=len, reverse=True)
        self._pattern = re.compile("|".join(map(re.escape, longest_first)) or "(?!)")

    def hide(self, value: Value) -> Value:
        """Text, an event or plain data, with `[$NAME]` in place of each value."""
        return cast(Value, self._hide(value)) if self._names else value

    def found_in(self, text: str) -> set[str]:
        """The names of the variables whose values are in the text."""
        return {self._names[found] for found in self._pattern.findall(text)}

    def split(self, text: str) -> tuple[str, str]:
        """Of text that is still arriving: what can be shown, masked, and an end that may begin a value."""
        cut = len(text)
        for start in range(max(0, len(text) - max(map(len, self._names), default=0)), len(text)):
            end = text[start:]
            if any(form != end and form.startswith(end) for form in self._names):
                cut = start
                break
        for found in self._pattern.finditer(text):
            if found.start() < cut < found.end():
                cut = found.start()
        return self.hide(text[:cut]), text[cut:]

    def _hide(self, value: Any) -> Any:
        match value:
            case str():
                return self._pattern.sub(lambda found: f"[${self._names[found[0]]}]", value)
            case BaseModel():
                free = free_fields(type(value))
                return value.model_copy(update={name: self._hide(getattr(value, name)) for name in free})
            case dict():
                return {self._hide(key): self._hide(item) for key, item in value.items()}
            case list() | tuple():
                return type(value)(map(self._hide, value))
        return value


@functools.cache
def free_fields(shape: type[BaseModel]) -> tuple[str, ...]:
    """Those whose text can be changed. A secret such as `submitted` must not make an event unreadable."""
    return tuple(name for name, field in shape.model_fields.items() if not _is_a_choice(field.annotation))


def _is_a_choice(annotation: object) -> bool:
    return get_origin(annotation) is Literal or any(map(_is_a_choice, get_args(annotation)))
