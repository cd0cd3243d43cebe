"""Reads a patch that has no repository behind it, for showing. Agents write these, so nothing is refused."""

from __future__ import annotations

import codecs
import re

from pairlab.vcs.diffs import ChangeStatus, DiffLine, FileDiff, Hunk, numbered_lines

_FILE = re.compile(r"^(?=diff --git )", re.MULTILINE)
_PLAIN_FILE = re.compile(r"^(?=--- .*\n\+\+\+ .*\n@@ )", re.MULTILINE)
_HUNK = re.compile(r"^@@ -(\d{1,9})(?:,\d+)? \+(\d{1,9})(?:,\d+)? @@ ?(.*)\n?", re.MULTILINE)
_PATHS = (
    r"^\+\+\+ (?!/dev/null)([^\t\n]+)",
    r"^--- (?!/dev/null)([^\t\n]+)",
    r"^diff --git .* (\"?b/.+)",
)


def read_patch(text: str) -> tuple[FileDiff, ...]:
    sections = (_FILE if _FILE.search(text) else _PLAIN_FILE).split(text)[1:]
    if not sections and text.strip():
        lines = tuple(DiffLine(sign=" ", text=line) for line in text.rstrip("\n").split("\n"))
        whole = Hunk(old_start=0, old_count=0, new_start=0, new_count=0, lines=lines)
        return (FileDiff(path="(not a diff)", status="modified", hunks=(whole,)),)
    return tuple(map(_file, sections))


def _file(section: str) -> FileDiff:
    header, *parts = _HUNK.split(section)
    hunks = tuple(_hunk(*parts[start : start + 4]) for start in range(0, len(parts), 4))
    signs = [line.sign for hunk in hunks for line in hunk.lines]
    status: ChangeStatus = "modified"
    if re.search(r"^(new file mode|--- /dev/null)", header, re.MULTILINE):
        status = "added"
    elif re.search(r"^(deleted file mode|\+\+\+ /dev/null)", header, re.MULTILINE):
        status = "deleted"
    return FileDiff(
        path=_path(header),
        status=status,
        added=signs.count("+"),
        removed=signs.count("-"),
        binary=bool(re.search(r"^(GIT binary patch|Binary files )", header, re.MULTILINE)),
        hunks=hunks,
    )


def _path(header: str) -> str:
    matches = (re.search(pattern, header, re.MULTILINE) for pattern in _PATHS)
    path = next((found[1].removesuffix("\r") for found in matches if found), "(unnamed)")
    if path.startswith('"'):
        escaped = codecs.decode(path[1:-1].encode(errors="replace"), "unicode_escape", "replace")
        path = escaped.encode("latin-1", "replace").decode(errors="replace")
    return re.sub(r"^[ab]/", "", path)


def _hunk(old_start: str, new_start: str, section: str, body: str) -> Hunk:
    body = body.replace("\r\n", "\n").removesuffix("\n")
    lines = tuple(numbered_lines(int(old_start), int(new_start), body))
    return Hunk(
        old_start=int(old_start),
        old_count=sum(line.sign != "+" for line in lines),
        new_start=int(new_start),
        new_count=sum(line.sign != "-" for line in lines),
        section=section,
        lines=lines,
    )
