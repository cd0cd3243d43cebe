"""Finds the one place in a file for each of a patch's hunks, and makes the changes there."""

from __future__ import annotations

import codecs
import re
from collections import defaultdict
from collections.abc import Callable, Sequence

from pairlab.vcs.patches import PatchRejected
from pairlab.vcs.patches.parse import PatchHunk


def apply_hunks(content: bytes, hunks: Sequence[PatchHunk], *, like_git: bool, is_stale: bool) -> bytes:
    """`is_stale` says that the hunks' line numbers may be those of another version of the file."""
    shows_bom = any(text.startswith(codecs.BOM_UTF8) for hunk in hunks for text in hunk.old)
    bom = codecs.BOM_UTF8 if content.startswith(codecs.BOM_UTF8) and not shows_bom else b""
    lines = re.findall(rb"[^\n]*\n|[^\n]+", content.removeprefix(bom))
    starts = _starts(lines, hunks, like_git=like_git, is_stale=is_stale)
    removed: set[int] = set()
    added: dict[int, list[bytes]] = {}
    for hunk, start in zip(hunks, starts, strict=True):
        _check_whole(lines, hunk, start)
        removals, additions = _changes(lines, hunk, start)
        if not (removed.isdisjoint(removals) and added.keys().isdisjoint(additions)):
            raise _rejected(hunk, "changes the same place as an earlier hunk; join them")
        removed |= removals
        added |= additions
    result: list[bytes] = []
    for number, line in enumerate([*lines, b""]):
        result += added.get(number, [])
        if line and number not in removed:
            result.append(line)
    # A last line that had no ending needs one when others now follow it.
    ended = [line if line.endswith(b"\n") else line + _ending_near(lines, len(lines)) for line in result[:-1]]
    text = b"".join([*ended, *result[-1:]])
    return bom + text.removeprefix(bom) if text else b""


def has_consistent_numbers(hunks: Sequence[PatchHunk]) -> bool:
    """Whether each header's two line numbers agree, as they do when a program wrote them."""
    growth = 0
    for hunk in hunks:
        if not hunk.is_counted or hunk.old_start is None or hunk.new_start is None:
            return False
        if hunk.old_start - bool(hunk.old) + growth != hunk.new_start - bool(hunk.new):
            return False
        growth += len(hunk.new) - len(hunk.old)
    return True


def _rejected(hunk: PatchHunk, why: str) -> PatchRejected:
    return PatchRejected(f"the hunk at line {hunk.line} of the patch {why}")


class _Finder:
    """Finds runs of lines in a file, comparing only what `form` leaves of each."""

    def __init__(self, lines: list[bytes], form: Callable[[bytes], bytes]) -> None:
        self._form = form
        self._lines = [form(line) for line in lines]
        self._places: dict[bytes, list[int]] = defaultdict(list)
        for number, line in enumerate(self._lines):
            self._places[line].append(number)

    def find(self, run: list[bytes]) -> list[int]:
        wanted = [self._form(line) for line in run]
        rarest = min(range(len(wanted)), key=lambda number: len(self._places[wanted[number]]))
        starts = (place - rarest for place in self._places[wanted[rarest]] if place >= rarest)
        return [start for start in starts if self._lines[start : start + len(wanted)] == wanted]


def _starts(lines: list[bytes], hunks: Sequence[PatchHunk], *, like_git: bool, is_stale: bool) -> list[int]:
    exact = _Finder(lines, bytes.rstrip)
    loose = _Finder(lines, lambda line: re.sub(rb"\s+", b" ", line.rstrip()))
    fits = [_fits(lines, hunk, exact, loose) if hunk.old else [] for hunk in hunks]
    shifts = {
        found[0] - hunk.old_start + 1
        for hunk, found in zip(hunks, fits, strict=True)
        if len(found) == 1 and hunk.old_start is not None
    }
    are_numbers_sure = not is_stale and shifts <= {0} and has_consistent_numbers(hunks)
    starts = []
    for hunk, found in zip(hunks, fits, strict=True):
        if hunk.old:
            starts.append(_choose(hunk, found, shifts, like_git=like_git))
        elif not lines and len(hunks) == 1:
            starts.append(0)
        elif are_numbers_sure and hunk.old_start is not None and hunk.old_start <= len(lines):
            starts.append(hunk.old_start)
        else:
            raise _rejected(
                hunk, "has no context, and its line numbers may not be this file's; add lines of context"
            )
    return starts


