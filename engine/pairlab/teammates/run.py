"""Runs a stream of tasks with the teammates that its pool chooses, or carries on with one."""

from __future__ import annotations

import asyncio
from collections import deque
from collections.abc import Callable
from functools import partial
from pathlib import Path

from pairlab.errors import HarnessError, InputError, PairlabError
from pairlab.experiments.batch import GIVE_UP_AFTER, ROUNDING, Batch, BatchEnd, BatchItem, Schedule
from pairlab.experiments.design import PlannedTrial
from pairlab.experiments.history import EarlierRuns, lock_run_folder, refuse_if_running
from pairlab.experiments.job import Executor, JobProgress
from pairlab.experiments.local import LocalExecutor
from pairlab.experiments.progress import ProgressTracker
from pairlab.experiments.run import preflight
from pairlab.experiments.sampling import session_seed
from pairlab.llm.checks import check_model
from pairlab.record.experiment import SESSIONS_NAME, LeftOut
from pairlab.record.log import is_session
from pairlab.teammates.choice import Choice, ChoiceResult
from pairlab.teammates.choose import choose
from pairlab.teammates.pool import ChoiceLog, has_choice_log, read_choice_log
from pairlab.teammates.run_file import TaskStream
from pairlab.threads import in_thread


class LiveRun:
    """All that it knows between runs is in the pool's log, and each choice is there before its session."""

    def __init__(
        self, stream: TaskStream, tell: Callable[[str], None], executor: Executor | None = None
    ) -> None:
        self.stream = stream
        self.ledger = ChoiceLog(name=stream.pool.name, options=stream.pool.options)
        self.slots = {slot.name: slot for slot in stream.slots}
        self.left_out: tuple[LeftOut, ...] = ()
        self.has_begun = False
        self.tell, self.executor = tell, executor or LocalExecutor()
        self.sandboxes: dict[str, str] = {}

    @property
    def done(self) -> set[str]:
        """The slots that have a reward."""
        rewarded = (choice for choice in self.ledger.choices if choice.reward is not None)
        return {choice.occasion.slot or "" for choice in rewarded} & self.slots.keys()

    async def run(self) -> BatchEnd:
        """Cancelling this interrupts the sessions, and waits until nothing of them runs."""
        with lock_run_folder(self.stream.pool.folder, "a pool", _check_is_a_pools):
            await self._get_ready()
            self.has_begun = True
            try:
                return await _ChoiceBatch(self).run()
            finally:
                self.ledger = await in_thread(self.stream.pool.record_results)

    async def _get_ready(self) -> None:
        stream, pool = self.stream, self.stream.pool
        if has_choice_log(pool.folder):
            before = await in_thread(read_choice_log, pool.folder)
            _check_carries_on(stream, before)
            self.ledger = await in_thread(pool.read)
        done = self.done
        trials = [trial for slot in stream.slots if slot.name not in done for trial in slot.trials]
        if trials and stream.chooser and stream.chooser.named:
            await in_thread(check_model, stream.chooser.named)
        self.tell("Checking the keys and each feature's reference.")
        checked = await preflight(
            stream.design, trials, self.executor, ProgressTracker(stream.design, EarlierRuns())
        )
        self.left_out, self.sandboxes = checked.left_out, dict(checked.sandboxes)
        for one in self.left_out:
            self.tell(f"Left out: {one.task} feature {one.feature}, since {one.reason}")
        self.slots = {
            name: slot for name, slot in self.slots.items() if name in done or checked.allows(slot.trials[0])
        }
        if not self.slots:
            first = self.left_out[0]
            raise HarnessError(f"every task has a feature that is left out; {first.task}: {first.reason}")
        stale = ChoiceResult(standing="error", reason="it left the file before its session was made")
        waiting = (choice for choice in self.ledger.choices if choice.result is None)
        self.ledger = await in_thread(
            pool.record_results, {one.id: stale for one in waiting if not self.trial_for(one)}
        )

    def trial_for(self, choice: Choice) -> PlannedTrial | None:
        """A session that exists goes on as it was made, whatever the file now says."""
        stream, slot = self.stream, self.slots.get(choice.occasion.slot or "")
        ids = [candidate.id for candidate in stream.candidates]
        if slot and slot.occasion == choice.occasion and choice.teammate.id in ids:
            return slot.trials[ids.index(choice.teammate.id)]
        return stream.design.trials[0] if is_session(stream.pool.folder / choice.session) else None


