"""Turns the seats that an experiment names into what a job carries. It needs no key."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from pydantic import JsonValue

from pairlab.config import Config, NamedSeat, config_file, load_config
from pairlab.errors import InputError, suggest
from pairlab.experiments.job import JobSeat
from pairlab.files import read_text, typed_path
from pairlab.launch.seating import settle_seat
from pairlab.llm.checks import has_price
from pairlab.llm.route import find_route
from pairlab.record.settings import Brief, Member, SeatKind, SeatLimits, SeatSettings, Spec, Terms
from pairlab.seats.acp.program import anchored
from pairlab.seats.bot.personas import PERSONAS
from pairlab.seats.prompt_templates import load_prompts, render

# How a model is reached, which has no bearing on what it does.
_FREE_TO_CHANGE = {"api_key_env", "retries", "reply_timeout", "prompt"}


@dataclass(frozen=True)
class Occupant:
    seat: JobSeat
    kind: SeatKind
    provider: str | None = None
    is_priced: bool = True
    """Whether what it costs can be known, even if that is nothing."""
    is_free: bool = True

    @property
    def scripted(self) -> bool:
        return self.kind in ("script", "bot")

    def settings(self) -> dict[str, JsonValue]:
        """All that decides how it behaves."""
        seat = self.seat
        options = seat.named.model_dump(exclude=_FREE_TO_CHANGE, exclude_defaults=True) if seat.named else {}
        texts = {f"{name} prompt": text for name, text in seat.prompts.items()}
        texts |= {"instructions": options.pop("instructions", ""), "script": seat.script or ""}
        digests = {name: f"sha256:{digest(text)}" for name, text in texts.items() if text}
        return {"name": seat.spec, **options, **digests}


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:16]


class Occupants:
    def __init__(self, named: Mapping[str, NamedSeat], folder: Path) -> None:
        """Paths in the experiment file start from `folder`."""
        self._folder = folder
        self._named = {
            name.lower(): (name, seat, origin)
            for seats, origin in ((load_config().seats, config_file().parent), (named, folder))
            for name, seat in seats.items()
        }

    def find(self, spec: str) -> Occupant:
        """This blocks while litellm loads."""
        kind, colon, rest = spec.partition(":")
        kind = kind.strip().lower()
        if kind == "human":
            raise InputError("an experiment runs unattended, so it seats no person; use: pairlab study")
        if colon and kind == "pool":
            raise InputError("a pool's choices would unbalance an experiment; use: pairlab teammates run")
        if kind == "script" and rest.strip():
            path = self._folder / typed_path(rest.strip())
            _settle(f"script:{path}")
            return Occupant(JobSeat(spec=f"script:{path.name}", script=read_text(path)), "script")
        if colon and kind == "acp":
            seat = JobSeat(spec=anchored(NamedSeat(model=f"acp:{rest}"), self._folder).model)
            return Occupant(seat, "acp", is_priced=False, is_free=False)
        if colon and kind in ("script", "bot"):
            settled = _settle(spec)
            seat = JobSeat(spec=settled.label if settled.kind == "bot" else spec)
            return Occupant(seat, settled.kind, is_priced=settled.scripted, is_free=settled.scripted)
        return self._model(spec)

    def _model(self, spec: str) -> Occupant:
        label, named, origin = self._named.get(spec.lower()) or (spec, NamedSeat(model=spec), self._folder)
        if named.command is not None:
            prompts = load_prompts(origin / typed_path(named.prompt) if named.prompt else None)
            agent = anchored(named, origin).model_copy(update={"prompt": None})
            seat = JobSeat(spec=label, named=agent, prompts=prompts)
            _try_prompts(seat)
            return Occupant(seat, "acp", is_priced=False, is_free=False)
        if named.model.lower() in PERSONAS:
            raise InputError(f"{spec!r} is not a model; did you mean bot:{named.model.lower()}?")
        try:
            provider = find_route(named).provider
        except InputError:
            if self._named and "/" not in spec and spec.lower() not in self._named:
                raise InputError(f"no seat is named {spec!r}; {suggest(spec, self._named)}") from None
            raise
        prompts = load_prompts(origin / typed_path(named.prompt) if named.prompt else None)
        seat = JobSeat(spec=label, named=named.model_copy(update={"prompt": None}), prompts=prompts)
        _try_prompts(seat)
        is_free = named.price is not None and not any(named.price.model_dump().values())
        return Occupant(seat, "model", provider, is_priced=has_price(named), is_free=is_free)


def _settle(spec: str) -> SeatSettings:
    return settle_seat("A", spec, (), SeatLimits(), Config(), lambda _: None)


def _try_prompts(seat: JobSeat) -> None:
    """A slip in a template must not wait to be found until other conditions have spent money."""
    specs, allowance = (Spec(feature=1, title="", text=""),), SeatLimits(max_steps=1, max_cost=1)
    team = tuple(Member(name=name, kind="model", label=seat.spec) for name in "AB")
    terms = Terms(task="", language="", base="0" * 40, test_command="", sandbox="none")
    settings = SeatSettings(**dict(team[0]), specs=specs, model=seat.named, prompts=seat.prompts)
    for name in seat.prompts:
        render(name, settings, Brief(terms=terms, team=team, specs=specs, allowance=allowance))
