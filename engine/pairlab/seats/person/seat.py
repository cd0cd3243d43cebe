"""A person's turn at a seat: getting ready, working, submitting and being called back."""

from __future__ import annotations

import asyncio
from collections.abc import Coroutine
from typing import Any

from pairlab.record import events as ev
from pairlab.record.settings import Call
from pairlab.seats.person.editing import Editing
from pairlab.seats.person.shells import Shells
from pairlab.session import commands as cmd
from pairlab.session.chat import everyone_is_done
from pairlab.session.connection import Answer, Refused
from pairlab.session.desk import Desk
from pairlab.session.seat import Seat
from pairlab.session.tools.base import Done, use_tool
from pairlab.threads import in_thread, to_completion

OUTSIDE_EDITS_EVERY = 1.0

# Typing that was on its way when the pause came must not be lost, and nothing may be left running.
_ALLOWED_IN_A_PAUSE = (
    cmd.SaveFile
    | cmd.MarkRead
    | cmd.CancelCommand
    | cmd.ReadTerminal
    | cmd.ResizeTerminal
    | cmd.CloseTerminal
)


class PersonSeat(Seat):
    def __init__(self, desk: Desk) -> None:
        super().__init__(desk)
        self._editing = Editing(desk)
        self._shells = Shells(desk, self._start)
        self._jobs: set[asyncio.Task[Any]] = set()
        self._fault: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._is_at_work = False
        self._has_left = asyncio.Event()

    async def get_ready(self) -> None:
        desk = self.desk
        answered = {event.action for event in desk.history if isinstance(event, ev.Result)}
        for event in desk.history[:]:
            if isinstance(event, ev.Acted) and event.seq not in answered:
                await desk.conclude(event.seq, Done("Cut short: the session was interrupted.", ok=False))
        await desk.snapshot()
        desk.set_status("reading")
        await desk.journal.until(lambda: desk.state.status == "ready")

    async def work(self) -> None:
        self._is_at_work = True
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
        desk = self.desk
        if isinstance(command, cmd.Ready):
            if desk.state.status == "reading":
                desk.set_status("ready")
            return Answer()
        if not self._is_at_work:
            raise Refused(
                "your seat has ended" if desk.state.status == "ended" else "the session has not begun"
            )
        is_rereading = isinstance(command, cmd.OpenFile) and command.quietly
        if desk.journal.state.paused and not (is_rereading or isinstance(command, _ALLOWED_IN_A_PAUSE)):
            raise Refused("the session is paused")
        if isinstance(command, cmd.TerminalCommand | cmd.RunCommand | cmd.CancelCommand):
            return await self._shells.obey(command)
        # As a job, so that a screen that goes away cannot leave it half done.
        return await asyncio.shield(self._start(self._carry_out(command)))

    async def _carry_out(self, command: cmd.Command) -> Answer:
        desk = self.desk
        match command:
            case cmd.SendMessage():
                addressed = {"to": command.to} if command.to else {}
                await self._use(Call(tool="send_message", args={"text": command.text, **addressed}))
            case cmd.UseTool():
                if command.tool not in desk.team.tools:
                    raise Refused(f"no protocol here has a tool named {command.tool!r}")
                await self._use(Call(tool=command.tool, args=command.args))
            case cmd.MarkRead():
                desk.chat.read(command.up_to)
            case cmd.PreviewSubmission():
                await desk.snapshot()
                whole, partly = await in_thread(desk.omissions.set_aside, desk.state.tree)
                return Answer(paths=whole, partly=partly)
            case cmd.Submit():
                desk.chat.note_alerts()
                await self._use(Call(tool="submit"))
                if desk.rules.on_call:
                    desk.set_status("on_call")
                else:
                    self._has_left.set()
            case _ if isinstance(command, cmd.FileCommand):
                return await self._editing.obey(command)
        return Answer()

    async def _use(self, call: Call) -> None:
        desk = self.desk
        action = desk.begin_action(call)
        result = await desk.conclude(action, await use_tool(desk.tools, call, desk, action))
        if not result.ok and not result.output.startswith("Undelivered"):
            raise Refused(result.output)

    async def _until_done(self) -> None:
        desk, journal = self.desk, self.desk.journal
        if not desk.rules.on_call:
            await self._has_left.wait()
            return
        while True:
            await journal.until(lambda: desk.state.status == "on_call")
            if not await self._is_called_back(desk.state.tree):
                return
            desk.set_status("working")

    async def _is_called_back(self, submitted: str) -> bool:
        desk = self.desk

        def has_cause() -> bool:
            return desk.state.is_called or desk.state.tree != submitted

        await desk.journal.until(lambda: has_cause() or everyone_is_done(desk.journal.state))
        return has_cause()

    async def _notice_outside_edits(self) -> None:
        while True:
            await asyncio.sleep(OUTSIDE_EDITS_EVERY)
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
        self._shells.interrupt()
        await asyncio.gather(*duties, *self._jobs, return_exceptions=True)
        await self.desk.snapshot()
