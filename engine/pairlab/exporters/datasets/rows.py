"""The rows of a training dataset: conversations for supervised training, and preference pairs.

Calls have no ids, and arguments that were not valid JSON are an empty object. A take-over adds no reply: it
is in the `user` turn that the model got on its return. A denied call stays, with the denial as its result.
A person's `move`, `delete` and `terminal` keep those names, though no model has such tools.
"""

from __future__ import annotations

import functools
import hashlib
import itertools
import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from pairlab.diagnosis.comparison import fork_point
from pairlab.errors import InputError
from pairlab.exporters.rewards import is_truncated, own_reward, team_reward
from pairlab.exporters.session import ExportSession
from pairlab.exporters.session_text import occupants
from pairlab.exporters.steering import interventions, steerer
from pairlab.record import events as ev
from pairlab.record.settings import Call, Member, SeatSettings
from pairlab.record.view import tenure, view
from pairlab.seats.context import Message, build_context, gather_news, handover_note
from pairlab.seats.prompt_templates import load_prompts, render, tool_schemas

FORMAT = 1
SPLITS = ("train", "test")

Row = dict[str, Any]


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
            if seat.traits.is_person and action:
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
        author, holder = self.session.member(self.seat, step.seq), self.session.occupant(self.seat)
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


@dataclass(frozen=True, kw_only=True)
class DatasetOptions:
    scripted: bool = False
    failed: bool = False
    steered: bool = False
    """Keep the sessions that an observer steered, and those with a supervisor."""
    consented: bool = False
    """The user affirms that the people consented, for sessions that were not part of a study."""
    test_percent: int = 20

    def __post_init__(self) -> None:
        if not 0 <= self.test_percent <= 100:
            raise InputError(f"--test-percent is {self.test_percent}; give a number from 0 to 100")


@dataclass
class TrainingDataset:
    choices: DatasetOptions
    rows: list[Row] = field(default_factory=list)
    dropped: Counter[str] = field(default_factory=Counter)
    """How many seats or pairs gave no row, by the reason."""

    def heading(self, session: ExportSession, seat: str) -> Row:
        task = session.terms.task
        return {
            "schema_version": FORMAT,
            "base_task": task,
            "split": split_of(task, self.choices.test_percent),
            "agent_id": seat,
        }

    def obstacle(self, session: ExportSession, seat: str) -> str | None:
        """Why a seat can give no row, if it cannot."""
        member = session.state.seats[seat].member
        if member.scripted and not self.choices.scripted:
            return "the seat was scripted (--include-scripted keeps it)"
        if member.traits.is_agent:
            return "the record does not hold what an outside agent was sent"
        return None


def split_of(task: str, test_percent: int) -> str:
    """From the name alone, so that no other session or export can move a task across."""
    return (
        "test" if int(hashlib.sha256(ascii(task).encode()).hexdigest(), 16) % 100 < test_percent else "train"
    )


def partners_of(session: ExportSession, seat: str) -> list[Member]:
    return [other.member for other in session.seats if other.name != seat]


def describe(session: ExportSession, seat: str) -> Row:
    """Who held a seat in an episode, beside whom, and what came of it."""
    state, partners = session.state, partners_of(session, seat)
    member = state.seats[seat].member
    return {
        "episode_id": session.id,
        "group_id": _group(session),
        "model": member.label,
        "partner_model": ", ".join(partner.label for partner in partners),
        "is_human": member.traits.is_person,
        "is_scripted": member.scripted,
        "partner_is_scripted": any(partner.scripted for partner in partners),
        "is_steered": state.is_steered,
        "supervisor": occupants(session, session.supervisor) if session.supervisor else "",
        "interventions": state.interventions,
        "outcome": session.verdict.outcome,
        "repaired_by": session.verdict.repaired_by or "",
        "team_reward": team_reward(state),
        "own_reward": own_reward(state, seat),
        "terminated": not is_truncated(state),
        "truncated": is_truncated(state),
    }


def _group(session: ExportSession) -> str:
    """The same for episodes whose rewards can be compared: one start, and one configuration."""
    settings, terms, forked = session.state.origin.settings, session.terms, session.state.forked
    seats = [seat.model_dump(exclude_defaults=True) for seat in settings.seats]
    start = forked and (forked.parent, forked.parent_event)
    conditions: list[object] = [
        seats,
        terms.rules,
        terms.resolver,
        terms.protocols,
        terms.reveal,
        terms.max_minutes,
        start,
    ]
    if settings.supervisor:
        conditions += [settings.supervisor.model_dump(exclude_defaults=True), terms.approve, terms.break_on]
    if terms.repair:
        conditions += [
            terms.repair,
            settings.repairer and settings.repairer.model_dump(exclude_defaults=True),
        ]
    if session.state.is_steered:
        # No other episode was steered in the same way.
        conditions.append(session.id)
    digest = hashlib.sha256(json.dumps(conditions, sort_keys=True).encode()).hexdigest()[:8]
    return f"{terms.task}:{','.join(map(str, settings.features))}:{digest}"


def add_conversations(dataset: TrainingDataset, sessions: Iterable[ExportSession]) -> None:
    for session in sessions:
        if session.supervisor:
            dataset.dropped["a supervisor builds no feature"] += 1
        for seat in session.state.seats:
            if obstacle := dataset.obstacle(session, seat):
                dataset.dropped[obstacle] += 1
                continue
            view, learnt = View(session, seat), 0
            parts = list(_parts(view))
            if not parts:
                dataset.dropped["the seat's last holder took no step"] += 1
            for number, chat in enumerate(parts, start=1):
                messages, first_new = _own_only(view, chat, learnt)
                new = [step for step in chat.steps.values() if step.seq > learnt and view.is_own(step)]
                learnt = new[-1].seq
                dataset.rows.append(
                    dataset.heading(session, seat)
                    | describe(session, seat)
                    | {"part": number, "parts": len(parts), "first_new": first_new}
                    | {"malformed": sum(step.malformed is not None for step in new)}
                    | {"messages": messages, "tools": chat.tools}
                )


