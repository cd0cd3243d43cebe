"""The interface that every kind of seat fills, and all that a seat can reach."""

from __future__ import annotations

import asyncio
import contextlib
import time
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from pairlab import clock
from pairlab.data import UserInput
from pairlab.errors import HarnessError
from pairlab.record import events as ev
from pairlab.record.events import End
from pairlab.record.rules import rules_in
from pairlab.record.settings import Call, SeatSettings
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
from pairlab.session.streaming import TextStream
from pairlab.session.tool import Done, Tool, cut_short, problem_with, use_tool
from pairlab.session.tools import tools_for
from pairlab.session.tracker import Tracker
from pairlab.threads import in_thread, to_completion

SeatTool = Tool["SeatContext", Any]


class LimitReached(Exception):
    """Ends a seat, which is then judged on its last snapshot."""

    def __init__(self, end: End) -> None:
        super().__init__(end)
        self.end: End = end


class Seat(ABC):
    """A coroutine that calls tools. It keeps no state of its own: the context's history says where it is."""

    def __init__(self, context: StepContext) -> None:
        self.context = context

    async def get_ready(self) -> None:  # noqa: B027
        """Do whatever must not count against the clock."""

    @abstractmethod
    async def work(self) -> None:
        """Carry on from the history, and return once the work is submitted for good."""

    async def obey(self, command: Command) -> Answer:
        """Carry out a command from this seat's own screen."""
        raise Refused("that seat is not a person's")


class Team:
    """What the seats share. `ProtocolRunner` adds protocols, holds and breaks, which a repairer lacks."""

    def __init__(self, journal: Journal, tracker: Tracker) -> None:
        self.journal = journal
        self.tracker = tracker
        self.contexts: dict[str, SeatContext] = {}
        """Without the seats that had ended before this runner began."""
        self.tools: dict[str, SeatTool] = {}
        """Those that the protocols add."""

    def lock(self, seat: str) -> str | None:
        """Why the seat's files are read-only now, if they are."""
        return None

    def objection(self, seat: str, text: str) -> str | None:
        """Why the seat may not send this message, if it may not."""
        return None

    async def catch_up(self) -> None:
        """Let the protocols and the breaks react to the events that they have not seen."""

    async def clear(self, context: SeatContext, action: int, patch: str | None) -> Done | None:
        """Wait for any decision that an action needs. Returns its result if it must not run."""
        return None

    async def use(
        self,
        protocol: str,
        method: Callable[..., Awaitable[str]],
        seat: str,
        arguments: UserInput,
        action: int,
    ) -> Done:
        """Run one of a protocol's tools."""
        raise HarnessError("this seat has no protocol's tools")


