"""Logs what an agent reports, in the order in which it came.

A step is one model reply where pairlab sees those, and otherwise one turn. It is logged in parts that share
its number: one for each tool call, with the words that led to it. A turn's last part holds why it stopped.
"""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn

from pairlab import clock
from pairlab.judge.runners import read_report
from pairlab.record import events as ev
from pairlab.record.settings import Call
from pairlab.record.updates import Channel
from pairlab.sandbox.base import OUTPUT_LIMIT, shorten
from pairlab.session.seat_context import LimitReached, SeatContext
from pairlab.session.tool import Done
from pairlab.threads import to_completion

STOP_REASON = "stop_reason"
"""A key in the `extra` of the last part of a turn that the agent itself ended."""
MOST_CALLS_IN_A_STEP = 1000
"""Without it, no limit but the clock would hold for an agent that never ends its turn."""
_LONGEST_ARGUMENT = 10 * OUTPUT_LIMIT


@dataclass(frozen=True)
class Said:
    channel: Channel
    text: str


@dataclass(frozen=True)
class Drafted:
    """As much of a call as the model has written."""

    call: Call


@dataclass(frozen=True)
class CallBegan:
    """One of the agent's own tools, in the words that every seat's actions have. A repeat is ignored."""

    id: str
    call: Call
    patch: str | None = None
    """What an edit would change, where its arguments are not those of pairlab's own tools."""


@dataclass(frozen=True)
class Printed:
    id: str
    text: str


@dataclass(frozen=True)
class CallEnded:
    id: str
    done: Done


@dataclass(frozen=True)
class Spent:
    """The running total of this process, in US dollars."""

    total: float


AgentReport = Said | Drafted | CallBegan | Printed | CallEnded | Spent


@dataclass(frozen=True)
class TurnEnd:
    stop_reason: str
    usage: ev.Usage | None = None


@dataclass
class _OpenCall:
    action: int
    tool: str
    began: float = field(default_factory=clock.now)
    output: str = ""


