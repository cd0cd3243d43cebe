"""Reads unittest's output. Without -v it names only the tests that failed."""

from __future__ import annotations

import re
from collections import Counter

from pairlab.judge.runners.report import DETAIL_LIMIT, RunnerReport
from pairlab.record.verdict import Case, CaseStatus, Tally
from pairlab.sandbox.base import shorten

_SUMMARY = re.compile(
    r"^Ran (\d{1,9}) tests? in [\d.]+s\n\n(?:OK|FAILED|NO TESTS RAN)(?: \((.{0,300})\))?$", re.MULTILINE
)
_NAME = re.compile(r"(\w+) \(([\w.]+)\)")
_ENDING = re.compile(
    r"(?:^|\.\.\. )(ok|FAIL|ERROR|skipped|expected failure|unexpected success)(?: ['\"].*)?$"
)
_STATUSES: dict[str, CaseStatus] = {
    "ok": "passed",
    "FAIL": "failed",
    "ERROR": "error",
    "skipped": "skipped",
    "expected failure": "skipped",
    "unexpected success": "failed",
    "UNEXPECTED SUCCESS": "failed",
}
_FIXTURES = ("setUpClass", "setUpModule", "tearDownClass", "tearDownModule")
_RULE, _THIN_RULE = "=" * 70, "-" * 70


def read(output: str) -> RunnerReport | None:
    total = Counter[str]()
    cases: list[Case] = []
    start = 0
    for summary in _SUMMARY.finditer(output):
        found = _cases(output[start : summary.start()])
        start = summary.end()
        cases += found
        counts = {
            word.strip(): int(count) for word, count in re.findall(r"([a-z ]+)=(\d{1,9})", summary[2] or "")
        }
        total.update(dict(_tally(int(summary[1]), counts, found)))
    return RunnerReport(Tally(**total), tuple(cases)) if start else None


def _tally(ran: int, counts: dict[str, int], cases: list[Case]) -> Tally:
    """unittest counts each failed subtest, and does not count a class's fixture among the tests run."""
    reported = sum(counts.get(word, 0) for word in ("failures", "errors", "unexpected successes"))
    failures = [case for case in cases if case.status in ("failed", "error")]
    failed = (len(failures) or reported) if reported else 0
    skipped = counts.get("skipped", 0) + counts.get("expected failures", 0)
    fixtures = sum(case.name.endswith(_FIXTURES) for case in cases)
    listed = sum(case.status == "passed" for case in cases)
    passed = max(ran + fixtures - failed - skipped, min(listed, ran))
    return Tally(passed=passed, failed=failed, skipped=skipped)


def _cases(output: str) -> list[Case]:
    progress, *blocks = f"\n{output}".split(f"\n{_RULE}\n")
    cases: dict[str, Case] = {}
    name = None
    for line in progress.split("\n"):
        if named := _NAME.match(line):
            name = _full_name(named)
            # A test that prints runs into its own "ok". If it did not pass, a block below says so.
            cases[name] = Case(name=name, status="passed")
        if name and (ending := _ENDING.search(line[-500:])) and not line.startswith("  "):
            cases[name] = Case(name=name, status=_STATUSES[ending[1]])
    for block in blocks:
        heading, _, detail = block.partition(f"\n{_THIN_RULE}\n")
        word, _, rest = heading.partition(": ")
        if word in _STATUSES and (named := _NAME.match(rest)):
            name = _full_name(named)
            detail = shorten(detail.strip().removesuffix(_THIN_RULE).strip(), DETAIL_LIMIT)
            cases[name] = Case(name=name, status=_STATUSES[word], detail=detail)
    return list(cases.values())


def _full_name(named: re.Match[str]) -> str:
    """Before Python 3.11 the brackets hold the class alone."""
    return named[2] if named[2].endswith(f".{named[1]}") else f"{named[2]}.{named[1]}"