def _parts(view: View) -> Iterator[StepMessages]:
    """The conversation as it stood each time before it was rewritten, and at its end."""
    ends: dict[int, ev.Stepped] = {}
    own, rewrites = {step.seq for step in view.steps if view.is_own(step)}, 0
    for event in view.history:
        rewrites += isinstance(event, ev.Compacted | ev.Briefed)
        if isinstance(event, ev.Stepped) and event.seq in own:
            ends[rewrites] = event
    chats = [view.chat_to(step) for step in ends.values()]
    for chat, following in zip(chats, [*chats[1:], None], strict=False):
        carried_on = following and (following.messages[: len(chat.messages)], following.tools)
        if carried_on != (chat.messages, chat.tools):
            yield chat


def _own_only(view: View, chat: StepMessages, learnt: int) -> tuple[list[Message], int]:
    """The messages, with a predecessor's turns quoted, and the place of the first reply after `learnt`."""
    messages: list[Message] = []
    new, is_inherited = [], False
    for position, message in enumerate(chat.messages):
        if step := chat.steps.get(position):
            is_inherited = not view.is_own(step)
            if not is_inherited and step.seq > learnt:
                new.append(len(messages))
        if is_inherited and message["role"] != "user":
            message = {"role": "user", "content": _quoted(message)}
        if message["role"] == "user" and messages and messages[-1]["role"] == "user":
            message = {"role": "user", "content": f"{messages.pop()['content']}\n\n{message['content']}"}
        messages.append(message)
    return messages, new[0]


def _quoted(message: Message) -> str:
    if message["role"] == "tool":
        return f"Result of {message['name']}:\n{message['content']}"
    calls = [json.dumps(call["function"], ensure_ascii=False) for call in message.get("tool_calls", ())]
    return "\n".join(filter(None, ["[Whoever held your seat before you wrote:]", message["content"], *calls]))


def add_pairs(dataset: TrainingDataset, sessions: Iterable[ExportSession]) -> dict[str, str]:
    """Returns the sessions that were compared with none, by id, each with the reason."""
    families: dict[tuple[str, str], list[ExportSession]] = defaultdict(list)
    for session in sessions:
        families[session.started.id, session.started.at].append(session)
    for family in families.values():
        _add_family(dataset, family)
    reason = "no fork, parent or sibling of it is in the export"
    return {family[0].id: reason for family in families.values() if len(family) == 1}


def _add_family(dataset: TrainingDataset, family: list[ExportSession]) -> None:
    view, known = functools.cache(View), set()
    for branches in itertools.combinations(family, 2):
        worse, better = sorted(branches, key=lambda session: team_reward(session.state) or 0)
        shared = fork_point(better.origins, worse.origins)
        assert shared is not None
        for seat in better.state.seats:
            obstacle = _obstacle(dataset, better, worse, seat, shared)
            found = obstacle or _parting(view(better, seat), view(worse, seat), shared)
            if isinstance(found, str):
                dataset.dropped[found] += 1
                continue
            chosen, rejected = found
            turns = {
                "prompt": chosen.messages[:-1],
                "chosen": chosen.messages[-1:],
                "rejected": rejected.messages[-1:],
                "tools": chosen.tools,
            }
            if (key := json.dumps(turns, sort_keys=True)) in known:
                dataset.dropped["the same pair is there already"] += 1
                continue
            known.add(key)
            sides = {
                f"{side}_{name}": value
                for side, session in (("chosen", better), ("rejected", worse))
                for name, value in describe(session, seat).items()
            }
            dataset.rows.append(dataset.heading(better, seat) | sides | turns)


def _obstacle(
    dataset: TrainingDataset, better: ExportSession, worse: ExportSession, seat: str, shared: int
) -> str | None:
    if obstacle := dataset.obstacle(better, seat) or dataset.obstacle(worse, seat):
        return obstacle
    if team_reward(better.state) == team_reward(worse.state):
        return "both teams had the same reward"
    if any(
        event.seq > shared and steerer(event) == "observer"
        for one in (better, worse)
        for event in interventions(one)
    ):
        return "an observer steered a branch after the fork"
    is_same_holder = better.state.seats[seat].member == worse.state.seats[seat].member
    if is_same_holder and partners_of(better, seat) != partners_of(worse, seat):
        return "it was the partner that the fork replaced"
    return None


def _parting(better: View, worse: View, shared: int) -> tuple[StepMessages, StepMessages] | str:
    """The first turns that differ, or else why there are none to compare."""
    reason = "one branch has no turn after the fork"
    for chosen, rejected in zip(_chats_after(better, shared), _chats_after(worse, shared), strict=False):
        if (chosen.messages[:-1], chosen.tools) != (rejected.messages[:-1], rejected.tools):
            return "the prompts differed before the replies did"
        if chosen.messages[-1] != rejected.messages[-1]:
            return chosen, rejected
        reason = "the replies never differed"
    return reason


def _chats_after(view: View, seq: int) -> Iterator[StepMessages]:
    # A later fork may have handed the seat on, and the row names its last holder.
    steps = itertools.takewhile(view.is_own, (step for step in view.steps if step.seq > seq))
    return map(view.chat_to, steps)
