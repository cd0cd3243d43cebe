"""Runs a batch of sessions within a budget and limits on concurrency, and retries those that end in error."""

from __future__ import annotations

import asyncio
from abc import ABC, abstractmethod
from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Generic, TypeVar

from pairlab.errors import PairlabError, reason_of
from pairlab.experiments.job import Executor, Job, JobProgress, WorkerLost
from pairlab.experiments.progress import Ending
from pairlab.text.wording import money
from pairlab.threads import to_completion

GIVE_UP_AFTER = 3
"""How many failures in a row end a run. Each kind of batch says what counts as one."""
MOST_LOSSES = 10
"""A job that takes down every worker it is given must not be retried for ever."""
ROUNDING = 1e-9

Work = TypeVar("Work", bound=Hashable)


@dataclass(frozen=True)
class BatchEnd:
    ending: Ending
    reason: str = ""


@dataclass(eq=False, slots=True)
class BatchItem(Generic[Work]):
    """One session that has yet to be run."""

    work: Work
    max_cost: float
    """What an attempt may cost in all."""
    cost: float = 0
    """What the present attempt has cost so far."""
    group: Hashable = None
    """Items that are compared with each other share this, and the budget admits all of them or none."""
    providers: frozenset[str] = frozenset()

    @property
    def reserve(self) -> float:
        return max(0.0, self.max_cost - self.cost)


class Schedule(Generic[Work]):
    """A group is admitted only when the budget covers the most that it and all those under way can cost."""

    def __init__(
        self,
        groups: Iterable[list[BatchItem[Work]]],
        *,
        spent: float,
        budget: float | None,
        concurrency: int,
        provider_limits: Mapping[str, int],
    ) -> None:
        self.spent = spent
        self.budget = budget
        self._running: set[BatchItem[Work]] = set()
        self._groups = deque(groups)
        self._retries: deque[list[BatchItem[Work]]] = deque()
        self._admitted: list[BatchItem[Work]] = []
        self._begun: set[Hashable] = set()
        self._concurrency = concurrency
        self._provider_limits = provider_limits

    @property
    def next_reserve(self) -> float | None:
        """What the group that waits to be admitted could cost, if there is one."""
        queue = self._retries or self._groups
        return sum(item.reserve for item in queue[0]) if queue else None

    def take(self) -> BatchItem[Work] | None:
        """The next item that may start now, which is then counted as running."""
        while len(self._running) < self._concurrency:
            busy = Counter(name for item in self._running for name in item.providers)
            full = {name for name, limit in self._provider_limits.items() if busy[name] >= limit}
            if item := next((one for one in self._admitted if not one.providers & full), None):
                self._admitted.remove(item)
                self._running.add(item)
                self._begun.add(item.group)
                return item
            # A condition with a free provider must not run far ahead of those that it is compared with.
            if len(self._admitted) >= self._concurrency or not self._admit():
                break
        return None

    def charge(self, item: BatchItem[Work], cost: float) -> None:
        """`cost` is all that the item's attempt has cost."""
        self.spent += cost - item.cost
        item.cost = cost

    def release(self, item: BatchItem[Work], *, retry: bool) -> None:
        """A retry needs a reserve of its own, and comes before any new group."""
        self._running.remove(item)
        if retry:
            self._retries.append([replace(item, cost=0)])

    def close(self, *, finish_groups: bool) -> None:
        self._groups.clear()
        self._admitted = [item for item in self._admitted if finish_groups and item.group in self._begun]
        if not finish_groups:
            self._retries.clear()

    def _admit(self) -> bool:
        """Never a cheaper group in place of the next, which would bias the sample."""
        if (wanted := self.next_reserve) is None:
            return False
        reserved = sum(item.reserve for item in (*self._running, *self._admitted))
        if wanted and self.budget is not None and self.spent + reserved + wanted > self.budget + ROUNDING:
            return False
        if self._retries:
            self._admitted[:0] = self._retries.popleft()
        else:
            self._admitted += self._groups.popleft()
        return True


class Batch(ABC, Generic[Work]):
    """A subclass makes each attempt, and keeps the record of it."""

    def __init__(self, schedule: Schedule[Work], executor: Executor, retries: int) -> None:
        self.schedule = schedule
        self.executor = executor
        self._retries = retries
        self._failures: Counter[Work] = Counter()
        self._losses: Counter[Work] = Counter()
        self._halt: BatchEnd | None = None

    async def prepare(self, item: BatchItem[Work]) -> None:
        """Called before each attempt, for one item at a time."""

    @abstractmethod
    async def attempt(self, item: BatchItem[Work]) -> PairlabError | None:
        """Returns the harness's error, if the item should be retried."""

    def note_error(self, item: BatchItem[Work], reason: str, *, is_last: bool) -> None:
        """`is_last` if the item will not be retried."""

    @abstractmethod
    def errors_left(self) -> str:
        """A line on the items that have ended in error, or nothing."""

    async def run(self) -> BatchEnd:
        """Cancelling this interrupts every session, and waits until nothing of them runs."""
        running: set[asyncio.Task[None]] = set()
        try:
            while True:
                while item := self.schedule.take():
                    await self.prepare(item)
                    running.add(asyncio.create_task(self._attempt(item)))
                if not running:
                    return self._halt or self._end()
                done, running = await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
                for task in done:
                    task.result()
        finally:
            for unfinished in running:
                unfinished.cancel()
            await to_completion(asyncio.gather(*running, return_exceptions=True))

    def finish_groups(self) -> None:
        """Start no new group."""
        self._halt = self._halt or BatchEnd("stopped")
        self.schedule.close(finish_groups=True)

    def give_up(self, reason: str) -> None:
        """Start nothing more, not even a retry."""
        if not self._has_given_up:
            self._halt = BatchEnd("errors", reason)
            self.schedule.close(finish_groups=False)

    def has_failed(self, work: Work) -> bool:
        """Whether an attempt at it has ended in error during this run."""
        return bool(self._failures[work] or self._losses[work])

    async def run_job(
        self, job: Job, folder: Path, on_progress: Callable[[JobProgress], None]
    ) -> PairlabError | None:
        """Returns what it raised, since one session's fault must not end the others."""
        try:
            await self.executor.run(job, folder, on_progress)
        except PairlabError as error:
            return error
        except Exception as error:
            return PairlabError(reason_of(error))
        return None

    @property
    def _has_given_up(self) -> bool:
        return self._halt is not None and self._halt.ending == "errors"

    async def _attempt(self, item: BatchItem[Work]) -> None:
        retry = False
        if error := await self.attempt(item):
            work = item.work
            (self._losses if isinstance(error, WorkerLost) else self._failures)[work] += 1
            retry = self._failures[work] <= self._retries and self._losses[work] <= MOST_LOSSES
            retry &= not self._has_given_up
            self.note_error(item, " ".join(str(error).split()), is_last=not retry)
        self.schedule.release(item, retry=retry)

    def _end(self) -> BatchEnd:
        wanted, spent, budget = self.schedule.next_reserve, self.schedule.spent, self.schedule.budget
        if wanted is not None and budget is not None:
            return BatchEnd(
                "budget",
                f"{money(spent)} of the {money(budget)} budget is spent, and what comes next could cost"
                f" {money(wanted if wanted > 2 * ROUNDING else 0)}; raise --budget to go on",
            )
        return BatchEnd("errors", errors) if (errors := self.errors_left()) else BatchEnd("complete")
