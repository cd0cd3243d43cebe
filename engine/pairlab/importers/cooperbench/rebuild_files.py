"""Rebuilds each seat's files from the edits in its log, and keeps them only if its final patch agrees."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from pairlab.errors import PairlabError
from pairlab.importers.cooperbench.turns import LoggedCall, LoggedEdit, Turn, uses_in
from pairlab.vcs.diffs import differences
from pairlab.vcs.git import GitError
from pairlab.vcs.store import Entry, PatchRejected, Store

_SUBMISSION = "patch.txt"
_MOST_NAMED = 3
_NUMBERED_LINE = re.compile(r"^ *(\d{1,9})[\t→](.*)$", re.MULTILINE)
_LINE_COMPARED = 500


@dataclass(frozen=True)
class RebuiltFiles:
    known: Literal["steps", "final", "none"]
    base: str
    final: Mapping[str, str] = field(default_factory=dict)
    """The tree of each seat whose patch applies."""
    after: Mapping[LoggedCall, str] = field(default_factory=dict)
    """The seat's tree after each call that changed it."""
    missing: tuple[str, ...] = ()


class _EditsIncomplete(PairlabError):
    """The edits in the log are not all that happened to the files."""


def rebuild(
    store: Store, base: str, patches: Mapping[str, bytes], turns: Mapping[str, list[Turn]]
) -> RebuiltFiles:
    final: dict[str, str] = {}
    after: dict[LoggedCall, str] = {}
    causes = []
    for seat, own in turns.items():
        try:
            final[seat] = _apply_patch(store, base, patches.get(seat))
            after |= _follow_edits(store, base, uses_in(own), final[seat])
        except _EditsIncomplete as cause:
            causes.append(f"for seat {seat}, {cause}")
    if causes:
        return RebuiltFiles(
            "final", base, final, missing=(f"Only the final files are known: {'; '.join(causes)}.",)
        )
    return RebuiltFiles("steps", base, final, after)


def _apply_patch(store: Store, base: str, patch: bytes | None) -> str:
    if patch is None:
        raise _EditsIncomplete("there is no patch")
    try:
        return store.apply(base, patch)
    except PatchRejected as error:
        # CooperBench's evaluator undoes this escape, which a shell leaves in a patch.
        with contextlib.suppress(PatchRejected):
            return store.apply(base, patch.replace(b"'\\''", b"'"))
        raise _EditsIncomplete(f"not even those, as its patch does not apply ({error})") from None


def _follow_edits(store: Store, base: str, uses: list[LoggedCall], final: str) -> dict[LoggedCall, str]:
    entries = store.entries(base)
    tree, after = base, {}
    edited = {edit.path for use in uses for edit in use.edits}
    for use in uses:
        if use.place and use.place.path in edited and (viewed := entries.get(use.place.path)):
            _check_view(use.place.path, store.blob(viewed.object), use.output or "")
        # A command may fail well after it has written a file.
        for edit in use.edits if use.ok or use.call.tool == "bash" else ():
            if edit.path.startswith("/") or edit.path == _SUBMISSION:
                continue
            entry = entries.get(edit.path)
            content = _edited(store.blob(entry.object) if entry else None, edit)
            blob = store.git("hash-object", "-w", "--stdin", stdin=content).stdout.decode().strip()
            entries[edit.path] = Entry(entry.mode if entry else "100644", blob)
            try:
                tree = after[use] = store.with_entries(tree, {edit.path: entries[edit.path]})
            except GitError:
                raise _EditsIncomplete(f"it writes {edit.path}, which git cannot hold") from None
    if tree != final:
        raise _EditsIncomplete(_mismatch(store, base, tree, final))
    return after


def _check_view(path: str, content: bytes, shown: str) -> None:
    """A command's change may leave no trace in the final patch, but it shows where the agent looked."""
    lines = dict(enumerate(content.decode("utf-8-sig", errors="replace").split("\n"), start=1))
    for number, line in _NUMBERED_LINE.findall(shown):
        if lines.get(int(number), "")[:_LINE_COMPARED].rstrip() != line[:_LINE_COMPARED].rstrip():
            raise _EditsIncomplete(f"it saw a line {number} in {path} that its edits do not give")


def _edited(content: bytes | None, edit: LoggedEdit) -> bytes:
    new = edit.new.encode(errors="replace")
    if edit.old is None:
        return new
    old = edit.old.encode(errors="replace")
    if content and old not in content:
        # Claude Code edits a file with CRLF line ends as though it had LF.
        old, new = old.replace(b"\n", b"\r\n"), new.replace(b"\n", b"\r\n")
    if not content or old not in content or (content.count(old) > 1 and not edit.everywhere):
        raise _EditsIncomplete(f"an edit does not fit {edit.path}, which a command must have changed")
    if not new and not old.endswith(b"\n") and old + b"\n" in content:
        # And when it deletes text, it takes the line end that follows.
        old += b"\n"
    return content.replace(old, new)


def _mismatch(store: Store, base: str, rebuilt: str, final: str) -> str:
    if rebuilt == base:
        return "its steps hold no edit that can be read without running a command"
    if final == base:
        return "it made edits, but its patch is empty"
    submitted = {found.change.path for found in differences(store, base, final)}
    differing = [found.change.path for found in differences(store, rebuilt, final)]
    unlike = [path for path in differing if path in submitted]
    paths = unlike or differing
    named = ", ".join(paths[:_MOST_NAMED]) + (" and more" if len(paths) > _MOST_NAMED else "")
    return (
        f"its edits do not give its patch in {named}" if unlike else f"its patch omits its edits to {named}"
    )
