"""Runs an experiment or resumes one, after checking its keys, sandboxes and tests."""

from __future__ import annotations

import asyncio
import contextlib
import importlib.util
import resource
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pairlab.errors import HarnessError, InputError, install_command
from pairlab.experiments.batch import BatchEnd
from pairlab.experiments.design import ExperimentDesign, PlannedTrial
from pairlab.experiments.history import (
    EarlierRuns,
    check_sandboxes,
    lock_run_folder,
    make_record,
    read_earlier_runs,
    refuse_if_running,
)
from pairlab.experiments.job import Executor, PackedTask, ReferenceCheck, ReferenceResult
from pairlab.experiments.local import LocalExecutor
from pairlab.experiments.progress import Progress, ProgressTracker
from pairlab.experiments.trial_batch import TrialBatch
from pairlab.record.experiment import LeftOut, write_experiment
from pairlab.threads import in_thread, to_completion

_TASKS_AT_ONCE = 4

_UPDATE_SECONDS = 0.25
_OPEN_FILES = 10_240


@dataclass(frozen=True)
class PreflightResult:
    left_out: tuple[LeftOut, ...]
    sandboxes: Mapping[str, str]

    def allows(self, trial: PlannedTrial) -> bool:
        return not any(one.task == trial.task.name and one.feature in trial.features for one in self.left_out)


async def preflight(
    design: ExperimentDesign, trials: Sequence[PlannedTrial], executor: Executor, tracker: ProgressTracker
) -> PreflightResult:
    for name, trial in {trial.arm.name: trial for trial in trials}.items():
        try:
            await executor.check_can_run(design.job(trial))
        except InputError as error:
            raise InputError(f"condition {name}: {error}") from None
    features: dict[PackedTask, set[int]] = defaultdict(set)
    for trial in trials:
        features[trial.task].update(trial.features)
    conditions = [trial.arm.condition for trial in trials]
    rules = {name for condition in conditions for name in (condition.rules, *condition.also_judge)}
    results: dict[str, ReferenceResult] = {}
    # A setup can take a whole machine.
    slots = asyncio.Semaphore(min(_TASKS_AT_ONCE, design.file.concurrency))
    tracker.set(checked=(0, len(features)))

    async def check(task: PackedTask) -> None:
        file, wanted = design.file, tuple(sorted(features[task]))
        async with slots:
            results[task.name] = await executor.check(
                ReferenceCheck(
                    task=task, features=wanted, sandbox=file.sandbox, image=file.image, rules=tuple(rules)
                ),
                lambda text: tracker.note(f"{task.name}: {text}"),
            )
        tracker.set(checked=(len(results), len(features)))

    checks = [asyncio.create_task(check(task)) for task in features]
    try:
        await asyncio.gather(*checks)
    finally:
        for running in checks:
            running.cancel()
        await to_completion(asyncio.gather(*checks, return_exceptions=True))
    left_out = tuple(
        LeftOut(task=task, feature=feature, reason=reason)
        for task in sorted(results)
        for feature, reason in sorted(results[task].defects.items())
    )
    return PreflightResult(
        left_out, {task: found.sandbox for task, found in results.items() if found.sandbox}
    )


class ExperimentRun:
    """A `progress.Run`."""

    def __init__(
        self, design: ExperimentDesign, history: EarlierRuns, executor: Executor, tracker: ProgressTracker
    ) -> None:
        self._design, self._history, self._executor, self._tracker = design, history, executor, tracker
        self._batch: TrialBatch | None = None
        self._began = time.monotonic()
        self._work = asyncio.create_task(self._run())
        self._work.add_done_callback(self._end)
        self._ended = asyncio.Event()

    @property
    def progress(self) -> Progress:
        return self._tracker.snapshot()

    async def updates(self) -> AsyncIterator[Progress]:
        while (progress := self.progress).phase != "ended":
            yield progress
            await asyncio.wait([self._work], timeout=_UPDATE_SECONDS)
        yield progress

    def stop(self, *, now: bool = False) -> None:
        if self._work.done():
            return
        self._tracker.set(phase="stopping")
        if self._batch and not now:
            self._batch.finish_groups()
        elif not self._work.cancelling():
            self._work.cancel()

    async def finished(self) -> Progress:
        await self._ended.wait()
        if not self._work.cancelled():
            self._work.result()
        return self.progress

    async def _run(self) -> BatchEnd:
        design, history, tracker = self._design, self._history, self._tracker
        pending = [trial for trial in design.trials if not history.is_finished(trial)]
        checked = await preflight(design, pending, self._executor, tracker)
        check_sandboxes(design, history, checked.sandboxes)
        trials = [trial for trial in design.trials if history.is_finished(trial) or checked.allows(trial)]
        tracker.keep(trials)
        tracker.set(left_out=checked.left_out)
        record = make_record(design, history, trials, checked.left_out, checked.sandboxes)
        await in_thread(write_experiment, design.folder, record)
        if not trials:
            first = checked.left_out[0]
            raise HarnessError(f"every session has a feature that is left out; {first.task}: {first.reason}")
        self._batch = TrialBatch(design, history, trials, checked.sandboxes, self._executor, tracker)
        tracker.set(phase="running")
        return await self._batch.run()

    def _end(self, work: asyncio.Task[BatchEnd]) -> None:
        end = BatchEnd("stopped")
        if not work.cancelled():
            end = BatchEnd("errors", str(error)) if (error := work.exception()) else work.result()
        ending, reason = end.ending, end.reason
        progress = self.progress
        if ending == "stopped" and all(trial.standing == "finished" for trial in progress.trials):
            ending = "complete"
        elif ending == "stopped":
            reason = "it was stopped; run the same command to carry on"
        self._tracker.set(phase="ended", ending=ending, reason=reason, seconds=time.monotonic() - self._began)
        self._ended.set()

    async def aclose(self) -> None:
        self.stop(now=True)
        await to_completion(self._ended.wait())


