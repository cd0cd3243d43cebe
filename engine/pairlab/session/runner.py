"""Takes a log from wherever it stands to a verdict. Starting is resuming a log of one event."""

from __future__ import annotations

import asyncio
import contextlib
import traceback
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from pathlib import Path
from typing import Literal

from pairlab.errors import PairlabError
from pairlab.judge.merge import judged_base
from pairlab.judge.resolver import Resolver
from pairlab.judge.scoring import Submission, judge
from pairlab.judge.suites import Suites
from pairlab.record import events as ev
from pairlab.record.state import SeatState, State
from pairlab.record.verdict import Verdict
from pairlab.record.view import Viewer
from pairlab.sandbox.environment import Environment
from pairlab.sandbox.setup import Recipe
from pairlab.scratch import remove_tree
from pairlab.session.chat import Chat
from pairlab.session.commands import Command, Pause, Stop, Unpause
from pairlab.session.connection import Answer, Refused
from pairlab.session.journal import Journal, timestamp
from pairlab.session.protocol import Protocol, ProtocolRunner
from pairlab.session.seat_context import LimitReached, Seat, SeatContext
from pairlab.session.tool import Done
from pairlab.session.tracker import Tracker
from pairlab.session.workspaces import claim_folder, workspace_folder
from pairlab.threads import in_thread, to_completion


