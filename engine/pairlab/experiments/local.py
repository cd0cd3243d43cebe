"""Runs an experiment's jobs in this process."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Callable
from pathlib import Path

from pairlab.config import Config, NamedSeat
from pairlab.errors import InputError
from pairlab.experiments.attempts import cost_of, has_failed_seat
from pairlab.experiments.job import Check, Checked, Job, JobSeat, Pulse
from pairlab.experiments.references import check_references
from pairlab.judge.runs import remembering_runs
from pairlab.launch.hosting import Hosted, host
from pairlab.launch.isolation import NoSandbox, choose_sandbox
from pairlab.launch.listing import read_state
from pairlab.launch.plan import Plan
from pairlab.launch.rejudging import Request, rejudge
from pairlab.launch.resuming import check_resumable
from pairlab.launch.scoring import settle_resolver
from pairlab.launch.seating import is_trusted
from pairlab.launch.start import create_session
from pairlab.llm.catalog import check_model
from pairlab.record.log import is_session
from pairlab.record.rulebook import find_rules
from pairlab.record.state import State
from pairlab.scratch import remove_tree, scratch_folder
from pairlab.seats.acp.settling import settle_agent, variables_for
from pairlab.session.commands import Stop
from pairlab.session.connection import Refused
from pairlab.tasks.finding import find_task
from pairlab.threads import in_thread


class LocalExecutor:
    resumes = True

    async def vet(self, job: Job) -> None:
        for seat in job.seats:
            if seat.named:
                if seat.named.command is None:
                    await in_thread(check_model, seat.named)
                else:
                    variables_for(settle_agent(seat.named, Path.cwd()))
        if job.resolver and job.resolver.named:
            config = Config(seats={job.resolver.spec: job.resolver.named})
            await in_thread(settle_resolver, job.resolver.spec, find_rules(job.rules), config)
        try:
            task = await in_thread(lambda: find_task(job.task.locate()))
            trusted = all(is_trusted(seat.spec) for seat in job.seats)
            await choose_sandbox(job.sandbox, task, job.image, trusted=trusted)
        except NoSandbox:
            raise
        except InputError:
            # That may be this task's trouble alone, and the reference check will say so.
            pass

    async def check(self, check: Check, tell: Callable[[str], None]) -> Checked:
        return await check_references(check, tell)

    async def run(self, job: Job, folder: Path, on_pulse: Callable[[Pulse], None]) -> None:
        with remembering_runs():
            state = await in_thread(read_state, folder) if is_session(folder) else None
            if state is None:
                await _create(job, folder)
            elif state.verdict is None:
                await check_resumable(folder)
            if state is None or state.verdict is None:
                async with host(folder) as hosted:
                    state = await _follow(hosted, on_pulse)
            settings = state.origin.settings
            for rules in job.also_judge if state.verdict and state.verdict.outcome != "error" else ():
                request = Request(rules=rules, sandbox=settings.terms.sandbox, image=settings.image)
                await rejudge(folder, request, _ignore, _ignore)


def _ignore(_: object) -> None:
    """What is told of one session among hundreds is in its log, or was told by the reference check."""


async def _create(job: Job, folder: Path) -> None:
    # A kill may have left the store, and no log.
    await in_thread(remove_tree, folder)
    with scratch_folder() as scratch:
        seats = [_write_seat(seat, scratch / str(place)) for place, seat in enumerate(job.seats)]
        resolver = [(job.resolver.spec, job.resolver.named)] if job.resolver else []
        plan = Plan(
            task=await in_thread(job.task.locate),
            seats=[spec for spec, _ in seats],
            named_seats={spec: named for spec, named in (*resolver, *seats) if named},
            resolver=job.resolver.spec if job.resolver else None,
            out=folder,
            **{key: value for key, value in job if key not in ("task", "seats", "resolver", "also_judge")},
        )
        await create_session(plan, _ignore)


def _write_seat(seat: JobSeat, folder: Path) -> tuple[str, NamedSeat | None]:
    """A plan takes scripts and prompts as files."""
    folder.mkdir()
    if seat.script is not None:
        path = folder / Path(seat.spec.partition(":")[2]).name
        path.write_text(seat.script, encoding="utf-8")
        return f"script:{path}", None
    for name, text in seat.prompts.items():
        (folder / f"{name}.md").write_text(text, encoding="utf-8")
    has_prompts = seat.named and seat.prompts
    return seat.spec, seat.named and seat.named.model_copy(
        update={"prompt": str(folder) if has_prompts else None}
    )


async def _follow(hosted: Hosted, on_pulse: Callable[[Pulse], None]) -> State:
    watcher = asyncio.create_task(_watch(hosted, on_pulse))
    try:
        return await hosted.finished()
    finally:
        watcher.cancel()


async def _watch(hosted: Hosted, on_pulse: Callable[[Pulse], None]) -> None:
    def news() -> tuple[int, str, bool]:
        state = hosted.state
        return sum(seat.steps for seat in state.seats.values()), state.phase, has_failed_seat(state)

    seen = None
    while True:
        await hosted.runner.journal.until(lambda: news() != seen)  # noqa: B023
        steps, phase, has_failed = seen = news()
        on_pulse(Pulse(cost=cost_of(hosted.state), steps=steps, judging=phase in ("judging", "finished")))
        if has_failed and phase == "working":
            # The verdict is sure to be `error`, so whatever the other seats spent would be wasted.
            with contextlib.suppress(Refused):
                await hosted.runner.obey(None, Stop())