class _ChoiceBatch(Batch[str]):
    """Its items are the names of the stream's tasks. Each attempt begins with a choice of teammate."""

    def __init__(self, run: LiveRun) -> None:
        self._run, stream, file = run, run.stream, run.stream.design.file
        self._choices = {one.occasion.slot or "": one for one in run.ledger.choices if one.result is None}
        self._errors_in_a_row = 0
        self._saving = asyncio.Lock()
        # A paid chooser has no cap to reserve, but must not be asked once the budget is spent.
        reserve = stream.reserve or (2 * ROUNDING if stream.chooser and not stream.chooser.is_free else 0)
        done = run.done
        names = dict.fromkeys([*self._choices, *(name for name in run.slots if name not in done)])
        schedule = Schedule(
            ([BatchItem(name, reserve)] for name in names),
            spent=run.ledger.spent,
            budget=file.budget,
            concurrency=file.concurrency,
            provider_limits={},
        )
        super().__init__(schedule, run.executor, file.retries)

    async def prepare(self, item: BatchItem[str]) -> None:
        if item.work not in self._choices:
            stream, slot = self._run.stream, self._run.slots[item.work]
            chooser = stream.chooser.named if stream.chooser else None
            place = partial("{0}/{2:05}-{1}".format, SESSIONS_NAME, slot.name)
            self._choices[slot.name] = await choose(
                stream.pool, slot.occasion, stream.candidates, place, chooser
            )
            await self._save({})

    async def attempt(self, item: BatchItem[str]) -> PairlabError | None:
        run, choice = self._run, self._choices.pop(item.work)
        pool, design, trial = run.stream.pool, run.stream.design, run.trial_for(choice)
        assert trial
        job = design.job(trial, run.sandboxes.get(trial.task.name))
        seed = session_seed(design.file.seed, choice.occasion.slot)
        job = job.model_copy(update={"trial": choice.mark(pool.name), "seed": seed})
        latest = deque([JobProgress()], maxlen=1)
        reason = str(
            await self.run_job(job, pool.folder / choice.session, latest.append) or "it ended with no verdict"
        )
        # The pool takes this result only if the session's folder holds none.
        await self._save(
            {choice.id: ChoiceResult(standing="error", session_cost=latest[0].cost, reason=reason)}
        )
        result = run.ledger.choices[choice.number - 1].result
        assert result
        run.tell(f"{len(run.done)}/{len(run.slots)}  {_describe(choice, result)}")
        self._errors_in_a_row = 0 if result.standing == "judged" else self._errors_in_a_row + 1
        # A task that always fails uses up its own attempts, and must not end the run by itself.
        if self._errors_in_a_row >= GIVE_UP_AFTER + design.file.retries and run.slots.keys() - run.done:
            self.give_up(
                f"{self._errors_in_a_row} sessions failed in a row, so no more were started: {result.reason}"
            )
        return PairlabError(result.reason) if item.work in run.slots.keys() - run.done else None

    def errors_left(self) -> str:
        run = self._run
        if not (missing := run.slots.keys() - run.done):
            return ""
        last = next(one.result for one in reversed(run.ledger.choices) if one.occasion.slot in missing)
        return f"{len(missing)} of the tasks ended in a harness error: {last.reason if last else ''}"

    async def _save(self, results: dict[str, ChoiceResult]) -> None:
        # One at a time, or an older reading could replace a newer one.
        async with self._saving:
            self._run.ledger = await in_thread(self._run.stream.pool.record_results, results)
            self.schedule.spent = self._run.ledger.spent


def _check_carries_on(stream: TaskStream, before: ChoiceLog) -> None:
    folder, now = stream.pool.folder, stream.pool.options
    pairs = {
        "name": (before.name, stream.pool.name),
        "policy": (before.options.policy, now.policy),
        "seed": (before.options.seed, now.seed),
    }
    for key, (old, new) in pairs.items():
        if before.choices and old != new:
            raise InputError(f"the {key} in {folder} is {old}, not {new}; put it back, or give another --out")
    for choice in before.choices:
        place = folder / choice.session
        if choice.result is None and is_session(place):
            refuse_if_running(place)


def _describe(choice: Choice, result: ChoiceResult) -> str:
    occasion = choice.occasion
    words = {
        "judged": "passed" if result.passed else "did not pass",
        "failed": f"its seat failed, which earns 0: {result.reason}",
        "error": f"a harness error, which teaches nothing: {result.reason}",
        "steered": "steered, which teaches nothing",
    }
    work = f"{occasion.task} {','.join(map(str, occasion.features))}"
    return f"{work} with {choice.teammate.label}: {words[result.standing]}"


def _check_is_a_pools(folder: Path) -> None:
    if (
        folder.exists()
        and not has_choice_log(folder)
        and any(not path.name.startswith(".") for path in folder.iterdir())
    ):
        raise InputError(f"{folder} already holds something else; give --out a new or empty folder")
