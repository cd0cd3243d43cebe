"""Makes seats, which are free-running coroutines, take one step each in every round."""

from __future__ import annotations

import asyncio
import contextlib
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from pairlab import clock
from pairlab.config import ModelOptions
from pairlab.launch.seating import is_trainers, make_seat
from pairlab.llm.reply import Reply
from pairlab.sandbox.environment import Workplace
from pairlab.seats.context import Context
from pairlab.seats.model import ModelSeat
from pairlab.session.chat import could_answer, everyone_is_done
from pairlab.session.desk import Desk
from pairlab.session.seat import Seat
from pairlab.training.replies import read_reply

SECONDS_A_ROUND = 10
"""`wait` counts rounds, so that what it returns does not depend on how fast the trainer is."""
_FOR_EVER = 1e9


@dataclass(frozen=True)
class Question:
    context: Context
    answer: asyncio.Future[object]


class Lockstep:
    """Knows why each seat is standing still. A seat for which it knows no reason is at work."""

    def __init__(self, policy: ModelOptions) -> None:
        self._policy = policy
        self.changed = asyncio.Event()
        self.desks: dict[str, Desk] = {}
        self.gates: dict[str, asyncio.Future[None]] = {}
        self.questions: dict[str, Question] = {}
        self.waits: dict[str, tuple[int, asyncio.Timeout]] = {}
        """The round in which each `wait` runs out."""
        self.round = 0
        self._holds: dict[str, Callable[[], bool]] = {}

    def seat(self, desk: Desk) -> Seat:
        desk = self.desks[desk.name] = desk.team.desks[desk.name] = _SteppedDesk(desk, self)
        return _TrainersSeat(desk, self._policy, self) if is_trainers(desk.settings) else make_seat(desk)

    @contextlib.contextmanager
    def holding(self, seat: str, is_held: Callable[[], bool]) -> Iterator[None]:
        self._holds[seat] = is_held
        self.changed.set()
        try:
            yield
        finally:
            for reasons in (self._holds, self.gates, self.questions, self.waits):
                reasons.pop(seat, None)

    @property
    def is_still(self) -> bool:
        """Whether some seats are in play, and none of them can move until the next round."""
        playing = [name for name, desk in self.desks.items() if desk.state.status != "ended"]
        return bool(playing) and all(name in self._holds and self._holds[name]() for name in playing)

    def open_gates(self, *, trainers: bool) -> bool:
        """Let the trainer's seats, or else the others, begin a step. False if none was ready to."""
        names = [name for name in sorted(self.gates) if is_trainers(self.desks[name].settings) == trainers]
        names = [name for name in names if not self.gates[name].done()]
        for name in names:
            if trainers:
                # All read before any is told its news, so that receipts do not depend on the seats' order.
                self.desks[name].chat.read()
            self.gates[name].set_result(None)
        return bool(names)

    def play_round(self, actions: Mapping[str, object]) -> None:
        self.round += 1
        # The partners go first, so that they read their news before any action of this round adds to it.
        self.open_gates(trainers=False)
        for name, question in sorted(self.questions.items()):
            if not question.answer.done():
                question.answer.set_result(actions.get(name))

    def fail(self, error: Exception) -> None:
        """Have the runner meet a fault as if a seat had, since only it can record one."""
        answers: list[asyncio.Future[Any]] = [question.answer for question in self.questions.values()]
        for held in (*self.gates.values(), *answers):
            if not held.done():
                held.set_exception(error)

    def end_waits(self) -> bool:
        """False if none has run out."""
        due = [name for name, (last_round, _) in self.waits.items() if last_round <= self.round]
        for name in due:
            self.waits.pop(name)[1].reschedule(0)
        return bool(due)


class _SteppedDesk(Desk):
    def __init__(self, desk: Desk, lockstep: Lockstep) -> None:
        super().__init__(desk.settings, desk.team, Workplace(desk.sandbox, desk.snapshots))
        self._lockstep = lockstep

    async def begin_step(self) -> None:
        # Rounds set the pace, whatever a forked session's was.
        self._next_step_at = 0
        await super().begin_step()
        gate = self._lockstep.gates[self.name] = asyncio.get_running_loop().create_future()
        with self._lockstep.holding(self.name, lambda: not gate.done()):
            await gate

    async def wait_for_message(self, seconds: float) -> None:
        lockstep = self._lockstep

        def is_held() -> bool:
            is_over = self.state.is_called or not any(map(could_answer, self.chat.partners))
            return self.name in lockstep.waits and not is_over

        with contextlib.suppress(TimeoutError), lockstep.holding(self.name, is_held):
            async with asyncio.timeout(None) as timeout:
                rounds = math.ceil(seconds / SECONDS_A_ROUND)
                lockstep.waits[self.name] = (lockstep.round + rounds - 1, timeout)
                await super().wait_for_message(_FOR_EVER)
        self.set_status("working")

    async def stay_on_call(self) -> bool:
        def is_held() -> bool:
            return not (self.state.is_called or everyone_is_done(self.journal.state))

        with self._lockstep.holding(self.name, is_held):
            return await super().stay_on_call()


class _TrainersSeat(ModelSeat):
    """A model's seat in all but where its replies come from."""

    def __init__(self, desk: Desk, policy: ModelOptions, lockstep: Lockstep) -> None:
        super().__init__(desk, policy)
        self._lockstep = lockstep

    async def _find_context_size(self) -> int | None:
        return self._options.context_size

    async def _reply_to(self, context: Context) -> Reply:
        desk, asked = self.desk, clock.now()
        answer: asyncio.Future[object] = asyncio.get_running_loop().create_future()
        self._lockstep.questions[desk.name] = Question(context, answer)
        with self._lockstep.holding(desk.name, lambda: not answer.done()):
            action = await answer
        return read_reply(action, len(desk.journal.events), clock.now() - asked)
