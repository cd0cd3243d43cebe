"""Carries output from the seat's shell to an emulator, and keys back, each in order."""

from __future__ import annotations

import asyncio
import base64
import contextlib
from collections.abc import Callable

from pairlab.session import commands as cmd
from pairlab.text.emulator import Emulator
from pairlab_tui.screens.play.seat_client import FAILURES, SeatClient

_BYTES_AT_ONCE = 512
_BREAK_SECONDS = 0.001
_FRAME_SECONDS = 0.02
_ENDED = b"\r\n\x1b[0;2m[The shell has ended.]\x1b[0m\r\n"


class ShellLink:
    def __init__(self, client: SeatClient, size: tuple[int, int], on_output: Callable[[], None]) -> None:
        self.emulator = Emulator(*size)
        self.has_ended = False
        self._client, self._on_output = client, on_output
        self._is_open = False
        self._outgoing: asyncio.Queue[cmd.Command] = asyncio.Queue()
        client.screen.run_worker(self._send())

    def open(self) -> None:
        """Start the shell, or join the one that the seat has, unless that is done."""
        if not self._is_open:
            self._is_open, self.has_ended = True, False
            columns, rows = self.emulator.size
            self._outgoing.put_nowait(cmd.OpenTerminal(columns=columns, rows=rows))

    def resize(self, size: tuple[int, int]) -> None:
        if size != self.emulator.size:
            self.emulator.resize(*size)
            self._outgoing.put_nowait(cmd.ResizeTerminal(columns=size[0], rows=size[1]))

    def send_input(self) -> None:
        if data := self.emulator.take_input():
            self._outgoing.put_nowait(cmd.WriteTerminal(content=base64.b64encode(data).decode()))

    def type_command(self, command: str) -> None:
        self._outgoing.put_nowait(cmd.TypeCommand(command=command))

    async def _send(self) -> None:
        while True:
            command = await self._outgoing.get()
            try:
                await self._client.connection.send(command)
            except FAILURES as error:
                if isinstance(command, cmd.OpenTerminal):
                    self._is_open = False
                elif isinstance(command, cmd.TypeCommand):
                    self._client.notify(str(error), "error", title="Not run")
            else:
                if isinstance(command, cmd.OpenTerminal):
                    self._client.screen.run_worker(self._receive())

    async def _receive(self) -> None:
        is_replay = True
        with contextlib.suppress(*FAILURES):
            while data := (await self._client.connection.send(cmd.ReadTerminal())).data:
                await self._feed(data, is_replay=is_replay)
                is_replay = False
                await asyncio.sleep(_FRAME_SECONDS)
            self.has_ended = True
            await self._feed(_ENDED, is_replay=True)
        self._is_open = False

    async def _feed(self, data: bytes, *, is_replay: bool) -> None:
        """In small pieces, so that a key never waits for more than one."""
        for start in range(0, len(data), _BYTES_AT_ONCE):
            if start:
                await asyncio.sleep(_BREAK_SECONDS)
            self.emulator.feed(data[start : start + _BYTES_AT_ONCE])
            if is_replay:
                # Whatever asked its terminal a question back then has had its answer.
                self.emulator.take_input()
            self.send_input()
        self._on_output()
