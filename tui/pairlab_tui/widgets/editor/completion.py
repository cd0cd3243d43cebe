"""Completion of names: which ones fit what is being typed, and the list that offers them."""

from __future__ import annotations

import functools
import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from pairlab_tui.widgets.editor.buffer import Buffer, Position
from pairlab_tui.widgets.editor.colours import COMMENT, STRING, Styles

MOST_OFFERED = 8
FEWEST_LETTERS = 2
NEARBY_ROWS = 25

_LONGEST_NAME = 120
_NAME = re.compile(r"(?<!\w)[^\W\d]\w+")
_TYPED = re.compile(r"(?:(\w*)(?<![.\s])(\.|::))?(?<!\w)([^\W\d]\w*)?$")
_OWN = ("self", "this", "cls", "Self")


class _Name(NamedTuple):
    name: str
    owner: str


class Vocabulary:
    """Names, likeliest first. A member is written `owner.name`."""

    def __init__(self, names: Iterable[str] = ()) -> None:
        self.by_letter: dict[str, list[_Name]] = defaultdict(list)
        self.by_owner: dict[str, list[_Name]] = defaultdict(list)
        for written in names:
            *owners, name = written.split(".")
            if name.isidentifier():
                entry = _Name(name, owners[-1] if owners else "")
                self.by_letter[name[0].lower()].append(entry)
                self.by_owner[entry.owner.lower()].append(entry)
        self._is_empty = not self.by_letter

    def __bool__(self) -> bool:
        return not self._is_empty


@dataclass
class Completions:
    start: Position
    names: list[str]
    picked: int = 0
    was_moved: bool = False
    """Only then does Enter take a name, since it usually means a new line."""


def completions_at_cursor(
    buffer: Buffer, known: Vocabulary, enclosing: str, *, asked: bool
) -> Completions | None:
    """`enclosing` is the class that the cursor is in. Unless `asked`, there is none in prose or mid-word,
    or for a name that is already whole.
    """
    row, column = buffer.cursor
    text = buffer.text(row)
    typed = _TYPED.search(text[:column], max(0, column - _LONGEST_NAME))
    if typed is None or buffer.has_selection:
        return None
    receiver, dot, prefix = typed.groups("")
    is_wanted = (dot or len(prefix) >= FEWEST_LETTERS) and not re.match(r"\w", text[column : column + 1])
    if not (asked or (is_wanted and buffer.is_in_code(buffer.cursor))):
        return None
    if dot:
        found = _members(known, [enclosing, receiver] if receiver in _OWN else [receiver], prefix)
    else:
        others = known.by_letter[prefix[:1].lower()]
        found = itertools.chain(_nearby(buffer), (one.name for one in others if not one.owner))
    names = _first_fitting(found, prefix)
    if prefix in names and not asked:
        return None
    names = [name for name in names if name != prefix]
    return Completions(Position(row, column - len(prefix)), names) if names else None


def _members(known: Vocabulary, owners: list[str], prefix: str) -> Iterator[str]:
    for owner in filter(None, owners):
        yield from (one.name for one in known.by_owner[owner.lower()])
    yield from (one.name for one in known.by_letter[prefix[:1].lower()] if one.owner)


def _nearby(buffer: Buffer) -> Iterator[str]:
    """The names in the code around the cursor, nearest first."""
    here, typed = buffer.cursor
    rows = range(max(0, here - NEARBY_ROWS), min(len(buffer.lines), here + NEARBY_ROWS))
    for row in sorted(rows, key=lambda row: abs(row - here)):
        names = _names_in(buffer.text(row), buffer.colours[row])
        yield from (name for name, end in names if (row, end) != (here, typed))


@functools.lru_cache(maxsize=512)
def _names_in(text: str, styles: Styles) -> tuple[tuple[str, int], ...]:
    names = _NAME.finditer(text)
    return tuple(
        (name[0], name.end())
        for name in names
        if styles[name.start()] not in (STRING, COMMENT) and text[name.start() - 1 : name.start()] != "."
    )


def _first_fitting(names: Iterable[str], prefix: str) -> list[str]:
    """Case matters only if a capital is typed. With nothing typed, private names are passed over."""
    fitting: dict[str, None] = {}
    is_loose = prefix == prefix.lower()
    for name in names:
        fits = (name.lower() if is_loose else name).startswith(prefix) if prefix else name[0] != "_"
        if fits:
            fitting[name] = None
            if len(fitting) == MOST_OFFERED:
                break
    return sorted(fitting, key=lambda name: not name.startswith(prefix))
