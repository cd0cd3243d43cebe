"""Answers what an agent asks of its ACP client."""

from __future__ import annotations

from typing import Any

from acp import schema

from pairlab.sandbox.base import Sandbox
from pairlab.seats.acp.recorder import AgentRecorder
from pairlab.seats.acp.terminals import Terminals
from pairlab.session.seat_context import SeatContext


class Client(Terminals):
    """It offers no files, since the agent is in the workspace itself."""

    def __init__(self, context: SeatContext, sandbox: Sandbox, tools: list[str]) -> None:
        super().__init__(context, sandbox)
        self.recorder = AgentRecorder(context, tools, self.known)

    async def session_update(self, update: object, **_: Any) -> None:
        self.recorder.hear(update)

    async def request_permission(
        self, tool_call: schema.ToolCallUpdate, options: list[schema.PermissionOption], **_: Any
    ) -> schema.RequestPermissionResponse:
        """The sandbox limits the agent. Allow each call once only, so that a pause can hold the next."""
        self.recorder.hear(tool_call)
        await self.recorder.catch_up()
        await self._context.pass_time(0)
        for kind in ("allow_once", "allow_always"):
            if option := next((option for option in options if option.kind == kind), None):
                allowed = schema.AllowedOutcome(outcome="selected", option_id=option.option_id)
                return schema.RequestPermissionResponse(outcome=allowed)
        return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome(outcome="cancelled"))
