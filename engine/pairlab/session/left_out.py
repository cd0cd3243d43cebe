"""What will not count of a seat's changes: keeps what it clearly means, and words the news of the rest."""

from __future__ import annotations

import contextlib
import os
import posixpath
import re
import shlex
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

from pairlab.record import events as ev
from pairlab.record.state import SeatState
from pairlab.record.verdict import LeftOutFile
from pairlab.record.view import tenure
from pairlab.sandbox.workspace_files import FileRefused, WorkspaceFiles
from pairlab.session.journal import Journal
from pairlab.session.tracker import Tracker
from pairlab.text.wording import first_few
from pairlab.threads import in_thread
from pairlab.vcs.diffs import differences
from pairlab.vcs.snapshots import IGNORED, PRODUCT, Capture, Snapshotter, clipped_path

MOST_LISTED = 100
_FLOOD = 20
_MOST_NAMED = 3
_MOST_WORDS = 100
_FILE_CLOCK_TICK = 0.01
_WRITTEN_FILE = {"write": "path", "edit": "path", "save": "path", "move": "to"}
"""For each tool that writes a file by name, the argument that names it."""
_READ_OR_RUN = re.compile(r"\b(?:node|python[\d.]*|cat|head|tail|ls|wc)(?: +-\w+)* +[\w./][\w./@+-]*")
_FILE_NAME = re.compile(r"(?<![\w@+-])[\w@+-]*[./][\w./@+-]+")
_FOLDER_ENTERED = re.compile(r"\bcd +['\"]?([\w./@+-]+)")


