"""`pairlab diagnose`: says why one team failed, or ranks the causes in a folder of sessions."""

from __future__ import annotations

import shlex
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from pairlab.diagnosis import CAUSES, KINDS, WHY_TITLES, Diagnosis, Finding
from pairlab.diagnosis import diagnose as diagnose_session
from pairlab.diagnosis.bisection import bisect as bisect_session
from pairlab.diagnosis.bisection_file import Bisection
from pairlab.diagnosis.history import read_history
from pairlab.diagnosis.metrics import Metrics, measure_history
from pairlab.diagnosis.model_labels import NoReading, OverBudget, Reader, Reading
from pairlab.diagnosis.ranking import rank, rank_labels
from pairlab.diagnosis.run_checks import NOT_BISECTED, OFF_BY_DEFAULT
from pairlab.errors import HarnessError, InputError, PairlabError
from pairlab.files import typed_path
from pairlab.labelling.by_model import label_by_model
from pairlab.labelling.codebook import Scheme, read_codebook
from pairlab.labelling.labels import Label
from pairlab.launch.sandbox_choice import check_sandbox_name
from pairlab.record.state import State
from pairlab.record.summary import verdict_so_far
from pairlab.text.clean import clean_line, squeeze
from pairlab.text.verdicts import explain, headline_of
from pairlab.text.wording import count, money
from pairlab.threads import in_thread
from pairlab_tui.cli import options
from pairlab_tui.cli.output import progress, say, say_json, wrapped
from pairlab_tui.cli.session_names import find_moment, is_folder_of_sessions, sessions_named
from pairlab_tui.cli.signals import run_until_signalled
from pairlab_tui.cli.text_table import table

_SESSIONS_PER_PROGRESS_LINE = 25
_MOST_EVENTS = 10
_MOST_NOTES = 5
Row = Mapping[str, Any]


def diagnose(
    session: Annotated[
        str,
        Argument(metavar="SESSION|DIR", help=f"{options.SESSION_HELP} Or a folder of sessions."),
    ],
    bisect: Annotated[
        bool | None,
        Option(
            "--bisect/--no-bisect",
            help="Run the hidden tests on snapshots, to find the edit that broke a clean merge."
            "  [default: on for one session, off for a folder]",
            show_default=False,
        ),
    ] = None,
    again: Annotated[bool, Option("--again", help="Bisect again, even where a result is saved.")] = False,
    sandbox: options.Sandbox = None,
    image: options.Image = None,
    model: Annotated[
        str | None,
        Option(
            metavar="MODEL",
            help="Add this model's reading: a litellm model, or a seat named in the config file.",
        ),
    ] = None,
    max_cost: Annotated[
        float | None, Option(metavar="USD", help="The most that --model may spend.  [default: no limit]")
    ] = None,
    codebook: Annotated[
        str | None,
        Option(metavar="FILE", help="Have --model fill this codebook, in place of its usual reading."),
    ] = None,
    sample: Annotated[
        int | None,
        Option(metavar="N", help="With --codebook, only the sessions that `label --sample N` shows."),
    ] = None,
    all_kinds: Annotated[
        bool, Option("--all-kinds", help="Also look for the kinds of finding that are less reliable.")
    ] = False,
    json: options.Json = False,
) -> None:
    """Say why a team failed, and show the moment. For a folder, rank the reasons. It needs no model."""
    if max_cost is not None and model is None:
        raise InputError("--max-cost limits what --model spends; give --model too, or drop it")
    if codebook is not None and model is None:
        raise InputError("--codebook is for --model to fill; give that too, or use: pairlab label")
    if sample is not None and (codebook is None or not is_folder_of_sessions(session)):
        raise InputError("--sample draws from a folder by a codebook's seed; give a DIR and --codebook")
    if again and bisect is False:
        raise InputError("--again bisects again; drop it or --no-bisect")
    if sandbox:
        check_sandbox_name(sandbox)
    is_many, folders = is_folder_of_sessions(session), sessions_named(session)
    book = None if codebook is None else read_codebook(codebook)
    if book and is_many:
        folders = book.sample(typed_path(session), sample, progress)
    diagnoser = _Diagnoser(
        should_bisect=(again or not is_many) if bisect is None else bisect,
        again=again,
        sandbox=sandbox,
        image=image,
        every_kind=all_kinds,
        reader=None if model is None else Reader.named(model, max_cost=max_cost, tell=progress),
        scheme=book.scheme if book else None,
    )
    if is_many:
        _diagnose_many(diagnoser, typed_path(session), folders, as_json=json)
    else:
        _diagnose_one(diagnoser, session, folders[0], as_json=json)
    if diagnoser.model_error:
        raise diagnoser.model_error