@contextlib.asynccontextmanager
async def start_experiment(
    design: ExperimentDesign, *, scheduler: str | None = None, executor: Executor | None = None
) -> AsyncIterator[ExperimentRun]:
    """Leaving the block early interrupts the sessions, and waits until nothing of them runs.

    Jobs go to `executor`, or else to the Dask scheduler at that address, or else stay in this process.
    """
    _allow_many_files()
    async with contextlib.AsyncExitStack() as stack:
        stack.enter_context(lock_run_folder(design.folder))
        history = await in_thread(read_earlier_runs, design)
        for folder, attempt in history.attempts.items():
            if not attempt.is_finished:
                refuse_if_running(folder)
        tracker = ProgressTracker(design, history)
        executor = executor or await stack.enter_async_context(_open_executor(scheduler, tracker.note))
        yield await stack.enter_async_context(
            contextlib.aclosing(ExperimentRun(design, history, executor, tracker))
        )


def _open_executor(
    scheduler: str | None, tell: Callable[[str], None]
) -> contextlib.AbstractAsyncContextManager[Executor]:
    if scheduler is None:
        return contextlib.nullcontext(LocalExecutor())
    if importlib.util.find_spec("distributed") is None:
        raise InputError(f"--scheduler needs Dask; install it with: {install_command('dask')}")
    from pairlab.experiments.dask.executor import connect

    return connect(scheduler, tell)


def _allow_many_files() -> None:
    """Each session holds a log, a socket and its commands' pipes, and macOS starts with 256 in all."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _OPEN_FILES)
    if 0 <= soft < wanted:
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def estimate(design: ExperimentDesign) -> dict[str, Any]:
    """What `--dry-run --json` prints. It writes nothing, and comes before the reference check."""
    history = read_earlier_runs(design)
    groups: dict[object, list[PlannedTrial]] = defaultdict(list)
    for trial in design.trials:
        groups[trial.group].append(trial)
    return {
        "name": design.name,
        "out": str(design.folder),
        "tasks": len(design.task_hashes),
        "groups": len({(trial.task.name, trial.features) for trial in design.trials}),
        "repeats": design.file.repeats,
        **_figures(design.trials, history),
        "largest_reserve": round(max(_most(trials, history) for trials in groups.values()), 6),
        "spent": round(history.spent, 6),
        "budget": design.file.budget,
        "unpriced": design.unpriced,
        "conditions": [
            {
                "name": arm.name,
                "seats": list(arm.condition.seats),
                "scripted": arm.condition.scripted,
                **_figures([trial for trial in design.trials if trial.arm is arm], history),
            }
            for arm in design.arms
        ],
    }


def _figures(trials: Sequence[PlannedTrial], history: EarlierRuns) -> dict[str, Any]:
    left = [trial for trial in trials if not history.is_finished(trial)]
    is_unknown = any(trial.arm.unpriced for trial in left)
    return {
        "sessions": len(trials),
        "finished": len(trials) - len(left),
        "max_cost": None if is_unknown else round(_most(left, history), 6),
    }


def _most(trials: Sequence[PlannedTrial], history: EarlierRuns) -> float:
    return sum(trial.arm.most_cost for trial in trials if not history.is_finished(trial))
