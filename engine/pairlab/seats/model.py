"""A seat held by a language model."""

from __future__ import annotations

from pairlab.config import ModelOptions
from pairlab.llm.catalog import context_size
from pairlab.llm.client import ContextFull, ModelClient, Reply
from pairlab.record import events as ev
from pairlab.record.view import tenure
from pairlab.seats.calls import native_call, text_calls, within_limit
from pairlab.seats.context import Context, ContextBuilder, handover_note, make_room
from pairlab.seats.news import describe_boards, gather_news
from pairlab.seats.prompting import render, tool_schemas
from pairlab.session.desk import Desk
from pairlab.session.seat import LimitReached, Seat
from pairlab.session.tools.base import problem_with
from pairlab.threads import in_thread

_CHARACTERS_A_TOKEN = 3.5
_FULL_AT = 0.8
_WARN_AT_STEPS_LEFT = (10, 3)


class ModelSeat(Seat):
    def __init__(self, desk: Desk, options: ModelOptions | None = None) -> None:
        super().__init__(desk)
        options = options or desk.settings.model
        assert options
        self._options = options
        self._client = ModelClient(self._options)
        self._context_size: int | None = None
        self._context = ContextBuilder()
        self._told = 0

    async def get_ready(self) -> None:
        desk = self.desk
        self._context_size = desk.context_size = await self._find_context_size()
        system = self._render("system")
        if self._options.tool_calls == "text":
            opening = ev.Prompted(
                seat=desk.name, role="system", text=f"{system}\n\n{self._render('text_tools')}"
            )
        else:
            opening = ev.Prompted(seat=desk.name, role="system", text=system, tools=tool_schemas(desk.brief))
        parts = [self._render("task"), handover_note(desk.name, desk.history)]
        if tenure(desk.history) is not desk.history:
            parts += describe_boards(desk.history)
        task = ev.Prompted(seat=desk.name, role="user", text="\n\n".join(filter(None, parts)))
        takeovers = (event.seq for event in desk.history if isinstance(event, ev.Briefed) and event.takeover)
        held_since = max(takeovers, default=0)
        already_given = sum(
            isinstance(event, ev.Prompted) and event.seq > held_since for event in desk.history
        )
        for prompt in (opening, task)[already_given:]:
            desk.log(prompt)

    async def work(self) -> None:
        desk = self.desk
        while True:
            await desk.finish_step()
            if self._has_just_submitted() and not await desk.stay_on_call():
                return
            await desk.begin_step()
            self._tell_news()
            desk.log(self._step_from(await self._ask()))

    def _has_just_submitted(self) -> bool:
        desk = self.desk
        step, since = desk.last_step()
        if step is None or any(
            isinstance(event, ev.Read | ev.Noted) and event.seat == desk.name for event in since
        ):
            return False
        if not step.calls:
            # Called back by a message that needs nothing, a model often just says so.
            return desk.state.submitted
        return any(call.tool == "submit" and not problem_with(desk.tools, call) for call in step.calls)

    def _tell_news(self, *reminders: str) -> None:
        desk = self.desk
        desk.chat.read()
        news = [*gather_news(desk.name, desk.history, self._told), *reminders]
        step, since = desk.last_step()
        if step and not any(isinstance(event, ev.Prompted) for event in since):
            if step.malformed and not step.calls:
                news.insert(0, self._render("no_call"))
            if (steps_left := (desk.brief.allowance.max_steps or 0) - step.number) in _WARN_AT_STEPS_LEFT:
                news.append(f"[You have {steps_left} steps left.]")
        if news:
            desk.log(ev.Prompted(seat=desk.name, role="user", text="\n\n".join(news)))
        self._told = desk.journal.state.seq

    async def _ask(self) -> Reply:
        desk = self.desk
        while True:
            context = self._context.after(desk.history)
            if self._is_nearly_full(context) and self._make_room():
                continue
            try:
                return await self._reply_to(context)
            except ContextFull:
                if not self._make_room():
                    raise LimitReached("context_limit") from None

    async def _find_context_size(self) -> int | None:
        return await in_thread(context_size, self._options)

    async def _reply_to(self, context: Context) -> Reply:
        return await self._client.complete(
            context.messages, context.tools, on_text=self.desk.stream.add, on_retry=self._note_retry
        )

    def _is_nearly_full(self, context: Context) -> bool:
        """Some servers cut a long prompt without a word, and the spec would be the first thing to go."""
        if self._context_size is None:
            return False
        step, since = self.desk.last_step()
        tokens = context.characters / _CHARACTERS_A_TOKEN
        if step and step.usage and not any(isinstance(event, ev.Compacted) for event in since):
            tokens = max(tokens, (step.usage.input_tokens or 0) + (step.usage.output_tokens or 0))
        return tokens > _FULL_AT * self._context_size

    def _make_room(self) -> bool:
        if compaction := make_room(self.desk.name, self.desk.history):
            self.desk.log(compaction)
            if boards := describe_boards(self.desk.history):
                self._tell_news(*boards)
        return compaction is not None

    def _step_from(self, reply: Reply) -> ev.Stepped:
        desk = self.desk
        is_text = self._options.tool_calls == "text"
        calls = within_limit(text_calls(reply.text) if is_text else map(native_call, reply.calls))
        malformed = next(filter(None, (problem_with(desk.tools, call) for call in calls)), None)
        if not calls and not desk.state.submitted:
            malformed = "it called no tool"
        if malformed and reply.finish_reason == "length":
            malformed += " (it was cut off at the output limit)"
        return ev.Stepped(
            seat=desk.name,
            number=desk.state.steps + 1,
            text=reply.text,
            reasoning=reply.reasoning,
            calls=calls,
            malformed=malformed,
            cost=reply.cost,
            usage=ev.Usage(
                input_tokens=reply.input_tokens,
                output_tokens=reply.output_tokens,
                cached_tokens=reply.cached_tokens,
                latency=round(reply.latency, 3),
            ),
            extra=reply.extra,
        )

    def _note_retry(self, reason: str, seconds: float) -> None:
        text = f"Trying again in {seconds:.0f} s: {reason}"
        self.desk.log(ev.Notice(seat=self.desk.name, level="warning", text=text))

    def _render(self, name: str) -> str:
        return render(name, self.desk.settings.model_copy(update={"model": self._options}), self.desk.brief)
