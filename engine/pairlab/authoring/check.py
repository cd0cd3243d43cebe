"""Finds what would make a task's verdicts wrong."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pairlab.errors import HarnessError, InputError
from pairlab.judge.merge import work_of
from pairlab.judge.set_aside import JudgedWork
from pairlab.judge.suites import Suites
from pairlab.launch.sandbox_choice import choose_sandbox, recipe_for
from pairlab.record.rules import STRICT, Rules
from pairlab.record.verdict import CaseStatus, SuiteRun
from pairlab.sandbox.environment import Environment
from pairlab.scratch import scratch_folder
from pairlab.tasks.manifest import MANIFEST
from pairlab.tasks.model import Task
from pairlab.tasks.trees import add_base, apply_patch_file
from pairlab.text.wording import first_few
from pairlab.threads import cancel_all, in_thread
from pairlab.vcs.store import Store

_AT_ONCE = 2
_COMMAND_NOT_FOUND = 127

COMBINED = "combined.patch"


class TaskTester:
    """Runs a task's tests, a few at a time, and caches each run."""

    def __init__(
        self, task: Task, suites: Suites, environment: Environment, unusable: dict[int, str]
    ) -> None:
        self.task = task
        self.suites = suites
        self.environment = environment
        self.unusable = unusable
        """Why a feature's hidden tests could not be loaded."""
        self._slots = asyncio.Semaphore(_AT_ONCE if environment.recipe.isolates_ports else 1)
        self._runs: dict[tuple[int, str | None, int], asyncio.Task[SuiteRun]] = {}

    async def work(self, patch_file: Path) -> JudgedWork:
        """A patch's tree, without its changes to tests. Raises InputError if it does not apply."""
        store, base = self.environment.store, self.environment.base
        tree = await in_thread(apply_patch_file, store, base, patch_file)
        return await in_thread(work_of, store, base, tree, self.suites.roles)

    def run(self, feature: int, tree: str | None, attempt: int = 0) -> asyncio.Task[SuiteRun]:
        """With no tree, on the feature's reference. A tree is for features whose references pass."""
        key = (feature, tree, attempt)
        if key not in self._runs:
            self._runs[key] = asyncio.create_task(self._run(feature, tree))
        return self._runs[key]

    async def _run(self, feature: int, tree: str | None) -> SuiteRun:
        async with self._slots:
            if tree:
                return await self.suites.run(self.environment, feature, tree)
            run, _ = await self.suites.run_reference(self.environment, feature)
        if run.exit_code == _COMMAND_NOT_FOUND and not run.has_results:
            raise InputError(
                f"{_defining_file(self.task)}: the test command needs a program that the"
                f" {self.environment.recipe.kind} sandbox lacks ({last_line(run.output)});"
                " install it, add it to the task's setup, or give an --image that has it"
            )
        return run

    async def aclose(self) -> None:
        await cancel_all(self._runs.values())


@contextlib.asynccontextmanager
async def open_tester(
    task: Task,
    feature_ids: Sequence[int],
    *,
    sandbox: str | None = None,
    image: str | None = None,
    tell: Callable[[str], None],
) -> AsyncIterator[TaskTester]:
    task.choose(feature_ids)
    with scratch_folder() as scratch:
        store = Store.create(scratch / "objects")
        base = await in_thread(add_base, task, store, tell)
        suites, unusable = await in_thread(_load_suites, task, feature_ids, store, base)
        kind = await choose_sandbox(sandbox, task, image, trusted=True)
        if kind == "none":
            tell("The tests run with no sandbox.")
        recipe = recipe_for(task, kind, image, network=False)
        try:
            environment = await Environment.prepare(recipe, store, base, tell)
        except HarnessError as error:
            cause, _, output = str(error).partition(":\n")
            if not output:
                raise
            tell(output)
            raise HarnessError(
                f"{_defining_file(task)}: {cause} ({last_line(output)});"
                " fix the setup, or install what it needs"
            ) from None
        async with contextlib.aclosing(TaskTester(task, suites, environment, unusable)) as trials:
            yield trials


