"""The conversation with an agent that speaks ACP, and the answers to what it asks of its client.

Anything but ACP on stdout, an error in answer to a prompt, or a demand to log in fails the seat.
"""

from __future__ import annotations

import asyncio
import contextlib
import json
import math
import shlex
from collections.abc import Awaitable, Callable, Sequence
from importlib.metadata import version
from typing import Any, TypeVar, cast

from acp import PROTOCOL_VERSION, RequestError, schema
from acp.client.connection import ClientSideConnection
from acp.connection import StreamEvent
from pydantic import ValidationError

from pairlab.record import events as ev
from pairlab.record.settings import Call
from pairlab.record.state import Activity
from pairlab.sandbox.base import Sandbox
from pairlab.seats.agents.acp.own_calls import OwnCall, Report, text_of
from pairlab.seats.agents.acp.presets import preset_of
from pairlab.seats.agents.acp.terminals import Terminals
from pairlab.seats.agents.driver import AgentDriver
from pairlab.seats.agents.process import AgentFailed, AgentProcess
from pairlab.seats.agents.program import SERVER_NAME, Program, find_program
from pairlab.seats.agents.recorder import AgentRecorder, CallBegan, CallEnded, Printed, Said, Spent, TurnEnd
from pairlab.seats.agents.team_tools import Briefing, offered_tools
from pairlab.session.seat_context import SeatContext
from pairlab.session.tool import Done
from pairlab.threads import in_thread

Value = TypeVar("Value")

_AUTH_REQUIRED = RequestError.auth_required().code
_SHELLS = [
    (f"{folder}{name}", flag) for folder in ("", "/bin/") for name in ("sh", "bash") for flag in ("-c", "-lc")
]
_PLAN_MARKS = {"pending": "[ ]", "in_progress": "[>]", "completed": "[x]"}
_CUT = "[Your turn was cut short. Deal with the news above, and go on.]"


def _is_for(activity: Activity | None, command: str) -> bool:
    """Whether the command is the one that an action reports, bare or handed to a shell."""
    said = activity.event.args.get("command") if activity else None
    return isinstance(said, str) and command in (said, *(shlex.join([*shell, said]) for shell in _SHELLS))


class Client(Terminals):
    """It offers no files, since the agent is in the workspace itself."""

    def __init__(
        self, context: SeatContext, sandbox: Sandbox, recorder: AgentRecorder, briefing: Briefing
    ) -> None:
        super().__init__(context, sandbox)
        self._briefing = briefing
        self._recorder = recorder
        self._calls: dict[str, OwnCall] = {}
        self._cleared: set[str] = set()
        """The calls whose commands pairlab has been asked to run."""
        self.after_call: Callable[[], None] = lambda: None

    async def session_update(self, update: object, **_: Any) -> None:
        hear = self._recorder.hear
        match update:
            case schema.AgentThoughtChunk():
                hear(Said("reasoning", text_of(update.content)))
            case schema.AgentMessageChunk():
                hear(Said("text", text_of(update.content)))
            case schema.AgentPlanUpdate():
                lines = (f"{_PLAN_MARKS[entry.status]} {entry.content}\n" for entry in update.entries)
                hear(Said("reasoning", f"\nPlan:\n{''.join(lines)}"))
            # Agents say 0 for a model whose price they do not know.
            case schema.UsageUpdate(cost=schema.Cost(amount=amount, currency=currency)):
                if currency.upper() == "USD" and 0 < amount < math.inf:
                    hear(Spent(amount))
            case schema.ToolCallStart() | schema.ToolCallProgress() | schema.ToolCallUpdate():
                self._follow_call(update)

    async def request_permission(
        self, tool_call: schema.ToolCallUpdate, options: list[schema.PermissionOption], **_: Any
    ) -> schema.RequestPermissionResponse:
        """The sandbox limits the agent. Allow each call once only, so that a pause can hold the next."""
        await self._context.pass_time(0)
        self._follow_call(tool_call)
        own = self._calls[tool_call.tool_call_id]
        if refusal := await self._recorder.clear(tool_call.tool_call_id, own.patch()):
            # ACP has no place for the reason, so that goes with the news.
            self._briefing.postpone(refusal.output)
        for kind in ("reject_once",) if refusal else ("allow_once", "allow_always"):
            if option := next((option for option in options if option.kind == kind), None):
                allowed = schema.AllowedOutcome(outcome="selected", option_id=option.option_id)
                return schema.RequestPermissionResponse(outcome=allowed)
        return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome(outcome="cancelled"))

    async def clear_command(self, command: str) -> str | None:
        """A command that it has reported already is held as that call, so that it is decided only once."""
        recorder = self._recorder
        await recorder.catch_up()
        state = self._context.journal.state
        reported = [
            name
            for name, call in recorder.open_calls.items()
            if name not in self._cleared and _is_for(state.activity(call.action), command)
        ]
        if not reported and "commands" not in state.approve:
            return None
        name = reported[-1] if reported else f"terminal-{state.seq}"
        self._cleared.add(name)
        recorder.hear(CallBegan(name, Call(tool="bash", args={"command": command})))
        refusal = await recorder.clear(name)
        if not (reported or refusal):
            recorder.hear(
                CallEnded(name, Done("Approved. The agent reports its output as a call of its own."))
            )
        return refusal.output if refusal else None

    def is_between_calls(self) -> bool:
        return all(call.is_over for call in self._calls.values())

    def end_turn(self) -> None:
        self._calls.clear()
        self.forget_released()

    def _follow_call(self, report: Report) -> None:
        name, hear = report.tool_call_id, self._recorder.hear
        own = self._calls.get(name)
        if own and own.is_over and not isinstance(report, schema.ToolCallStart):
            return
        if own is None or own.is_over:
            own = self._calls[name] = OwnCall(self._sandbox.inner_workspace)
        shown = own.output()
        own.update(report)
        if not own.has_begun:
            if not (own.is_described or own.is_over) or own.echoes(offered_tools(self._context)):
                return
            own.has_begun = True
            hear(CallBegan(name, own.call()))
        if own.is_over:
            hear(CallEnded(name, own.done(self.known)))
            self.after_call()
        elif (output := own.output()).startswith(shown):
            hear(Printed(name, output[len(shown) :]))


