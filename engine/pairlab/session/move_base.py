"""Moves the merge base, and every seat's work with it, all at once or not at all."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Mapping

from pairlab.record import events as ev
from pairlab.sandbox.workspace_files import FileRefused, NoSuchFile
from pairlab.session.connection import Refused
from pairlab.session.seat_context import SeatContext, Team
from pairlab.threads import in_thread
from pairlab.vcs.diffs import differences
from pairlab.vcs.store import Store

Contents = dict[str, tuple[bytes | None, bytes]]
"""By path, the bytes that a file has, if it exists, and those that it is to have."""


async def move_base(team: Team, base: str, carry_over: Callable[[str, str], str]) -> None:
    """`carry_over(seat, tree)` gives that seat's work on the new base, or raises Refused.

    It runs in a thread, and may add or change plain files but not remove any.
    """
    journal = team.journal
    if lock := next(filter(None, map(team.lock, journal.everyone)), None):
        raise Refused(lock)
    for context in team.contexts.values():
        if context.state.end is None:
            await context.snapshot()
    async with contextlib.AsyncExitStack() as turns:
        for context in team.contexts.values():
            await turns.enter_async_context(context.snapshot_turn)
        before = {name: seat.tree for name, seat in journal.state.seats.items()}
        after = {name: await in_thread(carry_over, name, tree) for name, tree in before.items()}
        contents = {
            context: await in_thread(_contents, journal.store, before[name], after[name])
            for name, context in team.contexts.items()
            if context.state.end is None
        }
        # Nothing is awaited from here to the event, so no tool can come between the check and the change.
        _write_all(contents)
        journal.log(ev.BaseMoved(tree=base, trees=after, audience=journal.everyone))
        for context, files in contents.items():
            context.snapshots.keep(files)
        await team.tracker.record_move(before)


def _contents(store: Store, old: str, new: str) -> Contents:
    return {
        found.change.path: (store.blob(found.old.object) if found.old else None, store.blob(found.new.object))
        for found in differences(store, old, new)
        if found.new
    }


def _write_all(contents: Mapping[SeatContext, Contents]) -> None:
    with contextlib.ExitStack() as undo:
        for context, files in contents.items():
            for path, (old, new) in files.items():
                try:
                    if context.files.resolve(path) != path or _read(context, path) != old:
                        raise FileRefused("it is being changed")
                    context.files.write(path, new)
                except FileRefused:
                    raise Refused(f"{context.name}'s copy of {path} cannot be written just now.") from None
                undo.callback(_put_back, context, path, old)
        undo.pop_all()


def _read(context: SeatContext, path: str) -> bytes | None:
    try:
        return context.files.read(path)
    except NoSuchFile:
        return None


def _put_back(context: SeatContext, path: str, content: bytes | None) -> None:
    if content is None:
        context.files.delete(path)
    else:
        context.files.write(path, content)
