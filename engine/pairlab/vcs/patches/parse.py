"""Reads a patch's text into files and hunks, and accounts for every line that might be a change.

git and unidiff both stop where a hunk's header says, and pass over the lines that it did not count.
"""

from __future__ import annotations

import codecs
import os
import posixpath
import re
from dataclasses import dataclass, field

from pairlab.vcs.patches import PatchRejected

_HUNK = re.compile(rb"@@ *-(\d{1,9})(?:,(\d{1,9}))? +\+(\d{1,9})(?:,(\d{1,9}))? *@@")
_GIT_HEADER = re.compile(
    rb"(old mode|new mode|(?:deleted|new) file mode|(?:rename|copy) (?:from|to)|(?:dis)?similarity index"
    rb"|index) (.+)"
)
_COMMIT = re.compile(rb"(From|commit) [0-9a-f]{40}")
_STRUCTURE = re.compile(rb"@@|diff -|Index: |```|~~~|" + _COMMIT.pattern)
_COLOUR = re.compile(rb"\x1b\[[\d;]*m")
_QUOTED = re.compile(rb'"((?:[^"\\]|\\[abfnrtv"\\]|\\[0-3][0-7]{2})*)"')
_STAMP = re.compile(rb"\t| +(?=\d{4}-\d\d-\d\d[ T]\d\d:|\w{3} \w{3} +\d+ \d\d:)")
_NO_SUCH_FILE = re.compile(rb"1970-01-01|1969-12-31|Jan +1 .* 1970|Dec 31 .* 1969|\(nonexistent\)")
_BULLET = re.compile(rb"- (\w|`|\*\*\w)|-{3,}\s*$")
_EMPTY_BLOB = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"
_CUT_OFF = "the patch may be cut off"
_USE_GIT = "make the patch with git diff"
# What must not be passed over as prose, and why.
_NOT_PROSE = {
    rb"\*\*\* (Begin Patch|(Add|Update|Delete) File:)": f"is in the `*** Begin Patch` format; {_USE_GIT}",
    rb"\*{15}$|\*\*\* \S+(\t|$)": f"is part of a context diff; {_USE_GIT} or diff -u",
    rb"\d+(,\d+)?[acd]\d+(,\d+)?$": f"is part of a diff that names no file; {_USE_GIT} or diff -u",
    rb"<{7} SEARCH": f"starts a search-and-replace block; {_USE_GIT}",
    rb"diff --(cc|combined) ": "starts a merge's combined diff; make a diff against the base",
    rb"(Binary files|Files|Symbolic links) .* differ$|File .* is a .* while file ": (
        f"names a change but does not hold it; {_USE_GIT} --binary"
    ),
    rb"Only in .*: (?!(\.git|__pycache__)$)": f"names a file but does not hold it; {_USE_GIT} or diff -ruN",
    rb"@@": "starts a hunk that follows no --- and +++ lines; put them before it",
    rb"[\s>]+(@@ -\d|diff --git |\+\+\+ \S)": "is part of an indented or quoted diff; remove the indentation",
    rb"\+(?! \w)|-(?![->]| \S|$)|--- \S*[^-\s](\t|$)": (
        "looks like a change but is in no hunk; start each line of a hunk with a space, + or -"
    ),
}


@dataclass(frozen=True)
class PatchHunk:
    line: int
    """The line of the patch at which its header is."""
    lines: tuple[tuple[bytes, bytes], ...]
    """Each sign, and the text with its ending."""
    old_start: int | None
    new_start: int | None
    is_counted: bool
    """Whether the header's counts are right."""
    lacks: tuple[int, int] = (0, 0)
    """The old and new lines that the header counts beyond the end, where that may be a cut."""
    bullets: tuple[bytes, ...] = ()
    """The lines after it that were read as a Markdown list, without their dashes."""

    @property
    def old(self) -> list[bytes]:
        return [text for sign, text in self.lines if sign != b"+"]

    @property
    def new(self) -> list[bytes]:
        return [text for sign, text in self.lines if sign != b"-"]

    @property
    def has_context(self) -> bool:
        return any(sign == b" " for sign, _ in self.lines)


