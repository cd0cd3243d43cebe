"""The causes and metrics of many sessions, cached in the catalogue so that each is diagnosed once."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from pairlab.catalog.cache import ReadingCache
from pairlab.catalog.find import stamp_of
from pairlab.data import Data
from pairlab.diagnosis import CAUSES, WHY_TITLES, Cause, WhyKind, diagnose
from pairlab.diagnosis.history import read_history
from pairlab.diagnosis.metrics import Value, measure_history
from pairlab.errors import PairlabError

_SOURCES = (Path(__file__).parent, Path(__file__).parent.with_name("symbols"))


class Digest(Data):
    """What filters and reports need of one session's diagnosis."""

    why: WhyKind | None = None
    causes: tuple[Cause, ...] = ()
    checked_causes: tuple[Cause, ...] = ()
    kinds: tuple[str, ...] = ()
    checked: tuple[str, ...] = ()
    metrics: dict[str, Value] = {}
    problem: str | None = None
    """Why it could not be diagnosed."""


class Digests:
    """The digests of the sessions under one folder. They hold no model's labels."""

    names = tuple(CAUSES)
    reasons = tuple(WHY_TITLES)

    def __init__(self, root: Path) -> None:
        self._cache = ReadingCache("diagnosis", Digest, root, sources=_SOURCES)

    def causes_of(self, folder: str) -> Sequence[str] | None:
        """The causes from the last `read`, or None if none could be checked. This never blocks."""
        digest = self._cache.peek(folder)
        return digest.causes if digest and (digest.causes or digest.checked_causes) else None

    def reason_of(self, folder: str) -> WhyKind | None:
        digest = self._cache.peek(folder)
        return digest.why if digest else None

    def read(self, folder: str) -> Digest:
        try:
            stamp = stamp_of(folder)
        except OSError as error:
            return Digest(problem=f"{folder} cannot be read: {error.strerror}")
        if (digest := self._cache.get(folder, stamp)) is None:
            digest = _digest(Path(folder))
            self._cache.put(folder, stamp, digest, persist=digest.problem is None)
        return digest

    def save(self) -> None:
        self._cache.save()


def _digest(folder: Path) -> Digest:
    try:
        history = read_history(folder)
        found, measured = diagnose(folder, history=history), measure_history(history)
    except (PairlabError, OSError) as error:
        return Digest(problem=str(error))
    return Digest(
        why=found.why.kind if found.why else None,
        causes=found.causes,
        checked_causes=found.checked_causes,
        kinds=tuple(dict.fromkeys(finding.kind for finding in found.findings)),
        checked=found.checked,
        metrics=measured.session,
    )
