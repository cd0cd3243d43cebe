"""Which of a repository's own tests a tree breaks. What failed before is not held against it."""

from __future__ import annotations

import asyncio
from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import NamedTuple

from pairlab.judge.required import RequiredTests, steady_name
from pairlab.judge.runners.report import RunnerReport
from pairlab.judge.suite_command import WHOLE_COMMAND, SuiteCommand
from pairlab.record.verdict import Case, SuiteRun, Tally
from pairlab.sandbox.environment import Environment


class Results(NamedTuple):
    run: SuiteRun
    report: RunnerReport


@dataclass(frozen=True)
class OwnTests(SuiteCommand):
    """Serves one verdict. A whole suite is slow, and every feature and a repair ask for the same runs."""

    results: dict[str, Results] = field(default_factory=dict, compare=False)
    flaky: set[str] = field(default_factory=set, compare=False)
    _steady: set[str] = field(default_factory=set, compare=False)
    _turns: dict[str, asyncio.Lock] = field(default_factory=lambda: defaultdict(asyncio.Lock), compare=False)

    async def run(self, environment: Environment, tree: str) -> Results:
        async with self._turns[tree]:
            if tree not in self.results:
                self.results[tree] = Results(*await super().run(environment, tree))
        return self.results[tree]

    async def run_until_steady(
        self, environment: Environment, tree: str, blamed: Callable[[SuiteRun], Collection[str]]
    ) -> Results:
        """Runs again while that clears some of the tests that are `blamed`. One pass counts as a pass."""
        await self.run(environment, tree)
        async with self._turns[tree]:
            while tree not in self._steady and (names := blamed((now := self.results[tree]).run)):
                again = now.run if now.run.timed_out else (await super().run(environment, tree))[0]
                cleared = {case.name for case in now.run.failures} & passing(again)
                self.flaky.update(cleared)
                self.results[tree] = Results(_with_passes(now.run, cleared, again), now.report)
                if cleared.isdisjoint(names):
                    self._steady.add(tree)
        return self.results[tree]


def _with_passes(run: SuiteRun, names: Collection[str], again: SuiteRun) -> SuiteRun:
    if not names:
        return run
    cases = tuple(Case(name=case.name, status="passed") if case.name in names else case for case in run.cases)
    failed = max(0, run.tally.failed - len(names))
    tally = Tally(passed=run.tally.passed + len(names), failed=failed, skipped=run.tally.skipped)
    # What follows the tests in the command has only been reached if they all passed in one run.
    exit_code = run.exit_code if failed else 0 if again.tally.failed else again.exit_code
    changes = {
        "cases": cases,
        "tally": tally,
        "exit_code": exit_code,
        "passed": not failed and exit_code == 0,
    }
    return run.model_copy(update=changes)


def passing(run: SuiteRun) -> set[str]:
    """The tests that passed, by name. The command stands for those that its runner does not name."""
    names = {case.name for case in run.cases if case.status == "passed"}
    return names | {WHOLE_COMMAND} if run.exit_code == 0 and not run.tally.failed else names


def gone(before: Results, now: Results) -> tuple[str, ...]:
    """The tests that passed before, and that now were skipped or never ran."""

    def every_test(name: str, file: str | None) -> bool:
        return True

    return RequiredTests.from_reference(before.report, every_test).missing_from(now.report, every_test)


def has_more(run: SuiteRun, before: SuiteRun) -> bool:
    """Whether a test ran that did not before."""
    return run.tally.ran > before.tally.ran or bool(_ran(run) - _ran(before))


def failed_before(run: SuiteRun, base: SuiteRun, side: SuiteRun) -> tuple[str, ...]:
    """The run's failures that the base had too, and that the `side` had not mended."""
    known = {steady_name(case.name) for case in base.failures} - set(map(steady_name, passing(side)))
    return tuple(case.name for case in run.failures if steady_name(case.name) in known)


def weigh(run: SuiteRun, base: SuiteRun, side: SuiteRun, missing: tuple[str, ...]) -> SuiteRun:
    """The run, passing unless something fails that did not on the base, or that the `side` had mended."""
    excused = failed_before(run, base, side)
    is_worse = len(excused) < len(run.failures) or _unnamed_failures(run) > _unnamed_failures(base)
    if run.exit_code != 0 and not run.tally.failed:
        # No test explains it: a linter in the command, say, or a runner that found nothing to run.
        is_worse |= run.exit_code != base.exit_code or side.exit_code == 0
    passed = not (is_worse or missing or run.timed_out)
    has_evidence = run.tally.passed > 0 if run.has_results else run.exit_code == 0
    found = {"missing": missing, "failed_before": excused, "proves_nothing": passed and not has_evidence}
    return run.model_copy(update={"passed": passed, **found})


def _ran(run: SuiteRun) -> set[str]:
    return {steady_name(case.name) for case in run.cases if case.status != "skipped"}


def _unnamed_failures(run: SuiteRun) -> int:
    return max(0, run.tally.failed - len(run.failures))
