"""An experiment's trials as a batch: which of them are left, and what each attempt leaves on record."""

from __future__ import annotations

import asyncio
import contextlib
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NoReturn

from pairlab.errors import PairlabError
from pairlab.experiments.batch import GIVE_UP_AFTER, Batch, BatchEnd, BatchItem, Schedule
from pairlab.experiments.design import ExperimentDesign, PlannedTrial
from pairlab.experiments.history import Attempt, EarlierRuns, attempt_in, move_to_retried
from pairlab.experiments.job import Executor, JobProgress
from pairlab.experiments.progress import ProgressTracker, figures_of
from pairlab.record.experiment import read_experiment, write_experiment
from pairlab.text.wording import count
from pairlab.threads import in_thread, to_completion


class LostCost:
    """A remote session counts as lost until it arrives, so that killing this process loses no cost."""

    def __init__(self, folder: Path, before: float) -> None:
        self._folder = folder
        self._lost = self._saved = before
        self._remote: dict[BatchItem[PlannedTrial], float] = {}
        self._changed = asyncio.Event()
        self._saving = asyncio.Lock()

    def note_remote(self, item: BatchItem[PlannedTrial]) -> None:
        self._remote[item] = item.cost
        self._changed.set()

    async def close_attempt(self, item: BatchItem[PlannedTrial], *, is_lost: bool) -> None:
        self._remote.pop(item, None)
        self._lost += item.cost if is_lost else 0
        await self._save()

    async def keep_saving(self) -> NoReturn:
        while True:
            await self._changed.wait()
            self._changed.clear()
            # A folder that cannot be written ends the run when the next attempt ends.
            with contextlib.suppress(PairlabError):
                await to_completion(self._save())

    async def _save(self) -> None:
        async with self._saving:
            if (total := self._lost + sum(self._remote.values())) != self._saved:
                await in_thread(self._write, total)
                self._saved = total

    def _write(self, total: float) -> None:
        write_experiment(self._folder, read_experiment(self._folder).model_copy(update={"lost_cost": total}))


