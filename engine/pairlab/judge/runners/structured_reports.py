"""Has a test command's runners write reports, apart from whatever the code under test prints.

The files in recorders/ do that inside the sandbox. They reach a runner through PATH and PYTHONPATH, so
they work however deep in a script or a Makefile it is called.
"""

from __future__ import annotations

import functools
import hashlib
import json
import posixpath
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from pairlab.judge.runners import cargo_output, go_output
from pairlab.judge.runners.report import RunnerReport, case_of, count_failures, plain_text
from pairlab.record.verdict import Case, CaseStatus
from pairlab.sandbox.workspace_files import FileRefused, WorkspaceFiles

MOST_BYTES = 64 * 1024**2
"""The size limit of each report."""

Details = Mapping[str, str]
"""Why tests failed, by name, as far as the output says."""

_FOLDER = ".pairlab"
_WRAPPED = ("python", "python3", "pytest", "go", "cargo", "node")
_GO_STATUSES: dict[str, CaseStatus] = {"run": "error", "pass": "passed", "fail": "failed", "skip": "skipped"}
_JEST_STATUSES: dict[str, CaseStatus] = {"passed": "passed", "failed": "failed"}
_BEST_FIRST = ("passed", "skipped", "error", "failed")

# The last two lines serve where a runner is out of the wrappers' reach, and its output is read.
_PRELUDE = f"""\
PAIRLAB_RECORDERS="$HOME/{_FOLDER}"
for program in {shlex.join(_WRAPPED)}; do
  command -v $program >/dev/null || set -- "$@" "$PAIRLAB_RECORDERS/bin/$program"
done
rm -f "$@"; set --; unset program
export PAIRLAB_REPORTS="$PAIRLAB_RECORDERS/reports" PATH="$PAIRLAB_RECORDERS/bin:$PATH"
export PYTHONPATH="$PAIRLAB_RECORDERS${{PYTHONPATH:+:$PYTHONPATH}}"
export PYTEST_ADDOPTS="-rfEpxX ${{PYTEST_ADDOPTS-}}" COLUMNS=200
export GOFLAGS="${{GOFLAGS-}} -v"
"""


@functools.cache
def _recorders() -> dict[str, bytes]:
    folder = Path(__file__).with_name("recorders")
    return {name: (folder / name).read_bytes() for name in ("reporter.mjs", "sitecustomize.py", "wrapper.sh")}


def recorders_digest() -> str:
    return hashlib.sha256(b"".join(_recorders().values())).hexdigest()


def record(command: str, home: Path) -> str:
    """Put the recorders in a fresh sandbox's home folder, and give the command that uses them."""
    folder = home / _FOLDER
    for name in ("bin", "reports"):
        (folder / name).mkdir(parents=True)
    for name, content in _recorders().items():
        (folder / name).write_bytes(content)
    (folder / "wrapper.sh").chmod(0o755)
    for name in _WRAPPED:
        (folder / "bin" / name).symlink_to("../wrapper.sh")
    return _PRELUDE + command


def read(home: Path, workspace: str, printed: RunnerReport | None) -> RunnerReport | None:
    """All that the runners reported, or None if they wrote nothing.

    `workspace` is its path in the sandbox. What was `printed` only adds details to failures.
    """
    files = WorkspaceFiles(home, "/")
    details = {case.name: case.detail for case in printed.cases} if printed else {}
    reports = []
    try:
        for name in files.listing(f"{_FOLDER}/reports") or ():
            if reader := _READERS.get(name.partition(".")[0]):
                text = files.read(f"{_FOLDER}/reports/{name}", MOST_BYTES).decode(errors="replace")
                reports += [reader(text, details)] if text else []
    except (FileRefused, ValueError, LookupError, TypeError, RecursionError) as error:
        reports.append(
            RunnerReport.of([case_of("the runner's report", "error", [f"It cannot be read: {error}"])])
        )
    if not (found := [report for report in reports if report]):
        return None
    whole = RunnerReport.joined(found)
    within = {
        file: posixpath.relpath(posixpath.join(workspace, file), workspace)
        for file in set(whole.files.values())
    }
    return replace(whole, files={name: within[file] for name, file in whole.files.items()})


