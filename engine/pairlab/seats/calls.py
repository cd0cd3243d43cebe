"""Reads the tool calls in a model's reply, in the native form or the plain-text one."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterable

from pairlab.llm.client import RawCall
from pairlab.record.settings import Call

_OPENING = re.compile(r"^[ \t]*```[ \t]*(tool|json)[ \t]*\r?\n\s*", re.MULTILINE | re.IGNORECASE)
MOST_BLOCKS = 1000
"""A model that is caught in a loop writes more, and each that fails costs a pass over the reply."""
MOST_CALLS = 100


def _finite(written: str) -> float:
    """NaN, or 1e999, would be logged as something that is not JSON."""
    if not math.isfinite(number := float(written)):
        raise ValueError(f"{written} is not a number")
    return number


# Not strict, because models often put real line breaks inside strings.
_DECODER = json.JSONDecoder(strict=False, parse_constant=_finite, parse_float=_finite)


def within_limit(calls: Iterable[Call]) -> tuple[Call, ...]:
    """The calls past the limit stay, as ones that cannot be made, since a provider wants each answered."""
    refusal = {"problem": f"one reply can make at most {MOST_CALLS} calls"}
    return tuple(
        call if position < MOST_CALLS else call.model_copy(update=refusal)
        for position, call in enumerate(calls)
    )


def native_call(raw: RawCall) -> Call:
    call = Call(id=raw.id, tool=raw.name, raw=raw.arguments, extra=raw.extra)
    try:
        return Call(**(dict(call) | {"args": _DECODER.decode(raw.arguments)}))
    except (ValueError, RecursionError):
        return call.model_copy(update={"problem": "its arguments are not a valid JSON object"})


def text_calls(text: str) -> tuple[Call, ...]:
    """The JSON's own end closes a block, so a call may hold code fences of its own."""
    calls = []
    position = 0
    for _ in range(MOST_BLOCKS):
        if not (opening := _OPENING.search(text, position)):
            break
        position = opening.end()
        try:
            fields, position = _DECODER.raw_decode(text, position)
            calls.append(Call(tool=fields.pop("tool"), args=fields))
        except (ValueError, RecursionError, KeyError, TypeError, AttributeError):
            if opening[1].lower() == "tool":
                calls.append(
                    Call(tool="", problem='a tool block must hold one valid JSON object with a "tool" key')
                )
    return tuple(calls)
