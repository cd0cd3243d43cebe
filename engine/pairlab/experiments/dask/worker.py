"""The part of an experiment that runs on a Dask worker, in the worker's own event loop.

Only JSON and bytes pass either way, and whatever is said of a failure has the worker's keys masked.
"""

from __future__ import annotations

import asyncio
import contextlib
import io
import shutil
import tarfile
import zlib
from collections.abc import Callable
from pathlib import Path, PurePosixPath

from distributed import Worker, get_worker

from pairlab.catalog.listing import read_state
from pairlab.config import sessions_folder
from pairlab.data import Data
from pairlab.errors import HarnessError, InputError, reason_of
from pairlab.experiments.job import Job, JobProgress, ReferenceCheck, ReferenceResult
from pairlab.experiments.local import LocalExecutor
from pairlab.launch.new_folder import write_folder
from pairlab.launch.sandbox_choice import sandbox_asked_for
from pairlab.launch.trust import check_objects, disown
from pairlab.record import events as ev
from pairlab.record.later_verdicts import VERDICTS_NAME
from pairlab.record.log import LOG_NAME, STORE_NAME, is_session, open_store, read_events
from pairlab.sandbox.kinds import SANDBOXES
from pairlab.scratch import remove_tree, scratch_folder
from pairlab.session.workspaces import remove_workspaces
from pairlab.text.redaction import mask_secrets
from pairlab.threads import in_thread, to_completion

_PARTS = (LOG_NAME, STORE_NAME, VERDICTS_NAME)

_LOOK_SECONDS = 0.2
_at_work: dict[str, asyncio.Task[ReferenceResult | None]] = {}


def pack_session(folder: Path) -> bytes:
    content = io.BytesIO()
    # The objects are compressed already, but the log shrinks a good deal.
    with tarfile.open(fileobj=content, mode="w:gz", compresslevel=1, dereference=True) as archive:
        for name in _PARTS:
            if (folder / name).exists():
                archive.add(folder / name, name)
    return content.getvalue()


def unpack_session(parcel: bytes, folder: Path, task_source: str) -> None:
    """The session appears whole or not at all, and looks for its task where this machine has it."""
    with scratch_folder() as scratch:
        try:
            _extract(parcel, scratch)
            started, *rest = read_events(scratch)
            check_objects(scratch)
        except (tarfile.TarError, zlib.error, EOFError, OSError, InputError) as error:
            cause = str(error).replace(str(scratch), "it")
            raise HarnessError(f"a session that a worker sent cannot be used: {cause}") from None
        assert isinstance(started, ev.Started)
        settings = started.settings.model_copy(update={"task_source": task_source})
        started = started.model_copy(update={"settings": settings})
        # A kill may have left the store, and no log.
        remove_tree(folder)
        folder.mkdir(parents=True)
        if (scratch / VERDICTS_NAME).is_file():
            shutil.copyfile(scratch / VERDICTS_NAME, folder / VERDICTS_NAME)
        write_folder(folder, open_store(scratch), [started, *rest], started)


def _extract(parcel: bytes, root: Path) -> None:
    """Only the bytes of plain files are taken: no link, device, owner or mode."""
    with tarfile.open(fileobj=io.BytesIO(parcel), mode="r:gz") as archive:
        for member in archive:
            parts = PurePosixPath(member.name).parts
            if not parts or parts[0] not in _PARTS or ".." in parts or not (member.isreg() or member.isdir()):
                raise tarfile.TarError(f"{member.name!r} is no part of a session")
            if content := archive.extractfile(member):
                path = root.joinpath(*parts)
                path.parent.mkdir(parents=True, exist_ok=True)
                with path.open("wb") as file:
                    shutil.copyfileobj(content, file)


class WorkerOrder(Data):
    key: str
    """Of its Dask task."""
    topic: str
    """The Dask topic for its progress updates."""
    worker: str
    """The id of the worker that was checked for it."""
    job: Job | None = None
    check: ReferenceCheck | None = None


class WorkerUpdate(Data):
    key: str
    progress: JobProgress | None = None
    note: str = ""


class WorkerReply(Data):
    is_stray: bool = False
    """It reached a worker that took over the address of the one that it was meant for, and did not run."""
    fault: str = ""
    progress: JobProgress | None = None
    checked: ReferenceResult | None = None


def identify(dask_worker: Worker) -> str:
    return dask_worker.id


async def find_obstacle(job_json: str) -> str:
    """What keeps this worker from running the job, or nothing."""
    try:
        job = Job.model_validate_json(job_json)
        await LocalExecutor().check_can_run(job)
        # In one process, a missing sandbox leaves out every feature. Here other workers may have it.
        if (sandbox := SANDBOXES.get(sandbox_asked_for(job.sandbox))) and (
            obstacle := await sandbox.machine_obstacle()
        ):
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
    """A WorkerReply, and the session as far as it came, if there is one."""
    order, worker = WorkerOrder.model_validate_json(order_json), get_worker()
    if order.worker != worker.id:
        return WorkerReply(is_stray=True).model_dump_json(), b""
    last_pulse = None

    def send(news: WorkerUpdate) -> None:
        nonlocal last_pulse
        last_pulse = news.progress or last_pulse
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
        reply = WorkerReply(fault="it was interrupted", progress=last_pulse)
    elif error := work.exception():
        reply = WorkerReply(fault=_describe(error), progress=last_pulse)
    else:
        reply = WorkerReply(checked=work.result(), progress=last_pulse)
    return reply.model_dump_json(), parcel


async def _work(
    order: WorkerOrder, folder: Path, send: Callable[[WorkerUpdate], None]
) -> ReferenceResult | None:
    if order.job:
        await LocalExecutor().run(
            order.job, folder, lambda progress: send(WorkerUpdate(key=order.key, progress=progress))
        )
        return None
    assert order.check
    checked = await LocalExecutor().check(
        order.check, lambda text: send(WorkerUpdate(key=order.key, note=mask_secrets(text)))
    )
    defects = {feature: mask_secrets(reason) for feature, reason in checked.defects.items()}
    return checked.model_copy(update={"defects": defects})


async def _while_wanted(work: asyncio.Task[ReferenceResult | None], worker: Worker, key: str) -> None:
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
    return mask_secrets(reason_of(error))