class MidTurnNews:
    """Tells an agent the news in the middle of its turn, through the `_session/steering` extension.

    A steer makes Claude Code drop what it is doing, so it is sent just as the last running call ends.
    """

    def __init__(
        self,
        driver: AgentDriver,
        process: AgentProcess,
        connection: ClientSideConnection,
        session: str,
        is_between_calls: Callable[[], bool],
    ) -> None:
        self._driver = driver
        self._process = process
        self._connection = connection
        self._session = session
        self._is_between_calls = is_between_calls
        self._task: asyncio.Task[None] | None = None
        self._is_due = False
        self._is_in_turn = False

    def begin_turn(self) -> None:
        self._is_in_turn = True

    def after_call(self) -> None:
        self._is_due = True
        if self._task is None or self._task.done():
            self._task = self._driver.tasks.start(self._steer_while_due())

    async def end_turn(self) -> None:
        """Only the answer to a steer says whether the next turn must carry its news."""
        driver, self._is_in_turn = self._driver, False
        if self._task:
            await self._task
        if driver.briefing.undelivered and driver.recorder.has_submitted and not driver.context.rules.on_call:
            driver.briefing.undelivered = ""
            driver.recorder.warn("The agent made its final submission before it took in its latest news.")

    async def _steer_while_due(self) -> None:
        context, recorder = self._driver.context, self._driver.recorder
        while self._is_due:
            self._is_due = False
            # What a protocol makes of the call is news too.
            await recorder.catch_up()
            await context.team.catch_up()
            is_free = self._is_between_calls() and context.state.running is None
            # After a submission a message stays unread, so that it calls the agent back.
            may_hear = self._is_in_turn and is_free and not recorder.has_submitted
            if may_hear and (news := self._driver.briefing.news()):
                await self._process.watch(self._send(news))

    async def _send(self, news: str) -> None:
        briefing, answer = self._driver.briefing, None
        request = {
            "sessionId": self._session,
            "prompt": [{"type": "text", "text": news.encode(errors="replace").decode()}],
            "_meta": {"steering": {"idleBehavior": "promptRequired"}},
        }
        with contextlib.suppress(RequestError):
            answer = await self._connection.ext_method("session/steering", request)
        match answer:
            case {"outcome": "injected"}:
                pass
            case {"outcome": "startedNewTurn"}:
                # It ignored idleBehavior. It has the news, in a turn whose end nothing would report.
                await self._connection.cancel(session_id=self._session)
                briefing.undelivered = briefing.tell(_CUT)
            case _:
                briefing.undelivered = news


