"""A clock that stands still while the process is suspended, and time limits that go by it.

Whatever a team can be charged for, and any limit that can end a session, is timed here and not by `time`.
"""

from __future__ import annotations

import asyncio
import contextlib
import os
import signal
import subprocess
import threading
import time
from collections.abc import AsyncIterator, Mapping, Sequence
from pathlib import Path

_READ_EVERY = 0.1
_SHORTEST_SUSPENSION = 0.5
# Unlike time.monotonic, this keeps running while the machine sleeps, so that a sleep is noticed too.
_SYSTEM_CLOCK = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)


class _Clock:
    """No signal announces a frozen container, and only the main thread could handle SIGCONT.

    So a thread reads the clock all the time, and a long gap between two readings is a suspension. Whoever
    reads first after it finds the gap, be it that thread or not.
    """

    def __init__(self) -> None:
        self.suspended = 0.0
        self._now = 0.0
        self.forget_threads()

    def forget_threads(self) -> None:
        self._lock = threading.Lock()
        self._last_reading: tuple[float, float] | None = None

    def read(self) -> float:
        with self._lock:
            real, computed = time.clock_gettime(_SYSTEM_CLOCK), time.process_time()
            if self._last_reading is None:
                threading.Thread(target=self._keep_reading, name="pairlab-clock", daemon=True).start()
            else:
                gap, busy = real - self._last_reading[0], computed - self._last_reading[1]
                # A call that holds the GIL leaves a gap too, but it uses the processor meanwhile.
                if gap - busy > _SHORTEST_SUSPENSION:
                    self.suspended += gap - busy
                    gap = busy
                self._now += gap
            self._last_reading = real, computed
            return self._now

    def _keep_reading(self) -> None:
        while True:
            time.sleep(_READ_EVERY)
            self.read()


_CLOCK = _Clock()
os.register_at_fork(after_in_child=_CLOCK.forget_threads)


def now() -> float:
    """Like time.monotonic, less the time for which the process was suspended."""
    return _CLOCK.read()


def suspended() -> float:
    """The seconds that `now` has left out so far."""
    _CLOCK.read()
    return _CLOCK.suspended


@contextlib.asynccontextmanager
async def timeout(seconds: float) -> AsyncIterator[None]:
    """Like asyncio.timeout."""
    loop, deadline = asyncio.get_running_loop(), now() + seconds
    timer: asyncio.TimerHandle

    def expire_if_due() -> None:
        nonlocal timer
        if (left := deadline - now()) > 0:
            timer = loop.call_later(left, expire_if_due)
        else:
            limit.reschedule(loop.time())

    async with asyncio.timeout(None) as limit:
        timer = loop.call_later(seconds, expire_if_due)
        try:
            yield
        finally:
            timer.cancel()


def run_program(
    argv: Sequence[str],
    *,
    seconds: float,
    cwd: Path | str,
    stdin: bytes = b"",
    variables: Mapping[str, str] | None = None,
) -> subprocess.CompletedProcess[bytes]:
    """Like subprocess.run with a timeout and captured output."""
    deadline, is_over, is_late = now() + seconds, threading.Event(), threading.Event()

    def kill() -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            if child.returncode is None:
                os.killpg(child.pid, signal.SIGKILL)

    # `communicate` cannot be given more time: called again, it sends no more of the input.
    def kill_when_due() -> None:
        while (left := deadline - now()) > 0:
            if is_over.wait(left):
                return
        is_late.set()
        kill()

    pipe = subprocess.PIPE
    # In a session of its own, so that Ctrl+C in the terminal cannot cut a write short.
    with subprocess.Popen(
        argv, stdin=pipe, stdout=pipe, stderr=pipe, env=variables, cwd=cwd, start_new_session=True
    ) as child:
        try:
            threading.Thread(target=kill_when_due, daemon=True).start()
            output, errors = child.communicate(stdin)
        finally:
            is_over.set()
            kill()
    if is_late.is_set():
        raise subprocess.TimeoutExpired(argv, seconds)
    return subprocess.CompletedProcess(argv, child.returncode, output, errors)
