"""A seat held by a language model."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterable

from pairlab.config import ModelOptions, NamedSeat, config_file
from pairlab.errors import InputError, suggest
from pairlab.llm.checks import check_model, context_size, has_price, may_cut_silently
from pairlab.llm.client import ContextFull, ModelClient, RawCall, Reply
from pairlab.llm.failures import OverRateLimit, ProviderError, Slip, Unexplained
from pairlab.llm.providers import found_providers
from pairlab.llm.reply import TextKind
from pairlab.llm.route import find_route
from pairlab.record import events as ev
from pairlab.record.settings import Call, SeatLimits, SeatSettings
from pairlab.record.view import tenure
from pairlab.seat_kinds import DEFAULT_MAX_COST, DEFAULT_MAX_STEPS, SEAT_KINDS, TRAINER
from pairlab.seats.bot.personas import PERSONAS
from pairlab.seats.context import (
    WARN_AT_STEPS_LEFT,
    Conversation,
    ConversationBuilder,
    describe_boards,
    gather_news,
    handover_note,
    make_room,
)
from pairlab.seats.prompt_templates import render, tool_schemas
from pairlab.seats.spec import SeatChoice, SeatEntry, SeatLoader, SeatSpec, Warn, is_free, no_price_for_limit
from pairlab.session.seat_context import LimitReached, Seat, SeatContext, StepContext
from pairlab.session.streaming import arguments_so_far
from pairlab.session.tool import problem_with
from pairlab.threads import in_thread

_OPENING = re.compile(r"^[ \t]*```[ \t]*(tool|json)[ \t]*\r?\n\s*", re.MULTILINE | re.IGNORECASE)
MOST_BLOCKS = 1000
"""A model that is caught in a loop writes more, and each that fails costs a pass over the reply."""
MOST_CALLS = 100

_CHARACTERS_A_TOKEN = 3.5
_FULL_AT = 0.8
_SMALLEST_CONTEXT = 4000


def _finite(written: str) -> float:
    """NaN, or 1e999, would be logged as something that is not JSON."""
    if not math.isfinite(number := float(written)):
        raise ValueError(f"{written} is not a number")
    return number


# Not strict, because models often put real line breaks inside strings.
_DECODER = json.JSONDecoder(strict=False, parse_constant=_finite, parse_float=_finite)


def within_limit(calls: Iterable[Call]) -> tuple[Call, ...]:
    """The calls past the limit stay, as ones that cannot be made, since a provider wants each answered."""
    refusal = {"problem": f"one reply can make at most {MOST_CALLS} calls"}
    return tuple(
        call if position < MOST_CALLS else call.model_copy(update=refusal)
        for position, call in enumerate(calls)
    )


def native_call(raw: RawCall) -> Call:
    call = Call(id=raw.id, tool=raw.name, raw=raw.arguments, repair=raw.repair, extra=raw.extra)
    try:
        return Call(**(dict(call) | {"args": _DECODER.decode(raw.arguments)}))
    except (ValueError, RecursionError):
        return call.model_copy(update={"problem": "its arguments are not a valid JSON object"})


def text_calls(text: str) -> tuple[Call, ...]:
    """The JSON's own end closes a block, so a call may hold code fences of its own."""
    calls = []
    position = 0
    for _ in range(MOST_BLOCKS):
        if not (opening := _OPENING.search(text, position)):
            break
        position = opening.end()
        try:
            fields, position = _DECODER.raw_decode(text, position)
            calls.append(Call(tool=fields.pop("tool"), args=fields))
        except (ValueError, RecursionError, KeyError, TypeError, AttributeError):
            if opening[1].lower() == "tool":
                calls.append(
                    Call(tool="", problem='a tool block must hold one valid JSON object with a "tool" key')
                )
    return tuple(calls)


