"""Takes scripts through a study's first places, as participants would go, and then withdraws them."""

from __future__ import annotations

import asyncio
import base64
import contextlib
import dataclasses
import json
import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pairlab.catalog.listing import read_state
from pairlab.config import data_folder
from pairlab.errors import HarnessError
from pairlab.files import read_bytes
from pairlab.launch.tokens import revoke_tokens_of
from pairlab.record import events as ev
from pairlab.record.fold import fold
from pairlab.record.log import open_store
from pairlab.record.settings import AUTO, SUPERVISOR, Settings
from pairlab.record.state import State
from pairlab.record.updates import Update
from pairlab.sandbox.base import ENVIRONMENT, HOME, WORKSPACE, Sandbox
from pairlab.scratch import scratch_folder
from pairlab.session import commands as cmd
from pairlab.session.connection import Connection, Refused
from pairlab.study.delete_session import erase_session
from pairlab.study.design import StudyDesign
from pairlab.study.file import StudyCondition, StudyFile
from pairlab.study.folder import Study
from pairlab.study.participation import Participation
from pairlab.study.records import Assignment, TaskUsed
from pairlab.study.stages import Asking, Consenting, Debriefing, Working
from pairlab.study.start import open_study
from pairlab.tasks.model import Feature, Task
from pairlab.tasks.trees import solution_tree
from pairlab.threads import in_thread, to_completion
from pairlab.vcs.diffs import differences

_LOOK_EVERY = 0.1

_MARKS = 5
_SHORTEST_MARK = 20
_TIME_TO_SEARCH = 300

REHEARSAL_PARTNER = "bot:careful"
_MOST_MINUTES = 2
# It leaves at the first news, and in a study a supervisor that leaves lets go of all that waits for it.
_STAND_IN_SUPERVISOR = '{"tool": "wait"}\n'


class ScriptedParticipant:
    def __init__(self, connection: Connection, files: Mapping[str, bytes | None]) -> None:
        """It saves these files, or with None deletes them, and submits. As supervisor it approves all."""
        self.updates: list[Update] = []
        """All that the seat was sent."""
        self._connection, self._left, self._state = connection, dict(files), State()

    async def work(self) -> None:
        """Until the session has ended."""
        listening = asyncio.create_task(self._listen())
        try:
            while not listening.done():
                # What is refused, such as in a pause, is tried again.
                with contextlib.suppress(Refused):
                    await self._act()
                await asyncio.wait([listening], timeout=_LOOK_EVERY)
            listening.result()
        finally:
            listening.cancel()
            await self._connection.close()

    async def _listen(self) -> None:
        async for update in self._connection.updates():
            self.updates.append(update)
            if isinstance(update, ev.BaseEvent):
                self._state = fold(self._state, update)

    async def _act(self) -> None:
        send, me = self._connection.send, self._state.all_seats.get(self._connection.viewer or "")
        if me and me.status == "reading":
            await send(cmd.Ready())
        elif me and me.name == SUPERVISOR:
            await self._supervise()
        elif me and me.status == "working" and not self._state.paused:
            await send(cmd.MarkRead(up_to=self._state.seq))
            while self._left:
                # A protocol may keep the files locked until people agree, which a script cannot do.
                with contextlib.suppress(Refused):
                    await self._put(*self._left.popitem())
            await send(cmd.Submit())

    async def _supervise(self) -> None:
        for activity in self._state.pending:
            held = activity.event
            await self._connection.send(cmd.Decide(seat=held.seat, action=held.seq, approved=True))
        if self._state.pause and self._state.pause.on:
            await self._connection.send(cmd.Unpause())

    async def _put(self, path: str, content: bytes | None) -> None:
        old = (await self._connection.send(cmd.OpenFile(path=path))).data
        if content is not None:
            replaces = None if old is None else cmd.digest(old)
            encoded = base64.b64encode(content).decode()
            await self._connection.send(cmd.SaveFile(path=path, content=encoded, replaces=replaces))
        elif old is not None:
            await self._connection.send(cmd.DeleteFile(path=path))


async def leaks_in_sandbox(
    sandbox: Sandbox, task: Task, features: Sequence[int], private: Iterable[Path]
) -> list[str]:
    """A copy of a spec or of hidden tests, in the places that a task fills, or a way to the host's own."""
    chosen = task.choose(features)
    originals = [*private, *(path for one in chosen for path in (one.spec_file, one.tests_file))]
    names = shlex.join(map(str, originals))
    reading = f'for file in {names}; do test -s "$file" && test -r "$file" && echo "$file"; done'
    seen = await sandbox.run(reading, timeout=_TIME_TO_SEARCH)
    leaks = [f"the sandbox can read {path}" for path in seen.output.splitlines()]
    for what, marks in (secret for feature in chosen for secret in _secrets(feature, spec=True)):
        holds_the_rest = "".join(f'grep -qF -e {shlex.quote(mark)} "$file" && ' for mark in marks[1:])
        search = await sandbox.run(
            f"grep -rlsF -e {shlex.quote(marks[0])} {WORKSPACE} {HOME} {ENVIRONMENT} /tmp"
            f' | while read -r file; do {holds_the_rest}echo "$file"; done',
            timeout=_TIME_TO_SEARCH,
        )
        if search.timed_out:
            leaks.append(f"the search for {what} did not end")
        leaks += [f"{path} in the sandbox holds {what}" for path in search.output.splitlines()[:1]]
    return leaks


