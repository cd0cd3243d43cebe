"""Moves the merge base, and every seat's work with it, all at once or not at all."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Mapping

from pairlab.record import events as ev
from pairlab.sandbox.files import FileRefused, NoSuchFile
from pairlab.session.connection import Refused
from pairlab.session.desk import Desk
from pairlab.session.team import Team
from pairlab.threads import in_thread
from pairlab.vcs.diffs import differences
from pairlab.vcs.store import Store

Contents = dict[str, tuple[bytes | None, bytes]]
"""By path, the bytes that a file has, if it exists, and those that it is to have."""


async def land(team: Team, base: str, carry_over: Callable[[str, str], str]) -> None:
    """`carry_over(seat, tree)` gives that seat's work on the new base, or raises Refused.

    It runs in a thread, and may add or change plain files but not remove any.
    """
    journal = team.journal
    if lock := next(filter(None, map(team.lock, journal.everyone)), None):
        raise Refused(lock)
    for desk in team.desks.values():
        if desk.state.end is None:
            await desk.snapshot()
    async with contextlib.AsyncExitStack() as turns:
        for desk in team.desks.values():
            await turns.enter_async_context(desk.snapshot_turn)
        before = {name: seat.tree for name, seat in journal.state.seats.items()}
        after = {name: await in_thread(carry_over, name, tree) for name, tree in before.items()}
        contents = {
            desk: await in_thread(_contents, journal.store, before[name], after[name])
            for name, desk in team.desks.items()
            if desk.state.end is None
        }
        # Nothing is awaited from here to the event, so no tool can come between the check and the change.
        _write_all(contents)
        journal.log(ev.BaseMoved(tree=base, trees=after, audience=journal.everyone))
        for desk, files in contents.items():
            desk.snapshots.keep(files)
        await team.tracker.record_move(before)


def _contents(store: Store, old: str, new: str) -> Contents:
    return {
        found.change.path: (store.blob(found.old.object) if found.old else None, store.blob(found.new.object))
        for found in differences(store, old, new)
        if found.new
    }


def _write_all(contents: Mapping[Desk, Contents]) -> None:
    with contextlib.ExitStack() as undo:
        for desk, files in contents.items():
            for path, (old, new) in files.items():
                try:
                    if desk.files.resolve(path) != path or _read(desk, path) != old:
                        raise FileRefused("it is being changed")
                    desk.files.write(path, new)
                except FileRefused:
                    raise Refused(f"{desk.name}'s copy of {path} cannot be written just now.") from None
                undo.callback(_put_back, desk, path, old)
        undo.pop_all()


def _read(desk: Desk, path: str) -> bytes | None:
    try:
        return desk.files.read(path)
    except NoSuchFile:
        return None


def _put_back(desk: Desk, path: str, content: bytes | None) -> None:
    if content is None:
        desk.files.delete(path)
    else:
        desk.files.write(path, content)
