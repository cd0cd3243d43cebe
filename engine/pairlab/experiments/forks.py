"""Runs one fork many times, with its change and without, and compares the pass rates."""

from __future__ import annotations

import contextlib
import itertools
import re
import secrets
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from pathlib import Path

from pairlab.config import data_folder
from pairlab.errors import InputError, PairlabError, reason_of
from pairlab.experiments.batch import GIVE_UP_AFTER, ROUNDING, Batch, BatchEnd, BatchItem, Schedule
from pairlab.experiments.design import check_budget
from pairlab.experiments.history import attempt_in, lock_run_folder, refuse_if_running
from pairlab.experiments.local import LocalExecutor, follow
from pairlab.experiments.sampling import session_seed
from pairlab.files import typed_path
from pairlab.launch.fork import ForkOptions, PreparedFork, people_in_fork, prepare_fork, refuse_inside_parent
from pairlab.launch.host import host
from pairlab.launch.new_folder import vacant_folder
from pairlab.record import events as ev
from pairlab.record.fold import fold
from pairlab.record.log import is_session, read_events
from pairlab.record.settings import SeatSettings
from pairlab.record.verdict import Outcome
from pairlab.stats.rates import Interval, Rate, clustered_rate, rate_difference
from pairlab.text.wording import count, listed, money
from pairlab.threads import in_thread, to_completion

CHANGED, UNCHANGED = "changed", "unchanged"
_RETRIES = 2
_ATTEMPT_NAME = re.compile(r"([0-9]+)(\.[0-9]+)?")

Repeat = tuple[str, int]
"""A condition, and a number from 1."""


@dataclass(frozen=True, kw_only=True)
class RepeatOptions:
    repeats: int
    budget: float | None = None
    concurrency: int


@dataclass(frozen=True)
class ForkResult:
    repeat: Repeat
    folder: Path
    outcome: Outcome | None
    """None if it was interrupted."""
    reason: str = ""
    steered: bool = False
    cost: float = 0
    """What is known of its cost since the fork."""
    repaired: bool = False

    @property
    def is_finished(self) -> bool:
        return self.outcome not in (None, "error")