@dataclass
class _Result:
    folder: Path
    state: State
    diagnosis: Diagnosis
    metrics: Metrics
    notes: list[str] = field(default_factory=list)
    reading: Reading | None = None
    label: Label | None = None

    def as_json(self) -> dict[str, Any]:
        findings = (*self.diagnosis.findings, *(self.reading.findings if self.reading else ()))
        return {
            "session": str(self.folder),
            "outcome": self.diagnosis.outcome,
            "repaired_by": verdict_so_far(self.state).repaired_by,
            "why": self.diagnosis.why.model_dump() if self.diagnosis.why else None,
            "scripted": self.is_scripted,
            "steered": self.state.is_steered,
            "supervised": self.state.supervisor is not None,
            "findings": [finding.model_dump() for finding in findings],
            "metrics": self.metrics.model_dump(),
            **self.diagnosis.model_dump(include={"checked", "not_checked"}),
            "reading": self.reading.heading() if self.reading else None,
            "model_label": self.label and self.label.model_dump(include={"model", "code", "note", "at"}),
            "notes": self.notes,
        }

    @property
    def is_scripted(self) -> bool:
        return any((seat.displaced or seat.member).scripted for seat in self.state.all_seats.values())


@dataclass(kw_only=True)
class _Diagnoser:
    """Diagnoses sessions with the command's options."""

    should_bisect: bool
    again: bool
    sandbox: str | None
    image: str | None
    every_kind: bool
    reader: Reader | None
    scheme: Scheme | None
    model_error: PairlabError | None = None
    """Once the model has failed it is not asked again. The other findings are still reported."""

    async def examine(self, folder: Path) -> _Result:
        history = await in_thread(read_history, folder)
        bisection, obstacle = await self._bisect(folder)
        diagnosis = diagnose_session(folder, every_kind=self.every_kind, bisection=bisection, history=history)
        if obstacle and "breaking_edit" in diagnosis.not_checked:
            not_checked = diagnosis.not_checked | {"breaking_edit": f"bisecting cannot run: {obstacle}"}
            diagnosis = diagnosis.model_copy(update={"not_checked": not_checked})
        done = _Result(folder, history.state, diagnosis, measure_history(history))
        done.notes += bisection.remarks if bisection else ()
        if self.reader and self.model_error is None:
            try:
                if self.scheme:
                    done.label = await label_by_model(self.reader, folder, self.scheme)
                else:
                    done.reading = await self.reader.read(folder)
            except (NoReading, OverBudget, InputError) as error:
                done.notes.append(f"No model's reading: {error}.")
            except PairlabError as error:
                self.model_error = error
        return done

    async def _bisect(self, folder: Path) -> tuple[Bisection | None, str]:
        if not self.should_bisect:
            return None, ""
        try:
            found = await bisect_session(
                folder, progress, sandbox=self.sandbox, image=self.image, again=self.again
            )
        except (InputError, HarnessError) as error:
            return None, str(error)
        return found, ""


def _diagnose_one(diagnoser: _Diagnoser, name: str, folder: Path, *, as_json: bool) -> None:
    done = run_until_signalled(diagnoser.examine(folder))
    if as_json:
        say_json(done.as_json())
        return
    if find_moment(name)[1] is not None:
        name = name.rpartition("#")[0]
    say(_describe_session(name, done))


