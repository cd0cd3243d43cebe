"""Runs an experiment's jobs on the workers of a Dask scheduler, and only on those that are fit for them."""

from __future__ import annotations

import asyncio
import contextlib
import importlib.metadata
from collections.abc import AsyncIterator, Callable
from pathlib import Path

from pairlab.errors import HarnessError, InputError
from pairlab.experiments.dask import worker as dask_worker
from pairlab.experiments.dask.client import Orders, Worker, WorkerPool, open_client, version_obstacle
from pairlab.experiments.dask.worker import WorkerUpdate
from pairlab.experiments.job import Job, JobProgress, ReferenceCheck, ReferenceResult, WorkerLost
from pairlab.threads import in_thread

_OPINIONS = 3
"""A reference that fails on this many workers is itself taken to be broken."""


@contextlib.asynccontextmanager
async def connect(address: str, tell: Callable[[str], None]) -> AsyncIterator[DaskExecutor]:
    """`address` is a scheduler's, or the path of its scheduler file."""
    async with open_client(address) as client:
        roster = WorkerPool(client, tell)
        await roster.refresh()
        keeping_up = asyncio.create_task(roster.keep_up())
        try:
            yield DaskExecutor(roster, Orders(client, roster), tell)
        finally:
            keeping_up.cancel()


class DaskExecutor:
    resumes = False

    def __init__(self, roster: WorkerPool, orders: Orders, tell: Callable[[str], None]) -> None:
        self._roster, self._orders, self._tell = roster, orders, tell

    async def check_can_run(self, job: Job) -> None:
        """Every worker that is there must be fit. One that joins later and is not is passed over."""
        job = await in_thread(job.portable)

        async def hear(worker: Worker) -> str | None:
            with contextlib.suppress(WorkerLost):
                obstacle = await self._seat_obstacle(worker, job)
                return obstacle and f"{worker}: {obstacle}"
            return None

        answers: list[str | None] = []
        while all(answer is None for answer in answers):
            answers = await asyncio.gather(*map(hear, await self._roster.present()))
        if unfit := [answer for answer in answers if answer]:
            raise InputError(
                unfit[0] + f" ({len(unfit)} of {len(answers)} workers are unfit)" * (len(unfit) > 1)
            )

    async def check(self, check: ReferenceCheck, tell: Callable[[str], None]) -> ReferenceResult:
        check = await in_thread(check.portable)
        opinions: dict[Worker, ReferenceResult] = {}
        unfit: dict[Worker, str] = {}
        while len(opinions) < _OPINIONS and all(found.defects for found in opinions.values()):
            async with self._roster.slot({*opinions, *unfit}) as worker:
                if worker is None:
                    break
                with contextlib.suppress(WorkerLost):
                    if obstacle := await self._version_obstacle(worker):
                        unfit[worker] = f"{worker}: {obstacle}"
                    else:
                        opinions[worker] = await self._check_on(worker, check, tell)
        if not opinions:
            raise InputError(next(iter(unfit.values())))
        worker, best = min(opinions.items(), key=lambda opinion: len(opinion[1].defects))
        defects = {feature: f"{reason} (on {worker})" for feature, reason in best.defects.items()}
        return best.model_copy(update={"defects": defects})

    async def run(self, job: Job, folder: Path, on_progress: Callable[[JobProgress], None]) -> None:
        def listen(news: WorkerUpdate) -> None:
            if news.progress:
                on_progress(news.progress)

        job = await in_thread(job.portable)
        unfit: dict[Worker, str] = {}
        while True:
            async with self._roster.slot(unfit) as worker:
                if worker is None:
                    break
                try:
                    obstacle = await self._seat_obstacle(worker, job) or await self._task_obstacle(
                        worker, job
                    )
                except WorkerLost:
                    continue
                if not obstacle:
                    await self._orders.give(worker, job, listen, folder)
                    return
                unfit[worker] = f"{worker}: {obstacle}"
                self._tell(f"Passed over {unfit[worker]}")
        for worker in unfit:
            # The fault may be temporary, so the next attempt checks again.
            worker.obstacles = {need: found for need, found in worker.obstacles.items() if not found}
        raise HarnessError(f"no worker is fit to run it; {list(unfit.values())[-1]}")

    async def _version_obstacle(self, worker: Worker) -> str:
        async with worker.turns["version"]:
            if "version" not in worker.obstacles:
                found = await self._orders.ask(worker, importlib.metadata.version, "pairlab")
                if not (obstacle := version_obstacle(found)):
                    identity = await self._orders.ask(worker, dask_worker.identify)
                    if isinstance(identity, str):
                        worker.id = identity
                    else:
                        obstacle = f"its pairlab does not load ({identity}); install the same there"
                worker.obstacles["version"] = obstacle
            return worker.obstacles["version"]

    async def _seat_obstacle(self, worker: Worker, job: Job) -> str:
        """Why the worker cannot run the job: a wrong version of pairlab, a missing key or no sandbox."""
        if obstacle := await self._version_obstacle(worker):
            return obstacle
        need = job.model_dump_json(
            include={"seats", "supervisor", "repairer", "resolver", "sandbox", "image"}
        )
        async with worker.turns[need]:
            if need not in worker.obstacles:
                found = await self._orders.ask(worker, dask_worker.find_obstacle, job.model_dump_json())
                worker.obstacles[need] = str(found)
            return worker.obstacles[need]

    async def _task_obstacle(self, worker: Worker, job: Job) -> str:
        """Machines differ, and a broken one must not read as a failed team, so each tries the references."""
        task = job.task.digest
        async with worker.turns[task]:
            while untried := tuple(one for one in job.features if (task, one) not in worker.obstacles):
                check = ReferenceCheck(task=job.task, features=untried, sandbox=job.sandbox, image=job.image)
                await self._check_on(worker, check, lambda text: self._tell(f"{job.task.name}: {text}"))
            return next(filter(None, (worker.obstacles[task, one] for one in job.features)), "")

    async def _check_on(
        self, worker: Worker, check: ReferenceCheck, tell: Callable[[str], None]
    ) -> ReferenceResult:
        def listen(news: WorkerUpdate) -> None:
            if news.note:
                tell(news.note)

        checked = (await self._orders.give(worker, check, listen)).checked
        assert checked
        for feature in check.features:
            defect = checked.defects.get(feature)
            worker.obstacles[check.task.digest, feature] = (
                f"{check.task.name} feature {feature} fails its reference there: {defect}" if defect else ""
            )
        return checked
