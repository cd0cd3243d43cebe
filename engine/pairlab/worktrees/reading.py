"""Reads a repository's trunk and worktrees again, and says what has changed as events."""

from __future__ import annotations

import itertools
import string
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from pairlab.errors import HarnessError, PairlabError
from pairlab.record import events as ev
from pairlab.record.fold import fold
from pairlab.record.settings import SUPERVISOR, TRUNK
from pairlab.record.state import State
from pairlab.record.verdict import LeftOutFile, Merge
from pairlab.session.tracker import snapshot_of
from pairlab.vcs.store import Store
from pairlab.worktrees.forecast import Side, base_of, forecast
from pairlab.worktrees.repository import CommitGraph, ListedWorktree, Survey, WatchedRepository
from pairlab.worktrees.work import WorkReader

_NAMES = [
    name
    for size in (1, 2)
    for name in map("".join, itertools.product(string.ascii_uppercase, repeat=size))
    if name != SUPERVISOR
]
_UNRELATED = "it shares no history with the trunk, so it is not merged"
_MOST_LEFT_OUT_LISTED = 20


class RepositoryReader:
    """Turns what has changed into events. It keeps a state of its own, since it runs in a thread."""

    def __init__(self, repository: WatchedRepository, store: Store, state: State) -> None:
        self.history = CommitGraph(repository, store)
        self.state = state
        self.sides: list[Side] = []
        """The trunk, and then the worktrees that are in the forecast."""
        self._repository = repository
        self._survey: Survey | None = None
        self._readers: dict[tuple[Path, Path], WorkReader] = {}
        self._seats: dict[str, str] = {}
        self._state_folders: set[str] = set()
        self._events: list[ev.Event] = []
        self._failure = ""

    def folders(self) -> set[str]:
        return self._state_folders | {
            f"{root}/{folder}" if folder else str(root)
            for (root, _), reader in self._readers.items()
            for folder in reader.folders
        }

    def is_git_writing(self) -> bool:
        return any((git_dir / "index.lock").exists() for _, git_dir in self._readers)

    def read(self, paths: Collection[str] | None) -> None:
        """`paths` have changed, or with None anything may have."""
        git_dir = self._repository.git_dir
        tops = {f"{root}{name}" for root, _ in self._readers for name in ("", "/.git")}
        of_git = [path for path in paths or () if path in tops or f"{path}/".startswith(f"{git_dir}/")]
        if {f"{git_dir}/config", f"{git_dir}/info/exclude"}.intersection(of_git) or self._failure:
            paths = None
        if paths is None or self._survey is None or any(not path.endswith(".lock") for path in of_git):
            self._state_folders = self._repository.state_folders()
            self._survey = self._repository.survey()
        survey = self._survey
        if len(survey.checkouts) > len(_NAMES):
            raise HarnessError(f"at most {len(_NAMES)} worktrees can be followed; remove some")
        trunk = ev.Trunk(
            branch=survey.trunk_branch, commit=survey.trunk, tree=self.history.tree_of(survey.trunk)
        )
        if trunk != self.state.trunk:
            self._log(ev.TrunkMoved(trunk=trunk))
        self._see_off(survey.checkouts)
        trunk_side = Side(TRUNK, trunk.tree, (trunk.commit,) if trunk.commit else ())
        sides = {side.name: side for one in survey.checkouts if (side := self._read(one, trunk_side, paths))}
        in_order = [trunk_side, *(sides[name] for name in self.state.seats if name in sides)]
        if in_order != self.sides or self._failure:
            changers = [event.seat for event in self._events if isinstance(event, ev.Snapshot)]
            merge = forecast(self.history, trunk_side, in_order[1:])
            self._log(ev.Forecast(seat=changers[-1] if changers else None, merge=merge))
        self.sides, self._failure = in_order, ""

    def news(self, paths: Collection[str] | None) -> list[ev.Event]:
        """A failure is news too, and leaves the forecast unknown until a reading succeeds."""
        try:
            try:
                self.read(paths)
            except (PairlabError, OSError):
                # git may have been in the middle of something.
                self.read(None)
        except (PairlabError, OSError) as error:
            if str(error) != self._failure:
                self._log(ev.Notice(level="error", text=f"There is no forecast: {error}"))
                self._log(ev.Forecast(merge=Merge(status="none")))
            self._failure = str(error)
        events, self._events = self._events, []
        return events

    @property
    def has_failed(self) -> bool:
        return bool(self._failure)

    def _log(self, event: ev.Event) -> None:
        self._events.append(event)
        self.state = fold(self.state, event)

    def _see_off(self, checkouts: Sequence[ListedWorktree]) -> None:
        places = {(one.path, one.git_dir) for one in checkouts}
        for path, git_dir in self._readers.keys() - places:
            del self._readers[path, git_dir]
            if (name := self._seats[str(path)]) in self.state.present:
                self._log(ev.WorktreeChanged(seat=name, worktree=None, text="has gone"))

    def _seat_of(self, path: str) -> str:
        """A worktree that comes back has its old seat. The names of others are reused once all are taken."""
        if path not in self._seats:
            free = [name for name in _NAMES if name not in self.state.present]
            name = min(free, key=lambda name: name in self.state.seats)
            self._seats = {other: seat for other, seat in self._seats.items() if seat != name} | {path: name}
        return self._seats[path]

    def _read(self, checkout: ListedWorktree, trunk: Side, paths: Collection[str] | None) -> Side | None:
        """None for a worktree that cannot be merged."""
        history, root = self.history, f"{checkout.path}/"
        name, place = self._seat_of(str(checkout.path)), (checkout.path, checkout.git_dir)
        reader = self._readers[place] = self._readers.get(place) or WorkReader(checkout, history)
        own = [path[len(root) :] for path in paths or () if f"{path}/".startswith(root)]
        problem = ""
        try:
            reader.read(checkout.head, None if paths is None else own)
        except HarnessError as error:
            if paths is not None:
                raise
            problem = f"it is not merged, since {error}"
        base, tree = base_of(history, trunk.parents, checkout.parents), reader.tree
        if trunk.parents and not history.bases(trunk.parents, checkout.parents):
            base, problem = history.tree_of(checkout.head), problem or _UNRELATED
        worktree = ev.Worktree(
            path=str(checkout.path),
            branch=checkout.branch,
            head=checkout.head,
            base=base,
            doing=checkout.doing,
            locked=checkout.locked,
            problem=problem,
        )
        self._note(name, worktree, tree if problem in ("", _UNRELATED) else base, reader.left_out)
        return None if problem else Side(name, tree, checkout.parents, dict(reader.unresolved))

    def _note(self, name: str, worktree: ev.Worktree, tree: str, left_out: dict[str, str]) -> None:
        before = seat.worktree if (seat := self.state.present.get(name)) else None
        if worktree != before:
            start = None if before and before.base == worktree.base else worktree.base
            text = ", ".join(_changes(before, worktree))
            self._log(ev.WorktreeChanged(seat=name, worktree=worktree, tree=start, text=text))
        seat = self.state.seats[name]
        if tree != seat.tree:
            self._log(snapshot_of(self.history.store, name, seat.tree, tree))
        listed = sorted(left_out.items())[:_MOST_LEFT_OUT_LISTED]
        files = tuple(LeftOutFile(path=path, why=why) for path, why in listed)
        if files != seat.left_out:
            more = f", and {len(left_out) - 1:,} more" if len(files) > 1 else ""
            text = (
                f"Left out: {files[0].path} ({files[0].why}){more}" if files else "Nothing is left out now."
            )
            self._log(ev.Notice(seat=name, level="warning" if files else "info", text=text, left_out=files))


def _changes(old: ev.Worktree | None, new: ev.Worktree) -> Iterator[str]:
    if old is None:
        yield f"{new.label}, in {new.path}"
    elif new.branch != old.branch:
        yield f"is now on {new.branch}" if new.branch else f"is now {new.label}"
    elif new.head != old.head:
        yield f"HEAD is now {(new.head or 'unborn')[:7]}"
    elif new.base != old.base:
        yield "leaves the trunk at another commit"
    if new.doing != (was_doing := old.doing if old else ""):
        yield f"is {new.doing}" if new.doing else f"is no longer {was_doing}"
    if new.locked != bool(old and old.locked):
        yield "is locked" if new.locked else "is unlocked"
    if new.problem != (old.problem if old else ""):
        yield new.problem or "is merged again"
