"""Two sessions on the same features, and the point at which they part if they share a past."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pairlab.diagnosis.findings import Diagnosis
from pairlab.diagnosis.history import History, read_history
from pairlab.diagnosis.run_checks import diagnose
from pairlab.errors import InputError
from pairlab.record import events as ev
from pairlab.record.state import Message, SeatState, State
from pairlab.text.clean import squeeze
from pairlab.text.events import when
from pairlab.text.wording import listed
from pairlab.vcs import diffs


@dataclass(frozen=True)
class Side:
    folder: Path
    history: History
    diagnosis: Diagnosis

    @property
    def state(self) -> State:
        return self.history.state

    @property
    def name(self) -> str:
        """Its id, and that it is a fork, or the run that it was imported from."""
        imported = self.history.imported
        origin = "fork" if self.state.forked else imported.run_name if imported else ""
        return squeeze(f"{self.state.origin.id} {origin}", 80)

    @property
    def messages(self) -> list[ev.Sent]:
        return [entry.event for entry in self.state.story if isinstance(entry, Message)]

    def patch(self, seat: SeatState) -> str | None:
        """A seat's final work, or None if the record does not hold it."""
        if seat.patch is not None and not self.state.forked:
            return seat.patch
        store = self.history.store
        return diffs.patch(store, self.state.base, seat.tree).decode(errors="replace") if store else None


@dataclass(frozen=True)
class Share:
    """Features that one seat holds on each side. The two seats' letters may differ."""

    features: tuple[int, ...]
    seats: tuple[str, str]

    @property
    def title(self) -> str:
        return f"Feature {'+'.join(map(str, self.features))}"


@dataclass(frozen=True)
class Comparison:
    sides: tuple[Side, Side]
    task: str
    features: tuple[int, ...]
    shares: tuple[Share, ...]
    last_shared: ev.Event | None
    """None unless one is a fork of the other, or both come from one session."""

    @property
    def parting(self) -> str:
        """In words, or empty."""
        if (event := self.last_shared) is None:
            return ""
        words = f"They part after event {event.seq}" + f", at {when(event)}" * (event.time is not None)
        for fork in (one for side in self.sides for one in side.history.events if isinstance(one, ev.Forked)):
            if fork.dropped == event.seq + 1:
                return f"{words}: a fork left out a message, and copied the rest up to {fork.parent_event}"
        return words


def compare(first: Path, second: Path) -> Comparison:
    if first.resolve() == second.resolve():
        raise InputError(f"{first} is named twice; name two different sessions")
    left, right = read_history(first), read_history(second)
    one, other = (side.state.origin.settings for side in (left, right))
    if (one.repository or other.repository) and one.goals != other.goals:
        raise InputError(
            "these sessions have different goals; name two with the same, such as one and its fork"
        )
    if _work(left) != _work(right):
        raise InputError(
            f"the first session is on {_work(left)}, and the second on {_work(right)};"
            " name two with the same task and features"
        )
    owners = _owners(left), _owners(right)
    shares: dict[tuple[str, str], list[int]] = {}
    for feature in sorted(owners[0]):
        shares.setdefault((owners[0][feature], owners[1][feature]), []).append(feature)
    return Comparison(
        sides=(
            Side(first, left, diagnose(first, history=left)),
            Side(second, right, diagnose(second, history=right)),
        ),
        task=left.state.origin.settings.terms.task,
        features=tuple(sorted(owners[0])),
        shares=tuple(Share(tuple(features), seats) for seats, features in shares.items()),
        last_shared=_last_shared(left, right),
    )


def _owners(history: History) -> dict[int, str]:
    return {spec.feature: seat.name for seat in history.state.seats.values() for spec in seat.specs}


def _work(history: History) -> str:
    features = sorted(_owners(history))
    noun = "feature" if len(features) == 1 else "features"
    return f"{noun} {listed(features, len(features))} of {history.state.origin.settings.terms.task}"


def fork_point(one: Sequence[ev.Event], other: Sequence[ev.Event]) -> int | None:
    """The seq of the event after which two logs were forked apart, or None if they have no such past.

    A fork's log names all its ancestors, so this is known even when they are gone.
    """
    origins = [[event for event in log if isinstance(event, ev.Started | ev.Forked)] for log in (one, other)]
    common = {origin.id for origin in origins[0]} & {origin.id for origin in origins[1]}
    forks = (fork for own in origins for fork in own if isinstance(fork, ev.Forked) and fork.id not in common)
    return min((fork.parent_event for fork in forks), default=None) if common else None


def _last_shared(left: History, right: History) -> ev.Event | None:
    if (forked_at := fork_point(left.events, right.events)) is None:
        return None
    # A fork may also leave out an earlier message.
    ours, theirs = ({(sent.seq, sent.text) for sent in side.messages} for side in (left, right))
    last = min([forked_at, *(seq - 1 for seq, _ in ours ^ theirs)])
    return next((event for event in reversed(left.events) if event.seq <= last), None)
