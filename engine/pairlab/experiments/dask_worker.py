"""The part of an experiment that runs on a Dask worker, in the worker's own event loop.

Only JSON and bytes pass either way, and whatever is said of a failure has the worker's keys masked.
"""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Callable
from pathlib import Path

from distributed import Worker, get_worker

from pairlab.config import sessions_folder
from pairlab.data import Data
from pairlab.errors import InputError, PairlabError
from pairlab.experiments.dask_parcel import pack_session
from pairlab.experiments.job import Check, Checked, Job, Pulse
from pairlab.experiments.local import LocalExecutor
from pairlab.launch.isolation import sandbox_asked_for
from pairlab.launch.listing import read_state
from pairlab.launch.provenance import disown
from pairlab.llm.keys import mask_secrets
from pairlab.record.log import is_session
from pairlab.sandbox.choice import bubblewrap_obstacle, docker_engine_obstacle
from pairlab.scratch import scratch_folder
from pairlab.session.workspaces import remove_workspaces
from pairlab.threads import in_thread, to_completion

_LOOK_SECONDS = 0.2
_OBSTACLES = {"bubblewrap": bubblewrap_obstacle, "docker": docker_engine_obstacle}
_at_work: dict[str, asyncio.Task[Checked | None]] = {}


class Order(Data):
    key: str
    """Of its Dask task."""
    topic: str
    """Where its news goes."""
    worker: str
    """The id of the worker that was vetted for it."""
    job: Job | None = None
    check: Check | None = None


class News(Data):
    key: str
    pulse: Pulse | None = None
    note: str = ""


class Reply(Data):
    is_stray: bool = False
    """It reached a worker that took over the address of the one that it was meant for, and did not run."""
    fault: str = ""
    pulse: Pulse | None = None
    checked: Checked | None = None


def identify(dask_worker: Worker) -> str:
    return dask_worker.id


async def find_obstacle(job_json: str) -> str:
    """What keeps this worker from running the job, or nothing."""
    try:
        job = Job.model_validate_json(job_json)
        await LocalExecutor().vet(job)
        # In one process, a missing sandbox leaves out every feature. Here other workers may have it.
        if (probe := _OBSTACLES.get(sandbox_asked_for(job.sandbox))) and (obstacle := await probe()):
            raise InputError(str(obstacle))
    except Exception as error:
        return _describe(error)
    return ""


def interrupt(key: str, dask_worker: Worker) -> bool:
    """Whether a reply is to be expected, which it is not for an order that has yet to begin."""
    if (work := _at_work.get(key)) and not work.cancelling():
        work.cancel()
    return key in _at_work or key in dask_worker.data


async def perform(order_json: str) -> tuple[str, bytes]:
    """A Reply, and the session as far as it came, if there is one."""
    order, worker = Order.model_validate_json(order_json), get_worker()
    if order.worker != worker.id:
        return Reply(is_stray=True).model_dump_json(), b""
    last_pulse = None

    def send(news: News) -> None:
        nonlocal last_pulse
        last_pulse = news.pulse or last_pulse
        worker.log_event(order.topic, news.model_dump_json())

    with scratch_folder() as scratch:
        folder = scratch / "session"
        work = _at_work[order.key] = asyncio.create_task(_work(order, folder, send))
        try:
            await _while_wanted(work, worker, order.key)
            parcel = await in_thread(pack_session, folder) if is_session(folder) else b""
        finally:
            try:
                await in_thread(_forget, folder)
            finally:
                del _at_work[order.key]
    if work.cancelled():
        reply = Reply(fault="it was interrupted", pulse=last_pulse)
    elif error := work.exception():
        reply = Reply(fault=_describe(error), pulse=last_pulse)
    else:
        reply = Reply(checked=work.result(), pulse=last_pulse)
    return reply.model_dump_json(), parcel


async def _work(order: Order, folder: Path, send: Callable[[News], None]) -> Checked | None:
    if order.job:
        await LocalExecutor().run(order.job, folder, lambda pulse: send(News(key=order.key, pulse=pulse)))
        return None
    assert order.check
    checked = await LocalExecutor().check(
        order.check, lambda text: send(News(key=order.key, note=mask_secrets(text)))
    )
    defects = {feature: mask_secrets(reason) for feature, reason in checked.defects.items()}
    return checked.model_copy(update={"defects": defects})


async def _while_wanted(work: asyncio.Task[Checked | None], worker: Worker, key: str) -> None:
    """When a client dies, Dask marks its tasks as cancelled, but would let them run on and spend."""
    try:
        while not work.done() and (task := worker.state.tasks.get(key)) and task.state != "cancelled":
            await asyncio.wait([work], timeout=_LOOK_SECONDS)
    finally:
        if not work.cancelling():
            work.cancel()
        await to_completion(asyncio.wait([work]))


def _forget(folder: Path) -> None:
    """What a session leaves outside its folder. It never goes on here, even if it was interrupted."""
    with contextlib.suppress(OSError, InputError):
        origin = read_state(folder).origin
        remove_workspaces(folder, origin)
        disown(origin)
        (sessions_folder() / origin.id).unlink()


def _describe(error: BaseException) -> str:
    return mask_secrets(str(error) if isinstance(error, PairlabError) else f"{type(error).__name__}: {error}")
