"""What the study commands print."""

from __future__ import annotations

import shlex
import shutil
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pairlab.text.clean import squeeze
from pairlab.text.wording import count

if TYPE_CHECKING:
    from pairlab.study.check import CheckResult, PartnerProblem
    from pairlab.study.design import StudyDesign
    from pairlab.study.start import Opened
    from pairlab.study.withdraw import ParticipantData

_MARKS = {"ok": "✓", "warning": "!", "defect": "✗"}
_ENDINGS = {
    "error": "was given up after a harness error",
    "skipped": "was skipped",
    "partner_skipped": "was skipped by the partner",
    "partner_withdrew": "is lost: it was shared with someone who withdrew",
}


def describe_findings(findings: Sequence[CheckResult], file: Path) -> str:
    lines = [_wrapped(one.detail, f"{_MARKS[one.status]} {one.name:<11}") for one in findings]
    if defects := sum(one.status == "defect" for one in findings):
        return "\n".join([*lines, "", f"Mend {count(defects, 'defect')} before you invite anyone."])
    return "\n".join([*lines, "", f"Invite people with: {_command('run', file)}"])


def summarise_opening(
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


def describe_opening(summary: dict[str, Any], design: StudyDesign, file: Path) -> str:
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
    if not all(partner.traits.is_scripted for partner in design.partners.values()):
        lines.append(_wrapped(KEYS_COME_FROM))
    else:
        lines.append("No partner is a model, so no key is needed.")
    if design.file.remote and "ssh" not in design.file.model_fields_set:
        lines.append("Set ssh in the study file to your own user, host and port. See docs/joining.md.")
    lines += [_wrapped(warning, "! ") for warning in summary["warnings"]]
    lines += ["", f"Follow it:     {_command('status', file)}"]
    return "\n".join([*lines, f"A lost token:  {_command('run', file)} --new-token CODE"])


def describe_status(found: dict[str, Any], file: Path) -> str:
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
            yield _wrapped(f"{about} {_ENDINGS[task['ending']]}.", "! ")
        if task["fault"] and task["ending"] != "done":
            yield _wrapped(f"{about} met a fault: {task['fault']}", "! ")
        if task["running"]:
            yield f"  {about} is open: pairlab watch {shlex.quote(task['session'])}"
    for version in (version for version in found["versions"] if version["mid_study"]):
        when = version["at"][:16].replace("T", " ")
        yield _wrapped(
            f"The study file changed in mid-study, at {when} UTC: {_changes(version['changed'])}.", "! "
        )
    if found["unapplied_edits"]:
        when = " in mid-study" * found["changed_mid_study"]
        yield f"! The study file has changed{when}. Participants get the earlier one until:"
        yield f"  {_command('run', file)}"
    if found["counts"]["empty"]:
        yield f"  Fill the empty places with: {_command('run', file)}"


def describe_holdings(held: ParticipantData) -> str:
    if not held.has_consented and not held.sessions:
        return f"the token of {held.code}, who has not consented"
    others = sorted({other for other, _ in held.shared})
    shared = f" ({len(held.shared)} shared with {', '.join(others)})" if others else ""
    return f"the consent, answers, token and {count(len(held.sessions), 'session')}{shared} of {held.code}"


def describe_withdrawal(held: ParticipantData, file: Path) -> str:
    lines = [_wrapped(f"Deleted {describe_holdings(held)}.")]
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


def _wrapped(text: str, lead: str = "") -> str:
    width = min(110, max(40, shutil.get_terminal_size((110, 24)).columns))
    wrapper = textwrap.TextWrapper(
        width, lead, " " * len(lead), break_long_words=False, break_on_hyphens=False
    )
    return wrapper.fill(squeeze(text, 2000))
