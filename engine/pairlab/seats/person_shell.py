"""A person's lasting shell: its output goes to their screen, and each command to the record.

A command is one action, from prompt to prompt. So pdb's commands, or a nested shell's, are part of the one
that started it, and a background job's output is recorded only as part of a command that runs meanwhile.
Commands that are pasted or typed ahead may have their changes put on an earlier one.
"""

from __future__ import annotations

import asyncio
import base64
import codecs
import re
import shlex
from collections.abc import Callable, Coroutine
from typing import Any

from pairlab import clock
from pairlab.record.settings import Call
from pairlab.record.state import Activity
from pairlab.sandbox.base import OUTPUT_LIMIT, BoundedOutput, Completed, Process, TerminalSize, shorten
from pairlab.sandbox.shell import CommandBegan, MarkedShell, PromptShown
from pairlab.session import commands as cmd
from pairlab.session.connection import Answer, Refused
from pairlab.session.seat_context import SeatContext
from pairlab.session.tool import Done
from pairlab.session.tools.workspace import outcome_of, run_command
from pairlab.text.clean import clean
from pairlab.text.terminal_output import LineOutput, readable, without_escapes
from pairlab.threads import in_thread, to_completion

RECORDED_OUTPUT_LIMIT = 10 * OUTPUT_LIMIT
MOST_BYTES_SHOWN = 128 * 1024
MOST_LINES_SHOWN = 2000
SHORT_COMMAND_SECONDS = 5
"""A command's changes wait this long for its result. Later ones, as in vim, are recorded as they come."""

_COMMANDS_SHOWN_AGAIN = 10
# A program that was killed leaves its screen, colours, character set, scrolling region and key modes behind.
_RESET = b"\x18\x1b[?1047l\x1b[0m\x1b(B\x0f\x1b7\x1b[r\x1b8\x1b[?1l\x1b>\x1b[?25h\x1b[?7h"
_LEFT_OUT = b"\x18\x1b[0m\r\n\x1b[2m[output left out]\x1b[0m\r\n"
_ERASE_THE_LINE = "\x05\x15"
_ONE_PROGRAM = re.compile(r"(?!exec )[^;&|\n]*")

Start = Callable[[Coroutine[Any, Any, Answer]], asyncio.Task[Answer]]


class Backlog:
    """The end of a terminal's output. The shell never waits for a screen: one that lags misses the middle."""

    def __init__(self) -> None:
        self._kept = bytearray()
        self._unread = 0

    def add(self, data: bytes) -> None:
        self._kept += data
        self._unread += len(data)
        del self._kept[:-MOST_BYTES_SHOWN]

    def rewind(self) -> None:
        self._unread = len(self._kept)

    def take(self) -> bytes:
        unread, self._unread = self._unread, 0
        data = bytes(self._kept[-unread:]) if unread else b""
        lines = data.rsplit(b"\n", MOST_LINES_SHOWN)
        if len(lines) <= MOST_LINES_SHOWN and len(data) == unread:
            return data
        return _LEFT_OUT + b"\n".join(lines[1:] or lines)


class RecordedCommand:
    """One `bash` action, from its start to its result."""

    def __init__(self, context: SeatContext, command: str) -> None:
        self.action = context.begin_action(Call(tool="bash", args={"command": command}))
        self.output = BoundedOutput(RECORDED_OUTPUT_LIMIT)
        self._context = context
        self._began = clock.now()
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._lines = LineOutput()

    def add(self, data: bytes) -> None:
        text = self._lines.add(self._decoder.decode(data))
        self.output.add(text)
        self._context.stream.add("output", without_escapes(text))

    async def end_on_a_terminal(self, exit_code: int | None, size: TerminalSize) -> None:
        text = await in_thread(readable, str(self.output), size)
        if exit_code is None:
            await self.end(_cancelled(text))
        else:
            # A few bytes of escapes can fill a screen.
            text = shorten(text, 2 * RECORDED_OUTPUT_LIMIT)
            await self.end(outcome_of(self._context, Completed(exit_code, text, 0)))

    async def end(self, done: Done) -> None:
        await self._context.conclude(self.action, done, clock.now() - self._began)