class AcpDriver(AgentDriver):
    async def find_program(self) -> Program:
        sandbox = self.context.brief.terms.sandbox
        assert sandbox
        return await in_thread(find_program, self.agent, sandbox, self.context.sandbox.layout.hidden)

    async def start(self, sandbox: Sandbox, program: Sequence[str], tools: Sequence[str]) -> None:
        context = self.context
        if not context.state.steps:
            context.log(ev.Totalled(seat=context.name, cost=None))
        self._client = Client(context, sandbox, self.recorder, self.briefing)
        context.held.push_async_callback(self._client.close)
        self._process = await self.spawn(sandbox, program, "ACP", {})
        self._model: str | None = None
        self._identity: ev.AgentIdentity | None = None
        self._news: MidTurnNews | None = None
        self._counted = (0, 0, 0)
        self._connection = ClientSideConnection(
            cast(Any, self._client), self._process, observers=[self._note_model]
        )
        context.held.push_async_callback(self._connection.close)
        await self._ask(self._open(sandbox.inner_workspace, tools))
        self._is_first_turn = True

    async def prompt(self, text: str) -> TurnEnd:
        if self._is_first_turn:
            # ACP has no system prompt.
            self._is_first_turn, text = False, f"{self._system}\n\n{text}"
        block = schema.TextContentBlock(type="text", text=text.encode(errors="replace").decode())
        if self._news:
            self._news.begin_turn()
        response = await self._ask(self._connection.prompt(session_id=self._session, prompt=[block]))
        if self._news:
            await self._news.end_turn()
        self._client.end_turn()
        return TurnEnd(response.stop_reason, self._usage(response.usage) if response.usage else None)

    def is_held_up(self) -> bool:
        return super().is_held_up() or self._client.is_busy

    async def _open(self, workspace: str, tools: Sequence[str]) -> None:
        agent = self._connection
        hello = await agent.initialize(
            protocol_version=PROTOCOL_VERSION,
            client_capabilities=schema.ClientCapabilities(terminal=True),
            client_info=schema.Implementation(name="pairlab", version=version("pairlab")),
        )
        if hello.protocol_version != PROTOCOL_VERSION:
            raise AgentFailed(f"speaks version {hello.protocol_version} of ACP, and not {PROTOCOL_VERSION}")
        server = schema.McpServerStdio(name=SERVER_NAME, command=tools[0], args=list(tools[1:]), env=[])
        try:
            session = await agent.new_session(cwd=workspace, mcp_servers=[server])
        except RequestError as error:
            # Some agents read a key from their variables only when told to. Any other login needs a person.
            by_key = [way.id for way in hello.auth_methods or () if "key" in way.id.lower()]
            if error.code != _AUTH_REQUIRED or not (self.agent.variables and by_key):
                raise
            await agent.authenticate(method_id=by_key[0])
            session = await agent.new_session(cwd=workspace, mcp_servers=[server])
        self._session, self._system = session.session_id, self.briefing.system()
        if info := hello.agent_info:
            self._identity = ev.AgentIdentity(program=info.name, version=info.version)
        self._identify()
        match hello.field_meta:
            case {"steering": {"supported": True}}:
                client = self._client
                self._news = MidTurnNews(self, self._process, agent, self._session, client.is_between_calls)
                client.after_call = self._news.after_call

    def _note_model(self, event: StreamEvent) -> None:
        """From the bare message, since the SDK drops `models`, the older way to report one."""
        message = event.message
        match message.get("result") or (message.get("params") or {}).get("update"):
            case {"configOptions": list(options)} if models := [
                option["currentValue"] for option in options if option.get("category") == "model"
            ]:
                self._model = str(models[0])
            case {"models": {"currentModelId": str(model)}}:
                self._model = model
            case _:
                return
        self._identify()

    def _identify(self) -> None:
        if self._identity:
            self.recorder.identify(self._identity.model_copy(update={"model": self._model}))

    def _usage(self, counts: schema.Usage) -> ev.Usage | None:
        """The turn's own tokens, with the cached ones as part of the input."""
        covers = preset.tokens_cover if (preset := preset_of(self.agent)) else "turn"
        if covers == "last_request":
            return None
        read = counts.cached_read_tokens or 0
        cached = read + (counts.cached_write_tokens or 0)
        # Only the total shows whether an agent counts them apart.
        rest = counts.total_tokens - counts.input_tokens - counts.output_tokens
        is_apart = cached in (rest, rest - (counts.thought_tokens or 0))
        totals = (counts.input_tokens + (cached if is_apart else 0), counts.output_tokens, read)
        sent, written, read = (total - before for total, before in zip(totals, self._counted, strict=True))
        if covers == "session":
            self._counted = totals
        known_read = None if counts.cached_read_tokens is None else read
        return ev.Usage(input_tokens=sent, output_tokens=written, cached_tokens=known_read)

    async def _ask(self, request: Awaitable[Value]) -> Value:
        async def explained() -> Value:
            try:
                return await request
            except RequestError as error:
                said = f"{error}: {json.dumps(error.data)}" if error.data else str(error)
                if error.code == _AUTH_REQUIRED:
                    cause = f"asks to log in ({said}); give it a key through a named seat's variables"
                    raise AgentFailed(cause) from None
                raise AgentFailed(f"answered with an error ({said})") from None
            except ValidationError as error:
                problem = error.errors()[0]
                place = ".".join(map(str, problem["loc"]))
                raise AgentFailed(f"gave an answer that is not ACP ({place}: {problem['msg']})") from None

        return await self._process.watch(explained())
