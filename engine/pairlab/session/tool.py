"""What a tool is, and how a call of one is checked and run."""

from __future__ import annotations

import copy
import functools
from collections.abc import Awaitable, Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from pydantic import JsonValue

from pairlab.data import TypedT, UserInput, validate
from pairlab.errors import InputError, suggest
from pairlab.record.events import Decided, Place
from pairlab.record.settings import Call
from pairlab.record.state import State
from pairlab.record.verdict import Tally
from pairlab.sandbox.workspace_files import FileRefused

ContextT = TypeVar("ContextT")


@dataclass(frozen=True)
class Done:
    """What a tool has to say. Its fields go into the action's result."""

    output: str
    ok: bool = True
    exit_code: int | None = None
    timed_out: bool = False
    tests: Tally | None = None
    place: Place | None = None


@dataclass(frozen=True)
class Tool(Generic[ContextT, TypedT]):
    name: str
    description: str
    arguments: type[TypedT]
    run: Callable[[ContextT, TypedT, int], Awaitable[Done]]
    """Given the seat's context, the checked arguments and the action's seq."""

    def schema(self) -> dict[str, JsonValue]:
        """The tool for function calling, in the plain subset of JSON Schema that all providers take."""
        full = copy.deepcopy(_full_schema(self.arguments))
        properties = {name: _plain(field) for name, field in full["properties"].items()}
        parameters: Any = {"type": "object", "properties": properties, "required": full.get("required", [])}
        return {
            "type": "function",
            "function": {"name": self.name, "description": self.description, "parameters": parameters},
        }


@functools.cache
def _full_schema(arguments: type[UserInput]) -> dict[str, Any]:
    return arguments.model_json_schema()


def _plain(field: dict[str, Any]) -> dict[str, Any]:
    shape = field.get("anyOf", [field])[0]
    if "type" not in shape or "$ref" in shape.get("items", ()):
        raise TypeError("a tool's argument must be text, a number, true or false, or a list of those")
    kept = {key: shape[key] for key in ("type", "items", "enum") if key in shape}
    return kept | {"description": field.get("description", "")}


def problem_with(tools: Mapping[str, Tool[Any, Any]], call: Call) -> str | None:
    """Why a call cannot be made at all, if it cannot."""
    if call.problem:
        return call.problem
    if call.tool not in tools:
        return f"there is no tool named {call.tool!r}; {suggest(call.tool, tools)}"
    try:
        validate(tools[call.tool].arguments, call.args, call.tool)
    except InputError as error:
        return str(error)
    return None


async def use_tool(
    tools: Mapping[str, Tool[ContextT, Any]], call: Call, context: ContextT, action: int
) -> Done:
    if problem := problem_with(tools, call):
        return Done(f"The call was not made: {problem}", ok=False)
    tool = tools[call.tool]
    try:
        return await tool.run(context, tool.arguments.model_validate(call.args), action)
    except FileRefused as error:
        return Done(str(error), ok=False)


def denial(decision: Decided) -> Done:
    reason = f" The reason given:\n{decision.why}" if decision.why else ""
    return Done(f"The call was not made: the {decision.by} denied it.{reason}", ok=False)


def cut_short(state: State, seat: str, why: str) -> Iterator[tuple[int, Done]]:
    """A result for each of a seat's actions that has none. A denied one keeps its reason."""
    for activity in state.activities_of(seat):
        if activity.result is None:
            decision = activity.decision if activity.is_denied else None
            yield activity.event.seq, denial(decision) if decision else Done(why, ok=False)
