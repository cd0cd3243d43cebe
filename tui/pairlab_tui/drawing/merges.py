"""The merge preview: each conflict with its sides named after seats, and then what merges cleanly."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from pairlab.record.settings import TRUNK
from pairlab.record.state import State
from pairlab.record.verdict import Clash, LeftOutFile, Merge
from pairlab.text.clean import clean_line, squeeze
from pairlab.text.verdicts import describe_try
from pairlab.text.wording import count, listed
from pairlab_tui.drawing.blocks import Block, Blocks, Prose, Rule, joined
from pairlab_tui.drawing.code import CodeLine, DiffBlocks, Spans
from pairlab_tui.drawing.source import Source
from pairlab_tui.follower import FileCache
from pairlab_tui.themes import seat_style

CONTEXT = 4

OPENING = re.compile(r"<{7,} (HEAD|[0-9a-f]{40})\b")
DIVIDER = re.compile(r"={7,}\r?$")
CLOSING = re.compile(r">{7,} [0-9a-f]{40}\b")

_AUTO_MENDS = {
    True: "--repair auto can merge this text. No test has been run on the result.",
    False: "--repair auto cannot merge this text.",
}
_AUTO_MENDS_WORKTREES = {
    True: "auto could merge this text by its syntax. This is only a forecast: the merge is yours to make.",
    False: "auto could not merge this text by its syntax.",
}


def current_merge(state: State) -> Merge | None:
    return state.verdict.merge if state.verdict and state.verdict.merge.tree else state.forecast


def has_a_merge(state: State) -> bool:
    """Even one worktree has the trunk to merge with."""
    return len(state.seats) > 1 or state.is_of_worktrees


async def merge_blocks(files: FileCache, state: State, merge: Merge) -> Blocks:
    """A repair comes first, and then the merge as git left it."""
    opening, repaired = repair_blocks(state, merge), state.verdict.repaired if state.verdict else None
    as_git_left_it = await _as_git_left_it(files, state, merge)
    if not (repaired and repaired.tree and merge.tree):
        return joined(opening, as_git_left_it)
    paths = {*merge.files, *(file.path for file in await files.diff(merge.tree, repaired.tree))}
    mended = [file for file in await files.diff(state.base, repaired.tree) if file.path in paths]
    opening += [Prose(f"As {squeeze(repaired.by or '')} repaired it, against the base", "strong"), Prose()]
    text = await DiffBlocks.load(files, state.base, repaired.tree, mended, {})
    between = [Prose(), Prose("As git left it, before the repair", "strong"), Prose()]
    return joined(joined(opening, text), joined(between, as_git_left_it))


def repair_blocks(state: State, merge: Merge) -> list[Block]:
    """What each repair came to, or else whether `auto` could mend the forecast's conflict."""
    tries = [one for one in (state.verdict.rescues if state.verdict else ()) if one.way == "repair"]
    blocks: list[Block] = [Prose(describe_try(one), "good" if one.passed else "warn") for one in tries]
    forecast = state.forecast if merge.status == "conflict" else None
    if not tries and forecast and forecast.auto_mends is not None:
        words = _AUTO_MENDS_WORKTREES if state.is_of_worktrees else _AUTO_MENDS
        blocks.append(Prose(words[forecast.auto_mends], "warn" if forecast.auto_mends else "muted"))
    return [*blocks, Prose()] if blocks else []


async def _as_git_left_it(files: FileCache, state: State, merge: Merge) -> Blocks:
    blocks: list[Block] = []
    for clash in merge.clashes:
        blocks += [*await _conflicting_file(files, state, merge, clash), Prose()]
    blocks += [*set_aside_blocks(merge), *left_out_blocks(state)]
    if merge.tree is None:
        return blocks or [Prose("The merged files are not part of this view.", "muted")]
    clean = [file for file in await files.diff(state.base, merge.tree) if file.path not in merge.files]
    if clean:
        verb = "merges" if len(clean) == 1 else "merge"
        blocks += [Prose(f"✓ {count(len(clean), 'file')} {verb} cleanly", "good"), Prose()]
    elif not blocks:
        blocks = [Prose("Nothing has changed yet.", "muted")]
    return joined(blocks, await DiffBlocks.load(files, state.base, merge.tree, clean, {}))


