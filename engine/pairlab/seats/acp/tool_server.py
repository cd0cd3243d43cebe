"""Serves pairlab's tools over MCP, inside a sandbox that has no network and only a POSIX shell.

The agent runs a script that joins its stdin and stdout to a pair of named pipes, and rings a bell, which is a
third. pairlab answers by starting a relay in the sandbox. So the host never opens a path that the agent
could have replaced, and no pipe has to cross into a virtual machine.
"""

from __future__ import annotations

import asyncio
import contextlib
import secrets
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, cast

from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from pairlab.errors import HarnessError
from pairlab.record.settings import Call
from pairlab.sandbox.base import Process, Sandbox
from pairlab.seats.acp.connection import LinePipe
from pairlab.session.seat_context import SeatTool
from pairlab.session.tool import Done
from pairlab.threads import to_completion

_CONNECT = """cd "${0%/*}" || exit
n=$$; while [ -e "$n" ]; do n=$((n + 1)); done
mkdir "$n" && mkfifo "$n/up" "$n/down" && echo "$n" >bell || exit
cat "$n/down" &
exec cat >"$n/up"
"""
_BELL = """folder=${TMPDIR:-/tmp}/pairlab-$1
mkdir "$folder" && cd "$folder" && mkfifo bell && printf %s "$2" >connect && exec 3<>bell || exit
echo "$folder"; exec cat <&3"""
_RELAY = 'exec 3<&0; cat <&3 >"$1/down" & exec cat "$1/up"'
_MOST_CONNECTIONS = 32


class ToolServer:
    def __init__(self, tools: Mapping[str, SeatTool], use: Callable[[Call], Awaitable[Done]]) -> None:
        self._tools = tools
        self._use = use
        self._server = Server("pairlab", on_list_tools=self._list, on_call_tool=self._call)
        self._connections: set[asyncio.Task[None]] = set()

    async def open(self, sandbox: Sandbox, held: contextlib.AsyncExitStack) -> list[str]:
        """Returns the command with which an agent connects."""
        bell = await _spawn(sandbox, held, _BELL, secrets.token_hex(4), _CONNECT)
        rings = LinePipe(bell)
        if not (folder := await anext(rings, None)):
            raise HarnessError(f"the agent's tools could not be set up in its sandbox: {bell.errors}".strip())
        answering = asyncio.create_task(self._answer(rings, sandbox, folder))
        held.push_async_callback(self._close, answering)
        return ["/bin/sh", f"{folder}/connect"]

    async def _close(self, answering: asyncio.Task[None]) -> None:
        tasks = [answering, *self._connections]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _answer(self, rings: LinePipe, sandbox: Sandbox, folder: str) -> None:
        async for name in rings:
            if name.isdigit() and len(self._connections) < _MOST_CONNECTIONS:
                connection = asyncio.create_task(self._serve(sandbox, f"{folder}/{name}"))
                self._connections.add(connection)
                connection.add_done_callback(self._connections.discard)

    async def _serve(self, sandbox: Sandbox, pipes: str) -> None:
        # A broken connection is the agent's to report, or to make again.
        with contextlib.suppress(Exception):
            async with contextlib.AsyncExitStack() as held:
                file = cast(Any, LinePipe(await _spawn(sandbox, held, _RELAY, pipes)))
                async with stdio_server(file, file) as (reader, writer):
                    await self._server.run(reader, writer, self._server.create_initialization_options())

    async def _list(self, _: object, __: object) -> types.ListToolsResult:
        shapes = [cast(dict[str, Any], tool.schema()["function"]) for tool in self._tools.values()]
        return types.ListToolsResult(
            tools=[
                types.Tool(
                    name=shape["name"], description=shape["description"], input_schema=shape["parameters"]
                )
                for shape in shapes
            ]
        )

    async def _call(self, _: object, asked: types.CallToolRequestParams) -> types.CallToolResult:
        done = await self._use(Call(tool=asked.name, args=asked.arguments or {}))
        text = done.output.encode(errors="replace").decode()
        return types.CallToolResult(content=[types.TextContent(text=text)], is_error=not done.ok)


async def _spawn(sandbox: Sandbox, held: contextlib.AsyncExitStack, script: str, *arguments: str) -> Process:
    process = await sandbox.spawn(["/bin/sh", "-c", script, "sh", *arguments])
    held.push_async_callback(lambda: to_completion(process.close()))
    return process
