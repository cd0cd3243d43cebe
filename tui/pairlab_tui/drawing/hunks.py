"""The merge hunk by hunk: the base, each seat's side and the result, over the same stretch of a file."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from rich.text import Text

from pairlab.record.state import State
from pairlab.record.verdict import Merge
from pairlab.text.clean import clean_line
from pairlab.text.wording import count, listed
from pairlab.vcs.diffs import FileDiff
from pairlab_tui.drawing.blocks import Block, Prose, Rule, spread
from pairlab_tui.drawing.code import CodeLine
from pairlab_tui.drawing.merges import CLOSING, DIVIDER, OPENING, repair_blocks, set_aside_blocks
from pairlab_tui.drawing.source import Source
from pairlab_tui.follower import FileCache
from pairlab_tui.themes import seat_style

BASE, RESULT, REPAIRED = "Base", "Result", "Repaired"
_NO_SEAT = (BASE, RESULT, REPAIRED)
CONTEXT = 2
COLUMN_WIDTH = 48
"""The least width that is worth giving a side. With less, the sides lie one under another."""
MOST_FILES = 60

_Side = tuple[list[Block], list[Block], list[Block]]
"""One version of a hunk: what lies above its lines, the lines, and what lies below."""


@dataclass(frozen=True)
class _Edit:
    """In one version, the base's lines from `start` up to `end` are replaced by `added` others."""

    version: str
    start: int
    end: int
    added: int


@dataclass(frozen=True)
class MergeHunk:
    path: str
    sources: Mapping[str, Source | None]
    lines: Mapping[str, range]
    """For the base, each seat and the result, the numbers of its lines. Empty if it has none to show."""
    changers: tuple[str, ...]
    is_conflict: bool


async def merge_hunks(
    files: FileCache, state: State, merge: Merge, result: str
) -> tuple[list[MergeHunk], int]:
    """The hunks with conflicts first, and how many files were left out."""
    trees = {**{name: seat.tree for name, seat in state.seats.items()}, RESULT: result}
    if state.verdict and (repaired := state.verdict.repaired) and repaired.tree:
        trees[REPAIRED] = repaired.tree
    diffs: dict[str, dict[str, FileDiff]] = {path: {} for path in merge.files}
    for version, tree in trees.items():
        for file in await files.diff(state.base, tree):
            if file.path not in merge.set_aside.get(version, ()):
                diffs.setdefault(file.path, {})[version] = file
    hunks: list[MergeHunk] = []
    for path, changes in itertools.islice(diffs.items(), MOST_FILES):
        sources = {BASE: await files.source(state.base, path)}
        for version, tree in trees.items():
            sources[version] = await files.source(tree, path) if version in changes else sources[BASE]
        hunks += _hunks_of(path, changes, sources, is_conflict=path in merge.files)
    return sorted(hunks, key=lambda hunk: not hunk.is_conflict), max(0, len(diffs) - MOST_FILES)


async def hunk_blocks(files: FileCache, state: State, merge: Merge, result: str, width: int) -> list[Block]:
    hunks, left_out = await merge_hunks(files, state, merge, result)
    if not hunks:
        return [*set_aside_blocks(merge), Prose("Nothing has changed yet.", "muted"), Prose()]
    conflicts = sum(hunk.is_conflict for hunk in hunks)
    summary = f"✗ {conflicts} of {count(len(hunks), 'hunk')} in conflict"
    blocks: list[Block] = [
        *repair_blocks(state, merge),
        Prose(summary, "bad") if conflicts else Prose(f"✓ {count(len(hunks), 'hunk')}, no conflict", "good"),
        Prose(),
    ]
    for number, hunk in enumerate(hunks, start=1):
        blocks += [*_drawn(hunk, f"{number} of {len(hunks)}", width), Prose()]
    if left_out:
        blocks += [Prose(f"{count(left_out, 'more file')} changed; see the other tab.", "muted"), Prose()]
    return [*blocks, *set_aside_blocks(merge)]


def _edits(version: str, file: FileDiff) -> Iterator[_Edit]:
    for hunk in file.hunks:
        start = hunk.old_start if hunk.old_count else hunk.old_start + 1
        for is_context, run in itertools.groupby(hunk.lines, key=lambda line: line.sign == " "):
            signs = [line.sign for line in run]
            end = start + len(signs) - signs.count("+")
            if not is_context:
                yield _Edit(version, start, end, signs.count("+"))
            start = end


def _hunks_of(
    path: str, changes: Mapping[str, FileDiff], sources: Mapping[str, Source | None], *, is_conflict: bool
) -> list[MergeHunk]:
    seats = tuple(version for version in changes if version not in _NO_SEAT)
    if not changes or not all(file.hunks for file in changes.values()):
        return [MergeHunk(path, sources, {}, seats, is_conflict)]
    edits = [edit for version, file in changes.items() for edit in _edits(version, file)]
    edits.sort(key=lambda edit: edit.start)
    shift = dict.fromkeys(sources, 0)
    hunks: list[MergeHunk] = []
    while edits:
        start, end, before, touched = edits[0].start, edits[0].end, dict(shift), set()
        marks = (0, 0)
        # Edits that touch belong together, as does all that lies between a conflict's markers.
        while edits and (edits[0].start <= end or marks[0] > marks[1]):
            edit = edits.pop(0)
            first = edit.start + shift[edit.version]
            if edit.version == RESULT and is_conflict:
                opened, closed = _markers(sources[RESULT], range(first, first + edit.added))
                marks = (marks[0] + opened, marks[1] + closed)
            end = max(end, edit.end)
            shift[edit.version] += edit.added - (edit.end - edit.start)
            touched.add(edit.version)
        lines = {version: range(start + before[version], end + shift[version]) for version in sources}
        changers = tuple(seat for seat in seats if seat in touched)
        hunks.append(MergeHunk(path, sources, lines, changers, marks[0] > 0))
    if is_conflict and not any(hunk.is_conflict for hunk in hunks):
        # As when one seat deletes the file: git leaves no markers.
        return [replace(hunk, is_conflict=True) for hunk in hunks]
    return hunks