@dataclass
class FilePatch:
    """One file's part of a patch. Its names still have their prefixes."""

    line: int
    commit: int
    old_name: str = ""
    new_name: str = ""
    is_git: bool = False
    is_new: bool = False
    is_deleted: bool = False
    headers: dict[str, str] = field(default_factory=dict)
    """git's own, such as `new mode`."""
    hunks: list[PatchHunk] = field(default_factory=list)
    binary: bytes = b""
    text: bytes = b""

    @property
    def move(self) -> tuple[str, str] | None:
        """The two paths of a rename or a copy, which git writes with no prefix."""
        for verb in ("rename", "copy"):
            if f"{verb} from" in self.headers and f"{verb} to" in self.headers:
                return self.headers[f"{verb} from"], self.headers[f"{verb} to"]
        return None

    @property
    def blobs(self) -> tuple[str, str]:
        """How the old and new blobs' names begin, or nothing."""
        old, _, new = self.headers.get("index", "").split(" ")[0].partition("..")
        return old, new


def read_patch(patch: bytes) -> list[FilePatch]:
    if sections := _Reader(_undo_reencoding(patch)).sections():
        return sections
    raise PatchRejected("it holds no diff")


def _undo_reencoding(patch: bytes) -> bytes:
    """The patch before an editor, a shell or a terminal saved it."""
    if patch.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        patch = patch.decode("utf-16", errors="replace").encode()
    patch = patch.removeprefix(codecs.BOM_UTF8)
    if b"\n" not in patch:
        patch = patch.replace(b"\r", b"\n")
    if re.search(rb"(?m)^\x1b\[[\d;]*m(diff |--- |@@)", patch):
        for line in re.findall(rb"(?m)^\x1b\[[\d;]*m\+(.*)", patch):
            if sum(bool(piece.strip()) for piece in _COLOUR.split(line)) > 1:
                raise PatchRejected("its colours cannot be told from its text; make it with --color=never")
        patch = _COLOUR.sub(b"", patch)
    if re.search(rb"(?m)^(diff --git |@@).*\r$", patch):
        # git never ends a header with CR, so every line was given one after the diff was made.
        patch = patch.replace(b"\r\n", b"\n")
    return patch


