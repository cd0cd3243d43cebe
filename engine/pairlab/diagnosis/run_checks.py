"""Runs every check that a session's record allows, and puts the findings in order."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from pairlab.diagnosis.bisection_file import (
    Bisection,
    breaking_edits,
    failing_features,
    read_bisection,
    with_results_alone,
)
from pairlab.diagnosis.checks import claims, commitments, communication, conflicts, lost_work, outcome
from pairlab.diagnosis.evidence import Evidence
from pairlab.diagnosis.findings import KINDS, Diagnosis, Finding, Why, short_list
from pairlab.diagnosis.history import History, is_taken_over, read_history
from pairlab.diagnosis.why import why_it_failed
from pairlab.diagnosis.work import work_of
from pairlab.errors import InputError
from pairlab.record import events as ev
from pairlab.vcs.git import GitError

LOST_WORK = ("left_out", "set_aside")
_FOR_ONE_SEAT = ("harness_error", "patch_rejected", "fails_alone", "cut_short", "breaking_edit", *LOST_WORK)
_FROM_TESTS = (*LOST_WORK, "fails_alone", "fails_merged", "breaking_edit")
_FROM_THE_VERDICT = ("harness_error", "patch_rejected", *_FROM_TESTS)
_FROM_THE_MERGE = ("conflict", "resource_division", "ignored_claim", "late_news")
_FROM_TREES = ("broken_interface", "built_twice")
_WITHOUT_CHAT = (*_FOR_ONE_SEAT, *_FROM_TREES, "fails_merged", "conflict")
_FROM_WORK = ("missing_work", "silence", "ignored_claim", "late_news")
_FROM_TEXT_ALONE = ("missing_work", "repetition")

OFF_BY_DEFAULT = "off by default, as too often wrong; pass --all-kinds"
NOT_BISECTED = "the snapshots have not been bisected"

_CHECKS: dict[str, Callable[[Evidence], Iterable[Finding]]] = {
    "harness_error": outcome.harness_error,
    "patch_rejected": outcome.patch_rejected,
    "left_out": lost_work.left_out,
    "set_aside": lost_work.set_aside,
    "conflict": conflicts.conflict,
    "fails_merged": outcome.fails_merged,
    "broken_interface": conflicts.broken_interface,
    "built_twice": conflicts.duplicate_work,
    "fails_alone": outcome.fails_alone,
    "cut_short": outcome.cut_short,
    "broken_promise": commitments.broken_promise,
    "missing_work": commitments.missing_work,
    "ignored_claim": claims.ignored_claim,
    "unanswered_question": communication.unanswered_question,
    "unread_message": communication.unread_message,
    "silence": communication.silence,
    "late_news": claims.late_news,
    "repetition": communication.repetition,
    "role_division": communication.role_division,
    "resource_division": communication.resource_division,
    "negotiation": communication.negotiation,
}
_EXPLAINING = (
    "broken_promise",
    "ignored_claim",
    "broken_interface",
    "built_twice",
    "late_news",
)
_EXPLAINED = ("conflict", "breaking_edit", "broken_interface", "built_twice")


def why_not_checked(kind: str, history: History) -> str | None:
    verdict, seats = history.verdict, history.state.seats
    if len(seats) == 1 and kind not in _FOR_ONE_SEAT:
        return "one seat worked alone"
    if kind in _FROM_THE_VERDICT and history.state.verdict is None:
        return "the work has not been judged"
    if kind in _FROM_TESTS and verdict.outcome == "error":
        return "the harness failed, so the tests say nothing of the team"
    if kind == "fails_alone" and len(seats) > 1 and all(result.alone is None for result in verdict.features):
        return "no seat's work was tested alone"
    if kind in _FROM_THE_MERGE and verdict.merge.status == "none":
        return "the log does not say how the work merges"
    if kind in _FROM_TREES and history.files == "none":
        return "the session has no files"
    if kind in _WITHOUT_CHAT:
        return None
    if history.state.counted_messages is None:
        return "the seats talked through a protocol's records, which are not read as messages"
    if not history.messages and not _could_talk(history):
        return "the log has no chat" if history.imported else "the seats had no chat"
    if kind not in _FROM_TEXT_ALONE and not history.has_actions:
        return "the log does not show what each seat read and did"
    if kind in _FROM_WORK and any(work_of(history, seat) is None for seat in seats):
        return "a seat's patch is missing or unreadable"
    return None


def _could_talk(history: History) -> bool:
    if history.imported:
        prompts = (event.text for event in history.events if isinstance(event, ev.Prompted))
        return any("coop-send" in text or "send_message" in text for text in prompts)
    return history.state.origin.settings.terms.has_messages


def diagnose(
    folder: Path,
    *,
    every_kind: bool = False,
    bisection: Bisection | None = None,
    history: History | None = None,
) -> Diagnosis:
    """A session's findings up to its latest event. It runs no test and writes nothing.

    `every_kind` adds the kinds that are off by default. `bisection` stands in for the one beside the log.
    """
    history = with_results_alone(folder, history or read_history(folder), bisection)
    evidence = Evidence(history)
    findings: list[Finding] = []
    not_checked = {}
    for kind, about in KINDS.items():
        try:
            reason = why_not_checked(kind, history) or (
                None if about.by_default or every_kind else OFF_BY_DEFAULT
            )
            if reason is None and kind == "breaking_edit":
                reason = _add_breaks(findings, folder, history, bisection)
            elif reason is None:
                findings += list(_CHECKS[kind](evidence))
        except GitError:
            reason = "the session's objects are missing or damaged"
        if reason:
            not_checked[kind] = reason
    findings = list(_since_the_import(findings, history))
    findings = [_mark_decisive(_with_cause(finding, findings), findings, history) for finding in findings]
    findings = [_with_its_author(finding, history) for finding in _discount_for_lost_work(findings, history)]
    findings.sort(key=_rank)
    why = why_it_failed(evidence, findings)
    return Diagnosis(
        outcome=history.verdict.outcome,
        repaired_by=history.verdict.repaired_by,
        why=why,
        seq=history.state.seq,
        findings=tuple(_with_cause_if_it_explains(finding, why, history) for finding in findings),
        checked=tuple(kind for kind in KINDS if kind not in not_checked),
        not_checked=not_checked,
    )


def _since_the_import(findings: Iterable[Finding], history: History) -> Iterator[Finding]:
    """A fork's copy of an imported log looks surer of its order and its edits than that log was."""
    for finding in findings:
        if finding.at > history.imported_until:
            yield finding
        elif finding.kind == "conflict":
            text = f"The work has conflicted since before the fork, in {short_list(finding.paths)}."
            yield finding.model_copy(update={"seat": None, "text": text})


