"""Takes a log from wherever it stands to a verdict. Starting is resuming a log of one event."""

from __future__ import annotations

import asyncio
import contextlib
import traceback
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path

from pairlab import clock
from pairlab.errors import HarnessError, PairlabError
from pairlab.judge.merge import judged_base, work_of
from pairlab.judge.repair import Conflict, repair_automatically
from pairlab.judge.resolver import Resolver
from pairlab.judge.scoring import Submission, judge
from pairlab.judge.suite_runs import SuiteRuns
from pairlab.judge.suites import Suites
from pairlab.record import events as ev
from pairlab.record.rules import rules_in
from pairlab.record.settings import AUTO, REPAIRER, SUPERVISOR, SeatSettings, repair_label
from pairlab.record.state import SeatState, State
from pairlab.record.updates import Update
from pairlab.record.verdict import Rescue, Verdict
from pairlab.record.view import Viewer
from pairlab.sandbox.environment import Environment, OpenSandbox
from pairlab.sandbox.setup import Recipe
from pairlab.scratch import remove_tree
from pairlab.session import commands as cmd
from pairlab.session.breaks import Breaks, FindFaults
from pairlab.session.chat import Chat
from pairlab.session.connection import Answer, Refused
from pairlab.session.journal import Journal, timestamp
from pairlab.session.protocol import Protocol, ProtocolRunner
from pairlab.session.repairer import RepairerContext, briefing, rescue_by_repairer
from pairlab.session.seat_context import LimitReached, Seat, SeatContext, StepContext, Team
from pairlab.session.steering import seat_in_play, steer
from pairlab.session.supervisor import SupervisorContext
from pairlab.session.takeover import hand_back, is_at_a_safe_point, take_over, took_over
from pairlab.session.tracker import Tracker
from pairlab.session.workspaces import claim_folder, workspace_folder
from pairlab.threads import cancel_all, in_thread, to_completion

_SECONDS_TO_A_SAFE_POINT = 3