class Runner:
    def __init__(
        self,
        journal: Journal,
        recipe: Recipe,
        suites: Suites,
        make_seat: Callable[[SeatContext], Seat],
        protocols: Mapping[str, type[Protocol]],
    ) -> None:
        self.journal = journal
        self.store = journal.store
        self._recipe = recipe
        self._suites = suites
        self._make_seat = make_seat
        self._protocols = protocols
        self._tracker = Tracker(journal, suites.roles)
        self._seats: dict[str, Seat] = {}
        self._busy: set[asyncio.Task[object] | None] = set()
        self._ending: ev.End | None = None

    @property
    def events(self) -> Sequence[ev.Event]:
        return self.journal.events

    def follow(self) -> AsyncIterator[ev.Update]:
        return self.journal.follow()

    async def run(self) -> State:
        """Cancelling this leaves the session unfinished, with nothing running, and ready to be resumed."""
        journal = self.journal
        try:
            self._open()
            try:
                environment = await Environment.prepare(
                    self._recipe, self.store, journal.settings.terms.base, self._tell
                )
                await self._play(environment)
                journal.log(ev.Judging(audience=journal.everyone))
                verdict = await self._judge(environment)
            except Exception as error:
                verdict = await self._error_verdict(self._report(error, None))
            verdict = verdict.model_copy(update={"protocols": journal.settings.terms.protocols})
            audience = () if "verdict" in journal.settings.terms.hide else journal.everyone
            journal.log(ev.Judged(verdict=verdict, audience=audience))
            for seat in journal.state.seats.values():
                if verdict.outcome != "error" or not seat.member.traits.is_person:
                    await in_thread(remove_tree, self._lasting_folder(seat.name))
            return journal.state
        except asyncio.CancelledError:
            # Time spent since the last event, on reading or thinking, stays on the clock.
            if journal.state.verdict is None:
                with contextlib.suppress(PairlabError):
                    self._tell("Interrupted.")
            raise
        finally:
            journal.close()

    async def obey(self, viewer: Viewer, command: Command) -> Answer:
        journal = self.journal
        if journal.state.phase in ("judging", "finished"):
            raise Refused("the seats have ended")
        if isinstance(command, Unpause) and journal.state.away:
            raise Refused(f"the session goes on when {' and '.join(journal.state.away)} is back")
        if isinstance(command, Pause | Unpause):
            if journal.state.paused != isinstance(command, Pause):
                change = ev.Paused if isinstance(command, Pause) else ev.Unpaused
                journal.log(change(at=timestamp(), by=viewer, audience=journal.everyone))
        elif isinstance(command, Stop):
            if not any(isinstance(event, ev.Began) for event in self.events):
                raise Refused("nothing has begun, so there is nothing to judge")
            journal.log(ev.Stopped(by=viewer, audience=journal.everyone))
            self._end_all("stopped")
        elif viewer in self._seats:
            return await self._seats[viewer].obey(command)
        else:
            raise Refused("only a seat that is in play can do that")
        return Answer()

    def _open(self) -> None:
        journal = self.journal
        if len(journal.events) > 1:
            journal.log(ev.Reopened(at=timestamp(), audience=journal.everyone))
        for seat_state in journal.state.seats.values():
            if seat_state.status == "ended":
                Chat(journal, seat_state.name).abandon_unread()
        marks = [event for event in journal.events if isinstance(event, ev.Stopped | ev.Forked | ev.Judged)]
        if marks and isinstance(marks[-1], ev.Stopped):
            self._ending = "stopped"
        briefed = {event.seat for event in journal.events if isinstance(event, ev.Briefed)}
        for seat in journal.settings.seats:
            if seat.name not in briefed:
                journal.log(
                    ev.Briefed(seat=seat.name, brief=journal.settings.brief(seat), audience=(seat.name,))
                )

    async def _play(self, environment: Environment) -> None:
        journal = self.journal
        team = ProtocolRunner(journal, self._tracker, self._protocols)
        async with contextlib.AsyncExitStack() as sandboxes:
            for settings in journal.settings.seats:
                seat = journal.state.seats[settings.name]
                if seat.status != "ended":
                    opening = environment.open(
                        self._tree_to_restore(seat),
                        lasting=claim_folder(self._lasting_folder(seat.name), journal.folder),
                        keep_changes=settings.traits.acts_outside,
                    )
                    workplace = await sandboxes.enter_async_context(opening)
                    context = team.contexts[seat.name] = SeatContext(settings, team, workplace)
                    await context.left_out.restore(context.history)
                    self._seats[seat.name] = self._make_seat(context)
            ready: set[str] = set()
            occupants = [asyncio.create_task(self._occupy(seat, ready)) for seat in self._seats.values()]
            tasks = [*occupants, asyncio.create_task(self._keep_time()), asyncio.create_task(team.listen())]
            try:
                pending = set(tasks)
                while pending.intersection(occupants):
                    ended, pending = await asyncio.wait(pending, return_when=asyncio.FIRST_COMPLETED)
                    for task in ended:
                        task.result()
                await team.catch_up()
            finally:
                for task in tasks:
                    task.cancel()
                await to_completion(asyncio.gather(*tasks, return_exceptions=True))
                self._seats = {}

    def _lasting_folder(self, seat: str) -> Path:
        return workspace_folder(self.journal.folder, self.journal.state.origin, seat)

    def _tree_to_restore(self, seat: SeatState) -> str:
        """An unfinished action is repeated from the files that it first met, if it is repeated."""
        unfinished = self.journal.state.activity(seat.running or 0)
        return unfinished.before if unfinished and not seat.member.traits.acts_outside else seat.tree

    async def _occupy(self, seat: Seat, ready: set[str]) -> None:
        context, journal = seat.context, self.journal
        end: ev.End = "submitted"
        try:
            if self._ending:
                raise LimitReached(self._ending)
            self._busy.add(asyncio.current_task())
            await seat.get_ready()
            ready.add(context.name)
            self._begin_when(ready)
            await journal.until(lambda: journal.state.phase == "working")
            if context.state.status != "on_call":
                context.set_status("working")
            await seat.work()
        except LimitReached as limit:
            end = limit.end
        except asyncio.CancelledError:
            if self._ending is None:
                raise
            end = "submitted" if context.state.status == "on_call" else self._ending
        except Exception as error:
            self._report(error, context.name)
            end = "failed"
        finally:
            self._busy.discard(asyncio.current_task())
            await to_completion(context.held.aclose())
        await to_completion(self._vacate(context, end))
        ready.add(context.name)
        self._begin_when(ready)

    def _begin_when(self, ready: set[str]) -> None:
        if ready == set(self._seats) and self.journal.state.phase == "preparing":
            self.journal.log(ev.Began(audience=self.journal.everyone))

    async def _vacate(self, context: SeatContext, end: ev.End) -> None:
        # A seat that the harness failed keeps its unfinished action, which resuming repeats.
        if end != "failed":
            if action := context.state.running:
                await context.conclude(action, Done("Cut short: the seat ended.", ok=False))
            await context.snapshot()
        context.set_status("ended", end)
        context.chat.abandon_unread()

    async def _keep_time(self) -> None:
        if (minutes := self.journal.settings.terms.max_minutes) is not None:
            await self.journal.until(lambda: False, minutes * 60)
            self._end_all("time_limit")

    def _end_all(self, end: Literal["stopped", "time_limit"]) -> None:
        if self._ending is None:
            self._ending = end
            for work in filter(None, self._busy):
                work.cancel()

    async def _judge(self, environment: Environment | None) -> Verdict:
        state = self.journal.state
        if environment and (failed := [seat.name for seat in state.seats.values() if seat.end == "failed"]):
            errors = (event for event in reversed(self.events) if isinstance(event, ev.Notice))
            cause = next(event.text for event in errors if event.seat == failed[0] and event.level == "error")
            return await self._error_verdict(f"seat {failed[0]}: {cause}")
        submissions = {
            seat.name: Submission(seat.tree, tuple(spec.feature for spec in seat.specs))
            for seat in state.seats.values()
        }
        terms, model = self.journal.settings.terms, self.journal.settings.resolver
        return await judge(
            self.store,
            await in_thread(judged_base, self.store, state, self._suites.roles),
            submissions,
            self._suites,
            environment,
            rules=terms.rules,
            on_tested=self.journal.log,
            resolver=Resolver(terms.resolver or model.model, model, self._tell) if model else None,
        )

    async def _error_verdict(self, reason: str) -> Verdict:
        merged = await self._judge(None)
        return merged.model_copy(update={"outcome": "error", "reason": reason})

    def _tell(self, text: str) -> None:
        """Progress is for the observer. In a person's chat it would only be in the way."""
        self.journal.log(ev.Notice(text=text))

    def _report(self, error: Exception, seat: str | None) -> str:
        """Log a fault of the harness, for the observer alone."""
        text = str(error)
        if not isinstance(error, PairlabError):
            frames = traceback.extract_tb(error.__traceback__)
            # Where pydantic noticed a fault says nothing of where it is.
            place = next(frame for frame in reversed(frames) if "pydantic" not in Path(frame.filename).parts)
            text = f"{type(error).__name__}: {error} ({Path(place.filename).name}, line {place.lineno})"
        self.journal.log(ev.Notice(seat=seat, level="error", text=text))
        return text
