"""What runs an experiment's jobs: this process, or the workers of a Dask scheduler."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Protocol

from pairlab.errors import HarnessError
from pairlab.experiments.job import Job, JobProgress, ReferenceCheck, ReferenceResult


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
