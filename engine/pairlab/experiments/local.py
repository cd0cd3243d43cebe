"""Runs an experiment's jobs in this process."""

from __future__ import annotations

import asyncio
import contextlib
import hashlib
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

from pairlab.authoring.check import check_base, check_reference, open_tester
from pairlab.catalog.listing import read_state
from pairlab.config import Config, cache_folder
from pairlab.errors import InputError, PairlabError
from pairlab.experiments.history import cost_of, has_failed_seat, steps_of
from pairlab.experiments.job import Job, JobProgress, ReferenceCheck, ReferenceResult
from pairlab.judge.suite_runs import sharing_test_runs
from pairlab.launch.host import Hosted, host
from pairlab.launch.judge_again import JudgeOptions, rejudge
from pairlab.launch.judge_patches import load_resolver
from pairlab.launch.resume import check_resumable
from pairlab.launch.sandbox_choice import NoSandbox, choose_sandbox, recipe_for
from pairlab.launch.start import create_session
from pairlab.record.log import is_session
from pairlab.record.rules import find_rules
from pairlab.record.settings import SUPERVISOR, SeatLimits
from pairlab.record.state import State
from pairlab.sandbox.environment import Environment
from pairlab.scratch import remove_tree
from pairlab.seats.agents.program import variables_for
from pairlab.seats.spec import loader_of
from pairlab.session.commands import Stop
from pairlab.session.connection import Refused
from pairlab.tasks.find import find_task
from pairlab.threads import in_thread


async def check_references(check: ReferenceCheck, tell: Callable[[str], None]) -> ReferenceResult:
    """Only passes are cached, so that a machine that has been fixed is noticed."""
    defects, rules = {}, [find_rules(name) for name in check.rules]
    try:
        task = await in_thread(lambda: find_task(check.task.locate()))
        opening = open_tester(task, check.features, sandbox=check.sandbox, image=check.image, tell=tell)
        async with opening as trials:
            marks = await _marks_folder(check, trials.environment)
            for feature in check.features:
                if (marks / str(feature)).exists():
                    continue
                defect = await check_reference(trials, feature) or await check_base(
                    trials, feature, rules=rules
                )
                if defect:
                    defects[feature] = defect.problem
                    continue
                with contextlib.suppress(OSError):
                    marks.mkdir(parents=True, exist_ok=True)
                    (marks / str(feature)).touch()
            return ReferenceResult(sandbox=trials.environment.recipe.kind, defects=defects)
    except PairlabError as error:
        return ReferenceResult(sandbox=None, defects=dict.fromkeys(check.features, str(error)))


async def _marks_folder(check: ReferenceCheck, environment: Environment) -> Path:
    parts = (version("pairlab"), check.task.digest, sorted(check.rules), await environment.identity())
    return cache_folder() / "references" / hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]


class LocalExecutor:
    resumes = True

    async def check_can_run(self, job: Job) -> None:
        specs = (*job.seats, job.repairer) if job.repairer else job.seats
        seats = [await in_thread(spec.prepare, "A", (), SeatLimits(), _ignore) for spec in specs]
        for agent in filter(None, (seat.agent for seat in seats)):
            variables_for(agent)
        if job.supervisor:
            await in_thread(job.supervisor.prepare, SUPERVISOR, (), SeatLimits(), _ignore)
        if job.resolver and job.resolver.named:
            config = Config(seats={job.resolver.text: job.resolver.named})
            await in_thread(load_resolver, job.resolver.text, find_rules(job.options.rules), config)
        try:
            task = await in_thread(lambda: find_task(job.task.locate()))
            trusted = all(spec.is_trusted for spec in specs)
            sandbox = await choose_sandbox(job.sandbox, task, job.image, trusted=trusted)
        except NoSandbox:
            raise
        except InputError:
            # That may be this task's trouble alone, and the reference check will say so.
            return
        recipe = recipe_for(task, sandbox, job.image, network=False)
        for seat in seats:
            await loader_of(seat.kind).check(seat, recipe, _ignore)

    async def check(self, check: ReferenceCheck, tell: Callable[[str], None]) -> ReferenceResult:
        return await check_references(check, tell)

    async def run(self, job: Job, folder: Path, on_progress: Callable[[JobProgress], None]) -> None:
        with sharing_test_runs():
            state = await in_thread(read_state, folder) if is_session(folder) else None
            if state is None:
                await _create(job, folder)
            elif state.verdict is None:
                await check_resumable(folder)
            if state is None or state.verdict is None:
                async with host(folder) as hosted:
                    state = await follow(hosted, on_progress)
            settings = state.origin.settings
            # A repairer would spend again, outside the budget.
            repair = () if settings.repairer else settings.terms.repair
            for rules in job.also_judge if state.verdict and state.verdict.outcome != "error" else ():
                request = JudgeOptions(
                    rules=rules, repair=repair, sandbox=settings.terms.sandbox, image=settings.image
                )
                await rejudge(folder, request, _ignore, _ignore)


def _ignore(_: object) -> None:
    """A session's messages are in its log, or were already shown by the reference check."""


async def _create(job: Job, folder: Path) -> None:
    # A kill may have left the store, and no log.
    await in_thread(remove_tree, folder)
    await create_session(await in_thread(job.plan, folder), _ignore)


async def follow(hosted: Hosted, on_progress: Callable[[JobProgress], None]) -> State:
    watcher = asyncio.create_task(_watch(hosted, on_progress))
    try:
        return await hosted.finished()
    finally:
        watcher.cancel()


async def _watch(hosted: Hosted, on_progress: Callable[[JobProgress], None]) -> None:
    def news() -> tuple[int, str, bool]:
        state = hosted.state
        return steps_of(state), state.phase, has_failed_seat(state)

    seen = None
    while True:
        await hosted.runner.journal.until(lambda: news() != seen)  # noqa: B023
        steps, phase, has_failed = seen = news()
        on_progress(
            JobProgress(cost=cost_of(hosted.state), steps=steps, judging=phase in ("judging", "finished"))
        )
        if has_failed and phase == "working":
            # The verdict is sure to be `error`, so whatever the other seats spent would be wasted.
            with contextlib.suppress(Refused):
                await hosted.runner.obey(None, Stop())