def _with_cause_if_it_explains(finding: Finding, why: Why | None, history: History) -> Finding:
    """Until there is a verdict, any fault may yet be why the team fails."""
    explains = finding.decisive and why is not None and why.kind not in ("own_bug", "no_work")
    is_kept = explains or history.verdict.outcome == "unfinished"
    return finding if is_kept else finding.model_copy(update={"cause": None})


def _with_its_author(finding: Finding, history: History) -> Finding:
    """What the observer did in a seat is not its occupant's doing."""
    seat = history.state.seats.get(finding.seat or "")
    if seat is None or not is_taken_over(seat, finding.at):
        return finding
    text = f"{finding.text} The observer held {seat.name} then."
    return finding.model_copy(update={"seat": None, "text": text})


def _add_breaks(
    findings: list[Finding], folder: Path, history: History, given: Bisection | None
) -> str | None:
    """Adds the edits that broke the merge to `findings`, or returns why they are unknown."""
    if not failing_features(history):
        return None
    if history.files != "steps":
        return "the session has no snapshot of each edit"
    try:
        bisection = given or read_bisection(folder, history)
    except InputError as error:
        return str(error)
    if bisection is None:
        return NOT_BISECTED
    findings += breaking_edits(history, bisection)
    return None


def _with_cause(finding: Finding, others: list[Finding]) -> Finding:
    """A fact takes its cause from what the chat shows of the same seat, in the same file, by then."""
    if finding.kind not in _EXPLAINED or finding.cause or finding.seat is None:
        return finding
    for other in sorted((other for other in others if other.kind in _EXPLAINING), key=_strength):
        is_same_place = other.seat == finding.seat and not set(other.paths).isdisjoint(finding.paths)
        is_same_edit = finding.at in other.events
        if other.cause and is_same_place and (is_same_edit or (other.decisive and other.at < finding.at)):
            events = tuple(sorted({*finding.events, *other.events}))
            return finding.model_copy(update={"cause": other.cause, "events": events})
    return finding


def _strength(finding: Finding) -> int:
    return _EXPLAINING.index(finding.kind) if finding.kind in _EXPLAINING else len(_EXPLAINING)


def _mark_decisive(finding: Finding, others: list[Finding], history: History) -> Finding:
    """After a pass no finding is decisive, and after a harness error only that error is."""
    outcome = history.verdict.outcome
    if outcome == "pass" or (outcome == "error" and finding.kind != "harness_error"):
        return finding.model_copy(update={"decisive": False})
    is_at_a_break = finding.cause and any(
        other.decisive and other.kind in _EXPLAINED and other.at == finding.at for other in others
    )
    return finding.model_copy(update={"decisive": True}) if is_at_a_break else finding


def _discount_for_lost_work(findings: list[Finding], history: History) -> list[Finding]:
    """Where a seat's work was lost, what it said or did to its partners is not why its feature fails."""
    seats = {finding.seat for finding in findings if finding.kind in LOST_WORK and finding.decisive}
    if not seats:
        return findings
    # A conflict, or a partner's failing feature, still needs its own explanation.
    is_all = history.verdict.merge.status != "conflict" and history.failed_seats <= seats
    excused = []
    for finding in findings:
        if finding.kind == "missing_work" and finding.seat in seats:
            continue
        is_beside = is_all and finding.kind not in (*LOST_WORK, "fails_alone", "cut_short")
        excused.append(finding.model_copy(update={"decisive": False}) if is_beside else finding)
    return excused


def _rank(finding: Finding) -> tuple[int, ...]:
    """Decisive findings lead. A broken promise comes before a conflict with no known cause."""
    if not finding.decisive:
        return (6 + finding.good, finding.at)
    if finding.kind in ("harness_error", "patch_rejected", *LOST_WORK):
        return (0,)
    if finding.kind in _EXPLAINED:
        return (1 if finding.cause else 3, finding.kind not in ("conflict", "breaking_edit"), finding.at)
    if finding.cause:
        is_action = finding.kind in ("broken_promise", "ignored_claim")
        return (2 if is_action else 4, _strength(finding), finding.at)
    return (5, finding.kind != "cut_short", finding.at)
