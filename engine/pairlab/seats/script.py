"""A seat that makes the calls listed in a file."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from typing import Any

from pairlab.errors import InputError
from pairlab.files import read_text, typed_path
from pairlab.protocols.registry import protocol_names, tools_of_protocols
from pairlab.record import events as ev
from pairlab.record.settings import Call, Role, ScriptLine, SeatSettings
from pairlab.record.state import Activity
from pairlab.record.view import tenure
from pairlab.seats.spec import (
    SeatEntry,
    SeatLoader,
    SeatSpec,
    Warn,
)
from pairlab.session.seat_context import LimitReached, Seat, SeatContext, StepContext
from pairlab.session.takeover import TAKEN_OVER
from pairlab.session.tool import Tool, problem_with
from pairlab.session.tools import ALL_TOOLS
from pairlab.session.tools.supervisor import SUPERVISOR_TOOLS
from pairlab.session.tools.team import SUBMIT
from pairlab.session.tools.workspace import BASH, EDIT, VIEW, WRITE
from pairlab.tasks.find import BUILTIN_FOLDER
from pairlab.text.clean import one_line

_LONGEST_THOUGHT = 1.5
_AGAIN = "again"
"""The id of a call that repeats the one before, and is no line of the script."""


def parse_script(text: str, source: str, role: Role = "builder") -> tuple[ScriptLine, ...]:
    """Every line is checked now, so that a slip is found before anything runs."""
    numbered = ((f"{source}, line {number}", line) for number, line in enumerate(text.split("\n"), start=1))
    return tuple(_read_line(line, where, role) for where, line in numbered if line.strip())


def _read_line(line: str, where: str, role: Role) -> ScriptLine:
    try:
        fields = json.loads(line.strip().lstrip("\ufeff"))
    except (ValueError, RecursionError) as error:
        cause = error.msg if isinstance(error, json.JSONDecodeError) else "it is too large"
        raise InputError(f"{where} is not JSON ({cause}); write one whole call on each line") from None
    fields = {key.strip().lower(): value for key, value in fields.items()} if isinstance(fields, dict) else {}
    tool, thought = fields.pop("tool", None), fields.pop("thought", None) or ""
    if not isinstance(tool, str) or not isinstance(thought, str):
        raise InputError(f'{where} is not a call; write one such as {{"tool": "bash", "command": "ls"}}')
    for_teammate, changes = fields.pop("for_teammate", False), fields.pop("if_denied", {})
    if not isinstance(for_teammate, bool) or not isinstance(changes, dict):
        raise InputError(f"{where}: for_teammate is true or false, and if_denied is an object of keys")
    try:
        call = Call(tool=tool.strip().lower(), args=fields)
    except ValueError:
        raise InputError(f"{where} is nested too deeply to read") from None
    if problem := problem_with(_tools_with(call.tool, role), call):
        raise InputError(f"{where}: {problem}")
    other = json.dumps({"tool": tool, "thought": thought, **fields, **changes, "if_denied": {}})
    if_denied = _read_line(other, f"{where}, if_denied", role) if changes else None
    return ScriptLine(call=call, thought=thought, for_teammate=for_teammate, if_denied=if_denied)


def _tools_with(tool: str, role: Role) -> Mapping[str, Tool[Any, Any]]:
    """The protocols are loaded only for a tool that may be theirs."""
    if role == "supervisor":
        return SUPERVISOR_TOOLS
    return ALL_TOOLS if tool in ALL_TOOLS else tools_of_protocols(protocol_names()) | ALL_TOOLS


async def take_scripted_step(context: StepContext, line: ScriptLine) -> None:
    """At a set pace the thought is typed out, as a model's would be."""
    await context.begin_step()
    thought = " ".join(filter(None, [_acknowledgement(context), line.thought]))
    if pace := context.brief.terms.pace:
        words = re.findall(r"\s*\S+", thought.rstrip())
        for word in words:
            context.stream.add("reasoning", word)
            await context.pass_time(min(pace / 2, _LONGEST_THOUGHT) / len(words))
    context.log(
        ev.Stepped(
            seat=context.name,
            number=context.state.steps + 1,
            reasoning=thought,
            calls=(line.call,),
            cost=0,
        )
    )
    await context.finish_step()