class _Reader:
    def __init__(self, patch: bytes) -> None:
        self._lines = patch.removesuffix(b"\n").split(b"\n")
        self._at = 0
        self._commit = 0

    def sections(self) -> list[FilePatch]:
        found = []
        is_message = False
        while self._at < len(self._lines):
            line = self._line(self._at)
            if line.startswith(b"diff --git ") or (self._has_names(self._at) and not is_message):
                found.append(self._section())
                is_message = False
                continue
            if _COMMIT.match(line):
                self._commit += 1
                is_message = line.startswith(b"From")
            elif line == b"---":
                is_message = False
            elif not is_message or line.startswith(b"@@ -"):
                self._check_prose(line)
            self._at += 1
        return found

    def _line(self, at: int) -> bytes:
        return self._lines[at] if at < len(self._lines) else b""

    def _rejected(self, at: int, why: str) -> PatchRejected:
        shown = self._line(at).decode(errors="replace").strip()
        return PatchRejected(f"line {at + 1} ({shown[:80]!r}) {why}")

    def _check_prose(self, line: bytes) -> None:
        for pattern, why in _NOT_PROSE.items():
            if re.match(pattern, line.removesuffix(b"\r")):
                raise self._rejected(self._at, why)
        is_last = self._at == len(self._lines) - 1
        if is_last and line and (line.startswith((b"diff -", b"@")) or b"diff -".startswith(line)):
            raise self._rejected(self._at, f"starts a change that does not follow; {_CUT_OFF}")

    def _has_names(self, at: int) -> bool:
        return self._line(at).startswith(b"--- ") and self._line(at + 1).startswith(b"+++ ")

    def _past_blanks(self, at: int) -> int:
        while at < len(self._lines) and not self._lines[at].strip():
            at += 1
        return at

    def _section(self) -> FilePatch:
        first = self._at
        section = FilePatch(first + 1, self._commit)
        if self._line(first).startswith(b"diff --git "):
            self._read_git_headers(section)
        stamps = self._read_names(section) if self._has_names(self._at) else None
        while self._line(header := self._past_blanks(self._at)).startswith(b"@@"):
            section.hunks.append(self._hunk(header))
        if stamps and section.hunks:
            # diff -N dates a missing file at the epoch, but so do some builds date a real one.
            section.is_new |= stamps[0] and not any(hunk.old for hunk in section.hunks)
            section.is_deleted |= stamps[1] and not any(hunk.new for hunk in section.hunks)
        if self._line(self._at) == b"GIT binary patch":
            self._read_binary(section)
        elif self._line(self._at).startswith(b"Binary files ") and section.is_deleted:
            self._at += 1
        elif not section.hunks:
            self._check_needs_no_hunk(section, has_names=stamps is not None)
        if not (section.old_name or section.new_name or section.move):
            raise self._rejected(first, "does not say which file it changes")
        section.text = b"\n".join(self._lines[first : self._at]) + b"\n"
        return section

    def _read_git_headers(self, section: FilePatch) -> None:
        section.is_git = True
        section.old_name, section.new_name = _git_names(self._line(self._at).removeprefix(b"diff --git "))
        self._at += 1
        while header := _GIT_HEADER.fullmatch(self._line(self._at)):
            key, value = header[1].decode(), _unquoted(header[2])
            if key.endswith("mode") and not re.fullmatch(
                r"100[0-7]{3}|120000|160000", value := value.strip()
            ):
                raise self._rejected(self._at, "gives no mode that git knows")
            section.headers[key] = value
            self._at += 1
        section.is_new = "new file mode" in section.headers
        section.is_deleted = "deleted file mode" in section.headers

    def _read_names(self, section: FilePatch) -> tuple[bool, bool]:
        """Whether each side is dated as a file that does not exist."""
        (old, old_stamp), (new, new_stamp) = (_name_and_stamp(self._line(self._at + side)) for side in (0, 1))
        for name, in_git_line in ((old, section.old_name), (new, section.new_name)):
            if name and in_git_line and posixpath.basename(name) != posixpath.basename(in_git_line):
                raise self._rejected(self._at, f"names another file than line {section.line} does")
        section.is_new |= not old
        section.is_deleted |= not new
        section.old_name, section.new_name = section.old_name or old, section.new_name or new
        self._at += 2
        return bool(_NO_SUCH_FILE.search(old_stamp)), bool(_NO_SUCH_FILE.search(new_stamp))

    def _read_binary(self, section: FilePatch) -> None:
        first = self._at
        self._at += 1
        while re.fullmatch(rb"(literal|delta) \d+", self._line(self._at)):
            while self._line(self._at):
                self._at += 1
            self._at += 1
        section.binary = b"\n".join(self._lines[first : self._at]) + b"\n\n"

    def _check_needs_no_hunk(self, section: FilePatch, *, has_names: bool) -> None:
        if self._line(self._at).startswith((b"Binary files ", b"+", b"-")) and not self._has_names(self._at):
            self._check_prose(self._line(self._at))
        is_last = self._past_blanks(self._at) == len(self._lines)
        is_empty = section.is_new and _EMPTY_BLOB.startswith(section.blobs[1]) and not (has_names and is_last)
        keeps_content = (
            (section.move or "new mode" in section.headers)
            and section.headers.get("similarity index", "100%") == "100%"
            and section.blobs[0] == section.blobs[1]
            and not has_names
        )
        if not (section.is_deleted or is_empty or keeps_content):
            raise self._rejected(section.line - 1, f"names a file, but no @@ hunk follows; {_CUT_OFF}")

    def _hunk(self, header: int) -> PatchHunk:
        numbers = _HUNK.match(self._line(header))
        counts = (int(numbers[2] or 1), int(numbers[4] or 1)) if numbers else None
        end, counted_end = self._extent(header + 1, counts)
        body = self._lines[header + 1 : end]
        bullets: list[bytes] = []
        if counted_end is not None and self._is_prose(self._lines[counted_end:end]):
            bullets = [line[1:] for line in self._lines[counted_end:end] if line.startswith(b"-")]
            body = self._lines[header + 1 : counted_end]
        else:
            counted_end = None
            while body and not body[-1].removesuffix(b"\r"):
                body.pop()
        self._at = header + 1 + len(body)
        hunk_lines = _signed(body)
        lacks = (0, 0)
        if counted_end is None and not self._ends_a_hunk(following := self._past_blanks(end)):
            if following == self._at < len(self._lines):
                raise self._rejected(following, "is inside a hunk but starts with no space, + or -")
            if counts:
                old = counts[0] - sum(sign != b"+" for sign, _ in hunk_lines)
                new = counts[1] - sum(sign != b"-" for sign, _ in hunk_lines)
                lacks = (old, new) if min(old, new) >= 0 else lacks
        if all(sign == b" " for sign, _ in hunk_lines) and counts != (0, 0):
            raise self._rejected(header, f"starts a hunk with no + or - line; {_CUT_OFF}")
        old_start, new_start = (int(numbers[1]), int(numbers[3])) if numbers else (None, None)
        is_counted = counted_end is not None
        return PatchHunk(header + 1, hunk_lines, old_start, new_start, is_counted, lacks, tuple(bullets))

    def _extent(self, at: int, counts: tuple[int, int] | None) -> tuple[int, int | None]:
        """Where the lines that look like a hunk's end, and where the counts are met, if they are."""
        old, new = counts or (-1, -1)
        counted_end = at if counts == (0, 0) else None
        while at < len(self._lines):
            line = self._lines[at]
            sign = line.removesuffix(b"\r")[:1] or b" "
            if sign not in b" +-\\" or self._is_signature(at):
                break
            if self._has_names(at) and not self._are_changes(at, old, new):
                break
            old, new = old - (sign in b" -"), new - (sign in b" +")
            at += 1
            if old == new == 0:
                counted_end = at
        return at, counted_end

    def _are_changes(self, at: int, old: int, new: int) -> bool:
        """Whether --- and +++ remove a line that starts with -- and add one that starts with ++."""
        if not self._line(at + 2).startswith(b"@@"):
            return old > 0 and new > 0
        names = {posixpath.basename(_name_and_stamp(self._line(at + side))[0]) for side in (0, 1)}
        return old == new == 1 and len(names - {""}) == 2

    def _is_signature(self, at: int) -> bool:
        if self._line(at) not in (b"-- ", b"--"):
            return False
        text = self._line(at + 1)
        is_text = text[:1] not in b" +-\\" and not _STRUCTURE.match(text)
        return bool(re.match(rb"\d+\.\d+", text) or (self._commit and is_text))

    def _ends_a_hunk(self, at: int) -> bool:
        return bool(_STRUCTURE.match(self._line(at))) or self._has_names(at) or self._is_signature(at)

    @staticmethod
    def _is_prose(uncounted: list[bytes]) -> bool:
        """Whether the lines after those that a header counts are no part of its hunk."""
        if not any(line.strip() for line in uncounted):
            return True
        changes = [line for line in uncounted if line.startswith((b"+", b"-"))]
        return not uncounted[0] and all(_BULLET.match(line) for line in changes)