class TrialBatch(Batch[PlannedTrial]):
    def __init__(
        self,
        design: ExperimentDesign,
        history: EarlierRuns,
        trials: Sequence[PlannedTrial],
        sandboxes: Mapping[str, str],
        executor: Executor,
        tracker: ProgressTracker,
    ) -> None:
        self._design, self._history, self._sandboxes, self._tracker = design, history, sandboxes, tracker
        self._attempts = dict(history.attempts)
        self._failures_in_a_row: Counter[str] = Counter()
        self._lost = LostCost(design.folder, history.record.lost_cost if history.record else 0)
        self.executor, file = executor, design.file
        schedule = Schedule(
            self._groups(trials),
            spent=history.spent,
            budget=file.budget,
            concurrency=file.concurrency,
            provider_limits=file.providers,
        )
        super().__init__(schedule, executor, file.retries)

    async def run(self) -> BatchEnd:
        saving = asyncio.create_task(self._lost.keep_saving())
        try:
            return await super().run()
        finally:
            saving.cancel()
            await to_completion(asyncio.gather(saving, return_exceptions=True))

    async def attempt(self, item: BatchItem[PlannedTrial]) -> PairlabError | None:
        trial = item.work
        try:
            self._clear_folder(trial)
            job = self._design.job(trial, self._sandboxes.get(trial.task.name))
            error = await self.run_job(
                job, trial.folder, lambda progress: self._note_progress(item, progress)
            )
        except (PairlabError, OSError) as cause:
            error = PairlabError(str(cause))
        finally:
            attempt = await to_completion(self._read_result(item))
        if attempt is None or not attempt.is_finished:
            return error or PairlabError((attempt and attempt.reason) or "it ended with no verdict")
        self._failures_in_a_row[trial.arm.name] = 0
        if (rules := _unjudged(trial, attempt)) and self.executor.resumes:
            self._tracker.note(
                f"{_name(trial)} could not be judged by {rules}: {error or 'the harness failed'}"
            )
        return None

    def note_error(self, item: BatchItem[PlannedTrial], reason: str, *, is_last: bool) -> None:
        trial, condition = item.work, item.work.arm.name
        self._tracker.change(trial, reason=reason)
        if not is_last:
            return
        self._tracker.change(trial, standing="error")
        self._tracker.note(f"{_name(trial)} failed: {reason}")
        # Or else a few trials that always fail would end every later run before it reached the rest.
        earlier = self._history.attempts.get(trial.folder)
        self._failures_in_a_row[condition] += not (earlier and earlier.outcome == "error")
        if self._failures_in_a_row[condition] >= GIVE_UP_AFTER:
            self.give_up(
                f"{GIVE_UP_AFTER} sessions of {condition} failed in a row, so no more were started: {reason}"
            )
            self._tracker.set(phase="stopping")

    def errors_left(self) -> str:
        failed = [trial for trial in self._tracker.snapshot().trials if trial.standing == "error"]
        return (
            f"{count(len(failed), 'session')} ended in a harness error: {failed[-1].reason}" if failed else ""
        )

    def _groups(self, trials: Sequence[PlannedTrial]) -> list[list[BatchItem[PlannedTrial]]]:
        """Later verdicts cost nothing, so they come first, and then the groups that an earlier run began."""
        groups: dict[object, list[BatchItem[PlannedTrial]]] = defaultdict(list)
        to_judge = []
        for trial in trials:
            attempt, arm = self._attempts.get(trial.folder), trial.arm
            if attempt is None or not attempt.is_finished:
                cost = attempt.cost if attempt and self._can_resume(attempt) else 0
                groups[trial.group].append(BatchItem(trial, arm.most_cost, cost, trial.group, arm.providers))
            elif _unjudged(trial, attempt) and self.executor.resumes:
                to_judge.append([BatchItem(trial, 0, attempt.cost, trial.group, arm.providers)])
            elif rules := _unjudged(trial, attempt):
                self._tracker.note(f"To judge finished sessions by {rules} too, run without --scheduler.")
        begun = {trial.group for trial in trials if trial.folder in self._attempts}
        return to_judge + sorted(groups.values(), key=lambda items: items[0].group not in begun)

    def _can_resume(self, attempt: Attempt) -> bool:
        return attempt.outcome != "error" and self.executor.resumes

    def _clear_folder(self, trial: PlannedTrial) -> None:
        tracker, attempt = self._tracker, self._attempts.get(trial.folder)
        if attempt and attempt.is_finished:
            return
        # One that the harness broke off in this run is not merely interrupted.
        if attempt and (not self._can_resume(attempt) or self.has_failed(trial)):
            move_to_retried(trial.folder, attempt)
            del self._attempts[trial.folder]
            tracker.change(trial, has_session=False, cost=0, steps=0, retried=tracker[trial].retried + 1)
        tracker.change(trial, standing="running", outcome=None, steered=False)

    def _note_progress(self, item: BatchItem[PlannedTrial], progress: JobProgress) -> None:
        self._charge(item, progress.cost)
        if not self.executor.resumes:
            self._lost.note_remote(item)
        self._tracker.change(
            item.work,
            standing="judging" if progress.judging else "running",
            has_session=self.executor.resumes,
            cost=progress.cost,
            steps=progress.steps,
        )

    def _charge(self, item: BatchItem[PlannedTrial], cost: float) -> None:
        self.schedule.charge(item, cost)
        self._tracker.set(spent=self.schedule.spent)

    async def _read_result(self, item: BatchItem[PlannedTrial]) -> Attempt | None:
        """The folder has the last word, whatever the executor said."""
        trial = item.work
        attempt = await in_thread(attempt_in, trial.folder)
        await self._lost.close_attempt(item, is_lost=attempt is None)
        if attempt is None:
            self._tracker.change(trial, standing="waiting", has_session=False, cost=0, steps=0)
            return None
        self._attempts[trial.folder] = attempt
        self._charge(item, attempt.cost)
        standing = "finished" if attempt.is_finished else "waiting"
        self._tracker.change(trial, standing=standing, reason=attempt.reason, **figures_of(attempt))
        return attempt


def _unjudged(trial: PlannedTrial, attempt: Attempt) -> str:
    return " and ".join(rules for rules in trial.arm.condition.also_judge if rules not in attempt.judged_by)


def _name(trial: PlannedTrial) -> str:
    return f"{trial.arm.name} on {trial.task.name} {','.join(map(str, trial.features))}"