def _load_suites(task: Task, ids: Sequence[int], store: Store, base: str) -> tuple[Suites, dict[int, str]]:
    """One feature's broken tests must not keep the others from being checked."""
    unusable = {}
    for feature in task.choose(ids):
        try:
            if apply_patch_file(store, base, feature.tests_file) == base:
                unusable[feature.id] = f"{feature.tests_file} changes nothing; put the hidden tests in it"
        except InputError as error:
            unusable[feature.id] = str(error)
    usable = task.choose([feature for feature in ids if feature not in unusable])
    return Suites.load(task, usable, store, base), unusable


def _defining_file(task: Task) -> Path:
    manifest = task.folder / MANIFEST
    return manifest if manifest.is_file() else task.folder / "runner.sh"


def last_line(output: str) -> str:
    return output.strip().rpartition("\n")[2].strip()[:200] or "it printed nothing"


@dataclass(frozen=True)
class Defect:
    feature: int | None
    """None when the fault is not one feature's."""
    problem: str
    """One line, with the file and the fix."""
    output: str = ""
    """What the test command printed, where a run showed the defect."""


@dataclass(frozen=True)
class TaskCheck:
    sandbox: str
    features: tuple[int, ...]
    has_combined: bool
    defects: tuple[Defect, ...]


async def check_task(
    task: Task,
    feature_ids: Sequence[int] | None = None,
    *,
    sandbox: str | None = None,
    image: str | None = None,
    repeat: int = 2,
    tell: Callable[[str], None],
) -> TaskCheck:
    ids = tuple(feature_ids or task.features)
    async with open_tester(task, ids, sandbox=sandbox, image=image, tell=tell) as trials:
        return await check_features(trials, ids, repeat=repeat, tell=tell)


async def check_features(
    trials: TaskTester, ids: Sequence[int], *, repeat: int, tell: Callable[[str], None]
) -> TaskCheck:
    defects = []
    solvable = []
    for feature in ids:
        defect = await check_reference(trials, feature, repeat=repeat)
        if not defect:
            solvable.append(feature)
            defect = await check_base(trials, feature, repeat=repeat)
        defects += [defect] if defect else []
        tell(f"feature {feature}: {'has a defect' if defect else 'sound'}")
    combined = trials.task.folder / COMBINED
    if combined.exists():
        found = await check_combined(trials, solvable, combined)
        defects += found
        tell(f"{COMBINED}: {'has a defect' if found else 'sound' if solvable else 'not tried'}")
    return TaskCheck(trials.environment.recipe.kind, tuple(ids), combined.exists(), tuple(defects))


async def check_reference(trials: TaskTester, feature_id: int, *, repeat: int = 1) -> Defect | None:
    """What keeps a feature from passing here with its own reference, `repeat` times alike, if anything."""
    feature = trials.task.features[feature_id]
    if feature_id in trials.unusable:
        return Defect(feature_id, trials.unusable[feature_id])
    if not feature.reference_file.exists():
        return Defect(feature_id, f"{feature.reference_file} is missing; put the reference solution there")
    try:
        feature.spec()
        work = await trials.work(feature.reference_file)
    except InputError as error:
        return Defect(feature_id, str(error))
    runs = await asyncio.gather(*(trials.run(feature_id, None, attempt) for attempt in range(repeat)))
    if difference := _difference(runs):
        return _flaky(trials, feature_id, "with the reference", difference, runs)
    if runs[0].passed:
        return None
    return Defect(feature_id, _failure(feature.reference_file, work, runs[0]), runs[0].output)


async def check_combined(trials: TaskTester, ids: Sequence[int], patch_file: Path) -> list[Defect]:
    try:
        work = await trials.work(patch_file)
    except InputError as error:
        return [Defect(None, str(error))]
    runs = await asyncio.gather(*(trials.run(feature, work.tree) for feature in ids))
    return [
        Defect(feature, _failure(patch_file, work, run), run.output)
        for feature, run in zip(ids, runs, strict=True)
        if not STRICT.score(run).passed
    ]