def _steering_of(session: Mapping[str, Any]) -> tuple[bool, bool]:
    """Only sessions that are alike in this are ranked together."""
    return session["steered"], session["supervised"]


def _diagnose_many(diagnoser: _Diagnoser, root: Path, folders: Sequence[Path], *, as_json: bool) -> None:
    # A session's state is dropped once it is read, since a folder can hold thousands.
    sessions: list[dict[str, Any]] = []
    diagnoses: dict[Path, Diagnosis] = {}
    readings: dict[Path, Reading] = {}
    problems: list[dict[str, str]] = []

    async def examine_all() -> None:
        for number, folder in enumerate(folders, start=1):
            try:
                done = await diagnoser.examine(folder)
            except (PairlabError, OSError) as error:
                problems.append({"session": str(folder), "reason": str(error)})
                progress(f"skipped {folder.name}: {squeeze(str(error), 500)}")
                continue
            sessions.append(done.as_json())
            diagnoses[folder] = done.diagnosis
            readings.update({folder: done.reading} if done.reading else {})
            if number % _SESSIONS_PER_PROGRESS_LINE == 0 and number < len(folders):
                progress(f"{number} of {len(folders)} sessions")

    run_until_signalled(examine_all())
    if not diagnoses:
        raise InputError(f"no session under {root} could be read: {problems[0]['reason']}")
    least = min(map(_steering_of, sessions), default=None)
    counted = [session for session in sessions if _steering_of(session) == least]
    diagnoses = {folder: diagnoses[folder] for folder in (Path(session["session"]) for session in counted)}
    labels = rank_labels({folder: readings[folder].findings for folder in readings if folder in diagnoses})
    reader, scheme = diagnoser.reader, diagnoser.scheme
    model = {"model": reader.label, "read": len(readings), "cost": reader.spent} if reader else None
    filled = None
    if model and scheme:
        codes = Counter(session["model_label"]["code"] for session in sessions if session["model_label"])
        filled = model | {"read": codes.total(), "name": scheme.name, "version": scheme.version}
        filled, model = filled | {"codes": {code: codes[code] for code in scheme.codes}}, None
    summary = {
        "diagnosed": len(diagnoses),
        "outcomes": dict(Counter(found.outcome for found in diagnoses.values()).most_common()),
        "repaired": sum(bool(session["repaired_by"]) for session in counted),
        "scripted": sum(session["scripted"] for session in counted),
        "supervised": sum(session["supervised"] for session in sessions),
        "steered": sum(session["steered"] for session in sessions),
        **rank(diagnoses).model_dump(),
        "model_labelled": model and model | labels.model_dump(exclude={"harness_errors", "reasons"}),
        "codebook": filled,
        "sessions": sessions,
        "problems": problems,
    }
    if as_json:
        say_json(summary)
    else:
        say(_describe_folder(root, summary))


