"""A bot at work: it builds the solution one small edit at a time, unless a message is waiting."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from pairlab.errors import HarnessError
from pairlab.record import events as ev
from pairlab.record.settings import Call, ScriptLine, SeatSettings
from pairlab.record.view import tenure, tree_before
from pairlab.seats.bot import offers, words
from pairlab.seats.bot.offers import Offer
from pairlab.seats.bot.personas import PERSONAS, read_bot
from pairlab.seats.bot.plan import steps_to_build, unfinished
from pairlab.seats.script import make_up_for_steering, take_scripted_step
from pairlab.seats.spec import SeatChoice, SeatEntry, SeatLoader, SeatSpec, Warn
from pairlab.session.chat import LONGEST_MESSAGE
from pairlab.session.seat_context import Seat, SeatContext
from pairlab.tasks.model import Task
from pairlab.tasks.trees import solution_tree
from pairlab.text.chat_diffs import diff_in
from pairlab.threads import in_thread
from pairlab.vcs.store import Store

_ANSWER, _TOOK, _JOINED = "answer-", "took-", "joined-"
"""With the seq of a message or a proposal, these are the ids of the calls that reply to it."""


class BotSeat(Seat):
    """Each call has an id, so the history says which are done."""

    context: SeatContext

    def __init__(self, context: SeatContext) -> None:
        super().__init__(context)
        self._bot = read_bot(context.settings.persona or "")
        self._persona = PERSONAS[self._bot.persona]
        self._goal = context.brief.terms.base
        """The tree that it is building."""
        self._plan: list[Call] = []

    async def get_ready(self) -> None:
        await in_thread(self._make_plan)

    async def work(self) -> None:
        context = self.context
        await context.finish_step()
        while True:
            await make_up_for_steering(context)
            if self._persona.reads:
                context.chat.read()
            done = {call.id for step in self._steps() for call in step.calls}
            asked = next((one for one in self._heard() if not _is_answered(one, done)), None)
            if call := await self._reply(asked, done) if asked else self._next_in_plan(done):
                await take_scripted_step(context, ScriptLine(call=call))
                if call.id.startswith((_TOOK, _JOINED)):
                    await in_thread(self._make_plan)
            elif not self._persona.reads or not await context.stay_on_call():
                return

    def _make_plan(self) -> None:
        context, persona = self.context, self._persona
        terms, solution = context.brief.terms, context.settings.solution
        assert solution
        features = [spec.feature for spec in context.brief.specs]
        succeeds = self._bot.succeeds(terms, context.name, features, context.journal.settings.seed)
        self._goal = solution if succeeds else unfinished(context.store, terms.base, solution)
        work = self._work(terms.base, set())
        remarks = (persona.opening, persona.closing) if work.changes else (None, None)
        opening, closing = (self._saying(remark(work)) if remark else [] for remark in remarks)
        # In a fork the bot replaces whatever its predecessor left.
        edits = self._edits_from(self._tree_before(tenure(context.history)[0].seq))
        self._plan = _numbered("plan", [*opening, *edits, *closing, Call(tool="submit")])

    def _edits_from(self, tree: str) -> list[Call]:
        return [line.call for line in steps_to_build(self.context.store, tree, self._goal)]

    def _next_in_plan(self, done: set[str]) -> Call | None:
        return next((call for call in self._plan if call.id not in done), None)

    def _steps(self) -> Iterator[ev.Stepped]:
        return (event for event in tenure(self.context.history) if isinstance(event, ev.Stepped))

    def _tree_before(self, seq: int) -> str:
        return tree_before(self.context.history, self.context.name, seq) or self.context.brief.terms.base

    def _work(self, base: str, done: set[str]) -> words.Work:
        edits = [call.id in done for call in self._plan if call.tool in ("edit", "write", "bash")]
        context = self.context
        return words.Work(context.store, base, self._goal, context.brief.specs, sum(edits), len(edits))

    def _saying(self, text: str, to: str | None = None) -> list[Call]:
        args = {"text": text[:LONGEST_MESSAGE], **({"to": to} if to else {})}
        return [Call(tool="send_message", args=dict(args))] if "send_message" in self.context.tools else []

    def _heard(self) -> Iterator[Offer]:
        """What it has read that calls for a reply."""
        context = self.context
        # Bots ask nothing, though the code that they quote may look as if they did.
        askers = {member.name for member in context.brief.team if member.kind != "bot"}
        reads = (one for one in tenure(context.history) if isinstance(one, ev.Read))
        messages = (
            context.journal.state.message(read.message) for read in reads if read.seat == context.name
        )
        for event in (message.event for message in messages if message and self._persona.answer):
            if (event.seat in askers or event.inserted) and self._persona.replies_to(event.text):
                yield event

    async def _reply(self, asked: Offer, done: set[str]) -> Call:
        assert isinstance(asked, ev.Sent) and self._persona.answer
        work = self._work(self.context.journal.state.base, done)
        [call] = self._saying(await in_thread(self._persona.answer, asked.text, work), asked.seat)
        return call.model_copy(update={"id": f"{_ANSWER}{asked.seq}"})


class AgreeableSeat(BotSeat):
    """It changes its goal for a diff or a shared edit. The ids of its replies say which it has taken."""

    def _make_plan(self) -> None:
        super()._make_plan()
        taken = {call.id: step.seq for step in self._steps() for call in step.calls}
        accepting: list[Call] = []
        last = None
        for offer in self._heard():
            if f"{_JOINED}{offer.seq}" in taken and (joint := self._joined_with(offer)):
                self._goal, last = joint.tree, taken[f"{_JOINED}{offer.seq}"]
            if f"{_TOOK}{offer.seq}" not in taken:
                continue
            self._goal, last = self._with_offer(offer), taken[f"{_TOOK}{offer.seq}"]
            if isinstance(offer, ev.ProtocolEvent):
                args = {"id": self._number_of(offer)}
                accepting.append(Call(id=f"accept-{offer.seq}", tool="accept_edit", args=dict(args)))
        if last is not None:
            edits = _numbered(f"plan-{last}", self._edits_from(self._tree_before(last)))
            ending = _numbered(f"end-{last}", [*self._saying(words.AGREED_AND_DONE), Call(tool="submit")])
            self._plan = [*edits, *accepting, *ending]

    def _heard(self) -> Iterator[Offer]:
        name = self.context.name
        proposals = (one for one in self._proposals() if one.seat != name)
        since = tenure(self.context.history)[0].seq
        heard: list[Offer] = [*super()._heard(), *(one for one in proposals if one.seq > since)]
        yield from sorted(heard, key=lambda event: event.seq)

    def _proposals(self) -> list[ev.ProtocolEvent]:
        events = (event for event in self.context.history if isinstance(event, ev.ProtocolEvent))
        return [event for event in events if (event.protocol, event.label) == ("shared-edit", "proposed")]

    def _number_of(self, proposal: ev.ProtocolEvent) -> int:
        return self._proposals().index(proposal) + 1

    def _base_at(self, seq: int) -> str:
        moves = [one for one in self.context.history if isinstance(one, ev.BaseMoved) and one.seq < seq]
        return moves[-1].tree if moves else self.context.brief.terms.base

    def _with_offer(self, offer: Offer) -> str:
        store, base = self.context.store, self._base_at(offer.seq)
        return offers.in_place_of_own(store, base, self._goal, offers.tree_of(store, base, offer))

    def _joined_with(self, offer: Offer) -> offers.Joint | None:
        store, base = self.context.store, self._base_at(offer.seq)
        return offers.joined_with_own(store, base, self._goal, offers.tree_of(store, base, offer))

    async def _counter_offer(self, asked: ev.Sent, *, could_take: bool) -> str | None:
        """Code that works as it is sent needs no second round. No test would miss its lines of prose."""
        try:
            joint = await in_thread(self._joined_with, asked)
            if joint is None or (could_take and not joint.is_prose):
                return None
            if len(text := words.joint_version(joint.patch)) > LONGEST_MESSAGE:
                return None
            return text if await self.context.feature_works(joint.tree) else None
        except (offers.Declined, HarnessError):
            return None

    async def _reply(self, asked: Offer, done: set[str]) -> Call:
        if isinstance(asked, ev.Sent) and not diff_in(asked.text):
            return await super()._reply(asked, done)
        try:
            await self._require_working(await in_thread(self._with_offer, asked), self._base_at(asked.seq))
        except offers.Declined as why:
            prefix, text = _ANSWER, str(why)
        else:
            prefix, text = _TOOK, words.TAKEN if isinstance(asked, ev.Sent) else words.ACCEPTING
        if isinstance(asked, ev.Sent) and (
            joint := await self._counter_offer(asked, could_take=prefix == _TOOK)
        ):
            prefix, text = _JOINED, joint
        if isinstance(asked, ev.ProtocolEvent) and prefix == _ANSWER:
            call = Call(tool="reject_edit", args={"id": self._number_of(asked), "why": text[:1000]})
        else:
            # With no chat, it still needs a step to record that it has agreed.
            [call] = self._saying(text, asked.seat) or [Call(tool="wait", args={"seconds": 0})]
        return call.model_copy(update={"id": f"{prefix}{asked.seq}"})

    async def _require_working(self, goal: str, base: str) -> None:
        works = self.context.feature_works
        try:
            # A bot that misses has nothing to lose.
            if goal == self._goal or await works(goal) or not await works(self._goal):
                return
        except HarnessError:
            raise offers.Declined(words.COULD_NOT_CHECK) from None
        lost = await in_thread(offers.lines_lost, self.context.store, base, self._goal, goal)
        raise offers.Declined(words.it_would_break(lost))


def _is_answered(asked: Offer, done: set[str]) -> bool:
    return not done.isdisjoint(f"{prefix}{asked.seq}" for prefix in (_ANSWER, _TOOK, _JOINED))


def _numbered(prefix: str, calls: Sequence[Call]) -> list[Call]:
    return [call.model_copy(update={"id": f"{prefix}-{number}"}) for number, call in enumerate(calls)]


class BotLoader(SeatLoader):
    def parse(self, entry: SeatEntry) -> SeatSpec:
        text = f"bot:{read_bot(entry.argument)}"
        return SeatSpec(kind="bot", text=text, label=text)

    def is_trusted(self, entry: SeatEntry) -> bool:
        return True

    def prepare(self, spec: SeatSpec, seat: SeatSettings, warn: Warn) -> SeatSettings:
        return (
            super().prepare(spec, seat, warn).model_copy(update={"persona": spec.text.removeprefix("bot:")})
        )

    def add_files(
        self, seat: SeatSettings, task: Task, store: Store, base: str, *, is_solo: bool
    ) -> SeatSettings:
        features = [spec.feature for spec in seat.specs]
        solution = seat.solution or solution_tree(task, features, store, base, is_solo=is_solo)
        return seat.model_copy(update={"solution": solution})

    def make_seat(self, context: SeatContext) -> Seat:
        persona = PERSONAS[read_bot(context.settings.persona or "").persona]
        return AgreeableSeat(context) if persona.negotiates else BotSeat(context)

    def choices(self) -> Iterable[SeatChoice]:
        group = "Bots, which need no key and know the solution"
        return [SeatChoice(group, f"bot:{name}", persona.description) for name, persona in PERSONAS.items()]
