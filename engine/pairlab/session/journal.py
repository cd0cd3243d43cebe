"""A running session's log, with its state and clock, and the means to wait on them."""

from __future__ import annotations

import asyncio
import contextlib
import datetime
import time
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import TypeVar, cast

from pairlab import clock
from pairlab.record import events as ev
from pairlab.record.fold import fold, fold_all
from pairlab.record.log import LogWriter, open_store, read_events
from pairlab.record.settings import REPAIRER
from pairlab.record.state import State
from pairlab.record.updates import Delta, Draft, Tick, Update
from pairlab.text.redaction import Mask

EventT = TypeVar("EventT", bound=ev.Event)

_BACKLOG_OF_DELTAS = 1000
_SUSPENSION_WORTH_NOTING = 3


def timestamp() -> str:
    return datetime.datetime.now(datetime.UTC).isoformat(timespec="milliseconds")


class Journal:
    """Everything that the runner knows comes from here, and so from the log."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        self._writer = LogWriter(folder)
        try:
            self.events = read_events(folder)
            self.store = open_store(folder)
        except BaseException:
            self._writer.close()
            raise
        self.state: State = fold_all(self.events)
        self.settings = self.state.origin.settings
        self.everyone = tuple(self.state.seats)
        agents = [seat.agent for seat in self.settings.possible_seats if seat.agent]
        self.mask = Mask(name for agent in agents for name in agent.secret_variables)
        self._clock = self.state.time
        self._running_since: float | None = None
        self._suspension_noted = clock.suspended()
        self._changed = asyncio.Event()
        self._followers: list[asyncio.Queue[Update | None]] = []
        self._closed = False

    @property
    def at_work(self) -> tuple[str, ...]:
        """Those whom the clock concerns: the team, or after it the repairer."""
        return (REPAIRER,) if self.state.is_repairing else self.everyone

    def now(self) -> float:
        """Seconds on the session's clock."""
        running_for = 0 if self._running_since is None else clock.now() - self._running_since
        return round(self._clock + running_for, 3)

    def log(self, event: EventT) -> EventT:
        """Number an event, write it, and only then let anyone hear of it."""
        self._note_suspension()
        now, event = self.now(), self.mask.hide(event)
        stamped = cast(EventT, event.model_copy(update={"seq": self._writer.last_seq + 1, "time": now}))
        self._writer.append(stamped)
        self.events.append(stamped)
        self.state = fold(self.state, stamped)
        should_run = self.state.phase in ("working", "judging") and not self.state.paused
        if should_run != (self._running_since is not None):
            self._clock, self._running_since = now, clock.now() if should_run else None
        for follower in self._followers:
            follower.put_nowait(stamped)
        self._changed.set()
        self._changed = asyncio.Event()
        return stamped

    def _note_suspension(self) -> None:
        """Record each suspension, since a person can keep thinking while the clock is stopped."""
        seconds = clock.suspended() - self._suspension_noted
        if self._running_since is None:
            self._suspension_noted += seconds
        elif seconds >= _SUSPENSION_WORTH_NOTING:
            self._suspension_noted += seconds
            text = f"pairlab was suspended for {seconds:,.0f} seconds, which do not count."
            self.log(ev.Notice(level="warning", text=text))

    def signal(self, delta: Delta | Draft) -> None:
        delta = self.mask.hide(delta)
        for follower in self._followers:
            if follower.qsize() < _BACKLOG_OF_DELTAS:
                follower.put_nowait(delta)

    async def until(self, condition: Callable[[], object], deadline: float | None = None) -> bool:
        """Wait for a condition on the state. False if the session's clock reaches the deadline first."""
        while not condition():
            left = None if deadline is None else deadline - self.now()
            if left is not None and left <= 0:
                return False
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(left if self._running_since is not None else None):
                    await self._changed.wait()
        return True

    async def follow(self) -> AsyncIterator[Update]:
        queue: asyncio.Queue[Update | None] = asyncio.Queue()
        if self._closed:
            queue.put_nowait(None)
        self._followers.append(queue)
        try:
            for event in self.events[:]:
                yield event
            next_tick = 0.0
            while True:
                if time.monotonic() >= next_tick and queue.empty():
                    next_tick = time.monotonic() + 1
                    yield Tick(time=self.now())
                try:
                    async with asyncio.timeout(max(0.05, next_tick - time.monotonic())):
                        update = await queue.get()
                except TimeoutError:
                    continue
                if update is None:
                    return
                yield update
        finally:
            self._followers.remove(queue)

    def close(self) -> None:
        self._closed = True
        self._writer.close()
        for follower in self._followers:
            follower.put_nowait(None)
