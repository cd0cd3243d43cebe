"""One seat's own view of a session, as the messages that chat templates take."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pairlab.exporters.session import ExportSession
from pairlab.record import events as ev
from pairlab.record.settings import Call, SeatSettings
from pairlab.record.view import tenure, view
from pairlab.seats.context import Message, build_context, gather_news, handover_note
from pairlab.seats.prompt_templates import load_prompts, render, tool_schemas


def as_a_models(session: ExportSession, seat: SeatSettings, history: Sequence[ev.Event]) -> list[ev.Event]:
    first, *own = tenure(history)
    retold = [*history[: -len(own) - 1], first, *_opening(session, seat, history)]
    waiting: int | None = None
    running: list[ev.Acted] = []
    for event in own:
        step: list[ev.Event] = []
        if isinstance(event, ev.Stepped):
            step = [event]
        elif isinstance(event, ev.Acted):
            waiting = event.seq if event.tool == "wait" else None
            running.append(event)
        elif isinstance(event, ev.Read | ev.Noted) and event.seat == seat.name and waiting:
            # The wait's own result holds it.
            continue
        elif isinstance(event, ev.Result):
            waiting = None
            action = next((action for action in running if action.seq == event.action), None)
            if seat.kind == "human" and action:
                # A person can do more while a command runs, so each step is placed where it ended.
                call = _persons_call(session, action)
                step = [ev.Stepped(seq=event.seq, seat=seat.name, number=0, calls=(call,)), event]
        if step and (news := gather_news(seat.name, retold)):
            retold.append(ev.Prompted(seq=event.seq - 1, seat=seat.name, role="user", text="\n\n".join(news)))
        retold += step or [event]
    return retold


def _opening(session: ExportSession, seat: SeatSettings, history: Sequence[ev.Event]) -> list[ev.Prompted]:
    brief = session.state.origin.settings.brief(seat)
    prompted = seat.model_copy(update={"prompts": load_prompts(None)})
    system = render("system", prompted, brief)
    task = "\n\n".join(filter(None, [render("task", prompted, brief), handover_note(seat.name, history)]))
    return [
        ev.Prompted(seq=-2, seat=seat.name, role="system", text=system, tools=tool_schemas(brief)),
        ev.Prompted(seq=-1, seat=seat.name, role="user", text=task),
    ]


def _persons_call(session: ExportSession, action: ev.Acted) -> Call:
    """A save is a `write` of what was saved."""
    activity, path = session.state.activity(action.seq), str(action.args.get("path"))
    snapshot = activity.snapshot if activity and action.tool == "save" else None
    content = session.store.read(snapshot.tree, path) if snapshot else None
    if content is None:
        return Call(tool=action.tool, args=action.args)
    text = session.mask.text(content.decode(errors="replace"))
    return Call(tool="write", args={"path": path, "content": text})


@dataclass(frozen=True)
class StepMessages:
    """What a model was sent for one step, and then its reply."""

    messages: list[Message]
    tools: list[dict[str, Any]]
    steps: dict[int, ev.Stepped]
    """By the position of their messages."""


class View:
    def __init__(self, session: ExportSession, seat: str) -> None:
        self.session = session
        self.seat = seat
        self.history = list(view(session.events, seat))
        settings = next(one for one in session.state.origin.settings.seats if one.name == seat)
        if settings.kind != "model" and self.history:
            self.history = as_a_models(session, settings, self.history)
        self.steps = [event for event in tenure(self.history) if isinstance(event, ev.Stepped)]

    def is_own(self, step: ev.Stepped) -> bool:
        """False for a step that the seat's last holder inherited from another."""
        author, holder = self.session.member(self.seat, step.seq), self.session.state.seats[self.seat].member
        return (author.kind, author.label) == (holder.kind, holder.label)

    def chat_to(self, step: ev.Stepped) -> StepMessages:
        end = next(position for position, event in enumerate(self.history) if event is step)
        context = build_context(self.history[: end + 1])
        replies = [place for place, message in enumerate(context.messages) if message["role"] == "assistant"]
        taken = [earlier for earlier in self.steps if earlier.seq <= step.seq]
        # Compaction drops the oldest steps, so the replies are those of the latest.
        steps = dict(zip(replies, taken[-len(replies) :], strict=True))
        return StepMessages(_plain(context.messages, steps), context.tools or [], steps)


def _plain(messages: Sequence[Message], steps: dict[int, ev.Stepped]) -> list[Message]:
    """Without what a provider added, ids and signatures, which would make equal turns differ."""
    plain: list[Message] = []
    names: list[str] = []
    for position, message in enumerate(messages):
        if step := steps.get(position):
            names = [call.tool for call in step.calls]
            plain.append(_reply(message, step))
        elif message["role"] == "tool":
            plain.append({"role": "tool", "name": names.pop(0), "content": message["content"]})
        else:
            plain.append(message)
    return plain


def _reply(message: Message, step: ev.Stepped) -> Message:
    is_empty = not step.text.strip() and not step.calls
    reply: Message = {"role": "assistant", "content": "" if is_empty else message["content"] or ""}
    if step.reasoning:
        reply["reasoning_content"] = step.reasoning
    if "tool_calls" in message:
        reply["tool_calls"] = [
            {"type": "function", "function": {"name": call.tool, "arguments": call.args}}
            for call in step.calls
        ]
    return reply