class RepeatedForks(Batch[Repeat]):
    """Each repeat is a group of one fork for each condition, so a spent budget leaves them even."""

    def __init__(
        self,
        forks: Mapping[str, PreparedFork],
        options: RepeatOptions,
        folder: Path,
        tell: Callable[[str], None],
    ) -> None:
        self.forks, self.options, self.folder, self._tell = forks, options, folder, tell
        self.end = BatchEnd("stopped")
        self._attempts = {result.folder: result for result in self._earlier_attempts()}
        self._errors_in_a_row = 0
        groups = (
            [self._item((name, number)) for name in forks if not self._is_finished((name, number))]
            for number in range(1, options.repeats + 1)
        )
        schedule = Schedule(
            filter(None, groups),
            spent=sum(result.cost for result in self._attempts.values()),
            budget=options.budget,
            concurrency=options.concurrency,
            provider_limits={},
        )
        super().__init__(schedule, LocalExecutor(), _RETRIES)

    @property
    def scripted(self) -> bool:
        return any(seat.scripted for seat in self.forks[UNCHANGED].forked.settings.possible_seats)

    @property
    def spent(self) -> float | None:
        """Since the fork, by every attempt. None if a model has no price."""
        return None if any(map(_unpriced, self.forks.values())) else round(self.schedule.spent, 6)

    def results(self, condition: str) -> list[ForkResult]:
        """Every attempt, also those that ended in error and were retried."""
        own = (result for result in self._attempts.values() if result.repeat[0] == condition)
        own = (result for result in own if result.repeat[1] <= self.options.repeats)
        return sorted(own, key=lambda result: (result.repeat, result.folder))

    def outcomes(self, condition: str) -> Counter[str]:
        """Of the forks that count."""
        results = self.results(condition)
        return Counter(str(result.outcome) for result in results if result.is_finished and not result.steered)

    def rate(self, condition: str) -> Rate:
        return clustered_rate((None, outcome == "pass") for outcome in self.outcomes(condition).elements())

    @property
    def difference(self) -> tuple[float, Interval] | None:
        return rate_difference(self.rate(CHANGED), self.rate(UNCHANGED))

    async def run(self) -> BatchEnd:
        self.end = await super().run()
        return self.end

    async def attempt(self, item: BatchItem[Repeat]) -> PairlabError | None:
        (name, number), failure = item.work, ""
        fork, folder = self.forks[name], self._folder_for(item.work)
        try:
            if not is_session(folder):
                session_id = secrets.token_hex(6)
                await in_thread(
                    fork.write, vacant_folder(folder, session_id), session_id, _seed(fork, number)
                )
            async with host(folder) as hosted:
                events = hosted.runner.events
                await follow(hosted, lambda _: self.schedule.charge(item, _cost(fork, events)))
        except Exception as error:
            # One fork's fault must not end the others.
            failure = reason_of(error)
        finally:
            result = await to_completion(in_thread(self._read, item.work, folder))
            if failure and result.outcome is None:
                result = replace(result, outcome="error", reason=failure)
            self._attempts[folder] = result
            self.schedule.charge(item, result.cost)
        if not result.is_finished:
            return PairlabError(result.reason or "it ended with no verdict")
        self._errors_in_a_row = 0
        self._tell(f"{name} {number} of {self.options.repeats}: {result.outcome}")
        return None

    def note_error(self, item: BatchItem[Repeat], reason: str, *, is_last: bool) -> None:
        name, number = item.work
        self._tell(f"{name} {number} of {self.options.repeats}: a harness error: {reason}")
        self._errors_in_a_row += is_last
        if self._errors_in_a_row >= GIVE_UP_AFTER:
            self.give_up(f"{GIVE_UP_AFTER} forks failed in a row, so no more were started: {reason}")

    def errors_left(self) -> str:
        failed = {
            result.repeat: result.reason
            for result in self._attempts.values()
            if result.repeat[1] <= self.options.repeats and not self._is_finished(result.repeat)
        }
        reasons = list(failed.values())
        return f"{count(len(failed), 'fork')} ended in a harness error: {reasons[-1]}" if failed else ""

    def _is_finished(self, repeat: Repeat) -> bool:
        return any(result.repeat == repeat and result.is_finished for result in self._attempts.values())

    def _item(self, repeat: Repeat) -> BatchItem[Repeat]:
        interrupted = self._attempts.get(self._folder_for(repeat))
        return BatchItem(
            repeat, _most_cost(self.forks[repeat[0]]), interrupted.cost if interrupted else 0, repeat[1]
        )

    def _folder_for(self, repeat: Repeat) -> Path:
        """An attempt that was interrupted goes on, and one that ended in error is left as it is."""
        name, number = repeat
        labels = itertools.chain([str(number)], (f"{number}.{attempt}" for attempt in itertools.count(2)))
        places = (self.folder / name / label for label in labels)
        return next(
            place for place in places if place not in self._attempts or not self._attempts[place].outcome
        )

    def _earlier_attempts(self) -> Iterator[ForkResult]:
        for place in sorted(filter(is_session, self.folder.glob("*/*"))):
            name, numbered = place.parent.name, _ATTEMPT_NAME.fullmatch(place.name)
            if not (numbered and name in self.forks and self.forks[name].began(read_events(place))):
                raise InputError(
                    f"{place} is another fork than this one; give the same session and options as before,"
                    " or --out another folder"
                )
            refuse_if_running(place)
            yield self._read((name, int(numbered[1])), place)

    def _read(self, repeat: Repeat, folder: Path) -> ForkResult:
        if (attempt := attempt_in(folder)) is None:
            return ForkResult(repeat, folder, None)
        fork, events = self.forks[repeat[0]], read_events(folder)
        # Whoever steered the parent did so for both conditions alike.
        steered = reduce(fold, events[len(fork.events) :], replace(fork.state, is_steered=False)).is_steered
        cost = _cost(fork, events)
        return ForkResult(repeat, folder, attempt.outcome, attempt.reason, steered, cost, attempt.repaired)


