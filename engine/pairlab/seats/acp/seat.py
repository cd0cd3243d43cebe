"""A seat held by an outside agent, which runs in the seat's sandbox and is prompted turn by turn."""

from __future__ import annotations

import asyncio
import importlib
import shlex
import shutil
from collections.abc import Awaitable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from pairlab.config import NamedSeat
from pairlab.record import events as ev
from pairlab.record.settings import AgentSettings, SeatLimits, SeatSettings, Settings
from pairlab.sandbox.base import Sandbox
from pairlab.seat_kinds import DEFAULT_MAX_COST, DEFAULT_MAX_STEPS
from pairlab.seats.acp.program import (
    agent_settings,
    find_program,
    presets,
    variables_for,
    with_absolute_paths,
)
from pairlab.seats.acp.team_tools import Briefing, TeamTools, offered_tools
from pairlab.seats.acp.turns import is_finished
from pairlab.seats.prompt_templates import load_prompts
from pairlab.seats.spec import SeatChoice, SeatEntry, SeatLoader, SeatSpec, Warn
from pairlab.session.seat_context import LimitReached, Seat, SeatContext
from pairlab.session.tool import Done
from pairlab.threads import in_thread, to_completion

MOST_IDLE_TURNS = 3

Value = TypeVar("Value")


class AgentSeat(Seat):
    async def get_ready(self) -> None:
        context, agent = self.context, self.context.settings.agent
        assert agent
        if not context.state.steps:
            context.log(ev.Totalled(seat=context.name, cost=None))
        await self._close_unfinished()
        # The two SDKs take seconds to load.
        for module in ("client", "tool_server"):
            await in_thread(importlib.import_module, f"{__package__}.{module}")
        from pairlab.seats.acp.client import Client
        from pairlab.seats.acp.connection import AgentConnection
        from pairlab.seats.acp.tool_server import ToolServer

        argv, sandbox = await self._open_sandbox(agent)
        tools = offered_tools(context)
        self._client = Client(context, sandbox, list(tools))
        self._recorder, self._briefing = self._client.recorder, Briefing(context)
        self._tools = TeamTools(context, self._recorder, self._briefing)
        self._following = asyncio.create_task(self._recorder.follow())
        context.held.push_async_callback(self._finish_record)
        connect = await ToolServer(tools, self._tools.use).open(sandbox, context.held)
        process = await sandbox.spawn(argv, variables=variables_for(agent))
        context.held.push_async_callback(process.close)
        self._link = AgentConnection(
            process, self._client, context.journal.mask, agent.reply_timeout, self._is_held_up
        )
        context.held.push_async_callback(self._link.close)
        if name := await self._link.open(sandbox.inner_workspace, connect, has_keys=bool(agent.variables)):
            self._note(f"The agent is {name[:200]}.")

    async def work(self) -> None:
        context, idle_turns, is_first = self.context, 0, True
        while True:
            is_called_back = is_finished(context)
            if is_called_back and not await context.stay_on_call():
                return
            await context.begin_step()
            await self._take_turn(self._briefing.prompt(is_called_back=is_called_back))
            if is_first and not self._recorder.spending.is_current:
                self._note("The agent has reported no cost, so the cost limit cannot hold.")
            is_first = False
            idle_turns = 0 if self._recorder.calls or is_finished(context) else idle_turns + 1
            if idle_turns == MOST_IDLE_TURNS:
                self._note(f"The agent called no tool in {idle_turns} turns in a row, so its seat ends.")
                raise LimitReached("step_limit")

    async def _take_turn(self, prompt: str) -> None:
        self._recorder.begin_turn()
        response = await self._unless_stopped(self._link.prompt(prompt))
        await self._unless_stopped(self._recorder.catch_up())
        await self._tools.cancel()
        await to_completion(self._recorder.end_turn(response))
        self._client.forget_released()
        await self.context.team.catch_up()

    async def _unless_stopped(self, work: Awaitable[Value]) -> Value:
        """A limit or a fault met while recording, or in a tool, ends the turn at once."""
        task = asyncio.ensure_future(work)
        stops: list[asyncio.Future[Any]] = [self._following, self._tools.fault]
        try:
            await asyncio.wait([task, *stops], return_when=asyncio.FIRST_COMPLETED)
            for stop in stops:
                if stop.done():
                    stop.result()
            return task.result()
        finally:
            task.cancel()

    async def _open_sandbox(self, agent: AgentSettings) -> tuple[tuple[str, ...], Sandbox]:
        """A second sandbox on the same workspace, so that only the agent gets its network."""
        context, layout = self.context, self.context.sandbox.layout
        assert context.brief.terms.sandbox
        program = await in_thread(find_program, agent, context.brief.terms.sandbox, layout.hidden)
        twin = type(context.sandbox)(
            replace(layout, network=layout.network or agent.network, shown=program.shown)
        )
        context.held.push_async_callback(twin.close)
        await twin.start()
        return program.argv, twin

    def _is_held_up(self) -> bool:
        return bool(self._tools.running) or self._client.is_busy or self.context.journal.state.paused

    async def _finish_record(self) -> None:
        """Runs after the agent's process has exited, however its seat ended."""
        await self._client.close()
        await self._tools.cancel()
        self._following.cancel()
        await asyncio.gather(self._following, return_exceptions=True)
        if self._recorder.is_in_turn:
            await self._recorder.end_turn(None)

    async def _close_unfinished(self) -> None:
        """What an earlier process was doing cannot be repeated, and whatever it changed is kept."""
        context = self.context
        for action in [event.seq for event in context.history if isinstance(event, ev.Acted)]:
            if (activity := context.journal.state.activity(action)) and activity.result is None:
                await context.conclude(action, Done("Cut short: the agent was started afresh.", ok=False))
        await context.snapshot()

    def _note(self, text: str) -> None:
        """For the observer alone."""
        self.context.journal.log(ev.Notice(seat=self.context.name, text=text))