def _acknowledgement(context: StepContext) -> str:
    """A scripted seat cannot change its plan, and says so."""
    state, (_, since) = context.journal.state, context.last_step()
    for event in reversed(since):
        activity = state.activity(event.action) if isinstance(event, ev.Result) else None
        if activity and activity.decision and activity.is_denied:
            why = f' ("{one_line(activity.decision.why, 120)}")' if activity.decision.why else ""
            return f"The {activity.decision.by} denied that{why}. I am scripted, so I go on without it."
        if isinstance(event, ev.HandedBack) and event.seat == context.name:
            return "A person was in my seat. I am scripted, so I go on from where I was."
        if isinstance(event, ev.Advised):
            words = one_line(event.text, 120)
            return f'The {event.protocol} says "{words}". I am scripted, so I keep to my plan.'
    return ""


async def make_up_for_steering(context: StepContext, *, for_teammate: bool = False) -> None:
    """Repeat the last call while steering keeps it from doing its job. Only a submission is put twice."""
    while calls := context.last_calls():
        call, result = calls[-1]
        activity = context.journal.state.activity(result.action if result else 0)
        if not (result and activity):
            return
        if activity.is_denied and call.tool == "submit":
            if sum(denied.event.tool == "submit" for denied in _denied(context)) % 2 == 0:
                raise LimitReached("stopped")
        elif not (result.output.startswith(TAKEN_OVER) or (for_teammate and _heard_only_advice(context))):
            return
        await take_scripted_step(context, ScriptLine(call=call.model_copy(update={"id": _AGAIN})))


def _denied(context: StepContext) -> list[Activity]:
    return [activity for activity in context.journal.state.activities_of(context.name) if activity.is_denied]


def _heard_only_advice(context: StepContext) -> bool:
    kinds = {type(event) for event in context.last_step()[1] if context.is_called_by(event)}
    return kinds == {ev.Noted}


class ScriptSeat(Seat):
    async def work(self) -> None:
        context, script = self.context, self.context.settings.script
        await context.finish_step()
        while True:
            steps = (event for event in tenure(context.history) if isinstance(event, ev.Stepped))
            position = sum(call.id != _AGAIN for step in steps for call in step.calls)
            last = script[position - 1] if 0 < position <= len(script) else None
            await make_up_for_steering(context, for_teammate=bool(last and last.for_teammate))
            if position > len(script) or (last and last.call.tool == "submit"):
                return
            if position < len(script):
                await take_scripted_step(context, self._as_things_stand(script[position]))
            elif self._is_submission_watched():
                await take_scripted_step(context, ScriptLine(call=Call(tool="submit")))
            else:
                return

    def _as_things_stand(self, line: ScriptLine) -> ScriptLine:
        return line.if_denied if line.if_denied and _denied(self.context) else line

    def _is_submission_watched(self) -> bool:
        """The `submit` that a script implies is made only if an observer is to see it coming."""
        state = self.context.journal.state
        return "submit" in (*state.approve, *state.break_on) and not self.context.brief.supervises


class ScriptLoader(SeatLoader):
    def parse(self, entry: SeatEntry) -> SeatSpec:
        if not entry.argument:
            raise InputError("script: needs a file; write script:FILE")
        path = entry.folder / typed_path(entry.argument)
        script = read_text(path)
        used = {line.call.tool for line in parse_script(script, str(path), entry.role)}
        of_teams = used - {tool.name for tool in (VIEW, EDIT, WRITE, BASH, SUBMIT)}
        if entry.role == "repairer" and of_teams:
            raise InputError(f"{path} calls {min(of_teams)}, but a repairer has no team; drop that line")
        return SeatSpec(kind="script", text=f"script:{path.name}", label=path.name, script=script)

    def is_trusted(self, entry: SeatEntry) -> bool:
        return (entry.folder / typed_path(entry.argument)).resolve().is_relative_to(BUILTIN_FOLDER)

    def prepare(self, spec: SeatSpec, seat: SeatSettings, warn: Warn) -> SeatSettings:
        script = parse_script(spec.script or "", spec.label, seat.role)
        return super().prepare(spec, seat, warn).model_copy(update={"script": script})

    def make_seat(self, context: SeatContext) -> Seat:
        return ScriptSeat(context)
