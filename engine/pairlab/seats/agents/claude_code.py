"""Drives Claude Code through the stream of JSON that its Agent SDK speaks."""

from __future__ import annotations

import asyncio
import contextlib
import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from pairlab.record.events import Place
from pairlab.record.settings import Call
from pairlab.seats.agents.gateway import ModelReply
from pairlab.seats.agents.gateway_driver import FOR_EVER, GatewayDriver
from pairlab.seats.agents.process import AgentFailed, Message
from pairlab.seats.agents.program import SERVER_NAME
from pairlab.seats.agents.recorder import CallBegan, CallEnded, Drafted, Said
from pairlab.session.streaming import arguments_so_far
from pairlab.session.tool import Done

_POLL_SECONDS = 0.02
_MOST_POLLS = 100
_OURS = f"mcp__{SERVER_NAME}__"
_SUBAGENTS = frozenset({"Agent", "Task"})
# These wait for a person, move the work out of the workspace, act after the turn, or reach other sessions.
_WITHHELD = (
    *("AskUserQuestion", "EnterPlanMode", "ExitPlanMode", "EnterWorktree", "ExitWorktree"),
    *("CronCreate", "CronDelete", "CronList", "ScheduleWakeup", "Monitor", "Workflow"),
    *("ListAgents", "SendMessage"),
)
_NEED_THE_NETWORK = ("WebFetch", "WebSearch")
_TO_COME = {
    "Bash": ("command",),
    "Read": ("file_path",),
    "Edit": ("file_path", "old_string", "new_string"),
    "Write": ("file_path", "content"),
}
"""The arguments by which a tool is known as one of pairlab's, which a half-written call may yet lack."""
_EXIT_CODE = re.compile(r"Exit code (\d+)\n?")
_TIMED_OUT = re.compile(r"Command timed out after")


