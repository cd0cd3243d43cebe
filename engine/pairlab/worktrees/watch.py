"""Keeps a session's log in step with a repository's worktrees."""

from __future__ import annotations

import asyncio
import contextlib
import secrets
import time
from collections.abc import AsyncIterator
from importlib.metadata import version
from pathlib import Path
from typing import Any

from pairlab.errors import InputError
from pairlab.launch.new_folder import vacant_folder, write_folder
from pairlab.record import events as ev
from pairlab.record.fold import fold
from pairlab.record.log import STORE_NAME
from pairlab.record.settings import Settings, Terms
from pairlab.record.state import State
from pairlab.record.verdict import Merge
from pairlab.record.view import Viewer
from pairlab.scratch import scratch_folder
from pairlab.session.commands import Command
from pairlab.session.connection import Answer, Refused
from pairlab.session.journal import Journal, timestamp
from pairlab.session.sockets import admit_any_viewer, serving, socket_path
from pairlab.threads import in_thread, to_completion
from pairlab.vcs.diffs import differences
from pairlab.vcs.store import Store
from pairlab.vcs.tree_editor import EMPTY_TREE
from pairlab.worktrees.forecast import is_mendable
from pairlab.worktrees.notifications import Notifications
from pairlab.worktrees.reading import RepositoryReader
from pairlab.worktrees.repository import WatchedRepository, read_git

_REST_RATIO = 200
"""Everything is read again after this many times as long as that takes, for what no notification tells."""
_POLL_RATIO = 40
_SHORTEST_REST, _SHORTEST_POLL = 30.0, 1.0
_LOCK_SECONDS = 2.0


class WorktreeSession:
    """The source of a Connection."""

    def __init__(self, repository: WatchedRepository, journal: Journal) -> None:
        self.journal = journal
        self.store, self.events, self.follow = journal.store, journal.events, journal.follow
        self._reading = RepositoryReader(repository, journal.store, journal.state)

    async def obey(self, viewer: Viewer, command: Command) -> Answer:
        raise Refused("worktrees are only watched, and cannot be steered")

    async def run(self) -> None:
        reading, notifications = self._reading, Notifications()
        paths: set[str] | None = None
        scan_seconds = due = 0.0
        self.journal.log(ev.Began())
        mending = asyncio.create_task(self._keep_trying_auto())
        try:
            while True:
                began = time.monotonic()
                for event in await in_thread(reading.news, paths):
                    self.journal.log(self._with_known_mending(event))
                seconds = time.monotonic() - began
                missed = await self._watch(notifications)
                if paths is None:
                    # The first reading also copies the trunk.
                    scan_seconds = min(seconds, 2 * scan_seconds or 0.5)
                    is_polling = notifications.obstacle or reading.has_failed
                    rest, ratio = (
                        (_SHORTEST_POLL, _POLL_RATIO) if is_polling else (_SHORTEST_REST, _REST_RATIO)
                    )
                    due = time.monotonic() + max(rest, ratio * scan_seconds)
                elif notifications.obstacle or reading.has_failed:
                    due = min(due, time.monotonic() + _SHORTEST_POLL)
                paths = missed or await self._next_changes(notifications, due)
        finally:
            mending.cancel()
            await to_completion(asyncio.gather(notifications.close(), asyncio.wait([mending])))

    async def _watch(self, notifications: Notifications) -> set[str]:
        had_obstacle = notifications.obstacle
        missed = await notifications.follow(self._reading.folders())
        if notifications.obstacle and not had_obstacle:
            text = (
                f"Changes will show late, since the file system cannot tell of them: {notifications.obstacle}"
            )
            self.journal.log(ev.Notice(level="warning", text=text))
        return missed

    async def _next_changes(self, notifications: Notifications, due: float) -> set[str] | None:
        """A checkout that is half done could ring for a conflict that never was."""
        paths = await notifications.changes(max(0, due - time.monotonic()))
        deadline = time.monotonic() + _LOCK_SECONDS
        is_of_git = any(path.endswith("/index.lock") for path in paths or ())
        while is_of_git and self._reading.is_git_writing() and time.monotonic() < deadline:
            await asyncio.sleep(0.02)
        return paths

    def _with_known_mending(self, event: ev.Event) -> ev.Event:
        """An edit to a file that does not conflict leaves `auto`'s answer as it was."""
        before, last = self.journal.state.forecast, self.events[-2:]
        match event, last:
            case ev.Forecast(merge=merge), [ev.Forecast(), ev.Snapshot(changes=[change])]:
                if before and before.clashes == merge.clashes and change.path not in merge.files:
                    known = merge.model_copy(update={"auto_mends": before.auto_mends})
                    return event.model_copy(update={"merge": known})
        return event

    async def _keep_trying_auto(self) -> None:
        """`auto` reads whole trees, so a forecast does not wait, and is logged again with its answer."""
        journal, reading = self.journal, self._reading
        tried: Merge | None = None

        def is_new() -> bool:
            merge = journal.state.forecast
            return bool(merge and merge.clashes and merge.auto_mends is None and merge is not tried)

        while await journal.until(is_new):
            merge = tried = journal.state.forecast
            assert merge
            mends = await in_thread(is_mendable, reading.history, reading.sides[0], reading.sides[1:])
            if mends is not None and journal.state.forecast is merge:
                journal.log(ev.Forecast(merge=merge.model_copy(update={"auto_mends": mends})))


