"""A teammate's diff or proposal, and the bot's own work with that in place of its lines there."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

from pairlab.automerge import CannotMerge, auto_merge
from pairlab.record import events as ev
from pairlab.seats.bot.plan import PROSE
from pairlab.session.tools.text_edits import EditRefused, tree_with_edit
from pairlab.text.chat_diffs import as_patch, diff_in
from pairlab.vcs.diffs import diff, differences, hunks
from pairlab.vcs.merge import merge_trees, settle
from pairlab.vcs.patches import PatchRejected
from pairlab.vcs.store import Store

Offer = ev.Sent | ev.ProtocolEvent


class Declined(Exception):
    """Its text tells the teammate why."""


def tree_of(store: Store, base: str, offer: Offer) -> str:
    """The common base with a message's diff or a shared edit's change."""
    try:
        if isinstance(offer, ev.Sent):
            return store.apply(base, diff_in(offer.text).encode(errors="replace"))
        change = offer.data["change"]
        assert isinstance(change, dict)
        path, old, new = (str(change[key]) for key in ("path", "old", "new"))
        return tree_with_edit(store, base, path, old.encode(errors="replace"), new.encode(errors="replace"))
    except (PatchRejected, EditRefused) as error:
        cause = str(error).rstrip(".")
        raise Declined(f"That does not apply to the files as we both first had them: {cause}.") from None


def in_place_of_own(store: Store, base: str, own: str, offered: str) -> str:
    """Both trees' changes, and only the offered lines where they conflict."""
    tree = settle(store, merge_trees(store, base, [own, offered], "long_markers"), offered, r"\3")
    if conflicts := merge_trees(store, base, [tree, offered]).conflicts:
        raise Declined(
            f"Even with that, our changes to {conflicts[0]} would conflict. Include my lines around it too."
        )
    return tree


@dataclass(frozen=True)
class Joint:
    """Both sides' changes, where git could not merge them and `auto` could."""

    tree: str
    patch: str
    """It takes the teammate's files, as offered, to the same lines."""
    is_prose: bool


def joined_with_own(store: Store, base: str, own: str, offered: str) -> Joint | None:
    paths = merge_trees(store, base, [own, offered]).conflicts
    try:
        tree = auto_merge(store, base, [own, offered])
    except CannotMerge:
        return None
    entries = store.entries(tree)
    theirs = store.with_entries(offered, {path: entries.get(path) for path in paths})
    patch = "".join(map(as_patch, diff(store, offered, theirs)))
    try:
        # A message is text, which cannot carry every change exactly.
        is_exact = store.apply(offered, patch.encode(errors="replace")) == theirs
    except PatchRejected:
        return None
    if not (patch and is_exact) or merge_trees(store, base, [tree, theirs]).conflicts:
        return None
    is_prose = all(map(PROSE.search, paths))
    if is_prose and not lines_lost(store, base, own, offered).keys() & set(paths):
        # The teammate has joined them already.
        return None
    return Joint(tree, patch, is_prose)


def lines_lost(store: Store, base: str, own: str, agreed: str) -> dict[str, list[str]]:
    """The lines that the bot would have added, and that the agreed tree lacks, by file."""
    lost = _added(store, base, own) - _added(store, base, agreed)
    by_file: dict[str, list[str]] = {}
    for path, line in lost.elements():
        by_file.setdefault(path, []).append(line)
    return by_file


def _added(store: Store, base: str, tree: str) -> Counter[tuple[str, str]]:
    return Counter(
        (found.change.path, line.text)
        for found in differences(store, base, tree)
        for hunk in hunks(store, found, 0)
        for line in hunk.lines
        if line.sign == "+" and line.text.strip()
    )
