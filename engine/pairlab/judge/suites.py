"""Each feature's hidden tests, and running them on a tree in a fresh sandbox."""

from __future__ import annotations

import contextlib
import hashlib
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from pairlab.config import cache_folder
from pairlab.errors import HarnessError, InputError
from pairlab.judge.file_roles import FileRoles
from pairlab.judge.hidden_tests import Adapted, HiddenTests, load_hidden_tests
from pairlab.judge.own_tests import OwnTests
from pairlab.judge.required import RequiredTests
from pairlab.judge.runners import runners_of, structured_reports
from pairlab.judge.runners.report import RunnerReport
from pairlab.judge.set_aside import judged_work
from pairlab.judge.suite_command import SuiteCommand
from pairlab.record.rules import Rules
from pairlab.record.verdict import SuiteRun, Verdict
from pairlab.sandbox.disk import NO_SPACE
from pairlab.sandbox.environment import Environment
from pairlab.scratch import scratch_folder
from pairlab.tasks.model import Feature, Task
from pairlab.tasks.trees import apply_patch_file
from pairlab.threads import in_thread
from pairlab.vcs.store import Store

_CACHE_VERSION = 2
_TIMEOUT_EXIT = 124
"""The exit code of `timeout`, for a command that has a limit of its own."""
# A limit on one test, as pytest-timeout, go, node and Jest report it.
_TEST_TIMED_OUT = re.compile(r"Failed: Timeout [>(]|test timed out after|Exceeded timeout of")


