"""`pairlab study`: writes, checks, runs and exports a study of people.

Each command imports its own part of `pairlab.study`, since some parts load scipy or jinja2.
"""

from __future__ import annotations

import dataclasses
import shlex
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from pairlab.errors import InputError
from pairlab.files import read_text, typed_path
from pairlab.text.clean import squeeze
from pairlab.text.progress import occasionally
from pairlab.text.wording import count
from pairlab_tui.cli import options
from pairlab_tui.cli.help import Command, Group
from pairlab_tui.cli.output import has_terminal, progress, say, say_json, wrapped
from pairlab_tui.cli.signals import run_until_signalled

if TYPE_CHECKING:
    from pairlab.study.check import CheckResult, PartnerProblem
    from pairlab.study.design import StudyDesign
    from pairlab.study.start import Opened
    from pairlab.study.withdraw import ParticipantData

app = typer.Typer(
    name="study", help="Run a study of people, from one file.", cls=Group, rich_markup_mode=None
)
File = Annotated[Path, Argument(metavar="FILE", help="The study file, or the study's folder or name.")]
_MARKS = {"ok": "✓", "warning": "!", "defect": "✗"}
_ENDINGS = {
    "error": "was given up after a harness error",
    "skipped": "was skipped",
    "partner_skipped": "was skipped by the partner",
    "partner_withdrew": "is lost: it was shared with someone who withdrew",
}


@app.command(cls=Command)
def new(
    file: Annotated[Path, Argument(metavar="FILE", help="The file to write. Nothing is overwritten.")],
    json: options.Json = False,
) -> None:
    """Write an example study file. It is complete, and needs no key."""
    from pairlab.study.start import write_example

    path = write_example(file)
    if json:
        say_json({"file": str(path.resolve())})
    else:
        say(f"Wrote {path}. Edit it, and then rehearse it with: pairlab study check {shlex.quote(str(path))}")


@app.command(cls=Command)
def check(
    file: File, sandbox: options.FileSandbox = None, image: options.Image = None, json: options.Json = False
) -> None:
    """Rehearse a study with bots, and say what it can detect.

    It also tries the tasks and the editor, and looks for leaks.
    It calls no model, and keeps no data. It exits 1 if it finds a defect.
    """
    from pairlab.study.check import check_study, power_of
    from pairlab.study.design import choose_sandboxes, load_design

    design = load_design(file)
    tasks = run_until_signalled(choose_sandboxes(design, sandbox, image))
    findings = run_until_signalled(check_study(design, tasks, progress))
    is_sound = all(finding.status != "defect" for finding in findings)
    if json:
        power = power_of(design)
        checks = [dataclasses.asdict(finding) for finding in findings]
        about = {"name": design.name, "hash": design.hash, "ok": is_sound}
        say_json(about | {"checks": checks, "power": power and dataclasses.asdict(power)})
    else:
        say(_describe_findings(findings, file))
    raise typer.Exit(0 if is_sound else 1)


@app.command(cls=Command)
def run(
    file: File,
    new_token: Annotated[
        str | None, Option(metavar="CODE", help="Replace this participant's token. Their progress stays.")
    ] = None,
    sandbox: options.FileSandbox = None,
    image: options.Image = None,
    json: options.Json = False,
) -> None:
    """Set a study up, and print each participant's code and token. Nothing has to stay running.

    Run it again to fill empty places, or to apply your edits to the file.
    """
    from pairlab.study.check import obstacles_to_partners
    from pairlab.study.design import choose_sandboxes, load_design
    from pairlab.study.start import open_study

    design = load_design(file)
    tasks = run_until_signalled(choose_sandboxes(design, sandbox, image))
    obstacles = run_until_signalled(obstacles_to_partners(design, tasks))
    summary = _summarise_opening(design, open_study(design, tasks, replace=new_token), obstacles)
    if json:
        say_json(summary)
    else:
        say(_describe_opening(summary, design, file))


@app.command(cls=Command)
def status(file: File, json: options.Json = False) -> None:
    """Show how far each participant has come. It also lists faults, and changes to the study file."""
    from pairlab.study.folder import find_study
    from pairlab.study.stages import status_of

    found = status_of(find_study(file))
    if json:
        say_json(found)
    else:
        say(_describe_status(found, file))


