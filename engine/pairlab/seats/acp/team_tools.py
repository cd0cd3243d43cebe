"""pairlab's tools as an outside agent has them. Their results carry the news."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING, Any

from pairlab import clock
from pairlab.record.settings import Call
from pairlab.seats.acp.briefing import Briefing
from pairlab.seats.acp.turns import submitted_in_last_turn
from pairlab.session.desk import Desk
from pairlab.session.tools.base import Done, Tool, use_tool
from pairlab.session.tools.workspace import BASH, EDIT, VIEW, WRITE
from pairlab.threads import to_completion

if TYPE_CHECKING:
    from pairlab.seats.acp.recorder import Recorder

LONGEST_WAIT = 50
"""Many MCP clients give up on a call after 60 seconds."""


def offered_tools(desk: Desk) -> dict[str, Tool[Any]]:
    """The agent has its own tools for files and commands."""
    return {name: tool for name, tool in desk.tools.items() if tool not in (VIEW, EDIT, WRITE, BASH)}


class TeamTools:
    def __init__(self, desk: Desk, recorder: Recorder, briefing: Briefing) -> None:
        self._desk = desk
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
        desk, recorder = self._desk, self._recorder
        await recorder.catch_up()
        await desk.pass_time(0)
        if not recorder.is_in_turn:
            return Done("The call was not made: your turn is over.", ok=False)
        if not desk.rules.on_call and submitted_in_last_turn(desk):
            return Done("The call was not made: submitting is final. End your turn.", ok=False)
        # A protocol must see the files as they are, even if the agent did not report a change.
        await desk.snapshot()
        await desk.team.catch_up()
        action, began = recorder.begin(call), clock.now()
        done = Done("Cut short: the agent did not wait for the result.", ok=False)
        try:
            done = await use_tool(offered_tools(desk), _within_patience(call), desk, action)
        finally:
            if desk.state.status == "waiting":
                desk.set_status("working")
            result = await to_completion(desk.conclude(action, done, clock.now() - began))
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