def _started(repository: WatchedRepository) -> ev.Started:
    terms = Terms(
        task=f"worktrees of {repository.path.name}",
        language="",
        base=EMPTY_TREE,
        rules="",
        protocols=(),
        sandbox=None,
    )
    settings = Settings(
        terms=terms, seats=(), task_source="", task_hash="", worktrees_of=str(repository.path)
    )
    return ev.Started(
        seq=1, version=version("pairlab"), id=secrets.token_hex(6), at=timestamp(), settings=settings
    )


def _refuse_a_folder_inside(repository: WatchedRepository, folder: Path) -> None:
    """The record would be part of the work, and each event would cause another."""
    places = (checkout.path for checkout in repository.survey().checkouts)
    home = max((path for path in places if folder.is_relative_to(path)), default=None)
    asking = ("check-ignore", "--no-index", f"{folder / STORE_NAME}")
    if folder.is_relative_to(repository.git_dir) or (home and not read_git(*asking, cwd=home, accept=(0, 1))):
        raise InputError(
            f"the session would be saved inside the repository, in {folder}; give --out a folder"
        )


@contextlib.asynccontextmanager
async def watch_worktrees(
    place: Path, *, trunk: str | None = None, out: Path | None = None
) -> AsyncIterator[WorktreeSession]:
    """Follows the repository until the block is left. Other terminals can watch too."""
    repository = await in_thread(WatchedRepository, place, trunk)
    started = _started(repository)
    folder = vacant_folder(out, started.id)
    await in_thread(_refuse_a_folder_inside, repository, folder)
    with scratch_folder() as scratch:
        await in_thread(write_folder, folder, Store.create(scratch / STORE_NAME), [started], started)
    async with contextlib.AsyncExitStack() as doors:
        with contextlib.closing(Journal(folder)) as journal:
            session = WorktreeSession(repository, journal)
            await doors.enter_async_context(serving(admit_any_viewer(session), socket_path(folder)))
            task = asyncio.create_task(session.run())
            # A screen must not go on showing as live what no longer is.
            task.add_done_callback(lambda _: None if task.cancelled() else journal.close())
            try:
                yield session
            finally:
                task.cancel()
                await to_completion(asyncio.wait([task]))
                if not task.cancelled():
                    task.result()
                journal.log(ev.Stopped())


def look_once(place: Path, *, trunk: str | None = None) -> tuple[State, dict[str, Any]]:
    """The state now, and what `pairlab worktrees --json` prints of it. No session is saved."""
    repository = WatchedRepository(place, trunk)
    with scratch_folder() as scratch:
        store = Store.create(scratch / STORE_NAME)
        reading = RepositoryReader(repository, store, fold(State(), _started(repository)))
        reading.read(None)
        state = reading.state
        assert state.trunk and state.forecast
        worktrees = [
            {
                "path": worktree.path,
                "branch": worktree.branch,
                "files": [found.change.path for found in differences(store, worktree.base, seat.tree)],
                "left_out": [file.model_dump() for file in seat.left_out],
                "problem": worktree.problem or None,
            }
            for seat in state.seats.values()
            if (worktree := seat.worktree)
        ]
    merge = {"status": state.forecast.status, "files": list(state.forecast.files)}
    return state, {"worktrees": worktrees, "merge": merge, "trunk": state.trunk.branch}