@app.command(cls=Command)
def export(
    file: File,
    out: Annotated[
        str,
        Option(
            metavar="DIR", help="The export's folder. An earlier export in it is replaced, and nothing else."
        ),
    ],
    remove: Annotated[
        list[str] | None,
        Option(metavar="TEXT", help="Take this out too, such as a name. Repeat it for more."),
    ] = None,
    remove_from: Annotated[
        Path | None, Option(metavar="FILE", help="Take out each line of this file too.")
    ] = None,
    json: options.Json = False,
) -> None:
    """Write a study's tables and sessions. Those that may be published are kept apart from the rest."""
    from pairlab.study.export import export_study
    from pairlab.study.folder import find_study

    if not out.strip():
        raise InputError("--out is empty; give it a folder")
    listed = [*(remove or ()), *(read_text(typed_path(remove_from)).split("\n") if remove_from else ())]
    done = export_study(find_study(file), Path(out), listed, occasionally(progress))
    for note in done.notes:
        progress(f"Note: {note}")
    parts = {"public": done.public, "private": done.private}
    if json:
        say_json(
            {name: vars(part) | {"path": str(part.path)} for name, part in parts.items()}
            | {"review": {"path": str(done.review), "texts": done.texts}}
            | {"withdrawn": done.withdrawn, "replaced": done.replaced, "notes": done.notes}
        )
        return
    say(f"Wrote {done.review.parent}")
    uses = {"public": "who agreed to publishing", "private": "everyone; do not share it"}
    for name, part in parts.items():
        sizes = f"{count(part.participants, 'participant')}, {count(part.sessions, 'session')}"
        say(f"  {name + '/':<11} {sizes}: {uses[name]}")
    say(f"  {done.review.name:<11} {count(done.texts, 'piece')} of free text in public/")
    if done.replaced:
        counts = ", ".join(f"{name} {times}" for name, times in sorted(done.replaced.items()))
        say(f"Replaced, not counting repeats of one text or file: {counts}")
    say(f"\nBefore you publish, read {done.review.name}. To take more out, add: --remove TEXT")


@app.command(cls=Command)
def withdraw(
    file: File,
    code: Annotated[str, Argument(metavar="CODE", help="The participant's code.")],
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask first.")] = False,
    json: options.Json = False,
) -> None:
    """Delete all of a participant's data, and empty their place."""
    from pairlab.study import withdraw as withdrawal
    from pairlab.study.folder import find_study

    study = find_study(file)
    held = withdrawal.holdings_of(study, code)
    if not yes:
        if not has_terminal():
            raise InputError(f"this deletes {_describe_holdings(held)}, for good; add --yes to go ahead")
        if not typer.confirm(f"Delete {_describe_holdings(held)}, for good?", err=True):
            progress("Nothing was deleted.")
            raise typer.Exit(1)
    held = run_until_signalled(withdrawal.withdraw(study, code))
    if json:
        say_json(
            {
                "code": held.code,
                "place": held.place,
                "sessions": [str(folder) for folder in held.sessions],
                "shared_with": sorted({other for other, _ in held.shared}),
                "exports": [export.model_dump() for export in held.exports],
            }
        )
    else:
        say(_describe_withdrawal(held, file))


def _describe_findings(findings: Sequence[CheckResult], file: Path) -> str:
    lines = [_paragraph(one.detail, f"{_MARKS[one.status]} {one.name:<11}") for one in findings]
    if defects := sum(one.status == "defect" for one in findings):
        return "\n".join([*lines, "", f"Fix {count(defects, 'defect')} before you invite anyone."])
    return "\n".join([*lines, "", f"Invite people with: {_command('run', file)}"])


def _summarise_opening(
    design: StudyDesign, opened: Opened, obstacles: Sequence[PartnerProblem]
) -> dict[str, Any]:
    start, version = design.file.ssh if design.file.remote else "pairlab join", opened.new_version
    tokens = [(place, opened.tokens.get(place.code or "")) for place in opened.roster.places]
    warnings = [f"{one.condition} could not start from this shell: {one.problem}" for one in obstacles]
    if version and version.mid_study:
        warnings.append(
            f"The study has changed after people began ({_changes(version.changed)}), and is flagged."
        )
    if any(task.sandbox == "none" for task in opened.roster.version.tasks.values()):
        warnings.append("There is no sandbox: participants' commands run directly on this machine.")
    return {
        "name": design.name,
        "folder": str(opened.study.folder),
        "hash": design.hash,
        "participants": [
            {"place": place.number, "code": place.code, "token": token, "join": token and f"{start} {token}"}
            for place, token in tokens
        ],
        "warnings": warnings,
    }