class LeftOutTracker:
    def __init__(
        self, name: str, journal: Journal, tracker: Tracker, snapshots: Snapshotter, files: WorkspaceFiles
    ) -> None:
        self._name, self._journal, self._tracker = name, journal, tracker
        self._snapshots, self._files = snapshots, files
        self._left_out: Mapping[str, str] = {}
        self._lost: dict[str, str] = {}
        """What was left out of an earlier workspace, and so never reached this one."""
        self._set_aside: set[str] = set()

    @property
    def _state(self) -> SeatState:
        return self._journal.state.all_seats[self._name]

    async def restore(self, history: Sequence[ev.Event]) -> None:
        """Take up from the log what the seat has been told, before it acts in this workspace."""
        if earlier := {file.path: file.why for file in self._state.left_out}:
            self._snapshots.watch(earlier)
            found = (await in_thread(self._snapshots.take)).left_out
            self._left_out = {path: why for path, why in found.items() if _is_among(path, earlier)}
            still = _listed(found)
            self._lost = {path: why for path, why in earlier.items() if path not in still}
        if any(isinstance(event, ev.Result) for event in tenure(history)):
            unfinished = self._journal.state.activity(self._state.running or 0)
            tree = unfinished.before if unfinished else self._state.tree
            self._set_aside = set((await in_thread(self._tracker.work_in, tree)).set_aside)

    def note_action(self, action: ev.Acted, ok: bool, began: float) -> None:
        """Note the files that an action names, before its snapshot. `began` is on the wall clock."""
        args = action.plain_args
        snapshots, path = self._snapshots, args.get(_WRITTEN_FILE.get(action.tool, ""))
        if ok and isinstance(path, str):
            with contextlib.suppress(FileRefused):
                snapshots.keep([self._files.resolve(path, follow_last=action.tool != "move")])
        elif action.tool == "bash" and isinstance(command := args.get("command"), str):
            snapshots.watch(list(self._changed_by(command, began - _FILE_CLOCK_TICK)))

    def _changed_by(self, command: str, since: float) -> Iterator[str]:
        words = list(dict.fromkeys(_FILE_NAME.findall(_READ_OR_RUN.sub("", command[:10_000]))))
        for folder in ("", *_FOLDER_ENTERED.findall(command)[:_MOST_NAMED]):
            for word in words[:_MOST_WORDS]:
                with contextlib.suppress(FileRefused, OSError):
                    path = self._files.resolve(posixpath.join(folder, word))
                    is_changed = os.lstat(self._files.root / path).st_ctime >= since
                    if is_changed and ".git" not in path.split("/"):
                        yield path

    def news(self, before: str, capture: Capture) -> list[ev.Notice]:
        """What to tell the seat of a snapshot that followed the tree `before`."""
        if capture.tree == before and capture.left_out == self._left_out:
            return []
        for found in differences(self._journal.store, before, capture.tree):
            self._lost.pop(found.change.path, None)
        notices = (self._left_out_news(capture.left_out), self._set_aside_news(capture.tree))
        return list(filter(None, notices))

    def set_aside(self, tree: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """The seat's own changes that are set aside whole, and in part. A shared edit is not its own."""
        work = self._tracker.work_in(tree)
        changes = differences(self._journal.store, self._journal.state.base, tree) if work.set_aside else ()
        changed = {found.change.path for found in changes}
        paths = [path for path in work.set_aside if path in changed]
        whole = tuple(path for path in paths if path not in work.partly)
        return whole, tuple(path for path in paths if path in work.partly)

    def _set_aside_news(self, tree: str) -> ev.Notice | None:
        """The words are the same for a hidden test's file as for any other."""
        whole, partly = (
            [path for path in paths if path not in self._set_aside] for paths in self.set_aside(tree)
        )
        self._set_aside.update(whole, partly)
        sentences = []
        if whole:
            sentences.append(
                f"Set aside before judging, like all changes to tests and their tools: {_few(whole)}."
            )
        if partly:
            sentences.append(
                f"The test runner's settings in {_few(partly)} are set aside before judging."
                " Your other changes there count."
            )
        return ev.Notice(seat=self._name, text=" ".join(sentences)) if sentences else None

    def _left_out_news(self, left_out: Mapping[str, str]) -> ev.Notice | None:
        new = {path: why for path, why in left_out.items() if self._left_out.get(path) != why}
        self._left_out = left_out
        self._lost = {path: why for path, why in self._lost.items() if path not in left_out}
        name, listing = self._name, self._listing()
        if new:
            return ev.Notice(seat=name, level="warning", text=_warning(new), left_out=listing)
        if gone := [file.path for file in self._state.left_out if file not in listing]:
            return ev.Notice(seat=name, text=f"No longer left out: {_few(gone)}.", left_out=listing)
        return None

    def _listing(self) -> tuple[LeftOutFile, ...]:
        listed = list((self._lost | _listed(self._left_out)).items())[:MOST_LISTED]
        return tuple(LeftOutFile(path=path, why=why) for path, why in sorted(listed))


def _listed(left_out: Mapping[str, str]) -> dict[str, str]:
    """With each flood as its folder. The smallest groups come first, since the list may be cut."""
    groups = defaultdict(list)
    for path, why in sorted(left_out.items()):
        groups[why, path.partition("/")[0] if "/" in path else ""].append(path)
    listed = {}
    for (why, _), paths in sorted(groups.items(), key=lambda group: len(group[1])):
        if len(paths) > _FLOOD:
            listed[f"{posixpath.commonpath(map(posixpath.dirname, paths)) or '.'}/"] = why
        else:
            listed |= dict.fromkeys(paths, why)
    return listed


def _is_among(path: str, listed: Collection[str]) -> bool:
    folders = tuple(own.removeprefix("./") for own in listed if own.endswith("/"))
    return path in listed or path.startswith(folders)


def _warning(left_out: Mapping[str, str]) -> str:
    by_reason = defaultdict(list)
    for path, why in sorted(left_out.items()):
        by_reason[why].append(path)
    parts = "; ".join(f"{_few(paths)} ({why})" for why, paths in by_reason.items())
    addable = [*by_reason[IGNORED], *by_reason[PRODUCT]]
    if len(addable) == 1 and addable[0] == clipped_path(addable[0]):
        word = shlex.quote(f"./{addable[0]}" if addable[0].startswith("-") else addable[0])
        fix = f" To keep {'it' if len(left_out) == 1 else addable[0]}, run `git add -f {word}`."
    else:
        fix = " To keep such a file, run `git add -f PATH`." if addable else ""
    return f"Left out of your work: {parts}.{fix}"


def _few(paths: Sequence[str]) -> str:
    return first_few(list(map(clipped_path, paths)), _MOST_NAMED)
