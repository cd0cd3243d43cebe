"""Logs what an agent reports, in the order in which it came.

A turn is one step. It is logged in parts that share its number: one for each tool call, with the words that
led to it, and a last one that holds why the turn stopped.
"""

from __future__ import annotations

import asyncio
import math
from collections.abc import Mapping
from typing import Any, NoReturn

from acp import schema

from pairlab import clock
from pairlab.record import events as ev
from pairlab.record.settings import Call
from pairlab.seats.acp.own_calls import OwnCall, Report, text_of
from pairlab.seats.acp.terminals import Terminal
from pairlab.seats.acp.turns import STOP_REASON
from pairlab.session.seat_context import Channel, LimitReached, SeatContext
from pairlab.threads import in_thread, to_completion
from pairlab.vcs.diffs import patch

MOST_CALLS_IN_A_TURN = 1000
"""Without it, no limit but the clock would hold for an agent that never ends its turn."""
_PLAN_MARKS = {"pending": "[ ]", "in_progress": "[>]", "completed": "[x]"}


class Spending:
    def __init__(self, context: SeatContext) -> None:
        self._context = context
        self._before = context.state.cost if context.state.steps else 0.0
        """What earlier processes in this seat cost."""
        self._reported = 0.0
        self._logged = 0.0
        self.is_current = False
        """Whether the agent has reported its cost in this turn."""

    def hear(self, amount: float, currency: str) -> None:
        """The agent's running total. Agents say 0 for a model whose price they do not know."""
        if currency.upper() == "USD" and 0 < amount < math.inf:
            self._reported, self.is_current = max(self._reported, amount), True

    def take(self) -> float | None:
        """What has been reported since this was last asked."""
        news, self._logged = self._reported - self._logged, self._reported
        return news if self.is_current else None

    def total_up(self) -> None:
        """A running total also covers the steps that came with no cost."""
        context = self._context
        total = self._before + self._reported if self.is_current and self._before is not None else None
        if _rounded(total) != _rounded(context.state.cost):
            context.log(ev.Totalled(seat=context.name, cost=total))


def _rounded(cost: float | None) -> float | None:
    return None if cost is None else round(cost, 9)