class StepContext(ABC):
    """What a seat needs to take steps and call tools, with or without a workspace."""

    def __init__(self, settings: SeatSettings, journal: Journal) -> None:
        self.name = settings.name
        self.settings = settings
        self.brief = journal.settings.brief(settings)
        self.rules = rules_in(self.brief.terms)
        self.tools: dict[str, Tool[Any, Any]] = {}
        self.store = journal.store
        self.chat = Chat(journal, self.name)
        self.stream = TextStream(journal, self.name)
        self.journal = journal
        self.held = contextlib.AsyncExitStack()
        """What the seat keeps running. It is closed however the seat ends, before the last snapshot."""
        self.context_size: int | None = None
        """In tokens, if a model holds the seat and its size is known."""
        self._history: list[ev.Event] = []
        self._events_seen = 0

    @abstractmethod
    async def begin_step(self) -> None:
        """Wait until the next step may be taken. Raises LimitReached if it never may."""

    @abstractmethod
    async def pass_time(self, seconds: float) -> None:
        """Let seconds pass on the session's clock, and any pause end."""

    @abstractmethod
    async def stay_on_call(self) -> bool:
        """With nothing left to do: True when the seat is called back, False once every seat is done."""

    async def snapshot(self) -> None:  # noqa: B027
        """Record the workspace if it changed, and tell the seat of any change that will not count."""

    async def clear(self, action: int, patch: str | None = None) -> Done | None:
        """Wait for any decision that an action needs. Returns its result if it must not run.

        `patch` is what it would change, for an outside agent's edit that pairlab's own tools could not make.
        """
        return None

    @property
    def state(self) -> SeatState:
        return self.journal.state.all_seats[self.name]

    @property
    def history(self) -> list[ev.Event]:
        """The events that are addressed to this seat. Nothing else should reach a model or a person."""
        new = (event for event in self.journal.events[self._events_seen :] if self.name in event.audience)
        self._history += view(new, self.name)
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
            disguised, team = "partner" in self.brief.terms.hide, self.journal.everyone
            audience = team if self.name in team else (self.name,)
            self.journal.log(
                ev.StatusChanged(
                    seat=self.name, status=status, end=end, disguised=disguised, audience=audience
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

    def last_calls(self) -> list[tuple[Call, ev.Result | None]]:
        """Each call of the latest step, with its result if it has one yet."""
        step, since = self.last_step()
        results = (event for event in since if isinstance(event, ev.Result))
        return [(call, next(results, None)) for call in (step.calls if step else ())]

    def is_called_by(self, event: ev.Event) -> bool:
        """Whether an event gives this seat something to do, although it has submitted."""
        return isinstance(event, ev.Read | ev.Noted | ev.HandedBack) and event.seat == self.name

    async def finish_step(self) -> None:
        """Make each call of the latest step that has no result yet."""
        for call, result in self.last_calls():
            if result is None:
                await self.call(call)

    async def call(self, call: Call) -> ev.Result:
        """Log an action, run it, take a snapshot and log the result. A crash in between repeats it."""
        await self.pass_time(0)
        action = self.state.running or self.begin_action(call)
        refusal = None if problem_with(self.tools, call) else await self.clear(action)
        began = clock.now()
        done = refusal or await use_tool(self.tools, call, self, action)
        return await self.conclude(action, done, clock.now() - began)

    async def close_unfinished(self, why: str) -> None:
        """Give each action that has no result this one."""
        for action, done in cut_short(self.journal.state, self.name, why):
            await self.conclude(action, done)

    def begin_action(self, call: Call) -> int:
        return self.log(ev.Acted(seat=self.name, tool=call.tool, args=call.args)).seq

    async def conclude(self, action: int, done: Done, duration: float = 0) -> ev.Result:
        return self.log(ev.Result(seat=self.name, action=action, duration=round(duration, 3), **vars(done)))


class SeatContext(StepContext):
    """For a seat that builds features, in a workspace of its own."""

    def __init__(
        self,
        settings: SeatSettings,
        team: Team,
        workplace: OpenSandbox,
        feature_works: Callable[[str], Awaitable[bool]],
    ) -> None:
        super().__init__(settings, team.journal)
        self.feature_works = feature_works
        """For a bot alone: whether a tree passes this seat's hidden tests. Nothing of the run is logged."""
        self.tools = tools_for(self.brief) | team.tools
        self.sandbox = workplace.sandbox
        self.snapshots = workplace.snapshots
        self.files = WorkspaceFiles(self.sandbox.workspace, self.sandbox.inner_workspace, self._check_lock)
        self.team = team
        self.snapshot_turn = asyncio.Lock()
        self.left_out = LeftOutTracker(self.name, self.journal, team.tracker, self.snapshots, self.files)
        self._untold: list[str] = []
        """What the next result has to say. A snapshot can be taken while a command still runs."""
        # An agent that acts in the first instant would give itself away.
        self._next_step_at = self.brief.terms.pace if "partner" in self.brief.terms.hide else 0.0

    async def begin_step(self) -> None:
        if end := self.limit_reached():
            raise LimitReached(end)
        await self.pass_time(self._next_step_at - self.journal.now())
        await self.team.catch_up()
        self._next_step_at = self.journal.now() + self.brief.terms.pace

    async def pass_time(self, seconds: float) -> None:
        await self.journal.until(lambda: self.state.may_step, self.journal.now() + seconds)
        await self.journal.until(lambda: self.state.may_step or not self.journal.state.paused)

    async def clear(self, action: int, patch: str | None = None) -> Done | None:
        return await self.team.clear(self, action, patch)

    async def conclude(self, action: int, done: Done, duration: float = 0) -> ev.Result:
        # A person is told that a save failed and tries again. An agent would go on without its edit.
        if not self.state.member.traits.is_person:
            require_disk_space(self.sandbox.layout.folder)
        await to_completion(self._snapshot_after(action, done.ok, time.time() - duration))
        done, self._untold = replace(done, output="\n\n".join([done.output, *self._untold])), []
        result = await super().conclude(action, done, duration)
        await self.team.catch_up()
        return result

    async def _snapshot_after(self, action: int, ok: bool, began: float) -> None:
        if activity := self.journal.state.activity(action):
            await in_thread(self.left_out.note_action, activity.event, ok, began)
        await self._snapshot(action)

    async def snapshot(self) -> None:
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
        reads_results = not self.state.member.traits.acts_outside
        if notice.level == "warning" or notice.left_out is not None or not reads_results:
            self.log(notice)

    def _check_lock(self) -> None:
        if lock := self.team.lock(self.name):
            raise FileRefused(lock)

    async def wait_for_message(self, seconds: float) -> None:
        """Return when there is an unread message, when no partner could answer, or when time is up."""

        def is_over() -> bool:
            return self.state.is_called or not any(map(could_reply, self.chat.partners))

        def is_partner_held() -> bool:
            return any(partner.held for partner in self.chat.partners)

        if not is_over():
            self.set_status("waiting")
            # A partner cannot answer while it waits for a decision, so that time does not count.
            left = seconds
            while left > 0 and not is_over():
                deadline = self.journal.now() + left
                await self.journal.until(lambda: is_over() or is_partner_held(), deadline)
                if (left := deadline - self.journal.now()) > 0:
                    await self.journal.until(lambda: is_over() or not is_partner_held())
        self.set_status("working")

    async def stay_on_call(self) -> bool:
        if self.limit_reached() or not self.rules.on_call:
            return False
        self.set_status("on_call")
        await self.journal.until(lambda: self.state.is_called or everyone_is_done(self.journal.state))
        if self.state.is_called:
            self.set_status("working")
        return self.state.is_called
