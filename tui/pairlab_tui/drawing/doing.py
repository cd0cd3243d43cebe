"""What a seat is doing now, in a few words."""

from __future__ import annotations

from pairlab.record.events import Worktree
from pairlab.record.settings import SUPERVISOR
from pairlab.record.state import Activity, SeatState
from pairlab.record.updates import Draft
from pairlab.record.verdict import Merge
from pairlab.text.clean import squeeze
from pairlab.text.events import ENDS, describe
from pairlab.text.wording import count, listed
from pairlab_tui.follower import Frame

_VERBS = {
    "view": "reading",
    "edit": "editing",
    "write": "writing",
    "save": "saving",
    "delete": "deleting",
    "move": "moving",
}
_DEEDS = {"send_message": "sending a message", "say": "sending a message", "submit": "submitting"}
_DRAFTS = {"bash": "writing a command", "send_message": "writing a message", "say": "writing a message"}


def doing(seat: SeatState, frame: Frame) -> tuple[str, str]:
    """The words and their style. Of a seat whose steps the viewer cannot see, only its status is known."""
    if seat.name == SUPERVISOR and (not frame.sees(seat) or (seat.is_a_persons and seat.status == "working")):
        return "", "plain"
    if seat.worktree:
        return _in_a_worktree(seat, seat.worktree, frame.state.forecast)
    if seat.status == "ended":
        is_done = seat.end == "submitted"
        words = "finished" if is_done and seat.name == SUPERVISOR else ENDS[seat.end]
        return words, "plain" if is_done else "warn"
    if frame.is_over:
        return ("end not recorded", "muted") if frame.imported else ("interrupted", "warn")
    if seat.displaced:
        return "taken over by the observer", "warn.bold"
    activity = frame.state.activity(seat.running or 0)
    if activity and activity.is_pending:
        return f"held: {describe(activity).text}", "warn.bold"
    if activity and activity.event.tool not in ("wait", "submit"):
        return _running(activity), "plain"
    if draft := frame.stream(seat.name).draft:
        return drafting(draft), "plain"
    if frame.state.paused and seat.name != SUPERVISOR:
        return "paused", "plain"
    if (activity and activity.event.tool == "wait") or seat.status == "waiting":
        return f"waiting for {_awaited(seat, frame)}", "muted"
    is_asking = seat.member.traits.uses_a_model and frame.sees(seat) and not frame.imported
    if seat.status == "working" and (is_asking or frame.stream(seat.name).reasoning):
        return "thinking", "plain"
    return seat.status.replace("_", " "), "plain"


def _in_a_worktree(seat: SeatState, worktree: Worktree, forecast: Merge | None) -> tuple[str, str]:
    if worktree.problem:
        return squeeze(worktree.problem), "warn"
    clashes = [clash for clash in (forecast.clashes if forecast else ()) if seat.name in clash.lines]
    others = dict.fromkeys(name for clash in clashes for name in clash.lines if name != seat.name)
    if clashes:
        work = f"conflicts with {listed(list(others))}" if others else "has conflicts to resolve"
    elif seat.tree == worktree.base:
        work = "no changes"
    else:
        work = f"changed {squeeze(seat.place.path)}" if seat.place else "has changes"
    facts = (worktree.doing, work, "locked" * worktree.locked, "some files left out" * bool(seat.left_out))
    return squeeze(" · ".join(filter(None, facts))), "bad" if clashes else "plain"


def drafting(draft: Draft) -> str:
    if draft.tool not in _VERBS:
        return _DRAFTS.get(draft.tool, f"calling {squeeze(draft.tool, 40)}")
    lines = f" ({count(draft.skipped + len(draft.text.splitlines()), 'line')})" if draft.text else ""
    return f"{_VERBS[draft.tool]} {squeeze(draft.path) or 'a file'}{lines}"


def _running(activity: Activity) -> str:
    tool, path = activity.event.tool, activity.event.args.get("path")
    if tool in _VERBS and isinstance(path, str):
        return f"{_VERBS[tool]} {squeeze(path)}"
    return _DEEDS.get(tool, f"running {describe(activity).text}")


def _awaited(seat: SeatState, frame: Frame) -> str:
    others = [name for name, other in frame.state.seats.items() if other is not seat and not other.end]
    return "news" if seat.name == SUPERVISOR else " or ".join(others) or "a message"
