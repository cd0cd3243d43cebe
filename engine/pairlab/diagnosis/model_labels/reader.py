"""Has one model read any number of sessions, within one budget."""

from __future__ import annotations

import hashlib
import json
import math
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pairlab.catalog.listing import read_state
from pairlab.config import ModelOptions, config_file, load_config
from pairlab.diagnosis.model_labels.labels import (
    Checker,
    Discarded,
    Key,
    QuotedFinding,
    Reading,
    labels_in,
    log_digest,
    save_reading,
    saved_readings,
)
from pairlab.diagnosis.model_labels.prompt import INSTRUCTIONS, LEVELS, Fitted, Passage, fit, passages_of
from pairlab.errors import InputError, PairlabError
from pairlab.llm.checks import check_model, context_size, has_price
from pairlab.llm.client import ContextFull, ModelClient
from pairlab.llm.failures import Refusal
from pairlab.llm.litellm_loader import load_litellm
from pairlab.llm.route import cost_of, find_route
from pairlab.record.log import open_store, read_events
from pairlab.text.wording import money
from pairlab.threads import in_thread

MOST_TOKENS = 48_000
"""For one request and its answer, whatever the context size. More is costly and less accurate."""
ANSWER_TOKENS = 2000
CHARACTERS_A_TOKEN = 3
LEAST_ROOM = 1500
MOST_PARTS = 20

_ASK_AGAIN = 'Reply now with the JSON object alone. It starts with {"labels": ['


class OverBudget(PairlabError):
    """The next request could pass the cap, so it was not made. Cached readings still cost nothing."""


class NoReading(PairlabError):
    """This session could not be read. Nothing is cached, and other sessions may fare better."""


