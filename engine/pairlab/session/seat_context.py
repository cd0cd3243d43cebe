"""The interface that every kind of seat fills, and all that a seat can reach."""

from __future__ import annotations

import asyncio
import contextlib
import time
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any, Literal

from pairlab import clock
from pairlab.data import UserInput
from pairlab.record import events as ev
from pairlab.record.events import Delta, End
from pairlab.record.rules import rules_in
from pairlab.record.settings import Brief, Call, SeatSettings
from pairlab.record.state import SeatState
from pairlab.record.view import tenure, view
from pairlab.sandbox.disk import require_disk_space
from pairlab.sandbox.environment import OpenSandbox
from pairlab.sandbox.workspace_files import FileRefused, WorkspaceFiles
from pairlab.session.chat import Chat, could_reply, everyone_is_done
from pairlab.session.commands import Command
from pairlab.session.connection import Answer, Refused
from pairlab.session.journal import EventT, Journal
from pairlab.session.left_out import LeftOutTracker
from pairlab.session.tool import Done, Tool, use_tool
from pairlab.session.tracker import Tracker
from pairlab.threads import in_thread, to_completion

SeatTool = Tool["SeatContext", Any]
Channel = Literal["reasoning", "text", "output"]

_INTERVAL = 0.05
_MOST_AT_ONCE = 16_000


class LimitReached(Exception):
    """Ends a seat, which is then judged on its last snapshot."""

    def __init__(self, end: End) -> None:
        super().__init__(end)
        self.end: End = end


class Seat(ABC):
    """A coroutine that calls tools. It keeps no state of its own: the context's history says where it is."""

    def __init__(self, context: SeatContext) -> None:
        self.context = context

    async def get_ready(self) -> None:  # noqa: B027
        """Do whatever must not count against the clock."""

    @abstractmethod
    async def work(self) -> None:
        """Carry on from the history, and return once the work is submitted for good."""

    async def obey(self, command: Command) -> Answer:
        """Carry out a command from this seat's own screen."""
        raise Refused("that seat is not a person's")


class Team(ABC):
    """What the seats share. `ProtocolRunner` fills in whatever depends on the session's protocols."""

    def __init__(self, journal: Journal, tracker: Tracker) -> None:
        self.journal = journal
        self.tracker = tracker
        self.contexts: dict[str, SeatContext] = {}
        """Without the seats that had ended before this runner began."""
        self.tools: dict[str, SeatTool] = {}
        """Those that the protocols add."""

    @abstractmethod
    def tools_for(self, brief: Brief) -> dict[str, SeatTool]: ...

    @abstractmethod
    def lock(self, seat: str) -> str | None:
        """Why the seat's files are read-only now, if they are."""

    @abstractmethod
    async def catch_up(self) -> None:
        """Let the protocols react to the events that they have not seen."""

    @abstractmethod
    async def use(
        self,
        protocol: str,
        method: Callable[..., Awaitable[str]],
        seat: str,
        arguments: UserInput,
        action: int,
    ) -> Done:
        """Run one of a protocol's tools."""


class TextStream:
    def __init__(self, journal: Journal, seat: str) -> None:
        self._journal = journal
        self._seat = seat
        self._pending: dict[Channel, str] = {}
        self._timer: asyncio.TimerHandle | None = None
        self._held: dict[Channel, str] = {}

    def add(self, channel: Channel, text: str) -> None:
        # A secret can come in pieces, so what may be its start waits for the next one.
        text, self._held[channel] = self._journal.mask.split(self._held.get(channel, "") + text)
        if not text:
            return
        self._pending[channel] = (self._pending.get(channel, "") + text)[-_MOST_AT_ONCE:]
        self._timer = self._timer or asyncio.get_running_loop().call_later(_INTERVAL, self.flush)

    def end(self) -> None:
        """Forget what was held back, now that the whole text is about to be logged."""
        self._held = {}

    def flush(self) -> None:
        if self._timer:
            self._timer.cancel()
        pending, self._pending, self._timer = self._pending, {}, None
        for channel, text in pending.items():
            self._journal.signal(Delta(seat=self._seat, channel=channel, text=text, audience=(self._seat,)))


