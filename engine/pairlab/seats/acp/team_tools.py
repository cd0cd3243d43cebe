"""What an outside agent is told, and pairlab's tools as it has them."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING

from pairlab import clock
from pairlab.record import events as ev
from pairlab.record.settings import Call
from pairlab.seats.acp.turns import submitted_in_last_turn
from pairlab.seats.context import describe_boards, gather_news, handover_note
from pairlab.seats.prompt_templates import render
from pairlab.session.seat_context import SeatContext, SeatTool
from pairlab.session.tool import Done, use_tool
from pairlab.session.tools.workspace import BASH, EDIT, VIEW, WRITE
from pairlab.threads import to_completion

if TYPE_CHECKING:
    from pairlab.seats.acp.recorder import AgentRecorder


_WARN_AT_STEPS_LEFT = (10, 3)

LONGEST_WAIT = 50
"""Many MCP clients give up on a call after 60 seconds."""


class Briefing:
    def __init__(self, context: SeatContext) -> None:
        self._context = context
        self._is_new = True
        self._told = 0
        self._warned = context.journal.state.seq

    def prompt(self, *, is_called_back: bool) -> str:
        """The text that starts the next turn."""
        context = self._context
        if self._is_new:
            self._is_new = False
            return self._opening()
        reminders = [] if is_called_back else [self._render("no_call")]
        if (
            steps_left := (context.brief.allowance.max_steps or 0) - context.state.steps
        ) in _WARN_AT_STEPS_LEFT:
            reminders.append(f"[You have {steps_left} steps left.]")
        return self.news(*reminders) or self.tell(self._render("no_call"))

    def news(self, *reminders: str, known: str = "") -> str:
        """Reads the unread messages. Whatever `known` says is not said again."""
        context = self._context
        context.chat.read()
        news = gather_news(context.name, context.history, self._told)
        self._told = context.journal.state.seq
        news = [item for item in news if item.strip("[]") not in known]
        return self.tell(*news, *self.notices(known), *reminders)

    def notices(self, known: str) -> list[str]:
        """What was undone, left out or set aside, which the result of the agent's own tool could not say."""
        context = self._context
        new = [
            event for event in context.history if isinstance(event, ev.Notice) and event.seq > self._warned
        ]
        self._warned = context.journal.state.seq
        return list(dict.fromkeys(f"[{notice.text}]" for notice in new if notice.text not in known))

    def tell(self, *parts: str) -> str:
        if text := "\n\n".join(filter(None, parts)):
            self._context.log(ev.Prompted(seat=self._context.name, role="user", text=text))
        return text

    def _opening(self) -> str:
        """A new process remembers nothing, so it needs a handover even after a resume."""
        context, history = self._context, self._context.history
        takeover = ev.Briefed(seat=context.name, brief=context.brief, takeover="workspace")
        handover = handover_note(context.name, [*history, takeover])
        has_past = any(isinstance(event, ev.Prompted | ev.Acted) for event in history)
        boards = describe_boards(history) if has_past else []
        system = context.log(ev.Prompted(seat=context.name, role="system", text=self._render("system"))).text
        task = self.tell(self._render("task"), handover, *boards)
        return "\n\n".join(filter(None, [system, task, self.news(known=handover)]))

    def _render(self, name: str) -> str:
        return render(name, self._context.settings, self._context.brief)


def offered_tools(context: SeatContext) -> dict[str, SeatTool]:
    """The agent has its own tools for files and commands."""
    return {name: tool for name, tool in context.tools.items() if tool not in (VIEW, EDIT, WRITE, BASH)}


class TeamTools:
    def __init__(self, context: SeatContext, recorder: AgentRecorder, briefing: Briefing) -> None:
        self._context = context
        self._recorder = recorder
        self._briefing = briefing
        self.running: set[asyncio.Task[Done]] = set()
        self.fault: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        """Gets any error of pairlab's own, which the MCP server would only pass on to the agent."""

    async def use(self, call: Call) -> Done:
        # A task of its own, since the MCP server cancels its handlers again at every await.
        task = asyncio.create_task(self._use(call))
        self.running.add(task)
        task.add_done_callback(self._forget)
        return await task

    async def cancel(self) -> None:
        """End the calls that the agent is no longer waiting for."""
        for task in self.running:
            task.cancel()
        await asyncio.gather(*self.running, return_exceptions=True)

    def _forget(self, task: asyncio.Task[Done]) -> None:
        self.running.discard(task)
        if not task.cancelled() and (error := task.exception()) and not self.fault.done():
            self.fault.set_exception(error)

    async def _use(self, call: Call) -> Done:
        context, recorder = self._context, self._recorder
        await recorder.catch_up()
        await context.pass_time(0)
        if not recorder.is_in_turn:
            return Done("The call was not made: your turn is over.", ok=False)
        if not context.rules.on_call and submitted_in_last_turn(context):
            return Done("The call was not made: submitting is final. End your turn.", ok=False)
        # A protocol must see the files as they are, even if the agent did not report a change.
        await context.snapshot()
        await context.team.catch_up()
        action, began = recorder.begin(call), clock.now()
        done = Done("Cut short: the agent did not wait for the result.", ok=False)
        try:
            done = await use_tool(offered_tools(context), _within_patience(call), context, action)
        finally:
            if context.state.status == "waiting":
                context.set_status("working")
            result = await to_completion(context.conclude(action, done, clock.now() - began))
        if call.tool == "submit" and result.ok:
            # A message stays unread, so that it calls the agent back.
            news = self._briefing.tell(*self._briefing.notices(result.output), "End your turn now.")
        else:
            news = self._briefing.news(known=result.output)
        return Done("\n\n".join(filter(None, [result.output, news])), ok=result.ok)


def _within_patience(call: Call) -> Call:
    seconds = call.args.get("seconds")
    is_long = seconds is None or (isinstance(seconds, int | float) and seconds > LONGEST_WAIT)
    shorter = {"args": call.args | {"seconds": LONGEST_WAIT}}
    return call.model_copy(update=shorter) if call.tool == "wait" and is_long else call