class PersonShell:
    def __init__(self, context: SeatContext, start: Start) -> None:
        self._context = context
        self._start = start
        self._backlog = Backlog()
        self._news = asyncio.Condition()
        self._size: TerminalSize = (80, 24)
        self._folder = ""
        self._process: Process | None = None
        """Set from the first prompt until the shell ends."""
        self._is_open = False
        self._command: RecordedCommand | None = None
        self._entered_at: float | None = None
        self._shell: asyncio.Task[None] | None = None
        self._shell_job: asyncio.Task[Answer] | None = None
        self._apart: asyncio.Task[Done] | None = None
        self._apart_job: asyncio.Task[Answer] | None = None

    @property
    def has_just_begun_a_command(self) -> bool:
        return self._entered_at is not None and clock.now() - self._entered_at < SHORT_COMMAND_SECONDS

    def interrupt(self) -> None:
        _cancel(self._shell)
        _cancel(self._apart)

    async def obey(self, command: cmd.ShellCommand) -> Answer:
        match command:
            case cmd.OpenTerminal():
                await self._open(command)
            case cmd.ReadTerminal():
                return await self._read()
            case cmd.WriteTerminal():
                await self._write(base64.b64decode(command.content))
            case cmd.TypeCommand():
                await self._type(command.command)
            case cmd.ResizeTerminal():
                await self._resize((command.columns, command.rows))
            case cmd.CloseTerminal():
                _cancel(self._shell)
                await _finished(self._shell_job)
            case cmd.RunCommand():
                self._run_apart(command.command)
            case cmd.CancelCommand():
                _cancel(self._apart)
                if self._command:
                    await self._write(b"\x03")
                await _finished(self._apart_job)
        return Answer()

    async def _open(self, request: cmd.OpenTerminal) -> None:
        if self._is_open:
            self._backlog.rewind()
            await self._resize((request.columns, request.rows))
            return
        earlier = self._earlier_commands()
        if self._shell is None:
            self._backlog.add(b"".join(map(_shown_again, earlier[-_COMMANDS_SHOWN_AGAIN:])))
        self._size, self._is_open = (request.columns, request.rows), True
        self._shell = asyncio.create_task(self._run_shell(request.term, list(map(_line_of, earlier))))
        self._shell_job = self._start(self._see_out(self._shell))

    async def _read(self) -> Answer:
        async with self._news:
            while not (data := self._backlog.take()) and self._is_open:
                await self._news.wait()
        return Answer(content=base64.b64encode(data).decode() if data else None)

    async def _write(self, data: bytes) -> None:
        if process := await self._once_prompted():
            if self._command is None and b"\r" in data:
                self._entered_at = clock.now()
                # A snapshot that is under way would take the command's changes for someone else's.
                async with self._context.snapshot_turn:
                    self._entered_at = clock.now()
            await process.write(data)

    async def _resize(self, size: TerminalSize) -> None:
        self._size = size
        if process := await self._once_prompted():
            await process.resize(size)

    async def _type(self, command: str) -> None:
        if await self._once_prompted() is None:
            raise Refused("the shell has ended")
        self._require_idle()
        root = self._context.sandbox.inner_workspace
        if self._folder != root or not _ONE_PROGRAM.fullmatch(command):
            command = f"(cd {shlex.quote(root)} && {command.strip()})"
        await self._write(f"{_ERASE_THE_LINE}{command}\r".encode(errors="replace"))

    def _run_apart(self, line: str) -> None:
        async def record(running: asyncio.Task[Done]) -> Answer:
            await asyncio.wait([running])
            await command.end(_cancelled(str(command.output)) if running.cancelled() else running.result())
            return Answer()

        self._require_idle()
        command = RecordedCommand(self._context, line)
        self._apart = asyncio.create_task(
            run_command(self._context, line, limit=RECORDED_OUTPUT_LIMIT, on_output=command.output.add)
        )
        self._apart_job = self._start(record(self._apart))

    def _require_idle(self) -> None:
        if self._command or (self._apart_job and not self._apart_job.done()):
            raise Refused("a command is still running; cancel it first")

    async def _once_prompted(self) -> Process | None:
        """Keys that came sooner would be echoed twice."""
        async with self._news:
            await self._news.wait_for(lambda: self._process or not self._is_open)
        return self._process

    async def _run_shell(self, term: str, history: list[str]) -> None:
        shell = await MarkedShell.start(self._context.sandbox, self._size, term, history)
        try:
            async for piece in shell.output():
                await self._take_in(piece, shell.process)
                await self._announce()
                # Endless output is always ready, and must not keep the other seats from running.
                await asyncio.sleep(0)
            await self._end_command(await shell.process.wait())
        finally:
            self._process = None
            await to_completion(shell.process.close())

    async def _take_in(self, piece: bytes | CommandBegan | PromptShown, process: Process) -> None:
        match piece:
            case bytes():
                self._backlog.add(piece)
                if self._command:
                    self._command.add(piece)
            case CommandBegan():
                await self._end_command(piece.last_exit_code)
                self._command = RecordedCommand(self._context, piece.command)
                self._entered_at = clock.now()
            case PromptShown():
                self._folder = piece.folder
                # The prompt shows only after this, so that the next command's changes are its own.
                entered_at = self._entered_at
                await self._end_command(piece.last_exit_code)
                self._process = process
                # The next command may have been entered while this one was being recorded.
                if self._entered_at == entered_at:
                    self._entered_at = None
                self._backlog.add(_RESET)

    async def _end_command(self, exit_code: int | None) -> None:
        command, self._command = self._command, None
        if command:
            await to_completion(command.end_on_a_terminal(exit_code, self._size))

    async def _see_out(self, shell: asyncio.Task[None]) -> Answer:
        try:
            await asyncio.wait([shell])
            await self._end_command(None)
            if not shell.cancelled():
                shell.result()
            return Answer()
        finally:
            self._is_open = False
            await self._announce()

    async def _announce(self) -> None:
        async with self._news:
            self._news.notify_all()

    def _earlier_commands(self) -> list[Activity]:
        activities = self._context.journal.state.activities_of(self._context.name)
        return [activity for activity in activities if activity.event.tool == "bash"]


def _line_of(activity: Activity) -> str:
    return str(activity.event.args.get("command", ""))


def _shown_again(activity: Activity) -> bytes:
    output = shorten(activity.result.output if activity.result else "", OUTPUT_LIMIT)
    text = f"\x1b[2m$\x1b[0m {clean(_line_of(activity))}\n{clean(output)}\n"
    return text.replace("\n", "\r\n").encode()


def _cancelled(output: str) -> Done:
    return Done(f"{output.rstrip()}\n[cancelled]".lstrip(), ok=False)


def _cancel(task: asyncio.Task[Any] | None) -> None:
    if task and not task.cancelling():
        task.cancel()


async def _finished(job: asyncio.Task[Answer] | None) -> None:
    if job:
        await asyncio.wait([job])