class Runner:
    def __init__(
        self,
        journal: Journal,
        recipe: Recipe,
        suites: Suites,
        make_seat: Callable[[SeatContext], Seat],
        make_supervisor: Callable[[SupervisorContext], Seat],
        protocols: Mapping[str, type[Protocol]],
        find_faults: FindFaults,
    ) -> None:
        self.journal = journal
        self.store = journal.store
        self._recipe = recipe
        self._suites = suites
        self._make_seat = make_seat
        self._make_supervisor = make_supervisor
        self._protocols = protocols
        self._breaks = Breaks(journal, find_faults)
        self._tracker = Tracker(journal, suites.roles)
        self._seats: dict[str, Seat] = {}
        self._busy: dict[str, asyncio.Task[object]] = {}
        """The task of each seat whose occupant is at work."""
        self._endings: dict[str, ev.End] = {}
        self._changing: dict[str, asyncio.Event] = {}
        """The seats that are being taken over or handed back. Each event is set once that is done."""

    @property
    def events(self) -> Sequence[ev.Event]:
        return self.journal.events

    def follow(self) -> AsyncIterator[Update]:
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
                if journal.state.repairer is None:
                    await self._play(environment)
                elif journal.state.is_repairing:
                    # Before the judge runs any test again, which would use up the repairer's time.
                    await self._seat_repairer(environment)
                journal.log(ev.Judging(audience=journal.everyone))
                verdict = await self._judge(environment)
            except Exception as error:
                verdict = await self._error_verdict(self._report(error, None))
            verdict = verdict.model_copy(update={"protocols": journal.settings.terms.protocols})
            # After an error the repairer may be back at work, so it is never told how the tests went.
            told = tuple(name for name in journal.state.all_seats if name != REPAIRER)
            audience = () if "verdict" in journal.settings.terms.hide else told
            journal.log(ev.Judged(verdict=verdict, audience=audience))
            for seat in filter(None, (*journal.state.seats.values(), journal.state.repairer)):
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

    async def obey(self, viewer: Viewer, command: cmd.Command) -> Answer:
        journal = self.journal
        is_done = journal.state.repairer and (journal.state.repairer.end or viewer not in (None, REPAIRER))
        if is_done or journal.state.phase in ("judging", "finished"):
            raise Refused("the seats have ended")
        is_steering = isinstance(command, cmd.SteeringCommand | cmd.TakeOver | cmd.HandBack)
        if journal.state.repairer and is_steering and not isinstance(command, cmd.Pause | cmd.Unpause):
            # The observer has seen results of hidden tests by now.
            raise Refused("the team has ended, and its repairer can only be paused or stopped")
        if isinstance(command, cmd.SteeringCommand):
            steer(journal, viewer, command)
        elif isinstance(command, cmd.TakeOver | cmd.HandBack):
            await self._change_occupant(viewer, command)
        elif isinstance(command, cmd.Stop):
            if not any(isinstance(event, ev.Began) for event in self.events):
                raise Refused("nothing has begun, so there is nothing to judge")
            journal.log(ev.Stopped(by=viewer, audience=journal.at_work))
            self._end(journal.state.all_seats, "stopped")
        elif viewer in self._seats:
            return await self._seats[viewer].obey(command)
        else:
            raise Refused("only a seat that is in play can do that")
        return Answer()

    async def _change_occupant(self, viewer: Viewer, command: cmd.TakeOver | cmd.HandBack) -> None:
        journal, is_taking = self.journal, isinstance(command, cmd.TakeOver)
        name = seat_in_play(journal.state, command.seat).name
        if viewer is not None and (is_taking or viewer != name):
            raise Refused("only the observer can do that")
        if is_taking and journal.state.seats[name].displaced and name not in self._changing:
            journal.log(took_over(journal.state, name))
            return
        with contextlib.suppress(TimeoutError):
            async with clock.timeout(_SECONDS_TO_A_SAFE_POINT if is_taking else 0):
                await journal.until(lambda: is_at_a_safe_point(journal.state, name))
        seat = seat_in_play(journal.state, name)
        if is_taking and seat.member.traits.is_person:
            raise Refused(f"a person holds seat {name} already")
        if not is_taking and not seat.displaced:
            raise Refused(f"seat {name} has not been taken over")
        if journal.state.phase != "working" or name not in self._busy or name in self._changing:
            raise Refused(f"seat {name} is starting or ending; try again in a moment")
        if self._seats[name].context.settings.is_trainer:
            raise Refused(f"seat {name} is a trainer's")
        changed = self._changing[name] = asyncio.Event()
        # If it stayed on call, the team could finish in the meantime.
        self._seats[name].context.set_status("working")
        self._busy[name].cancel()
        await changed.wait()

    def _open(self) -> None:
        journal = self.journal
        if len(journal.events) > 1:
            audience = (REPAIRER,) if journal.state.repairer else journal.everyone
            journal.log(ev.Reopened(at=timestamp(), audience=audience))
        for seat_state in journal.state.seats.values():
            if seat_state.status == "ended":
                Chat(journal, seat_state.name).abandon_unread()
        marks = [event for event in journal.events if isinstance(event, ev.Stopped | ev.Forked | ev.Judged)]
        if marks and isinstance(marks[-1], ev.Stopped):
            self._end(journal.state.all_seats, "stopped")
        briefed = {event.seat for event in journal.events if isinstance(event, ev.Briefed)}
        for seat in journal.settings.all_seats:
            if seat.name not in briefed:
                journal.log(
                    ev.Briefed(seat=seat.name, brief=journal.settings.brief(seat), audience=(seat.name,))
                )

    async def _play(self, environment: Environment) -> None:
        journal = self.journal
        team = ProtocolRunner(journal, self._tracker, self._protocols, self._breaks)
        async with contextlib.AsyncExitStack() as sandboxes:
            for settings in journal.settings.seats:
                seat = journal.state.seats[settings.name]
                if seat.status != "ended":
                    workplace = await sandboxes.enter_async_context(self._workplace(environment, seat))
                    works = partial(self._features_work, environment, settings)
                    context = team.contexts[seat.name] = SeatContext(settings, team, workplace, works)
                    await context.left_out.restore(context.history)
                    self._seats[seat.name] = self._make_seat(context)
            if (supervisor := journal.settings.supervisor) and not journal.state.all_seats[SUPERVISOR].end:
                supervising = SupervisorContext(supervisor, journal, self._breaks, self.obey)
                self._seats[SUPERVISOR] = self._make_supervisor(supervising)
            breaks = self._breaks
            duties = (self._keep_time(), team.listen(), breaks.listen(), breaks.keep_looking_for_faults())
            await self._until_all_end(team, duties)

    async def _until_all_end(self, team: Team, duties: Iterable[Coroutine[None, None, None]]) -> None:
        ready: set[str] = set()
        occupants = [asyncio.create_task(self._occupy(name, ready)) for name in self._seats]
        tasks = [*occupants, *map(asyncio.create_task, duties)]
        try:
            pending = set(tasks)
            while pending.intersection(occupants):
                ended, pending = await asyncio.wait(pending, return_when=asyncio.FIRST_COMPLETED)
                for task in ended:
                    task.result()
            await team.catch_up()
        finally:
            await cancel_all(tasks)
            self._seats = {}

    def _workplace(
        self, environment: Environment, seat: SeatState
    ) -> contextlib.AbstractAsyncContextManager[OpenSandbox]:
        return environment.open(
            self._tree_to_restore(seat),
            lasting=claim_folder(self._lasting_folder(seat.name), self.journal.folder),
            keep_changes=seat.member.traits.acts_outside,
        )

    async def _repair(self, conflict: Conflict) -> Rescue:
        journal, roles, settings = self.journal, self._suites.roles, self.journal.settings.repairer
        assert settings
        label = repair_label(settings)
        if journal.state.repairer is None:
            if any(seat.end == "stopped" for seat in journal.state.seats.values()):
                return Rescue(way="repair", by=label, obstacle="the session was stopped before it was called")
            briefed = await in_thread(briefing, journal, conflict, roles)
            who = "a person" if settings.traits.is_person else label
            self._tell(f"The merge conflicts, so {who} is called in to finish it, as seat {REPAIRER}.")
            journal.log(briefed)
            await self._seat_repairer(conflict.environment)
        if journal.state.all_seats[REPAIRER].end == "failed":
            raise HarnessError(self._failure_of(REPAIRER))
        return await in_thread(rescue_by_repairer, self.store, journal.state, conflict, roles)

    async def _seat_repairer(self, environment: Environment) -> None:
        journal, settings = self.journal, self.journal.settings.repairer
        assert settings

        async def keep_time() -> None:
            if minutes := journal.settings.repair_minutes:
                await journal.until(lambda: False, journal.state.repair_began + minutes * 60)
                self._end([REPAIRER], "time_limit")

        async with self._workplace(environment, journal.state.all_seats[REPAIRER]) as workplace:
            context = RepairerContext(settings, journal, self._tracker, workplace)
            await context.left_out.restore(context.history)
            self._seats[REPAIRER] = self._make_seat(context)
            await self._until_all_end(context.team, [keep_time()])

    async def _features_work(self, environment: Environment, seat: SeatSettings, tree: str) -> bool:
        suites, terms = self._suites, self.journal.settings.terms
        rules = rules_in(terms)
        work = await in_thread(work_of, self.store, terms.base, tree, suites.roles, rules)
        async with contextlib.aclosing(SuiteRuns(suites, environment, rules, [tree])) as runs:
            return await runs.first_failing((spec.feature for spec in seat.specs), work.tree) is None

    def _lasting_folder(self, seat: str) -> Path:
        return workspace_folder(self.journal.folder, self.journal.state.origin, seat)

    def _tree_to_restore(self, seat: SeatState) -> str:
        """An unfinished action is repeated from the files that it first met, if it is repeated."""
        unfinished = self.journal.state.activity(seat.running or 0)
        return unfinished.before if unfinished and not seat.member.traits.acts_outside else seat.tree

    async def _occupy(self, name: str, ready: set[str]) -> None:
        context = self._seats[name].context
        end = None
        while end is None:
            try:
                if (end := await self._work(self._seats[name], ready)) is None:
                    assert isinstance(context, SeatContext)
                    await to_completion((hand_back if context.state.displaced else take_over)(context))
                    self._seats[name] = self._make_seat(context)
            finally:
                if changed := self._changing.pop(name, None):
                    changed.set()
        await to_completion(self._vacate(context, end))
        ready.add(name)
        self._begin_when(ready)

    async def _work(self, seat: Seat, ready: set[str]) -> ev.End | None:
        """How the seat ends, or None if it is to change hands."""
        context, journal, task = seat.context, self.journal, asyncio.current_task()
        assert task
        try:
            if context.name in self._endings:
                raise LimitReached(self._endings[context.name])
            self._busy[context.name] = task
            await seat.get_ready()
            ready.add(context.name)
            self._begin_when(ready)
            await journal.until(lambda: journal.state.phase == "working")
            if context.state.status != "on_call":
                context.set_status("working")
            await seat.work()
        except LimitReached as limit:
            return limit.end
        except asyncio.CancelledError:
            if end := self._endings.get(context.name):
                return "submitted" if context.state.status == "on_call" else end
            if context.name not in self._changing or task.uncancel():
                raise
            return None
        except Exception as error:
            self._report(error, context.name)
            return "failed"
        finally:
            self._busy.pop(context.name, None)
            await to_completion(context.held.aclose())
        return "submitted"

    def _begin_when(self, ready: set[str]) -> None:
        if ready == set(self._seats) and self.journal.state.phase == "preparing":
            self.journal.log(ev.Began(audience=self.journal.at_work))
            if REPAIRER not in ready:
                self._breaks.restore_pause()

    async def _vacate(self, context: StepContext, end: ev.End) -> None:
        # A seat that the harness failed keeps its unfinished action, which resuming repeats.
        if end != "failed":
            await context.close_unfinished("Cut short: the seat ended.")
            await context.snapshot()
            if isinstance(context, SeatContext) and context.state.displaced:
                await hand_back(context)
        if isinstance(context, SupervisorContext):
            context.leave()
        context.set_status("ended", end)
        context.chat.abandon_unread()

    async def _keep_time(self) -> None:
        """The time for which a seat's actions are held is added to its limit."""
        journal = self.journal
        if (minutes := journal.settings.terms.max_minutes) is None:
            return

        def deadlines() -> dict[str, float]:
            seats = (seat for seat in journal.state.seats.values() if seat.name not in self._endings)
            return {seat.name: minutes * 60 + seat.held_seconds for seat in seats if not seat.held}

        while True:
            known = deadlines()
            earliest = min(known.values(), default=None)
            if not await journal.until(lambda known=known: deadlines() != known, earliest):  # type: ignore[misc]
                self._end([name for name, deadline in known.items() if deadline == earliest], "time_limit")

    def _end(self, seats: Iterable[str], end: ev.End) -> None:
        for name in seats:
            if name not in self._endings:
                self._endings[name] = end
                if self._busy.get(name) is asyncio.current_task():
                    # A supervisor that stops the session must first get to where it can be interrupted.
                    asyncio.get_running_loop().call_soon(self._interrupt, name)
                else:
                    self._interrupt(name)

    def _interrupt(self, name: str) -> None:
        if name in self._busy:
            self._busy[name].cancel()

    async def _judge(self, environment: Environment | None) -> Verdict:
        state = self.journal.state
        # A trial without its supervisor is not its condition. Any other session's work still stands.
        needed = state.all_seats if self.journal.settings.trial else state.seats
        failed = [seat.name for seat in needed.values() if seat.end == "failed"]
        if environment and failed:
            return await self._error_verdict(self._failure_of(failed[0]))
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
            repairs={name: repair_automatically if name == AUTO else self._repair for name in terms.repair},
        )

    def _failure_of(self, seat: str) -> str:
        errors = (event for event in reversed(self.events) if isinstance(event, ev.Notice))
        cause = next(event.text for event in errors if event.seat == seat and event.level == "error")
        who = {SUPERVISOR: "the supervisor", REPAIRER: "the repairer"}.get(seat, f"seat {seat}")
        return f"{who}: {cause}"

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
