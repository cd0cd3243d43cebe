"""The repairer's seat: what it is handed, its workspace without a team, and whether it finished the merge."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from pairlab.errors import HarnessError
from pairlab.judge.file_roles import FileRoles
from pairlab.judge.merge import merge_work, work_of
from pairlab.judge.repair import Conflict
from pairlab.record import events as ev
from pairlab.record.rules import rules_in
from pairlab.record.settings import REPAIRER, ConflictBrief, SeatSettings, repair_label
from pairlab.record.state import State
from pairlab.record.verdict import Rescue
from pairlab.sandbox.environment import OpenSandbox
from pairlab.session.chat import ENDINGS
from pairlab.session.journal import Journal
from pairlab.session.seat_context import SeatContext, Team
from pairlab.session.tracker import Tracker
from pairlab.text.wording import listed
from pairlab.vcs.diffs import differences
from pairlab.vcs.objects import Entry
from pairlab.vcs.store import Store

_GITS_LABEL = re.compile(rb"(?m)^(<{7}|>{7}) ([0-9a-f]{40}|HEAD)\b")
_OPENING, _MIDDLE, _CLOSING = (re.compile(rb"(?m)^%s{7}(?: |\r?$)" % sign) for sign in (b"<", b"=", b">"))
_UNDERLINED = (".md", ".rst", ".txt")
"""In these, a line of `=` may belong to a heading."""


class RepairerContext(SeatContext):
    def __init__(
        self, settings: SeatSettings, journal: Journal, tracker: Tracker, workplace: OpenSandbox
    ) -> None:
        # The protocols, holds and breaks were the team's, and ended with it.
        super().__init__(settings, Team(journal, tracker), workplace, _no_hidden_tests)
        self.brief = self.brief.model_copy(update={"conflict": journal.state.conflict})
        self.rules = replace(self.rules, on_call=False)


async def _no_hidden_tests(tree: str) -> bool:
    raise HarnessError("a repairer may not learn what the hidden tests say")


def briefing(journal: Journal, conflict: Conflict, roles: FileRoles) -> ev.Briefed:
    """The event that calls the repairer in. This blocks."""
    store, state, settings = journal.store, journal.state, journal.settings
    merge = merge_work(store, conflict.base, conflict.trees, roles, rules_in(state.terms))
    assert merge.tree and settings.repairer
    tree = _with_seat_names(store, merge.tree, merge.files, conflict)
    brief = settings.brief(settings.repairer)
    handed = ConflictBrief(
        tree=tree,
        files={path: _first_marker(store.read(tree, path) or b"") for path in merge.files},
        owners=settings.owners,
        chat=tuple(map(_quoted, talk_in(state))),
    )
    return ev.Briefed(
        seat=REPAIRER, brief=brief.model_copy(update={"conflict": handed}), audience=(REPAIRER,)
    )


def talk_in(state: State) -> Iterator[ev.Sent | ev.ProtocolEvent]:
    """The messages, with the observer's and the supervisor's, and what a protocol told seats of a seat."""
    for position in state.chat:
        match event := state.story[position].event:
            case ev.Sent() | ev.Advised():
                yield event
            case ev.ProtocolEvent() if event.seat and event.audience:
                yield event


def _quoted(event: ev.Sent | ev.ProtocolEvent) -> str:
    if isinstance(event, ev.Sent):
        return f"{event.seat} to {', '.join(event.to)}:\n{event.text}"
    return f"{event.protocol} to {', '.join(event.audience)}:\n{event.text}"


def _with_seat_names(store: Store, tree: str, paths: tuple[str, ...], conflict: Conflict) -> str:
    """git labels each side with a commit that the repairer does not have."""
    root = store.commit(conflict.base)
    names = {store.commit(own, root): f"seat {seat}" for seat, own in conflict.trees.items()}
    by_side = dict(zip((b"<", b">"), names.values(), strict=True)) if len(names) == 2 else {}

    def named(marker: re.Match[bytes]) -> bytes:
        name = names.get(marker[2].decode()) or by_side.get(marker[1][:1], "other seats")
        return marker[1] + b" " + name.encode()

    entries, changed = store.entries(tree), dict[str, Entry | None]()
    for path in filter(entries.__contains__, paths):
        content, markers = _GITS_LABEL.subn(named, store.read(tree, path) or b"")
        if markers:
            changed[path] = Entry(entries[path].mode, store.add_blob(content))
    return store.with_entries(tree, changed)


def _first_marker(content: bytes) -> int | None:
    found = _OPENING.search(content)
    return content.count(b"\n", 0, found.start()) + 1 if found else None


def rescue_by_repairer(store: Store, state: State, conflict: Conflict, roles: FileRoles) -> Rescue:
    """What the repairer's last snapshot amounts to. Its cost stays its seat's. This blocks."""
    seat, handed = state.repairer, state.conflict
    assert seat and seat.end and handed
    start, tree = (
        work_of(store, conflict.base, one, roles, rules_in(state.terms)).tree
        for one in (handed.tree, seat.tree)
    )
    who = "the repairer" if seat.end == "submitted" else f"the repairer {ENDINGS[seat.end]}, and"
    rescue = Rescue(way="repair", by=repair_label(seat.member))
    if tree == start:
        but = " but what is set aside" * (seat.tree != handed.tree)
        return rescue.model_copy(update={"obstacle": f"{who} changed nothing{but}"})
    changed = {found.change.path for found in differences(store, start, tree)}
    paths = sorted(changed | handed.files.keys())
    if marked := [path for path in paths if _has_markers(store, tree, path, conflict.base, conflict.trees)]:
        return rescue.model_copy(update={"obstacle": f"{who} left conflict markers in {listed(marked)}"})
    return rescue.model_copy(update={"tree": tree})


def _has_markers(store: Store, tree: str, path: str, base: str, sides: Mapping[str, str]) -> bool:
    """A file may have such lines of its own, as a test of a merge tool does."""
    content = store.read(tree, path) or b""
    for marker in (_OPENING, _CLOSING) if path.endswith(_UNDERLINED) else (_OPENING, _MIDDLE, _CLOSING):
        if found := len(marker.findall(content)):
            before, *own = (
                len(marker.findall(store.read(one, path) or b"")) for one in (base, *sides.values())
            )
            if found > before + sum(max(0, count - before) for count in own):
                return True
    return False
