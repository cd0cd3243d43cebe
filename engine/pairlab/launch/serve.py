"""Runs a session's engine in a process of its own, and connects to a session in another process."""

from __future__ import annotations

import asyncio
import contextlib
import os
import re
import signal
import socket
import struct
import subprocess
import sys
import tempfile
import threading
from collections.abc import AsyncIterator
from pathlib import Path

from pairlab.catalog.listing import read_state
from pairlab.config import cache_folder, data_folder
from pairlab.errors import HarnessError, InputError, PairlabError
from pairlab.launch.host import host
from pairlab.launch.resume import check_resumable
from pairlab.launch.tokens import issue_token, redeem
from pairlab.record.log import is_running, is_session
from pairlab.record.updates import Update
from pairlab.record.view import Viewer
from pairlab.sandbox.base import WORKSPACE
from pairlab.scratch import private_folder
from pairlab.session.connection import Answer, Connection, Refused, Request
from pairlab.session.join_server import JoinServer
from pairlab.session.local import LocalConnection, SavedSession
from pairlab.session.sockets import SocketConnection, serving, socket_path
from pairlab.threads import in_thread

_ATTEMPTS = 50

PATIENCE = 30 * 60
"""The engine ends after waiting this many seconds for people. Joining starts it again."""
WRONG_TOKEN = "that token opens nothing here; ask whoever runs the session for a new one"
_TIME_TO_START = 120
_TIME_TO_END = 60


async def attach(folder: Path, viewer: Viewer = None) -> Connection:
    # A runner takes its lock a moment before it listens.
    for _ in range(_ATTEMPTS):
        if not is_running(folder):
            return LocalConnection(await in_thread(SavedSession, folder), viewer)
        try:
            return Attached(await SocketConnection.open(socket_path(folder), viewer), folder)
        except OSError:
            await asyncio.sleep(0.1)
    raise InputError(f"{folder} is running as another user or on another machine; read it with: pairlab show")


class Attached(Connection):
    """Files come from the folder once the runner has gone, so that a screen can stay open."""

    def __init__(self, live: SocketConnection, folder: Path) -> None:
        self.viewer = live.viewer
        self._live = live
        self._folder = folder
        self._saved: Connection | None = None

    def updates(self) -> AsyncIterator[Update]:
        return self._live.updates()

    async def exchange(self, request: Request) -> Answer:
        answer = await self._live.exchange(request)
        if answer.error is None or self._live.is_open:
            return answer
        self._saved = self._saved or LocalConnection(await in_thread(SavedSession, self._folder), self.viewer)
        return await self._saved.exchange(request)

    async def as_seat(self, seat: str) -> Connection:
        return await (super().as_seat(seat) if self.viewer else attach(self._folder, seat))

    async def close(self) -> None:
        await self._live.close()


def join_socket_path(folder: Path) -> Path:
    """Unlike the observer's socket, this one answers only to a token."""
    return socket_path(folder).with_suffix(".door")


def issue_seat_tokens(folder: Path) -> dict[str, str]:
    """One for each person who still has work, by seat."""
    seats = read_state(folder).possible_seats.values()
    people = (seat for seat in seats if seat.is_a_persons and seat.end in (None, "failed"))
    return {seat.name: issue_token("seat", folder, seat.name) for seat in people}


async def start_engine(folder: Path) -> None:
    """Return once the session can be joined, or has ended. An engine that is already there is kept."""
    if await _is_open(folder):
        return
    command = [sys.executable, "-P", "-m", __spec__.name, str(folder.resolve())]
    with tempfile.TemporaryFile(dir=private_folder()) as complaints:
        engine = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=complaints,
            start_new_session=True,
        )
        threading.Thread(target=engine.wait, daemon=True).start()
        deadline = asyncio.get_running_loop().time() + _TIME_TO_START
        while not await _is_open(folder) and engine.returncode != 0:
            if engine.returncode is not None:
                # Someone else's join may have started an engine first, which is about to listen.
                deadline = min(deadline, asyncio.get_running_loop().time() + 5 * is_running(folder))
            if asyncio.get_running_loop().time() >= deadline:
                complaints.seek(0)
                last_line = complaints.read().decode(errors="replace").strip().rpartition("\n")[2]
                raise HarnessError(f"the session's engine did not start: {last_line or 'it said nothing'}")
            await asyncio.sleep(0.05)


