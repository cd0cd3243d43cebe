"""A seat's SPEC, parsed once, and the interface by which each kind of seat is loaded."""

from __future__ import annotations

import functools
import hashlib
import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import JsonValue

from pairlab.config import NamedSeat, config_file, load_config
from pairlab.data import Data
from pairlab.errors import InputError
from pairlab.files import typed_path
from pairlab.record.settings import Role, SeatLimits, SeatSettings, Spec
from pairlab.sandbox.setup import Recipe
from pairlab.seat_kinds import POOL, SEAT_KINDS, SPEC_FORMS, SeatTraits, kind_of
from pairlab.seats.prompt_templates import load_prompts
from pairlab.session.seat_context import Seat, SeatContext
from pairlab.tasks.model import Task
from pairlab.vcs.store import Store

Warn = Callable[[str], None]

# How a model is reached, which has no bearing on what it does.
_FREE_TO_CHANGE = {"api_key_env", "retries", "reply_timeout", "prompt"}
_BUILTIN_SYSTEM_PROMPT = "sha256:e83a5253affcca60"
"""Its digest in the first release. It stands while the template tells a benchmark's seats the same."""


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:16]


class SeatSpec(Data):
    """It holds what its files held, and names keys without holding one. So any machine can seat it."""

    kind: str
    text: str
    """As `--seat` takes it, in one spelling. A script is given by its file's name alone."""
    label: str
    named: NamedSeat | None = None
    """For every model, named or not, so that another machine's config file has no say."""
    prompts: dict[str, str] = {}
    script: str | None = None
    is_trusted: bool = False
    """Whether it may work on a built-in task with no sandbox, without anyone being asked."""
    provider: str | None = None
    is_priced: bool = True
    """Whether what it costs can be known, even if that is nothing."""
    is_free: bool = True

    @property
    def traits(self) -> SeatTraits:
        return SEAT_KINDS[self.kind]

    def behaviour(self) -> dict[str, JsonValue]:
        """All that decides how it behaves. Experiments store this, so its keys and digests must stay."""
        options = (
            self.named.model_dump(mode="json", exclude=_FREE_TO_CHANGE, exclude_defaults=True)
            if self.named
            else {}
        )
        texts = {f"{name} prompt": text for name, text in self.prompts.items()}
        texts |= {"instructions": options.pop("instructions", ""), "script": self.script or ""}
        digests = {name: f"sha256:{digest(text)}" for name, text in texts.items() if text}
        if self.prompts.get("system") == load_prompts(None)["system"]:
            digests["system prompt"] = _BUILTIN_SYSTEM_PROMPT
        return {"name": self.text, **options, **digests}

    def prepare(self, name: str, specs: tuple[Spec, ...], limits: SeatLimits, warn: Warn) -> SeatSettings:
        """Its settings as seat `name`. This checks its keys on this machine, and may block."""
        seat = SeatSettings(name=name, kind=self.kind, label=self.label, specs=specs, allowance=limits)
        return loader_of(self.kind).prepare(self, seat, warn)


@dataclass(frozen=True)
class SeatEntry:
    """A SPEC as it was typed, with the named seat that it stands for."""

    text: str
    folder: Path
    """Its relative paths start here."""
    named: NamedSeat | None = None
    seat_names: tuple[str, ...] = ()
    """Those that it might have meant, if it is none of them."""
    role: Role = "builder"

    def prompts(self) -> dict[str, str]:
        replacement = self.named and self.named.prompt
        path = self.folder / typed_path(replacement) if replacement else None
        return load_prompts(path, self.role)

    @property
    def argument(self) -> str:
        """What follows the kind and its colon."""
        return self.text.partition(":")[2].strip()


@dataclass(frozen=True)
class SeatChoice:
    group: str
    spec: str
    description: str


