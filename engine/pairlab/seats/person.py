"""A seat held by a person, who acts through commands from a screen."""

from __future__ import annotations

import asyncio
import base64
from collections.abc import Coroutine, Iterable
from typing import Any

from pairlab.record.events import Place
from pairlab.record.settings import Call, SeatLimits, SeatSettings
from pairlab.record.side_file import SideFile
from pairlab.sandbox.workspace_files import FileRefused, NoSuchFile
from pairlab.seats.person_shell import PersonShell
from pairlab.seats.spec import (
    SeatChoice,
    SeatEntry,
    SeatLoader,
    SeatSpec,
    Warn,
)
from pairlab.session import commands as cmd
from pairlab.session.chat import everyone_is_done
from pairlab.session.connection import Answer, Refused
from pairlab.session.seat_context import Seat, SeatContext
from pairlab.session.tool import Done, use_tool
from pairlab.threads import in_thread, to_completion
from pairlab.vcs.diffs import diff
from pairlab.vcs.merge import merge_with_markers
from pairlab.vcs.patches import PatchRejected

OUTSIDE_EDITS_EVERY = 1.0
MOST_DRAFT_BYTES = 1024 * 1024

# Typing that was on its way when the pause came must not be lost, and nothing may be left running.
_ALLOWED_IN_A_PAUSE = (
    cmd.SaveFile
    | cmd.MarkRead
    | cmd.CancelCommand
    | cmd.ReadTerminal
    | cmd.ResizeTerminal
    | cmd.CloseTerminal
)


class Editing:
    def __init__(self, context: SeatContext) -> None:
        self._context = context
        # So that a save is recorded as that, and not noticed first as a change from outside.
        self._turn = asyncio.Lock()

    async def notice_changes(self) -> None:
        async with self._turn:
            await self._context.snapshot()

    async def obey(self, command: cmd.FileCommand) -> Answer:
        try:
            async with self._turn:
                return await self._carry_out(command)
        except FileRefused as error:
            raise Refused(str(error)) from None

    async def _carry_out(self, command: cmd.FileCommand) -> Answer:
        context, files = self._context, self._context.files
        match command:
            case cmd.LocateFile():
                return Answer(paths=(str(context.sandbox.workspace / files.resolve(command.path)),))
            case cmd.OpenFile():
                content = self._read(command.path)
                if content is not None and not command.quietly:
                    place = Place(path=files.resolve(command.path), line=command.line)
                    await self._record("view", Done(f"Opened {place.path}.", place=place), path=place.path)
                return Answer(content=None if content is None else base64.b64encode(content).decode())
            case cmd.SaveFile():
                return await self._save(command)
            case cmd.ApplyDiff():
                return await self._apply(command)
            case cmd.MoveFile():
                await context.snapshot()
                files.move(command.path, command.to)
                await self._record("move", Done(f"Moved to {command.to}."), path=command.path, to=command.to)
            case cmd.DeleteFile():
                # So that a deleted file can be recovered from the record.
                await context.snapshot()
                files.delete(command.path)
                await self._record("delete", Done(f"Deleted {command.path}."), path=command.path)
        return Answer()

    async def _save(self, command: cmd.SaveFile) -> Answer:
        context = self._context
        # An outside edit that the person chose to overwrite is in the record all the same.
        await context.snapshot()
        found, content = self._read(command.path), base64.b64decode(command.content)
        if found == content:
            return Answer()
        if (None if found is None else cmd.digest(found)) != command.replaces:
            context.files.write(command.path + cmd.UNSAVED_SUFFIX, content)
            return Answer(stale=True)
        context.files.write(command.path, content)
        await self._record("save", Done(f"Saved {command.path}."), path=command.path)
        return Answer()

    async def _apply(self, command: cmd.ApplyDiff) -> Answer:
        context, store = self._context, self._context.store
        await context.snapshot()
        own, base = context.state.tree, context.journal.state.base
        patch = command.diff.encode(errors="replace")
        try:
            offered = await in_thread(store.apply, base, patch)
        except PatchRejected as error:
            try:
                # A teammate may answer a diff with one that goes on top of it.
                base, offered = own, await in_thread(store.apply, own, patch)
            except PatchRejected:
                raise Refused(f"it does not apply to the common base: {error}") from None
        merged = await in_thread(merge_with_markers, store, base, own, offered)
        changes = await in_thread(diff, store, own, merged.tree)
        for change in () if command.preview else changes:
            if (content := store.read(merged.tree, change.path)) is None:
                context.files.delete(change.path)
                await self._record("delete", Done(f"Deleted {change.path}."), path=change.path)
            else:
                context.files.write(change.path, content)
                await self._record("save", Done(f"Applied a diff to {change.path}."), path=change.path)
        return Answer(diff=changes, paths=merged.conflicts)

    def _read(self, path: str) -> bytes | None:
        try:
            return self._context.files.read(path)
        except NoSuchFile:
            return None

    async def _record(self, tool: str, done: Done, **args: str) -> None:
        await self._context.conclude(self._context.begin_action(Call(tool=tool, args=dict(args))), done)


