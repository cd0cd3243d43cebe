"""What a live viewer gets: the log's events, and the streamed updates that are never logged."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal

from pairlab.data import Data
from pairlab.record.events import Event, from_fields
from pairlab.record.settings import SeatName

Channel = Literal["reasoning", "text", "output"]


class Delta(Data):
    """A piece of a reply or of a command's output, as it streams. The whole is logged afterwards."""

    kind: Literal["delta"] = "delta"
    audience: tuple[SeatName, ...] = ()
    seat: SeatName
    channel: Channel
    text: str


class Draft(Data):
    """The tool call that a seat is still writing. Each replaces the last, so a late viewer lacks nothing."""

    kind: Literal["draft"] = "draft"
    audience: tuple[SeatName, ...] = ()
    seat: SeatName
    tool: str
    path: str = ""
    old: str = ""
    """What an edit replaces."""
    text: str = ""
    """The end of the code, command or message so far."""
    skipped: int = 0
    """How many lines come before `text`."""


class Tick(Data):
    """The session's clock, once the viewer has caught up and then every second while the session runs."""

    kind: Literal["tick"] = "tick"
    time: float


Update = Event | Delta | Draft | Tick

_STREAMED: dict[str, type[Delta | Draft | Tick]] = {"delta": Delta, "draft": Draft, "tick": Tick}


def read_update(fields: Mapping[str, Any]) -> Update | None:
    """The update that these JSON fields describe, or None for a kind from a later version."""
    shape = _STREAMED.get(str(fields.get("kind")))
    return shape.model_validate(fields) if shape else from_fields(fields)