def _describe_opening(summary: dict[str, Any], design: StudyDesign, file: Path) -> str:
    from pairlab.study.check import KEYS_COME_FROM

    rows = [(one["place"], one["code"], one["join"]) for one in summary["participants"] if one["token"]]
    lines = [
        f"{squeeze(design.name)}: {count(design.file.participants, 'place')}, kept in {summary['folder']}",
        "",
    ]
    if rows:
        lines.append(f"{'place':>5}  {'code':<8}  what they type")
        lines += [f"{place:>5}  {code:<8}  {command}" for place, code, command in rows]
        lines += ["", "Tokens are shown only now. Send each person their own line."]
        if design.file.pairs_participants:
            lines.append(
                "Places 1 and 2 work together, as do 3 and 4, and so on. Book them for the same time."
            )
    else:
        lines.append("Every place is filled, so there is no new token.")
    if not all(partner.traits.is_scripted for _, partner in design.occupants):
        lines.append(_paragraph(KEYS_COME_FROM))
    else:
        lines.append("No seat is a model's, so no key is needed.")
    if design.file.remote and "ssh" not in design.file.model_fields_set:
        lines.append("Set ssh in the study file to your own user, host and port. See docs/guides/join.md.")
    lines += [_paragraph(warning, "! ") for warning in summary["warnings"]]
    lines += ["", f"Follow it:     {_command('status', file)}"]
    return "\n".join([*lines, f"A lost token:  {_command('run', file)} --new-token CODE"])


def _describe_status(found: dict[str, Any], file: Path) -> str:
    counts = [f"{number} {state.replace('_', ' ')}" for state, number in found["counts"].items() if number]
    counts += [count(found["withdrawals"], "withdrawal")] * bool(found["withdrawals"])
    lines = [f"{squeeze(found['name'])}: {', '.join(counts)}", ""]
    lines.append(f"{'place':>5}  {'code':<8}  {'state':<11}  {'tasks':<5}  {'publish':<7}  due")
    for place in found["places"]:
        tasks = [task for task in place["tasks"] if task["position"]]
        done = f"{sum(task['ending'] == 'done' for task in tasks)}/{len(tasks)}"
        publish = {True: "yes", False: "no", None: "-"}[place["publish"]]
        start = f"{place['place']:>5}  {place['code'] or '-':<8}  {place['state'].replace('_', ' '):<11}"
        lines.append(f"{start}  {done:<5}  {publish:<7}  {squeeze(place['due'] or '')}".rstrip())
    notes = list(_notes(found, file))
    return "\n".join([*lines, *[""] * bool(notes), *notes, "", f"Its data is in {found['folder']}"])


def _notes(found: dict[str, Any], file: Path) -> Iterator[str]:
    for number, task in ((place["place"], task) for place in found["places"] for task in place["tasks"]):
        which = f"task {task['position']}" if task["position"] else "the practice"
        about = f"Place {number}: {which}"
        if task["ending"] in _ENDINGS:
            yield _paragraph(f"{about} {_ENDINGS[task['ending']]}.", "! ")
        if task["fault"] and task["ending"] != "done":
            yield _paragraph(f"{about} met a fault: {task['fault']}", "! ")
        if task["steered"]:
            yield _paragraph(f"{about} was steered by a researcher, and is marked so in the data.", "! ")
        if task["running"]:
            yield f"  {about} is open: pairlab watch {shlex.quote(task['session'])}"
    for version in (version for version in found["versions"] if version["mid_study"]):
        when = version["at"][:16].replace("T", " ")
        yield _paragraph(
            f"The study file changed in mid-study, at {when} UTC: {_changes(version['changed'])}.", "! "
        )
    if found["unapplied_edits"]:
        when = " in mid-study" * found["changed_mid_study"]
        yield f"! The study file has changed{when}. Participants get the earlier one until:"
        yield f"  {_command('run', file)}"
    if found["counts"]["empty"]:
        yield f"  Fill the empty places with: {_command('run', file)}"


def _describe_holdings(held: ParticipantData) -> str:
    if not held.has_consented and not held.sessions:
        return f"the token of {held.code}, who has not consented"
    others = sorted({other for other, _ in held.shared})
    shared = f" ({len(held.shared)} shared with {', '.join(others)})" if others else ""
    return f"the consent, answers, token and {count(len(held.sessions), 'session')}{shared} of {held.code}"


def _describe_withdrawal(held: ParticipantData, file: Path) -> str:
    lines = [_paragraph(f"Deleted {_describe_holdings(held)}.")]
    if held.exports:
        lines.append("These exports may still hold their data. Export to them again, or delete them:")
        lines += dict.fromkeys(f"  {export.path}" for export in held.exports)
    if held.has_consented:
        lines.append("Other exports, reports and backups that you have made are yours to delete.")
    return "\n".join([*lines, f"Place {held.place} is empty. Fill it with: {_command('run', file)}"])


def _changes(keys: Sequence[str]) -> str:
    return ", ".join(keys) or "comments or layout only"


def _command(name: str, file: Path) -> str:
    return f"pairlab study {name} {shlex.quote(str(file))}"


def _paragraph(text: str, lead: str = "") -> str:
    width = min(110, max(40, shutil.get_terminal_size((110, 24)).columns))
    return "\n".join(wrapped(text, lead, width=width))
