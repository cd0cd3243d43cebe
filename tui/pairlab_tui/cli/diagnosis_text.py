"""A diagnosis as plain text, for one session and for a folder."""

from __future__ import annotations

import shlex
import shutil
import textwrap
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from pairlab.diagnosis import CAUSES, KINDS, Diagnosis, Finding
from pairlab.diagnosis.metrics import Metrics
from pairlab.diagnosis.model_labels import Reading
from pairlab.diagnosis.run_checks import NOT_BISECTED, OFF_BY_DEFAULT
from pairlab.record.state import State
from pairlab.text.clean import clean_line, squeeze
from pairlab.text.wording import count
from pairlab_tui.cli.telling import table
from pairlab_tui.outcomes import HEADLINES

_WIDEST = 100
_MOST_EVENTS = 10
_MOST_NOTES = 5

Row = Mapping[str, Any]


def session_report(
    name: str,
    state: State,
    diagnosis: Diagnosis,
    metrics: Metrics,
    reading: Reading | None,
    notes: Sequence[str],
) -> str:
    team = ", ".join(
        f"{seat.name} {squeeze(seat.member.label, 60)}{' (scripted)' * seat.member.scripted}"
        for seat in state.seats.values()
    )
    lines = [HEADLINES[diagnosis.outcome][0], *_wrap(f"{state.origin.settings.terms.task}: {team}", "")]
    decisive = [finding for finding in diagnosis.faults if finding.decisive]
    groups = {
        "So far" if diagnosis.outcome == "unfinished" else "Why it failed": decisive,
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
    if len(state.seats) > 1:
        rows = [[squeeze(cell, 60) for cell in row] for row in metrics.rows()]
        lines += ["", "Metrics", *table([["", "team", *metrics.seats], *rows])]
    if diagnosis.not_checked:
        lines += ["", "Not checked", *_not_checked(diagnosis.not_checked)]
    lines += [line for note in notes for line in ("", *_wrap(note, ""))]
    if diagnosis.findings:
        link = shlex.quote(f"{name.rstrip('/')}#{diagnosis.findings[0].at}")
        lines += ["", f"See the moment with: pairlab replay {clean_line(link)}"]
    return "\n".join(lines)


def _finding(finding: Finding) -> Iterator[str]:
    facts = filter(
        None, (finding.title, finding.seat and f"seat {finding.seat}", finding.cause, finding.sure)
    )
    yield f"  {f'#{finding.at}':<5} {squeeze(' · '.join(facts))}"
    yield from _wrap(finding.text, " " * 8)
    if len(finding.events) > 1:
        more = ", …" * (len(finding.events) > _MOST_EVENTS)
        yield from _wrap(f"Events {', '.join(map(str, finding.events[:_MOST_EVENTS]))}{more}", " " * 8)


def _not_checked(reasons: Mapping[str, str]) -> Iterator[str]:
    for reason in dict.fromkeys(reasons.values()):
        titles = [KINDS[kind].title for kind in reasons if reasons[kind] == reason]
        which = "all that concerns a team" if len(titles) > len(KINDS) * 2 // 3 else ", ".join(titles)
        yield from _wrap(f"{which}: {reason}", "  ", "    ")


def folder_report(root: Path, summary: Row) -> str:
    outcomes = ", ".join(f"{times} {outcome}" for outcome, times in summary["outcomes"].items())
    heading = f"{count(summary['diagnosed'], 'session')}: {outcomes}."
    heading += f" {summary['scripted']} with a scripted seat." * bool(summary["scripted"])
    heading += f" {len(summary['problems'])} could not be read." * bool(summary["problems"])
    faults = [
        row for row in summary["kinds"] if row["name"] != "harness_error" and not KINDS[row["name"]].good
    ]
    lines = [*_wrap(heading, ""), *_ranks("Causes", summary["causes"], root, examples=3)]
    lines += _ranks("Findings", faults, root, examples=1)
    lines += _ranks(
        "Done well", [row for row in summary["kinds"] if KINDS[row["name"]].good], root, examples=1
    )
    lines += ["", "Harness errors" if summary["harness_errors"] else "No harness error."]
    for row in summary["harness_errors"]:
        lines += _wrap(f"{row['sessions']} of {row['checked']}: {row['name']}", "  ", "    ")
        lines += _examples(row, root, 3)
    if labelled := summary["model_labelled"]:
        cost = "an unknown cost" if labelled["cost"] is None else f"${labelled['cost']:.2f}"
        read = count(labelled["read"], "session")
        title = f"Model-labelled by {squeeze(labelled['model'])}: {read}, for {cost}"
        lines += ["", title, *_ranks("Causes", labelled["causes"], root, examples=1)[1:]]
        lines += _ranks("Symptoms", labelled["kinds"], root, examples=1) * bool(labelled["kinds"])
    lines += [line for note in _notes(summary) for line in ("", *_wrap(note, ""))]
    key = "Each number counts sessions. A decisive finding bears on why its team failed."
    return "\n".join([*lines, "", *_wrap(key, ""), "Open an example with: pairlab replay SESSION#EVENT"])


def _ranks(heading: str, rows: Sequence[Row], root: Path, *, examples: int) -> list[str]:
    cells = [
        (_title(row["name"]), str(row["decisive"]), str(row["sessions"]), str(row["checked"]))
        if row["checked"]
        else (_title(row["name"]), "", "", "not checked")
        for row in rows
    ]
    first, *drawn = table([(heading.ljust(30), "decisive", "found", "checked"), *cells])
    lines = ["", f"{heading:<32}{first[32:]}"]
    for line, row in zip(drawn, rows, strict=True):
        lines += [line, *_examples(row, root, examples)]
    return lines


def _title(name: str) -> str:
    return KINDS[name].title if name in KINDS else name if name in CAUSES else squeeze(name.replace("_", " "))


def _examples(row: Row, root: Path, most: int) -> list[str]:
    """Starting as the folder was typed, so that they are short and still open."""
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


def _wrap(text: str, indent: str, later: str | None = None) -> list[str]:
    width = max(40, min(_WIDEST, shutil.get_terminal_size((_WIDEST, 0)).columns))
    return textwrap.wrap(
        squeeze(text, 2000),
        width,
        initial_indent=indent,
        subsequent_indent=indent if later is None else later,
        break_long_words=False,
        break_on_hyphens=False,
    )
