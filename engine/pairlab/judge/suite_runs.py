"""The runs that decide a feature on a tree: the plain one, and any that a seat's edits to tests call for."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Iterable, Iterator, Mapping
from contextvars import ContextVar

from pairlab.errors import HarnessError
from pairlab.judge.merge import work_of
from pairlab.judge.set_aside import JudgedWork, support_changes
from pairlab.judge.suites import Suites
from pairlab.record.rules import Rules
from pairlab.record.verdict import SuiteRun
from pairlab.sandbox.environment import Environment
from pairlab.threads import cancel_all, in_thread
from pairlab.vcs.store import Entry

_AT_ONCE = 2
_remembered: ContextVar[dict[object, SuiteRun]] = ContextVar("remembered")


@contextlib.contextmanager
def sharing_test_runs() -> Iterator[None]:
    """Verdicts on one session that are made in this block share their runs.

    Judging by further rules is then nearly free, and a flaky test cannot make the rules disagree.
    """
    token = _remembered.set({})
    try:
        yield
    finally:
        _remembered.reset(token)


class SuiteRuns:
    """Scored runs on the work of some seats. `submitted` has their trees, before anything is set aside."""

    def __init__(
        self, suites: Suites, environment: Environment, rules: Rules, submitted: Iterable[str] = ()
    ) -> None:
        self._rules = rules
        self._suites = suites
        self._environment = environment
        self._submitted = tuple(submitted)
        self._is_strict = rules.guards_runner and rules.hidden_tests
        self._slots = asyncio.Semaphore(_AT_ONCE if environment.recipe.isolates_ports else 1)
        self._started: dict[tuple[int, str], asyncio.Task[SuiteRun]] = {}

    def start(self, feature: int, tree: str) -> asyncio.Task[SuiteRun]:
        if (feature, tree) not in self._started:
            self._started[feature, tree] = asyncio.create_task(self._run(feature, tree))
        return self._started[feature, tree]

    async def first_failing(self, features: Iterable[int], tree: str) -> int | None:
        """No feature after that one is run."""
        for feature in features:
            if not (await self.start(feature, tree)).passed:
                return feature
        return None

    async def aclose(self) -> None:
        await cancel_all(self._started.values())

    async def explained(self, feature: int, tree: str) -> SuiteRun:
        """A seat's own run. If it fails, it says whether the changes that were set aside are why."""
        run = await self.start(feature, tree)
        if run.passed or run.timed_out or not self._is_strict:
            return run
        store, tests = self._environment.store, self._suites.tests[feature]
        for whole, work in (await in_thread(self._works, tree))[:1]:
            changes = await in_thread(support_changes, store, tests.base, whole, work, tests.roles)
            if changes and work.tree == tree:
                # This run decides nothing, so neither may its trouble.
                with contextlib.suppress(HarnessError):
                    with_them = await in_thread(store.with_entries, tree, changes)
                    if (await self._scored(feature, with_them, {})).passed:
                        return run.model_copy(update={"passes_with": tuple(changes)})
        return run

    async def _run(self, feature: int, tree: str) -> SuiteRun:
        run = await self._scored(feature, tree, {})
        if run.timed_out or not self._is_strict:
            return run
        # Here, so that a session's first frame does not wait for the parsers.
        from pairlab.judge.adapted_tests import adapted_files
        from pairlab.judge.old_source_tests import old_source_tests, shows_a_fault

        store, tests, adapted = self._environment.store, self._suites.tests[feature], dict[str, Entry]()
        if not run.passed:
            adapted = await in_thread(adapted_files, store, await in_thread(self._works, tree), tests)
            run = await self._scored(feature, tree, adapted) if adapted else run
        if run.passed:
            old = await in_thread(old_source_tests, store, tree, tests)
            if old.files or old.tree != tree:
                again = await self._scored(feature, old.tree, adapted | old.files)
                run = again if shows_a_fault(again) else run
        return run.model_copy(update={"adapted": tuple(adapted)})

    async def _scored(self, feature: int, tree: str, adapted: Mapping[str, Entry]) -> SuiteRun:
        tree = await self._suites.guard(self._environment, feature, tree, self._rules)
        known, key = _remembered.get({}), (feature, tree, *adapted.items())
        if key not in known:
            async with self._slots:
                known[key] = await self._suites.run(self._environment, feature, tree, adapted)
        return self._rules.score(known[key])

    def _works(self, tree: str) -> list[tuple[str, JudgedWork]]:
        """Each as submitted and as judged: of the seat whose work the tree is, or of them all for a merge."""
        store, base, roles = self._environment.store, self._environment.base, self._suites.roles
        works = [(whole, work_of(store, base, whole, roles, self._rules)) for whole in self._submitted]
        return [(whole, work) for whole, work in works if work.tree == tree] or works