class Spending:
    def __init__(self, context: SeatContext) -> None:
        self._context = context
        self._before = context.state.cost if context.state.steps else 0.0
        """What earlier processes in this seat cost."""
        self._reported = 0.0
        self._logged = 0.0
        self.is_current = False
        """Whether the total covers the step in hand."""

    @property
    def is_whole(self) -> bool:
        return self._before is not None

    def lose_track(self) -> None:
        """The total is unknown from here on. The costs that are known still count against the limit."""
        self._before = None

    def hear(self, total: float) -> None:
        self._reported, self.is_current = max(self._reported, total), True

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
    def __init__(self, context: SeatContext) -> None:
        self._context = context
        self._steps_are_replies = context.settings.traits.steps_are_replies
        self._updates: asyncio.Queue[AgentReport] = asyncio.Queue()
        self._words: dict[str, list[str]] = {}
        self._usage: ev.Usage | None = None
        self._replies: set[asyncio.Future[None]] = set()
        self._number = 0
        self.calls_in_step = 0
        self._began = 0.0
        self.open_calls: dict[str, _OpenCall] = {}
        self._refused: dict[str, Done] = {}
        """The agent reports these again, as calls that failed."""
        self.spending = Spending(context)
        self.calls = 0
        """In this turn."""
        self.has_submitted = False
        """In this turn."""
        self.is_in_turn = False

    @property
    def has_call_in_time(self) -> bool:
        """Whether an action is running, and has not yet had all the time that a command may take."""
        context = self._context
        if (activity := context.journal.state.activity(context.state.running or 0)) is None:
            return False
        began = (activity.decision or activity.event).time or 0
        return bool(context.state.held) or context.journal.now() - began < context.brief.terms.command_timeout

    def hear(self, update: AgentReport) -> None:
        """What comes before the first prompt is no part of the work."""
        if self._number:
            self._updates.put_nowait(update)

    async def follow(self) -> NoReturn:
        """Raises LimitReached if a limit is met in the middle of a step."""
        while True:
            update = await self._updates.get()
            try:
                if isinstance(update, CallBegan):
                    await self.await_replies()
                await to_completion(self._record(update))
            finally:
                self._updates.task_done()
            # Only more work is stopped. A turn whose last report passes the limit still ends in good order.
            is_more_work = isinstance(update, CallBegan | CallEnded) and not self._steps_are_replies
            if is_more_work and self._context.limit_reached() == "cost_limit":
                raise LimitReached("cost_limit")
            if self.calls_in_step > MOST_CALLS_IN_A_STEP and not self.open_calls:
                self.warn(f"The agent made over {MOST_CALLS_IN_A_STEP:,} tool calls in one step.")
                raise LimitReached("step_limit")

    async def catch_up(self) -> None:
        await self._updates.join()

    async def clear(self, name: str, patch: str | None = None) -> Done | None:
        """Wait for any decision on a call that has begun. If it must not run, this is its result."""
        await self.catch_up()
        if (call := self.open_calls.get(name)) is None:
            return self._refused.get(name)
        refusal = await self._context.clear(call.action, patch)
        call.began = clock.now()
        if refusal:
            self._refused[name] = refusal
            self.hear(CallEnded(name, refusal))
            await self.catch_up()
        return refusal

    def begin_turn(self) -> None:
        self.calls, self.is_in_turn, self.has_submitted = 0, True, False
        self._refused.clear()
        self.spending.is_current &= self._steps_are_replies
        self.begin_step()

    def begin_step(self) -> None:
        self._number, self._began, self.calls_in_step = self._context.state.steps + 1, clock.now(), 0

    def end_step(self) -> None:
        """Log a reply that made no call, or the words after its last one."""
        if self._usage or any(map(any, self._words.values())):
            self._log_part()

    def forget_reply(self) -> None:
        """The words of a reply that failed half way, which is asked for again and is no step."""
        self._words.clear()

    @contextlib.contextmanager
    def replying(self) -> Iterator[None]:
        """A call waits for the rest of its reply, so that the step is logged with its tokens and cost."""
        self._replies.add(reply := asyncio.get_running_loop().create_future())
        try:
            yield
        finally:
            self._replies.discard(reply)
            reply.set_result(None)

    async def await_replies(self) -> None:
        if self._replies:
            await asyncio.wait(self._replies)

    def count(self, usage: ev.Usage, total: float | None) -> None:
        """A reply's tokens and the cost so far, which go with the next part."""
        if self._usage:
            self._log_part()
        self._usage = usage
        if total is None:
            self.spending.is_current = False
        else:
            self.spending.hear(total)

    def begin(self, call: Call) -> int:
        """Log a call, after the words that led to it. Returns the action's seq."""
        self.calls += 1
        self.calls_in_step += 1
        self._log_part(calls=(call.model_copy(update={"id": f"call{self._number}_{self.calls_in_step}"}),))
        return self._context.begin_action(call)

    async def end_turn(self, end: TurnEnd | None) -> None:
        """With no `end`, the turn was cut short."""
        context = self._context
        while not self._updates.empty():
            await self._record(self._updates.get_nowait())
            self._updates.task_done()
        for name, call in list(self.open_calls.items()):
            why = "The agent reported no end to this call." if end else "Cut short: the agent was stopped."
            output = f"{call.output}\n[{why}]".lstrip()
            await self._conclude(name, Done(output, ok=False))
        self.is_in_turn = False
        if not self._steps_are_replies:
            latency = {"latency": round(clock.now() - self._began, 3)}
            self._usage = ((end and end.usage) or ev.Usage()).model_copy(update=latency)
        if end:
            is_idle = not self.calls and not context.state.submitted
            self._log_part(
                malformed="it called no tool" if is_idle else None, extra={STOP_REASON: end.stop_reason}
            )
        self.end_step()
        if end and end.stop_reason != "end_turn":
            self.warn(f"The agent's turn stopped with {end.stop_reason}.")
        await context.snapshot()

    async def _record(self, update: AgentReport) -> None:
        match update:
            case Said(channel, text):
                self._words.setdefault(channel, []).append(text)
                self._context.stream.add(channel, text)
            case Drafted(call):
                self._context.stream.draft(call.tool, call.args)
            case Spent(total):
                self.spending.hear(total)
                if not self.is_in_turn:
                    self.spending.total_up()
            case CallBegan(name, call) if name not in self.open_calls and name not in self._refused:
                args = {key: self._bounded(value) for key, value in call.args.items() if value is not None}
                action = self.begin(Call(tool=call.tool[:100], args=args))
                self.open_calls[name] = _OpenCall(action, call.tool)
            case Printed(name, text) if name in self.open_calls:
                self.open_calls[name].output = (self.open_calls[name].output + text)[-_LONGEST_ARGUMENT:]
                self._context.stream.add("output", text)
            case CallEnded(name, done) if name in self.open_calls:
                await self._conclude(name, done)

    def _bounded(self, value: Any, limit: int = _LONGEST_ARGUMENT) -> Any:
        """Text is masked before it is shortened, which could cut a secret in two."""
        return shorten(self._context.journal.mask.hide(value), limit) if isinstance(value, str) else value

    async def _conclude(self, name: str, done: Done) -> None:
        call = self.open_calls.pop(name)
        report = read_report(done.output) if call.tool == "bash" else None
        output = self._bounded(done.output, OUTPUT_LIMIT) or "[no output]"
        done = replace(done, output=output, tests=report.tally if report else None)
        await self._context.conclude(call.action, done, clock.now() - call.began)

    def _log_part(self, **fields: Any) -> None:
        context = self._context
        for channel in ("reasoning", "text"):
            fields[channel] = "".join(self._words.pop(channel, ())).strip()
        fields["usage"], self._usage = self._usage, None
        context.log(ev.Stepped(seat=context.name, number=self._number, cost=self.spending.take(), **fields))
        self.spending.total_up()

    def identify(self, agent: ev.AgentIdentity) -> None:
        if agent != self._context.state.agent:
            text = (
                f"The agent is {agent.program} {agent.version}{f', on {agent.model}' if agent.model else ''}."
            )
            self._context.journal.log(ev.Notice(seat=self._context.name, text=text[:300], agent=agent))

    def note_compaction(self) -> None:
        self.note("The agent's context was full, and it shortened it.")

    def note(self, text: str) -> None:
        """For the observer alone."""
        self._context.journal.log(ev.Notice(seat=self._context.name, text=text))

    def warn(self, text: str) -> None:
        """For the observer alone."""
        self._context.journal.log(ev.Notice(seat=self._context.name, level="warning", text=text))