class SeatContext:
    def __init__(self, settings: SeatSettings, team: Team, workplace: OpenSandbox) -> None:
        journal = team.journal
        self.name = settings.name
        self.settings = settings
        self.brief = journal.settings.brief(settings)
        self.rules = rules_in(self.brief.terms)
        self.tools = team.tools_for(self.brief)
        self.store = journal.store
        self.sandbox = workplace.sandbox
        self.snapshots = workplace.snapshots
        self.files = WorkspaceFiles(self.sandbox.workspace, self.sandbox.inner_workspace, self._check_lock)
        self.chat = Chat(journal, self.name)
        self.stream = TextStream(journal, self.name)
        self.journal = journal
        self.team = team
        self.held = contextlib.AsyncExitStack()
        """What the seat keeps running. It is closed however the seat ends, before the last snapshot."""
        self.context_size: int | None = None
        """In tokens, if a model holds the seat and its size is known."""
        self._history: list[ev.Event] = []
        self._events_seen = 0
        self.snapshot_turn = asyncio.Lock()
        self.left_out = LeftOutTracker(self.name, journal, team.tracker, self.snapshots, self.files)
        self._untold: list[str] = []
        """What the next result has to say. A snapshot can be taken while a command still runs."""
        # An agent that acts in the first instant would give itself away.
        self._next_step_at = self.brief.terms.pace if "partner" in self.brief.terms.hide else 0.0

    @property
    def state(self) -> SeatState:
        return self.journal.state.seats[self.name]

    @property
    def history(self) -> list[ev.Event]:
        """The events that this seat may see. Nothing else should reach a model or a person."""
        self._history += view(self.journal.events[self._events_seen :], self.name)
        self._events_seen = len(self.journal.events)
        return self._history

    def log(self, event: EventT) -> EventT:
        """Log an event for this seat and the observer."""
        self.stream.flush()
        if isinstance(event, ev.Stepped):
            self.stream.end()
        return self.journal.log(event.model_copy(update={"audience": (self.name,)}))  # type: ignore[return-value]

    def set_status(self, status: ev.SeatStatus, end: ev.End | None = None) -> None:
        if status != self.state.status:
            disguised, everyone = "partner" in self.brief.terms.hide, self.journal.everyone
            self.journal.log(
                ev.StatusChanged(
                    seat=self.name, status=status, end=end, disguised=disguised, audience=everyone
                )
            )

    def limit_reached(self) -> ev.End | None:
        allowance, state = self.brief.allowance, self.state
        if allowance.max_steps is not None and state.steps >= allowance.max_steps:
            return "step_limit"
        if allowance.max_cost is None or (state.cost is not None and state.cost < allowance.max_cost):
            return None
        # Not the seat's total, which is unknown for good once a fork inherits one step with no price.
        spent = sum(event.cost or 0 for event in tenure(self.history) if isinstance(event, ev.Stepped))
        return "cost_limit" if spent >= allowance.max_cost else None

    async def begin_step(self) -> None:
        """Wait until the next step may be taken. Raises LimitReached if it never may."""
        if end := self.limit_reached():
            raise LimitReached(end)
        await self.pass_time(self._next_step_at - self.journal.now())
        await self.team.catch_up()
        self._next_step_at = self.journal.now() + self.brief.terms.pace

    async def pass_time(self, seconds: float) -> None:
        """Let seconds pass on the session's clock, and any pause end."""
        await self.journal.until(lambda: False, self.journal.now() + seconds)
        await self.journal.until(lambda: not self.journal.state.paused)

    def last_step(self) -> tuple[ev.Stepped | None, list[ev.Event]]:
        """This seat's latest step, and what it has seen since."""
        history = self.history
        for position in range(len(history) - 1, -1, -1):
            event = history[position]
            if isinstance(event, ev.Stepped):
                return event, history[position + 1 :]
            if isinstance(event, ev.Briefed) and event.takeover == "workspace":
                break
        return None, []

    async def finish_step(self) -> None:
        """Make each call of the latest step that has no result yet."""
        step, since = self.last_step()
        answered = sum(isinstance(event, ev.Result) for event in since)
        for call in step.calls[answered:] if step else ():
            await self.call(call)

    async def call(self, call: Call) -> ev.Result:
        """Log an action, run it, take a snapshot and log the result. A crash in between repeats it."""
        await self.pass_time(0)
        action = self.state.running or self.begin_action(call)
        began = clock.now()
        done = await use_tool(self.tools, call, self, action)
        return await self.conclude(action, done, clock.now() - began)

    def begin_action(self, call: Call) -> int:
        return self.log(ev.Acted(seat=self.name, tool=call.tool, args=call.args)).seq

    async def conclude(self, action: int, done: Done, duration: float = 0) -> ev.Result:
        # A person is told that a save failed and tries again. An agent would go on without its edit.
        if not self.settings.traits.is_person:
            require_disk_space(self.sandbox.layout.folder)
        await to_completion(self._snapshot_after(action, done.ok, time.time() - duration))
        done, self._untold = replace(done, output="\n\n".join([done.output, *self._untold])), []
        result = self.log(ev.Result(seat=self.name, action=action, duration=round(duration, 3), **vars(done)))
        await self.team.catch_up()
        return result

    async def _snapshot_after(self, action: int, ok: bool, began: float) -> None:
        if activity := self.journal.state.activity(action):
            await in_thread(self.left_out.note_action, activity.event, ok, began)
        await self._snapshot(action)

    async def snapshot(self) -> None:
        """Record the workspace if it changed, and tell the seat of any change that will not count."""
        await to_completion(self._snapshot(None))

    async def _snapshot(self, action: int | None) -> None:
        async with self.snapshot_turn:
            before, capture = self.state.tree, await in_thread(self.snapshots.take)
            if capture.tree != before and (lock := self.team.lock(self.name)):
                await in_thread(self.snapshots.restore, before)
                undone = f"Your changes to files were undone. {lock}"
                self._tell(ev.Notice(seat=self.name, level="warning", text=undone), action)
                return
            await self.team.tracker.record(self.name, capture.tree, action)
            for notice in await in_thread(self.left_out.news, before, capture):
                self._tell(notice, action)

    def _tell(self, notice: ev.Notice, action: int | None) -> None:
        is_relief = notice.level == "info" and notice.left_out is not None
        if (action or self.state.running) and not is_relief:
            self._untold.append(notice.text)
        # A person and an outside agent read no result of their own edits.
        reads_results = not self.settings.traits.acts_outside
        if notice.level == "warning" or notice.left_out is not None or not reads_results:
            self.log(notice)

    def _check_lock(self) -> None:
        if lock := self.team.lock(self.name):
            raise FileRefused(lock)

    async def wait_for_message(self, seconds: float) -> None:
        """Return when there is an unread message, when no partner could answer, or when time is up."""

        def is_over() -> bool:
            return self.state.is_called or not any(map(could_reply, self.chat.partners))

        if not is_over():
            self.set_status("waiting")
            await self.journal.until(is_over, self.journal.now() + seconds)
        self.set_status("working")

    async def stay_on_call(self) -> bool:
        """After submitting: True when a message calls this seat back, False once every seat is done."""
        if self.limit_reached() or not self.rules.on_call:
            return False
        self.set_status("on_call")
        await self.journal.until(lambda: self.state.is_called or everyone_is_done(self.journal.state))
        if self.state.is_called:
            self.set_status("working")
        return self.state.is_called
