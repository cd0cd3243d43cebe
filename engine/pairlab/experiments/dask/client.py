"""Connects to a Dask scheduler, tracks its workers, and gives each its orders as Dask tasks.

Tasks are pinned, so Dask's `allowed-failures` has no effect. A worker that falls silent without closing its
connection is noticed only after Dask's `worker-ttl`, which is 5 minutes by default.
"""

from __future__ import annotations

import asyncio
import contextlib
import importlib.metadata
import json
import logging
import secrets
import warnings
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import distributed
from distributed import KilledWorker

from pairlab.errors import HarnessError, InputError
from pairlab.experiments.dask import worker as dask_worker
from pairlab.experiments.dask.worker import WorkerOrder, WorkerReply, WorkerUpdate, unpack_session
from pairlab.experiments.job import Job, ReferenceCheck, WorkerLost
from pairlab.files import read_text, typed_path
from pairlab.threads import in_thread, to_completion

CONNECT_SECONDS = 10.0
_EXAMPLE = "give --scheduler an address such as tcp://HOST:8786, or a scheduler file"

Client = Any
"""An asynchronous `distributed.Client`, whose methods have no types."""

Value = TypeVar("Value")

_ROLL_CALL_SECONDS = 0.5

_STOP_SECONDS = 30


@contextlib.asynccontextmanager
async def open_client(scheduler: str) -> AsyncIterator[Client]:
    address = _address_of(scheduler.strip())
    make_client: Any = distributed.Client
    client = None
    with _quietly():
        try:
            try:
                client = make_client(
                    address, asynchronous=True, set_as_default=False, name="pairlab", timeout=CONNECT_SECONDS
                )
                await client
            except Exception as error:
                cause = error.__cause__ or error
                detail = "" if isinstance(error, OSError) else f" ({' '.join(str(cause).split())[:200]})"
                raise InputError(
                    f"no Dask scheduler answers at {address}{detail}; start one, or {_EXAMPLE}"
                ) from None
            await _check_scheduler(client, address)
            yield client
        finally:
            if client:
                with contextlib.suppress(OSError):
                    await to_completion(asyncio.wait_for(client.close(), CONNECT_SECONDS))


def version_obstacle(found: object) -> str:
    """`found` is what `importlib.metadata.version` gave or raised there, which needs nothing of pairlab."""
    own = importlib.metadata.version("pairlab")
    if found == own:
        return ""
    has = f"pairlab {found}" if isinstance(found, str) else "no pairlab"
    return f"it has {has}, and this machine has {own}; install the same there, and start it again"


async def _check_scheduler(client: Client, address: str) -> None:
    """A scheduler imports the functions that it passes on."""
    try:
        found = await client.run_on_scheduler(importlib.metadata.version, "pairlab")
    except importlib.metadata.PackageNotFoundError as error:
        found = error
    if obstacle := version_obstacle(found):
        raise InputError(f"the scheduler at {address}: {obstacle}")


def _address_of(scheduler: str) -> str:
    if "://" not in scheduler and (scheduler.lower().endswith(".json") or typed_path(scheduler).is_file()):
        try:
            scheduler = str(json.loads(read_text(typed_path(scheduler)))["address"])
        except (ValueError, TypeError, KeyError, RecursionError):
            raise InputError(f"{scheduler} is not a Dask scheduler file; {_EXAMPLE}") from None
    scheme, _, place = scheduler.rpartition("://")
    host, _, port = place.rstrip("/").rpartition(":")
    if not (host and port.isascii() and port.isdigit() and len(port) <= 5 and 0 < int(port) < 2**16):
        raise InputError(f"{scheduler!r} has no host and port; {_EXAMPLE}")
    return f"{scheme.lower()}://{host}:{port}" if scheme else f"{host}:{port}"


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """Dask would write over the dashboard. What matters in it comes back as errors and notes."""
    loggers = [
        logging.getLogger(name) for name in ("distributed", "distributed.client", "tornado.application")
    ]
    levels = [logger.level for logger in loggers]
    warnings.filterwarnings("ignore", module=r"distributed\.client")
    for logger in loggers:
        logger.setLevel(logging.CRITICAL + 1)
    try:
        yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)


@dataclass(eq=False)
class Worker:
    address: str
    slots: int
    """Its threads. Dask gives it that many tasks at once."""
    busy: int = 0
    id: str = ""
    gone: asyncio.Event = field(default_factory=asyncio.Event)
    obstacles: dict[object, str] = field(default_factory=dict)
    """The result of each check made on it: a problem, or nothing."""
    turns: dict[object, asyncio.Lock] = field(default_factory=lambda: defaultdict(asyncio.Lock))

    def __str__(self) -> str:
        return f"worker {self.address}"


