"""Reads the JUnit XML files that a test command leaves in its workspace."""

from __future__ import annotations

import contextlib
import fnmatch
from pathlib import PurePosixPath
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from pairlab.judge.runners.report import RunnerReport, case_of
from pairlab.record.verdict import Case, CaseStatus
from pairlab.sandbox.workspace_files import FileRefused, WorkspaceFiles

MOST_BYTES = 16_000_000
"""For all of one run's files together."""

_STATUSES: dict[str, CaseStatus] = {"failure": "failed", "error": "error", "skipped": "skipped"}
_DEEPEST = 40


def clear(files: WorkspaceFiles, pattern: str) -> None:
    """Remove the reports that are there before the tests run, which a seat may have written."""
    for path in _matches(files, pattern):
        files.delete(path)


def read(files: WorkspaceFiles, pattern: str) -> RunnerReport | None:
    """None if there is no report. One that cannot be read is a failed case, since it may hide some."""
    paths = _matches(files, pattern)
    cases: list[Case] = []
    room = MOST_BYTES
    for path in paths:
        try:
            content = files.read(path)
            room -= len(content)
            if room < 0:
                cases.append(case_of(path, "error", [f"The reports are over {MOST_BYTES // 10**6} MB."]))
                break
            cases += _cases(_parse(content), path)
        except (FileRefused, expat.ExpatError, ValueError, LookupError) as error:
            cases.append(case_of(path, "error", [f"This report cannot be read: {error}"]))
    return RunnerReport.of(cases) if paths else None


def _matches(files: WorkspaceFiles, pattern: str) -> list[str]:
    """A listing shows a link as a file, so no link to a folder is entered."""
    parts = PurePosixPath(pattern).parts
    parts = (*parts, "*") if parts[-1] == "**" else parts
    found: set[str] = set()
    pending = [("", 0)]
    while pending:
        folder, position = pending.pop()
        names: list[str] = []
        with contextlib.suppress(FileRefused):
            names = (files.listing(folder or ".") or []) if folder.count("/") < _DEEPEST else []
        if parts[position] == "**":
            pending.append((folder, position + 1))
            pending += [(folder + name, position) for name in names if name.endswith("/")]
        elif position + 1 < len(parts):
            inner = (name for name in names if fnmatch.fnmatchcase(name, f"{parts[position]}/"))
            pending += [(folder + name, position + 1) for name in inner]
        else:
            plain = (name for name in names if not name.endswith("/"))
            found |= {folder + name for name in plain if fnmatch.fnmatchcase(name, parts[position])}
    return sorted(found)


def _parse(content: bytes) -> Element:
    def refuse(*_: object) -> None:
        raise ValueError("it has a DOCTYPE, whose entities could grow without limit")

    builder, parser = TreeBuilder(), expat.ParserCreate()
    parser.buffer_text = True
    parser.StartDoctypeDeclHandler = refuse
    parser.StartElementHandler = builder.start
    parser.EndElementHandler = builder.end
    parser.CharacterDataHandler = builder.data
    parser.Parse(content, True)
    return builder.close()


def _cases(root: Element, path: str) -> list[Case]:
    cases = [_case(test) for test in root.iter("testcase")]
    # A suite that fails to load or to clean up may say so outside any test.
    for suite in root.iter("testsuite"):
        faults = [child for child in suite if child.tag in ("failure", "error")]
        if faults:
            cases.append(case_of(suite.get("name") or path, "error", map(_said, faults)))
    return cases


def _case(test: Element) -> Case:
    name = ".".join(filter(None, (test.get("classname"), test.get("name")))) or "a test with no name"
    for tag, status in _STATUSES.items():
        if found := test.findall(tag):
            return case_of(name, status, map(_said, found))
    return case_of(name, "skipped" if test.get("status") in ("notrun", "disabled") else "passed")


def _said(fault: Element) -> str:
    message, text = fault.get("message", ""), (fault.text or "").strip()
    return text if message in text else f"{message}\n{text}"
