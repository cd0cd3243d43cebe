"""Where one side moved code that the other changed, makes the change in the new place and merges again."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from pairlab.automerge.align import copies_of, is_distinctive, likeness, narrowing
from pairlab.automerge.code import CodeConflict, merge, merge_into_copies
from pairlab.automerge.edits import CannotMerge, changed_one, compare
from pairlab.automerge.pieces import Piece, parse

_MOST_MOVES = 10


def merge_following_moves(path: str, base: bytes, ours: bytes, theirs: bytes) -> bytes:
    old, first_clash = parse(path, base), None
    for _ in range(_MOST_MOVES):
        one, other = parse(path, ours), parse(path, theirs)
        try:
            return _in_file(old, one, other, merge(old, one, other))
        except CodeConflict as clash:
            first_clash = first_clash or clash
            if (sides := next(_with_a_move_followed(clash, old, one, other), None)) is None:
                break
            ours, theirs = sides
    assert first_clash
    raise first_clash


def _in_file(base: Piece, ours: Piece, theirs: Piece, code: bytes) -> bytes:
    """With the space that the files have before and after their code."""
    before = changed_one(*(root.source.content[: root.start] for root in (base, ours, theirs))) or b""
    ends = [root.source.content[root.end :] for root in (base, ours, theirs)]
    after = changed_one(*ends)
    return before + code + (ends[1] if after is None else after)


def _with_a_move_followed(
    clash: CodeConflict, base: Piece, ours: Piece, theirs: Piece
) -> Iterator[tuple[bytes, bytes]]:
    """Both files, after one has taken over a change from the other."""
    for old, one, other in clash.within:
        for mover, left, changer, changed in ((ours, one, theirs, other), (theirs, other, ours, one)):
            if changed is None or changed.text == old.text or not is_distinctive(old):
                continue
            for part, new_part in narrowing(old, changed):
                copies = [
                    copy for copy in copies_of(part, _new_code(base, mover)) if _went_to(copy, part, left)
                ]
                with contextlib.suppress(CannotMerge):
                    if copies:
                        moved = _rewritten(mover, merge_into_copies(part, copies, new_part))
                        undone = _rewritten(changer, [(new_part, part.moved(new_part.indent).text)])
                        yield (moved, undone) if mover is ours else (undone, moved)


def _went_to(copy: Piece, old: Piece, left: Piece | None) -> bool:
    """Whether the copy has more of the code than what was `left` in its place."""
    if left and (copy.start, copy.end) == (left.start, left.end):
        return False
    return likeness(old, copy) >= max(0.7, likeness(old, left) if left else 0)


def _new_code(base: Piece, side: Piece) -> list[Piece]:
    """The largest pieces that start on a line of the side's own."""
    lines = [root.source.content.split(b"\n") for root in (base, side)]
    own = {row for how, _, _, first, last in compare(*lines) if how != "equal" for row in range(first, last)}
    found, pending = [], list(side.children)
    while pending:
        piece = pending.pop()
        first, last = piece.node.start_point[0], piece.node.end_point[0]
        if first in own:
            found.append(piece)
        elif not own.isdisjoint(range(first, last + 1)):
            pending += piece.children
    return found


def _rewritten(root: Piece, replacements: list[tuple[Piece, bytes]]) -> bytes:
    content = root.source.content
    return content[: root.start] + root.with_replaced(replacements) + content[root.end :]
