"""Ranks the reasons, causes, kinds of finding and harness errors of many sessions."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from pydantic import SerializeAsAny

from pairlab.data import Data
from pairlab.diagnosis.findings import CAUSES, KINDS, WHY_TITLES, Diagnosis, Finding

Example = TypeVar("Example")

_EXAMPLES = 3
_PARTICULARS = re.compile(r"\bseat [A-Z]{1,2}\b:?|\b[0-9a-f]{7,}\b|\d+(\.\d+)?|(?<!\w)/\S+")


class Rank(Data):
    """Every number counts sessions, so that one talkative team cannot fill a row."""

    name: str
    sessions: int
    decisive: int
    """Those in which it bears on why the team failed."""
    checked: int
    """Those in which it could have been found."""
    examples: tuple[str, ...]
    """Each is SESSION#EVENT."""


class FoundShare(Data):
    found: int
    checked: int


class KindRank(Rank):
    in_failures: FoundShare
    in_passes: FoundShare


class Reason(Data):
    name: str
    sessions: int
    examples: tuple[str, ...]


class Ranking(Data):
    reasons: tuple[Reason, ...] = ()
    causes: tuple[Rank, ...]
    kinds: tuple[SerializeAsAny[Rank], ...]
    harness_errors: tuple[Rank, ...] = ()


def rank(diagnoses: Mapping[Path, Diagnosis]) -> Ranking:
    findings = {folder: diagnosis.findings for folder, diagnosis in diagnoses.items()}
    could = {folder: {*found.checked, *found.checked_causes} for folder, found in diagnoses.items()}
    errors = {
        folder: [finding for finding in found if finding.kind == "harness_error"]
        for folder, found in findings.items()
    }
    # Errors that differ only in a seat, a number or a path are one error, worded as the first of them.
    worded: dict[str, str] = {}
    for finding in (finding for found in errors.values() for finding in found):
        worded.setdefault(_error_key(finding), finding.text)
    judged = {folder: worded.values() if "harness_error" in could[folder] else () for folder in could}
    failures = [found for found in diagnoses.values() if found.why]
    passes = [found for found in diagnoses.values() if found.outcome == "pass" and not found.repaired_by]
    return Ranking(
        reasons=_reasons(diagnoses),
        causes=_ranks(CAUSES, findings, could, lambda finding: finding.cause),
        kinds=tuple(
            KindRank(**dict(row), in_failures=_share(row.name, failures), in_passes=_share(row.name, passes))
            for row in _ranks(KINDS, findings, could, lambda finding: finding.kind)
        ),
        harness_errors=_ranks(worded.values(), errors, judged, lambda finding: worded[_error_key(finding)]),
    )


def _reasons(diagnoses: Mapping[Path, Diagnosis]) -> tuple[Reason, ...]:
    folders = {
        kind: [str(folder) for folder, found in diagnoses.items() if found.why and found.why.kind == kind]
        for kind in WHY_TITLES
    }
    reasons = (
        Reason(name=kind, sessions=len(own), examples=tuple(_spread(own))) for kind, own in folders.items()
    )
    return tuple(sorted(reasons, key=lambda reason: -reason.sessions))


def _share(kind: str, diagnoses: Sequence[Diagnosis]) -> FoundShare:
    checked = [found for found in diagnoses if kind in found.checked]
    having = sum(any(finding.kind == kind for finding in found.findings) for found in checked)
    return FoundShare(found=having, checked=len(checked))


def _spread(examples: Sequence[Example]) -> Sequence[Example]:
    """Neighbours in a folder are mostly of one task."""
    return examples[:: max(1, len(examples) // _EXAMPLES)][:_EXAMPLES]


def rank_labels(labels: Mapping[Path, Sequence[Finding]]) -> Ranking:
    """For a model's readings, which are never pooled with the rest."""
    symptoms = dict.fromkeys(finding.kind for found in labels.values() for finding in found)
    could = dict.fromkeys(labels, (*CAUSES, *symptoms))
    return Ranking(
        causes=_ranks(CAUSES, labels, could, lambda finding: finding.cause),
        kinds=_ranks(symptoms, labels, could, lambda finding: finding.kind),
    )


def _ranks(
    names: Iterable[str],
    findings: Mapping[Path, Sequence[Finding]],
    could: Mapping[Path, Iterable[str]],
    name_of: Callable[[Finding], str | None],
) -> tuple[Rank, ...]:
    ranks = []
    for name in names:
        # A session's findings are in order, so the first that fits is its best example.
        best = {
            folder: fitting[0]
            for folder, found in findings.items()
            if (fitting := [finding for finding in found if name_of(finding) == name])
        }
        telling = [item for item in best.items() if item[1].decisive] or list(best.items())
        ranks.append(
            Rank(
                name=name,
                sessions=len(best),
                decisive=sum(finding.decisive for finding in best.values()),
                checked=sum(folder in best or name in could[folder] for folder in findings),
                examples=tuple(f"{folder}#{finding.at}" for folder, finding in _spread(telling)),
            )
        )
    return tuple(sorted(ranks, key=lambda row: (-row.decisive, -row.sessions)))


def _error_key(finding: Finding) -> str:
    reason = finding.text.partition(": ")[2].partition(" (")[0]
    return ";".join(sorted({part.strip(" .") for part in _PARTICULARS.sub("", reason).split(";")}))
