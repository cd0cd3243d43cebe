"""Refuses merged code that does not parse, or in which one side's change undoes the other's.

Names and arguments are checked only within the one file.
"""

from __future__ import annotations

import re

from pairlab.automerge.edits import CannotMerge
from pairlab.symbols.outline import Outline
from pairlab.symbols.parse import language_of, outline, syntax_tree
from pairlab.symbols.syntax_errors import python_compiles

_WORD = re.compile(rb"\w+")
_ASSIGNMENT = re.compile(rb"(?:(?:let|mut|const|var) )*(\w+)(?:: [^=]+)? :?= (.*[^,])")


def check_code(path: str, merged: bytes, base: bytes, ours: bytes, theirs: bytes) -> None:
    # tree-sitter checks neither indentation nor the order of arguments. A side may need a later Python.
    is_python = language_of(path) == "python" and python_compiles(ours) and python_compiles(theirs)
    if syntax_tree(path, merged).has_error or (is_python and not python_compiles(merged)):
        raise CannotMerge("the result would not parse")
    outlines = [outline(path, content) for content in (merged, ours, theirs)]
    if lost := _outside_names(outlines[0]) - _outside_names(outlines[1]) - _outside_names(outlines[2]):
        raise CannotMerge(f"one side uses `{min(lost)}`, which the other removes")
    _check_positions(merged, outlines[0], ours, outlines[1], theirs, outlines[2])
    _check_positions(merged, outlines[0], theirs, outlines[2], ours, outlines[1])
    if early := _used_too_early(merged, base, ours, theirs) | _used_too_early(merged, base, theirs, ours):
        raise CannotMerge(f"`{min(early).decode()}` would be used before it is set")
    if name := _overwritten(merged, base, ours, theirs):
        raise CannotMerge(f"both sides set `{name.decode()}`, and one would overwrite the other")


def _outside_names(found: Outline) -> set[str]:
    """The names that are used, and are no variable of the function that uses them."""
    return {use.name for use in found.uses if not use.receiver}


def _check_positions(
    merged: bytes, in_merge: Outline, side: bytes, in_side: Outline, other: bytes, in_other: Outline
) -> None:
    """A call that is one side's own must still reach the parameter that that side added."""
    lines, own_lines = _lines(merged), set(_lines(side)) - set(_lines(other))
    now, own, others = (
        {
            one.name: [parameter.name for parameter in one.signature.positional]
            for one in found.definitions
            if one.signature
        }
        for found in (in_merge, in_side, in_other)
    )
    for function in now.keys() & own.keys() & others.keys():
        for place, name in enumerate(own[function]):
            if name in others[function] or now[function][place : place + 1] == [name]:
                continue
            for use in in_merge.uses:
                is_own = use.name == function.rpartition(".")[2] and lines[use.line - 1] in own_lines
                if is_own and use.call and place < use.call.positional:
                    raise CannotMerge(f"a call of `{use.name}` would pass `{name}` in the other side's place")


def _used_too_early(merged: bytes, base: bytes, side: bytes, other: bytes) -> set[bytes]:
    """The variables that `side` brings in, if the merge has more mentions above their setting than it had."""
    new_lines = (set(_lines(side)) - set(_lines(base))) & set(_lines(merged))
    early = set[bytes]()
    for found in filter(None, map(_ASSIGNMENT.fullmatch, new_lines)):
        in_merge, in_side = (_mentions(found[1], text.partition(found[0])[0]) for text in (merged, side))
        if in_merge > in_side and _mentions(found[1], other) == _mentions(found[1], base):
            early.add(found[1])
    return early


def _lines(content: bytes) -> list[bytes]:
    return [line.strip() for line in content.split(b"\n")]


def _mentions(name: bytes, content: bytes) -> int:
    return len(re.findall(rb"\b%s\b" % name, content))


def _overwritten(merged: bytes, base: bytes, ours: bytes, theirs: bytes) -> bytes | None:
    """A new variable that one side sets, and the other sets again before anything has read it."""
    old_names = set(_WORD.findall(base))
    our_lines, their_lines = set(_lines(ours)), set(_lines(theirs))
    unread: dict[bytes, set[tuple[bool, bool]]] = {}
    for line in _lines(merged):
        assignment = _ASSIGNMENT.fullmatch(line)
        for name in _WORD.findall(assignment[2] if assignment else line):
            unread.pop(name, None)
        if assignment and assignment[1] not in old_names:
            setters = unread.setdefault(assignment[1], set())
            setters.add((line in our_lines, line in their_lines))
            if setters >= {(True, False), (False, True)}:
                return assignment[1]
    return None