class Reader:
    """Reads one session at a time. `spent` is None once any request's cost is unknown."""

    def __init__(
        self, label: str, options: ModelOptions, max_cost: float | None, tell: Callable[[str], None]
    ) -> None:
        self.label, self.max_cost = label, max_cost
        self.spent: float | None = 0.0
        self.requests = 0
        self._options, self._tell = options, tell
        self._tokens = min(context_size(options) or MOST_TOKENS, MOST_TOKENS)

    @classmethod
    def named(
        cls, spec: str, *, max_cost: float | None = None, tell: Callable[[str], None] = lambda _: None
    ) -> Reader:
        """`spec` is PROVIDER/MODEL or a named seat. This blocks while litellm loads."""
        spec = spec.strip()
        options = load_config().model(spec, "--model")
        if max_cost is not None and not 0 <= max_cost < math.inf:
            raise InputError(f"--max-cost is {max_cost:g}; give dollars, such as 2.50")
        check_model(options)
        if max_cost is not None and not has_price(options):
            raise InputError(
                f"{spec} has no known price, so --max-cost cannot hold;"
                f" drop it, or give a named seat a price in {config_file()}"
            )
        return cls(spec, _with_zero_temperature(options), max_cost, tell)

    async def read(self, folder: Path) -> Reading:
        """The cached reading, which costs nothing, or else a new one.

        Besides OverBudget and NoReading, it raises InputError for a damaged log or cache, and ProviderError
        if the model cannot be reached.
        """
        key = await self.key(folder, INSTRUCTIONS)
        for reading in await in_thread(saved_readings, folder):
            if reading.key == key:
                return reading
        reading = await self._read_uncached(key, *await in_thread(_load, folder))
        try:
            await in_thread(save_reading, folder, reading)
        except InputError as error:
            self._tell(f"The reading is not cached: {error}")
        return reading

    async def key(self, folder: Path, instructions: str) -> Key:
        """Take it before reading: if the log then grows, the answer is stale and never wrongly fresh."""
        options = self._options.model_dump(include={"model", "base_url", "sampling", "context_size"})
        log = await in_thread(log_digest, folder)
        return Key(model=_digest(options), prompt=_digest([instructions, LEVELS]), log=log)

    async def answer(self, folder: Path, instructions: str) -> list[Any]:
        """The unchecked `labels` that other instructions ask for, of the whole session at once."""
        passages, _ = await in_thread(_load, folder)
        answers, _ = await self._ask_to_fit(instructions, passages, most_parts=1)
        return answers

    async def _read_uncached(self, key: Key, passages: Sequence[Passage], seats: list[str]) -> Reading:
        if len(seats) < 2:
            raise NoReading("one seat worked alone, so there is no coordination to read")
        spent, requests = self.spent, self.requests
        answers, fitted = await self._ask_to_fit(INSTRUCTIONS, passages, MOST_PARTS)
        checked = list(map(Checker(passages, seats).check, answers))
        return Reading(
            model=self.label,
            key=key,
            at=datetime.now(UTC).isoformat(timespec="seconds"),
            labels=_distinct([label for label in checked if isinstance(label, QuotedFinding)]),
            discarded=tuple(label for label in checked if isinstance(label, Discarded)),
            requests=self.requests - requests,
            shortened=fitted.level > 0,
            cost=None if spent is None or self.spent is None else round(self.spent - spent, 6),
        )

    async def _ask_to_fit(
        self, instructions: str, passages: Sequence[Passage], most_parts: int
    ) -> tuple[list[Any], Fitted]:
        while True:
            tokens = self._tokens - min(ANSWER_TOKENS, self._tokens // 4)
            room = tokens * CHARACTERS_A_TOKEN - len(instructions)
            if room < LEAST_ROOM or len((fitted := fit(passages, room)).parts) > most_parts:
                raise NoReading(f"the session is too long for the context of {self.label}")
            await self._check_budget(instructions, fitted.parts)
            try:
                return [raw for part in fitted.parts for raw in await self._ask(instructions, part)], fitted
            except Refusal as refusal:
                raise NoReading(str(refusal)) from None
            except ContextFull:
                refused = (len(instructions) + max(map(len, fitted.parts))) // CHARACTERS_A_TOKEN
                self._tokens = min(self._tokens, refused + ANSWER_TOKENS) * 2 // 3

    async def _ask(self, instructions: str, log: str) -> list[Any]:
        for ending in ("That is the end of the log. Give your labels.", _ASK_AGAIN):
            await self._check_budget(instructions, [log])
            messages = [
                {"role": "system", "content": instructions},
                {"role": "user", "content": f"{log}\n{ending}"},
            ]
            reply = await ModelClient(self._options).complete(
                messages, None, on_text=lambda *_: None, on_retry=self._note_retry
            )
            self.requests += 1
            self.spent = None if self.spent is None or reply.cost is None else self.spent + reply.cost
            if (labels := labels_in(reply.text)) is not None:
                return labels
        fault = (
            "was cut off at its output limit" if reply.finish_reason == "length" else "gave no list of labels"
        )
        raise NoReading(f"{self.label} was asked twice, and {fault}")

    async def _check_budget(self, instructions: str, logs: Sequence[str]) -> None:
        if self.max_cost is None:
            return
        estimate = await in_thread(self._estimate, instructions, logs)
        if self.spent is None or self.spent + estimate > self.max_cost:
            raise OverBudget(
                f"reading it could cost {money(estimate)}, which would pass the cap of {money(self.max_cost)}"
            )

    def _estimate(self, instructions: str, logs: Sequence[str]) -> float:
        usages = (
            load_litellm().Usage(
                prompt_tokens=len((instructions + log).encode()) // CHARACTERS_A_TOKEN,
                completion_tokens=ANSWER_TOKENS,
            )
            for log in logs
        )
        route = find_route(self._options)
        return sum(cost_of(usage, route, self._options.price) or 0 for usage in usages)

    def _note_retry(self, reason: str, seconds: float) -> None:
        self._tell(f"Asking {self.label} again in {seconds:.0f} s: {reason}")


def _with_zero_temperature(options: ModelOptions) -> ModelOptions:
    """At temperature 0, unless the user set one or the model takes none."""
    steady = options.model_copy(update={"sampling": {"temperature": 0} | options.sampling})
    try:
        check_model(steady)
    except InputError:
        return options
    return steady


def _load(folder: Path) -> tuple[list[Passage], list[str]]:
    events = read_events(folder)
    state = read_state(folder, events)
    return passages_of(events, state, open_store(folder)), list(state.seats)


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def _distinct(labels: Sequence[QuotedFinding]) -> tuple[QuotedFinding, ...]:
    """The parts of a long log overlap, so a label can come twice."""
    first: dict[object, QuotedFinding] = {}
    for label in labels:
        first.setdefault((label.finding.kind, label.finding.seat, label.finding.at), label)
    return tuple(first.values())
