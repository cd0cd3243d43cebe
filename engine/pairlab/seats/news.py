"""What a model is told between its steps: messages, their receipts, and changes in the team."""

from __future__ import annotations

import bisect
import itertools
from collections.abc import Sequence

from pairlab.record import events as ev
from pairlab.record.verdict import Merge
from pairlab.record.view import tenure
from pairlab.seats.context import opening_prompts
from pairlab.session.chat import ENDINGS

_QUOTED = 40


def gather_news(seat: str, history: Sequence[ev.Event], told: int = 0) -> list[str]:
    """The news since the model was last told any, and since the event whose seq is `told`.

    It is read from the log, so a crash loses none.
    """
    own = tenure(_since(history, told))
    if not own:
        return []
    opening = {prompt.seq for prompt in opening_prompts(own)}
    prompts = (event.seq for event in own if isinstance(event, ev.Prompted) and event.seq not in opening)
    told = max(told, own[0].seq - 1, *prompts)
    untold = [event for event in own if event.seq > told]
    messages = _messages_settled_in(untold, history)
    news = []
    for event in untold:
        match event:
            case ev.Sent(inserted=True) if event.seat == seat:
                news.append(f"[This was sent to {', '.join(event.to)} in your name:]\n{event.text}")
            case ev.Read() if event.seat == seat:
                sent = messages[event.message]
                news.append(f"Message from {sent.seat}:\n{sent.text}")
            case ev.Read() | ev.Undelivered() if messages[event.message].seat == seat:
                fate = "has read" if isinstance(event, ev.Read) else "will never read"
                news.append(f'[{event.seat} {fate} your message "{_start_of(messages[event.message].text)}"]')
            case ev.ProtocolEvent() if event.is_news_to(seat):
                news.append(str(event))
            case ev.StatusChanged(status="on_call") if event.seat != seat:
                news.append(f"[{event.seat} has submitted. A message will bring it back.]")
            case ev.StatusChanged() if event.end and event.seat != seat:
                news.append(f"[{event.seat} {ENDINGS[event.end]}.]")
    if forecasts := [event for event in untold if isinstance(event, ev.Forecast)]:
        earlier = (event for event in reversed(history) if isinstance(event, ev.Forecast))
        known = next((event.merge.files for event in earlier if event.seq <= told), ())
        if forecasts[-1].merge.files != known:
            news.append(_describe_forecast(seat, forecasts[-1].merge))
    return news


def describe_boards(history: Sequence[ev.Event]) -> list[str]:
    """How each protocol stands, for a model that has lost the steps in which it was told."""
    events = (event for event in history if isinstance(event, ev.ProtocolEvent))
    boards = {event.protocol: event.board for event in events if event.board}
    return [f"[{name}] How things stand:\n{board}" for name, board in boards.items() if board.rows]


def _since(history: Sequence[ev.Event], seq: int) -> Sequence[ev.Event]:
    return history[bisect.bisect_right(history, seq, key=lambda event: event.seq) :] if seq else history


def _messages_settled_in(events: Sequence[ev.Event], history: Sequence[ev.Event]) -> dict[int, ev.Sent]:
    """By seq. They are recent as a rule, so the search starts at the end."""
    wanted = {event.message for event in events if isinstance(event, ev.Read | ev.Undelivered)}
    found = (event for event in reversed(history) if isinstance(event, ev.Sent) and event.seq in wanted)
    return {event.seq: event for event in itertools.islice(found, len(wanted))}


def _start_of(text: str) -> str:
    words = " ".join(text.split())
    return words if len(words) <= _QUOTED else f"{words[:_QUOTED]}..."


def _describe_forecast(seat: str, merge: Merge) -> str:
    places = [
        ":".join([clash.path, *(str(first) for first, _ in clash.lines.get(seat, ())[:1])])
        for clash in merge.clashes
    ]
    return (
        f"[The merge would now conflict at {', '.join(places[:10])}.]"
        if places
        else "[The merge is clean again.]"
    )