def _describe_session(name: str, done: _Result) -> str:
    state, diagnosis, metrics, reading = done.state, done.diagnosis, done.metrics, done.reading
    team = ", ".join(
        f"{member.name} {squeeze(member.label, 60)}{' (scripted)' * member.scripted}"
        for member in (seat.displaced or seat.member for seat in state.all_seats.values())
    )
    team += ", steered by the observer" * state.is_steered
    verdict = verdict_so_far(state)
    lines = [headline_of(verdict).banner, *wrapped(f"{state.origin.settings.terms.task}: {team}")]
    if any(rescue.way == "repair" for rescue in verdict.rescues):
        lines += ["", *wrapped(explain(verdict))]
    decisive = [finding for finding in diagnosis.faults if finding.decisive]
    if why := diagnosis.why:
        lines += ["", f"Why it failed: {why.title}{f' · seat {why.seat}' if why.seat else ''}"]
        lines += [*wrapped(why.text, "  "), *_events(why.events, "  ")]
    groups = {
        "So far"
        if diagnosis.outcome == "unfinished"
        else "What contributed"
        if why
        else "Why it failed": decisive,
        "Also" if decisive else "On the way": [
            finding for finding in diagnosis.faults if not finding.decisive
        ],
        "Done well": [finding for finding in diagnosis.findings if finding.good],
    }
    if not diagnosis.faults:
        lines += ["", "No fault was found."]
    for heading, findings in groups.items():
        lines += ["", heading, *(line for finding in findings for line in _finding(finding))] * bool(findings)
    if reading:
        discarded = f", {len(reading.discarded)} discarded" * bool(reading.discarded)
        lines += ["", f"Read by {squeeze(reading.model)}: {count(len(reading.labels), 'label')}{discarded}"]
        lines += [line for finding in reading.findings for line in _finding(finding)]
    if label := done.label:
        lines += ["", squeeze(f"Model-labelled by {label.model}, under {label.codebook.name}: {label.code}")]
        lines += wrapped(label.note, "  ")
    if len(state.seats) > 1:
        rows = [[squeeze(cell, 60) for cell in row] for row in metrics.rows()]
        lines += ["", "Metrics", *table([["", "team", *metrics.seats], *rows])]
    if diagnosis.not_checked:
        lines += ["", "Not checked", *_not_checked(diagnosis.not_checked)]
    lines += [line for note in done.notes for line in ("", *wrapped(note))]
    if diagnosis.findings:
        link = shlex.quote(f"{name.rstrip('/')}#{diagnosis.findings[0].at}")
        lines += ["", f"See the moment with: pairlab replay {clean_line(link)}"]
    return "\n".join(lines)


def _finding(finding: Finding) -> Iterator[str]:
    facts = filter(
        None, (finding.title, finding.seat and f"seat {finding.seat}", finding.cause, finding.sure)
    )
    yield f"  {f'#{finding.at}':<5} {squeeze(' · '.join(facts))}"
    yield from wrapped(finding.text, " " * 8)
    yield from _events(finding.events, " " * 8)


def _events(events: Sequence[int], indent: str) -> list[str]:
    more = ", …" * (len(events) > _MOST_EVENTS)
    return wrapped(f"Events {', '.join(map(str, events[:_MOST_EVENTS]))}{more}", indent) * (len(events) > 1)


def _not_checked(reasons: Mapping[str, str]) -> Iterator[str]:
    for reason in dict.fromkeys(reasons.values()):
        titles = [KINDS[kind].title for kind in reasons if reasons[kind] == reason]
        which = "all that concerns a team" if len(titles) > len(KINDS) * 2 // 3 else ", ".join(titles)
        yield from wrapped(f"{which}: {reason}", "  ", "    ")


def _describe_folder(root: Path, summary: Row) -> str:
    outcomes = ", ".join(f"{times} {outcome}" for outcome, times in summary["outcomes"].items())
    heading = f"{count(summary['diagnosed'], 'session')}: {outcomes}."
    heading += f" Of the passes, {summary['repaired']} needed a repair." * bool(summary["repaired"])
    heading += f" {summary['scripted']} with a scripted seat." * bool(summary["scripted"])
    if apart := len(summary["sessions"]) - summary["diagnosed"]:
        heading += f" Not counted: {count(apart, 'steered or supervised session')}."
    elif summary["steered"] or summary["supervised"]:
        heading += f" All were {'steered' if summary['steered'] else 'supervised'}."
    heading += f" {len(summary['problems'])} could not be read." * bool(summary["problems"])
    faults = [
        row for row in summary["kinds"] if row["name"] != "harness_error" and not KINDS[row["name"]].good
    ]
    lines = [*wrapped(heading), *_reasons(summary["reasons"], root)]
    lines += _ranks("Causes", summary["causes"], root, examples=1)
    lines += _ranks("Findings", faults, root, examples=1)
    lines += _ranks(
        "Done well", [row for row in summary["kinds"] if KINDS[row["name"]].good], root, examples=1
    )
    lines += ["", "Harness errors" if summary["harness_errors"] else "No harness error."]
    for row in summary["harness_errors"]:
        lines += wrapped(f"{row['sessions']} of {row['checked']}: {row['name']}", "  ", "    ")
        lines += _examples(row, root, 3)
    if labelled := summary["model_labelled"]:
        lines += ["", _model_heading(labelled), *_ranks("Causes", labelled["causes"], root, examples=1)[1:]]
        lines += _ranks("Symptoms", labelled["kinds"], root, examples=1) * bool(labelled["kinds"])
    if filled := summary["codebook"]:
        lines += [
            "",
            _model_heading(filled),
            f"Codebook {squeeze(filled['name'])}, version {filled['version']}",
        ]
        lines += [f"  {code:<30}{times:>5}" for code, times in filled["codes"].items()]
    lines += [line for note in _notes(summary) for line in ("", *wrapped(note))]
    key = (
        "Each number counts sessions. A decisive finding bears on why its team failed. The percentages are of"
        " the failures and of the passes in which a finding could be checked."
    )
    return "\n".join([*lines, "", *wrapped(key), "Open an example with: pairlab replay SESSION#EVENT"])


