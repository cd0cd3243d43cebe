"""Judges work that has no hidden tests, by the tests in its own tree: the repository's and the seats'."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from pairlab.errors import HarnessError
from pairlab.judge import own_tests
from pairlab.judge.file_roles import FileRoles
from pairlab.judge.hidden_tests import Adapted
from pairlab.judge.own_tests import OwnTests, Results
from pairlab.judge.runners import runners_of
from pairlab.judge.set_aside import is_test_file
from pairlab.judge.suites import Suites
from pairlab.record.verdict import Case, SuiteRun, Verdict
from pairlab.sandbox.environment import Environment
from pairlab.tasks.model import Task
from pairlab.text.wording import count, listed
from pairlab.threads import in_thread
from pairlab.vcs.diffs import differences
from pairlab.vcs.store import Store

_NO_WORK = SuiteRun(
    passed=False,
    exit_code=None,
    cases=(Case(name="the seat's work", status="error", detail="error: it changed nothing"),),
)
_NO_COMMAND = SuiteRun(passed=True, exit_code=None, has_results=False, proves_nothing=True)


@dataclass(frozen=True)
class OwnSuites(Suites):
    sides: Mapping[int, str] = field(default_factory=dict)
    """For each feature, its seat's work."""

    @classmethod
    def of(cls, task: Task) -> OwnSuites:
        command, timeout = task.test_command, task.test_timeout
        own = OwnTests(command, runners_of(command, task.language), timeout) if command else None
        return cls({}, FileRoles(), timeout, own=own)

    def for_work(self, sides: Mapping[int, str]) -> OwnSuites:
        return replace(self, sides=sides)

    async def run(
        self, environment: Environment, feature: int, tree: str, adapted: Adapted = None
    ) -> SuiteRun:
        base, side = environment.base, self.sides.get(feature, tree)
        if self.sides.get(feature) == base:
            return _NO_WORK
        if self.own is None:
            return _NO_COMMAND
        before, alone, now = [await self.own.run(environment, one) for one in (base, side, tree)]
        if before.run.timed_out and now.run.exit_code != 0:
            raise HarnessError(
                f"the tests take over {self.timeout:g} seconds on the base too;"
                " give a quicker --test, or a longer --command-timeout"
            )

        def new_failures(run: SuiteRun) -> set[str]:
            return {case.name for case in run.failures} - set(
                own_tests.failed_before(run, before.run, alone.run)
            )

        now = await self.own.run_until_steady(environment, tree, new_failures)
        missing = await self._lost(environment, before, now, tree)
        if side != tree:
            dropped = set(own_tests.gone(alone, now)) - own_tests.passing(before.run)
            missing = tuple(dict.fromkeys([*missing, *sorted(dropped)]))
        return own_tests.weigh(now.run, before.run, alone.run, missing)

    def conclude(self, verdict: Verdict, base: str) -> Verdict:
        idle = tuple(
            dict.fromkeys(one.seat for one in verdict.features if self.sides.get(one.feature) == base)
        )
        final = self._results.get((verdict.repaired or verdict.merge).tree or "")
        before = self._results.get(base)
        caveats, is_checked = ["No test command was given or guessed."] * (self.own is None), bool(self.own)
        if before and final:
            is_checked = not own_tests.weigh(final.run, before.run, final.run, ()).proves_nothing
            caveats += self._caveats(before.run, final.run, verdict, is_checked=is_checked)
        elif verdict.outcome == "pass":
            is_checked = False
        features = verdict.features
        if not is_checked:
            unknown = [
                {on: None for on in ("alone", "merged") if getattr(one, on)} for one in verdict.features
            ]
            features = tuple(one.model_copy(update=new) for one, new in zip(features, unknown, strict=True))
        found = {"idle": idle, "caveats": tuple(caveats), "checked": is_checked, "features": features}
        return verdict.model_copy(update=found)

    def _caveats(
        self, before: SuiteRun, final: SuiteRun, verdict: Verdict, *, is_checked: bool
    ) -> Iterator[str]:
        """Every seat reads these, so they quote no test."""
        if not is_checked:
            if not final.has_results and final.exit_code:
                yield f"The test command fails on the base too, with exit code {before.exit_code}."
            else:
                yield "Every test fails on the base too." if final.tally.ran else "No test ran."
            return
        if not final.has_results:
            if not before.has_results:
                yield "pairlab cannot read this runner's results, so its exit code alone decided."
            return
        if excused := own_tests.failed_before(final, before, final):
            yield f"Not held against the team: {count(len(excused), 'test')} that failed on the base too."
        if self.own and self.own.flaky:
            yield f"Counted as passed: {count(len(self.own.flaky), 'flaky test')}."
        runs = {one.seat: self._results.get(self.sides.get(one.feature, "")) for one in verdict.features}
        worked = {seat: own.run for seat, own in runs.items() if own and own.run is not before}
        if untested := [seat for seat, run in worked.items() if not own_tests.has_more(run, before)]:
            yield f"No new test came from {'seat' if len(untested) == 1 else 'seats'} {listed(untested)}."

    async def _lost(
        self, environment: Environment, before: Results, now: Results, tree: str
    ) -> tuple[str, ...]:
        """The base's tests that no longer run. One that was renamed must still pass as the base has it."""
        assert self.own
        gone = own_tests.gone(before, now)
        skipped = {case.name for case in now.run.cases if case.status == "skipped"}
        if not set(gone) - skipped or not own_tests.has_more(now.run, before.run):
            return gone
        restored = await in_thread(_with_old_tests, environment.store, environment.base, tree)
        still_pass = own_tests.passing((await self.own.run(environment, restored)).run)
        return tuple(name for name in gone if name in skipped or name not in still_pass)

    @property
    def _results(self) -> Mapping[str, Results]:
        return self.own.results if self.own else {}


def _with_old_tests(store: Store, base: str, tree: str) -> str:
    changes = {found.change.path: found.old for found in differences(store, base, tree)}
    return store.with_entries(tree, {path: old for path, old in changes.items() if is_test_file(path)})
