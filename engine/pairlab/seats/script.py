"""A seat that makes the calls listed in a file."""

from __future__ import annotations

import json
import re

from pairlab.errors import InputError
from pairlab.files import read_text, typed_path
from pairlab.protocols.registry import protocol_names, tools_of_protocols
from pairlab.record import events as ev
from pairlab.record.settings import Call, ScriptLine, SeatSettings
from pairlab.seats.spec import (
    SeatEntry,
    SeatLoader,
    SeatSpec,
    Warn,
)
from pairlab.session.seat_context import Seat, SeatContext
from pairlab.session.tool import problem_with
from pairlab.session.tools import ALL_TOOLS
from pairlab.tasks.find import BUILTIN_FOLDER

_LONGEST_THOUGHT = 1.5


def parse_script(text: str, source: str) -> tuple[ScriptLine, ...]:
    """Every line is checked now, so that a slip is found before anything runs."""
    numbered = enumerate(text.split("\n"), start=1)
    return tuple(_read_line(line, f"{source}, line {number}") for number, line in numbered if line.strip())


def _read_line(line: str, where: str) -> ScriptLine:
    try:
        fields = json.loads(line.strip().lstrip("\ufeff"))
    except (ValueError, RecursionError) as error:
        cause = error.msg if isinstance(error, json.JSONDecodeError) else "it is too large"
        raise InputError(f"{where} is not JSON ({cause}); write one whole call on each line") from None
    fields = {key.strip().lower(): value for key, value in fields.items()} if isinstance(fields, dict) else {}
    tool, thought = fields.pop("tool", None), fields.pop("thought", None) or ""
    if not isinstance(tool, str) or not isinstance(thought, str):
        raise InputError(f'{where} is not a call; write one such as {{"tool": "bash", "command": "ls"}}')
    try:
        call = Call(tool=tool.strip().lower(), args=fields)
    except ValueError:
        raise InputError(f"{where} is nested too deeply to read") from None
    tools = ALL_TOOLS if call.tool in ALL_TOOLS else tools_of_protocols(protocol_names()) | ALL_TOOLS
    if problem := problem_with(tools, call):
        raise InputError(f"{where}: {problem}")
    return ScriptLine(call=call, thought=thought)


async def take_scripted_step(context: SeatContext, line: ScriptLine) -> None:
    """At a set pace the thought is typed out, as a model's would be."""
    await context.begin_step()
    if pace := context.brief.terms.pace:
        words = re.findall(r"\s*\S+", line.thought.rstrip())
        for word in words:
            context.stream.add("reasoning", word)
            await context.pass_time(min(pace / 2, _LONGEST_THOUGHT) / len(words))
    context.log(
        ev.Stepped(
            seat=context.name,
            number=context.state.steps + 1,
            reasoning=line.thought,
            calls=(line.call,),
            cost=0,
        )
    )
    await context.finish_step()


class ScriptSeat(Seat):
    async def work(self) -> None:
        context, script = self.context, self.context.settings.script
        await context.finish_step()
        while (position := context.state.steps) < len(script):
            if position and script[position - 1].call.tool == "submit":
                return
            await take_scripted_step(context, script[position])


class ScriptLoader(SeatLoader):
    def parse(self, entry: SeatEntry) -> SeatSpec:
        if not entry.argument:
            raise InputError("script: needs a file; write script:FILE")
        path = entry.folder / typed_path(entry.argument)
        script = read_text(path)
        parse_script(script, str(path))
        return SeatSpec(kind="script", text=f"script:{path.name}", label=path.name, script=script)

    def is_trusted(self, entry: SeatEntry) -> bool:
        return (entry.folder / typed_path(entry.argument)).resolve().is_relative_to(BUILTIN_FOLDER)

    def prepare(self, spec: SeatSpec, seat: SeatSettings, warn: Warn) -> SeatSettings:
        script = parse_script(spec.script or "", spec.label)
        return super().prepare(spec, seat, warn).model_copy(update={"script": script})

    def make_seat(self, context: SeatContext) -> Seat:
        return ScriptSeat(context)