class PersonSeat(Seat):
    context: SeatContext

    def __init__(self, context: SeatContext) -> None:
        super().__init__(context)
        self._editing = Editing(context)
        self._shell = PersonShell(context, self._start)
        # Beside the workspace, which outlasts an interruption and is removed with the verdict.
        self._draft = SideFile(context.sandbox.workspace.with_name("draft.json"), 1, MOST_DRAFT_BYTES)
        self._jobs: set[asyncio.Task[Any]] = set()
        self._fault: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._is_at_work = False
        self._has_begun, self._has_left = asyncio.Event(), asyncio.Event()

    async def get_ready(self) -> None:
        context = self.context
        await context.close_unfinished("Cut short: the session was interrupted.")
        await context.snapshot()
        # Whoever takes a seat over has read its spec as observer.
        if not context.state.displaced:
            context.set_status("reading")
            await context.journal.until(lambda: context.state.status == "ready")

    async def work(self) -> None:
        self._is_at_work = True
        self._has_begun.set()
        duties = [asyncio.create_task(duty) for duty in (self._until_done(), self._notice_outside_edits())]
        try:
            ended, _ = await asyncio.wait([*duties, self._fault], return_when=asyncio.FIRST_COMPLETED)
            ended.pop().result()
        finally:
            self._is_at_work = False
            for duty in duties:
                duty.cancel()
            await to_completion(self._wind_up(duties))

    async def obey(self, command: cmd.Command) -> Answer:
        context = self.context
        if isinstance(command, cmd.Ready):
            if context.state.status == "reading":
                context.set_status("ready")
            return Answer()
        if isinstance(command, cmd.ReadDraft):
            return Answer(text=str(self._draft.read().get("text", "")))
        if isinstance(command, cmd.SaveDraft):
            await in_thread(self._keep_draft, command.text)
            return Answer()
        if context.state.displaced and context.journal.state.phase == "working":
            await self._has_begun.wait()
        if not self._is_at_work:
            raise Refused(
                "your seat has ended" if context.state.status == "ended" else "the session has not begun"
            )
        is_rereading = isinstance(command, cmd.OpenFile) and command.quietly
        # The observer who takes a seat over in a pause does so to work while the others stand still.
        is_paused = context.journal.state.paused and not context.state.displaced
        if is_paused and not (is_rereading or isinstance(command, _ALLOWED_IN_A_PAUSE)):
            raise Refused("the session is paused")
        if isinstance(command, cmd.ShellCommand):
            return await self._shell.obey(command)
        # As a job, so that a screen that goes away cannot leave it half done.
        return await asyncio.shield(self._start(self._carry_out(command)))

    async def _carry_out(self, command: cmd.Command) -> Answer:
        context = self.context
        match command:
            case cmd.SendMessage():
                addressed = {"to": command.to} if command.to else {}
                await self._use(Call(tool="send_message", args={"text": command.text, **addressed}))
                await in_thread(self._keep_draft, "")
            case cmd.UseTool():
                if command.tool not in context.team.tools:
                    raise Refused(f"no protocol here has a tool named {command.tool!r}")
                await self._use(Call(tool=command.tool, args=command.args))
            case cmd.MarkRead():
                context.chat.read(command.up_to)
            case cmd.PreviewSubmission():
                await context.snapshot()
                whole, partly = await in_thread(context.left_out.set_aside, context.state.tree)
                return Answer(paths=whole, partly=partly)
            case cmd.Submit():
                context.chat.note_alerts()
                await self._use(Call(tool="submit"))
                if context.rules.on_call:
                    context.set_status("on_call")
                else:
                    self._has_left.set()
            case _ if isinstance(command, cmd.FileCommand):
                return await self._editing.obey(command)
        return Answer()

    def _keep_draft(self, text: str) -> None:
        if not text:
            self._draft.path.unlink(missing_ok=True)
            return
        with self._draft.changing() as fields:
            fields["text"] = text

    async def _use(self, call: Call) -> None:
        context = self.context
        action = context.begin_action(call)
        result = await context.conclude(action, await use_tool(context.tools, call, context, action))
        if not result.ok and not result.output.startswith("Undelivered"):
            raise Refused(result.output)

    async def _until_done(self) -> None:
        context, journal = self.context, self.context.journal
        if not context.rules.on_call:
            await self._has_left.wait()
            return
        while True:
            await journal.until(lambda: context.state.status == "on_call")
            if not await self._is_called_back(context.state.tree):
                return
            context.set_status("working")

    async def _is_called_back(self, submitted: str) -> bool:
        context = self.context

        def has_cause() -> bool:
            return context.state.is_called or context.state.tree != submitted

        await context.journal.until(lambda: has_cause() or everyone_is_done(context.journal.state))
        return has_cause()

    async def _notice_outside_edits(self) -> None:
        while True:
            await asyncio.sleep(OUTSIDE_EDITS_EVERY)
            if not self._shell.has_just_begun_a_command:
                await self._editing.notice_changes()

    def _start(self, work: Coroutine[Any, Any, Answer]) -> asyncio.Task[Answer]:
        job = asyncio.create_task(work)
        self._jobs.add(job)
        job.add_done_callback(self._finish)
        return job

    def _finish(self, job: asyncio.Task[Answer]) -> None:
        self._jobs.discard(job)
        error = None if job.cancelled() else job.exception()
        if error and not isinstance(error, Refused) and self._is_at_work and not self._fault.done():
            self._fault.set_exception(error)

    async def _wind_up(self, duties: list[asyncio.Task[None]]) -> None:
        self._shell.interrupt()
        await asyncio.gather(*duties, *self._jobs, return_exceptions=True)
        await self.context.snapshot()


class PersonLoader(SeatLoader):
    def parse(self, entry: SeatEntry) -> SeatSpec:
        return SeatSpec(kind="human", text="human", label="human")

    def is_trusted(self, entry: SeatEntry) -> bool:
        return True

    def prepare(self, spec: SeatSpec, seat: SeatSettings, warn: Warn) -> SeatSettings:
        return seat.model_copy(update={"allowance": SeatLimits()})

    def make_seat(self, context: SeatContext) -> Seat:
        return PersonSeat(context)

    def choices(self) -> Iterable[SeatChoice]:
        return [SeatChoice("A person", "human", "in an editor, with a shell and the chat")]
