"""Code that a seat is still writing, in its place in the file."""

from __future__ import annotations

import asyncio

from pairlab.record.state import SeatState
from pairlab.record.updates import Draft
from pairlab_tui.drawing.blocks import Block, Blocks, Lazy
from pairlab_tui.drawing.code import CodeLine
from pairlab_tui.drawing.source import Source
from pairlab_tui.follower import FileCache, Frame

CURSOR = "▍"
WRITING_TOOLS = ("edit", "write")


def code_in_hand(frame: Frame, seat: SeatState) -> Draft | None:
    """It lasts until the change has landed, so that the old file does not show in between."""
    draft, activity = frame.stream(seat.name).draft, frame.state.activity(seat.running or 0)
    if activity and not (activity.snapshot or activity.held or frame.is_over or frame.length is not None):
        from pairlab.session.streaming import draft_of

        draft = draft_of(seat.name, activity.event.tool, activity.event.args)
    return draft if draft and draft.tool in WRITING_TOOLS and (draft.path or draft.text) else None


async def draft_blocks(files: FileCache, tree: str, draft: Draft) -> Blocks:
    """For an edit whose place is known: the file above it, the lines that go, and then those that come."""
    old = await files.source(tree, draft.path) if draft.old and draft.path else None
    head, found, _ = "\n".join([*old.lines, ""]).partition(draft.old) if old else ("", "", "")
    head = head if found else ""
    kept, removed = head.count("\n"), len(found.splitlines())
    if draft.skipped:
        head, kept, removed = "\n" * (kept + draft.skipped), kept + draft.skipped, 0
    content = f"{head}{draft.text}{CURSOR}".encode(errors="replace")
    new = await asyncio.to_thread(Source, draft.path, content)
    first = kept if draft.skipped else 0

    def line(index: int) -> Block:
        number = first + index + 1
        if number <= kept:
            return CodeLine(new, number, new.digits)
        if old and number <= kept + removed:
            return CodeLine(old, min(number, len(old.lines)), new.digits, "-")
        return CodeLine(new, number - removed, new.digits, "+")

    return Lazy(len(new.lines) + removed - first if new.lines else 0, line)