class ModelSeat(Seat):
    def __init__(self, context: StepContext, options: ModelOptions | None = None) -> None:
        super().__init__(context)
        options = options or context.settings.model
        assert options
        self._options = options
        self._client = ModelClient(self._options)
        self._context_size: int | None = None
        self._conversation = ConversationBuilder()
        self._told = 0
        self._written = ""
        """The text of the reply that is arriving, if the calls are in it."""

    async def get_ready(self) -> None:
        context = self.context
        self._context_size = context.context_size = await self._find_context_size()
        system = self._render("system")
        if self._options.tool_calls == "text":
            opening = ev.Prompted(
                seat=context.name, role="system", text=f"{system}\n\n{self._render('text_tools')}"
            )
        else:
            opening = ev.Prompted(
                seat=context.name, role="system", text=system, tools=tool_schemas(context.brief)
            )
        parts = [self._render("task"), handover_note(context.name, context.history)]
        if tenure(context.history) is not context.history:
            parts += describe_boards(context.history)
        task = ev.Prompted(seat=context.name, role="user", text="\n\n".join(filter(None, parts)))
        takeovers = (
            event.seq for event in context.history if isinstance(event, ev.Briefed) and event.takeover
        )
        held_since = max(takeovers, default=0)
        already_given = sum(
            isinstance(event, ev.Prompted) and event.seq > held_since for event in context.history
        )
        for prompt in (opening, task)[already_given:]:
            context.log(prompt)

    async def work(self) -> None:
        context = self.context
        while True:
            await context.finish_step()
            if self._has_just_submitted() and not await context.stay_on_call():
                return
            await context.begin_step()
            self._tell_news()
            await self._take_step()

    async def _take_step(self) -> None:
        try:
            self.context.log(self._step_from(await self._ask()))
        except Slip as slip:
            self.context.log(self._unread_step(slip))

    def _has_just_submitted(self) -> bool:
        context = self.context
        step, since = context.last_step()
        if step is None or any(map(context.is_called_by, since)):
            return False
        if not step.calls:
            # Called back by a message that needs nothing, a model often just says so.
            return context.state.submitted
        return any(call.tool == "submit" and result and result.ok for call, result in context.last_calls())

    def _tell_news(self, *reminders: str) -> None:
        context = self.context
        context.chat.read()
        news = [*gather_news(context.name, context.history, self._told), *reminders]
        step, since = context.last_step()
        if step and not any(isinstance(event, ev.Prompted) for event in since):
            if step.malformed and not step.calls:
                news.insert(0, self._render("no_call"))
            if (steps_left := (context.brief.allowance.max_steps or 0) - step.number) in WARN_AT_STEPS_LEFT:
                news.append(f"[You have {steps_left} steps left.]")
        if news:
            context.log(ev.Prompted(seat=context.name, role="user", text="\n\n".join(news)))
        self._told = context.journal.state.seq

    async def _ask(self) -> Reply:
        context, has_guessed = self.context, False
        while True:
            conversation = self._conversation.after(context.history)
            if self._is_nearly_full(conversation) and self._make_room():
                continue
            try:
                return await self._reply_to(conversation)
            except ContextFull as full:
                if self._make_room():
                    continue
                if isinstance(full, OverRateLimit):
                    raise ProviderError(str(full)) from None
                raise LimitReached("context_limit") from None
            except Unexplained as error:
                is_long = self._tokens_in(conversation) > _SMALLEST_CONTEXT
                if has_guessed or not is_long or not self._make_room():
                    raise
                has_guessed = True
                self._note_retry(f"{error} (the context may be full)", 0)

    async def _find_context_size(self) -> int | None:
        return await in_thread(context_size, self._options)

    async def _reply_to(self, conversation: Conversation) -> Reply:
        self._written = ""
        return await self._client.complete(
            conversation.messages,
            conversation.tools,
            on_text=self._show_text,
            on_retry=self._note_retry,
            on_call=self._show_call,
        )

    def _show_text(self, kind: TextKind, text: str) -> None:
        self.context.stream.add(kind, text)
        if kind == "text" and self._options.tool_calls == "text":
            self._written += text
            if openings := list(_OPENING.finditer(self._written)):
                self._show_call("", self._written[openings[-1].end() :])

    def _show_call(self, name: str, written: str) -> None:
        """A call in a reply's text has its name among its arguments."""
        arguments = arguments_so_far(written)
        if arguments is not None and isinstance(tool := name or arguments.get("tool"), str):
            self.context.stream.draft(tool, arguments)

    def _is_nearly_full(self, conversation: Conversation) -> bool:
        """Some servers silently truncate a long prompt, and would drop the spec first."""
        size = self._context_size
        return size is not None and self._tokens_in(conversation) > _FULL_AT * size

    def _tokens_in(self, conversation: Conversation) -> float:
        step, since = self.context.last_step()
        tokens = conversation.characters / _CHARACTERS_A_TOKEN
        if step and step.usage and not any(isinstance(event, ev.Compacted) for event in since):
            tokens = max(tokens, (step.usage.input_tokens or 0) + (step.usage.output_tokens or 0))
        return tokens

    def _make_room(self) -> bool:
        if compaction := make_room(self.context.name, self.context.history):
            self.context.log(compaction)
            if boards := describe_boards(self.context.history):
                self._tell_news(*boards)
        return compaction is not None

    def _step_from(self, reply: Reply) -> ev.Stepped:
        context = self.context
        is_text = self._options.tool_calls == "text"
        calls = within_limit(text_calls(reply.text) if is_text else map(native_call, reply.calls))
        malformed = next(filter(None, (problem_with(context.tools, call) for call in calls)), None)
        if not (calls or context.state.submitted or context.brief.supervises):
            malformed = "it called no tool"
        if malformed and reply.finish_reason == "length":
            malformed += " (it was cut off at the output limit)"
        return ev.Stepped(
            seat=context.name,
            number=context.state.steps + 1,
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

    def _unread_step(self, slip: Slip) -> ev.Stepped:
        """The server kept the reply and its token counts, so as with a retry, none are counted."""
        context = self.context
        number = context.state.steps + 1
        problem = f"the server could not read it ({slip})"
        return ev.Stepped(
            seat=context.name,
            number=number,
            calls=(Call(id=f"slip{number:05}", tool="", problem=problem),),
            malformed=problem,
            cost=None if context.brief.allowance.max_cost is None else 0.0,
        )

    def _note_retry(self, reason: str, seconds: float) -> None:
        self._written = ""
        text = f"Trying again in {seconds:.0f} s: {reason}"
        self.context.log(ev.Notice(seat=self.context.name, level="warning", text=text))

    def _render(self, name: str) -> str:
        return render(
            name, self.context.settings.model_copy(update={"model": self._options}), self.context.brief
        )


class TrainerSeat(NamedSeat):
    """A model's seat whose replies come from the training environment. No config file can name one."""

    max_steps: int | None = None


class ModelLoader(SeatLoader):
    def parse(self, entry: SeatEntry) -> SeatSpec:
        text, named = entry.text, entry.named or NamedSeat(model=entry.text)
        spec = SeatSpec(
            kind="model",
            text=text,
            label=text,
            named=named.model_copy(update={"prompt": None}),
            prompts=entry.prompts(),
        )
        if isinstance(named, TrainerSeat):
            return spec
        if named.model.lower() in PERSONAS:
            raise InputError(f"{text!r} is not a model; did you mean bot:{named.model.lower()}?")
        if (agent := f"agent:{named.model.lower()}") in SEAT_KINDS["agent"].usage.split(", "):
            raise InputError(f"{text!r} is not a model; did you mean {agent}?")
        if named.model.partition(":")[0].lower() == TRAINER:
            raise InputError(
                f"{text!r} is a seat only in pairlab.training; give a model, bot:PERSONA or script:FILE"
            )
        try:
            provider = find_route(named).provider
        except InputError:
            if entry.seat_names and "/" not in text:
                raise InputError(f"no seat is named {text!r}; {suggest(text, entry.seat_names)}") from None
            raise
        return spec.model_copy(
            update={"provider": provider, "is_priced": has_price(named), "is_free": is_free(named)}
        )

    def prepare(self, spec: SeatSpec, seat: SeatSettings, warn: Warn) -> SeatSettings:
        named, asked = spec.named, seat.allowance
        assert named
        seat = seat.model_copy(update={"prompts": spec.prompts, "instructions": named.instructions.strip()})
        max_steps, max_cost = asked.max_steps or DEFAULT_MAX_STEPS, None
        if isinstance(named, TrainerSeat):
            return seat.model_copy(update={"allowance": SeatLimits(max_steps=named.max_steps or max_steps)})
        check_model(named)
        if may_cut_silently(named):
            warn(
                f"{named.model} has no context_size, so Ollama may silently cut seat {seat.name}'s spec;"
                f" give a named seat one in {config_file()}."
            )
        if spec.is_priced:
            max_cost = asked.max_cost or DEFAULT_MAX_COST
        elif asked.max_cost is not None:
            raise no_price_for_limit(named)
        else:
            warn(
                f"{named.model} has no known price, "
                f"so only the step limit ({max_steps}) holds for seat {seat.name}."
            )
        limits = SeatLimits(max_steps=max_steps, max_cost=max_cost)
        return seat.model_copy(update={"model": named.model_options(), "allowance": limits})

    def make_seat(self, context: SeatContext) -> Seat:
        return ModelSeat(context)

    def choices(self) -> Iterable[SeatChoice]:
        return [
            SeatChoice("Models", model, f"uses {provider.variable}")
            for provider in found_providers()
            for model in provider.models
        ]