class ClaudeCodeDriver(GatewayDriver):
    PROTOCOL = "its JSON stream"
    CALLER = "claude-cli"
    MODEL_PATHS = ("/v1/messages",)
    FREE_PATHS = ("/v1/messages/count_tokens",)

    _drafted = ("", "")
    """The tool that the model is calling, and its arguments so far."""

    def command(self, program: Sequence[str], tools: Sequence[str]) -> tuple[list[str], Mapping[str, str]]:
        choice, terms = self.choice, self.context.brief.terms
        withheld = (*_WITHHELD, *(() if self.sandbox.layout.network else _NEED_THE_NETWORK))
        server = {"command": tools[0], "args": tools[1:], "alwaysLoad": True}
        options = {
            "input-format": "stream-json",
            "output-format": "stream-json",
            "permission-mode": "default",
            "permission-prompt-tool": "stdio",
            "thinking-display": "summarized",
            "disallowedTools": ",".join(withheld),
            "mcp-config": json.dumps({"mcpServers": {SERVER_NAME: server}}),
            "append-system-prompt": self.briefing.system(),
            "model": choice.model,
            "resume": self.saved.file,
        }
        argv = [*program, "--print", "--verbose", "--include-partial-messages", "--strict-mcp-config"]
        key_variable = (
            choice.key_variable if choice.key_variable in choice.program.keys else "ANTHROPIC_API_KEY"
        )
        milliseconds = str(round(1000 * terms.command_timeout))
        return [*argv, *(f"--{name}={value}" for name, value in options.items() if value)], {
            key_variable: self.gateway.stand_in,
            "ANTHROPIC_BASE_URL": self.gateway.url,
            "API_TIMEOUT_MS": str(1000 * FOR_EVER),
            "BASH_DEFAULT_TIMEOUT_MS": milliseconds,
            "BASH_MAX_TIMEOUT_MS": milliseconds,
            "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_MAX_RETRIES": str(choice.options.retries),
            "CLAUDE_CONFIG_DIR": self.saved.folder,
        }

    async def open(self) -> str:
        self._calls: dict[str, Call] = {}
        self._streamed: set[str] = set()
        hooks = {
            name: [{"hookCallbackIds": [name], "timeout": FOR_EVER}]
            for name in ("UserPromptSubmit", "PreToolUse", "PostToolBatch")
        }
        hello = await self._control("initialize", hooks=hooks, forwardSubagentText=True)
        status = "pending"
        while status == "pending":
            await asyncio.sleep(_POLL_SECONDS)
            servers = (await self._control("mcp_status"))["mcpServers"]
            status = next((one["status"] for one in servers if one["name"] == SERVER_NAME), "missing")
        if status != "connected":
            raise AgentFailed(f"could not reach pairlab's tools (their MCP server is {status})")
        self._total = (await self._own_count())[1]
        return str(hello.get("claude_code_version", ""))

    async def begin_turn(self, text: str) -> None:
        # Otherwise a partner's message that holds `@path`, or starts with a slash, would be acted on.
        message = {"role": "user", "content": text}
        await self.process.send({"type": "user", "message": message, "client_composed": True})

    def handle(self, message: Message) -> None:
        hear = self.recorder.hear
        match message:
            case {"type": "control_response", "response": {"request_id": name, **response}}:
                self.answer(name, response.get("response"), response.get("error"))
            case {"type": "control_request", "request_id": name, "request": request}:
                self.tasks.start(self._respond(name, request))
            case {"type": "stream_event", "event": {"type": "message_start", "message": {"id": name}}}:
                self._streamed.add(name)
            case {"type": "stream_event", "event": {"delta": {"thinking": str(text)}}}:
                hear(Said("reasoning", text))
            case {"type": "stream_event", "event": {"delta": {"text": str(text)}}}:
                hear(Said("text", text))
            case {
                "type": "stream_event",
                "event": {"content_block": {"type": "tool_use", "name": str(tool)}},
            }:
                self._draft(tool, "")
            case {"type": "stream_event", "event": {"delta": {"partial_json": str(text)}}}:
                self._draft(self._drafted[0], self._drafted[1] + text)
            case {"type": "assistant", "message": {"id": name, "content": list(blocks)}}:
                # The program also words its own errors as replies.
                is_new = name not in self._streamed and not message.get("error")
                for block in blocks:
                    self._take_block(block, is_new=is_new)
            case {"type": "user", "message": {"content": list(blocks)}}:
                for block in blocks:
                    self._take_result(block, message.get("tool_use_result"))
            case {"type": "system", "subtype": "compact_boundary"}:
                self.recorder.note_compaction()
            case {"type": "result"}:
                self._end(message)

    def _draft(self, tool: str, written: str) -> None:
        self._drafted = (tool, written)
        if tool and (given := arguments_so_far(written)) is not None:
            call = self._call(tool.removeprefix(_OURS), dict.fromkeys(_TO_COME.get(tool, ()), "") | given)
            self.recorder.hear(Drafted(call))

    def _take_block(self, block: Any, *, is_new: bool) -> None:
        match block:
            case {"type": "thinking", "thinking": str(text)} if is_new:
                self.recorder.hear(Said("reasoning", text))
            case {"type": "text", "text": str(text)} if is_new:
                self.recorder.hear(Said("text", text))
            case {"type": "tool_use", "id": name, "name": str(tool), "input": dict(given)}:
                if not tool.startswith(_OURS):
                    self._calls[name] = self._call(tool, given)

    def _call(self, tool: str, given: dict[str, Any]) -> Call:
        match tool, given:
            case "Bash", {"command": command}:
                return Call(tool="bash", args={"command": command})
            case "Read", {"file_path": path}:
                return Call(tool="view", args={"path": self.relative(path), "line": given.get("offset")})
            case "Edit", {"file_path": path, "old_string": old, "new_string": new}:
                every = {"replace_all": given.get("replace_all") or None}
                return Call(tool="edit", args={"path": self.relative(path), "old": old, "new": new, **every})
            case "Write", {"file_path": path, "content": content}:
                return Call(tool="write", args={"path": self.relative(path), "content": content})
        return Call(tool=tool, args=given)

    def _take_result(self, block: Any, details: Any) -> None:
        if block.get("type") != "tool_result" or not (call := self._calls.pop(block["tool_use_id"], None)):
            return
        text, ok = block.get("content") or "", not block.get("is_error")
        if not isinstance(text, str):
            text = "\n".join(part.get("text") or f"[{part.get('type')}]" for part in text)
        done = Done(re.sub(r"</?tool_use_error>", "", text), ok=ok)
        if call.tool == "bash":
            done = _command_done(done, details)
        elif call.tool == "view" and ok:
            line = call.args["line"]
            place = Place(path=str(call.args["path"]), line=max(1, line) if isinstance(line, int) else 1)
            done = Done(done.output, place=place)
        # A call that the program refuses outright reaches no hook.
        self.recorder.hear(CallBegan(block["tool_use_id"], call))
        self.recorder.hear(CallEnded(block["tool_use_id"], done))

    def _end(self, result: Message) -> None:
        if result.get("is_error") or result.get("stop_reason") == "refusal":
            reason = result.get("result") or "; ".join(result.get("errors") or ()) or result.get("subtype")
            is_full = result.get("terminal_reason") in ("prompt_too_long", "blocking_limit")
            self.fail_turn(str(reason), is_context_full=is_full)
        else:
            self.end_turn(result.get("stop_reason") or "end_turn")

    async def _respond(self, name: str, request: Message) -> None:
        response: Message = {}
        match request:
            case {"subtype": "can_use_tool", "input": given}:
                response = {"behavior": "allow", "updatedInput": given}
            case {"subtype": "hook_callback", "callback_id": hook, "input": dict(facts)}:
                if output := await self._run_hook(hook, facts):
                    response = {"hookSpecificOutput": {"hookEventName": hook, **output}}
        answer = {"subtype": "success", "request_id": name, "response": response}
        await self.process.send({"type": "control_response", "response": answer})

    async def _run_hook(self, hook: str, facts: Message) -> Message | None:
        is_main = not facts.get("agent_id")
        if is_main and (file := facts.get("transcript_path")):
            self.saved.file = file
        if hook == "PreToolUse":
            if not (tool := facts["tool_name"]).startswith(_OURS):
                call = self._calls[facts["tool_use_id"]] = self._call(tool, facts["tool_input"])
                if refusal := await self.allow(CallBegan(facts["tool_use_id"], call), beside=_SUBAGENTS):
                    return {"permissionDecision": "deny", "permissionDecisionReason": refusal.output}
            return {"permissionDecision": "allow"}
        if hook == "PostToolBatch" and is_main:
            await self.await_step()
            return {"additionalContext": news} if (news := self.news()) else None
        return None

    async def listed_cost(self, reply: ModelReply) -> float | None:
        """By the program's own prices, which know a new model before litellm's table does."""
        is_listed, total = False, self._total
        for _ in range(_MOST_POLLS):
            # It may not have read the end of the reply yet.
            is_listed, total = await self._own_count()
            if total != self._total or not reply.counts:
                break
            await asyncio.sleep(_POLL_SECONDS)
        before, self._total = self._total, total
        return total - before if is_listed and reply.counts else None

    async def _own_count(self) -> tuple[bool, float]:
        """Whether it knew each model's price, since it guesses one that it does not know, and its total."""
        with contextlib.suppress(AgentFailed, ConnectionError):
            session = (await self._control("get_usage"))["session"]
            bases = {usage.get("costBasis", "list") for usage in session["model_usage"].values()}
            return "unknown" not in bases, float(session["total_cost_usd"])
        return False, 0.0

    async def _control(self, subtype: str, **fields: object) -> Any:
        request = {"subtype": subtype, **fields}
        return await self.ask(
            lambda name: {"type": "control_request", "request_id": name, "request": request}
        )


def _command_done(done: Done, details: Any) -> Done:
    if _TIMED_OUT.search(done.output) and not done.ok:
        return Done(_EXIT_CODE.sub("", done.output, count=1), ok=False, timed_out=True)
    if code := _EXIT_CODE.match(done.output) if not done.ok else None:
        output = f"{done.output[code.end() :]}\n[exit code {code[1]}]".lstrip("\n")
        return Done(output, ok=False, exit_code=int(code[1]))
    # It calls some codes no failure, such as grep's for no match, and then does not say which it was.
    is_zero = done.ok and not (isinstance(details, dict) and details.get("returnCodeInterpretation"))
    return Done(done.output, ok=done.ok, exit_code=0 if is_zero else None)
