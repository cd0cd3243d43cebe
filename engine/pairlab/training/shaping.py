"""Rewards before the end, as differences of a potential, so that they cannot change the best policy."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from pairlab.errors import InputError
from pairlab.record import events as ev
from pairlab.record.state import State


@dataclass(frozen=True, kw_only=True)
class Shaping:
    forecast: float = 0
    """How much the potential falls while the work would conflict."""
    promises: float = 0
    """How much it rises when every promise is kept, or falls when every one is broken."""
    discount: float = 1
    """The trainer's own discount for one step."""

    def __post_init__(self) -> None:
        if not (0 <= self.forecast < math.inf and 0 <= self.promises < math.inf):
            raise InputError("a weight of Shaping is out of range; give a number of 0 or more")
        if not 0 < self.discount <= 1:
            raise InputError(f"discount is {self.discount:g}; give a number above 0 and at most 1")


def potential(shaping: Shaping, state: State, events: Sequence[ev.Event]) -> float:
    if state.verdict:
        return 0.0
    conflicts = state.forecast is not None and state.forecast.status == "conflict"
    kept = _promises_kept(events) if shaping.promises else 0.0
    return shaping.promises * kept - shaping.forecast * conflicts


def _promises_kept(events: Sequence[ev.Event]) -> float:
    """Those kept less those broken, as a share of all, so that making many earns no more than one."""
    latest = {
        str(event.data["id"]): str(event.data["status"])
        for event in events
        if isinstance(event, ev.ProtocolEvent)
        and (event.protocol, event.label, event.data.get("kind")) == ("contracts", "status", "promise")
    }
    statuses = Counter(latest.values())
    made = statuses["open"] + statuses["kept"] + statuses["broken"]
    return (statuses["kept"] - statuses["broken"]) / made if made else 0.0
