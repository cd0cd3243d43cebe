"""What a researcher must know before trusting an export, and that the study file's hash cannot tell."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from pairlab.analysis.loading.facts import lost_a_seat
from pairlab.record import events as ev
from pairlab.record.settings import Settings
from pairlab.record.wording import listed
from pairlab.study.stored import HASH_FACTOR

_OF_ONE_SESSION = {"name", "specs", "solution"}


def doubts_about(logs: Mapping[Path, Sequence[ev.Event]]) -> Iterator[str]:
    every = [log[0].settings for log in logs.values() if isinstance(log[0], ev.Started)]
    if broken := [folder.name for folder, log in logs.items() if lost_a_seat(log)]:
        yield (
            f"A seat broke down in {listed(broken, 4)}, so a verdict there may be no fault of the team's."
            " See the seat_failed column."
        )
    if tasks := _varying((one.terms.task, one.features, one.task_hash) for one in every):
        yield f"The task's own files changed between sessions, in: {listed(tasks)}."
    if conditions := _varying(partner for one in every for partner in _partners(one)):
        yield f"The partner changed between sessions while the study file did not, in: {listed(conditions)}."
    given = {name for one in every for seat in one.seats if seat.agent for name in seat.agent.variables}
    if unset := [f"${name}" for name in sorted(given) if not os.environ.get(name, "").strip()]:
        yield (
            f"An agent was given {listed(unset)}, and may have written that into a file. It was not looked"
            " for, since this shell lacks it. Set it, and export again before you publish."
        )


def _partners(settings: Settings) -> Iterator[tuple[str, Hashable, str]]:
    """A script, a prompt and a seat of the config file are read afresh for each session."""
    for seat in settings.seats:
        if (trial := settings.trial) and seat.kind != "human":
            yield (
                trial.condition,
                trial.factors.get(HASH_FACTOR),
                seat.model_dump_json(exclude=_OF_ONE_SESSION),
            )


def _varying(seen: Iterable[tuple[str, Hashable, str | None]]) -> list[str]:
    """The names that have two values under one key."""
    values: dict[tuple[str, Hashable], set[str | None]] = defaultdict(set)
    for name, key, value in seen:
        values[name, key].add(value)
    return sorted({name for (name, _), found in values.items() if len(found) > 1})
