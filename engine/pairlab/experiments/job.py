"""The two kinds of work that an experiment hands out, and the interface of what runs them.

Both are JSON that needs none of this machine's files. A job names keys and never holds one. Call
`portable()` before sending either to another machine.
"""

from __future__ import annotations

import base64
import contextlib
import functools
import hashlib
import io
import os
import tarfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Protocol

from pairlab.config import cache_folder
from pairlab.data import Data
from pairlab.errors import HarnessError, InputError
from pairlab.launch.options import SessionOptions, SessionPlan
from pairlab.record.settings import SandboxKind, SeatLimits, Trial
from pairlab.scratch import scratch_folder
from pairlab.seats.spec import SeatSpec
from pairlab.tasks.find import find_task
from pairlab.tasks.manifest import MANIFEST
from pairlab.tasks.model import Task

_NOT_OF_THE_TASK = (".git", "__pycache__")


class PackedTask(Data):
    name: str
    source: str
    """What finds the task on the machine that planned the experiment."""
    digest: str
    """Of all its files."""
    archive: str | None = None
    """Those files, as a base64 tar.gz. A repository that is named by its URL is not among them."""
    inner: str = ""
    """Where the task's folder is in the archive."""

    @classmethod
    def of(cls, task: Task) -> PackedTask:
        return cls(name=task.name, source=task.source, digest=_digest(task))

    def portable(self) -> PackedTask:
        """The same with its files. This blocks the first time."""
        return self if self.archive else _with_files(self)

    def locate(self) -> str:
        """What `find_task` takes for this very task here, unpacking it if need be. This blocks."""
        with contextlib.suppress(InputError, OSError):
            if _digest(find_task(self.source)) == self.digest:
                return self.source
        if self.archive is None:
            raise InputError(
                f"the task {self.source} changed while the experiment ran; put it back as it was"
            )
        home = cache_folder() / "tasks" / self.digest
        if not home.is_dir():
            home.parent.mkdir(parents=True, exist_ok=True)
            with scratch_folder() as scratch:
                with tarfile.open(fileobj=io.BytesIO(base64.b64decode(self.archive))) as archive:
                    archive.extractall(scratch / "task", filter="tar")
                # Another session may have unpacked it meanwhile.
                with contextlib.suppress(OSError):
                    (scratch / "task").rename(home)
        return str(home / self.inner)


@functools.lru_cache(maxsize=64)
def _with_files(packed: PackedTask) -> PackedTask:
    task = find_task(packed.locate())
    # A CooperBench task takes its name from the two folders that hold it.
    root = Path(os.path.commonpath([task.folder.parent.parent, *_folders(task)]))
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:gz") as archive:
        for path in _files(task):
            archive.add(path, path.relative_to(root).as_posix(), recursive=False)
    archived = base64.b64encode(content.getvalue()).decode()
    return packed.model_copy(update={"archive": archived, "inner": task.folder.relative_to(root).as_posix()})


def _digest(task: Task) -> str:
    digest = hashlib.sha256()
    for path in _files(task):
        content = os.fsencode(path.readlink()) if path.is_symlink() else path.read_bytes()
        digest.update(os.fsencode(os.path.relpath(path, task.folder)) + hashlib.sha256(content).digest())
    return digest.hexdigest()[:32]


def _folders(task: Task) -> list[Path]:
    return [task.folder, task.repo] if isinstance(task.repo, Path) else [task.folder]


def _files(task: Task) -> Iterator[Path]:
    """Only what a task is made of, since an experiment's own output may lie in its folder."""
    parts = [path for path in sorted(task.folder.iterdir()) if path.is_file() and _is_of_a_task(path)]
    parts += [feature.folder for feature in task.features.values()]
    for part in [*parts, task.repo] if isinstance(task.repo, Path) else parts:
        yield from _files_under(part) if part.is_dir() else [part]


def _is_of_a_task(file: Path) -> bool:
    return file.name in (MANIFEST, "Dockerfile") or file.suffix in (".sh", ".patch")


def _files_under(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if path.is_symlink() or path.is_file():
            yield path
        elif path.is_dir() and path.name not in _NOT_OF_THE_TASK:
            yield from _files_under(path)


class Job(Data):
    """One session of an experiment."""

    task: PackedTask
    features: tuple[int, ...]
    seats: tuple[SeatSpec, ...]
    """In the order in which they sit."""
    resolver: SeatSpec | None
    options: SessionOptions
    also_judge: tuple[str, ...]
    sandbox: str | None
    """None leaves the choice to the machine that runs it."""
    image: str | None
    trial: Trial
    seed: int
    shares: tuple[int, ...] = ()
    seat_limits: tuple[SeatLimits, ...] = ()
    supervisor: SeatSpec | None = None
    repairer: SeatSpec | None = None

    def plan(self, out: Path) -> SessionPlan:
        """This blocks while the task is found or unpacked."""
        resolver = self.resolver
        return SessionPlan(
            **self.options.options(),
            task=self.task.locate(),
            features=self.features,
            seats=self.seats,
            shares=self.shares,
            seat_limits=self.seat_limits,
            supervisor_seat=self.supervisor,
            repairer_seat=self.repairer,
            named_seats={resolver.text: resolver.named} if resolver else {},
            sandbox=self.sandbox,
            image=self.image,
            out=out,
            trial=self.trial,
            seed=self.seed,
        )

    def portable(self) -> Job:
        return self.model_copy(update={"task": self.task.portable()})


class ReferenceCheck(Data):
    """Asks whether some features of a task pass with their own references, and fail with no work."""

    task: PackedTask
    features: tuple[int, ...]
    sandbox: str | None = None
    image: str | None = None
    rules: tuple[str, ...] = ("strict",)
    """All that the work will be judged by."""

    def portable(self) -> ReferenceCheck:
        return self.model_copy(update={"task": self.task.portable()})


class ReferenceResult(Data):
    sandbox: SandboxKind | None
    """None if there is none in which the task can run, and then every feature has a defect."""
    defects: dict[int, str] = {}


class JobProgress(Data):
    """How far a running session has come."""

    cost: float = 0
    """What is known of it, in US dollars."""
    steps: int = 0
    judging: bool = False


class WorkerLost(HarnessError):
    """The machine that had a job is gone. The job is run again, and this is not held against it."""


class Executor(Protocol):
    """Order, budget, limits per provider and retries are the caller's. Many calls are made at once."""

    resumes: bool
    """Whether `run` can be given a folder that already holds a session."""

    async def check_can_run(self, job: Job) -> None:
        """Raise InputError if a model of this job cannot be asked where jobs run, as for want of a key."""

    async def check(self, check: ReferenceCheck, tell: Callable[[str], None]) -> ReferenceResult:
        """Try the references where jobs run. What passes is cached there."""

    async def run(self, job: Job, folder: Path, on_progress: Callable[[JobProgress], None]) -> None:
        """Leave the job's session in `folder`, with its verdict (perhaps `error`) and its later verdicts.

        A session appears there whole or not at all. Raises a PairlabError if there is no verdict: the cost
        in the last progress is then charged to the budget, unless the folder has a session. Cancelling ends
        the work. On a worker, `local.LocalExecutor` does all three jobs.
        """