def _markers(source: Source | None, numbers: range) -> tuple[int, int]:
    lines = source.lines[numbers.start - 1 : numbers.stop - 1] if source else []
    return sum(bool(OPENING.match(line)) for line in lines), sum(bool(CLOSING.match(line)) for line in lines)


def _drawn(hunk: MergeHunk, number: str, width: int) -> list[Block]:
    who = listed(hunk.changers)
    others = [name for name in hunk.sources if name not in (*_NO_SEAT, *hunk.changers)]
    fate = f"✗ conflict: {who}" if hunk.is_conflict else f"✓ changed by {who}" if who else "✓ moved by git"
    is_repaired = REPAIRED in hunk.lines and _text(hunk, REPAIRED) != _text(hunk, RESULT)
    if is_repaired:
        fate = f"{fate}, repaired" if who else "changed by the repair"
    place = clean_line(hunk.path) + (f":{hunk.lines[BASE].start}" if hunk.lines else "")
    heading = Rule(place, f"{fate} · {number}", note_style="bad" if hunk.is_conflict else "good")
    if not hunk.lines:
        return [heading, Prose("It has no lines to show: it is binary, empty, too large or moved.", "muted")]
    base = _side(hunk, BASE, f"{BASE}, which {listed(others)} kept" if others else BASE)
    is_plain = not (hunk.is_conflict or is_repaired)
    if len(hunk.changers) == 1 and _text(hunk, who) == _text(hunk, RESULT) and is_plain:
        return [heading, *_arranged([base, _side(hunk, who, f"{who}, and the result")], width)]
    sides = [base, *(_side(hunk, seat, seat) for seat in hunk.changers)]
    results = [_side(hunk, RESULT, "As git left it" if is_repaired else RESULT)]
    results += [_side(hunk, REPAIRED, REPAIRED)] if is_repaired else []
    return [heading, *_arranged(sides, width), Prose(), *_arranged(results, width)]


def _text(hunk: MergeHunk, version: str) -> list[str]:
    source, lines = hunk.sources[version], hunk.lines[version]
    return source.lines[lines.start - 1 : lines.stop - 1] if source else []


def _side(hunk: MergeHunk, version: str, title: str) -> _Side:
    source, lines = hunk.sources[version], hunk.lines[version]
    is_seat = version not in _NO_SEAT
    heading = Prose(title, seat_style(version, "bold") if is_seat else "strong")
    if source is None:
        return [heading], [Prose("no such file", "muted", " " * 7)], []
    above, below = (
        [CodeLine(source, number, source.digits) for number in numbers if 0 < number <= len(source.lines)]
        for numbers in (range(lines.start - CONTEXT, lines.start), range(lines.stop, lines.stop + CONTEXT))
    )
    blocks: list[Block] = []
    wash = seat_style(version if is_seat else None, "wash")
    # With a third seat git's markers nest, and cannot be named.
    names = hunk.changers if len(hunk.changers) == 2 else (None, None)
    indent, inside = " " * (source.digits + 4), wash
    for number, text in enumerate(_text(hunk, version), start=lines.start):
        line = text if version == RESULT and hunk.is_conflict else ""
        if OPENING.match(line):
            blocks.append(Prose(f"<<<<<<< {names[0] or ''}", seat_style(names[0], "bold"), indent))
            inside = seat_style(names[0], "wash")
        elif DIVIDER.match(line):
            blocks.append(Prose("=======", "muted", indent))
            inside = seat_style(names[1], "wash")
        elif CLOSING.match(line):
            blocks.append(Prose(f">>>>>>> {names[1] or ''}", seat_style(names[1], "bold"), indent))
            inside = wash
        else:
            blocks.append(CodeLine(source, number, source.digits, "│", wash=inside))
    return [heading, *above], blocks or [Prose("(no lines)", "thought", indent)], [*below]


def _arranged(sides: Sequence[_Side], width: int) -> list[Block]:
    if len(sides) == 1 or width < COLUMN_WIDTH * len(sides):
        return [block for side in sides for part in side for block in part]
    parts = zip(*sides, strict=True)
    return [_SideBySide(row) for part in parts for row in itertools.zip_longest(*part, fillvalue=Prose())]


@dataclass(frozen=True)
class _SideBySide:
    cells: tuple[Block, ...]

    def draw(self, width: int) -> list[Text]:
        column = max(1, (width + 2) // len(self.cells) - 2)
        rows = itertools.zip_longest(*(cell.draw(column) for cell in self.cells), fillvalue=Text())
        return [Text("  ").join(_filled(cell, column) for cell in row) for row in rows]


def _filled(text: Text, width: int) -> Text:
    filled = spread(text, Text(), width)
    filled.stylize_before(text.style)
    return filled
