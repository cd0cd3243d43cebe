"""A seat held by an outside agent, which runs in the seat's sandbox and is prompted turn by turn."""

from __future__ import annotations

import asyncio
import pkgutil
from collections.abc import Awaitable, Iterator
from typing import TypeVar

from pairlab.record import events as ev
from pairlab.record.settings import AgentSettings, SeatLimits, SeatSettings
from pairlab.record.view import tenure
from pairlab.seat_kinds import DEFAULT_MAX_COST, DEFAULT_MAX_STEPS
from pairlab.seats.agents.driver import AgentDriver, Tasks
from pairlab.seats.agents.inlet import open_inlet
from pairlab.seats.agents.recorder import STOP_REASON, AgentRecorder
from pairlab.seats.agents.team_tools import Briefing, TeamTools, offered_tools
from pairlab.seats.prompt_templates import load_prompts
from pairlab.seats.spec import SeatSpec, Warn
from pairlab.session.seat_context import LimitReached, Seat, SeatContext
from pairlab.threads import cancel_all, in_thread, to_completion

MOST_IDLE_TURNS = 3
INSTALLED = "Agents installed here"

Value = TypeVar("Value")


class AgentSeat(Seat):
    context: SeatContext

    def __init__(self, context: SeatContext, driver: str) -> None:
        """`driver` is an `AgentDriver`, as `module:name`. Its libraries take seconds to load."""
        super().__init__(context)
        self._driver_name = driver

    async def get_ready(self) -> None:
        context = self.context
        context.snapshots.withhold(context.journal.mask.keys)
        # What an earlier process was doing cannot be repeated, and whatever it changed is kept.
        await context.close_unfinished("Cut short: the agent was started afresh.")
        await context.snapshot()
        self._fault: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._tool_calls, self._background = Tasks(self._fault), Tasks(self._fault)
        self._recorder, self._briefing = AgentRecorder(context), Briefing(context)
        context.held.push_async_callback(self._finish_record)
        self._background.start(self._recorder.follow())
        driver_class, server_class = [
            await in_thread(pkgutil.resolve_name, name)
            for name in (self._driver_name, f"{__package__}.tool_server:ToolServer")
        ]
        self._driver: AgentDriver = driver_class(context, self._recorder, self._briefing, self._background)
        program = await self._driver.find_program()
        sandbox = await self._driver.open_sandbox(program)
        tools = TeamTools(context, self._recorder, self._briefing, self._tool_calls)
        server = server_class(offered_tools(context), tools.use)
        connect = await open_inlet(sandbox, context.held, server.serve)
        await self._unless_stopped(self._driver.start(sandbox, program.argv, connect))

    async def work(self) -> None:
        context, recorder, idle_turns, is_first = self.context, self._recorder, 0, True
        while True:
            is_called_back = _is_finished(context) and not self._briefing.undelivered
            if is_called_back and not await context.stay_on_call():
                return
            await context.begin_step()
            await self._take_turn(self._briefing.prompt(is_called_back=is_called_back))
            if (
                is_first
                and not recorder.spending.is_current
                and not context.settings.traits.steps_are_replies
            ):
                recorder.note("The agent has reported no cost, so the cost limit cannot hold.")
            is_first = False
            idle_turns = 0 if recorder.calls or _is_finished(context) else idle_turns + 1
            if idle_turns == MOST_IDLE_TURNS:
                recorder.note(f"The agent called no tool in {idle_turns} turns in a row, so its seat ends.")
                raise LimitReached("step_limit")

    async def _take_turn(self, prompt: str) -> None:
        self._recorder.begin_turn()
        end = await self._unless_stopped(self._driver.prompt(prompt))
        await self._unless_stopped(self._recorder.catch_up())
        await self._tool_calls.cancel()
        await to_completion(self._recorder.end_turn(end))
        await self.context.team.catch_up()

    async def _unless_stopped(self, work: Awaitable[Value]) -> Value:
        """A limit or a fault met beside the turn, such as while recording or in a tool, ends it at once."""
        task = asyncio.ensure_future(work)
        try:
            await asyncio.wait([task, self._fault], return_when=asyncio.FIRST_COMPLETED)  # type: ignore[type-var]
            if self._fault.done():
                self._fault.result()
            return task.result()
        finally:
            await cancel_all([task])

    async def _finish_record(self) -> None:
        """Runs after the agent's process has exited, however its seat ended."""
        await self._tool_calls.cancel()
        await self._background.cancel()
        if self._recorder.is_in_turn:
            await self._recorder.end_turn(None)


def _submitted_in_last_turn(context: SeatContext) -> bool:
    results = (event for event in _last_turn(context) if isinstance(event, ev.Result) and event.ok)
    activities = (context.journal.state.activity(result.action) for result in results)
    return any(activity and activity.event.tool == "submit" for activity in activities)


def _is_finished(context: SeatContext) -> bool:
    """Whether the agent has submitted, and has been given nothing to do since."""
    step, since = context.last_step()
    if step is None or any(map(context.is_called_by, since)):
        return False
    # Called back by a message that needs nothing, an agent often just says so.
    has_acted = any(isinstance(event, ev.Acted) for event in _last_turn(context))
    is_content = context.state.submitted and STOP_REASON in step.extra and not has_acted
    return is_content or _submitted_in_last_turn(context)


def _last_turn(context: SeatContext) -> Iterator[ev.Event]:
    """Latest first. It began after the end of the one before, or with a new process."""
    is_in_turn = False
    for event in reversed(tenure(context.history)):
        match event:
            case ev.Reopened() | ev.Stepped(extra={"stop_reason": _}) if is_in_turn:
                return
            case ev.HandedBack() if event.seat == context.name:
                return
        is_in_turn = is_in_turn or isinstance(event, ev.Stepped)
        yield event


def seat_for_agent(spec: SeatSpec, seat: SeatSettings, agent: AgentSettings, warn: Warn) -> SeatSettings:
    """`seat` has the limits that were asked for."""
    if given := [*["the network"] * agent.network, *(f"${name}" for name in agent.variables)]:
        warn(f"Seat {seat.name}'s agent gets {', '.join(given)}.")
    asked = seat.allowance
    limits = SeatLimits(
        max_steps=asked.max_steps or DEFAULT_MAX_STEPS, max_cost=asked.max_cost or DEFAULT_MAX_COST
    )
    instructions = spec.named.instructions.strip() if spec.named else ""
    texts = {"prompts": spec.prompts or load_prompts(None, seat.role), "instructions": instructions}
    return seat.model_copy(update={"agent": agent, "allowance": limits, **texts})
