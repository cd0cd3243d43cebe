"""Reads the output of node's own test runner, from its tap or its spec reporter."""

from __future__ import annotations

import re
from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field

from pairlab.judge.runners.report import RunnerReport, case_of, count_failures, lines_of
from pairlab.record.verdict import Case, CaseStatus, Tally

_SUMMARY = re.compile(
    r"^([#ℹ]) tests \d+\n(?:\1 suites \d+\n)?\1 pass (\d{1,9})\n\1 fail (\d{1,9})\n\1 cancelled (\d{1,9})\n"
    r"\1 skipped (\d{1,9})\n\1 todo (\d{1,9})\n\1 duration_ms [\d.]+$",
    re.MULTILINE,
)
_TAP_RESULT = re.compile(r"( *)(ok|not ok) \d+(?: - (.*?))?( # (?:SKIP|TODO)\b.*)?")
_TAP_NOISE = ("duration_ms:", "type:", "failureType:")
_SPEC_RESULT = re.compile(r"( *)([✔✖﹣⚠▶]) (.*?) \([\d.]+ms\)( # .*)?")
_SPEC_FAILURES = "✖ failing tests:"
_FILE_NAME = re.compile(r"(?:\S+|.*[._-](?:test|spec))\.[cm]?[jt]sx?")
_DEEPEST = 20


@dataclass
class _Result:
    """Node gives a test's result after those of the tests inside it."""

    indent: int
    name: str
    status: CaseStatus
    said: list[str] = field(default_factory=list)
    is_suite: bool = False
    inside: list[_Result] = field(default_factory=list)

    @property
    def is_empty_file(self) -> bool:
        """A file in which no test ran is reported as one passing test."""
        is_lone_pass = self.status == "passed" and not self.inside and not self.is_suite
        return is_lone_pass and _FILE_NAME.fullmatch(self.name) is not None


def read(output: str) -> RunnerReport | None:
    summaries = list(_SUMMARY.finditer(output))
    if not summaries:
        return None
    lines = lines_of(output)
    results = _nest(_tap_results(lines) if summaries[0][1] == "#" else _spec_results(lines))
    cases = [case for result in results if not result.is_empty_file for case in _cases(result, "")]
    passed, failed, cancelled, skipped, todo = (
        sum(int(summary[group]) for summary in summaries) for group in range(2, 7)
    )
    tally = Tally(
        passed=max(passed - sum(result.is_empty_file for result in results), 0),
        # A suite whose hook fails is in none of node's counts.
        failed=max(failed + cancelled, count_failures(cases)),
        skipped=skipped + todo,
    )
    return RunnerReport(tally, tuple(cases))


def _tap_results(lines: list[str]) -> Iterator[_Result]:
    printed: list[str] = []
    last, in_block = None, False
    for line in lines:
        if in_block and last:
            margin = " " * (last.indent + 2)
            in_block = line != f"{margin}..."
            last.is_suite |= line == f"{margin}type: 'suite'"
            if in_block and not line.removeprefix(margin).startswith(_TAP_NOISE):
                last.said.append(line.removeprefix(margin))
        elif last and line == f"{' ' * last.indent}  ---":
            in_block = True
        elif found := _TAP_RESULT.fullmatch(line):
            name = re.sub(r"\\([\\#])", r"\1", found[3] or "")
            status: CaseStatus = "skipped" if found[4] else "passed" if found[2] == "ok" else "failed"
            # Why a file could not be loaded is printed before its result.
            last = _Result(len(found[1]), name, status, printed if _FILE_NAME.fullmatch(name) else [])
            printed = []
            yield last
        elif line.startswith("# ") and not line.startswith("# Subtest: "):
            printed.append(line[2:])


def _spec_results(lines: list[str]) -> Iterator[_Result]:
    waiting: defaultdict[str, deque[_Result]] = defaultdict(deque)
    printed: list[str] = []
    in_failures = False
    for line in lines:
        found = _SPEC_RESULT.fullmatch(line)
        if line == _SPEC_FAILURES:
            in_failures, printed = True, []
        elif in_failures and found and found[2] in "✖⚠" and not found[1]:
            printed = waiting[found[3]].popleft().said if waiting[found[3]] and not found[4] else []
        elif found and not (in_failures and found[1]):
            in_failures = False
            status: CaseStatus = "skipped" if found[4] else "failed" if found[2] == "✖" else "passed"
            result = _Result(
                len(found[1]), found[3], status, printed if _FILE_NAME.fullmatch(found[3]) else []
            )
            printed = []
            if status == "failed":
                waiting[result.name].append(result)
            yield result
        elif not in_failures or line.startswith("  ") or not line:
            printed.append(line)


def _nest(results: Iterator[_Result]) -> list[_Result]:
    stack: list[_Result] = []
    for result in results:
        result.indent = min(result.indent, 4 * _DEEPEST)
        while stack and stack[-1].indent > result.indent:
            result.inside.append(stack.pop())
        result.inside.reverse()
        stack.append(result)
    return stack


def _cases(result: _Result, prefix: str) -> list[Case]:
    """The tests inside a test stand for it, unless it alone failed."""
    name = prefix + result.name
    cases = [case for inner in result.inside for case in _cases(inner, f"{name} › ")]
    is_test = not result.inside and not result.is_suite
    if is_test or (result.status == "failed" and not count_failures(cases)):
        cases.append(case_of(name, result.status, result.said))
    return cases