def _model_heading(labelled: Row) -> str:
    read, cost = count(labelled["read"], "session"), money(labelled["cost"], "an unknown cost")
    return f"Model-labelled by {squeeze(labelled['model'])}: {read}, for {cost}"


def _reasons(rows: Sequence[Row], root: Path) -> Iterator[str]:
    failures = sum(row["sessions"] for row in rows)
    yield from ("", f"Why {count(failures, 'session')} failed") if failures else ()
    for row in (row for row in rows if row["sessions"]):
        yield f"  {WHY_TITLES[row['name']]:<30}{row['sessions']:>5}  {row['sessions'] / failures:>4.0%}"
        yield from _examples(row, root, 2)


def _ranks(heading: str, rows: Sequence[Row], root: Path, *, examples: int) -> list[str]:
    groups = [key for key in ("in_failures", "in_passes") if rows and key in rows[0]]
    cells = [
        (_title(row["name"]), str(row["decisive"]), str(row["sessions"]), str(row["checked"]))
        if row["checked"]
        else (_title(row["name"]), "", "", "not checked")
        for row in rows
    ]
    shares = [[_share(row[group]) for group in groups] for row in rows]
    headings = (heading.ljust(30), "decisive", "found", "checked", *(group[3:] for group in groups))
    first, *drawn = table([headings, *((*own, *share) for own, share in zip(cells, shares, strict=True))])
    lines = ["", f"{heading:<32}{first[32:]}"]
    for line, row in zip(drawn, rows, strict=True):
        lines += [line, *_examples(row, root, examples)]
    return lines


def _share(share: Row) -> str:
    return f"{share['found'] / share['checked']:.0%}" if share["checked"] else ""


def _title(name: str) -> str:
    return KINDS[name].title if name in KINDS else name if name in CAUSES else squeeze(name.replace("_", " "))


def _examples(row: Row, root: Path, most: int) -> list[str]:
    """Links that start with the folder as the user typed it, which keeps them short."""
    links = [Path(link) for link in row["examples"][:most]]
    inside = root.resolve()
    shown = [root / link.relative_to(inside) if link.is_relative_to(inside) else link for link in links]
    return [f"      {clean_line(str(link))}" for link in shown]


def _notes(summary: Row) -> Iterator[str]:
    reasons = Counter(session["not_checked"].get("breaking_edit", "") for session in summary["sessions"])
    if waiting := reasons[NOT_BISECTED]:
        yield f"Pass --bisect to look for the edit that broke the merge in {count(waiting, 'session')}."
    off = {
        kind
        for session in summary["sessions"]
        for kind, why in session["not_checked"].items()
        if why == OFF_BY_DEFAULT
    }
    if off:
        yield f"Not looked for: {', '.join(KINDS[kind].title for kind in sorted(off))} ({OFF_BY_DEFAULT})."
    notes = Counter({reason: times for reason, times in reasons.items() if reason.startswith("bisecting")})
    notes.update(
        note for session in summary["sessions"] for note in session["notes"] if note.startswith("No model")
    )
    for note, times in notes.most_common(_MOST_NOTES):
        yield f"In {count(times, 'session')}, {note[0].lower()}{note[1:]}"
