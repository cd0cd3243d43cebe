"""The conversation with one agent's process, and the ways in which that can fail."""

from __future__ import annotations

import asyncio
import contextlib
import json
import logging
from collections.abc import Awaitable, Callable, Sequence
from importlib.metadata import version
from typing import Any, TypeVar, cast

from acp import PROTOCOL_VERSION, RequestError, schema
from acp.client.connection import ClientSideConnection
from pydantic import ValidationError

from pairlab import clock
from pairlab.errors import HarnessError
from pairlab.sandbox.base import Process
from pairlab.text.redaction import Mask

_LONGEST_LINE = 64 * 1024**2

SERVER_NAME = "pairlab"

Value = TypeVar("Value")

_AUTH_REQUIRED = RequestError.auth_required().code
_QUOTED = 300
_LAST_ERRORS = 1000


class AgentFailed(HarnessError):
    """Its message completes a sentence that starts with "the agent"."""


class LinePipe:
    """It has as much of a file's interface as the MCP SDK uses."""

    def __init__(self, process: Process) -> None:
        self._process = process
        self._buffer = bytearray()
        self._writing = asyncio.Lock()

    def __aiter__(self) -> LinePipe:
        return self

    async def __anext__(self) -> str:
        # Endless output is always ready, and must not keep the other seats from running.
        await asyncio.sleep(0)
        searched = 0
        while (end := self._buffer.find(b"\n", searched)) < 0:
            if (searched := len(self._buffer)) > _LONGEST_LINE:
                raise AgentFailed(f"wrote a line of over {_LONGEST_LINE // 1024**2} MB")
            if not (data := await self._process.read()):
                raise StopAsyncIteration
            self._buffer += data
        line = self._buffer[:end].decode(errors="replace")
        del self._buffer[: end + 1]
        return line

    async def write(self, text: str) -> None:
        async with self._writing:
            await self._process.write(text.encode(errors="replace"))

    async def flush(self) -> None:
        """Writes are not buffered."""


# With no handler, what the SDKs log would be printed over the screen, and unmasked.
for _library in ("acp", "mcp"):
    logging.getLogger(_library).addHandler(logging.NullHandler())


class _Transport:
    """Fails on a line that is not JSON. The SDK's transport carries on, which looks like a hang."""

    def __init__(self, process: Process, mask: Mask) -> None:
        self._lines = LinePipe(process)
        self._mask = mask
        self.heard_at = clock.now()
        self.fault: str | None = None

    async def send(self, message: dict[str, Any]) -> None:
        await self._lines.write(json.dumps(message) + "\n")

    async def receive(self) -> dict[str, Any] | None:
        try:
            async for line in self._lines:
                if line.strip():
                    self.heard_at = clock.now()
                    return self._decode(line)
        except AgentFailed as failure:
            self.fault = str(failure)
        return None

    async def close(self) -> None:
        """The process is closed by whoever started it."""

    def _decode(self, line: str) -> dict[str, Any]:
        with contextlib.suppress(ValueError, RecursionError):
            message = json.loads(line, parse_constant=str)
            if isinstance(message, dict) and ("id" in message or "method" in message):
                return message
        raise AgentFailed(f"wrote something other than ACP to stdout: {self._mask.hide(line)[:_QUOTED]!r}")


class AgentConnection:
    def __init__(
        self, process: Process, client: object, mask: Mask, patience: float, is_excused: Callable[[], bool]
    ) -> None:
        """The agent may be silent for `patience` seconds, not counting the time while `is_excused`."""
        self._process = process
        self._mask = mask
        self._patience = patience
        self._is_excused = is_excused
        self._transport = _Transport(process, mask)
        self._agent = ClientSideConnection(cast(Any, client), self._transport)
        self._session = ""

    async def open(self, workspace: str, tools: Sequence[str], *, has_keys: bool) -> str | None:
        """Start a session whose MCP server is the command `tools`. Returns what the agent calls itself."""
        return await self._watch(self._open(workspace, tools, has_keys))

    async def prompt(self, text: str) -> schema.PromptResponse:
        block = schema.TextContentBlock(type="text", text=text.encode(errors="replace").decode())
        return await self._watch(self._agent.prompt(session_id=self._session, prompt=[block]))

    async def close(self) -> None:
        await self._agent.close()

    async def _open(self, workspace: str, tools: Sequence[str], has_keys: bool) -> str | None:
        agent, client = self._agent, schema.Implementation(name="pairlab", version=version("pairlab"))
        hello = await agent.initialize(
            protocol_version=PROTOCOL_VERSION,
            client_capabilities=schema.ClientCapabilities(terminal=True),
            client_info=client,
        )
        if hello.protocol_version != PROTOCOL_VERSION:
            raise AgentFailed(f"speaks version {hello.protocol_version} of ACP, and not {PROTOCOL_VERSION}")
        server = schema.McpServerStdio(name=SERVER_NAME, command=tools[0], args=list(tools[1:]), env=[])
        try:
            session = await agent.new_session(cwd=workspace, mcp_servers=[server])
        except RequestError as error:
            # Some agents read a key from their variables only when told to. Any other login needs a person.
            by_key = [way.id for way in hello.auth_methods or () if "key" in way.id.lower()]
            if error.code != _AUTH_REQUIRED or not (has_keys and by_key):
                raise
            await agent.authenticate(method_id=by_key[0])
            session = await agent.new_session(cwd=workspace, mcp_servers=[server])
        self._session = session.session_id
        return f"{hello.agent_info.name} {hello.agent_info.version}" if hello.agent_info else None

    async def _watch(self, request: Awaitable[Value]) -> Value:
        answer = asyncio.ensure_future(request)
        transport = self._transport
        transport.heard_at = clock.now()
        try:
            while not (await asyncio.wait([answer], timeout=min(1, self._patience / 4)))[0]:
                if self._is_excused():
                    transport.heard_at = clock.now()
                elif clock.now() - transport.heard_at > self._patience:
                    raise AgentFailed(f"was silent for {self._patience:g} seconds (its reply_timeout)")
            return answer.result()
        except (AgentFailed, RequestError, ValidationError, ConnectionError) as error:
            cause = await self._cause(error)
            errors = self._mask.hide(str(self._process.errors)).strip()[-_LAST_ERRORS:]
            last_words = f"Its stderr ended with: {errors}" if errors else "Its stderr is empty."
            raise AgentFailed(f"the agent {cause}. {last_words}") from None
        finally:
            answer.cancel()

    async def _cause(self, error: Exception) -> str:
        match error:
            case RequestError():
                said = f"{error}: {json.dumps(error.data)}" if error.data else str(error)
                said = self._mask.hide(said)[:_QUOTED]
                if error.code == _AUTH_REQUIRED:
                    return f"asks to log in ({said}); give it a key through a named seat's variables"
                return f"answered with an error ({said})"
            case ValidationError():
                problem = error.errors()[0]
                return (
                    f"gave an answer that is not ACP ({'.'.join(map(str, problem['loc']))}: {problem['msg']})"
                )
            case ConnectionError() if not self._transport.fault:
                with contextlib.suppress(TimeoutError):
                    async with clock.timeout(5):
                        return f"exited with code {await self._process.wait()}"
                return "closed its stdout"
        return self._transport.fault or str(error)
