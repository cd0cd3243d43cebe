"""Diagnoses one session, or every session in a folder."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pairlab.diagnosis import Diagnosis, diagnose
from pairlab.diagnosis.bisection import bisect
from pairlab.diagnosis.bisection_file import Bisection
from pairlab.diagnosis.history import read_history
from pairlab.diagnosis.metrics import Metrics, measure_history
from pairlab.diagnosis.model_labels import NoReading, OverBudget, Reader, Reading
from pairlab.diagnosis.ranking import rank, rank_labels
from pairlab.errors import HarnessError, InputError, PairlabError, suggest
from pairlab.files import typed_path
from pairlab.launch.sandbox_choice import sandbox_asked_for
from pairlab.record.state import State
from pairlab.sandbox.kinds import SANDBOXES
from pairlab.text.clean import squeeze
from pairlab.threads import in_thread
from pairlab_tui.cli.diagnosis_text import folder_report, session_report
from pairlab_tui.cli.loop import run_until_signalled
from pairlab_tui.cli.naming import is_folder_of_sessions, sessions_named
from pairlab_tui.cli.output import progress, say, say_json
from pairlab_tui.cli.replay import find_moment

_TOLD_EVERY = 25


@dataclass(frozen=True, kw_only=True)
class DiagnoseOptions:
    bisect: bool | None
    """None is yes for one session, and no for a folder."""
    again: bool
    sandbox: str | None
    image: str | None
    every_kind: bool


@dataclass
class _Done:
    folder: Path
    state: State
    diagnosis: Diagnosis
    metrics: Metrics
    notes: list[str] = field(default_factory=list)
    reading: Reading | None = None

    def as_json(self) -> dict[str, Any]:
        findings = (*self.diagnosis.findings, *(self.reading.findings if self.reading else ()))
        return {
            "session": str(self.folder),
            "outcome": self.diagnosis.outcome,
            "scripted": self.is_scripted,
            "findings": [finding.model_dump() for finding in findings],
            "metrics": self.metrics.model_dump(),
            **self.diagnosis.model_dump(include={"checked", "not_checked"}),
            "reading": self.reading.heading() if self.reading else None,
            "notes": self.notes,
        }

    @property
    def is_scripted(self) -> bool:
        return any(seat.member.scripted for seat in self.state.seats.values())


class _Examiner:
    """One run of the command. A model that fails is not asked again, and costs no other finding."""

    def __init__(self, request: DiagnoseOptions, reader: Reader | None) -> None:
        self.request, self.reader = request, reader
        self.failure: PairlabError | None = None

    async def examine(self, folder: Path) -> _Done:
        history = await in_thread(read_history, folder)
        bisection, obstacle = await self._bisect(folder)
        diagnosis = diagnose(folder, every_kind=self.request.every_kind, bisection=bisection)
        if obstacle and "breaking_edit" in diagnosis.not_checked:
            not_checked = diagnosis.not_checked | {"breaking_edit": f"bisecting cannot run: {obstacle}"}
            diagnosis = diagnosis.model_copy(update={"not_checked": not_checked})
        done = _Done(folder, history.state, diagnosis, measure_history(history))
        done.notes += bisection.remarks if bisection else ()
        if self.reader and self.failure is None:
            try:
                done.reading = await self.reader.read(folder)
            except (NoReading, OverBudget, InputError) as error:
                done.notes.append(f"No model's reading: {error}.")
            except PairlabError as error:
                self.failure = error
        return done

    async def _bisect(self, folder: Path) -> tuple[Bisection | None, str]:
        request = self.request
        if not request.bisect:
            return None, ""
        try:
            found = await bisect(
                folder, progress, sandbox=request.sandbox, image=request.image, again=request.again
            )
        except (InputError, HarnessError) as error:
            return None, str(error)
        return found, ""


def diagnose_named(
    name: str, request: DiagnoseOptions, model: str | None, max_cost: float | None, *, as_json: bool
) -> None:
    if max_cost is not None and model is None:
        raise InputError("--max-cost limits what --model spends; give --model too, or drop it")
    if request.again and request.bisect is False:
        raise InputError("--again bisects again; drop it or --no-bisect")
    if request.sandbox and (asked := sandbox_asked_for(request.sandbox)) not in ("auto", *SANDBOXES):
        raise InputError(
            f"--sandbox names {asked!r}, which is no sandbox; {suggest(asked, ['auto', *SANDBOXES])}"
        )
    is_many, folders = is_folder_of_sessions(name), sessions_named(name)
    if request.bisect is None:
        request = replace(request, bisect=request.again or not is_many)
    reader = None if model is None else Reader.named(model, max_cost=max_cost, tell=progress)
    examiner = _Examiner(request, reader)
    if is_many:
        _diagnose_many(examiner, typed_path(name), folders, as_json=as_json)
    else:
        done = run_until_signalled(examiner.examine(folders[0]))
        if as_json:
            say_json(done.as_json())
        else:
            if find_moment(name)[1] is not None:
                name = name.rpartition("#")[0]
            say(session_report(name, done.state, done.diagnosis, done.metrics, done.reading, done.notes))
    if examiner.failure:
        raise examiner.failure


def _diagnose_many(examiner: _Examiner, root: Path, folders: Sequence[Path], *, as_json: bool) -> None:
    # A session's state is dropped once it is read, since a folder can hold thousands.
    sessions: list[dict[str, Any]] = []
    diagnoses: dict[Path, Diagnosis] = {}
    readings: dict[Path, Reading] = {}
    problems: list[dict[str, str]] = []

    async def examine_all() -> None:
        for count, folder in enumerate(folders, start=1):
            try:
                done = await examiner.examine(folder)
            except (PairlabError, OSError) as error:
                problems.append({"session": str(folder), "reason": str(error)})
                progress(f"skipped {folder.name}: {squeeze(str(error), 500)}")
                continue
            sessions.append(done.as_json())
            diagnoses[folder] = done.diagnosis
            readings.update({folder: done.reading} if done.reading else {})
            if count % _TOLD_EVERY == 0 and count < len(folders):
                progress(f"{count} of {len(folders)} sessions")

    run_until_signalled(examine_all())
    if not diagnoses:
        raise InputError(f"no session under {root} could be read: {problems[0]['reason']}")
    labels = rank_labels({folder: reading.findings for folder, reading in readings.items()})
    reader = examiner.reader
    model = {"model": reader.label, "read": len(readings), "cost": reader.spent} if reader else None
    summary = {
        "diagnosed": len(diagnoses),
        "outcomes": dict(Counter(found.outcome for found in diagnoses.values()).most_common()),
        "scripted": sum(session["scripted"] for session in sessions),
        **rank(diagnoses).model_dump(),
        "model_labelled": model and model | labels.model_dump(exclude={"harness_errors"}),
        "sessions": sessions,
        "problems": problems,
    }
    if as_json:
        say_json(summary)
    else:
        say(folder_report(root, summary))
