"""Diffs between the editor and the chat: sending your own, and applying a teammate's.

A diff in the chat cannot carry a binary file, a missing final newline or text that is not UTF-8.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from functools import partial

from pairlab.record import events as ev
from pairlab.session.commands import ApplyDiff
from pairlab.text.chat_diffs import as_patch, diff_in
from pairlab.text.clean import squeeze
from pairlab.text.events import when
from pairlab.text.fences import fenced
from pairlab.text.wording import listed
from pairlab.vcs.diffs import FileDiff
from pairlab_tui.drawing.blocks import Block, Prose
from pairlab_tui.drawing.markdown import markdown_blocks
from pairlab_tui.screens.play.documents import Document, Documents
from pairlab_tui.screens.play.file_actions import FileActions
from pairlab_tui.screens.play.seat_client import FAILURES, SeatClient
from pairlab_tui.widgets.dialog import Choice, Dialog


class SharedDiffs:
    def __init__(
        self,
        client: SeatClient,
        documents: Documents,
        file_actions: FileActions,
        show: Callable[[Dialog], Awaitable[None]],
    ) -> None:
        self._client, self._documents, self._file_actions, self._show = client, documents, file_actions, show

    async def own(self, document: Document | None) -> str:
        """A file's selected changes, or all of them, or with no file every file's."""
        client = self._client
        if not await self._file_actions.save():
            return ""
        await client.sync()
        try:
            changes = await client.files.diff(client.status.state.base, client.status.me.tree)
        except FAILURES as error:
            client.notify(str(error), "error", title="Could not make the diff")
            return ""
        if document:
            own = [one for one in changes if one.path == document.path]
            changes = tuple(part for one in own if (part := _selected(one, document)).hunks or not one.hunks)
        patch = "".join(as_patch(change) for change in changes if change.hunks)
        if inexact := [change.path for change in changes if not change.hunks] + await self._not_carried(
            patch
        ):
            client.notify(
                f"A diff in the chat cannot carry your change to {listed(inexact)} exactly.", "warning"
            )
        elif not patch:
            client.notify("You have changed nothing there.")
        return patch and fenced(patch, "diff")

    async def _not_carried(self, patch: str) -> list[str]:
        """The files in which the diff conflicts with the work that it came from, as for a missing newline."""
        try:
            return (
                list((await self._client.connection.send(ApplyDiff(diff=patch, preview=True))).paths)
                if patch
                else []
            )
        except FAILURES:
            return ["these files"]

    async def preview(self, before: int | None = None) -> None:
        """The latest diff that a teammate has sent, or the latest before an event."""
        client, state = self._client, self._client.status.state
        events = (state.story[position].event for position in state.chat)
        sent = [one for one in events if isinstance(one, ev.Sent) and one.seat != client.seat]
        offers = [one for one in sent if diff_in(one.text) and (before is None or one.seq < before)]
        if not offers:
            client.notify("No teammate has sent a diff. Ask for one.")
            return
        if not await self._file_actions.save():
            return
        *earlier, offer = offers
        choices = [Choice("e", "An earlier one", run=partial(self.preview, offer.seq))] if earlier else []
        try:
            answer = await client.connection.send(ApplyDiff(diff=diff_in(offer.text), preview=True))
        except FAILURES as error:
            blocks: list[Block] = [Prose(squeeze(str(error), 600), "bad", "✗ ")]
        else:
            shown = "".join(map(as_patch, answer.diff))
            blocks = [
                _effect(answer.paths, [change.path for change in answer.diff]),
                Prose(),
                *markdown_blocks(shown and fenced(shown, "diff")),
            ]
            choices = [Choice("y", "Apply", run=partial(self._apply, offer))] * bool(shown) + choices
        await self._show(Dialog(f"{offer.seat}'s diff of {when(offer)}", [*blocks, Prose()], choices))

    async def _apply(self, offer: ev.Sent) -> None:
        answer = await self._client.request(ApplyDiff(diff=diff_in(offer.text)), "Could not apply it")
        await self._documents.take_in_outside_changes()
        changes = [one for one in answer.diff if one.status != "deleted" and one.hunks] if answer else []
        if answer and changes:
            first = next((one for one in changes if one.path in answer.paths), changes[0])
            added = [line for hunk in first.hunks for line in hunk.lines if line.sign == "+"]
            marks = [line for line in added if line.text.startswith("<<<<<<< ")] or added
            await self._file_actions.open(first.path, (marks[0].new or 1) if marks else 1)


def _selected(change: FileDiff, document: Document) -> FileDiff:
    if not document.editor.selected_text:
        return change
    first, last = document.editor.selected_lines
    hunks = [
        hunk for hunk in change.hunks if hunk.new_start <= last and first < hunk.new_start + hunk.new_count
    ]
    return change.model_copy(update={"hunks": tuple(hunks)})


def _effect(conflicts: tuple[str, ...], changed: list[str]) -> Prose:
    if kept := [path for path in conflicts if path not in changed]:
        return Prose(
            f"It conflicts with all of your {squeeze(listed(kept))}, which stays as it is.", "warn", "! "
        )
    if conflicts:
        words = f"It conflicts with your work in {squeeze(listed(conflicts))}. Both versions go in, between"
        return Prose(f"{words} markers, for you to join. Then send the result back.", "warn", "! ")
    return Prose("It fits with your work." if changed else "You have all of it already.", "good", "✓ ")
