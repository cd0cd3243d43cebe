"""What a test runner's output says."""

from __future__ import annotations

import re
import textwrap
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from pairlab.record.verdict import Case, CaseStatus, Tally
from pairlab.sandbox.base import shorten

DETAIL_LIMIT = 4000
_LONGEST_LINE = 2000
_LONGEST_NAME = 400
_ESCAPE = re.compile(r"\x1b(?:\[[0-9;]*[A-Za-z]|\(B)")


@dataclass(frozen=True)
class RunnerReport:
    tally: Tally
    """From the runner's closing summary, so a run that was cut short counts nothing."""
    cases: tuple[Case, ...]
    files: Mapping[str, str] = field(default_factory=dict)
    """The file that holds each case, by its name, where the runner says."""

    @classmethod
    def of(cls, cases: Iterable[Case], files: Mapping[str, str] | None = None) -> RunnerReport:
        """For a runner that names its tests and gives no totals."""
        listed = tuple(cases)
        counts = Counter(case.status for case in listed)
        failed = counts["failed"] + counts["error"]
        tally = Tally(passed=counts["passed"], failed=failed, skipped=counts["skipped"])
        return cls(tally, listed, files or {})

    @classmethod
    def joined(cls, reports: Sequence[RunnerReport]) -> RunnerReport:
        totals = {name: sum(getattr(report.tally, name) for report in reports) for name in Tally.model_fields}
        cases = tuple(case for report in reports for case in report.cases)
        files = {name: file for report in reports for name, file in report.files.items()}
        return cls(Tally(**totals), cases, files)


def plain_text(output: str) -> str:
    return _ESCAPE.sub("", output).replace("\r\n", "\n")


def lines_of(output: str) -> list[str]:
    """Lines are cut, so that no pattern can take long over one."""
    return [line[:_LONGEST_LINE] for line in output.split("\n")]


def case_of(name: str, status: CaseStatus, said: Iterable[str] = ()) -> Case:
    """A case that keeps its output only if it did not pass."""
    if len(name) > _LONGEST_NAME:
        name = f"{name[: _LONGEST_NAME // 2]}…{name[-_LONGEST_NAME // 2 :]}"
    if status not in ("failed", "error"):
        return Case(name=name, status=status)
    detail = textwrap.dedent("\n".join(said)).strip()
    return Case(name=name, status=status, detail=shorten(detail, DETAIL_LIMIT))


def count_failures(cases: Iterable[Case]) -> int:
    return sum(case.status in ("failed", "error") for case in cases)
