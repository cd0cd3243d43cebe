"""The interface of a protocol, and running a session's protocols: their tools, reactions and boards."""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from typing import ClassVar, NoReturn, TypeVar, get_type_hints

from pydantic import JsonValue

from pairlab.data import UserInput
from pairlab.errors import HarnessError
from pairlab.record import events as ev
from pairlab.record.boards import Board, Guide, Row, Tone
from pairlab.record.settings import SUPERVISOR
from pairlab.record.state import State
from pairlab.session.breaks import Breaks
from pairlab.session.connection import Refused
from pairlab.session.holds import Holds
from pairlab.session.journal import Journal
from pairlab.session.seat_context import SeatContext, SeatTool, Team
from pairlab.session.tool import Done, Tool
from pairlab.session.tools.team import MessageArguments, send_message
from pairlab.session.tracker import Tracker
from pairlab.threads import to_completion
from pairlab.vcs.store import Store

Method = TypeVar("Method", bound=Callable[..., Awaitable[str]])

MOST_ECHOES = 2000


def tool(method: Method) -> Method:
    """Offer `async def name(self, seat, arguments: SomeArguments) -> str` to every seat.

    The docstring describes it. It returns what the seat is told, or raises Refused.
    """
    method.is_tool = True  # type: ignore[attr-defined]
    return method


class Protocol:
    """One is made each time a session starts or resumes, so it keeps what it knows with `record`.

    Its tools and reactions run one at a time, and hold the team up meanwhile: none may wait for a seat.
    """

    summary: ClassVar[str] = ""
    """One line, for menus."""
    prompt: ClassVar[str] = ""
    """Told to every seat, a model or a person, at the start."""
    withholds: ClassVar[tuple[str, ...]] = ()
    sends: ClassVar[bool] = False
    """Whether its tools call `send`."""

    def __init__(self, name: str, team: ProtocolRunner) -> None:
        self.name = name
        self._team = team
        self._records: list[ev.ProtocolEvent] = []
        self._events_seen = 0

    async def react(self, event: ev.Event) -> None:
        """Hear an event. An action's events are heard before its seat takes another step.

        A resume or a fork is heard from `Reopened` on, so catch up then. `Began` follows if a seat is left.
        """

    def board(self, seat: str | None) -> Sequence[Row]:
        """How things stand, for one seat or with None for the observer. It is called often."""
        return ()

    def lock(self, seat: str) -> str | None:
        """Why this seat's files are read-only now, if they are."""
        return None

    def check_message(self, seat: str, text: str) -> str | None:
        """Why this seat may not send this message, by any tool, if it may not."""
        return None

    @property
    def state(self) -> State:
        """The observer's state, which holds every secret. A seat learns only what is addressed to it."""
        return self._team.journal.state

    @property
    def seats(self) -> tuple[str, ...]:
        return self._team.journal.everyone

    @property
    def store(self) -> Store:
        return self._team.journal.store

    def _context(self, seat: str) -> SeatContext:
        """For the built-in protocols. A seat that had ended before a resume has none."""
        return self._team.contexts[seat]

    def partners(self, seat: str) -> tuple[str, ...]:
        return tuple(name for name in self.seats if name != seat)

    def send(self, text: str, *, to: str | None = None, **fields: str | Sequence[str]) -> str:
        """Send a message from the seat whose tool is running. Returns what to tell it, or raises Refused.

        `type` is the message's first line, and each other field that is not empty a line after the text.
        """
        action, sender = self._team.action, self._team.sender
        if not self.sends or action is None:
            raise HarnessError(f"{self.name} cannot send: set `sends = True`, and send only from a tool")
        if sender is None:
            raise HarnessError(f"{self.name} sends twice in one call of a tool; send one message")
        context = self._context(sender)
        if not context.brief.terms.has_messages:
            raise Refused("Not sent: this session has no chat.")
        values = {name: one if isinstance(one, str) else ", ".join(one) for name, one in fields.items()}
        lines = {name: f"{name}: {value}" for name, value in values.items() if value}
        whole = "\n".join(filter(None, (lines.pop("type", ""), text.strip(), *lines.values())))
        done = send_message(context, MessageArguments(text=whole, to=to), action)
        self._team.sender = None if context.chat.sent_in(action) else sender
        if not done.ok:
            raise Refused(done.output)
        return done.output

    def records(self, *labels: str) -> list[ev.ProtocolEvent]:
        """What this protocol has recorded under these labels, or under any, oldest first."""
        events = self._team.journal.events
        self._records += (
            event
            for event in events[self._events_seen :]
            if isinstance(event, ev.ProtocolEvent) and event.protocol == self.name and event.board is None
        )
        self._events_seen = len(events)
        return [event for event in self._records if not labels or event.label in labels]

    def record(
        self,
        label: str,
        text: str = "",
        *,
        seat: str | None = None,
        to: Iterable[str] | None = None,
        wakes: Iterable[str] = (),
        tone: Tone = "plain",
        **data: JsonValue,
    ) -> ev.ProtocolEvent:
        """Log an event about `seat`. The seats in `to`, by default all, are told `text` and can see `data`.

        Those in `wakes` stop waiting, or come back from on call, as they would for a message.
        """
        audience = self.seats if to is None else tuple(to)
        event = ev.ProtocolEvent(
            protocol=self.name,
            label=label,
            text=text,
            seat=seat,
            tone=tone,
            data=data,
            action=self._team.action,
            wakes=tuple(name for name in wakes if name in audience),
            audience=audience,
        )
        return self._team.journal.log(event)


