"""Finds what would make a task's verdicts wrong."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pairlab.authoring.trials import Trials, last_line, open_trials
from pairlab.errors import InputError
from pairlab.judge.set_aside import Work
from pairlab.record.rulebook import STRICT, Rules
from pairlab.record.verdict import CaseStatus, SuiteRun
from pairlab.tasks.model import Task

COMBINED = "combined.patch"
_MOST_NAMED = 3


@dataclass(frozen=True)
class Defect:
    feature: int | None
    """None when the fault is not one feature's."""
    problem: str
    """One line, with the file and the fix."""
    output: str = ""
    """What the test command printed, where a run showed the defect."""


@dataclass(frozen=True)
class Checkup:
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
) -> Checkup:
    ids = tuple(feature_ids or task.features)
    async with open_trials(task, ids, sandbox=sandbox, image=image, tell=tell) as trials:
        return await check_features(trials, ids, repeat=repeat, tell=tell)


async def check_features(
    trials: Trials, ids: Sequence[int], *, repeat: int, tell: Callable[[str], None]
) -> Checkup:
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
    return Checkup(trials.environment.recipe.kind, tuple(ids), combined.exists(), tuple(defects))


async def check_reference(trials: Trials, feature_id: int, *, repeat: int = 1) -> Defect | None:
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
        return _unsteady(trials, feature_id, "with the reference", difference, runs)
    if runs[0].passed:
        return None
    return Defect(feature_id, _failure(feature.reference_file, work, runs[0]), runs[0].output)


async def check_combined(trials: Trials, ids: Sequence[int], patch_file: Path) -> list[Defect]:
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
    trials: Trials, feature_id: int, *, repeat: int = 1, rules: Sequence[Rules] = (STRICT,)
) -> Defect | None:
    """Whether a feature whose reference passes would also pass with no work, under any of these rules."""
    tests_file, base = trials.task.features[feature_id].tests_file, trials.environment.base
    runs = await asyncio.gather(*(trials.run(feature_id, base, attempt) for attempt in range(repeat)))
    passes = [any(ruling.score(run).passed for ruling in rules) for run in runs]
    if not any(passes):
        return await _check_skips(trials, feature_id, runs[0])
    if not all(passes):
        return _unsteady(trials, feature_id, "on the base", "they passed, and they failed", runs)
    fix = (
        "those that need the feature do not run there, which only the strict rules count as a failure"
        if runs[0].missing
        else "add one that needs the feature, and see that the test command runs it"
    )
    problem = f"the tests in {tests_file} pass on the base, with no work done ({runs[0].tally}); {fix}"
    return Defect(feature_id, problem, runs[0].output)


async def _check_skips(trials: Trials, feature_id: int, on_base: SuiteRun) -> Defect | None:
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


def _unsteady(trials: Trials, feature: int, where: str, difference: str, runs: Sequence[SuiteRun]) -> Defect:
    return Defect(
        feature,
        f"the tests in {trials.task.features[feature].tests_file} are flaky: {where}, the result differs when"
        f" repeated ({difference}); remove what depends on chance, time or order",
        min(runs, key=lambda run: run.passed).output,
    )


def _result(run: SuiteRun) -> str:
    return "out of time" if run.timed_out else f"{run.tally} with exit code {run.exit_code}"


def _failure(patch_file: Path, work: Work, run: SuiteRun) -> str:
    if run.timed_out:
        return f"the tests run out of time with {patch_file}; find what hangs, or raise the task's timeout"
    if not run.has_results:
        return (
            f"with {patch_file}, the test command gives no results that pairlab can read"
            f" ({last_line(run.output)}); mend the command, or name its JUnit report with [tests] junit"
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
    return f"the tests fail with {patch_file} ({cause}); {ignored}mend the solution or the tests"


def _few(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(" ".join(name.split())[:150] for name in names[:_MOST_NAMED]) + more