def _ended_early(place: str, running: Sequence[str], details: Details) -> Case:
    """The tests that were running have neither passed nor failed."""
    said = [f"The run ended in {name}.\n{details.get(name, '')}" for name in running]
    return case_of(f"{place} [ended early]", "error", said)


def _events(text: str) -> Iterator[Any]:
    """Without a last line that was cut short."""
    return map(json.loads, text.split("\n")[:-1])


def _read_lines(text: str, details: Details) -> RunnerReport:
    """From pytest, unittest or node. A test can have several results, as when its teardown fails."""
    cases: dict[tuple[str, str], Case] = {}
    last = {"event": "start"}
    for last in _events(text):
        if last["event"] == "result":
            name, file = last["name"], last["file"]
            case = case_of(name, cast(CaseStatus, last["status"]), [last["detail"] or details.get(name, "")])
            known = cases.get((file, name), case)
            cases[file, name] = max(known, case, key=lambda one: _BEST_FIRST.index(one.status))
    running = [last["name"]] if last["event"] == "running" else []
    ending = [] if last["event"] == "end" else [_ended_early("the tests", running, details)]
    files = {case.name: file for (file, _), case in cases.items() if file}
    return RunnerReport.of([*cases.values(), *ending], files)


def _read_go(text: str, details: Details) -> RunnerReport:
    """The events of `go test -json`, without those that hold output."""
    packages: dict[str, list[tuple[str, CaseStatus]]] = {}
    for event in _events(text):
        if "Package" in event and (status := _GO_STATUSES.get(event["Action"])):
            packages.setdefault(event["Package"], []).append((event.get("Test", ""), status))
    cases = []
    for package, results in packages.items():
        # The last is the package's own, though go names in it a test that was running as the process ended.
        has_failed = results[-1][1] != _GO_STATUSES["run"] and results.pop()[1] == "failed"
        # With -count, a test runs several times, and a failure stands.
        statuses = dict(results) | {test: status for test, status in results if status == "failed"}
        named = {f"{package}::{test}": statuses[test] for test in go_output.counted(statuses)}
        running = [name for name, status in named.items() if status == _GO_STATUSES["run"]]
        own = [case_of(name, named[name], [details.get(name, "")]) for name in named if name not in running]
        if running:
            own.append(_ended_early(package, running, details))
        elif has_failed and not count_failures(own):
            name = next((name for name in details if name.startswith(f"{package} [")), package)
            own.append(case_of(name, "error", [details.get(name, "")]))
        cases += own
    return RunnerReport.of(cases)


def _read_jest(text: str, _: Details) -> RunnerReport:
    """The file of `jest --json`."""
    cases: list[Case] = []
    files: dict[str, str] = {}
    for suite in json.loads(text)["testResults"]:
        own = [
            case_of(
                " › ".join([*test["ancestorTitles"], test["title"]]),
                _JEST_STATUSES.get(test["status"], "skipped"),
                map(plain_text, test["failureMessages"] or ()),
            )
            for test in suite["assertionResults"]
        ]
        if suite["status"] == "failed" and not count_failures(own):
            own.append(case_of(posixpath.basename(suite["name"]), "error", [plain_text(suite["message"])]))
        cases += own
        files |= {case.name: suite["name"] for case in own}
    return RunnerReport.of(cases, files)


def _read_cargo(text: str, _: Details) -> RunnerReport | None:
    """Stable cargo writes no structured report, so this is its output, before any pipe could cut it."""
    return cargo_output.read(plain_text(text), is_test_command=True)


_READERS: dict[str, Callable[[str, Details], RunnerReport | None]] = {
    "lines": _read_lines,
    "go": _read_go,
    "jest": _read_jest,
    "cargo": _read_cargo,
}
