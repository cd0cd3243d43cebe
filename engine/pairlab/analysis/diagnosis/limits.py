"""Why a kind of finding cannot be looked for in a session."""

from __future__ import annotations

from pairlab.analysis.diagnosis.history import History
from pairlab.analysis.diagnosis.work import work_of
from pairlab.record import events as ev

LOST_WORK = ("left_out", "set_aside")
_FOR_ONE_SEAT = ("harness_error", "patch_rejected", "fails_alone", "cut_short", "breaking_edit", *LOST_WORK)
_FROM_TESTS = (*LOST_WORK, "fails_alone", "fails_merged", "breaking_edit")
_FROM_THE_VERDICT = ("harness_error", "patch_rejected", *_FROM_TESTS)
_FROM_THE_MERGE = ("conflict", "resource_division", "ignored_claim", "late_news")
_FROM_TREES = ("broken_interface", "built_twice")
_WITHOUT_CHAT = (*_FOR_ONE_SEAT, *_FROM_TREES, "fails_merged", "conflict")
_FROM_WORK = ("missing_work", "silence", "ignored_claim", "late_news")
_FROM_TEXT_ALONE = ("missing_work", "repetition")


def why_not(kind: str, history: History) -> str | None:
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
    return "no-chat" not in history.state.origin.settings.terms.protocols
