"""Tells a pass that one seat earned by itself from a joint result."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Callable
from pathlib import Path

from pairlab.errors import PairlabError
from pairlab.judge.set_aside import is_test_file
from pairlab.record import events as ev
from pairlab.record.log import open_store
from pairlab.record.state import Activity, State
from pairlab.record.verdict import Verdict

Changes = Counter[tuple[str, str]]
"""Each added or removed line, with its file."""
_MOST_LINES = 200_000
"""In a longer patch, each file counts as one change."""


def sole_worker(folder: Path, state: State, verdict: Verdict) -> str | None:
    """In a team's pass, the seat whose work stood in for the merge, or holds every change of the others."""
    if verdict.outcome != "pass" or len(state.seats) < 2:
        return None
    if verdict.rescue and verdict.rescue.way == "first_seat":
        return verdict.rescue.by
    # An imported verdict lists no rescue. It gives a reason for a pass only if the first patch stood alone.
    is_imported = bool(state.started and state.started.imported)
    if (is_imported and verdict.merge.status == "identical") or (verdict.reason and not verdict.rescues):
        return next(iter(state.seats))
    try:
        work = _patched(state) if is_imported else _written(folder, state, verdict)
    except (PairlabError, OSError):
        return None
    if len(work) < len(state.seats):
        return None
    holders = (name for name, own in work.items() if own and all(other <= own for other in work.values()))
    return next(holders, None)


def _patched(state: State) -> dict[str, Changes]:
    return {
        name: _changes(seat.patch, is_test_file)
        for name, seat in state.seats.items()
        if seat.patch is not None
    }


def _written(folder: Path, state: State, verdict: Verdict) -> dict[str, Changes]:
    """What a protocol carried into a partner's copy is still its author's."""

    def between(old: str, new: str, seat: str) -> Changes:
        if old == new:
            return Counter()
        diff = open_store(folder).git("diff-tree", "-p", "-U0", "--full-index", old, new)
        set_aside = verdict.merge.set_aside.get(seat, ())
        return _changes(diff.stdout.decode(errors="surrogateescape"), lambda path: path in set_aside)

    base = state.origin.settings.terms.base
    trees, proposers = dict.fromkeys(state.seats, base), []
    offered: dict[str, Changes] = defaultdict(Counter)
    landed: dict[str, Changes] = defaultdict(Counter)
    for entry in state.story:
        match entry.snapshot if isinstance(entry, Activity) else entry.event:
            case ev.Snapshot() as snapshot:
                trees[snapshot.seat] = snapshot.tree
            case ev.ProtocolEvent(protocol="git", label="pushed", seat=str(pusher)):
                had = {name: between(base, tree, name) for name, tree in trees.items()}
                for name in trees.keys() - {pusher}:
                    offered[name] |= had[pusher] - offered[pusher] - had[name]
            case ev.ProtocolEvent(protocol="shared-edit", label="proposed", seat=str(proposer)):
                proposers.append(proposer)
            case ev.ProtocolEvent(protocol="shared-edit", label="landed", data=data):
                author, moved = proposers[int(str(data["id"])) - 1], str(data["base"])
                # The verdict lists no test that was set aside from the base.
                changes = between(base, moved, author)
                landed[author].update(change for change in changes.elements() if not is_test_file(change[0]))
                base = moved
    return {
        name: between(state.base, seat.tree, name) - offered[name] + landed[name]
        for name, seat in state.seats.items()
    }


def _changes(patch: str, is_set_aside: Callable[[str], bool]) -> Changes:
    changes: Changes = Counter()
    is_short = patch.count("\n") <= _MOST_LINES
    for part in filter(str.strip, re.split(r"(?m)^diff --git ", patch)):
        heading, _, rest = part.partition("\n")
        path = heading.rpartition(" b/")[2] or heading
        if is_set_aside(path):
            continue
        _, has_hunks, hunks = rest.partition("\n@@")
        is_by_line = has_hunks and is_short
        lines = [line for line in hunks.split("\n") if line.startswith(("+", "-"))] if is_by_line else [rest]
        changes.update((path, line) for line in lines)
    return changes
