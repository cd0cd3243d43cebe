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
from pairlab_tui.screens.play.documents import Document, Documents
from pairlab_tui.screens.play.file_actions import FileActions, Show
from pairlab_tui.screens.play.panes import key_of
from pairlab_tui.screens.play.seat_client import FAILURES, SeatClient
from pairlab_tui.screens.results import ForkHere, ReplayIt, ScreenResult
from pairlab_tui.widgets.dialog import Callback, Choice, Dialog, Question

_STAY = Choice("c", "Cancel", "Go back.")


class _Submission(Dialog):
    DEFAULT_CSS = "_Submission { max-width: 124; }"

    closing = "keep working"


class _Verdict(Dialog):
    closing = "look around"


def _flaw(document: Document) -> str:
    """A marker is left by a repair, or by applying a teammate's diff."""
    buffer, path = document.editor.buffer, clean_line(document.path)
    if any(line.text.startswith(("<<<<<<< ", ">>>>>>> ")) for line in buffer.lines):
        return f"There is still a conflict marker in {path}."
    return f"There is a syntax error at {path}:{min(buffer.errors) + 1}." if buffer.errors else ""


class EndActions:
    def __init__(
        self,
        client: SeatClient,
        documents: Documents,
        file_actions: FileActions,
        *,
        show: Show,
        go_to_chat: Callback,
        leave: Callable[[], object],
        hosted: bool,
    ) -> None:
        self._client, self._documents, self._file_actions = client, documents, file_actions
        self._show, self._go_to_chat, self._leave, self._hosted = show, go_to_chat, leave, hosted
        self.has_asked_to_leave = False

    async def pause(self) -> None:
        if self._client.status.state.paused:
            await self._client.request(cmd.Unpause(), "Could not resume")
        else:
            await self._documents.save()
            await self._client.request(cmd.Pause(), "Could not pause")
        await self._client.sync()

    async def menu(self) -> None:
        status = self._client.status
        if status.frame.is_over:
            self._leave()
            return
        if status.me.displaced:
            await self._show(Question("Your take-over", [*self._takeover_choices(), _STAY]))
            return
        choices = []
        if status.mode == "working":
            choices.append(
                Choice("p", "Pause", "Stops the clock and every seat, and hides the work.", self.pause)
            )
            choices.append(Choice("u", "Submit", "Shows your diff first, and asks.", self.submit))
        if status.mode == "paused" and status.may_resume:
            choices.append(Choice("p", "Resume", "The clock runs again.", self.pause))
        rest = (
            "Carry on with: pairlab resume last"
            if self._hosted
            else "The session waits until you join again."
        )
        choices.append(Choice("l", "Leave for now", f"Your work is saved. {rest}", self.leave))
        if status.mode in ("working", "paused") and self._hosted:
            choices.append(
                Choice("s", "Stop and judge now", "Ends the session for everyone.", self._ask_to_stop)
            )
        await self._show(Question("Session", [*choices, _STAY]))

    async def hand_back(self) -> None:
        """The screen closes when the session says that the seat has gone back."""
        self.has_asked_to_leave = True
        command = cmd.HandBack(seat=self._client.seat)
        await self._with_work_saved(partial(self._client.request, command, "Could not hand back"))

    def _takeover_choices(self) -> list[Choice]:
        is_paused = self._client.status.state.paused
        return [
            Choice(
                "b",
                "Hand back",
                "Its occupant returns, and is told what you changed and said.",
                self.hand_back,
            ),
            Choice("w", "Watch", "The seat stays yours, and waits for you.", self.leave),
            Choice(
                "p",
                "Resume" if is_paused else "Pause",
                "This is for the other seats and the clock.",
                self.pause,
            ),
        ]

    async def submit(self) -> None:
        client = self._client
        if not await self._file_actions.save():
            return
        preview = await client.request(cmd.PreviewSubmission(), "Could not submit")
        if preview is None:
            return
        await client.sync()
        state, tree = client.status.state, client.status.me.tree
        try:
            diffs = [
                file for file in await client.files.diff(state.base, tree) if file.path not in preview.paths
            ]
            clashes = clashes_of(state.forecast, client.seat)
            changes = await DiffBlocks.load(client.files, state.base, tree, diffs, clashes)
        except FAILURES as error:
            client.notify(str(error), "error", title="Could not show your diff")
            return
        summary = f"{count(len(diffs), 'file')} changed, {line_counts(diffs)}."
        notes = [
            Prose(summary, "strong") if diffs else Prose("You have changed nothing that counts.", "warn")
        ]
        choices = [Choice("y", "Submit", run=self._submit)]
        if client.status.unread:
            choices.insert(0, Choice("c", f"Read the {client.status.chat_name}", run=self._go_to_chat))
        blocks = joined([*notes, *self._cautions(preview), Prose()], joined(changes, [Prose()]))
        await self._show(_Submission("Submit your work?", blocks, choices))

    async def verdict(self) -> None:
        state = self._client.status.state
        if state.verdict:
            # The last block totals every seat's steps and cost, which one seat is not told.
            blocks = verdict_blocks(state, state.verdict)[:-1]
            scripted = [seat.name for seat in state.seats.values() if seat.member.scripted]
            notes = [f"{name} is scripted." for name in scripted]
            if self._client.status.me.end == "time_limit":
                blocks.insert(0, Prose("Time is up, so your files were submitted as they were.", "warn"))
                blocks.insert(1, Prose())
            notes.append(f"{key_of('menu', self._client.screen)} quits.")
            choices = [
                Choice("r", "Replay every side", run=partial(self._go_on, ReplayIt())),
                Choice("a", "Play again", run=partial(self._go_on, ForkHere(at=1))),
            ]
            blocks = [*blocks, Prose(" ".join(notes), "muted"), Prose()]
            await self._show(_Verdict("Verdict", blocks, choices if self._hosted else ()))

    async def _go_on(self, result: ScreenResult) -> None:
        self._client.screen.app.exit(result)

    def _cautions(self, preview: Answer) -> list[Block]:
        status = self._client.status
        cautions = []
        if preview.paths:
            paths = clean_line(", ".join(preview.paths))
            cautions.append(f"Set aside, since changes to tests are not judged: {paths}")
        if preview.partly:
            paths = clean_line(", ".join(preview.partly))
            cautions.append(f"Only the test runner's settings are set aside in: {paths}")
        cautions += [f"Left out: {line}" for line in left_out_lines(status.me.left_out)]
        cautions += filter(None, map(_flaw, self._documents.open))
        is_on_call = rules_in(status.state.terms).on_call
        if status.me.unread:
            fate = "would call you straight back" if is_on_call else "would never be read"
            cautions.append(f"{count(len(status.me.unread), 'unread message')} {fate}.")
        if len(status.unread) > len(status.me.unread):
            cautions.append("There is team news that you have not read.")
        if status.state.forecast and status.state.forecast.status == "conflict":
            cautions.append("As things stand, the merge conflicts.")
        if status.me.running:
            cautions.append("A command is still running.")
        is_last = all(seat.status in ("on_call", "ended") for seat in status.partners)
        after = (
            "Nobody else is working, so this starts the judging."
            if is_last and not (is_on_call and status.me.unread)
            else f"Judging starts once all have submitted. Until then {status.callers} calls you back."
            if is_on_call
            else "Judging starts once all have submitted. Under these rules you cannot come back."
        )
        return [*(Prose(caution, "warn", "! ") for caution in cautions), Prose(after, "muted")]

    async def _submit(self) -> None:
        if await self._file_actions.save():
            await self._client.request(cmd.Submit(), "Could not submit")

    async def _ask_to_stop(self) -> None:
        stop = Choice(
            "y", "Stop", "Everyone's work is judged as it stands. This cannot be undone.", self._stop
        )
        await self._show(Question("Stop and judge now?", [stop, _STAY]))

    async def _stop(self) -> None:
        await self._with_work_saved(partial(self._client.request, cmd.Stop(), "Could not stop"))

    async def leave(self) -> None:
        async def leave() -> None:
            self.has_asked_to_leave = True
            self._leave()

        await self._with_work_saved(leave)

    async def _with_work_saved(self, run: Callback) -> None:
        if self._client.status.mode == "over" or await self._documents.save():
            await run()
            return
        paths = clean_line(", ".join(document.path for document in self._documents.unsaved))
        anyway = Choice("y", "Go ahead", "What was typed since the last save is lost.", run)
        await self._show(Question("Some work is not saved", [anyway, _STAY], [Prose(paths, "bad")]))
