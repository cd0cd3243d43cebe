"""The runs that decide a feature on a tree: the plain one, and any that a seat's edits to tests call for."""

from __future__ import annotations

import asyncio
import contextlib
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextvars import ContextVar

from pairlab.errors import HarnessError
from pairlab.judge.file_names import is_named_like_a_test
from pairlab.judge.hidden_tests import HiddenTests
from pairlab.judge.merge import work_of
from pairlab.judge.set_aside import JudgedWork, is_for_the_runner
from pairlab.judge.suites import Suites
from pairlab.record.rules import Rules
from pairlab.record.verdict import SuiteRun
from pairlab.sandbox.environment import Environment
from pairlab.threads import cancel_all, in_thread
from pairlab.vcs.diffs import differences
from pairlab.vcs.merge import keep_both_sides
from pairlab.vcs.store import Entry, Store

_AT_ONCE = 2
_IMPORT = re.compile(rb"\s*(import|from|use) |.*= require\(")
_WORD = re.compile(rb"\w+")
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
        self._known: dict[object, SuiteRun] = {}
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
        """The run. If one seat's work fails, it says whether the changes that were set aside are why."""
        run = await self.start(feature, tree)
        if run.passed or run.passes_with or run.timed_out or not self._is_strict:
            return run
        store, tests = self._environment.store, self._suites.tests[feature]
        for whole, work in (await in_thread(self._works, tree))[:1]:
            changes = await in_thread(_telling_changes, store, whole, work, tests)
            if changes and work.tree == tree:
                # This run decides nothing, so neither may its trouble.
                with contextlib.suppress(HarnessError):
                    with_them = await in_thread(store.with_entries, tree, changes)
                    joined = {path: entry for path, entry in changes.items() if entry and path in tests.files}
                    other = await self._scored(feature, with_them, joined)
                    # A test that the seat deleted is missing there, and no longer fails.
                    if other.passed or (run.failures and other.exit_code == 0 and not other.tally.failed):
                        return run.model_copy(update={"passes_with": tuple(changes)})
        return run

    async def _run(self, feature: int, tree: str) -> SuiteRun:
        run = await self._scored(feature, tree, {})
        if run.timed_out or not self._is_strict:
            return run
        # Here, so that a session's first frame does not wait for the parsers.
        from pairlab.judge.adapted_tests import adapted_files
        from pairlab.judge.old_source_tests import old_source_tests

        store, tests, adapted = self._environment.store, self._suites.tests[feature], dict[str, Entry]()
        if not run.passed:
            adapted = await in_thread(adapted_files, store, await in_thread(self._works, tree), tests)
            second = await self._scored(feature, tree, adapted) if adapted else run
            # The errors of tests that are half adapted would be those of code that nobody wrote.
            run, adapted = (run, {}) if _has_errors(run) and _has_errors(second) else (second, adapted)
        if run.passed and (old := await in_thread(old_source_tests, store, tree, tests)).paths:
            again = await self._scored(feature, old.tree, adapted | old.files)
            run = again.model_copy(update={"passes_with": old.paths}) if old.find_a_fault(again) else run
        return run.model_copy(update={"adapted": tuple(adapted)})

    async def _scored(self, feature: int, tree: str, adapted: Mapping[str, Entry]) -> SuiteRun:
        tree = await self._suites.guard(self._environment, feature, tree, self._rules)
        known, key = _remembered.get(self._known), (feature, tree, *adapted.items())
        if key not in known:
            async with self._slots:
                known[key] = await self._suites.run(self._environment, feature, tree, adapted)
        return self._rules.score(known[key])

    def _works(self, tree: str) -> list[tuple[str, JudgedWork]]:
        """Each as submitted and as judged: of the seat whose work the tree is, or of them all for a merge."""
        store, base, roles = self._environment.store, self._environment.base, self._suites.roles
        works = [(whole, work_of(store, base, whole, roles, self._rules)) for whole in self._submitted]
        return [(whole, work) for whole, work in works if work.tree == tree] or works


def _has_errors(run: SuiteRun) -> bool:
    return any(case.status == "error" for case in run.cases)


def _loses_code(store: Store, old: Entry | None, new: Entry | None) -> bool:
    """Whether a line is changed or gone, other than an import that only gains names."""
    before, after = (Counter(store.content(entry).splitlines()) for entry in (old, new))
    imports = [set(_WORD.findall(line)) for line in after if _IMPORT.match(line)]
    lost = (
        set(_WORD.findall(line)) if _IMPORT.match(line) else None for line in before - after if line.strip()
    )
    return not all(words and any(words <= one for one in imports) for words in lost)


def _telling_changes(
    store: Store, tree: str, work: JudgedWork, tests: HiddenTests
) -> dict[str, Entry | None]:
    """The set-aside changes that could make a run pass: those to older tests, their data and the runner."""
    changes = {}
    for found in differences(store, tests.base, tree):
        path, old, new = found.change.path, found.old, found.new
        only_adds_tests = is_named_like_a_test(path) and not _loses_code(store, old, new)
        if path not in work.set_aside or only_adds_tests or not (old or is_for_the_runner(path)):
            continue
        if not tests.roles.declares(path) or (path in dict(tests.roles.hidden) and path not in tests.files):
            changes[path] = new
        elif old and new and (hidden := tests.files.get(path)) and not found.change.binary:
            texts = (store.blob(entry.object) for entry in (old, new, hidden))
            changes[path] = Entry(new.mode, store.add_blob(keep_both_sides(store, *texts)))
    return changes