def leaks_in_view(updates: Sequence[Update], seat: str, settings: Settings, task: Task) -> list[str]:
    """What partners choose to say in the chat is no leak."""
    sent = "\n".join(
        json.dumps(json.loads(ev.to_json(one))) for one in updates if not isinstance(one, ev.Sent)
    )
    own = next(one for one in settings.all_seats if one.name == seat)
    specs = settings.brief(own).specs
    features = task.choose(settings.features)
    # Lines that a seat may see anyway prove nothing.
    known = "\n".join([*(spec.text for spec in specs), *(_text(one.reference_file) for one in features)])
    leaks = [
        f"seat {seat} was sent {what}"
        for feature in features
        for what, marks in _secrets(feature, spec=all(spec.feature != feature.id for spec in specs))
        if any(json.dumps(mark)[1:-1] in sent for mark in marks if mark not in known)
    ]
    if any(isinstance(one, ev.Judged | ev.Tested) for one in updates):
        leaks.append(f"seat {seat} was sent a result before the debrief")
    # With no sandbox, any command's output may name the workspace, and `check` warns of that.
    if settings.terms.sandbox != "none":
        folders = (folder for folder in (Path(settings.task_source), data_folder()) if folder.is_absolute())
        if any(json.dumps(str(folder))[1:-1] in sent for folder in folders):
            leaks.append(f"seat {seat} was sent a path on this machine")
    if "partner" in settings.terms.hide:
        team = (one for update in updates if isinstance(update, ev.Briefed) for one in update.brief.team)
        is_named = any(
            one.label in sent for one in settings.seats if one is not own and not one.traits.is_person
        )
        if is_named or any(one.kind != "hidden" for one in team if one.name != seat):
            leaks.append(f"seat {seat} was told who its partner is")
    return leaks


def _secrets(feature: Feature, *, spec: bool) -> Iterator[tuple[str, list[str]]]:
    """Each is known by its longest lines."""
    patch = _text(feature.tests_file).splitlines()
    old = {line[1:].strip() for line in patch if line.startswith(("-", " "))}
    added = {line[1:].strip() for line in patch if line.startswith("+") and not line.startswith("+++")}
    texts = {f"feature {feature.id}'s hidden tests": added - old}
    if spec:
        texts[f"feature {feature.id}'s spec"] = set(map(str.strip, feature.spec().text.splitlines()))
    for what, lines in texts.items():
        telling = (line[:500] for line in lines if len(line) >= _SHORTEST_MARK and line.isprintable())
        if marks := sorted(telling, key=lambda line: (-len(line), line))[:_MARKS]:
            yield what, marks


def _text(path: Path) -> str:
    return read_bytes(path).decode(errors="replace") if path.exists() else ""


@dataclass
class Rehearsed:
    sessions: set[str] = field(default_factory=set)
    questionnaires: int = 0
    leaks: list[str] = field(default_factory=list)


async def rehearse(
    design: StudyDesign, tasks: Mapping[str, TaskUsed], tell: Callable[[str], None]
) -> Rehearsed:
    """Every condition is played once. A fault of the harness is raised."""
    found = Rehearsed()

    class Staged(Study):
        def file(self, version: str | None = None) -> StudyFile:
            return file

    with scratch_folder() as scratch:
        (supervisor := scratch / "supervisor.jsonl").write_text(_STAND_IN_SUPERVISOR)
        file = _with_stand_ins(design, supervisor)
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


def _with_stand_ins(design: StudyDesign, script: Path) -> StudyFile:
    def quick(own: StudyCondition) -> StudyCondition:
        partner = design.partners.get(own.name)
        spec = REHEARSAL_PARTNER if partner and partner.kind != "bot" else own.partner
        limits = {"max_minutes": _MOST_MINUTES, "max_cost": None, "resolver": None, "pace": 0}
        setting, supervisor = design.file.settings[own.name], design.supervisors.get(own.name)
        stand_in = (
            {"supervisor": f"script:{script}"} if supervisor and not supervisor.traits.is_scripted else {}
        )
        repairer = design.repairers.get(own.name)
        repair = tuple(
            one for one in setting.repair if one == AUTO or (repairer and repairer.traits.is_scripted)
        )
        return setting.model_copy(update={"partner": spec, "repair": repair, **stand_in, **limits})

    file = design.file
    return file.model_copy(
        update={
            "participants": design.layout.unit,
            "practice": file.practice and quick(file.practice),
            "conditions": tuple(map(quick, file.conditions)),
        }
    )


async def _take_part(
    person: Participation, design: StudyDesign, found: Rehearsed, tell: Callable[[str], None]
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
    stand_in = ScriptedParticipant(connection, await in_thread(_solution, folder, settings, task, one.seat))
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
    if seat == SUPERVISOR:
        return {}
    store, base = open_store(folder), settings.terms.base
    features = [spec.feature for one in settings.seats if one.name == seat for spec in one.specs]
    # Two references need not apply together, and one is enough to rehearse with.
    tree = solution_tree(task, features[:1], store, base)
    return {one.change.path: store.read(tree, one.change.path) for one in differences(store, base, tree)}
