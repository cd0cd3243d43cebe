"""Runs a stream of tasks with the teammates that its pool chooses, or carries on with one."""

from __future__ import annotations

import asyncio
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from pairlab.errors import HarnessError, InputError, PairlabError
from pairlab.experiments.batch import GIVE_UP_AFTER
from pairlab.experiments.design import PlannedTrial
from pairlab.experiments.executor import Executor
from pairlab.experiments.history import EarlierRuns, holding
from pairlab.experiments.job import JobProgress
from pairlab.experiments.local import LocalExecutor
from pairlab.experiments.progress import Ending, ProgressTracker
from pairlab.experiments.run import preflight
from pairlab.experiments.sampling import draw
from pairlab.llm.checks import check_model
from pairlab.record.experiment import SESSIONS_NAME, LeftOut
from pairlab.record.log import is_running, is_session
from pairlab.teammates.choice import Choice, ChoiceResult
from pairlab.teammates.choose import choose
from pairlab.teammates.pool import ChoiceLog, has_ledger, read_ledger
from pairlab.teammates.run_file import StreamTask, TaskStream
from pairlab.threads import in_thread, to_completion


@dataclass(frozen=True)
class Ended:
    ending: Ending
    reason: str = ""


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
        self._tell, self._executor = tell, executor or LocalExecutor()
        self._sandboxes: dict[str, str] = {}
        self._errors: Counter[str] = Counter()
        self._streak: list[str] = []
        self._settling = asyncio.Lock()

    @property
    def done(self) -> set[str]:
        """The slots that have a reward."""
        rewarded = (choice for choice in self.ledger.choices if choice.reward is not None)
        return {choice.occasion.slot or "" for choice in rewarded} & self.slots.keys()

    async def run(self) -> Ended:
        """Cancelling this interrupts the sessions, and waits until nothing of them runs."""
        with holding(self.stream.pool.folder, "a pool", _check_is_a_pools):
            await self._get_ready()
            self.has_begun = True
            running: dict[asyncio.Task[None], str] = {}
            try:
                return await self._work(running)
            finally:
                for task in running:
                    task.cancel()
                await to_completion(asyncio.gather(*running, return_exceptions=True))
                self.ledger = await in_thread(self.stream.pool.settle)

    async def _get_ready(self) -> None:
        stream, pool = self.stream, self.stream.pool
        if has_ledger(pool.folder):
            before = await in_thread(read_ledger, pool.folder)
            _check_carries_on(stream, before)
            self.ledger = await in_thread(pool.read)
        done = self.done
        trials = [trial for slot in stream.slots if slot.name not in done for trial in slot.trials]
        if trials and stream.chooser and stream.chooser.named:
            await in_thread(check_model, stream.chooser.named)
        self._tell("Checking the keys and each feature's reference.")
        clearance = await preflight(
            stream.design, trials, self._executor, ProgressTracker(stream.design, EarlierRuns())
        )
        self.left_out, self._sandboxes = clearance.left_out, dict(clearance.sandboxes)
        for one in self.left_out:
            self._tell(f"Left out: {one.task} feature {one.feature}, since {one.reason}")
        self.slots = {
            name: slot
            for name, slot in self.slots.items()
            if name in done or clearance.allows(slot.trials[0])
        }
        if not self.slots:
            first = self.left_out[0]
            raise HarnessError(f"every task has a feature that is left out; {first.task}: {first.reason}")
        stale = ChoiceResult(standing="error", reason="it left the file before its session was made")
        waiting = (choice for choice in self.ledger.choices if choice.result is None)
        self.ledger = await in_thread(
            pool.settle, {one.id: stale for one in waiting if not self._trial_for(one)}
        )

    def _trial_for(self, choice: Choice) -> PlannedTrial | None:
        """A session that exists goes on as it was made, whatever the file now says."""
        stream, slot = self.stream, self.slots.get(choice.occasion.slot or "")
        ids = [candidate.id for candidate in stream.candidates]
        if slot and slot.occasion == choice.occasion and choice.teammate.id in ids:
            return slot.trials[ids.index(choice.teammate.id)]
        return stream.design.trials[0] if is_session(stream.pool.folder / choice.session) else None

    async def _work(self, running: dict[asyncio.Task[None], str]) -> Ended:
        file = self.stream.design.file
        begun = deque(choice for choice in self.ledger.choices if choice.result is None)
        taken = self.done | {choice.occasion.slot for choice in begun}
        waiting = deque(slot for name, slot in self.slots.items() if name not in taken)
        while True:
            while (begun or waiting) and len(running) < file.concurrency and not self._obstacle(len(running)):
                choice = begun.popleft() if begun else await self._choose(waiting.popleft())
                running[asyncio.create_task(self._try(choice))] = choice.occasion.slot or ""
            if not running:
                return (self._obstacle(0) if begun or waiting else None) or self._ending()
            finished, _ = await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
            for task in finished:
                name = running.pop(task)
                task.result()
                if name in self.slots and name not in self.done and self._errors[name] <= file.retries:
                    waiting.appendleft(self.slots[name])

    def _obstacle(self, under_way: int) -> Ended | None:
        file, spent, reserve = self.stream.design.file, self.ledger.spent, self.stream.reserve
        # A task that always fails uses up its own attempts, and must not end the run by itself.
        if len(self._streak) >= GIVE_UP_AFTER + file.retries:
            cause = f"{len(self._streak)} sessions failed in a row, so no more were started"
            return Ended("errors", f"{cause}: {self._streak[-1]}")
        could_cost = spent + (under_way + 1) * reserve
        is_paid = reserve or (self.stream.chooser and not self.stream.chooser.is_free)
        if file.budget is not None and is_paid and (could_cost > file.budget + 1e-9 or spent >= file.budget):
            return Ended(
                "budget",
                f"${spent:,.2f} of the ${file.budget:,.2f} budget is spent, and the next session could cost"
                f" ${reserve:,.2f}; raise --budget to go on",
            )
        return None

    def _ending(self) -> Ended:
        if not (missing := self.slots.keys() - self.done):
            return Ended("complete")
        last = next(one.result for one in reversed(self.ledger.choices) if one.occasion.slot in missing)
        reason = last.reason if last else ""
        return Ended("errors", f"{len(missing)} of the tasks ended in a harness error: {reason}")

    async def _choose(self, slot: StreamTask) -> Choice:
        stream = self.stream
        chooser = stream.chooser.named if stream.chooser else None
        place = partial("{0}/{2:05}-{1}".format, SESSIONS_NAME, slot.name)
        choice = await choose(stream.pool, slot.occasion, stream.candidates, place, chooser)
        await self._settle({})
        return choice

    async def _try(self, choice: Choice) -> None:
        pool, design, trial = self.stream.pool, self.stream.design, self._trial_for(choice)
        assert trial
        # No sandbox is never passed on as if it had been asked for.
        sandbox = self._sandboxes.get(trial.task.name)
        job = design.job(trial, None if sandbox == "none" else sandbox)
        seed = draw(design.file.seed, choice.occasion.slot) % 2**31
        job = job.model_copy(update={"trial": choice.mark(pool.name), "seed": seed})
        pulses, fault = deque([JobProgress()], maxlen=1), "it ended with no verdict"
        try:
            await self._executor.run(job, pool.folder / choice.session, pulses.append)
        except Exception as error:
            fault = str(error) if isinstance(error, PairlabError) else f"{type(error).__name__}: {error}"
        await self._settle(
            {choice.id: ChoiceResult(standing="error", session_cost=pulses[0].cost, reason=fault)}
        )
        result = self.ledger.choices[choice.number - 1].result
        assert result
        self._errors[choice.occasion.slot or ""] += result.standing == "error"
        self._streak = [] if result.standing == "judged" else [*self._streak, result.reason]
        self._tell(f"{len(self.done)}/{len(self.slots)}  {_story(choice, result)}")

    async def _settle(self, results: dict[str, ChoiceResult]) -> None:
        # One at a time, or an older reading could replace a newer one.
        async with self._settling:
            self.ledger = await in_thread(self.stream.pool.settle, results)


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
        if choice.result is None and is_session(place) and is_running(place):
            raise InputError(f"{place} is running in another terminal; wait for it, or stop it")


def _story(choice: Choice, result: ChoiceResult) -> str:
    occasion = choice.occasion
    words = {
        "judged": "passed" if result.passed else "did not pass",
        "failed": f"its seat failed, which earns 0: {result.reason}",
        "error": f"a harness error, which teaches nothing: {result.reason}",
    }
    work = f"{occasion.task} {','.join(map(str, occasion.features))}"
    return f"{work} with {choice.teammate.label}: {words[result.standing]}"


def _check_is_a_pools(folder: Path) -> None:
    if (
        folder.exists()
        and not has_ledger(folder)
        and any(not path.name.startswith(".") for path in folder.iterdir())
    ):
        raise InputError(f"{folder} already holds something else; give --out a new or empty folder")
