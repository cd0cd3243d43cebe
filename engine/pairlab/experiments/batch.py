"""Runs a batch of sessions within a budget and limits on concurrency, and retries those that end in error."""

from __future__ import annotations

import asyncio
import contextlib
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from pairlab.errors import PairlabError
from pairlab.experiments.design import Design, PlannedTrial
from pairlab.experiments.executor import Executor, WorkerLost
from pairlab.experiments.history import Attempt, EarlierRuns, read_attempt, set_aside
from pairlab.experiments.job import JobProgress
from pairlab.experiments.progress import Ending, ProgressTracker, figures_of
from pairlab.record.experiment import read_experiment, write_experiment
from pairlab.threads import in_thread, to_completion

_ROUNDING = 1e-9

GIVE_UP_AFTER = 3
"""How many trials of one condition may use up their attempts in a row before the run ends."""
MOST_LOSSES = 10
"""A job that takes down every worker it is given must not go round for ever."""


@dataclass(eq=False, slots=True)
class PendingTrial:
    """A trial that has work left."""

    trial: PlannedTrial
    most: float
    """What its attempt may cost in all."""
    cost: float = 0
    """What that attempt has cost so far."""

    @property
    def reserve(self) -> float:
        return max(0.0, self.most - self.cost)


class Schedule:
    """A group is let in only when the budget covers the most that it and all those under way can cost."""

    def __init__(
        self,
        groups: Iterable[list[PendingTrial]],
        *,
        spent: float,
        budget: float | None,
        concurrency: int,
        provider_limits: Mapping[str, int],
    ) -> None:
        self.spent = spent
        self.running: set[PendingTrial] = set()
        self._groups = deque(groups)
        self._again: deque[list[PendingTrial]] = deque()
        self._ready: list[PendingTrial] = []
        self._begun: set[object] = set()
        self._budget = budget
        self._concurrency = concurrency
        self._provider_limits = provider_limits

    @property
    def next_reserve(self) -> float | None:
        """What the group that waits to be let in could cost, if there is one."""
        line = self._again or self._groups
        return sum(claim.reserve for claim in line[0]) if line else None

    def take(self) -> PendingTrial | None:
        """The next trial that may start now, which is then counted as running."""
        while len(self.running) < self._concurrency:
            busy = Counter(name for claim in self.running for name in claim.trial.arm.providers)
            full = {name for name, limit in self._provider_limits.items() if busy[name] >= limit}
            if claim := next((one for one in self._ready if not one.trial.arm.providers & full), None):
                self._ready.remove(claim)
                self.running.add(claim)
                self._begun.add(claim.trial.group)
                return claim
            # A condition with a free provider must not run far ahead of those that it is compared with.
            if len(self._ready) >= self._concurrency or not self._let_in():
                break
        return None

    def charge(self, claim: PendingTrial, cost: float) -> None:
        """`cost` is all that the claim's attempt has cost."""
        self.spent += cost - claim.cost
        claim.cost = cost

    def release(self, claim: PendingTrial, *, again: bool) -> None:
        """Another attempt needs a reserve of its own, and comes before any new group."""
        self.running.remove(claim)
        if again:
            self._again.append([PendingTrial(claim.trial, claim.trial.arm.most_cost)])

    def close(self, *, finish_groups: bool) -> None:
        self._groups.clear()
        self._ready = [claim for claim in self._ready if finish_groups and claim.trial.group in self._begun]
        if not finish_groups:
            self._again.clear()

    def _let_in(self) -> bool:
        """Never a cheaper group in place of the next, which would bend the sample."""
        if (wanted := self.next_reserve) is None:
            return False
        reserved = sum(claim.reserve for claim in (*self.running, *self._ready))
        if wanted and self._budget is not None and self.spent + reserved + wanted > self._budget + _ROUNDING:
            return False
        if self._again:
            self._ready[:0] = self._again.popleft()
        else:
            self._ready += self._groups.popleft()
        return True


