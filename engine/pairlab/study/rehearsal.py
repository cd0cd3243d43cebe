"""Takes scripts through a study's first places, as participants would go, and then withdraws them."""

from __future__ import annotations

import asyncio
import dataclasses
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from pairlab.errors import HarnessError
from pairlab.launch.listing import read_state
from pairlab.launch.tokens import revoke_tokens_of
from pairlab.record.log import open_store
from pairlab.record.settings import Settings
from pairlab.scratch import scratch_folder
from pairlab.study.design import Design
from pairlab.study.erasing import erase_session
from pairlab.study.file import Setting, StudyFile
from pairlab.study.folder import Study
from pairlab.study.leaks import leaks_in_view
from pairlab.study.opening import open_study
from pairlab.study.participation import Participation
from pairlab.study.stages import Asking, Consenting, Debriefing, Working
from pairlab.study.stand_in import StandIn
from pairlab.study.stored import Assignment, TaskUsed
from pairlab.tasks.model import Task
from pairlab.tasks.solutions import solution_tree
from pairlab.threads import in_thread, to_completion
from pairlab.vcs.diffs import differences

UNDERSTUDY = "bot:careful"
_MOST_MINUTES = 2


@dataclass
class Rehearsed:
    sessions: set[str] = field(default_factory=set)
    questionnaires: int = 0
    leaks: list[str] = field(default_factory=list)


async def rehearse(design: Design, tasks: Mapping[str, TaskUsed], tell: Callable[[str], None]) -> Rehearsed:
    """Every condition is played once. A fault of the harness is raised."""
    file, found = _with_bots(design), Rehearsed()

    class Staged(Study):
        def file(self, version: str | None = None) -> StudyFile:
            return file

    with scratch_folder() as scratch:
        study, people, parts = Staged(scratch / "study"), [], []
        try:
            opened = open_study(dataclasses.replace(design, file=file), tasks, study=study)
            people = [Participation(token, opener=Staged) for token in opened.tokens.values()]
            parts = [asyncio.create_task(_take_part(person, design, found, tell)) for person in people]
            await asyncio.gather(*parts)
        finally:
            await to_completion(_strike(study, people, parts))
    return found


async def _strike(study: Study, people: list[Participation], parts: list[asyncio.Task[None]]) -> None:
    for part in parts:
        part.cancel()
    await asyncio.gather(*parts, return_exceptions=True)
    for person in people:
        person.close()
    revoke_tokens_of(study.folder)
    for folder in study.sessions_folder.glob("*"):
        await erase_session(folder)


def _with_bots(design: Design) -> StudyFile:
    def quick(own: Setting) -> Setting:
        partner = design.partners.get(own.name)
        spec = UNDERSTUDY if partner and partner.kind != "bot" else own.partner
        limits = {"max_minutes": _MOST_MINUTES, "max_cost": None, "pace": 0}
        return design.file.settings[own.name].model_copy(update={"partner": spec, **limits})

    file = design.file
    return file.model_copy(
        update={
            "participants": design.layout.unit,
            "practice": file.practice and quick(file.practice),
            "conditions": tuple(map(quick, file.conditions)),
        }
    )


async def _take_part(
    person: Participation, design: Design, found: Rehearsed, tell: Callable[[str], None]
) -> None:
    while not isinstance(stage := person.stage(), Debriefing):
        match stage:
            case Consenting():
                person.consent(publish=False)
            case Asking():
                for question in stage.questions:
                    person.answer(question.id, next(iter(question.choices), "A rehearsal."))
                person.finish_questionnaire()
                found.questionnaires += 1
            case Working():
                await _work(person, stage.assignment, design.tasks[stage.assignment.task], found, tell)
    person.debrief()


async def _work(
    person: Participation, one: Assignment, task: Task, found: Rehearsed, tell: Callable[[str], None]
) -> None:
    while (connection := await person.open_task()) is None:
        await asyncio.sleep(0.05)
    folder = person.course().session(one)
    assert folder
    if folder.name not in found.sessions:
        found.sessions.add(folder.name)
        tell(f"Rehearsing {one.condition} on {one.task}.")
    settings = read_state(folder).origin.settings
    stand_in = StandIn(connection, await in_thread(_solution, folder, settings, task, one.seat))
    await stand_in.work()
    verdict = person.course().verdict(one)
    if verdict is None or verdict.outcome == "error":
        raise HarnessError(
            f"{one.condition} on {one.task}: {verdict.reason if verdict else 'the engine died'}"
        )
    found.leaks += [
        f"{one.condition}: {leak}" for leak in leaks_in_view(stand_in.updates, one.seat, settings, task)
    ]


def _solution(folder: Path, settings: Settings, task: Task, seat: str) -> dict[str, bytes | None]:
    store, base = open_store(folder), settings.terms.base
    features = [spec.feature for one in settings.seats if one.name == seat for spec in one.specs]
    # Two references need not apply together, and one is enough to rehearse with.
    tree = solution_tree(task, features[:1], store, base)
    return {one.change.path: store.read(tree, one.change.path) for one in differences(store, base, tree)}
