"""A sandboxed process's pipes, as lines of text."""

from __future__ import annotations

import asyncio

from pairlab.errors import HarnessError
from pairlab.sandbox.base import Process

_LONGEST_LINE = 64 * 1024**2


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
