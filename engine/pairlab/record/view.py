"""The one filter that decides what a viewer may see."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar, cast

from pairlab.record import events as ev
from pairlab.record.settings import SUPERVISOR
from pairlab.record.updates import Tick, Update
from pairlab.record.verdict import Clash, Merge

Viewer = str | None
"""A seat's name, or None for the observer."""


_DISGUISES = {
    **dict.fromkeys(("reading", "ready"), "preparing"),
    "waiting": "working",
    **dict.fromkeys(("step_limit", "cost_limit", "context_limit"), "submitted"),
}

# The settings name the bots' solutions, and the last two quote the hidden tests.
_KEPT_FROM_THE_SUPERVISOR = ev.Started | ev.Forked | ev.ContextSaved | ev.Tested | ev.Judged

UpdateT = TypeVar("UpdateT", bound=Update)


def seen_by(viewer: Viewer, update: UpdateT) -> UpdateT | None:
    """The update as this viewer may see it, or None if it is not for them."""
    if viewer is None or isinstance(update, Tick):
        return update
    is_private = isinstance(update, ev.Notice) and not update.audience
    if viewer == SUPERVISOR and not (is_private or isinstance(update, _KEPT_FROM_THE_SUPERVISOR)):
        return update
    if viewer not in update.audience:
        return None
    changes: dict[str, object] = {}
    if isinstance(update, ev.Forecast):
        # A seat is told what is set aside as it changes it. This list has a partner's shared edits too.
        changes = {"merge": _own_part(update.merge, viewer).model_copy(update={"set_aside": {}})}
    elif isinstance(update, ev.StatusChanged) and update.disguised and update.seat != viewer:
        end = _DISGUISES.get(update.end or "", update.end)
        changes = {"status": _DISGUISES.get(update.status, update.status), "end": end}
    elif isinstance(update, ev.Paused) and update.on:
        changes = {"on": None, "event": None, "text": ""}
    elif isinstance(update, ev.HandedBack) and update.seat != viewer:
        changes = {"text": ""}
    elif isinstance(update, ev.BaseMoved):
        changes = {"trees": {name: tree for name, tree in update.trees.items() if name == viewer}}
    elif isinstance(update, ev.Judged):
        # The reason may quote a provider's answer to another seat, or the hidden tests' output.
        own = {"merge": _own_part(update.verdict.merge, viewer), "reason": ""}
        changes = {"verdict": update.verdict.model_copy(update=own)}
    return cast(UpdateT, update.model_copy(update=changes)) if changes else update


def view(events: Iterable[ev.Event], viewer: Viewer) -> Iterator[ev.Event]:
    return (seen for event in events if (seen := seen_by(viewer, event)) is not None)


def tenure(history: Sequence[ev.Event]) -> Sequence[ev.Event]:
    """The part of a seat's view that its present holder lived through, or inherited as its own context."""
    for position in range(len(history) - 1, -1, -1):
        if isinstance(event := history[position], ev.Briefed) and event.takeover == "workspace":
            return history[position:]
    return history


def tree_before(events: Sequence[ev.Event], seat: str, seq: int) -> str | None:
    """The seat's tree just before the event with this seq, or None if it was still the first base."""
    for event in reversed(events):
        if event.seq >= seq:
            continue
        if isinstance(event, ev.Snapshot) and event.seat == seat:
            return event.tree
        if isinstance(event, ev.BaseMoved) and seat in event.trees:
            return event.trees[seat]
    return None


def _own_part(merge: Merge, seat: str) -> Merge:
    """Where the work clashes, without the merged tree or anything of the other seats'."""
    return Merge(
        status=merge.status,
        clashes=tuple(
            Clash(path=clash.path, lines={seat: clash.lines.get(seat, ())}) for clash in merge.clashes
        ),
        set_aside={name: paths for name, paths in merge.set_aside.items() if name == seat},
    )


def trees_named(event: ev.Event) -> tuple[str, ...]:
    """The trees whose files may be read by whoever can see this event."""
    match event:
        case ev.Started():
            return (event.settings.terms.base,)
        case ev.Briefed() if event.brief.conflict:
            return (event.brief.terms.base, event.brief.conflict.tree)
        case ev.Briefed():
            return (event.brief.terms.base,)
        case ev.Snapshot():
            return (event.tree,)
        case ev.BaseMoved():
            return (event.tree, *event.trees.values())
        case ev.TrunkMoved():
            return (event.trunk.tree,)
        case ev.WorktreeChanged() if event.worktree:
            return (event.worktree.base,)
        case ev.Forecast() if event.merge.tree:
            return (event.merge.tree,)
        case ev.Held():
            return tuple(filter(None, (event.tree, event.merge.tree if event.merge else None)))
        case ev.Judged() if event.verdict.merge.tree:
            # A seat's view has no merged tree, and so no repaired one either.
            repaired = event.verdict.repaired
            return tuple(filter(None, (event.verdict.merge.tree, repaired.tree if repaired else None)))
    return ()
