"""The interface of a protocol: tools, prompt text, and reactions to events."""

from __future__ import annotations

import inspect
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar, get_type_hints

from pydantic import JsonValue

from pairlab.data import Typed
from pairlab.record import events as ev
from pairlab.record.boards import Guide, Row, Tone
from pairlab.record.state import State
from pairlab.session.tools.base import Done, Tool
from pairlab.vcs.store import Store

if TYPE_CHECKING:
    from pairlab.session.desk import Desk
    from pairlab.session.team import Team

Method = TypeVar("Method", bound=Callable[..., Awaitable[str]])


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

    def __init__(self, name: str, team: Team) -> None:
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

    def _desk(self, seat: str) -> Desk:
        """For the built-in protocols. A seat that had ended before a resume has none."""
        return self._team.desks[seat]

    def partners(self, seat: str) -> tuple[str, ...]:
        return tuple(name for name in self.seats if name != seat)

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


def tools_of(name: str, shape: type[Protocol]) -> list[Tool[Any]]:
    def offer(method: Callable[..., Awaitable[str]]) -> Tool[Any]:
        async def run(desk: Desk, arguments: Typed, action: int) -> Done:
            return await desk.team.use(name, method, desk.name, arguments, action)

        if not inspect.iscoroutinefunction(method):
            raise TypeError(f"{method.__name__} must be `async def`")
        parameters = list(inspect.signature(method).parameters)
        arguments = get_type_hints(method).get(parameters[-1])
        if len(parameters) != 3 or not (inspect.isclass(arguments) and issubclass(arguments, Typed)):
            raise TypeError(f"{method.__name__} must take (self, seat, arguments: a subclass of Arguments)")
        return Tool(method.__name__, " ".join((method.__doc__ or "").split()), arguments, run)

    members = {key: value for owner in reversed(shape.__mro__) for key, value in vars(owner).items()}
    return [offer(member) for member in members.values() if getattr(member, "is_tool", False)]


def guide_to(name: str, shape: type[Protocol]) -> Guide:
    if not inspect.iscoroutinefunction(shape.react):
        raise TypeError("react must be `async def`")
    if any(map(inspect.iscoroutinefunction, (shape.board, shape.lock))):
        raise TypeError("board and lock must be plain `def`")
    return Guide(
        name=name,
        text=inspect.cleandoc(shape.prompt),
        tools=tuple(offered.schema() for offered in tools_of(name, shape)),
        withholds=shape.withholds,
    )