class AgentRecorder:
    def __init__(self, context: SeatContext, tools: list[str], terminals: Mapping[str, Terminal]) -> None:
        self._context = context
        self._tools = tools
        self._terminals = terminals
        self._updates: asyncio.Queue[object] = asyncio.Queue()
        self._words: dict[str, list[str]] = {}
        self._open: dict[str, OwnCall] = {}
        self._closed: set[str] = set()
        self._searched = context.state.tree
        self._number = 0
        self._began = 0.0
        self.spending = Spending(context)
        self.calls = 0
        self.is_in_turn = False

    def hear(self, update: object) -> None:
        """What comes before the first prompt is no part of the work."""
        if self._number:
            self._updates.put_nowait(update)

    async def follow(self) -> NoReturn:
        """Raises LimitReached if a limit is met in the middle of a turn."""
        while True:
            update = await self._updates.get()
            try:
                await to_completion(self._record(update))
            finally:
                self._updates.task_done()
            # Only more work is stopped. A turn whose last report passes the limit still ends in good order.
            if isinstance(update, Report) and self._context.limit_reached() == "cost_limit":
                raise LimitReached("cost_limit")
            if self.calls > MOST_CALLS_IN_A_TURN:
                self._warn(f"The agent made over {MOST_CALLS_IN_A_TURN:,} tool calls in one turn.")
                raise LimitReached("step_limit")

    async def catch_up(self) -> None:
        await self._updates.join()

    def begin_turn(self) -> None:
        self._number, self._began = self._context.state.steps + 1, clock.now()
        self.calls, self.is_in_turn, self.spending.is_current = 0, True, False
        self._closed.clear()

    def begin(self, call: Call) -> int:
        """Log a call, after the words that led to it. Returns the action's seq."""
        self.calls += 1
        self._log_part(calls=(call.model_copy(update={"id": f"call{self._number}_{self.calls}"}),))
        return self._context.begin_action(call)

    async def end_turn(self, response: schema.PromptResponse | None) -> None:
        """With no response, the turn was cut short."""
        context = self._context
        while not self._updates.empty():
            await self._record(self._updates.get_nowait())
            self._updates.task_done()
        for name in list(self._open):
            await self._conclude(name)
        self.is_in_turn = False
        counts = response.usage if response else None
        usage = ev.Usage(
            input_tokens=counts.input_tokens if counts else None,
            output_tokens=counts.output_tokens if counts else None,
            cached_tokens=counts.cached_read_tokens if counts else None,
            latency=round(clock.now() - self._began, 3),
        )
        is_idle = response and not self.calls and not context.state.submitted
        self._log_part(
            usage=usage,
            malformed="it called no tool" if is_idle else None,
            extra={STOP_REASON: response.stop_reason} if response else {},
        )
        if response and response.stop_reason != "end_turn":
            self._warn(f"The agent's turn stopped with {response.stop_reason}.")
        await context.snapshot()
        await self._look_for_secrets()

    async def _record(self, update: object) -> None:
        match update := self._masked(update):
            case schema.AgentThoughtChunk():
                self._say("reasoning", text_of(update.content))
            case schema.AgentMessageChunk():
                self._say("text", text_of(update.content))
            case schema.AgentPlanUpdate():
                lines = (f"{_PLAN_MARKS[entry.status]} {entry.content}\n" for entry in update.entries)
                self._say("reasoning", f"\nPlan:\n{''.join(lines)}")
            case schema.UsageUpdate(cost=schema.Cost(amount=amount, currency=currency)):
                self.spending.hear(amount, currency)
                if not self.is_in_turn:
                    self.spending.total_up()
            case schema.ToolCallStart() | schema.ToolCallProgress() | schema.ToolCallUpdate():
                await self._follow_call(update)

    def _masked(self, update: object) -> object:
        """A call is masked before it is shortened, which could cut a secret in two."""
        return self._context.journal.mask.hide(update) if isinstance(update, Report) else update

    def _say(self, channel: Channel, text: str) -> None:
        self._words.setdefault(channel, []).append(text)
        self._context.stream.add(channel, text)

    async def _follow_call(self, report: Report) -> None:
        name = report.tool_call_id
        if name in self._closed and not isinstance(report, schema.ToolCallStart):
            return
        self._closed.discard(name)
        own = self._open.setdefault(name, OwnCall(self._context.sandbox.inner_workspace))
        shown = own.output()
        own.update(report)
        if own.is_over:
            await self._conclude(name)
        elif own.action is None:
            if own.is_described and not own.echoes(self._tools):
                own.action = self.begin(own.call())
        elif (output := own.output()).startswith(shown):
            self._context.stream.add("output", output[len(shown) :])

    async def _conclude(self, name: str) -> None:
        own = self._open.pop(name)
        self._closed.add(name)
        if own.action or not own.echoes(self._tools):
            action = own.action or self.begin(own.call())
            done = own.done(self._terminals, self._context.journal.mask)
            await self._context.conclude(action, done, clock.now() - own.began)
            await self._look_for_secrets()

    def _log_part(self, **fields: Any) -> None:
        context = self._context
        for channel in ("reasoning", "text"):
            fields[channel] = "".join(self._words.pop(channel, ())).strip()
        context.log(ev.Stepped(seat=context.name, number=self._number, cost=self.spending.take(), **fields))
        self.spending.total_up()

    async def _look_for_secrets(self) -> None:
        context = self._context
        old, new = self._searched, context.state.tree
        self._searched = new
        if old != new and context.settings.agent and context.settings.agent.variables:
            lines = (await in_thread(patch, context.store, old, new)).decode(errors="replace").split("\n")
            added = "\n".join(line[1:] for line in lines if line.startswith("+"))
            for name in sorted(context.journal.mask.found_in(added)):
                self._warn(
                    f"The agent wrote the value of ${name} into a file. Files are stored as they are,"
                    " so change that key before you share this session."
                )

    def _warn(self, text: str) -> None:
        """For the observer alone."""
        self._context.journal.log(ev.Notice(seat=self._context.name, level="warning", text=text))