def tools_of(name: str, shape: type[Protocol]) -> list[SeatTool]:
    def offer(method: Callable[..., Awaitable[str]]) -> SeatTool:
        async def run(context: SeatContext, arguments: UserInput, action: int) -> Done:
            return await context.team.use(name, method, context.name, arguments, action)

        if not inspect.iscoroutinefunction(method):
            raise TypeError(f"{method.__name__} must be `async def`")
        parameters = list(inspect.signature(method).parameters)
        arguments = get_type_hints(method).get(parameters[-1])
        if len(parameters) != 3 or not (inspect.isclass(arguments) and issubclass(arguments, UserInput)):
            raise TypeError(f"{method.__name__} must take (self, seat, arguments: a subclass of Arguments)")
        return Tool(method.__name__, " ".join((method.__doc__ or "").split()), arguments, run)

    members = {key: value for owner in reversed(shape.__mro__) for key, value in vars(owner).items()}
    return [offer(member) for member in members.values() if getattr(member, "is_tool", False)]


def guide_to(name: str, shape: type[Protocol]) -> Guide:
    if not inspect.iscoroutinefunction(shape.react):
        raise TypeError("react must be `async def`")
    if any(map(inspect.iscoroutinefunction, (shape.board, shape.lock, shape.check_message))):
        raise TypeError("board, lock and check_message must be plain `def`")
    return Guide(
        name=name,
        text=inspect.cleandoc(shape.prompt),
        tools=tuple(offered.schema() for offered in tools_of(name, shape)),
        withholds=shape.withholds,
        sends=shape.sends,
    )


class ProtocolRunner(Team):
    def __init__(
        self, journal: Journal, tracker: Tracker, protocols: Mapping[str, type[Protocol]], breaks: Breaks
    ) -> None:
        super().__init__(journal, tracker)
        self._breaks = breaks
        self._holds = Holds(journal, tracker, breaks)
        self.action: int | None = None
        """The seq of the action whose protocol tool is running."""
        self.sender: str | None = None
        """The seat of that action, until it has sent its one message."""
        self._protocols = {name: shape(name, self) for name, shape in protocols.items()}
        # With no seat left to play, nothing begins, and a protocol can catch up only when it is reopened.
        reopenings = [place for place, event in enumerate(journal.events) if isinstance(event, ev.Reopened)]
        self._heard = reopenings[-1] if reopenings else len(journal.events)
        self._turn = asyncio.Lock()
        self.tools = {
            offered.name: offered for name, shape in protocols.items() for offered in tools_of(name, shape)
        }

    def lock(self, seat: str) -> str | None:
        return next(filter(None, (protocol.lock(seat) for protocol in self._protocols.values())), None)

    def objection(self, seat: str, text: str) -> str | None:
        return next(filter(None, (one.check_message(seat, text) for one in self._protocols.values())), None)

    async def listen(self) -> NoReturn:
        """Pass on the events that no action waits for, such as a person's outside edit."""
        while True:
            await self.journal.until(lambda: self._protocols and self._heard < len(self.journal.events))
            await self.catch_up()

    async def catch_up(self) -> None:
        if self._protocols:
            await to_completion(self._catch_up())
        await self._breaks.catch_up()

    async def clear(self, context: SeatContext, action: int, patch: str | None) -> Done | None:
        return await self._holds.clear(context, action, patch)

    async def use(
        self,
        protocol: str,
        method: Callable[..., Awaitable[str]],
        seat: str,
        arguments: UserInput,
        action: int,
    ) -> Done:
        async def run() -> Done:
            async with self._turn:
                await self._react()
                self.action, self.sender = action, seat
                try:
                    return Done(await method(self._protocols[protocol], seat, arguments))
                except Refused as refusal:
                    return Done(str(refusal), ok=False)
                finally:
                    self.action = None

        # An action that is repeated after a crash must not propose or accept a second time.
        recorded = [event for event in self._protocols[protocol].records() if event.action == action]
        if recorded:
            return Done("\n".join(event.text for event in recorded if seat in event.audience) or "Done.")
        return await to_completion(run())

    async def _catch_up(self) -> None:
        async with self._turn:
            await self._react()
            self._post_boards()

    async def _react(self) -> None:
        echoes = 0
        while self._heard < len(self.journal.events):
            event = self.journal.events[self._heard]
            self._heard += 1
            if isinstance(event, ev.SeatEvent) and event.seat == SUPERVISOR:
                continue
            # A reaction need not await, so nothing else could end this loop, not even a signal.
            echoes += isinstance(event, ev.ProtocolEvent)
            if echoes > MOST_ECHOES:
                self._heard = len(self.journal.events)
                raise HarnessError("a protocol keeps reacting to its own records; test event.kind in react")
            for protocol in self._protocols.values():
                await protocol.react(event)

    def _post_boards(self) -> None:
        for name, protocol in self._protocols.items():
            for seat in (None, *self.journal.everyone):
                board = Board(rows=tuple(protocol.board(seat)), lock=protocol.lock(seat) if seat else None)
                if board != self.journal.state.boards.get((name, seat), Board()):
                    audience = (seat,) if seat else ()
                    self.journal.log(
                        ev.ProtocolEvent(
                            protocol=name, label="board", seat=seat, board=board, audience=audience
                        )
                    )