async def end_engine(folder: Path) -> None:
    """Interrupt whatever runs the session, and return once it has let go. The session can be resumed."""
    deadline, was_told = asyncio.get_running_loop().time() + _TIME_TO_END, False
    while is_session(folder) and is_running(folder):
        if asyncio.get_running_loop().time() > deadline:
            raise HarnessError(f"the engine of {folder} does not end; end its process, and try again")
        with contextlib.suppress(OSError):
            if not was_told:
                os.kill(_listener(socket_path(folder)), signal.SIGTERM)
                was_told = True
        await asyncio.sleep(0.05)


def _listener(path: Path) -> int:
    """The system says which process it is, so an id that has been reused is never signalled."""
    level, option = (socket.SOL_SOCKET, socket.SO_PEERCRED) if sys.platform == "linux" else (0, 2)
    with socket.socket(socket.AF_UNIX) as probe:
        probe.settimeout(1)
        probe.connect(os.fspath(path))
        process = int(struct.unpack_from("i", probe.getsockopt(level, option, 12))[0])
    if process in (0, os.getpid()):
        # 0 is a process that cannot be seen from here, and to signal it would be to signal our own group.
        raise ProcessLookupError
    return process


async def join_seat(token: str, *, remote: bool = False) -> Connection:
    """The seat's own view of its session, whose engine is started again if it has gone."""
    ticket = redeem(token)
    if ticket is None or ticket.kind != "seat":
        raise InputError(WRONG_TOKEN)
    if not is_running(ticket.folder):
        verdict = read_state(ticket.folder).verdict
        if verdict and verdict.outcome != "error":
            raise InputError("that session has ended; ask whoever runs it for the result")
        await check_resumable(ticket.folder)
    await start_engine(ticket.folder)
    try:
        live = await SocketConnection.open(join_socket_path(ticket.folder), token=token, remote=remote)
    except OSError:
        raise InputError("that session has just ended; ask whoever runs it for the result") from None
    except Refused as refusal:
        raise InputError(str(refusal)) from None
    return _Joined(live, ticket.folder, remote=remote)


class _Joined(Attached):
    def __init__(self, live: SocketConnection, folder: Path, *, remote: bool) -> None:
        super().__init__(live, folder)
        self._is_remote = remote

    async def exchange(self, request: Request) -> Answer:
        try:
            answer = await super().exchange(request)
        except (InputError, OSError):
            # A partner's withdrawal from a study deletes the session under an open screen.
            return Answer(error="this session is no longer here")
        if answer.error and self._is_remote:
            return answer.model_copy(update={"error": without_paths(answer.error)})
        return answer


def without_paths(text: str) -> str:
    """For someone on another machine. Paths inside the sandbox stay."""
    for folder in (data_folder(), cache_folder(), Path.home()):
        # These may hold spaces, at which the pattern would stop.
        text = text.replace(f"{folder}/", "/")
    return re.sub(rf"(?<![\w.~/-])(?!{WORKSPACE})/[^\s'\"]*[^\s'\":;,.)]", "[a file]", text)


async def serve(folder: Path) -> None:
    def seat_for(token: str) -> str | None:
        ticket = redeem(token)
        return (
            ticket.holder if ticket and (ticket.kind, ticket.folder) == ("seat", folder.resolve()) else None
        )

    async with contextlib.AsyncExitStack() as doors, host(folder) as hosted:
        door = JoinServer(hosted.runner, seat_for)
        # It closes after the runner, so that guests hear the last events.
        await doors.enter_async_context(serving(door.admit, join_socket_path(folder)))
        attendance = asyncio.create_task(door.watch_presence(PATIENCE))
        try:
            await asyncio.wait([hosted.task, attendance], return_when=asyncio.FIRST_COMPLETED)
        finally:
            attendance.cancel()


async def _is_open(folder: Path) -> bool:
    try:
        _, writer = await asyncio.open_unix_connection(join_socket_path(folder))
    except OSError:
        return False
    writer.close()
    return True


async def _main(folder: Path) -> None:
    work = asyncio.create_task(serve(folder))
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, lambda: work.cancelling() or work.cancel())
    with contextlib.suppress(asyncio.CancelledError):
        await work


if __name__ == "__main__":
    try:
        asyncio.run(_main(Path(sys.argv[1])))
    except PairlabError as error:
        sys.exit(str(error))
