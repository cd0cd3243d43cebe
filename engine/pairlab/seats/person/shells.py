"""A person's commands: one at a time as an agent's would run, or in a full shell on a terminal."""

from __future__ import annotations

import asyncio
import base64
from collections.abc import Callable, Coroutine
from typing import Any

from pairlab import clock
from pairlab.record.settings import Call
from pairlab.sandbox.base import OUTPUT_LIMIT, Process
from pairlab.sandbox.output import BoundedOutput
from pairlab.session import commands as cmd
from pairlab.session.connection import Answer, Refused
from pairlab.session.desk import Desk
from pairlab.session.tools.base import Done
from pairlab.session.tools.workspace import run_command

PANE_OUTPUT_LIMIT = 10 * OUTPUT_LIMIT

_SHELL = "if command -v bash >/dev/null; then exec bash --norc -i; else exec sh -i; fi"
_PROMPT = r"(sandbox; exit returns) \W \$ "
_CHUNKS_BUFFERED = 16


class Shells:
    def __init__(
        self, desk: Desk, start: Callable[[Coroutine[Any, Any, Answer]], asyncio.Task[Answer]]
    ) -> None:
        self._desk = desk
        self._start = start
        self._job: asyncio.Task[Answer] | None = None
        self._running: asyncio.Task[Done] | None = None
        self._terminal: asyncio.Future[Process] | None = None
        self._screen: asyncio.Queue[bytes] = asyncio.Queue()

    def interrupt(self) -> None:
        if self._running and not self._running.cancelling():
            self._running.cancel()

    async def obey(self, command: cmd.TerminalCommand | cmd.RunCommand | cmd.CancelCommand) -> Answer:
        match command:
            case cmd.RunCommand():
                self._require_idle()
                self._begin(
                    Call(tool="bash", args={"command": command.command}), self._in_the_pane, command.command
                )
            case cmd.OpenTerminal():
                self._require_idle()
                self._screen = asyncio.Queue(_CHUNKS_BUFFERED)
                self._terminal = asyncio.get_running_loop().create_future()
                self._begin(Call(tool="terminal"), self._on_a_terminal, command)
            case cmd.CancelCommand() | cmd.CloseTerminal():
                self.interrupt()
                if self._job:
                    await asyncio.wait([self._job])
            case cmd.ReadTerminal():
                data = await self._until_it_ends(asyncio.ensure_future(self._screen.get()))
                return Answer(content=base64.b64encode(data).decode() if data else None)
            case cmd.WriteTerminal():
                if process := await self._process():
                    await process.write(base64.b64decode(command.content))
            case cmd.ResizeTerminal():
                if process := await self._process():
                    await process.resize((command.columns, command.rows))
        return Answer()

    def _require_idle(self) -> None:
        if self._job and not self._job.done():
            raise Refused("a command is still running; cancel it first")

    def _begin(
        self, call: Call, run: Callable[[Any, BoundedOutput], Coroutine[Any, Any, Done]], what: object
    ) -> None:
        action, output = self._desk.begin_action(call), BoundedOutput(PANE_OUTPUT_LIMIT)
        self._running = asyncio.create_task(run(what, output))
        self._job = self._start(self._record(action, self._running, output))

    async def _record(self, action: int, running: asyncio.Task[Done], output: BoundedOutput) -> Answer:
        began = clock.now()
        await asyncio.wait([running])
        done = (
            Done(f"{str(output).rstrip()}\n[cancelled]".lstrip(), ok=False)
            if running.cancelled()
            else running.result()
        )
        await self._desk.conclude(action, done, clock.now() - began)
        return Answer()

    async def _in_the_pane(self, command: str, output: BoundedOutput) -> Done:
        return await run_command(self._desk, command, limit=PANE_OUTPUT_LIMIT, on_output=output.add)

    async def _on_a_terminal(self, request: cmd.OpenTerminal, output: BoundedOutput) -> Done:
        assert self._terminal
        variables = {"TERM": request.term, "PS1": _PROMPT}
        size = (request.columns, request.rows)
        process = await self._desk.sandbox.spawn(
            ["/bin/sh", "-c", request.command or _SHELL], terminal=size, variables=variables
        )
        self._terminal.set_result(process)
        try:
            while data := await process.read():
                output.add(data.decode(errors="replace"))
                await self._screen.put(data)
            return Done(str(output), exit_code=await process.wait())
        finally:
            self._terminal = None
            await process.close()

    async def _process(self) -> Process | None:
        return await self._until_it_ends(asyncio.shield(self._terminal)) if self._terminal else None

    async def _until_it_ends(self, wanted: asyncio.Future[Any]) -> Any:
        """What is wanted, or None if the shell ends without it."""
        try:
            if self._job:
                await asyncio.wait([wanted, self._job], return_when=asyncio.FIRST_COMPLETED)
            await asyncio.sleep(0)
            return wanted.result() if wanted.done() else None
        finally:
            wanted.cancel()
