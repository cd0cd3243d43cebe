"""One exec in a container, read without blocking and ended together with its children."""

from __future__ import annotations

import asyncio
import contextlib
import struct
from collections.abc import Awaitable, Callable, Mapping, Sequence

from pairlab import clock
from pairlab.errors import HarnessError
from pairlab.sandbox.base import OUTPUT_LIMIT, WORKSPACE, Process, TerminalSize
from pairlab.sandbox.docker_engine import Stream, ask_engine, take_socket
from pairlab.sandbox.output import BoundedOutput

# Each exec is a session of its own. This ends a session's processes and every orphan, using only
# the shell's built-ins, so that it works when no more processes can be made.
_SWEEP = """
sweep() {
  session=$1; found=yes
  while [ -n "$found" ]; do
    found=
    for stat in /proc/[0-9]*/stat; do
      read -r line <"$stat" || continue
      pid=${line%% *}; set -- ${line##*) }
      if [ "$pid" = $$ ] || [ "$1" = Z ] || [ "$4" = 1 ]; then continue; fi
      if [ "$4" = "$session" ] || [ "$2" = 1 ]; then kill -9 "$pid" && found=yes; fi
    done
  done
} 2>/dev/null
"""
# It waits for a line first, since the SDK loses output that comes with the response's headers.
_WRAPPER = f"""{_SWEEP}
read -r _ || exit; echo $$; trap : INT QUIT
PATH="$PAIRLAB_ENV/bin:$PATH"; "$@"; status=$?
sweep $$; exit $status"""
_KILLER = f'{_SWEEP} kill -9 "-$1" 2>/dev/null; sweep "$1"'
_STDERR = 2
_GRACE = 10
_SIGN_OF_LIFE = "alive"


class DockerProcess(Process):
    def __init__(self, container: str, restart: Callable[[], Awaitable[None]]) -> None:
        self.errors = BoundedOutput(OUTPUT_LIMIT)
        self._container = container
        self._restart = restart
        self._stream: Stream | None = None
        self._session = ""
        self._pending = b""
        self._exit_code: int | None = None

    async def start(
        self, argv: Sequence[str], variables: Mapping[str, str], terminal: TerminalSize | None
    ) -> None:
        self._on_terminal = terminal is not None
        created = await ask_engine(
            lambda api: api.exec_create(
                self._container,
                ["/bin/sh", "-c", _WRAPPER, "sh", *argv],
                stdin=True,
                tty=self._on_terminal,
                environment=dict(variables),
                workdir=WORKSPACE,
            )
        )
        self._id = created["Id"]
        own = await ask_engine(
            lambda api: take_socket(api.exec_start(self._id, socket=True, tty=self._on_terminal))
        )
        self._stream = await asyncio.open_unix_connection(sock=own)
        if terminal:
            await self.resize(terminal)
        await self.write(b"\n")
        greeting = b""
        while b"\n" not in greeting.lstrip() and (data := await self.read()):
            greeting += data
        first, _, self._pending = greeting.lstrip().partition(b"\n")
        if not first.strip().isdigit():
            raise HarnessError(
                f"Docker could not start a command: {greeting.decode(errors='replace').strip()}"
            )
        self._session = first.strip().decode()

    async def read(self) -> bytes:
        if self._pending or self._stream is None:
            data, self._pending = self._pending, b""
            return data
        reader = self._stream[0]
        with contextlib.suppress(asyncio.IncompleteReadError, ConnectionError):
            if self._on_terminal:
                return await reader.read(65536)
            while True:
                channel, length = struct.unpack(">BxxxL", await reader.readexactly(8))
                data = await reader.readexactly(length)
                if channel == _STDERR:
                    self.errors.add(data.decode(errors="replace"))
                elif data:
                    return data
        return b""

    async def write(self, data: bytes) -> None:
        if self._stream:
            with contextlib.suppress(ConnectionError):
                self._stream[1].write(data)
                await self._stream[1].drain()

    async def resize(self, size: TerminalSize) -> None:
        with contextlib.suppress(HarnessError):
            await ask_engine(lambda api: api.exec_resize(self._id, width=size[0], height=size[1]))

    async def wait(self) -> int:
        pause = 0.002
        while self._exit_code is None:
            found = await ask_engine(lambda api: api.exec_inspect(self._id))
            if found["Running"] or found["ExitCode"] is None:
                await asyncio.sleep(pause)
                pause = min(pause * 2, 0.25)
                continue
            if found["ExitCode"] == 137:
                await self._require_container()
            self._exit_code = int(found["ExitCode"])
        return self._exit_code

    async def close(self) -> None:
        if self._stream is None:
            return
        self._stream[1].close()
        self._stream = None
        # A command that killed its own wrapper was never swept.
        if not self._session or self._exit_code not in (None, 137, 143):
            return
        try:
            async with clock.timeout(_GRACE):
                await self._kill()
        except (HarnessError, TimeoutError):
            with contextlib.suppress(HarnessError):
                await self._restart()

    async def _kill(self) -> None:
        command = ["/bin/sh", "-c", _KILLER, "sh", self._session]
        killer = await ask_engine(lambda api: api.exec_create(self._container, command)["Id"])
        await ask_engine(lambda api: api.exec_start(killer, detach=True))
        while (found := await ask_engine(lambda api: api.exec_inspect(killer)))["ExitCode"] is None or found[
            "Running"
        ]:
            await asyncio.sleep(0.01)
        if found["ExitCode"]:
            raise HarnessError("the command could not be ended")

    async def _require_container(self) -> None:
        """A command dies in the same way whether it ran out of memory or its container was taken away."""
        command = ["/bin/sh", "-c", f"echo {_SIGN_OF_LIFE}"]
        probe = await ask_engine(lambda api: api.exec_create(self._container, command)["Id"])
        if await ask_engine(lambda api: api.exec_start(probe)) == f"{_SIGN_OF_LIFE}\n".encode():
            return
        # It is dying or out of processes, and the engine calls a dying container running for a while.
        deadline = clock.now() + _GRACE
        while (await ask_engine(lambda api: api.inspect_container(self._container)))["State"]["Running"]:
            if clock.now() > deadline:
                return
            await asyncio.sleep(0.1)
        raise HarnessError("the seat's container stopped while a command was running")
