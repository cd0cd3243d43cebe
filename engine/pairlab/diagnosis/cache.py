"""The causes and metrics of many sessions, kept in the cache folder so that each is diagnosed once."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from pathlib import Path

from pairlab.catalog.library import Stamp, index_file, load_sealed, save_sealed, stamp_of
from pairlab.data import Data
from pairlab.diagnosis import CAUSES, Cause, diagnose
from pairlab.diagnosis.metrics import Value, measure
from pairlab.errors import PairlabError
from pairlab.record.log import LOG_NAME


class Digest(Data):
    causes: tuple[Cause, ...] = ()
    checked_causes: tuple[Cause, ...] = ()
    kinds: tuple[str, ...] = ()
    checked: tuple[str, ...] = ()
    metrics: dict[str, Value] = {}
    problem: str | None = None
    """Why it could not be diagnosed."""


Stamps = tuple[Stamp, int]
"""Of the log, and the time at which a file beside it was last replaced."""
Kept = dict[str, tuple[Stamps, Digest]]


class Digests:
    """For the sessions under one folder. No model's labels are in them."""

    names = tuple(CAUSES)

    def __init__(self, root: Path) -> None:
        self._file = index_file(root).with_suffix(".digests")
        self._kept: Kept | None = None
        self._is_saved = True

    def causes_of(self, folder: str) -> Sequence[str] | None:
        """As they were last read, or None where none could be looked for. This never blocks."""
        found = self._kept and self._kept.get(folder)
        return found[1].causes if found and (found[1].causes or found[1].checked_causes) else None

    def read(self, folder: str) -> Digest:
        if self._kept is None:
            self._kept = load_sealed(self._file, Kept, _code()) or {}
        try:
            stamps = (stamp_of(Path(folder, LOG_NAME).lstat()), Path(folder).stat().st_mtime_ns)
        except OSError as error:
            return Digest(problem=f"{folder} cannot be read: {error.strerror}")
        if folder not in self._kept or self._kept[folder][0] != stamps:
            self._kept[folder], self._is_saved = (stamps, _digest(Path(folder))), False
        return self._kept[folder][1]

    def save(self) -> None:
        if self._kept is None or self._is_saved:
            return
        self._is_saved = True
        kept = {
            folder: (stamps, digest.model_dump())
            for folder, (stamps, digest) in list(self._kept.items())
            if digest.problem is None and Path(folder).is_dir()
        }
        save_sealed(self._file, kept, _code())


def _digest(folder: Path) -> Digest:
    try:
        found, measured = diagnose(folder), measure(folder)
    except (PairlabError, OSError) as error:
        return Digest(problem=str(error))
    return Digest(
        causes=found.causes,
        checked_causes=found.checked_causes,
        kinds=tuple(dict.fromkeys(finding.kind for finding in found.findings)),
        checked=found.checked,
        metrics=measured.session,
    )


def _code() -> str:
    """What other code found is found again, even within one version."""
    here = Path(__file__).parent
    sources = [*here.rglob("*.py"), *(here.parent / "symbols").rglob("*.py")]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(sources))).hexdigest()