class AgentLoader(SeatLoader):
    def parse(self, entry: SeatEntry) -> SeatSpec:
        agent = with_absolute_paths(entry.named or NamedSeat(model=f"acp:{entry.argument}"), entry.folder)
        spec = SeatSpec(kind="acp", text=agent.model, label=entry.text, is_priced=False, is_free=False)
        if entry.named is None:
            return spec
        named = agent.model_copy(update={"prompt": None})
        return spec.model_copy(update={"text": entry.text, "named": named, "prompts": entry.prompts()})

    def prepare(self, spec: SeatSpec, seat: SeatSettings, warn: Warn) -> SeatSettings:
        named, asked = spec.named or NamedSeat(model=spec.text), seat.allowance
        agent = agent_settings(named, Path.cwd())
        if given := [*["the network"] * agent.network, *(f"${name}" for name in agent.variables)]:
            warn(f"Seat {seat.name}'s agent gets {', '.join(given)}.")
        if asked.max_cost is not None:
            warn(f"The cost limit holds for seat {seat.name} only if its agent reports what it spends.")
        limits = SeatLimits(
            max_steps=asked.max_steps or DEFAULT_MAX_STEPS, max_cost=asked.max_cost or DEFAULT_MAX_COST
        )
        texts = {"prompts": spec.prompts or load_prompts(None), "instructions": named.instructions.strip()}
        return seat.model_copy(update={"agent": agent, "allowance": limits, **texts})

    def check(self, seat: SeatSettings, settings: Settings, hidden: Sequence[Path]) -> None:
        assert seat.agent and settings.terms.sandbox
        variables_for(seat.agent)
        find_program(seat.agent, settings.terms.sandbox, hidden)

    def make_seat(self, context: SeatContext) -> Seat:
        return AgentSeat(context)

    def choices(self) -> Iterable[SeatChoice]:
        return [
            SeatChoice("Agents installed here", f"acp:{name}", f"{preset.title}, with the network")
            for name, preset in presets().items()
            if shutil.which(shlex.split(preset.command)[0])
        ]