@contextlib.asynccontextmanager
async def repeated_forks(
    plan: ForkOptions, options: RepeatOptions, tell: Callable[[str], None]
) -> AsyncIterator[RepeatedForks]:
    """Checks everything, and runs nothing yet. `plan.out` may hold an earlier run of the same forks."""
    _check_options(options)
    if people_in_fork(plan):
        raise InputError("--repeats runs unattended, so it seats no person; give that seat a --seat")
    folder = typed_path(plan.out or data_folder() / "forks" / secrets.token_hex(6)).resolve()
    refuse_inside_parent(folder, plan)
    async with contextlib.AsyncExitStack() as stack:
        fork = await stack.enter_async_context(prepare_fork(plan, tell))
        forks = {UNCHANGED: fork}
        if plan.message is not None or plan.drop is not None:
            plain = replace(plan, at=fork.forked.parent_event, message=None, drop=None)
            unchanged = await stack.enter_async_context(prepare_fork(plain, lambda _: None))
            forks = {CHANGED: fork, UNCHANGED: unchanged}
        _check_unattended(fork)
        if options.budget is not None:
            _check_affordable(forks, options.budget, is_new=not any(folder.glob("*/*")))
        stack.enter_context(lock_run_folder(folder, "a set of forks", _check_holds_forks))
        yield await in_thread(RepeatedForks, forks, options, folder, tell)


def _check_options(options: RepeatOptions) -> None:
    for flag, number in (("--repeats", options.repeats), ("--concurrency", options.concurrency)):
        if not 1 <= number <= 1000:
            raise InputError(f"{flag} is {number}; give a number from 1 to 1000")
    check_budget(options.budget)


def _check_unattended(fork: PreparedFork) -> None:
    state = fork.state
    if (state.approve or state.break_on) and (state.supervisor is None or state.supervisor.end):
        raise InputError(
            "this session waits for an observer's approvals or breaks, and --repeats runs unattended;"
            " fork it once, without --repeats"
        )


def _check_affordable(forks: Mapping[str, PreparedFork], budget: float, *, is_new: bool) -> None:
    if unpriced := [label for fork in forks.values() for label in _unpriced(fork)]:
        raise InputError(
            f"{listed(unpriced)} has no known price, so --budget could not be kept;"
            " drop it, or give a named seat a price"
        )
    needed = sum(map(_most_cost, forks.values()))
    if is_new and needed > budget + ROUNDING:
        raise InputError(f"one repeat could cost {money(needed)}, which is more than --budget; raise it")


def _check_holds_forks(folder: Path) -> None:
    names = [path.name for path in folder.iterdir()] if folder.exists() else []
    if any(name not in (CHANGED, UNCHANGED) and not name.startswith(".") for name in names):
        raise InputError(f"{folder} already holds something else; give --out a new or empty folder")


def _paying_seats(fork: PreparedFork) -> Iterator[SeatSettings]:
    for seat in fork.forked.settings.possible_seats:
        price = seat.model.price if seat.model else None
        is_free = price is not None and not any(price.model_dump().values())
        if seat.traits.uses_a_model and not is_free and fork.state.possible_seats[seat.name].end is None:
            yield seat


def _unpriced(fork: PreparedFork) -> list[str]:
    seats = _paying_seats(fork)
    return [seat.label for seat in seats if not (seat.allowance.max_cost and seat.traits.steps_are_replies)]


def _most_cost(fork: PreparedFork) -> float:
    """What is left of each seat's cap."""
    return sum(
        max(0, (seat.allowance.max_cost or 0) - (fork.state.possible_seats[seat.name].cost or 0))
        for seat in _paying_seats(fork)
    )


def _cost(fork: PreparedFork, log: Sequence[ev.Event]) -> float:
    own = log[len(fork.events) :]
    rescues = [rescue for event in own if isinstance(event, ev.Judged) for rescue in event.verdict.rescues]
    steps = [event for event in own if isinstance(event, ev.Stepped)]
    return sum(step.cost or 0 for step in steps) + sum(rescue.cost or 0 for rescue in rescues)


def _seed(fork: PreparedFork, number: int) -> int:
    """A bot that is kept has drawn its luck, and is part of the way through the plan that followed."""
    settings = fork.forked.settings
    if any(seat.kind == "bot" and seat.name not in fork.forked.replaced for seat in settings.seats):
        return settings.seed
    return session_seed(settings.seed, number)