@dataclass(frozen=True)
class Suites:
    """Their runs pass by the exit code and the results alone. `Rules.score` weighs what is missing."""

    tests: Mapping[int, HiddenTests]
    roles: FileRoles
    timeout: float
    junit: str | None = None
    own: OwnTests | None = None
    """Runs the tests that the repository has already."""
    failing_references: set[int] = field(default_factory=set, compare=False)
    """The features whose own reference failed their tests when it was last run."""

    @classmethod
    def load(cls, task: Task, features: Sequence[Feature], store: Store, base: str) -> Suites:
        if not task.hidden_tests:
            from pairlab.judge.own_suites import OwnSuites

            return OwnSuites.of(task)
        command, own = task.visible_test_command, None
        if command:
            own = OwnTests(command, runners_of(command, task.language), task.test_timeout, task.junit)
        return cls(*load_hidden_tests(task, features, store, base), task.test_timeout, task.junit, own)

    def for_work(self, sides: Mapping[int, str]) -> Suites:
        """`sides` has each feature's own seat's tree. Hidden tests do not depend on it."""
        return self

    def conclude(self, verdict: Verdict, base: str) -> Verdict:
        """The verdict, with what its runs left unchecked."""
        return verdict

    async def guard(self, environment: Environment, feature: int, tree: str, rules: Rules) -> str:
        """The tree to run under these rules. It comes before `run`, whose results all rules share."""
        if not rules.guards_runner:
            return tree
        return await in_thread(self.tests[feature].guard, environment.store, tree)

    async def run(
        self, environment: Environment, feature: int, tree: str, adapted: Adapted = None
    ) -> SuiteRun:
        """Raises HarnessError where a failure would not be the work's own."""
        run, report = await self._retry_if_machine_failed(environment, feature, tree, adapted)
        if _ran_out_of_time(run) or _lacked_space(run) or not run.has_results:
            # If the tests work on sound code just now, then it was the team's work that broke them.
            reference, _ = await self.run_reference(environment, feature)
            _require_sound(reference, run)
            if run.timed_out and reference.passed and 2 * reference.duration > self.timeout:
                patient = replace(self, timeout=2 * reference.duration)
                run, report = await patient.run_once(environment, feature, tree, adapted)
        required = await self._required(environment, feature)
        missing = await self._missing(required, environment, feature, report)
        if missing and run.passed:
            # The verdict would rest on this alone, and the machine or the tests' names may have changed.
            reference, fresh = await self.run_reference(environment, feature, required)
            required = fresh if reference.passed else required.compared_with(fresh)
            missing = min(missing, await self._missing(required, environment, feature, report), key=len)
        return run.model_copy(update={"missing": missing})

    async def run_reference(
        self, environment: Environment, feature: int, earlier: RequiredTests | None = None
    ) -> tuple[SuiteRun, RequiredTests]:
        """A fresh run, which is cached if it passes. Without a reference it is a run on the base."""
        tests, base = self.tests[feature], environment.base
        with _private_store(environment) as apart:
            tree = await in_thread(self._reference_tree, apart, feature)
            run, report = await self._retry_if_machine_failed(apart, feature, tree or base)
        is_hidden = await in_thread(tests.tell_hidden, environment.store, report)
        if tree is None:
            # The feature may be to end a hang, so that says nothing of the machine.
            return run.model_copy(update={"timed_out": False}), RequiredTests.from_base(report, is_hidden)
        required = RequiredTests.from_reference(report, is_hidden)
        required = required.compared_with(earlier) if earlier else required
        if run.passed:
            self.failing_references.discard(feature)
            with contextlib.suppress(OSError):
                cached = await self._cache_file(environment, feature)
                cached.parent.mkdir(parents=True, exist_ok=True)
                cached.write_text(required.model_dump_json())
            return run, required
        self.failing_references.add(feature)
        if run.timed_out or (run.has_results and not report.tally.passed):
            run_on_base = await self.run_once(environment, feature, base)
            required = RequiredTests.from_base(run_on_base[1], is_hidden)
        return run, required

    async def run_once(
        self, environment: Environment, feature: int, tree: str, adapted: Adapted = None
    ) -> tuple[SuiteRun, RunnerReport]:
        tests = self.tests[feature]
        with_tests = await in_thread(tests.add_to, environment.store, tree, adapted)
        command = SuiteCommand(tests.command, tests.runners, self.timeout, self.junit)
        return await command.run(environment, with_tests)

    async def _retry_if_machine_failed(
        self, environment: Environment, feature: int, tree: str, adapted: Adapted = None
    ) -> tuple[SuiteRun, RunnerReport]:
        """A busy machine may have recovered, or a disk that was full where pairlab cannot see it."""
        run, report = await self.run_once(environment, feature, tree, adapted)
        if _ran_out_of_time(run) or _lacked_space(run):
            return await self.run_once(environment, feature, tree, adapted)
        return run, report

    async def _required(self, environment: Environment, feature: int) -> RequiredTests:
        # A file that another process is still writing is not valid, and costs a run.
        with contextlib.suppress(OSError, ValueError):
            return RequiredTests.model_validate_json(
                (await self._cache_file(environment, feature)).read_bytes()
            )
        return (await self.run_reference(environment, feature))[1]

    async def _missing(
        self, required: RequiredTests, environment: Environment, feature: int, report: RunnerReport
    ) -> tuple[str, ...]:
        is_hidden = await in_thread(self.tests[feature].tell_hidden, environment.store, report)
        return await in_thread(required.missing_from, report, is_hidden)

    async def _cache_file(self, environment: Environment, feature: int) -> Path:
        parts = (
            _CACHE_VERSION,
            structured_reports.recorders_digest(),
            await environment.identity(),
            self.tests[feature].digest,
            self.junit,
        )
        return (
            cache_folder() / "references" / f"{hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]}.json"
        )

    def _reference_tree(self, environment: Environment, feature: int) -> str | None:
        store, base = environment.store, environment.base
        try:
            tree = apply_patch_file(store, base, self.tests[feature].reference_file)
        except InputError:
            return None
        return judged_work(store, base, tree, self.roles).tree


@contextlib.contextmanager
def _private_store(environment: Environment) -> Iterator[Environment]:
    """A session's folder is shared and published, so no reference may get into its store."""
    with scratch_folder() as scratch:
        yield replace(environment, store=environment.store.borrowed_by(scratch / "objects"))


def _require_sound(reference: SuiteRun, run: SuiteRun) -> None:
    if _lacked_space(reference):
        raise HarnessError("the hidden tests found no space left on a disk; make room")
    if reference.timed_out or (_ran_out_of_time(reference) and _ran_out_of_time(run)):
        raise HarnessError(
            "the hidden tests run out of time with the reference solution too;"
            " judge again when the machine is less busy, or raise the task's timeout"
        )
    if not reference.has_results and not _ran_out_of_time(run):
        last_line = reference.output.strip().rpartition("\n")[2] or "it printed nothing"
        raise HarnessError(f"the test command gives no results that pairlab can read: {last_line}")


def _ran_out_of_time(run: SuiteRun) -> bool:
    is_own_limit = run.exit_code == _TIMEOUT_EXIT or any(
        _TEST_TIMED_OUT.search(case.detail) for case in run.failures
    )
    return run.timed_out or is_own_limit


def _lacked_space(run: SuiteRun) -> bool:
    return not run.passed and bool(NO_SPACE.search(run.output))
