"""Merges two changes to one piece of code, by going down its syntax tree until they part."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Sequence
from itertools import pairwise

from pairlab.automerge import text
from pairlab.automerge.align import copies_of, edits_of, is_wrapped, narrowing, pairs_of
from pairlab.automerge.edits import CannotMerge, Edit, Stretch, changed_one, is_within, stretches
from pairlab.automerge.insertions import both_in_order
from pairlab.automerge.layout import Written, join
from pairlab.automerge.pieces import Piece, walk
from pairlab.automerge.twins import with_twins_joined

_LOOSE = re.compile(r".*_operator|(binary|unary|conditional|ternary|as|range|type_cast)_expression|lambda")
"""Expressions that may need brackets when they stand within another."""


class CodeConflict(CannotMerge):
    def __init__(self, base: Piece) -> None:
        super().__init__(f"both sides change `{base.opening}`, in two ways")
        self.within: list[tuple[Piece, Piece | None, Piece | None]] = []
        """The base's piece and each side's, from where they clash outwards. None is one that went."""


def merge(base: Piece, ours: Piece, theirs: Piece) -> bytes:
    try:
        return _merge(base, ours, theirs)
    except CodeConflict as clash:
        clash.within.append((base, ours, theirs))
        raise


def _merge(base: Piece, ours: Piece, theirs: Piece) -> bytes:
    if base.starts_line and ours.starts_line and theirs.starts_line:
        indent = _merge_space(base.indent, ours.indent, theirs.indent)
        base, ours, theirs = (piece.moved(indent) for piece in (base, ours, theirs))
    if (taken := changed_one(base.text, ours.text, theirs.text)) is not None:
        return taken
    for host, guest in ((theirs, ours), (ours, theirs)):
        if not base.has_statements and is_wrapped(base, host) and (copies := copies_of(base, host.children)):
            return host.with_replaced(merge_into_copies(base, copies, guest))
    if base.kind == ours.kind == theirs.kind:
        _check_first_branch(base, ours, theirs)
        if base.is_prose and ours.is_prose and theirs.is_prose:
            return text.merge_quoted_prose(base.text, ours.text, theirs.text, ours.indent)
        if base.is_string:
            with contextlib.suppress(CannotMerge):
                return text.merge_string(base.text, ours.text, theirs.text)
        elif ours.children and theirs.children:
            items = _merge_list(base, base.children, ours.children, theirs.children)
            has_comma = changed_one(base.ends_in_comma, ours.ends_in_comma, theirs.ends_in_comma)
            return join(base, items, ends_in_comma=bool(has_comma))
    for one, other in ((ours, theirs), (theirs, ours)):
        if _differs_in_layout_alone(base, one):
            return other.text
    raise CodeConflict(base)


def _check_first_branch(base: Piece, ours: Piece, theirs: Piece) -> None:
    """Where a side put a branch before Python's `if`, the base's first block is now that of an `elif`."""
    if base.kind != "if_statement" or base.source.language != "python":
        return
    blocks = [next(part for part in one.children if part.kind == "block") for one in (base, ours, theirs)]
    for side, block in ((ours, blocks[2]), (theirs, blocks[1])):
        later = [part.children[1].text for part in side.children if part.kind == "elif_clause"]
        if base.children[1].text in later and block.text != blocks[0].text:
            clash = CodeConflict(base)
            clash.within.append((blocks[0], blocks[1], blocks[2]))
            raise clash


def _differs_in_layout_alone(base: Piece, side: Piece) -> bool:
    leaves = [
        [(piece.kind, b"" if piece.children else piece.text) for piece in walk([one])] for one in (base, side)
    ]
    return leaves[0] == leaves[1]


def _merge_space(base: bytes, ours: bytes, theirs: bytes) -> bytes:
    taken = changed_one(base, ours, theirs)
    return max(ours, theirs, key=len) if taken is None else taken


def _merge_list(
    parent: Piece, base: Sequence[Piece], ours: Sequence[Piece], theirs: Sequence[Piece]
) -> list[Written]:
    edits = [edits_of(base, side, by_place=parent.has_places) for side in (ours, theirs)]
    merged = [item for stretch in stretches(*edits) for item in _merge_stretch(parent, base, stretch)]
    added = [[piece for edit in side if not edit.is_revision for piece in edit.new] for side in edits]
    return with_twins_joined(merged, *added) if parent.is_list else merged


def _merge_stretch(parent: Piece, base: Sequence[Piece], stretch: Stretch[Piece]) -> list[Written]:
    old = base[stretch.start : stretch.end]
    ours, theirs = stretch.applied(base, stretch.ours), stretch.applied(base, stretch.theirs)
    if len(old) == 1 and all(edit.is_revision for edit in (*stretch.ours, *stretch.theirs)):
        gap = _merge_space(old[0].gap, ours[0].gap, theirs[0].gap)
        like = theirs[0] if ours[0].kind == old[0].kind else ours[0]
        return [Written(like, gap, merge(old[0], ours[0], theirs[0]))]
    before, one, other = (tuple(piece.text for piece in pieces) for pieces in (old, ours, theirs))
    if (taken := changed_one(before, one, other)) is not None:
        return list(map(Written.of, ours if taken == one else theirs))
    is_prose = all(piece.is_comment for piece in old) and all(piece.is_comment for piece in ours or theirs)
    if (not old and parent.is_list) or is_prose:
        return list(map(Written.of, both_in_order(ours, theirs)))
    if not old:
        return _both_attachments(parent, ours, theirs)
    sides = ((ours, stretch.ours, stretch.theirs), (theirs, stretch.theirs, stretch.ours))
    for host, own, guest in sides:
        if not any(edit.is_revision for edit in own):
            with contextlib.suppress(CannotMerge):
                return _follow(base, stretch, host, guest)
    for side, other_side in ((ours, theirs), (theirs, ours)):
        if len(old) == len(side) and all(map(_differs_in_layout_alone, old, side)):
            return list(map(Written.of, other_side))
    are_replaced = one and other and not any(edit.is_revision for edit in (*stretch.ours, *stretch.theirs))
    if are_replaced and (is_within(other, one) or is_within(one, other)):
        # One side did all that the other did.
        return list(map(Written.of, ours if len(ours) > len(theirs) else theirs))
    clash = CodeConflict(old[0])
    clash.within += [(base[edit.start], edit.new[0], None) for edit in stretch.ours if edit.is_revision]
    clash.within += [(base[edit.start], None, edit.new[0]) for edit in stretch.theirs if edit.is_revision]
    raise clash


def _both_attachments(parent: Piece, ours: Sequence[Piece], theirs: Sequence[Piece]) -> list[Written]:
    """Outside a list there is room for one new part, such as a default or a return type, and any comments."""
    code = [[piece.text for piece in side if not piece.is_comment] for side in (ours, theirs)]
    is_macro_list = (
        parent.kind == "token_tree"
        and all(code)
        and b","
        in {code[0][0], code[0][-1]}
        & {
            code[1][0],
            code[1][-1],
        }
    )
    if is_macro_list:
        return list(map(Written.of, (*ours, *theirs)))
    if all(code) and code[0] != code[1]:
        raise CodeConflict(parent)
    return list(map(Written.of, both_in_order(ours, theirs)))


def _follow(
    base: Sequence[Piece], stretch: Stretch[Piece], host: Sequence[Piece], guest: Sequence[Edit[Piece]]
) -> list[Written]:
    """One side built `host` around the base's code. The other's edits are made where that code went."""
    blocks = [piece for piece in walk(host) if piece.has_statements]
    edits_by_block: dict[Piece, list[Edit[Piece]]] = {}
    replacements: list[tuple[Piece, bytes]] = []
    for edit in guest:
        touched = base[edit.start : edit.end] or base[edit.start - 1 : edit.start]
        if edit.is_revision and edit.new[0].text == touched[0].text:
            continue
        if edit.is_revision:
            replacements += _follow_revision(touched[0], host, edit.new[0])
            continue
        code = [piece for piece in touched if not piece.is_comment] or touched
        homes = [
            block for block in blocks if len(list(pairs_of(_moved(code, block), block.children))) == len(code)
        ]
        if not homes:
            raise CodeConflict(touched[0])
        for block in homes:
            edits_by_block.setdefault(block, []).append(edit)
    for block, edits in list(edits_by_block.items()):
        # The revisions within this block are made together with its other edits.
        within = [piece for piece, _ in replacements if block.start <= piece.start < block.end]
        replacements = [pair for pair in replacements if pair[0] not in within]
        edits = [edit for edit in guest if edit in edits or (within and edit.is_revision)]
        old, new = base[stretch.start : stretch.end], stretch.applied(base, edits)
        replacements.append(
            (block, join(block, _merge_list(block, _moved(old, block), block.children, _moved(new, block))))
        )
    replacements.sort(key=lambda pair: pair[0].start)
    if any(one.end > other.start for (one, _), (other, _) in pairwise(replacements)):
        raise CodeConflict(base[stretch.start])
    return [Written(piece, piece.gap, piece.with_replaced(replacements)) for piece in host]


def _moved(pieces: Sequence[Piece], block: Piece) -> list[Piece]:
    indent = next((child for child in block.children if child.node.is_named), block).indent
    return [piece.moved(indent) for piece in pieces]


def _follow_revision(base: Piece, host: Sequence[Piece], revised: Piece) -> list[tuple[Piece, bytes]]:
    """A whole statement may have moved, or just the part of it that was revised."""
    for old, new in narrowing(base, revised):
        if copies := copies_of(old, host):
            return merge_into_copies(old, copies, new)
    raise CodeConflict(base)


def merge_into_copies(base: Piece, copies: Sequence[Piece], guest: Piece) -> list[tuple[Piece, bytes]]:
    if not base.children and not base.kind.endswith("identifier") and not base.is_string:
        raise CodeConflict(base)
    merged = []
    for copy in copies:
        new = merge(base.moved(copy.indent), copy, guest.moved(copy.indent))
        if _needs_brackets(guest, copy):
            if is_wrapped(base, guest):
                # Nothing says which of two operators applies first.
                raise CodeConflict(base)
            new = b"(" + new + b")"
        merged.append((copy, new))
    return merged


def _needs_brackets(new: Piece, place: Piece) -> bool:
    parent = place.node.parent
    if not (parent and _LOOSE.fullmatch(new.kind)):
        return False
    if not _LOOSE.fullmatch(parent.type):
        return parent.start_byte == place.start and parent.end_byte > place.end and new.kind != place.kind
    operators = [node.child_by_field_name("operator") for node in (parent, new.node)]
    is_chain = parent.type == new.kind and len({operator and operator.text for operator in operators}) == 1
    return not (is_chain and parent.start_byte == place.start)
