"""Each feature's hidden tests, and running them on a tree in a fresh sandbox."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pairlab.errors import HarnessError, InputError
from pairlab.judge.runners import RUNNER_VARIABLES, junit, naming_every_test, read_report
from pairlab.judge.set_aside import runner_scripts
from pairlab.record.verdict import SuiteRun, Tally
from pairlab.sandbox.disk import NO_SPACE
from pairlab.sandbox.environment import Environment
from pairlab.sandbox.files import WorkspaceFiles
from pairlab.sandbox.output import shorten
from pairlab.tasks.model import Feature, Task
from pairlab.tasks.solutions import apply_patch_file
from pairlab.threads import Slots, in_thread
from pairlab.vcs.diffs import differences
from pairlab.vcs.store import Entry, Store

_OUTPUT_READ = 16_000_000
_OUTPUT_KEPT = 60_000
# For the whole process: tests that fight for the processor run out of time, and the team gets the blame.
_CORES = Slots(
    max(2, len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 2)
)
# By base tree. On the host's own network, two runs of one repository's tests could meet on a port.
_PORTS: dict[str, Slots] = {}


@dataclass(frozen=True)
class Suites:
    commands: Mapping[int, str]
    timeout: float
    files: Mapping[int, Mapping[str, Entry | None]]
    """For each feature, the files that its hidden tests add, change or remove."""
    references: Mapping[int, Path]
    protected: frozenset[str]
    """The files that no seat's work may change."""
    junit: str | None = None

    @classmethod
    def load(cls, task: Task, features: Sequence[Feature], store: Store, base: str) -> Suites:
        files = {}
        for feature in features:
            tree = apply_patch_file(store, base, feature.tests_file)
            files[feature.id] = {found.change.path: found.new for found in differences(store, base, tree)}
        references = {feature.id: feature.reference_file for feature in features}
        protected = frozenset(runner_scripts(task.test_command).union(task.protect, *files.values()))
        commands = {feature.id: task.command_for(feature.id) for feature in features}
        return cls(commands, task.test_timeout, files, references, protected, task.junit)

    async def run(self, environment: Environment, feature: int, tree: str) -> SuiteRun:
        run = await self.run_once(environment, feature, tree)
        if _lacked_space(run):
            # On a disk that pairlab cannot watch, such as Docker's own, or for too short a time to be seen.
            run = await self.run_once(environment, feature, tree)
        if not is_unexplained(run) and not _lacked_space(run):
            return run
        # If the runner works on sound code, then it was the team's work that broke it.
        sound = await in_thread(self._sound_tree, environment, feature)
        check = run if tree == sound else await self.run_once(environment, feature, sound)
        if _lacked_space(check):
            raise HarnessError("the hidden tests found no space left on a disk; make room")
        if is_unexplained(check):
            last_line = check.output.strip().rpartition("\n")[2] or "it printed nothing"
            raise HarnessError(f"the test command gives no results that pairlab can read: {last_line}")
        return run

    def _sound_tree(self, environment: Environment, feature: int) -> str:
        try:
            return apply_patch_file(environment.store, environment.base, self.references[feature])
        except InputError:
            return environment.base

    async def run_once(self, environment: Environment, feature: int, tree: str) -> SuiteRun:
        command = self.commands[feature]
        with_tests = await in_thread(environment.store.with_entries, tree, self.files[feature])
        is_apart = environment.recipe.isolates_ports
        ports = contextlib.nullcontext() if is_apart else _PORTS.setdefault(environment.base, Slots(1))
        async with ports, _CORES, environment.open(with_tests, for_tests=True) as workplace:
            files = WorkspaceFiles(workplace.sandbox.workspace, workplace.sandbox.inner_workspace)
            if self.junit:
                await in_thread(junit.clear, files, self.junit)
            done = await workplace.sandbox.run(
                naming_every_test(command),
                timeout=self.timeout,
                limit=_OUTPUT_READ,
                variables=RUNNER_VARIABLES,
            )
            report = await in_thread(junit.read, files, self.junit) if self.junit else None
        report = report or await in_thread(read_report, done.output, command)
        tally = report.tally if report else Tally()
        return SuiteRun(
            # A pipe, or a second line in the command, can hide a failure from the exit code.
            passed=done.exit_code == 0 and tally.ran > 0 and not tally.failed,
            exit_code=done.exit_code,
            timed_out=done.timed_out,
            duration=round(done.duration, 3),
            tally=tally,
            cases=report.cases if report else (),
            output=shorten(done.output, _OUTPUT_KEPT),
        )


def _lacked_space(run: SuiteRun) -> bool:
    return not run.passed and bool(NO_SPACE.search(run.output))


def is_unexplained(run: SuiteRun) -> bool:
    """Whether no runner finished, as when a toolchain is missing or the code under test ends the process."""
    return run.tally == Tally() and not run.timed_out and read_report(run.output) is None