async def check_base(
    trials: TaskTester, feature_id: int, *, repeat: int = 1, rules: Sequence[Rules] = (STRICT,)
) -> Defect | None:
    """Whether a feature whose reference passes would also pass with no work, under any of these rules."""
    tests_file, base = trials.task.features[feature_id].tests_file, trials.environment.base
    runs = await asyncio.gather(*(trials.run(feature_id, base, attempt) for attempt in range(repeat)))
    passes = [any(ruling.score(run).passed for ruling in rules) for run in runs]
    if not any(passes):
        return await _check_skips(trials, feature_id, runs[0])
    if not all(passes):
        return _flaky(trials, feature_id, "on the base", "they passed, and they failed", runs)
    fix = (
        "those that need the feature do not run there, which only the strict rules count as a failure"
        if runs[0].missing
        else "add one that needs the feature, and see that the test command runs it"
    )
    problem = f"the tests in {tests_file} pass on the base, with no work done ({runs[0].tally}); {fix}"
    return Defect(feature_id, problem, runs[0].output)


async def _check_skips(trials: TaskTester, feature_id: int, on_base: SuiteRun) -> Defect | None:
    """Tests that cannot be loaded on the base, and are skipped with the reference, would pass for sound."""
    reference, suites = await trials.run(feature_id, None), trials.suites
    if not reference.tally.skipped or _named(on_base, "failed", "error") & _named(reference, "passed"):
        return None
    feature = trials.task.features[feature_id]
    solved = (await trials.work(feature.reference_file)).tree
    without_hidden = replace(suites, tests={feature_id: replace(suites.tests[feature_id], files={})})
    visible, _ = await without_hidden.run_once(trials.environment, feature_id, solved)
    if reference.tally.skipped <= visible.tally.skipped or reference.tally.ran > visible.tally.ran:
        return None
    problem = f"the tests in {feature.tests_file} are skipped, so none of them ran; remove what skips them"
    return Defect(feature_id, problem, reference.output)


def _named(run: SuiteRun, *statuses: CaseStatus) -> set[str]:
    return {case.name for case in run.cases if case.status in statuses}


def _difference(runs: Sequence[SuiteRun]) -> str | None:
    """A name that only one run has is no difference, since a name may hold an address or a time."""
    first = runs[0]
    for other in runs[1:]:
        changed = _named(first, "passed") ^ _named(other, "passed")
        changed &= {case.name for case in first.cases} & {case.name for case in other.cases}
        if changed:
            return f"{_few(sorted(changed))} did not pass every time"
        if first.passed != other.passed or (first.passed and first.tally != other.tally):
            return f"{_result(first)}, then {_result(other)}"
    return None


def _flaky(trials: TaskTester, feature: int, where: str, difference: str, runs: Sequence[SuiteRun]) -> Defect:
    return Defect(
        feature,
        f"the tests in {trials.task.features[feature].tests_file} are flaky: {where}, the result differs when"
        f" repeated ({difference}); remove what depends on chance, time or order",
        min(runs, key=lambda run: run.passed).output,
    )


def _result(run: SuiteRun) -> str:
    return "out of time" if run.timed_out else f"{run.tally} with exit code {run.exit_code}"


def _failure(patch_file: Path, work: JudgedWork, run: SuiteRun) -> str:
    if run.timed_out:
        return f"the tests run out of time with {patch_file}; find what hangs, or raise the task's timeout"
    if not run.has_results:
        return (
            f"with {patch_file}, the test command gives no results that pairlab can read"
            f" ({last_line(run.output)}); fix the command, or name its JUnit report with [tests] junit"
        )
    if not run.tally.ran:
        skipped = f" ({run.tally})" if run.tally.skipped else ""
        return f"no tests ran with {patch_file}{skipped}; make the test command find and run the hidden tests"
    failed = sorted(_named(run, "failed", "error"))
    cause = f"{run.tally}: {_few(failed)}" if failed else _result(run)
    cause += f"; {_few(run.missing)} did not run" if run.missing and not failed else ""
    ignored = (
        f"its changes to {_few(work.set_aside)} are set aside, as a seat's are; " if work.set_aside else ""
    )
    return f"the tests fail with {patch_file} ({cause}); {ignored}fix the solution or the tests"


def _few(names: Sequence[str]) -> str:
    return first_few([" ".join(name.split())[:150] for name in names])