class LostCost:
    """A remote session counts as lost until it arrives, so that killing this process forgives nothing."""

    def __init__(self, folder: Path, before: float) -> None:
        self._folder = folder
        self._lost = self._saved = before
        self._away: dict[PendingTrial, float] = {}
        self._changed = asyncio.Event()
        self._turn = asyncio.Lock()

    def note_away(self, claim: PendingTrial) -> None:
        self._away[claim] = claim.cost
        self._changed.set()

    async def settle(self, claim: PendingTrial, *, is_lost: bool) -> None:
        self._away.pop(claim, None)
        self._lost += claim.cost if is_lost else 0
        await self._save()

    async def keep_up(self) -> NoReturn:
        while True:
            await self._changed.wait()
            self._changed.clear()
            # A folder that cannot be written ends the run when the next attempt is settled.
            with contextlib.suppress(PairlabError):
                await to_completion(self._save())

    async def _save(self) -> None:
        async with self._turn:
            if (total := self._lost + sum(self._away.values())) != self._saved:
                await in_thread(self._write, total)
                self._saved = total

    def _write(self, total: float) -> None:
        write_experiment(self._folder, read_experiment(self._folder).model_copy(update={"lost_cost": total}))


class Dispatch:
    def __init__(
        self,
        design: Design,
        history: EarlierRuns,
        trials: Sequence[PlannedTrial],
        sandboxes: Mapping[str, str],
        executor: Executor,
        board: ProgressTracker,
    ) -> None:
        self._design, self._executor, self._board = design, executor, board
        self._history, self._sandboxes = history, sandboxes
        self._attempts = dict(history.attempts)
        self._failures: Counter[PlannedTrial] = Counter()
        self._losses: Counter[PlannedTrial] = Counter()
        self._streaks: Counter[str] = Counter()
        self._halt: tuple[Ending, str] | None = None
        self._lost = LostCost(design.folder, history.record.lost_cost if history.record else 0)
        self._schedule = Schedule(
            self._groups(trials),
            spent=history.spent,
            budget=design.file.budget,
            concurrency=design.file.concurrency,
            provider_limits=design.file.providers,
        )

    def finish_groups(self) -> None:
        self._halt = self._halt or ("stopped", "")
        self._schedule.close(finish_groups=True)

    async def run(self) -> tuple[Ending, str]:
        """Cancelling this interrupts every session, and waits until nothing of them runs."""
        running: set[asyncio.Task[None]] = set()
        keeping_up = asyncio.create_task(self._lost.keep_up())
        try:
            while True:
                running |= {
                    asyncio.create_task(self._try(claim)) for claim in iter(self._schedule.take, None)
                }
                if not running:
                    return self._halt or self._ending()
                done, running = await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
                for task in done:
                    task.result()
        finally:
            for unfinished in (*running, keeping_up):
                unfinished.cancel()
            await to_completion(asyncio.gather(*running, keeping_up, return_exceptions=True))

    def _groups(self, trials: Sequence[PlannedTrial]) -> list[list[PendingTrial]]:
        """Later verdicts cost nothing, so they come first, and then the groups that an earlier run began."""
        groups: dict[object, list[PendingTrial]] = defaultdict(list)
        to_judge = []
        for trial in trials:
            attempt = self._attempts.get(trial.folder)
            if attempt is None or not attempt.is_finished:
                cost = attempt.cost if attempt and self._can_go_on(attempt) else 0
                groups[trial.group].append(PendingTrial(trial, trial.arm.most_cost, cost))
            elif _unjudged(trial, attempt) and self._executor.resumes:
                to_judge.append([PendingTrial(trial, 0, attempt.cost)])
            elif rules := _unjudged(trial, attempt):
                self._board.note(f"To judge finished sessions by {rules} too, run without --scheduler.")
        begun = {trial.group for trial in trials if trial.folder in self._attempts}
        return to_judge + sorted(groups.values(), key=lambda claims: claims[0].trial.group not in begun)

    def _can_go_on(self, attempt: Attempt) -> bool:
        return attempt.outcome != "error" and self._executor.resumes

    async def _try(self, claim: PendingTrial) -> None:
        trial, board = claim.trial, self._board
        fault: PairlabError | None = None
        try:
            self._make_way(trial)
            # No sandbox is never passed on as if it had been asked for.
            sandbox = self._sandboxes.get(trial.task.name)
            job = self._design.job(trial, None if sandbox == "none" else sandbox)
            await self._executor.run(job, trial.folder, lambda pulse: self._hear(claim, pulse))
        except PairlabError as error:
            fault = error
        except Exception as error:
            fault = PairlabError(f"{type(error).__name__}: {error}")
        finally:
            attempt = await to_completion(self._settle(claim))
        is_finished = attempt is not None and attempt.is_finished
        self._schedule.release(claim, again=not is_finished and self._may_retry(trial, attempt, fault))
        if attempt and is_finished:
            self._streaks[trial.arm.name] = 0
            if (rules := _unjudged(trial, attempt)) and self._executor.resumes:
                board.note(f"{_name(trial)} could not be judged by {rules}: {fault or 'the harness failed'}")

    def _make_way(self, trial: PlannedTrial) -> None:
        board, attempt = self._board, self._attempts.get(trial.folder)
        if attempt and attempt.is_finished:
            return
        # One that the harness broke off in this run is not merely interrupted.
        if attempt and (not self._can_go_on(attempt) or self._failures[trial] or self._losses[trial]):
            set_aside(trial.folder, attempt)
            del self._attempts[trial.folder]
            board.change(trial, has_session=False, cost=0, steps=0, retried=board[trial].retried + 1)
        board.change(trial, standing="running", outcome=None)

    def _hear(self, claim: PendingTrial, pulse: JobProgress) -> None:
        self._charge(claim, pulse.cost)
        if not self._executor.resumes:
            self._lost.note_away(claim)
        self._board.change(
            claim.trial,
            standing="judging" if pulse.judging else "running",
            has_session=self._executor.resumes,
            cost=pulse.cost,
            steps=pulse.steps,
        )

    def _charge(self, claim: PendingTrial, cost: float) -> None:
        self._schedule.charge(claim, cost)
        self._board.set(spent=self._schedule.spent)

    async def _settle(self, claim: PendingTrial) -> Attempt | None:
        """The folder has the last word, whatever the executor said."""
        trial = claim.trial
        attempt = await in_thread(read_attempt, trial.folder)
        await self._lost.settle(claim, is_lost=attempt is None)
        if attempt is None:
            self._board.change(trial, standing="waiting", has_session=False, cost=0, steps=0)
            return None
        self._attempts[trial.folder] = attempt
        self._charge(claim, attempt.cost)
        standing = "finished" if attempt.is_finished else "waiting"
        self._board.change(trial, standing=standing, reason=attempt.reason, **figures_of(attempt))
        return attempt

    def _may_retry(self, trial: PlannedTrial, attempt: Attempt | None, fault: PairlabError | None) -> bool:
        reason = " ".join(str(fault or (attempt and attempt.reason) or "it ended with no verdict").split())
        (self._losses if isinstance(fault, WorkerLost) else self._failures)[trial] += 1
        is_spent = self._failures[trial] > self._design.file.retries or self._losses[trial] > MOST_LOSSES
        is_halted = self._halt is not None and self._halt[0] == "errors"
        if not (is_spent or is_halted):
            self._board.change(trial, reason=reason)
            return True
        self._board.change(trial, standing="error", reason=reason)
        self._board.note(f"{_name(trial)} failed: {reason}")
        # Or else a few trials that always fail would end every later run before it reached the rest.
        earlier = self._history.attempts.get(trial.folder)
        self._streaks[trial.arm.name] += not (earlier and earlier.outcome == "error")
        if self._streaks[trial.arm.name] >= GIVE_UP_AFTER and not is_halted:
            cause = f"{GIVE_UP_AFTER} sessions of {trial.arm.name} failed in a row, so no more were started"
            self._halt = ("errors", f"{cause}: {reason}")
            self._schedule.close(finish_groups=False)
            self._board.set(phase="stopping")
        return False

    def _ending(self) -> tuple[Ending, str]:
        wanted, spent, budget = self._schedule.next_reserve, self._schedule.spent, self._design.file.budget
        if wanted is not None and budget is not None:
            return "budget", (
                f"${spent:,.2f} of the ${budget:,.2f} budget is spent, and the next sessions could cost"
                f" ${wanted:,.2f}; raise --budget to go on"
            )
        failed = [trial for trial in self._board.snapshot().trials if trial.standing == "error"]
        if failed:
            count = "1 session" if len(failed) == 1 else f"{len(failed)} sessions"
            return "errors", f"{count} ended in a harness error: {failed[-1].reason}"
        return "complete", ""


def _unjudged(trial: PlannedTrial, attempt: Attempt) -> str:
    return " and ".join(rules for rules in trial.arm.condition.also_judge if rules not in attempt.judged_by)


def _name(trial: PlannedTrial) -> str:
    return f"{trial.arm.name} on {trial.task.name} {','.join(map(str, trial.features))}"