def set_aside_blocks(merge: Merge) -> list[Block]:
    rows = [
        Prose(clean_line(", ".join(paths)), lead=f"{clean_line(seat)}  ")
        for seat, paths in merge.set_aside.items()
        if paths
    ]
    return [Rule("Set aside", "changes to tests are not merged"), *rows, Prose()] if rows else []


def left_out_blocks(state: State) -> list[Block]:
    rows = [
        Prose(line, lead=f"{clean_line(seat)}  ")
        for seat, files in state.left_out.items()
        for line in left_out_lines(files)
    ]
    return [Rule("Left out", "these changes are in no snapshot"), *rows, Prose()] if rows else []


def left_out_lines(files: Sequence[LeftOutFile]) -> list[str]:
    """One for each reason."""
    return [
        clean_line(f"{', '.join(file.path for file in files if file.why == why)} ({why})")
        for why in dict.fromkeys(file.why for file in files)
    ]


async def _conflicting_file(files: FileCache, state: State, merge: Merge, clash: Clash) -> list[Block]:
    trees = {TRUNK: state.base} | {name: seat.tree for name, seat in state.seats.items()}
    changed = [name for name in trees if name in clash.lines] or list(state.present)
    seats = [name for name in changed if clash.lines.get(name)] if len(changed) > 2 else changed
    heading = Rule(clean_line(clash.path), f"✗ conflict: {listed(seats or changed)}", note_style="bad")
    if merge.tree is None:
        return [heading, Prose("Its lines are not part of this view.", "muted")]
    blocks: list[Block] = []
    if len(seats) == 2 and (merged := await files.source(merge.tree, clash.path)):
        blocks = _in_context(merged, _both_sides(merged, *seats), CONTEXT)
    if not blocks:
        # With a third seat git's markers nest and cross, and a deleted file has none.
        for seat in seats:
            copy = await files.source(trees[seat], clash.path)
            blocks += _own_side(copy, seat, clash.lines.get(seat, ()))
    return [heading, *blocks]


def _both_sides(merged: Source, first: str, second: str) -> dict[int, Block]:
    """By line number, the markers and what lies between them. Seats merge in order."""
    marked: dict[int, Block] = {}
    indent = " " * (merged.digits + 4)
    side = None
    for number, line in enumerate(merged.lines, start=1):
        if side is None and OPENING.match(line):
            side, marked[number] = first, Prose(f"<<<<<<< {first}", seat_style(first, "bold"), indent)
        elif side == first and DIVIDER.match(line):
            side, marked[number] = second, Prose("=======", "muted", indent)
        elif side == second and CLOSING.match(line):
            side, marked[number] = None, Prose(f">>>>>>> {second}", seat_style(second, "bold"), indent)
        elif side:
            marked[number] = CodeLine(merged, number, merged.digits, wash=seat_style(side, "wash"))
    return marked


def _own_side(copy: Source | None, seat: str, spans: Spans) -> list[Block]:
    style = seat_style(seat, "bold")
    if copy is None:
        return [Prose(f"{seat} has no such file", style)]
    marked: dict[int, Block] = {
        number: CodeLine(copy, number, copy.digits, wash=seat_style(seat, "wash"))
        for first, last in spans
        for number in range(first, min(last, len(copy.lines)) + 1)
    }
    if not marked:
        return [Prose(f"{seat} changed it, in a way that has no lines to show", style)]
    return [Prose(f"{seat} has", style), *_in_context(copy, marked, 1)]


def _in_context(source: Source, marked: Mapping[int, Block], context: int) -> list[Block]:
    near = {number + offset for number in marked for offset in range(-context, context + 1)}
    blocks: list[Block] = []
    for number in sorted(number for number in near if 0 < number <= len(source.lines)):
        if blocks and number - 1 not in near:
            blocks.append(Prose("⋮", "muted", " " * source.digits))
        blocks.append(marked.get(number) or CodeLine(source, number, source.digits))
    return blocks
