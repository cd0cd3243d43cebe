"""A process group on the host, with pipes or a terminal, that ends as a whole."""

from __future__ import annotations

import asyncio
import contextlib
import fcntl
import os
import signal
import struct
import subprocess
import termios
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from pairlab.errors import HarnessError
from pairlab.sandbox.base import OUTPUT_LIMIT, BoundedOutput, Process, TerminalSize

# A session's leader makes a terminal its controlling one by opening it.
_ON_TERMINAL = 'exec "$@" <>"$0" >&0 2>&0'


def _stop_ignoring_interrupts() -> None:
    """A background job ignores Ctrl+C, and so would a shell that it starts. A handler is not inherited."""
    for number in (signal.SIGINT, signal.SIGQUIT):
        if (
            signal.getsignal(number) == signal.SIG_IGN
            and threading.current_thread() is threading.main_thread()
        ):
            signal.signal(number, lambda *_: None)


class HostProcess(Process):
    """Its pipes are its own and not asyncio's, whose `wait` lasts as long as any child holds one open."""

    def __init__(self, after: Callable[[], None] | None = None) -> None:
        self.errors = BoundedOutput(OUTPUT_LIMIT)
        self._after = after
        self._descriptors: list[int] = []
        self._ended: asyncio.Task[int] | None = None

    async def start(
        self,
        argv: Sequence[str],
        *,
        variables: Mapping[str, str],
        cwd: Path,
        terminal: TerminalSize | None,
        inherit: Sequence[int] = (),
    ) -> None:
        if terminal:
            _stop_ignoring_interrupts()
            self._output, far_end = os.openpty()
            self._input = os.dup(self._output)
            self._errors = None
            theirs = [far_end] * 3
            argv = ["/bin/sh", "-c", _ON_TERMINAL, os.ttyname(far_end), *argv]
            await self.resize(terminal)
        else:
            (stdin, self._input), (self._output, stdout), (self._errors, stderr) = (
                os.pipe(),
                os.pipe(),
                os.pipe(),
            )
            theirs = [stdin, stdout, stderr]
        self._descriptors = [end for end in (self._input, self._output, self._errors) if end is not None]
        for descriptor in self._descriptors:
            os.set_blocking(descriptor, False)
        try:
            self._child = subprocess.Popen(
                argv,
                stdin=theirs[0],
                stdout=theirs[1],
                stderr=theirs[2],
                env=variables,
                cwd=cwd,
                pass_fds=inherit,
                start_new_session=True,
            )
        except OSError as error:
            await self.close()
            raise HarnessError(f"{argv[0]} could not be started: {error.strerror}") from None
        finally:
            for descriptor in set(theirs):
                os.close(descriptor)
        if self._errors is not None:
            asyncio.get_running_loop().add_reader(self._errors, self._collect_errors)
        self._ended = asyncio.create_task(self._reap())

    async def read(self) -> bytes:
        while self._descriptors:
            try:
                return os.read(self._output, 65536)
            except BlockingIOError:
                if self._ended is None or self._ended.done():
                    break
                await self._until_ready(self._output, writing=False)
            except OSError:
                # A terminal reports its end as an error.
                break
        return b""

    async def write(self, data: bytes) -> None:
        while data and self._ended and not self._ended.done():
            try:
                data = data[os.write(self._input, data) :]
            except BlockingIOError:
                await self._until_ready(self._input, writing=True)
            except OSError:
                return

    async def resize(self, size: TerminalSize) -> None:
        with contextlib.suppress(OSError):
            fcntl.ioctl(self._output, termios.TIOCSWINSZ, struct.pack("HHHH", size[1], size[0], 0, 0))

    async def wait(self) -> int:
        assert self._ended
        return await asyncio.shield(self._ended)

    async def close(self) -> None:
        if self._ended and not self._ended.done():
            self._kill_group()
            await self.wait()
        loop = asyncio.get_running_loop()
        while self._descriptors:
            descriptor = self._descriptors.pop()
            loop.remove_reader(descriptor)
            loop.remove_writer(descriptor)
            os.close(descriptor)

    async def _reap(self) -> int:
        await _exit_of(self._child)
        self._kill_group()
        if self._after:
            self._after()
        self._collect_errors()
        code = self._child.wait()
        return code if code >= 0 else 128 - code

    def _kill_group(self) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._child.pid, signal.SIGKILL)

    def _collect_errors(self) -> None:
        if self._errors is None:
            return
        with contextlib.suppress(BlockingIOError):
            data = os.read(self._errors, 65536)
            self.errors.add(data.decode(errors="replace"))
            if not data:
                asyncio.get_running_loop().remove_reader(self._errors)

    async def _until_ready(self, descriptor: int, *, writing: bool) -> None:
        """Wait for the descriptor, or for the end of the process."""
        assert self._ended
        loop = asyncio.get_running_loop()
        ready = loop.create_future()
        add, remove = (
            (loop.add_writer, loop.remove_writer) if writing else (loop.add_reader, loop.remove_reader)
        )
        add(descriptor, lambda: None if ready.done() else ready.set_result(None))
        try:
            await asyncio.wait([ready, self._ended], return_when=asyncio.FIRST_COMPLETED)
        finally:
            if self._descriptors:
                remove(descriptor)


async def _exit_of(child: subprocess.Popen[bytes]) -> None:
    """Wait for a process to exit. On Linux it stays unreaped, so that its group's id cannot be reused yet."""
    try:
        descriptor = os.pidfd_open(child.pid)
    except (AttributeError, OSError):
        while child.poll() is None:
            await asyncio.sleep(0.01)
        return
    loop = asyncio.get_running_loop()
    exited = asyncio.Event()
    loop.add_reader(descriptor, exited.set)
    try:
        await exited.wait()
    finally:
        loop.remove_reader(descriptor)
        os.close(descriptor)
