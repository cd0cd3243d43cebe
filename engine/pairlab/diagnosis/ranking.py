"""Ranks the causes, kinds of finding and harness errors of many sessions."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from pairlab.data import Data
from pairlab.diagnosis.findings import CAUSES, KINDS, Diagnosis, Finding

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


class Ranking(Data):
    causes: tuple[Rank, ...]
    kinds: tuple[Rank, ...]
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
    return Ranking(
        causes=_ranks(CAUSES, findings, could, lambda finding: finding.cause),
        kinds=_ranks(KINDS, findings, could, lambda finding: finding.kind),
        harness_errors=_ranks(worded.values(), errors, judged, lambda finding: worded[_error_key(finding)]),
    )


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
        # Neighbours in a folder are mostly of one task.
        examples = telling[:: max(1, len(telling) // _EXAMPLES)][:_EXAMPLES]
        ranks.append(
            Rank(
                name=name,
                sessions=len(best),
                decisive=sum(finding.decisive for finding in best.values()),
                checked=sum(folder in best or name in could[folder] for folder in findings),
                examples=tuple(f"{folder}#{finding.at}" for folder, finding in examples),
            )
        )
    return tuple(sorted(ranks, key=lambda row: (-row.decisive, -row.sessions)))


def _error_key(finding: Finding) -> str:
    reason = finding.text.partition(": ")[2].partition(" (")[0]
    return ";".join(sorted({part.strip(" .") for part in _PARTICULARS.sub("", reason).split(";")}))