class SeatLoader(ABC):
    """Takes one kind of seat from its SPEC to a `Seat`. `SEAT_KINDS` lists the loaders."""

    @abstractmethod
    def parse(self, entry: SeatEntry) -> SeatSpec:
        """Read and check all that needs no key."""

    @abstractmethod
    def make_seat(self, context: SeatContext) -> Seat: ...

    def is_trusted(self, entry: SeatEntry) -> bool:
        return False

    def prepare(self, spec: SeatSpec, seat: SeatSettings, warn: Warn) -> SeatSettings:
        """Fill in the settings that are recorded. `seat` has the limits that were asked for."""
        return seat.model_copy(update={"allowance": SeatLimits(max_steps=seat.allowance.max_steps)})

    def add_files(
        self, seat: SeatSettings, task: Task, store: Store, base: str, *, is_solo: bool
    ) -> SeatSettings:
        """Put whatever the seat needs of its task into the session's store."""
        return seat

    async def check(self, seat: SeatSettings, recipe: Recipe, warn: Warn) -> None:  # noqa: B027
        """Raise InputError if the seat could not start in the session's sandbox."""

    def choices(self) -> Iterable[SeatChoice]:
        """The seats of this kind that can be had here, for the home screen. It must be quick."""
        return ()


@functools.cache
def loader_of(kind: str) -> SeatLoader:
    loader: type[SeatLoader] = pkgutil.resolve_name(SEAT_KINDS[kind].loader)
    return loader()


def is_trusted(spec: str) -> bool:
    """As `SeatSpec.is_trusted`, without reading any file."""
    kind = kind_of(spec)
    # A bare word other than `human` may name any seat of the config file.
    is_plain = kind != POOL and (":" in spec or SEAT_KINDS[kind].is_person)
    return is_plain and loader_of(kind).is_trusted(SeatEntry(spec.strip(), Path()))


class SeatParser:
    def __init__(self, folder: Path = Path(), named: Mapping[str, NamedSeat] | None = None) -> None:
        """Paths start from `folder`, also in the `named` seats, which come before the config file's."""
        self._folder = folder
        self._named = {
            name.lower(): SeatEntry(name, origin, seat)
            for seats, origin in ((load_config().seats, config_file().parent), (named or {}, folder))
            for name, seat in seats.items()
        }

    def parse(self, spec: str, role: Role = "builder") -> SeatSpec:
        """This blocks while litellm loads, if the seat is a model."""
        text, kind = spec.strip(), kind_of(spec)
        if role == "repairer" and (kind == POOL or SEAT_KINDS[kind].knows_the_reference):
            why = "is chosen as a teammate" if kind == POOL else "knows the reference solution"
            raise InputError(
                f"{text} {why}, so it cannot repair; give auto, a model, an agent, script:FILE or human"
            )
        if kind == POOL:
            raise InputError(f"{text} is a seat only for run and play; name one of its candidates here")
        is_named = text.lower() in self._named and ":" not in text and not SEAT_KINDS[kind].is_person
        entry = SeatEntry(text, self._folder, seat_names=tuple(self._named))
        if is_named or kind == "model":
            entry = self._named.get(text.lower(), entry)
            kind = entry.named.kind if entry.named else "model"
        if not text or (SEAT_KINDS[kind].is_person and ":" in text):
            raise InputError(f"{text!r} is not a seat; give {SPEC_FORMS}")
        if role == "supervisor" and not SEAT_KINDS[kind].can_supervise:
            raise InputError(
                f"{text} needs a workspace, so it cannot supervise; give a model, script:FILE or human"
            )
        parsed = loader_of(kind).parse(replace(entry, role=role))
        label = text if entry.named else parsed.label
        return parsed.model_copy(update={"label": label, "is_trusted": loader_of(kind).is_trusted(entry)})


def is_free(named: NamedSeat) -> bool:
    return named.price is not None and not any(named.price.model_dump().values())


def no_price_for_limit(named: NamedSeat) -> InputError:
    return InputError(
        f"{named.model} has no known price, so --max-cost could not be kept;"
        f" drop it, or give a named seat a price in {config_file()}"
    )
