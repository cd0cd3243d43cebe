"""Puts the seats' separate histories in one order that agrees with all that the log tells.

Each seat's steps keep their order, and so do the messages. A message is sent before it is read, and after
any look at an inbox that did not hold it. A seat that submitted ends straight after its last step.
"""

from __future__ import annotations

import itertools
import math
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from pairlab.importers.cooperbench.chat import LoggedMessage
from pairlab.importers.cooperbench.events import EventWriter
from pairlab.importers.cooperbench.pair import AgentLog, PairLog
from pairlab.importers.cooperbench.turns import (
    Clock,
    LoggedCall,
    LoggedPrompt,
    LoggedReply,
    LoggedSummary,
    Turn,
    uses_in,
)


@dataclass(eq=False)
class OrderedItem:
    record: Callable[[float | None], object]
    """Logs it, given its time."""
    time: float | None = None
    after: list[OrderedItem] = field(default_factory=list)
    """What must come first, besides all that is earlier in its own lane."""
    is_expendable: bool = False
    """Whether it is left out, rather than put out of order, if the log contradicts itself."""
    is_immediate: bool = False
    """Whether it comes as soon as it can, if it has no time, and is not spread towards the session's end."""


def interleave(lanes: Sequence[Sequence[OrderedItem]], end: float | None) -> Iterator[OrderedItem]:
    times = [item.time for lane in lanes for item in lane if item.time is not None]
    last = max([end or 0, *times]) or 1
    queues = [deque(zip(_ranks(lane, last), lane, strict=True)) for lane in lanes]
    done: set[OrderedItem] = set()
    while waiting := sorted(filter(None, queues), key=lambda queue: _rank(*queue[0])):
        ready = next((queue for queue in waiting if done.issuperset(queue[0][1].after)), None)
        queue = ready or next((queue for queue in waiting if queue[0][1].is_expendable), waiting[0])
        _, item = queue.popleft()
        done.add(item)
        if ready or not item.is_expendable:
            yield item


def _rank(rank: float, item: OrderedItem) -> float:
    return -math.inf if item.is_immediate and item.time is None else rank


def _ranks(lane: Sequence[OrderedItem], last: float) -> list[float]:
    """Spreads what has no time evenly between what has. These only decide the order, and are never logged."""
    known = [(position, item.time) for position, item in enumerate(lane) if item.time is not None]
    ranks: list[float] = []
    for (start, since), (stop, until) in itertools.pairwise([(-1, 0.0), *known, (len(lane), last)]):
        ranks += (since + (until - since) * step / (stop - start) for step in range(1, stop - start))
        ranks.append(until)
    return list(itertools.accumulate(ranks[:-1], max, initial=-math.inf))[1:]


def lay_out(
    pair: PairLog,
    turns: Mapping[str, list[Turn]],
    chat: list[LoggedMessage],
    clock: Clock,
    writer: EventWriter,
) -> list[list[OrderedItem]]:
    """One lane for each seat, and one for the messages that no trajectory shows being sent."""
    sends = {message: OrderedItem(partial(writer.send, message), clock.time(message.at)) for message in chat}
    ordered = _in_order(chat, sends)
    # mini-swe-agent lists one agent's messages and then the other's, with no times. There the steps decide.
    chains = [[message for message in ordered if sends[message].time is not None or not message.sent_in]]
    chains += [[message for message in ordered if message.seat == seat] for seat in turns]
    for chain in chains:
        for earlier, later in itertools.pairwise(chain):
            sends[later].after.append(sends[earlier])
    lanes = [list(_Lane(agent, sends, clock, writer).of(turns[agent.seat])) for agent in pair.agents]
    return [*lanes, [sends[message] for message in ordered if not message.sent_in]]


def _in_order(chat: list[LoggedMessage], sends: Mapping[LoggedMessage, OrderedItem]) -> list[LoggedMessage]:
    """By time. A message that has none stays behind the one before it."""
    ranks = {}
    latest = 0.0
    for message in chat:
        time = sends[message].time
        ranks[message] = latest = latest if time is None else time
    return sorted(chat, key=ranks.__getitem__)


class _Lane:
    def __init__(
        self, agent: AgentLog, sends: Mapping[LoggedMessage, OrderedItem], clock: Clock, writer: EventWriter
    ) -> None:
        self._agent, self._seat = agent, agent.seat
        self._sends, self._clock, self._writer = sends, clock, writer

    def of(self, turns: list[Turn]) -> Iterator[OrderedItem]:
        seat, writer = self._seat, self._writer
        has_finished = bool(turns) and self._agent.status == "Submitted"
        for turn in turns:
            time = self._clock.time(turn.at)
            if isinstance(turn, LoggedPrompt):
                yield from self._reads(turn, time)
                yield OrderedItem(partial(writer.prompt, seat, turn), time)
            elif isinstance(turn, LoggedSummary):
                yield OrderedItem(partial(writer.summary, seat, turn), time)
            else:
                is_last = has_finished and turn is turns[-1]
                is_farewell = is_last and not turn.uses and bool(uses_in(turns))
                yield OrderedItem(partial(writer.step, seat, turn), time, is_immediate=is_farewell)
                yield from (self._sends[message] for message in self._sent_in(turn))
                for use in turn.uses:
                    yield from self._use(use, is_last=is_last)
        own = [send for message, send in self._sends.items() if message.seat == seat]
        yield OrderedItem(partial(writer.end, self._agent), after=own, is_immediate=has_finished)

    def _use(self, use: LoggedCall, *, is_last: bool) -> Iterator[OrderedItem]:
        sent, time = self._sent_in(use), self._clock.time(use.at)
        if use.only_sends and len({message.text for message in sent}) == 1:
            to = {"to": sent[0].to[0]} if len(sent) == len(sent[0].to) == 1 else {}
            use.call = use.call.model_copy(
                update={"tool": "send_message", "args": {"text": sent[0].text, **to}}
            )
        action = OrderedItem(partial(self._writer.action, self._seat, use), is_immediate=is_last)
        result = OrderedItem(partial(self._writer.result, self._seat, use), time, is_immediate=is_last)
        for message, send in self._sends.items():
            if message.sent_after.get(self._seat) is use and (time is None or send.time is None):
                # A command that also sends may have been answered before it ended.
                send.after.append(action if sent else result)
        yield action
        yield from (self._sends[message] for message in sent)
        yield from self._reads(use, time)
        yield result

    def _sent_in(self, site: LoggedCall | LoggedReply) -> list[LoggedMessage]:
        return [message for message in self._sends if message.sent_in is site]

    def _reads(self, site: LoggedCall | LoggedPrompt, time: float | None) -> Iterator[OrderedItem]:
        for message, send in self._sends.items():
            if message.read_in.get(self._seat) is site:
                record = partial(self._writer.read, self._seat, message)
                yield OrderedItem(record, time, after=[send], is_expendable=True)