def _fits(lines: list[bytes], hunk: PatchHunk, exact: _Finder, loose: _Finder) -> list[int]:
    """Each line, from 0, at which the hunk could start."""
    old, stated = hunk.old, None if hunk.old_start is None else hunk.old_start - 1
    loosely = loose.find(old)
    found = exact.find(old) or loosely
    if stated in loosely and stated not in found:
        raise _rejected(hunk, f"fits line {found[0] + 1}, but also line {hunk.old_start} but for white space")
    if any(not text.endswith(b"\n") for _, text in hunk.lines):
        found = [start for start in found if start + len(old) == len(lines)]
    if found:
        return found
    # Outer context may differ only where both the header and the rest of the hunk point to one place.
    changed = [number for number, (sign, _) in enumerate(hunk.lines) if sign != b" "]
    before, after = max(0, changed[0] - 1), max(0, len(hunk.lines) - changed[-1] - 2)
    inner = old[before : len(old) - after]
    if stated is not None and b"".join(inner).strip() and exact.find(inner) == [stated + before]:
        return [stated]
    if absent := next((line for line in old if not loose.find([line])), None):
        shown = absent.decode(errors="replace").strip()[:80]
        raise _rejected(hunk, f"does not fit: the file has no line {shown!r}")
    raise _rejected(hunk, "does not fit: the file has its lines, but not together or not at its end")


def _choose(hunk: PatchHunk, found: list[int], shifts: set[int], *, like_git: bool) -> int:
    """`shifts` are how far from their headers' lines the hunks with only one place were found."""
    if len(found) == 1:
        return found[0]
    if hunk.old_start is not None:
        stated = hunk.old_start - 1
        believed = {0, *shifts} if len(shifts) == 1 else {0}
        if len(meant := [start for start in found if start - stated in believed]) == 1:
            return meant[0]
        if like_git and hunk.has_context:
            return min(found, key=lambda start: (abs(start - stated), -start))
    places = ", ".join(str(start + 1) for start in found[:5])
    raise _rejected(
        hunk, f"fits in {len(found)} places (lines {places}); give its right line or more context"
    )


def _check_whole(lines: list[bytes], hunk: PatchHunk, start: int) -> None:
    end = start + len(hunk.old)
    old, new = hunk.lacks
    rest = lines[end : end + old]
    # Editors trim blank lines from a patch's end, and no cut explains a count beyond the file's end.
    is_trimmed = old == new and not b"".join(rest).strip()
    if not is_trimmed and len(rest) == old:
        raise _rejected(hunk, "ends before its header says; the patch is cut off, or the counts are wrong")
    following = next((line for line in lines[end:] if line.strip()), b"") if hunk.bullets else b""
    if following.rstrip() in (bullet.rstrip() for bullet in hunk.bullets):
        raise _rejected(hunk, "is followed by lines that may be a list or removals; correct its counts")


def _changes(lines: list[bytes], hunk: PatchHunk, start: int) -> tuple[set[int], dict[int, list[bytes]]]:
    """The lines that the hunk removes, and those that it adds before each line."""
    endings = [(_ending(text), _ending(line)) for text, line in zip(hunk.old, lines[start:], strict=False)]
    agreements = [in_patch == in_file for in_patch, in_file in endings if in_patch and in_file]
    has_returns = any(text.endswith(b"\r\n") for text in hunk.new)
    knows_endings = all(agreements) if agreements else has_returns
    removed: set[int] = set()
    added: dict[int, list[bytes]] = defaultdict(list)
    number = start
    for sign, text in hunk.lines:
        if sign == b"+":
            if not knows_endings and _ending(text):
                text = text.removesuffix(_ending(text)) + _ending_near(lines, number)
            added[number].append(text)
            continue
        if sign == b"-":
            removed.add(number)
        number += 1
    return removed, added


def _ending(line: bytes) -> bytes:
    return b"\r\n" if line.endswith(b"\r\n") else b"\n" if line.endswith(b"\n") else b""


def _ending_near(lines: list[bytes], number: int) -> bytes:
    """For a line that goes before this one."""
    near = [*reversed(lines[max(0, number - 2) : number]), *lines[number : number + 1]]
    return next(filter(None, map(_ending, near)), b"\n")
