"""Lines of code with their gutter, and diffs made of them."""

from __future__ import annotations

import bisect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from rich.text import Text

from pairlab.record.verdict import Merge
from pairlab.text.clean import clean_line
from pairlab.text.events import line_counts
from pairlab.vcs.diffs import FileDiff, Hunk
from pairlab_tui.drawing.blocks import Block, Prose, Rule, cut, wrap
from pairlab_tui.drawing.source import Source
from pairlab_tui.follower import FileCache

Spans = Sequence[tuple[int, int]]

WRAP_ALL_FROM = 72
"""In a pane narrower than this only marked lines wrap, which keeps the shape of the code."""
FILES_HIGHLIGHTED = 12

_SIGNS = {"+": ("good", "added"), "~": ("warn", "added"), "-": ("bad", "removed"), "▔": ("bad", "")}


@dataclass(frozen=True)
class CodeLine:
    code: Source | str
    number: int
    digits: int = 3
    sign: str = " "
    is_clashing: bool = False
    pointer: str = ""
    """The style of the number, on the line that a seat is at."""
    wash: str = ""

    def draw(self, width: int) -> list[Text]:
        code = Text(clean_line(self.code)) if isinstance(self.code, str) else self.code.line(self.number)
        tone, wash = _SIGNS.get(self.sign, ("", ""))
        wash = self.wash or ("clashing" if self.is_clashing else wash)
        flag = ("!", "bad.bold") if self.is_clashing else ("▸" if self.pointer else " ", self.pointer)
        number = (f"{self.number:>{self.digits}}", self.pointer or "muted")
        gutter = Text.assemble(flag, number, " ", (self.sign, tone), " ")
        room = width - gutter.cell_len
        if code.cell_len <= room or not (wash or width >= WRAP_ALL_FROM):
            return [Text.assemble(gutter, cut(code, room), style=wash)]
        indent = min(len(code.plain) - len(code.plain.lstrip()), max(0, room // 2))
        first, *rest = wrap(code[indent:], room - indent)
        margin = Text.assemble(flag if self.is_clashing else " ", ("↪".rjust(self.digits), "muted"), "   ")
        rows = [(gutter, first), *((margin, row) for row in rest)]
        return [Text.assemble(lead, " " * indent, row, style=wash) for lead, row in rows]


def clashes_of(merge: Merge | None, seat: str) -> dict[str, Spans]:
    """A seat's clashing lines, by path."""
    return {clash.path: clash.lines[seat] for clash in merge.clashes if seat in clash.lines} if merge else {}


def is_within(spans: Spans, number: int) -> bool:
    return any(first <= number <= last for first, last in spans)


def change_signs(diffs: Sequence[FileDiff]) -> dict[int, str]:
    """By line of the new file: added, changed, or just beneath lines that were removed."""
    signs = {}
    for hunk in (hunk for diff in diffs for hunk in diff.hunks):
        removed = 0
        for line in hunk.lines:
            if line.new is None:
                removed += 1
            elif line.sign == "+":
                signs[line.new] = "~" if removed else "+"
                removed = max(0, removed - 1)
            elif removed:
                signs.setdefault(line.new - 1 if line.new - 1 in signs else line.new, "▔")
                removed = 0
    return signs


@dataclass(frozen=True)
class _Part:
    """A hunk, or what stands for a file that has none, beneath its heading."""

    start: int
    file: FileDiff
    hunk: Hunk | None
    heading: tuple[Block, ...]
    digits: int = 3


class DiffBlocks:
    """A diff as blocks. Making it costs by the hunk, and reading it by the line shown."""

    def __init__(
        self,
        diffs: Sequence[FileDiff],
        sources: Mapping[str, tuple[Source | None, Source | None]],
        clashes: Mapping[str, Spans],
    ) -> None:
        self.diffs = diffs
        self._sources = sources
        self._clashes = clashes
        self._parts: list[_Part] = []
        self._count = 0
        for file in diffs:
            self._add(file)

    @classmethod
    async def load(
        cls, files: FileCache, old: str, new: str, diffs: Sequence[FileDiff], clashes: Mapping[str, Spans]
    ) -> DiffBlocks:
        """A hunk may begin inside a string, so colours come from the whole of each file."""
        sources = {
            file.path: (await files.source(old, file.path), await files.source(new, file.path))
            for file in diffs[:FILES_HIGHLIGHTED]
            if file.hunks
        }
        return cls(diffs, sources, clashes)

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: int, /) -> Block:
        part = self._part_at(index)
        offset = index - part.start - len(part.heading)
        if offset < 0 or part.hunk is None:
            return part.heading[offset]
        line = part.hunk.lines[offset]
        old, new = self._sources.get(part.file.path, (None, None))
        source, number = (old, line.old or 0) if line.new is None else (new, line.new)
        code = source if source and 0 < number <= len(source.lines) else line.text
        is_clashing = is_within(self._clashes.get(part.file.path, ()), line.new or 0)
        return CodeLine(code, number, part.digits, line.sign, is_clashing)

    def find(self, path: str, line: int) -> int:
        """Where to start showing the change that is nearest to a line of the new file."""
        parts = [part for part in self._parts if part.file.path == path]
        if not parts:
            return 0
        part = next((part for part in reversed(parts) if part.hunk and part.hunk.new_start <= line), parts[0])
        if part.hunk is None or line < part.hunk.new_start:
            return part.start + len(part.heading) - 1
        lines = part.hunk.lines
        offset = next((index for index, found in enumerate(lines) if (found.new or 0) >= line), 0)
        while offset and lines[offset - 1].sign == "-":
            offset -= 1
        return part.start + len(part.heading) + offset - 1

    def landmark(self, index: int) -> tuple[str, int]:
        """A block's file, and how far it is from that file's first block."""
        path = self._part_at(index).file.path
        return path, index - self.start_of(path)

    def start_of(self, path: str) -> int:
        return next((part.start for part in self._parts if part.file.path == path), 0)

    def _part_at(self, index: int) -> _Part:
        return self._parts[bisect.bisect_right(self._parts, index, key=lambda part: part.start) - 1]

    def _add(self, file: FileDiff) -> None:
        status = "" if file.status == "modified" else f"{file.status}  "
        note, tone = f"{status}{line_counts([file])}", "muted"
        if file.path in self._clashes:
            note, tone = f"! conflicts  {note}", "bad"
        rule = Rule(clean_line(file.path), note, note_style=tone)
        heading: tuple[Block, ...] = (Prose(), rule) if self._parts else (rule,)
        if not file.hunks:
            reason = "too large to show" if file.added or file.removed else "no lines changed"
            heading += (Prose("a binary file" if file.binary else reason, "muted", "  "),)
            self._parts.append(_Part(self._count, file, None, heading))
            self._count += len(heading)
            return
        last = file.hunks[-1]
        digits = max(3, len(str(max(last.old_start + last.old_count, last.new_start + last.new_count))))
        for hunk in file.hunks:
            self._parts.append(_Part(self._count, file, hunk, heading, digits))
            self._count += len(heading) + len(hunk.lines)
            heading = (Prose("⋮", "muted", " " * digits),)
