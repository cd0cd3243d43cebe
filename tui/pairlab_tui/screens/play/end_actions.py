"""Pausing, submitting, leaving and the verdict. Nothing here happens on one key."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from pairlab.record.rules import rules_in
from pairlab.session import commands as cmd
from pairlab.session.connection import Answer
from pairlab.text.clean import clean_line
from pairlab.text.events import line_counts
from pairlab.text.wording import count
from pairlab_tui.drawing.blocks import Block, Prose, joined
from pairlab_tui.drawing.code import DiffBlocks, clashes_of
from pairlab_tui.drawing.merges import left_out_lines
from pairlab_tui.drawing.verdicts import verdict_blocks
from pairlab_tui.screens.play.documents import Documents
from pairlab_tui.screens.play.file_actions import FileActions, Show
from pairlab_tui.screens.play.hints import key_of
from pairlab_tui.screens.play.seat_client import FAILURES, SeatClient
from pairlab_tui.widgets.dialog import Callback, Choice, Dialog, Question

_STAY = Choice("c", "Cancel", "Go back.")


class _Submission(Dialog):
    DEFAULT_CSS = "_Submission { max-width: 124; }"

    closing = "keep working"


class _Verdict(Dialog):
    closing = "look around"


class EndActions:
    def __init__(
        self,
        post: SeatClient,
        documents: Documents,
        filing: FileActions,
        *,
        show: Show,
        go_to_chat: Callback,
        leave: Callable[[], object],
        hosted: bool,
    ) -> None:
        self._post, self._documents, self._filing = post, documents, filing
        self._show, self._go_to_chat, self._leave, self._hosted = show, go_to_chat, leave, hosted

    async def pause(self) -> None:
        if self._post.outlook.mode == "paused":
            await self._post.ask(cmd.Unpause(), "Could not resume")
        else:
            await self._documents.save()
            await self._post.ask(cmd.Pause(), "Could not pause")
        await self._post.hear_of_it()

    async def menu(self) -> None:
        outlook = self._post.outlook
        if outlook.frame.is_over:
            self._leave()
            return
        choices = []
        if outlook.mode == "working":
            choices.append(
                Choice("p", "Pause", "Stops the clock and every seat, and hides the work.", self.pause)
            )
            choices.append(Choice("u", "Submit", "Shows your diff first, and asks.", self.submit))
        if outlook.mode == "paused":
            choices.append(Choice("p", "Resume", "The clock runs again.", self.pause))
        rest = (
            "Carry on with: pairlab resume last"
            if self._hosted
            else "The session waits until you join again."
        )
        choices.append(Choice("l", "Leave for now", f"Your work is saved. {rest}", self._go))
        if outlook.mode in ("working", "paused") and self._hosted:
            choices.append(
                Choice("s", "Stop and judge now", "Ends the session for everyone.", self._ask_to_stop)
            )
        await self._show(Question("Session", [*choices, _STAY]))

    async def submit(self) -> None:
        post = self._post
        if not await self._filing.save():
            return
        preview = await post.ask(cmd.PreviewSubmission(), "Could not submit")
        if preview is None:
            return
        await post.hear_of_it()
        state, tree = post.outlook.state, post.outlook.me.tree
        try:
            diffs = [
                file for file in await post.files.diff(state.base, tree) if file.path not in preview.paths
            ]
            clashes = clashes_of(state.forecast, post.seat)
            changes = await DiffBlocks.load(post.files, state.base, tree, diffs, clashes)
        except FAILURES as error:
            post.tell(str(error), "error", title="Could not show your diff")
            return
        summary = f"{count(len(diffs), 'file')} changed, {line_counts(diffs)}."
        notes = [
            Prose(summary, "strong") if diffs else Prose("You have changed nothing that counts.", "warn")
        ]
        choices = [Choice("y", "Submit", run=self._submit)]
        if post.outlook.unread:
            choices.insert(0, Choice("c", f"Read the {post.outlook.chat_name}", run=self._go_to_chat))
        blocks = joined([*notes, *self._cautions(preview), Prose()], joined(changes, [Prose()]))
        await self._show(_Submission("Submit your work?", blocks, choices))

    async def verdict(self) -> None:
        state = self._post.outlook.state
        if state.verdict:
            # The last block totals every seat's steps and cost, which one seat is not told.
            blocks = verdict_blocks(state, state.verdict)[:-1]
            scripted = [seat.name for seat in state.seats.values() if seat.member.scripted]
            notes = [f"{name} is scripted." for name in scripted]
            if self._post.outlook.me.end == "time_limit":
                blocks.insert(0, Prose("Time is up, so your files were submitted as they were.", "warn"))
                blocks.insert(1, Prose())
            notes.append(f"{key_of('menu', self._post.screen)} quits.")
            notes += ["To see every side: pairlab replay last"] * self._hosted
            await self._show(_Verdict("Verdict", [*blocks, Prose(" ".join(notes), "muted"), Prose()]))

    def _cautions(self, preview: Answer) -> list[Block]:
        outlook = self._post.outlook
        cautions = []
        if preview.paths:
            paths = clean_line(", ".join(preview.paths))
            cautions.append(f"Set aside, since changes to tests are not judged: {paths}")
        if preview.partly:
            paths = clean_line(", ".join(preview.partly))
            cautions.append(f"Only the test runner's settings are set aside in: {paths}")
        cautions += [f"Left out: {line}" for line in left_out_lines(outlook.me.left_out)]
        is_on_call = rules_in(outlook.state.terms).on_call
        if outlook.me.unread:
            fate = "would call you straight back" if is_on_call else "would never be read"
            cautions.append(f"{count(len(outlook.me.unread), 'unread message')} {fate}.")
        if len(outlook.unread) > len(outlook.me.unread):
            cautions.append("There is team news that you have not read.")
        if outlook.state.forecast and outlook.state.forecast.status == "conflict":
            cautions.append("As things stand, the merge conflicts.")
        if outlook.me.running:
            cautions.append("A command is still running.")
        is_last = all(seat.status in ("on_call", "ended") for seat in outlook.partners)
        after = (
            "Nobody else is working, so this starts the judging."
            if is_last
            else f"Judging starts once all have submitted. Until then {outlook.callers} calls you back."
            if is_on_call
            else "Judging starts once all have submitted. Under these rules you cannot come back."
        )
        return [*(Prose(caution, "warn", "! ") for caution in cautions), Prose(after, "muted")]

    async def _submit(self) -> None:
        if await self._filing.save():
            await self._post.ask(cmd.Submit(), "Could not submit")

    async def _ask_to_stop(self) -> None:
        stop = Choice(
            "y", "Stop", "Everyone's work is judged as it stands. This cannot be undone.", self._stop
        )
        await self._show(Question("Stop and judge now?", [stop, _STAY]))

    async def _stop(self) -> None:
        await self._with_work_saved(partial(self._post.ask, cmd.Stop(), "Could not stop"))

    async def _go(self) -> None:
        async def leave() -> None:
            self._leave()

        await self._with_work_saved(leave)

    async def _with_work_saved(self, run: Callback) -> None:
        if self._post.outlook.mode == "over" or await self._documents.save():
            await run()
            return
        paths = clean_line(", ".join(document.path for document in self._documents.unsaved))
        anyway = Choice("y", "Go ahead", "What was typed since the last save is lost.", run)
        await self._show(Question("Some work is not saved", [anyway, _STAY], [Prose(paths, "bad")]))
