"""Runs a task's hidden tests on its own patches, which are judged as a seat's work is."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Sequence
from pathlib import Path

from pairlab.errors import HarnessError, InputError
from pairlab.judge.merging import work_of
from pairlab.judge.set_aside import Work
from pairlab.judge.suites import Suites
from pairlab.launch.isolation import choose_sandbox, recipe_for
from pairlab.record.verdict import SuiteRun
from pairlab.sandbox.environment import Environment
from pairlab.scratch import scratch_folder
from pairlab.tasks.base import add_base
from pairlab.tasks.manifest import MANIFEST
from pairlab.tasks.model import Task
from pairlab.tasks.solutions import apply_patch_file
from pairlab.threads import in_thread, to_completion
from pairlab.vcs.store import Store

_AT_ONCE = 2
_COMMAND_NOT_FOUND = 127


class Trials:
    """Each run is made once and remembered, and a few go at a time."""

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

    async def work(self, patch_file: Path) -> Work:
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
        for run in self._runs.values():
            run.cancel()
        await to_completion(asyncio.gather(*self._runs.values(), return_exceptions=True))


@contextlib.asynccontextmanager
async def open_trials(
    task: Task,
    feature_ids: Sequence[int],
    *,
    sandbox: str | None = None,
    image: str | None = None,
    tell: Callable[[str], None],
) -> AsyncIterator[Trials]:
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
                " mend the setup, or install what it needs"
            ) from None
        async with contextlib.aclosing(Trials(task, suites, environment, unusable)) as trials:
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