class WorkerPool:
    def __init__(self, client: Client, tell: Callable[[str], None]) -> None:
        self._client, self._tell = client, tell
        self._address: str = client.scheduler.address
        self._workers: dict[str, Worker] = {}
        self._changed = asyncio.Event()
        self._is_cut_off = False
        self._last_gone: Worker | None = None

    async def refresh(self) -> None:
        threads: dict[str, int] = await self._client.nthreads()
        for address in self._workers.keys() - threads.keys():
            self.drop(self._workers[address])
        if joined := sorted(threads.keys() - self._workers.keys()):
            self._workers |= {address: Worker(address, threads[address]) for address in joined}
            self._tell(f"Workers: {len(threads)}. Room for sessions: {sum(threads.values())}.")
            self._wake()

    async def keep_up(self) -> None:
        """Until the scheduler is lost, and every worker with it."""
        with contextlib.suppress(Exception):
            while self._client.status == "running":
                await self.refresh()
                await asyncio.sleep(_ROLL_CALL_SECONDS)
        self._is_cut_off = True
        for worker in list(self._workers.values()):
            self.drop(worker)
        self._wake()

    def drop(self, worker: Worker) -> None:
        if self._workers.get(worker.address) is worker:
            self._last_gone = self._workers.pop(worker.address)
            if worker.busy and not self._is_cut_off:
                self._tell(f"Lost {worker}. What it was running starts again on another.")
        worker.gone.set()
        self._wake()

    async def present(self) -> list[Worker]:
        """Waits for the first, however long a batch queue takes."""
        while not self._workers:
            self._check_link()
            since = f", since {self._last_gone} was the last" if self._last_gone else ""
            self._tell(f"Waiting for a worker to join {self._address}{since}. Nothing is spent meanwhile.")
            await self._changed.wait()
        return list(self._workers.values())

    @contextlib.asynccontextmanager
    async def slot(self, avoiding: Collection[Worker]) -> AsyncIterator[Worker | None]:
        """Waits for room on the least busy worker. None says that all who are there are to be avoided."""
        while others := [worker for worker in await self.present() if worker not in avoiding]:
            worker = min(others, key=lambda worker: worker.busy / worker.slots)
            if worker.busy < worker.slots:
                worker.busy += 1
                try:
                    yield worker
                finally:
                    worker.busy -= 1
                    self._wake()
                return
            await self._changed.wait()
        yield None

    async def hear_from(self, worker: Worker, answer: Awaitable[Value]) -> Value:
        """Dask would wait for ever for a worker that has gone. This raises WorkerLost."""
        waiting, going = asyncio.ensure_future(answer), asyncio.create_task(worker.gone.wait())
        try:
            await asyncio.wait([waiting, going], return_when=asyncio.FIRST_COMPLETED)
            error = waiting.exception() if waiting.done() and not waiting.cancelled() else None
            if waiting.done() and not waiting.cancelled() and error is None:
                return waiting.result()
            if error is None or isinstance(error, OSError):
                # A broken connection shows before the list of workers is next refreshed.
                await asyncio.wait([going], timeout=6 * _ROLL_CALL_SECONDS)
        finally:
            waiting.cancel()
            going.cancel()
        self._check_link()
        if worker.gone.is_set() or isinstance(error, KilledWorker):
            raise WorkerLost(f"{worker} was lost")
        raise HarnessError(f"{worker} failed ({type(error).__name__}: {error}); see its log")

    def _check_link(self) -> None:
        if self._is_cut_off or self._client.status != "running":
            raise HarnessError(f"the scheduler at {self._address} was lost; start it and its workers again")

    def _wake(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()


class Orders:
    """Each task is pinned to its worker, so Dask never retries one outside the budget."""

    def __init__(self, client: Client, roster: WorkerPool) -> None:
        self._client, self._roster = client, roster
        self._topic = f"pairlab-{secrets.token_hex(8)}"
        self._listeners: dict[str, Callable[[WorkerUpdate], None]] = {}
        client.subscribe_topic(self._topic, self._hear)

    async def ask(self, worker: Worker, function: Callable[..., object], *arguments: str) -> Any:
        """Call a function there at once, outside its slots. What it raises is returned."""

        async def call() -> Any:
            answers = await self._client.run(
                function, *arguments, workers=[worker.address], on_error="return"
            )
            if isinstance(answer := answers[worker.address], OSError):
                raise answer
            return answer

        return await self._roster.hear_from(worker, call())

    async def give(
        self,
        worker: Worker,
        work: Job | ReferenceCheck,
        listen: Callable[[WorkerUpdate], None],
        folder: Path | None = None,
    ) -> WorkerReply:
        """A job's session is left in `folder`, and after a cancellation so is as much as there was of it."""
        job, check = (work, None) if isinstance(work, Job) else (None, work)
        key = f"pairlab-{'session' if job else 'check'}-{secrets.token_hex(8)}"
        order = WorkerOrder(key=key, topic=self._topic, worker=worker.id, job=job, check=check)
        self._listeners[key] = listen
        following = asyncio.create_task(self._follow(worker, order, folder))
        try:
            await asyncio.wait([following])
            return following.result()
        except asyncio.CancelledError:
            await to_completion(self._take_back(worker, key, following))
            raise
        finally:
            del self._listeners[key]

    async def _follow(self, worker: Worker, order: WorkerOrder, folder: Path | None) -> WorkerReply:
        future = self._client.submit(
            dask_worker.perform, order.model_dump_json(), key=order.key, workers=[worker.address], retries=0
        )
        try:
            reply_json, parcel = await self._roster.hear_from(worker, future.result())
        finally:
            future.release()
        reply = WorkerReply.model_validate_json(reply_json)
        if reply.is_stray:
            self._roster.drop(worker)
            raise WorkerLost(f"{worker} was restarted")
        self._listeners[order.key](WorkerUpdate(key=order.key, progress=reply.progress))
        if parcel and folder and order.job:
            await in_thread(unpack_session, parcel, folder, order.job.task.source)
        if reply.fault:
            raise HarnessError(f"{worker}: {reply.fault}")
        return reply

    async def _take_back(self, worker: Worker, key: str, following: asyncio.Task[WorkerReply]) -> None:
        """If the worker does not answer, it still ends the work once it learns that nobody wants it."""
        with contextlib.suppress(HarnessError, TimeoutError):
            async with asyncio.timeout(_STOP_SECONDS):
                if await self.ask(worker, dask_worker.interrupt, key):
                    await asyncio.wait([following])
        following.cancel()
        await asyncio.gather(following, return_exceptions=True)

    def _hear(self, event: tuple[float, str]) -> None:
        news = WorkerUpdate.model_validate_json(event[1])
        if listen := self._listeners.get(news.key):
            listen(news)
