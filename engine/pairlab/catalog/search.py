"""Matches a regular expression against what was said and done in a saved session."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from pairlab.catalog.listing import Listing, is_still_played
from pairlab.catalog.passages import SOURCES, Source, passages_of
from pairlab.errors import InputError, PairlabError, suggest
from pairlab.text.clean import clip

if TYPE_CHECKING:
    import regex

MOST_SECONDS = 3.0
"""Of CPU time, for one event."""
MOST_REPEATS = 100_000
LONGEST_PATTERN = 10_000
EXCERPT = 200
"""How many characters of a long line are kept."""

_VERBOSE_FLAG = re.compile(r"\(\?\w*x")
_PLAIN_WORDS = re.compile(r"[\w ,:'/=-]+")


class Match(NamedTuple):
    """The first match in one event."""

    event: int
    seat: str
    source: Source
    text: str
    """The lines that hold it, cut if they are long."""
    span: tuple[int, int]
    """Where it is in `text`."""


class NotSearchable(PairlabError):
    """One session cannot be searched, though others may be."""


@dataclass(frozen=True)
class Search:
    pattern: str
    sources: tuple[Source, ...] = SOURCES

    @classmethod
    def of(cls, pattern: str, sources: str = "search") -> Search:
        """Checks both. `sources` are names with commas between them, and `search` stands for all."""
        names = [name.strip() for name in sources.lower().split(",")]
        for name in names:
            if name not in SOURCES and names != ["search"]:
                raise InputError(f"{name!r} is not a part of a session to search; {suggest(name, SOURCES)}")
        search = cls(pattern, tuple(source for source in SOURCES if source in names) or SOURCES)
        _ = search._compiled
        return search

    @property
    def term(self) -> str:
        return f"{'search' if self.sources == SOURCES else ','.join(self.sources)}:{self.pattern}"

    def matches(self, listing: Listing) -> list[Match]:
        """In the order of the log. Raises NotSearchable, or an InputError if the expression runs away."""
        if listing.problem:
            raise NotSearchable(listing.problem)
        if is_still_played(listing):
            raise NotSearchable("a person still plays in it, and must not see the other seats' side")
        needed = self.pattern if _PLAIN_WORDS.fullmatch(self.pattern) else ""
        try:
            found = passages_of(
                listing.folder, self.sources, persist=listing.status != "running", needed=needed
            )
        except (PairlabError, OSError) as error:
            raise NotSearchable(str(error)) from None
        search = self._compiled.search
        try:
            return sorted(
                Match(int(seq), seat, source, *_excerpt(text, *hit.span()))
                for source, passages in found.items()
                for seq, seat, text in passages
                if (hit := search(text, timeout=MOST_SECONDS))
            )
        except (TimeoutError, MemoryError):
            raise ran_away(self.pattern, f"one event of {listing.id}") from None

    @cached_property
    def _compiled(self) -> regex.Pattern[str]:
        return compile_pattern(self.pattern)


def compile_pattern(pattern: str) -> regex.Pattern[str]:
    """A regular expression that a person typed. Use it with a `timeout` of MOST_SECONDS."""
    # Unlike `re`, it can be stopped from any thread. Imported late, since most commands never search.
    import regex

    if not pattern:
        raise InputError("the regular expression is empty; give the words to look for")
    if len(pattern) > LONGEST_PATTERN:
        raise InputError(f"a regular expression can be at most {LONGEST_PATTERN:,} characters long")
    if "\b" in pattern:
        raise InputError(
            f"{clip(pattern, 80)!r} holds a backspace; write it in 'single quotes', where \\b stays as it is"
        )
    if _unrolled_size(pattern) > MOST_REPEATS:
        raise InputError(f"the counts in {_shown(pattern)} are too large; write + or * in their place")
    try:
        return regex.compile(pattern, regex.MULTILINE)
    # Its parser lets the last three through for some flags and for very deep brackets.
    except (regex.error, ValueError, KeyError, RecursionError) as error:
        raise InputError(
            f"{_shown(pattern)} is not a regular expression: {error}; to match a sign, put \\ before it"
        ) from None


def ran_away(pattern: str, place: str) -> InputError:
    return InputError(
        f"the regular expression {_shown(pattern)} ran away on {place} and was stopped;"
        " avoid a repeat within a repeat, and .* at the start"
    )


def _shown(pattern: str) -> str:
    return f"'{clip(pattern, 80)}'"


def _unrolled_size(pattern: str) -> int:
    """A bound on how far compiling unrolls counts such as {5}. It has no time limit, and can fill memory."""
    if _VERBOSE_FLAG.search(pattern):
        # Spaces and comments may then come between a group and its count, so any count may be a group's.
        pattern = "".join(pattern.split()).replace("{", "){")
    counts = [(bracket, int(digits[:12]) or 1) for bracket, digits in re.findall(r"(\)?)\{([0-9]+)", pattern)]
    of_groups = math.prod(count for bracket, count in counts if bracket)
    return of_groups * max((count for bracket, count in counts if not bracket), default=1)


def _excerpt(text: str, start: int, end: int) -> tuple[str, tuple[int, int]]:
    first = text.rfind("\n", 0, start) + 1
    last = len(text) if (line_end := text.find("\n", max(start, end - 1))) < 0 else line_end
    left = max(first, min(start - EXCERPT // 3, last - EXCERPT))
    right = min(last, left + EXCERPT)
    shown = "…" * (left > first) + text[left:right] + "…" * (right < last)
    shift = (left > first) - left
    return shown, (start + shift, min(end, right) + shift)


def match_json(listing: Listing, match: Match) -> dict[str, Any]:
    fields = {"event": match.event, "seat": match.seat, "in": match.source, "text": match.text}
    return {"session": listing.folder, **fields}
