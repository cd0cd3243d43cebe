"""The hidden tests that a feature must pass, and which of them a run lacks."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable

from pairlab.data import Data
from pairlab.judge.runners.report import RunnerReport
from pairlab.record.verdict import CaseStatus

IsHidden = Callable[[str, str | None], bool]
"""Whether a test, given by its name and its file if that is known, is out of the seats' reach."""


class RequiredTests(Data):
    tests: tuple[tuple[str, str], ...] = ()
    """Each by its name and its family."""
    at_least: int = 0
    """How many tests must run, where not all of them have a name."""

    @classmethod
    def from_reference(cls, report: RunnerReport, is_hidden: IsHidden) -> RequiredTests:
        tests = _tests(report, is_hidden, "passed")
        unnamed = _unnamed_passes(report)
        return cls(tests=tests, at_least=len(tests) + unnamed if unnamed else 0)

    @classmethod
    def from_base(cls, report: RunnerReport, is_hidden: IsHidden) -> RequiredTests:
        """With no reference to go by: all that ran on the base, and one more if a file did not load there."""
        tests = _tests(report, is_hidden, "passed", "failed")
        more = _unnamed_passes(report) + any(case.status == "error" for case in report.cases)
        return cls(tests=tests, at_least=len(tests) + more if more else 0)

    def missing_from(self, report: RunnerReport, is_hidden: IsHidden) -> tuple[str, ...]:
        """The required tests that neither passed nor failed.

        A name may hold an address, a time or a value from the source. So a test that the reference did not
        have stands in for an absent one of its family, though never for one that was skipped.
        """
        ran = Counter(_tests(report, is_hidden, "passed", "failed", "error"))
        skipped = set(_tests(report, is_hidden, "skipped"))
        new = Counter(_tests(report, is_hidden, "passed", "failed")) - Counter(self.tests)
        stand_ins = Counter(family for _, family in new.elements())
        missing = []
        for name, family in (Counter(self.tests) - ran).elements():
            if stand_ins[family] and (name, family) not in skipped:
                stand_ins[family] -= 1
            else:
                missing.append(name)
        short = self.at_least - ran.total() - _unnamed_passes(report) - len(missing)
        if short > 0:
            missing.append(f"{short} that the runner does not name")
        return tuple(missing)


def _tests(report: RunnerReport, is_hidden: IsHidden, *statuses: CaseStatus) -> tuple[tuple[str, str], ...]:
    return tuple(
        (case.name, _family(case.name, report.files.get(case.name)))
        for case in report.cases
        if case.status in statuses and is_hidden(case.name, report.files.get(case.name))
    )


def _unnamed_passes(report: RunnerReport) -> int:
    return max(0, report.tally.passed - sum(case.status == "passed" for case in report.cases))


def _family(name: str, file: str | None) -> str:
    """The test that this is a case of, or else its file, package or class."""
    if parent := re.match(r"[^\s\[]+?::[\w:]+[\[/]", name):
        return parent[0]
    if file:
        return file
    place = re.match(r"[^\s\[(]+?::|(?:[^\W\d][\w$]*\.)+", name)
    return place[0] if place else ""
