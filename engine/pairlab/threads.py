"""Runs blocking work in a thread, and coroutines on another thread's loop, without abandoning either."""

from __future__ import annotations

import asyncio
import contextlib
import contextvars
import threading
from collections import deque
from collections.abc import Awaitable, Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, ParamSpec, Self, TypeVar

Params = ParamSpec("Params")
Value = TypeVar("Value")

# The work mostly waits for git or a disk. In asyncio's own few threads, one session's snapshot would
# queue behind another's copy of node_modules.
_THREADS = ThreadPoolExecutor(64, thread_name_prefix="pairlab")


async def to_completion(work: Awaitable[Value]) -> Value:
    """Await `work`. A cancellation takes effect only once the work has ended."""
    future = asyncio.ensure_future(work)
    cancelled: asyncio.CancelledError | None = None
    while not future.done():
        try:
            await asyncio.wait([future])
        except asyncio.CancelledError as error:
            cancelled = error
    if cancelled:
        if not future.cancelled():
            future.exception()
        raise cancelled
    return future.result()


async def cancel_all(tasks: Iterable[asyncio.Future[Any]]) -> None:
    """Cancel the tasks, and wait until they have ended, whatever they raise."""
    cancelled = list(tasks)
    for task in cancelled:
        task.cancel()
    await to_completion(asyncio.gather(*cancelled, return_exceptions=True))


async def in_thread(function: Callable[Params, Value], *args: Params.args, **kwargs: Params.kwargs) -> Value:
    """Like asyncio.to_thread, but clean-up after a cancellation never races with the thread."""
    context = contextvars.copy_context()
    work = _THREADS.submit(lambda: context.run(function, *args, **kwargs))
    return await to_completion(asyncio.wrap_future(work))


class LoopThread:
    """An event loop in a thread of its own, usable from plain code and from inside another loop.

    Closing it cancels the work under way, waits for that work's clean-up, and then awaits `clean_up`.
    """

    def __init__(self, name: str, clean_up: Callable[[], Awaitable[None]] | None = None) -> None:
        self._clean_up = clean_up
        self._closing = asyncio.Event()
        self._started: Future[None] = Future()
        self._thread = threading.Thread(target=self._run_loop, name=name, daemon=True)
        self._thread.start()
        self._started.result()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def run(self, work: Awaitable[Value]) -> Value:
        """Block until `work` ends. After an interrupt it goes on until `close`."""
        return self._portal.call(_in_own_task, work).result()

    async def run_async(self, work: Awaitable[Value]) -> Value:
        """Await `work` from another loop. A cancellation is passed on, and waits for the clean-up."""
        return (await self._portal.call_async(_in_own_task, work)).result()

    def close(self, timeout: float | None = None) -> None:
        """May be called again, and from any thread: a finalizer can run in the loop's own."""
        with contextlib.suppress(RuntimeError):
            self._loop.call_soon_threadsafe(self._closing.set)
        if threading.current_thread() is not self._thread:
            self._thread.join(timeout)

    def _run_loop(self) -> None:
        runner = asyncio.Runner()
        try:
            runner.run(self._serve())
        except BaseException as error:
            if self._started.done():
                raise
            self._started.set_exception(error)
        finally:
            # Closing starts a thread, which Python 3.12 and later refuse while the interpreter exits.
            with contextlib.suppress(RuntimeError):
                runner.close()

    async def _serve(self) -> None:
        from anyio.from_thread import BlockingPortal

        self._loop = asyncio.get_running_loop()
        async with BlockingPortal() as self._portal:
            self._started.set_result(None)
            await self._closing.wait()
            await self._portal.stop(cancel_remaining=True)
        if self._clean_up:
            await self._clean_up()


async def _in_own_task(work: Awaitable[Value]) -> Future[Value]:
    """anyio repeats a cancellation at every await, which would cut clean-up short. This passes on one."""
    from anyio import CancelScope

    outcome: Future[Value] = Future()

    async def capture() -> None:
        # SystemExit and the like belong to the caller. Raised here, they would stop the loop.
        try:
            outcome.set_result(await work)
        except BaseException as error:
            outcome.set_exception(error)

    task = asyncio.create_task(capture())
    try:
        await asyncio.wait([task])
    finally:
        if task.cancel():
            with CancelScope(shield=True):
                await asyncio.wait([task])
    return outcome


class Slots:
    """A first-come semaphore that all the event loops of a process can share."""

    def __init__(self, count: int) -> None:
        self._free = count
        self._waiting: deque[Future[None]] = deque()
        self._lock = threading.Lock()

    async def __aenter__(self) -> None:
        with self._lock:
            if self._free:
                self._free -= 1
                return
            turn: Future[None] = Future()
            self._waiting.append(turn)
        try:
            await asyncio.wrap_future(turn)
        except asyncio.CancelledError:
            if not turn.cancel():
                self._pass_on()
            raise

    async def __aexit__(self, *_: object) -> None:
        self._pass_on()

    def _pass_on(self) -> None:
        with self._lock:
            while self._waiting:
                if (turn := self._waiting.popleft()).set_running_or_notify_cancel():
                    turn.set_result(None)
                    return
            self._free += 1