def _signed(body: list[bytes]) -> tuple[tuple[bytes, bytes], ...]:
    lines: list[tuple[bytes, bytes]] = []
    for line in body:
        if line in (b"", b"\r"):
            lines.append((b" ", line + b"\n"))
        elif not line.startswith(b"\\"):
            lines.append((line[:1], line[1:] + b"\n"))
        elif lines:
            lines[-1] = (lines[-1][0], lines[-1][1].removesuffix(b"\n"))
    return tuple(lines)


def _name_and_stamp(line: bytes) -> tuple[str, bytes]:
    """The name and timestamp on a --- or +++ line. /dev/null has no name."""
    name, *stamp = _STAMP.split(line[4:].strip(), maxsplit=1)
    return "" if name in (b"/dev/null", b"a/dev/null", b"b/dev/null") else _unquoted(name), b"".join(stamp)


def _git_names(text: bytes) -> tuple[str, str]:
    """The names on a `diff --git` line, or none if their spaces leave a doubt."""
    spaces = [space.start() for space in re.finditer(rb" ", text[:10_000].rstrip())]
    pairs = [(_unquoted(text[:space]), _unquoted(text[space + 1 :].rstrip())) for space in spaces]
    if len(pairs) > 1:
        pairs = [(old, new) for old, new in pairs if old == new] or [
            (old, new) for old, new in pairs if "/" in old and old.partition("/")[2] == new.partition("/")[2]
        ]
    return pairs[0] if len(pairs) == 1 else ("", "")


def _unquoted(name: bytes) -> str:
    quoted = _QUOTED.fullmatch(name)
    return os.fsdecode(quoted[1].decode("unicode_escape").encode("latin-1") if quoted else name)
