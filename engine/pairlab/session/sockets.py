"""A Connection over a Unix socket: one JSON object a line, each way."""

from __future__ import annotations

import asyncio
import contextlib
import hashlib
import itertools
import json
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from pairlab import clock
from pairlab.record import events as ev
from pairlab.record.updates import Update, read_update
from pairlab.record.view import Viewer
from pairlab.scratch import private_folder
from pairlab.session.connection import Answer, Connection, Refused, Request
from pairlab.session.local import LocalConnection, SessionSource

_LONGEST_LINE = 256 * 1024 * 1024
_TIME_TO_DRAIN = 3
_TIME_TO_GREET = 60
_BEAT_EVERY = 2

Admit = Callable[[Mapping[str, Any]], Awaitable[LocalConnection | None]]
"""Takes a client's first line and returns its connection. None drops it silently, and Refused says why."""


def socket_path(folder: Path) -> Path:
    """Only this user can reach it, and no sandbox is shown it."""
    return private_folder() / f"{hashlib.sha256(os.fsencode(folder.resolve())).hexdigest()[:24]}.sock"


@contextlib.asynccontextmanager
async def serving(admit: Admit, path: Path) -> AsyncIterator[None]:
    clients: set[asyncio.Task[None]] = set()

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        client = asyncio.create_task(_serve(admit, reader, writer))
        clients.add(client)
        client.add_done_callback(clients.discard)

    path.unlink(missing_ok=True)
    server = await asyncio.start_unix_server(accept, path, limit=_LONGEST_LINE)
    try:
        yield
    finally:
        server.close()
        path.unlink(missing_ok=True)
        if clients:
            await asyncio.wait(clients, timeout=_TIME_TO_DRAIN)
        for client in clients:
            client.cancel()


def admit_any_viewer(source: SessionSource) -> Admit:
    """For the socket of the user who runs the session, who could as well read its log."""

    async def admit(hello: Mapping[str, Any]) -> LocalConnection:
        return LocalConnection(source, hello["viewer"])

    return admit


async def _serve(admit: Admit, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    connection = None
    try:
        async with clock.timeout(_TIME_TO_GREET):
            hello = dict(json.loads(await reader.readline()))
        try:
            connection = await admit(hello)
        except Refused as refusal:
            await _write(writer, json.dumps({"refused": str(refusal)}))
        if connection:
            await _write(writer, json.dumps({"viewer": connection.viewer}))
            await _converse(connection, reader, writer)
    except* (OSError, ValueError, KeyError, TypeError, RecursionError):
        # A client that leaves, or that does not speak this protocol, is no concern of the session's.
        writer.transport.abort()
    finally:
        writer.close()
        if connection:
            await connection.close()


async def _converse(
    connection: LocalConnection, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    async def answer(number: int, request: Request) -> None:
        await _write(writer, f'{{"id":{number},"answer":{ev.to_json(await connection.exchange(request))}}}')

    async def listen() -> None:
        requests: TypeAdapter[Request] = TypeAdapter(Request)
        while line := await reader.readline():
            connection.note_activity()
            if fields := json.loads(line):
                tasks.create_task(answer(int(fields["id"]), requests.validate_python(fields["request"])))
        raise ConnectionResetError

    async def dismiss() -> None:
        await connection.dismissed.wait()
        raise ConnectionAbortedError

    async with asyncio.TaskGroup() as tasks:
        duties = [tasks.create_task(listen()), tasks.create_task(dismiss())]
        async for update in connection.updates():
            await _write(writer, f'{{"update":{ev.to_json(update)}}}')
        for duty in duties:
            duty.cancel()


async def _write(writer: asyncio.StreamWriter, line: str) -> None:
    writer.write(f"{line}\n".encode())
    await writer.drain()


class SocketConnection(Connection):
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, viewer: Viewer) -> None:
        self.viewer = viewer
        self._writer = writer
        self._numbers = itertools.count(1)
        self._updates: asyncio.Queue[Update | None] = asyncio.Queue()
        self._waiting: dict[int, asyncio.Future[Answer]] = {}
        self._receiver = asyncio.create_task(self._receive(reader))

    @classmethod
    async def open(
        cls, path: Path, viewer: Viewer = None, *, token: str | None = None, remote: bool = False
    ) -> SocketConnection:
        """Where a token is needed, it decides the viewer."""
        reader, writer = await asyncio.open_unix_connection(path, limit=_LONGEST_LINE)
        with contextlib.ExitStack() as failure:
            failure.callback(writer.close)
            await _write(writer, json.dumps({"viewer": viewer, "token": token, "remote": remote}))
            greeting = json.loads(await reader.readline() or "{}")
            if "refused" in greeting:
                raise Refused(greeting["refused"])
            if "viewer" not in greeting:
                raise ConnectionRefusedError
            failure.pop_all()
        return cls(reader, writer, greeting["viewer"])

    @property
    def is_open(self) -> bool:
        return not self._receiver.done()

    async def updates(self) -> AsyncIterator[Update]:
        while (update := await self._updates.get()) is not None:
            yield update

    async def exchange(self, request: Request) -> Answer:
        number = next(self._numbers)
        answer = self._waiting[number] = asyncio.get_running_loop().create_future()
        try:
            with contextlib.suppress(OSError):
                if self.is_open:
                    await _write(self._writer, f'{{"id":{number},"request":{ev.to_json(request)}}}')
            await asyncio.wait([answer, self._receiver], return_when=asyncio.FIRST_COMPLETED)
        finally:
            del self._waiting[number]
        return answer.result() if answer.done() else Answer(error="the session's runner has gone")

    async def close(self) -> None:
        self._writer.close()
        self._receiver.cancel()
        await asyncio.wait([self._receiver])

    async def _beat(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                await asyncio.sleep(_BEAT_EVERY)
                await _write(self._writer, "{}")

    async def _receive(self, reader: asyncio.StreamReader) -> None:
        heart = asyncio.create_task(self._beat())
        try:
            with contextlib.suppress(OSError):
                while (line := await reader.readline()).endswith(b"\n"):
                    fields = json.loads(line)
                    if "update" in fields:
                        if update := read_update(fields["update"]):
                            self._updates.put_nowait(update)
                    elif answer := self._waiting.get(fields["id"]):
                        answer.set_result(Answer.model_validate(fields["answer"]))
        finally:
            heart.cancel()
            self._updates.put_nowait(None)
